"""A lead's ways to put work in the queue, and to arrange it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.batches import batches
from annotate.kit.progress import Progress, silent
from annotate.ratings.access import find_questionnaire
from annotate.ratings.follow_ups import has_outlived
from annotate.ratings.items import (
    ItemRaters,
    ask_opened_follow_ups,
    lock,
    locked_queue,
    places_for,
    settle,
    settle_ties,
)
from annotate.ratings.marking import grade_everyone
from annotate.ratings.models import ALL_TRANSCRIPTS, Assignment, Draw, Drawn, Item, Place
from annotate.ratings.outcomes import AskedAgain, Queued, Sent
from annotate.ratings.populations import Population, join, staged
from annotate.ratings.progress import abandoned_items, progress_of, queue_of
from annotate.ratings.reach import (
    Reach,
    carried_on_by,
    fixed_size,
    held_by,
    is_automatic,
    limit_for,
    planned_for,
    promised_in,
    reach_of,
    sample_of,
    study_draw,
    study_draws,
)
from annotate.ratings.topics import carry_opt_outs
from annotate.ratings.walk import START
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.models import Transcript

CHOSEN = "chosen by a lead"
MAX_SIZE = 10_000_000


def queue_random(
    project: Project,
    by: User | None,
    population: Population | None = None,
    *,
    planned: int | None = None,
    more: int | None = None,
    progress: Progress = silent,
    taking_effect: Callable[[], None] = lambda: None,
) -> Queued:
    """Starts a random draw, or carries on the one of that name. `planned` fixes its sample's size in advance.

    `more` gives raters that many new conversations. With neither, a draw that has no fixed size runs to the end of its
    population. All takes effect in one transaction, which `taking_effect` can stop by raising.

    What takes as long as the population is large comes before or after it, so that raters do not wait.
    """
    check_sizes(planned, more)
    earlier, details = draw_of(project, population), population.filter if population else {}
    name = population_name(population.name) if population else ALL_TRANSCRIPTS
    with staged(project, population, earlier, progress) as stage:
        if population and not (stage or earlier):
            raise Refusal(f"No transcript belongs to “{population.name}”. Widen it, or import more.")
        blank = Draw(project=project, drawn=Drawn.RANDOM, population=name, details=details, size=0, limit=0)
        before = reach_of(earlier) if earlier else sample_of(blank)
        by_default = progress_of(project).not_started if population and is_automatic(project) else 0
        with transaction.atomic():
            lock_project(project.pk)
            taking_effect()
            size = join(stage, draw_of(project, population)) if stage else None
            with locked_queue(project):
                draw = draw_of(project, population) or _unstaged(stage, blank)
                if stage:  # New members fall all along the order, so it starts again.
                    draw.size, draw.cursor = size, START
                    draw.save()
                if more is not None:
                    queued = _extend(draw, by, reach_of(draw), more)
                else:
                    limit, resumed = draw.limit, _set_up(draw, by, planned)
    if more is None:
        after = reach_of(draw)
        if draw.limit in (None, limit):  # Raters have taken those that it lacks, and it has left none out.
            before = replace(before, coming=min(before.coming, after.coming))
        queued = Queued(draw, before, after, resumed=resumed)
    return replace(queued, displaced=by_default and max(0, by_default - progress_of(project).not_started))


def _unstaged(stage: Draw | None, blank: Draw) -> Draw:
    """A new population's draw takes over the stage's row, and with it every place at once."""
    assert stage is not None
    blank.pk, blank.queued = stage.pk, timezone.now()
    return blank


def draw_of(project: Project, population: Population | None) -> Draw | None:
    """None: it has yet to be declared."""
    draw = study_draw(project, name := population_name(population.name) if population else ALL_TRANSCRIPTS)
    if draw and draw.details != (population.filter if population else {}):
        raise Conflict(f"The population “{name}” was declared with another filter. Give this one a new name.")
    return draw


def is_new_size(draw: Draw, planned: int | None) -> bool:
    """Refuses one that the draw has passed."""
    if not planned or planned == planned_for(draw):
        return False
    if planned <= (drawn := held_by(draw).count()):
        raise Refusal(f"{drawn:,} are drawn already, so a size that is fixed in advance must be larger than that.")
    return True


def _set_up(draw: Draw, by: User | None, planned: int | None) -> bool:
    """True: it had been paused."""
    resumed, draw.paused = draw.paused, False
    if is_new_size(draw, planned):
        draw.planned = planned
    draw.save()
    if fixed := fixed_size(draw):
        draw.limit = _limit_at(draw, fixed)
    elif not planned_for(draw):
        draw.limit = None
    draw.save()
    size = f", up to {fixed:,}" if fixed else ""
    record(draw.project, by, "draw.random", f"Drew at random from {draw.population}{size}")
    return resumed


def _limit_at(draw: Draw, size: int) -> int:
    """A size beyond the population is made up from later imports."""
    going = copy(draw)
    going.paused, going.limit = False, (limit := limit_for(draw, size=size))
    return limit + max(0, size - sample_of(going).size)


@contextmanager
def keeping_fixed_sizes(project: Project) -> Iterator[None]:
    """Around what adds to a sample or takes from it, under the queue's lock. Raters get just what is then lacking."""
    planned = study_draws(project).exclude(planned=None)
    was_fixed = {draw.pk for draw in planned.all() if fixed_size(draw)}
    yield
    for draw in planned.all():
        if (size := planned_for(draw)) and (draw.pk in was_fixed or fixed_size(draw)):
            draw.limit = _limit_at(draw, size)
            draw.save(update_fields=["limit"])


