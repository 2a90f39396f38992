"""A lead's ways to put work in the queue, and to arrange it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.batches import batches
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
from annotate.ratings.progress import abandoned_items, progress_of, queue_of
from annotate.ratings.queue import START
from annotate.ratings.reach import (
    Reach,
    can_be_drawn,
    carried_on_by,
    held_by,
    is_automatic,
    limit_for,
    promised_in,
    reach_of,
    study_draw,
    study_draws,
)
from annotate.ratings.topics import carry_opt_outs, mentions
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.models import Transcript

CHOSEN = "chosen by a lead"
MAX_SIZE = 10_000_000


@dataclass(frozen=True)
class Population:
    """A filter that is fixed beforehand, and cannot use a metric. A member meets every part, each by any one value."""

    name: str
    metadata: Mapping[str, Sequence[str]] = field(default_factory=dict)
    scenarios: Sequence[str] = ()
    keywords: Sequence[str] = ()
    transcript_ids: Sequence[int] | None = None

    @property
    def filter(self) -> dict[str, Any]:
        parts = {
            "metadata": {key: list(values) for key, values in self.metadata.items()},
            "scenarios": list(self.scenarios),
            "keywords": list(self.keywords),
            "given": self.transcript_ids is not None,
        }
        return {name: part for name, part in parts.items() if part}


def queue_random(
    project: Project,
    by: User | None,
    population: Population | None = None,
    *,
    planned: int | None = None,
    more: int | None = None,
) -> Queued:
    """Starts a random draw, or carries on the one of that name. `planned` fixes its sample's size in advance.

    `more` gives raters that many new conversations. With neither, a draw that has no fixed size runs to the end of its
    population.
    """
    check_sizes(planned, more)
    name = population_name(population.name) if population else ALL_TRANSCRIPTS
    members = _members(project, population) if population else {}
    with locked_queue(project):
        by_default = progress_of(project).not_started if population and is_automatic(project) else 0
        details = population.filter if population else {}
        draw = study_draw(project, name) or project.draws.create(
            drawn=Drawn.RANDOM, population=name, details=details, size=0, limit=0
        )
        if details != draw.details:
            raise Conflict(f"The population “{name}” was declared with another filter. Give this one a new name.")
        before = reach_of(draw)
        if population:
            _add_members(draw, members)
        queued = _set_up(draw, by, before, planned) if more is None else _extend(draw, by, before, more)
        return replace(queued, displaced=by_default and by_default - progress_of(project).not_started)


def _set_up(draw: Draw, by: User | None, before: Reach, planned: int | None) -> Queued:
    resumed, draw.paused = draw.paused, False
    if planned and planned != before.planned:
        if planned <= (drawn := held_by(draw).count()):
            raise Refusal(f"{drawn:,} are drawn already, so a size that is fixed in advance must be larger than that.")
        draw.planned = planned
    draw.save()
    if (now := reach_of(draw)).fixed:
        draw.limit = _limit_at(draw, now.fixed)
    elif not now.planned:
        draw.limit = None
    draw.save()
    size = f", up to {now.fixed:,}" if now.fixed else ""
    record(draw.project, by, "draw.random", f"Drew at random from {draw.population}{size}")
    return Queued(draw, before, reach_of(draw), resumed=resumed)


def _limit_at(draw: Draw, size: int) -> int:
    """A size beyond the population is made up from later imports."""
    going = copy(draw)
    going.paused, going.limit = False, (limit := limit_for(draw, size=size))
    return limit + max(0, size - reach_of(going).size)


@contextmanager
def keeping_fixed_sizes(project: Project) -> Iterator[None]:
    """Around what adds to a sample or takes from it, under the queue's lock. Raters get just what is then lacking."""
    planned = study_draws(project).exclude(planned=None)
    was_fixed = {draw.pk for draw in planned.all() if reach_of(draw).fixed}
    yield
    for draw in planned.all():
        if (now := reach_of(draw)).planned and (now.fixed or draw.pk in was_fixed):
            draw.limit = _limit_at(draw, now.planned)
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


def _members(project: Project, population: Population) -> dict[int, int]:
    if (members := members_of(project, population)) or study_draw(project, population_name(population.name)):
        return members
    raise Refusal(f"No transcript belongs to “{population.name}”. Widen it, or import more.")


def members_of(project: Project, population: Population) -> dict[int, int]:
    """Each member's primary key, with its position in the random order. It reads the whole project."""
    transcripts = can_be_drawn(project.transcripts.all())
    if population.scenarios:
        transcripts = transcripts.filter(scenario__in=population.scenarios)
    given = None if population.transcript_ids is None else set(population.transcript_ids)
    needs = {"pk": True, "position": True, "metadata": population.metadata, "text__messages": population.keywords}
    columns = [column for column, needed in needs.items() if needed]
    return {
        row["pk"]: row["position"]
        for row in transcripts.values(*columns).iterator()
        if (given is None or row["pk"] in given)
        and all(_has_value(row["metadata"].get(key), values) for key, values in population.metadata.items())
        and (not population.keywords or mentions(json.loads(row["text__messages"]), population.keywords))
    }


def _has_value(found: Any, values: Sequence[str]) -> bool:
    held = found if isinstance(found, list) else [] if found is None else [found]
    return not {str(each).casefold() for each in held}.isdisjoint(str(value).casefold() for value in values)


def _add_members(draw: Draw, positions: Mapping[int, int]) -> None:
    places = (Place(draw=draw, transcript_id=pk, position=position) for pk, position in positions.items())
    Place.objects.bulk_create(places, batch_size=2000, ignore_conflicts=True)
    # New members fall all along the order, so it starts again.
    draw.size, draw.cursor = draw.places.count(), START
    draw.save(update_fields=["size", "cursor"])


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
