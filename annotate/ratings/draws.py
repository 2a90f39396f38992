"""A lead's ways to put work in the queue, and to arrange it."""

import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.batches import batches
from annotate.ratings.access import find_questionnaire
from annotate.ratings.items import ItemRaters, lock, locked_queue, places_for, settle
from annotate.ratings.models import ALL_TRANSCRIPTS, Assignment, Draw, Drawn, Item, Place
from annotate.ratings.progress import abandoned_items, queue_of
from annotate.ratings.topics import mentions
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


class Sent(NamedTuple):
    new: int
    waiting: int  # In the queue already.


def queue_random(
    project: Project,
    by: User | None,
    population: Population | None = None,
    *,
    planned: int | None = None,
    more: int | None = None,
) -> Draw:
    """Starts a random draw, or carries on the one of that name. `planned` fixes its size in advance.

    `more` has it reach that many further conversations, and never lowers a limit that it has yet to reach. With
    neither, it runs to the end of its population.
    """
    _check_sizes(planned, more)
    name = _name(population.name) if population else ALL_TRANSCRIPTS
    members = _members(project, population) if population else {}
    with locked_queue(project):
        how = {"drawn": Drawn.RANDOM, "purpose": Draw.Purpose.STUDY, "population": name, "imported": False}
        draw, _ = project.draws.get_or_create(**how, defaults={"details": population.filter if population else {}})
        if population:
            if population.filter != draw.details:
                raise Conflict(f"The population “{name}” was declared with another filter. Give this one a new name.")
            _add_members(draw, members)
        draw.planned = planned or draw.planned
        draw.limit = planned if more is None else max(draw.reached + more, draw.limit or 0)
        draw.paused = False
        draw.save()
        size = f", up to {draw.limit:,}" if draw.limit else ""
        record(project, by, "draw.random", f"Drew at random from {name}{size}")
    return draw


def queue_audit(
    project: Project,
    by: User | None,
    name: str,
    transcript_ids: Iterable[int],
    size: int,
    details: dict[str, Any] | None = None,
) -> Draw:
    """Fresh ratings of `size` of these, in a random order of its own. What a study drew already is left out."""
    _check_sizes(size)
    members = _members(project, Population(name, transcript_ids=list(transcript_ids)))
    with locked_queue(project):
        studied = Place.objects.filter(
            draw__project=project, draw__drawn=Drawn.RANDOM, draw__purpose=Draw.Purpose.STUDY, number__isnull=False
        )
        fresh = members.keys() - set(studied.values_list("transcript", flat=True))
        if not fresh:
            raise Refusal("An audit needs fresh conversations, and the study has drawn all of these. Import more.")
        draw = project.draws.create(
            drawn=Drawn.RANDOM, purpose=Draw.Purpose.AUDIT, population=_name(name), details=details or {}, limit=size
        )
        _add_members(draw, {pk: secrets.randbits(56) for pk in fresh})
        record(project, by, "draw.audit", f"Started an audit of {min(size, len(fresh)):,} conversations: {name}")
    return draw


def queue_chosen(project: Project, by: User | None, transcript_ids: Iterable[int], reason: str = CHOSEN) -> Sent:
    """Sends these ahead of other work, recorded as targeted. What is rated or waiting already is not added again."""
    with locked_queue(project) as (_, questionnaire):
        how = {"drawn": Drawn.TARGETED, "purpose": Draw.Purpose.STUDY, "population": _name(reason), "imported": False}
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
        record(project, by, "draw.chosen", f"Sent {sent:,} conversations to the raters{moved}: {draw.population}")
    return Sent(sent, waiting)


