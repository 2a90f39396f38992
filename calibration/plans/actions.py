"""Setting a plan up, starting its stages in turn, and cancelling it. Each action returns what it did, in words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.words import counted
from annotate.ratings.checks import start_pilot
from annotate.ratings.draws import change_settings, queue_chosen, queue_random
from annotate.ratings.items import lock
from annotate.ratings.models import ALL_TRANSCRIPTS, Band, Draw, Overlap
from annotate.ratings.reach import handed_out, is_automatic, reach_of, study_draw, study_draws
from annotate.ratings.readings import unread
from annotate.refusals import Conflict
from calibration.plans.models import Plan
from calibration.plans.stages import FOR_LEARNING, TITLES, State, Timetable, plan_of
from calibration.reports.drawing import bands_by, queue_bands
from calibration.themes.tasks import start_first_look


@transaction.atomic
def set_up(project: Project, by: User | None, given: Mapping[str, Any]) -> str:
    """Makes the plan, or changes it. Empty: it stood so already."""
    lock_project(project.pk)
    plan = plan_of(project) or Plan(project=project)
    if plan.pk and all(getattr(plan, name) == value for name, value in given.items()):
        return ""
    said = ["The plan is changed." if plan.pk else "The plan is set up."]
    was_waiting = bool(plan.pk) and plan.draw is None
    for name, value in given.items():
        setattr(plan, name, value)
    if paused := _hold_the_queue(plan):
        said.append(f"It paused {counted(paused, 'draw')}, so that the hours go to its stages.")
    put_settings_back(plan, by)
    plan.draw = None  # A new one goes on where it stopped, for the hours that are left now.
    plan.save()
    record(project, by, "plan.set_up", f"Planned the study: {plan}")
    timetable = Timetable(plan)
    if (stage := timetable.current) and stage.state == State.READY and not was_waiting:
        said.append(start(project, by, stage.name))
    return " ".join(said)


def _hold_the_queue(plan: Plan) -> int:
    """With no draw, raters get every conversation once there is a rubric. Counts the lead's own that had work left."""
    project = plan.project
    lock(project)
    running = handed_out(project).filter(purpose=Draw.Purpose.STUDY, paused=False)
    own = [draw.pk for draw in running if draw != plan.draw and reach_of(draw).coming]
    if is_automatic(project) and (everything := study_draw(project, ALL_TRANSCRIPTS)):
        everything.paused = plan.holds_all = True
        everything.save()
    plan.holds_all |= running.filter(pk__in=own, population=ALL_TRANSCRIPTS, bands__isnull=True).exists()
    running.filter(pk__in=[*own, plan.draw_id or 0]).update(paused=True)
    return len(own)


def start(project: Project, by: User | None, name: str) -> str:
    """Sized to the hours that are left. Scores are read before the lock is taken, since raters wait for that."""
    from calibration.plans.proposal import bands_for  # These load scipy.
    from calibration.stats.budget import CHECKED, size_by_score

    timetable = _ready_for(project, name)
    by_score = name == "learning" or (name == "draw" and timetable.plan.aim == Plan.Aim.RATE)
    bands, rules = bands_by(project, timetable.metric or "") if by_score else ({}, {})
    sizes = Counter(bands.values())
    with transaction.atomic():
        lock_project(project.pk)
        now = _ready_for(project, name)
        if (plan := now.plan).aim != timetable.plan.aim:
            raise Conflict("Someone has just changed the plan, so nothing was started.")
        if name != "draw":
            return _prepare(project, by, name, now.portions[name].conversations, bands)
        if by_score:
            _change_settings(plan, by, overlap=Overlap.SCREENING, overlap_percent=round(100 * CHECKED))
            size = size_by_score(now.minutes_to_draw, now.pace, bands_for(now, [sizes[band] for band in Band]))
            queued = queue_bands(project, by, bands, rules, size, Draw(project=project))
        else:
            _change_settings(plan, by, overlap=Overlap.FULL)  # Only what every rater reads can certify.
            everything = study_draw(project, ALL_TRANSCRIPTS)
            assert everything is not None
            reach = reach_of(everything)
            more = min(int(now.minutes_to_draw / now.pace.by_panel), reach.spare)
            queued = queue_random(project, by, planned=reach.size + more)
        plan.draw = queued.draw
        plan.save()
    return str(queued)