def extend_draw(project: Project, by: User | None, draw: Draw, more: int) -> Queued:
    """Gives raters `more` new conversations, beyond those that are waiting."""
    check_sizes(more)
    with locked_queue(project):
        draw.refresh_from_db()
        if draw.imported or draw.drawn != Drawn.RANDOM:
            raise Refusal("Only a random draw that was made here can go further.")
        return _extend(draw, by, reach_of(draw), more)


def extend_sample(project: Project, by: User | None, population: str, more: int, size_seen: int | None) -> Queued:
    """As `extend_draw`, for a plan. What has joined the sample since it had `size_seen` counts towards `more`."""
    check_sizes(more)
    with locked_queue(project):
        if (draw := study_draw(project, population)) is None:
            raise Refusal(f"“{population}” was drawn outside calibrater. Declare it on the Queue page first.")
        before = reach_of(draw)
        overtaken = 0 if size_seen is None else min(more, max(0, before.size - size_seen))
        return _extend(draw, by, before, more, overtaken)


def _extend(draw: Draw, by: User | None, before: Reach, more: int, overtaken: int = 0) -> Queued:
    now, resumed = reach_of(draw), False
    if new := min(more - overtaken, now.room):
        resumed, draw.paused = draw.paused, False
        draw.limit = limit_for(draw, new=now.coming + new, size=now.fixed)
        draw.save()
        now = reach_of(draw)
    queued = Queued(draw, before, now, more, overtaken, resumed)
    if queued.new:
        record(draw.project, by, "draw.extend", f"Queued {queued.new:,} more at random from {draw.population}")
    return queued


def queue_next(project: Project, by: User | None, size: int) -> Queued:
    """Gives raters just `size` new conversations, at random from all transcripts, ahead of other draws."""
    check_sizes(size)
    with locked_queue(project):
        waited, promised = progress_of(project).not_started, promised_in(project)
        draw = study_draw(project, ALL_TRANSCRIPTS)
        assert draw is not None
        resumed, draw.paused, draw.queued = draw.paused, False, timezone.now()
        draw.limit = limit_for(draw, new=size, size=reach_of(draw).fixed, promised=promised)
        draw.save()
        now, new = reach_of(draw), len(promised_in(project) - promised)
        if new:
            record(project, by, "draw.extend", f"Queued {new:,} more at random from {draw.population}")
        displaced = max(0, waited - progress_of(project).not_started)
        return Queued(draw, replace(now, coming=now.coming - new), now, size, resumed=resumed, displaced=displaced)


def queue_chosen(project: Project, by: User | None, transcript_ids: Iterable[int], reason: str = CHOSEN) -> Sent:
    """Sends these ahead of other work, recorded as targeted. What is rated or waiting already is not added again."""
    with locked_queue(project) as (_, questionnaire):
        how = {
            "drawn": Drawn.TARGETED,
            "purpose": Draw.Purpose.STUDY,
            "population": population_name(reason),
            "imported": False,
        }
        places = places_for(questionnaire.rubric.raters_per_item)
        draw, sent, waiting = project.draws.get_or_create(**how, defaults={"size": 0})[0], 0, 0
        for batch in batches(dict.fromkeys(transcript_ids), 500):
            items = project.items.filter(transcript__in=batch)
            items.update(rank=Item.SOONEST)
            waiting += items.exclude(state=Item.State.FINISHED).count()
            available = project.transcripts.filter(pk__in=batch, item=None, example=None)
            unrated = set(available.values_list("pk", flat=True))
            new = [pk for pk in batch if pk in unrated]
            Place.objects.bulk_create(Place(draw=draw, transcript_id=pk, number=0) for pk in new)
            Item.objects.bulk_create(
                Item(project=project, transcript_id=pk, draw=draw, rank=Item.SOONEST, **places) for pk in new
            )
            sent += len(new)
            draw.size = draw.reached = draw.reached + len(new)
        draw.save()
        moved = f", and moved {waiting:,} to the front" if waiting else ""
        if sent or waiting:
            record(project, by, "draw.chosen", f"Sent {sent:,} conversations to the raters{moved}: {draw.population}")
    return Sent(sent, waiting)


