"""Where each stage of a plan stands. It is read from the project, so work that was started by hand counts too."""

from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import Count, Sum

from annotate.accounts.models import Project
from annotate.jobs.models import Job
from annotate.kit.database import Among
from annotate.ratings.models import Example, Item
from annotate.ratings.progress import counted, queue_of, tallies
from annotate.ratings.quick_pass import timings_of
from annotate.ratings.reach import reach_of
from annotate.ratings.readings import USUAL_SECONDS, first_look_of
from annotate.rubrics.versions import current_rubric
from calibration.plans.models import Plan
from calibration.reports.access import fair_sample
from calibration.reports.drawing import scored_metrics
from calibration.reports.sealing import standing_seal
from calibration.scores.models import StoredScore
from calibration.themes.tasks import choose_sample

if TYPE_CHECKING:
    from calibration.stats.budget import Pace, Portion

TITLES = {"first_look": "First look", "pilot": "Pilot", "learning": "Learning set", "draw": "The draw"}
PURPOSES = {
    "first_look": "Raters read a varied sample and note what is wrong, so that you know what to ask.",
    "pilot": "Every rater tries the questions on the same few conversations, to show which are unclear.",
    "learning": "Raters rate conversations that the judge may then learn from.",
    "draw": "The sample that your statement rests on.",
}
FOR_LEARNING = "chosen for a judge to learn from"
USUAL_PANEL, USUAL_CONVERSATIONS = 3, 5000
FEWEST_TIMED, LEAST_MINUTES = 10, 0.05


class State(StrEnum):
    DONE = "done"
    LEFT_OUT = "left out"
    GOING = "under way"
    READY = "ready to start"
    LATER = "later"
    NO_CONVERSATIONS = "waits for conversations"
    NO_QUESTIONS = "waits for questions"
    NO_SCORES = "waits for a judge’s scores"


class Stage(NamedTuple):
    name: str
    state: State

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def purpose(self) -> str:
        return PURPOSES[self.name]

    @property
    def can_skip(self) -> bool:
        """A first look or a pilot that is under way is ended on its own page."""
        return self.name == "learning" or (self.name != "draw" and self.state != State.GOING)


def plan_of(project: Project) -> Plan | None:
    return Plan.objects.filter(project=project).select_related("project", "draw").first()


def scores_by_metric(project: Project) -> dict[str, float]:
    """The share of the conversations that each has scored. The one with most scores is first."""
    sample = fair_sample(project.transcripts.all())
    scores = StoredScore.objects.filter(Among("transcript", sample), current=True, value__isnull=False)
    rows = scores.values_list("metric__name").annotate(scored=Count("transcript", distinct=True), all=Count("pk"))
    shares = {name: scored / len(sample) for name, scored, _ in rows.order_by("-scored", "-all", "metric__name")}
    return shares | {name: 0 for name in scored_metrics(project) if name not in shares}


def measured_minutes(project: Project) -> dict[str, float]:
    """By the fields of Pace, for the kinds of work that have been timed often enough."""
    look, timings = first_look_of(project), timings_of(project)
    found = {name: (timing.conversations, timing.minutes) for name, timing in timings._asdict().items()}
    found["reading"] = look.read, look.seconds_each and look.seconds_each / 60
    return {
        name: max(minutes, LEAST_MINUTES)
        for name, (count, minutes) in found.items()
        if minutes and count >= FEWEST_TIMED
    }


