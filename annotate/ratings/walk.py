"""A draw's walk along its random order, to the next conversation that nobody has rated."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from annotate.kit.database import PreparedQuery, insert_rows
from annotate.kit.writes import change
from annotate.ratings.items import store_counts
from annotate.ratings.models import Draw, Item, Place, Queue
from annotate.transcripts.models import Transcript

START, END = -1, 2**62  # A draw's cursor, before and after every position.
STRIDE = 16  # How much of a draw's order one query reads.

_newer = PreparedQuery(lambda project, pk: Transcript.objects.filter(project=project, pk__gt=pk).values_list("pk")[:1])


class DrawPosition(NamedTuple):
    """A conversation in a draw's order."""

    transcript_id: int
    position: int
    imported: bool | None  # None: it has no item, so nobody has been asked to rate it.
    example_id: int | None
    place_id: int | None = None
    band: int | None = None


def advance(queue: Queue, draw: Draw) -> list[DrawPosition]:
    """Goes on to the next unrated conversation. Those on the way join the draw, for whatever reason they were rated."""
    room = END if draw.limit is None else draw.limit - draw.reached
    if draw.size is None and room > 0:  # What its horizon passes is never deleted for its age.
        _notice_imports(queue, draw)
    if room <= 0 or draw.cursor == END:
        return []
    reached = []
    for each in _ahead(draw):
        reached.append(each)
        if each.imported is None or len(reached) == room:
            _reach(draw, reached, each.position)
            return reached
    # A file of targeted conversations must not turn into a random sample because someone opened the rating page.
    only_imports = any(each.imported for each in reached) and not Item.objects.filter(draw_id=draw.pk or 0).exists()
    if draw.pk or reached:
        _reach(draw, reached := [] if only_imports else reached, END)
    return reached


def _notice_imports(queue: Queue, draw: Draw) -> None:
    """New transcripts fall all along the order, so it starts again. What it has reached stays reached."""
    if _newer.rows(queue.pk, draw.horizon):
        store_counts(queue)
        draw.cursor, draw.horizon = START, queue.counted_to
        draw.save()


def _ahead(draw: Draw) -> Iterator[DrawPosition]:
    """The rest of its order, less the conversations that were set aside before anyone rated them."""
    seen = set()
    # Two imports at once can slip a transcript in behind the cursor, so an order is swept once more before it ends.
    for cursor in dict.fromkeys([draw.cursor, START]):
        while stride := _after(draw, cursor):
            for each in stride:
                if each.transcript_id not in seen and (each.example_id is None or each.imported is not None):
                    seen.add(each.transcript_id)
                    yield each
            cursor = stride[-1].position


def _after(draw: Draw, cursor: int) -> list[DrawPosition]:
    rows = _of_all.rows(draw.project_id, draw.pk or 0, cursor) if draw.size is None else _declared.rows(draw.pk, cursor)
    return [DrawPosition(*row) for row in rows]


@PreparedQuery
def _of_all(project_id: int, draw_id: int, cursor: int) -> QuerySet[Transcript, Any]:
    placed = Place.objects.filter(draw=draw_id, transcript=OuterRef("pk"))
    transcripts = Transcript.objects.filter(~Exists(placed), project=project_id, position__gt=cursor, survivor=None)
    return transcripts.order_by("position").values_list("pk", "position", "item__imported", "example")[:STRIDE]


@PreparedQuery
def _declared(draw_id: int, cursor: int) -> QuerySet[Place, Any]:
    places = Place.objects.filter(draw=draw_id, number=None, position__gt=cursor).order_by("position")[:STRIDE]
    return places.values_list(
        "transcript", "position", "transcript__item__imported", "transcript__example", "pk", "band"
    )


def _reach(draw: Draw, reached: list[DrawPosition], cursor: int) -> None:
    if draw.pk is None:
        draw.save()
    numbered = list(enumerate(reached, draw.reached + 1))
    change(draw, reached=draw.reached + len(reached), cursor=cursor)
    if draw.size is None:
        rows = ((draw.pk, each.transcript_id, each.position, number, None) for number, each in numbered)
        insert_rows(Place, ["draw_id", "transcript_id", "position", "number", "band"], rows)
    elif len(reached) == 1:
        change(Place(reached[0].place_id), number=draw.reached)
    else:
        places = [Place(each.place_id, number=number) for number, each in numbered]
        Place.objects.bulk_update(places, ["number"], batch_size=200)
