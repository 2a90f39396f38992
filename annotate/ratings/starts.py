"""What `read_samples` says of some conversations, without holding the rest. A test keeps the two alike."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from django.db.models import Min, Q

from annotate.accounts.models import Project
from annotate.kit.batches import batches
from annotate.kit.database import Among, stream
from annotate.ratings.models import Draw, Drawn
from annotate.ratings.reach import draws_as_they_count, places_that_count


class _Placed(NamedTuple):
    draw: Draw
    pk: int
    transcript: int
    number: int | None
    band: int | None
    finished_under: int | None

    def is_finished(self, since: int) -> bool:
        return self.finished_under is not None and self.finished_under >= since


class Starts:
    """The finished start of each random order. `since` is a criterion's, as `Questionnaire.since` gives it."""

    def __init__(self, project: Project) -> None:
        self.draws = {draw.pk: draw for draw in draws_as_they_count(project)}
        self._places = places_that_count(project).exclude(number=None, band=None)  # The rest of a population.
        self._ends: dict[tuple[int, int, int | None], float] = {}

    def end(self, draw: Draw, since: int, band: int | None = None) -> float:
        """The number of its first unfinished place. In a band, that place's primary key."""
        if (key := (draw.pk, since, band)) not in self._ends:
            unfinished = Q(transcript__item=None) | Q(transcript__item__finished_under__lt=since)
            places = self._places.filter(unfinished, draw=draw, band=band)
            first = places.aggregate(at=Min("number" if band is None else "pk"))["at"]
            self._ends[key] = math.inf if first is None else first
        return self._ends[key]

    def drawn(self, draw: Draw, since: int) -> Iterator[int]:
        return (each.transcript for each in self._placed(Q(draw=draw)) if self._counts(each, since))

    def ahead(self, transcripts: Collection[int], since: int) -> set[int]:
        """Those that were drawn at random and are finished, but are behind one that is not."""
        waiting, counted = set[int](), set[int]()
        for each in self._placed(Among("transcript", transcripts)):
            if self._counts(each, since):
                counted.add(each.transcript)
            elif each.is_finished(since) and _is_random(each.draw) and _was_taken(each):
                waiting.add(each.transcript)
        return waiting - counted

    def unknown(self, since: int) -> Iterator[int]:
        """Those that were imported with no word on how they were drawn, and that no other draw accounts for."""
        unsaid = [pk for pk, draw in self.draws.items() if not draw.bands and draw.drawn == Drawn.UNKNOWN]
        imported = self._places.filter(draw__in=unsaid).values_list("transcript", flat=True)
        for some in batches(stream(imported), 2000):
            left = set(some)
            for each in self._placed(Among("transcript", some), ~Q(draw__in=unsaid)):
                if self._counts(each, since) if _is_random(each.draw) else _was_taken(each):
                    left.discard(each.transcript)
            yield from left

    def _placed(self, *which: Q | Among) -> Iterator[_Placed]:
        columns = "draw", "pk", "transcript", "number", "band", "transcript__item__finished_under"
        rows = stream(self._places.filter(*which).values_list(*columns))
        return (_Placed(self.draws[draw], *rest) for draw, *rest in rows if draw in self.draws)

    def _counts(self, place: _Placed, since: int) -> bool:
        if not place.is_finished(since):
            return False
        if (draw := place.draw).bands:
            return place.pk < self.end(draw, since, place.band)
        return draw.drawn == Drawn.RANDOM and (draw.imported or (place.number or 0) < self.end(draw, since))


def _is_random(draw: Draw) -> bool:
    """A draw by score is a targeted one to the study, but not to an audit, which weighs its bands."""
    return draw.purpose == Draw.Purpose.AUDIT if draw.bands else draw.drawn == Drawn.RANDOM


def _was_taken(place: _Placed) -> bool:
    """A draw by score does not answer for what was rated before it."""
    return not (place.draw.bands and place.number == 0)
