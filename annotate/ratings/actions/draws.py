"""A lead's ways to put work in the queue."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.files.writing import batches
from annotate.ratings.access.populations import Population, members_of
from annotate.ratings.actions.lock import locked_queue
from annotate.ratings.actions.settle import Attendance, settle
from annotate.ratings.models import ALL_TRANSCRIPTS, Assignment, Draw, Drawn, Item, Place
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.models import Transcript

CHOSEN = "chosen by a lead"
MAX_SIZE = 10_000_000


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
        places = dict.fromkeys(["planned", "needed", "wanted", "free"], questionnaire.rubric.raters_per_item)
        draw, sent, waiting = project.draws.get_or_create(**how, defaults={"size": 0})[0], 0, 0
        for batch in batches(dict.fromkeys(transcript_ids), 500):
            items = project.items.filter(transcript__in=batch)
            items.update(rank=Item.SOONEST)
            waiting += items.exclude(state=Item.State.FINISHED).count()
            unrated = set(
                project.transcripts.filter(pk__in=batch, item=None, example=None).values_list("pk", flat=True)
            )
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
            attendance = Attendance(transcript.pk)
            taken = attendance.count(Assignment.State.DONE) + attendance.count(Assignment.State.HELD)
            # While a place is still free, asking again only moves it to the front.
            item.wanted, item.rank = max(item.wanted, taken + 1), Item.SOONEST
            item.save(update_fields=["wanted", "rank"])
            settle(item, questionnaire, attendance)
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


def _add_members(draw: Draw, positions: Mapping[int, int]) -> None:
    places = (Place(draw=draw, transcript_id=pk, position=position) for pk, position in positions.items())
    Place.objects.bulk_create(places, batch_size=2000, ignore_conflicts=True)
    draw.size = draw.places.count()
    draw.save(update_fields=["size"])