def ask_another_rating(project: Project, by: User | None, *transcripts: Transcript) -> None:
    """One more rater for each. Their rating helps decide its verdict, and stays out of agreement."""
    with locked_queue(project) as (_, questionnaire):
        for transcript in transcripts:
            item = project.items.filter(transcript=transcript).first()
            if item is None:
                raise Refusal(f"{transcript.key} has not been rated yet. Send it to the raters first.")
            raters = ItemRaters(transcript.pk)
            taken = raters.count(Assignment.State.DONE) + raters.count(Assignment.State.HELD)
            # While a place is still free, asking again only moves it to the front.
            item.wanted, item.rank = max(item.wanted, taken + 1), Item.SOONEST
            item.save(update_fields=["wanted", "rank"])
            settle(item, questionnaire, raters)
            record(project, by, "draw.another", f"Asked for another rating of {transcript.key}")


def pause_draw(project: Project, by: User | None, draw: Draw, *, paused: bool) -> None:
    """A paused draw reaches no further. What it has started is still finished."""
    with locked_queue(project):
        project.draws.filter(pk=draw.pk).update(paused=paused)
        record(project, by, "draw.pause", f"{'Paused' if paused else 'Resumed'} the draw from {draw.population}")


def extend_draw(project: Project, by: User | None, draw: Draw, more: int) -> None:
    _check_sizes(more)
    with locked_queue(project):
        draw.refresh_from_db()
        draw.limit, draw.paused = max(draw.reached, draw.limit or 0) + more, False
        draw.save(update_fields=["limit", "paused"])
        record(project, by, "draw.extend", f"Extended the draw from {draw.population} to {draw.limit:,}")


def _check_sizes(*sizes: int | None) -> None:
    if any(size is not None and not 0 < size <= MAX_SIZE for size in sizes):
        raise Refusal(f"A draw takes from 1 to {MAX_SIZE:,} conversations.")


def _name(given: str) -> str:
    name = " ".join(given.replace("\0", "").split())[:200]
    if not name or name.casefold() == ALL_TRANSCRIPTS:
        raise Refusal("These conversations need a name of their own, which reports will show. Say what they share.")
    return name


def _members(project: Project, population: Population) -> dict[int, int]:
    if members := members_of(project, population):
        return members
    raise Refusal(f"No transcript belongs to “{population.name}”. Widen it, or import more.")


def members_of(project: Project, population: Population) -> dict[int, int]:
    """Each member's primary key, with its position in the random order. It reads the whole project."""
    transcripts = Transcript.objects.filter(project=project).exclude(example__isnull=False, item=None)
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
    draw.size = draw.places.count()
    draw.save(update_fields=["size"])


@transaction.atomic
def change_settings(project: Project, by: User | None, settings: Mapping[str, Any]) -> None:
    """Takes fields of Queue. A new overlap applies to conversations that are drawn from now on."""
    queue = lock(project)
    changed = [name for name, value in settings.items() if getattr(queue, name) != value]
    for name in changed:
        setattr(queue, name, settings[name])
    queue.save(update_fields=changed)
    if {"topic_field", "topic_rules"} & set(changed):
        project.assignments.filter(state=Assignment.State.PASSED).delete()
    if changed:
        record(project, by, "queue.settings", f"Changed the queue's {', '.join(changed).replace('_', ' ')}")


def catch_up(project: Project) -> None:
    """Follows what happened outside the queue: a new rubric version, or the last rater for an item leaving."""
    if (latest := find_questionnaire(project)) is None:
        return
    if queue_of(project).rubric_number not in (0, latest.number) or abandoned_items(project):
        with locked_queue(project) as (_, questionnaire):
            for item in abandoned_items(project):
                settle(item, questionnaire)


def close_waiting(project: Project, by: User | None) -> int:
    """Lets reports go on without raters who will not come. A rating that arrives later still counts."""
    with locked_queue(project) as (_, questionnaire):
        had = project.assignments.filter(state__in=[Assignment.State.DONE, Assignment.State.SKIPPED])
        waiting = project.items.filter(state=Item.State.OPEN, transcript__in=had.values("transcript"))
        count = waiting.update(state=Item.State.SHORT, finished_under=questionnaire.number)
        record(project, by, "queue.close", f"Closed {count:,} conversations with fewer ratings than planned")
    return count