class Timetable:
    """Of a plan, saved or only proposed, as the project stands now."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.project = plan, plan.project
        self.queue, self.look = counted(queue_of(plan.project)), first_look_of(plan.project)
        self.rubric = version.rubric if (version := current_rubric(plan.project)) else None
        self.measured = measured_minutes(plan.project)

    @cached_property
    def pace(self) -> "Pace":
        from calibration.stats.budget import Pace  # It loads scipy.

        assumed = {"reading": USUAL_SECONDS / 60, "quick": self.plan.quick_minutes, "full": self.plan.minutes}
        panel = self.rubric.raters_per_item if self.rubric else min(self.plan.raters, USUAL_PANEL)
        to_clear = self.rubric.raters_to_clear if self.rubric else panel // 2 + 1
        return Pace(**assumed | self.measured, panel=panel, to_clear=to_clear)

    @cached_property
    def metric(self) -> str | None:
        """Bands are of little use until most conversations have a score."""
        usable = [name for name, share in scores_by_metric(self.project).items() if share > 0.5]
        return next((name for name in usable if self.plan.metric in ("", name)), None)

    @cached_property
    def minutes_spent(self) -> float:
        since = self.project.assignments.filter(ended__gte=self.plan.created)
        return since.aggregate(seconds=Sum("seconds", default=0))["seconds"] / 60

    @cached_property
    def minutes_left(self) -> float:
        """Less what raters will still spend on the work that they have been given."""
        sheets = self.project.items.filter(state=Item.State.OPEN).aggregate(places=Sum("free", default=0))["places"]
        if self.queue.piloting:
            size = self.project.examples.filter(purpose=Example.Purpose.PILOT, in_use=True).count()
            done = sum(each.conversations for each in tallies(self.project, Example.Purpose.PILOT))
            sheets += max(0, size * self.plan.raters - done)
        given = sheets * self.pace.full + self.look.waiting * self.pace.reading
        return max(0, self.plan.raters * self.plan.hours * 60 - self.minutes_spent - given)

    @cached_property
    def portions(self) -> dict[str, "Portion"]:
        """Of the stages before the draw that have yet to start."""
        from calibration.stats.budget import preparation

        coming = [name for name, state in self._so_far.items() if state is None and name != "draw"]
        return preparation(
            self.minutes_left, self.plan.raters, self.pace, self.queue.transcripts or USUAL_CONVERSATIONS, coming
        )

    @property
    def minutes_to_draw(self) -> float:
        return self.minutes_left - sum(portion.minutes for portion in self.portions.values())

    @cached_property
    def stages(self) -> list[Stage]:
        stages: list[Stage] = []
        for name, state in self._so_far.items():
            if state is None and not (self._can_draw if name == "draw" else self.portions[name].conversations):
                state = State.LEFT_OUT
            is_next = all(each.state in (State.DONE, State.LEFT_OUT) for each in stages)
            stages.append(Stage(name, state or (self._readiness(name) if is_next else State.LATER)))
        return stages

    @property
    def current(self) -> Stage | None:
        return next((each for each in self.stages if each.state not in (State.DONE, State.LEFT_OUT)), None)

    @property
    def _can_draw(self) -> bool:
        set_aside = self.project.examples.filter(transcript__item=None).count()
        is_all_rated = 0 < self.queue.transcripts <= self.queue.items + set_aside
        return self.minutes_to_draw >= self.pace.by_panel and not is_all_rated

    @cached_property
    def _so_far(self) -> dict[str, State | None]:
        """None: it has yet to start."""
        project, draw = self.project, self.plan.draw
        states: dict[str, State | None] = dict.fromkeys(TITLES)
        if self.rubric:
            states["first_look"] = State.DONE if self.look.read else State.LEFT_OUT
        elif (
            self.look.size
            or Job.objects.filter(project=project, kind=choose_sample.name, state__in=Job.UNFINISHED).exists()
        ):
            states["first_look"] = State.GOING if self.look.waiting or not self.look.size else State.DONE
        if project.examples.filter(purpose=Example.Purpose.PILOT).exists():
            states["pilot"] = State.GOING if self.queue.piloting else State.DONE
        elif self.plan.raters == 1 or self.queue.items:
            states["pilot"] = State.LEFT_OUT
        if (chosen := project.items.filter(draw__population=FOR_LEARNING)).exists():
            states["learning"] = State.GOING if chosen.filter(state=Item.State.OPEN).exists() else State.DONE
        elif standing_seal(project):  # A learning set has been fixed by hand.
            states["learning"] = State.DONE
        if draw:
            states = {name: state or State.LEFT_OUT for name, state in states.items()}
            states["draw"] = State.GOING if reach_of(draw).waiting else State.DONE
        return states | {name: State.LEFT_OUT for name in self.plan.skipped if states[name] != State.DONE}

    def _readiness(self, name: str) -> State:
        if not self.queue.transcripts:
            return State.NO_CONVERSATIONS
        if name != "first_look" and self.rubric is None:
            return State.NO_QUESTIONS
        needs_scores = name == "learning" or (name == "draw" and self.plan.aim == Plan.Aim.RATE)
        return State.NO_SCORES if needs_scores and self.metric is None else State.READY