def ask_another_rating(project: Project, by: User | None, *transcripts: Transcript) -> AskedAgain:
    """One more rater for each. Their rating helps decide its verdict, and stays out of agreement."""
    new = nobody_left = 0
    with locked_queue(project) as (_, questionnaire):
        for transcript in transcripts:
            item = project.items.filter(transcript=transcript).first()
            if item is None:
                raise Refusal(f"{transcript.key} has not been rated yet. Send it to the raters first.")
            raters = ItemRaters(transcript.pk)
            taken = raters.count(Assignment.State.DONE) + raters.count(Assignment.State.HELD)
            # While a place is still free, asking again only moves it to the front.
            if item.wanted <= taken:
                new += 1
                record(project, by, "draw.another", f"Asked for another rating of {transcript.key}")
            nobody_left += not raters.anyone_left(project.pk)
            item.wanted, item.rank = max(item.wanted, taken + 1), Item.SOONEST
            item.save(update_fields=["wanted", "rank"])
            settle(item, questionnaire, raters)
    return AskedAgain(new, len(transcripts) - new, nobody_left)


def pause_draw(project: Project, by: User | None, draw: Draw, *, paused: bool) -> bool:
    """A paused draw reaches no further. What it has started is still finished. False: it stood so already."""
    with locked_queue(project):
        whole = project.draws.filter(pk__in=[draw.pk, *carried_on_by(draw)])
        if changed := whole.exclude(paused=paused).update(paused=paused):
            record(project, by, "draw.pause", f"{'Paused' if paused else 'Resumed'} the draw from {draw.population}")
    return bool(changed)


def check_sizes(*sizes: int | None) -> None:
    if any(size is not None and not 0 < size <= MAX_SIZE for size in sizes):
        raise Refusal(f"A draw takes from 1 to {MAX_SIZE:,} conversations.")


def population_name(given: str) -> str:
    name = " ".join(given.replace("\0", "").split())[:200]
    if not name or name.casefold() == ALL_TRANSCRIPTS:
        raise Refusal("These conversations need a name of their own, which reports will show. Say what they share.")
    return name


@transaction.atomic
def change_settings(project: Project, by: User | None, settings: Mapping[str, Any]) -> list[str]:
    """Takes fields of Queue, and returns those that changed. A new overlap applies to what is drawn from now on."""
    queue = lock(project)
    former = queue.topic_rules, queue.topic_field
    changed = [name for name, value in settings.items() if getattr(queue, name) != value]
    for name in changed:
        setattr(queue, name, settings[name])
    queue.save(update_fields=changed)
    if {"topic_field", "topic_rules"} & set(changed):
        carry_opt_outs(queue, *former)
    if {"topic_field", "topic_rules", "pass_percent"} & set(changed):
        grade_everyone(queue)
    if "ties" in changed:
        settle_ties(project)
    if changed:
        record(project, by, "queue.settings", f"Changed the queue's {', '.join(changed).replace('_', ' ')}")
    return changed


def catch_up(project: Project) -> None:
    """Follows what happened outside the queue: a new rubric version, or the last rater for an item leaving."""
    if (latest := find_questionnaire(project)) is None:
        return
    if queue_of(project).rubric_number not in (0, latest.number) or abandoned_items(project):
        with locked_queue(project) as (_, questionnaire):
            for item in abandoned_items(project):
                settle(item, questionnaire)
    if has_outlived(latest):
        with locked_queue(project) as (_, questionnaire):
            ask_opened_follow_ups(questionnaire)


def close_waiting(project: Project, by: User | None) -> int:
    """Lets reports go on without raters who will not come. A rating that arrives later still counts."""
    with locked_queue(project) as (_, questionnaire):
        had = project.assignments.filter(state__in=[Assignment.State.DONE, Assignment.State.SKIPPED])
        waiting = project.items.filter(state=Item.State.OPEN, transcript__in=had.values("transcript"))
        count = waiting.update(state=Item.State.SHORT, finished_under=questionnaire.number)
        if count:
            record(project, by, "queue.close", f"Closed {count:,} conversations with fewer ratings than planned")
    return count