def _ready_for(project: Project, name: str) -> Timetable:
    if (plan := plan_of(project)) is None:
        raise Conflict("The plan has been cancelled, so nothing was started.")
    timetable = Timetable(plan)
    if (state := dict(timetable.stages)[name]) != State.READY:
        raise Conflict(f"Nothing was started. {TITLES[name]}: {state}.")
    return timetable


def _prepare(project: Project, by: User | None, name: str, size: int, bands: Mapping[int, int]) -> str:
    if name == "first_look":
        start_first_look(project, by, size)
        return f"Choosing {counted(size, 'conversation')} for the first look."
    if name == "pilot":
        return f"The pilot has started, on {counted(start_pilot(project, by, size), 'conversation')}."
    # Flags are rich in violations and in false alarms. The others keep raters from knowing which is which.
    free = set(unread(project).values_list("pk", flat=True))
    last_first = [pk for pk in reversed(list(bands)) if pk in free]  # Those that the draw is least likely to need.
    flagged = [pk for pk in last_first if bands[pk] == Band.FLAGGED][: size * 2 // 3]
    chosen = {*flagged, *[pk for pk in last_first if bands[pk] != Band.FLAGGED][: size - len(flagged)]}
    if not chosen:
        raise Conflict("No conversation is left that has not been read or rated. Skip this stage, or import more.")
    mixed = project.transcripts.filter(pk__in=chosen).order_by("position").values_list("pk", flat=True)
    return str(queue_chosen(project, by, mixed, FOR_LEARNING))


def _change_settings(plan: Plan, by: User | None, **settings: Any) -> None:
    queue = lock(plan.project)
    plan.queue_before = {name: [getattr(queue, name), value] for name, value in settings.items()}
    change_settings(plan.project, by, settings)


def put_settings_back(plan: Plan, by: User | None) -> None:
    """Unless a lead has changed them since. A later random draw under the quick pass could not certify."""
    queue, before = lock(plan.project), plan.queue_before or {}
    if all(getattr(queue, name) == ours for name, (_, ours) in before.items()):
        change_settings(plan.project, by, {name: theirs for name, (theirs, _) in before.items()})
    plan.queue_before = None


@transaction.atomic
def skip(project: Project, by: User | None, name: str) -> str:
    lock_project(project.pk)
    stage = Timetable(plan).current if (plan := plan_of(project)) else None
    if not (plan and stage and stage.name == name and stage.can_skip):
        raise Conflict("The plan has moved on, so nothing was skipped.")
    plan.skipped.append(name)
    plan.save()
    record(project, by, "plan.skip", f"Left out of the plan: {stage.title.lower()}")
    return f"The plan goes on without the {stage.title.lower()}."


@transaction.atomic
def cancel(project: Project, by: User | None, seen: str | None = None) -> str:
    """Ratings stay. `seen` is the plan as they last read it. Empty: there was no plan."""
    lock_project(project.pk)
    if (plan := plan_of(project)) is None:
        return ""
    if seen not in (None, str(plan)):
        raise Conflict(f"Nothing was cancelled, since the plan has changed. It is now: {plan}.")
    put_settings_back(plan, by)
    said = "What raters have been given stays with them."
    if plan.draw and reach_of(plan.draw).coming:
        project.draws.filter(pk=plan.draw.pk).update(paused=True)
        said = "Its draw is paused, and can be resumed on the Queue page."
    elif plan.holds_all and not plan.draw:
        study_draws(project).filter(population=ALL_TRANSCRIPTS).update(paused=False)
        said += " After that they get conversations at random, as before the plan."
    plan.delete()
    record(project, by, "plan.cancel", "Cancelled the plan")
    return f"The plan is cancelled. {said}"
