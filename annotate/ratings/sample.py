"""How the rated conversations came to be rated. Every set holds primary keys of transcripts."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from annotate.accounts.models import Project
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import Draw, Drawn, Item, Overlap, Place


@dataclass
class RandomStart:
    """The finished start of a population's random order, with what was imported as drawn at random from it."""

    population: str
    drawn: set[int] = field(default_factory=set)
    planned: int | None = None


@dataclass(frozen=True)
class AuditStart:
    draw_id: int
    name: str
    population: set[int]
    drawn: set[int]
    details: dict[str, Any]


@dataclass
class RatedSample:
    draws: list[RandomStart] = field(default_factory=list)
    audits: list[AuditStart] = field(default_factory=list)
    targeted: set[int] = field(default_factory=set)  # A random order may have reached some of these since.
    unknown: set[int] = field(default_factory=set)  # Imported with no word on how they were drawn, and in no draw.
    ahead: set[int] = field(default_factory=set)  # Drawn at random and finished, but behind one that is not.
    finished: set[int] = field(default_factory=set)  # Short ones too.
    unfinished: set[int] = field(default_factory=set)
    short: set[int] = field(default_factory=set)
    out_of_agreement: set[int] = field(default_factory=set)  # Screened: outside the share that gets every rater.


def read_samples(project: Project) -> dict[str, RatedSample]:
    """By criterion id. Criteria share one object, unless one was added or changed after rating began."""
    since = questionnaire_of(project).since
    places = defaultdict(list)
    rows = Place.objects.filter(draw__project=project).order_by("number")
    for draw_id, transcript_id, number in rows.values_list("draw", "transcript", "number"):
        places[draw_id].append((transcript_id, number))
    # Items are read after places, so that a place made meanwhile cannot lack its item.
    items = list(Item.objects.filter(project=project).values_list("transcript", "finished_under", "state", "overlap"))
    draws = [(draw, places[draw.pk]) for draw in Draw.objects.filter(project=project).order_by("pk")]
    samples = {number: _add_draws(_progress(items, number), draws) for number in set(since.values())}
    return {key: samples[number] for key, number in since.items()}


def _progress(items: list[tuple[int, int, str, str]], since: int) -> RatedSample:
    return RatedSample(
        finished={pk for pk, under, _, _ in items if under >= since},
        unfinished={pk for pk, under, _, _ in items if under < since},
        short={pk for pk, under, state, _ in items if under >= since and state == Item.State.SHORT},
        out_of_agreement={pk for pk, _, _, overlap in items if overlap == Overlap.SCREENING},
    )


def _add_draws(sample: RatedSample, draws: list[tuple[Draw, list[tuple[int, int | None]]]]) -> RatedSample:
    starts: dict[str, RandomStart] = {}
    for draw, places in draws:
        reached = [pk for pk, number in places if number is not None]
        if draw.drawn != Drawn.RANDOM:
            (sample.targeted if draw.drawn == Drawn.TARGETED else sample.unknown).update(reached)
            continue
        finished = sample.finished.intersection(reached)
        drawn = finished if draw.imported else set(takewhile(finished.__contains__, reached))
        sample.ahead |= finished - drawn
        if draw.purpose == Draw.Purpose.AUDIT:
            sample.audits.append(AuditStart(draw.pk, draw.population, {pk for pk, _ in places}, drawn, draw.details))
        else:
            start = starts.setdefault(draw.population, RandomStart(draw.population))
            start.drawn |= drawn
            start.planned = draw.planned or start.planned
    sample.draws = list(starts.values())
    at_random = set[int]().union(*(each.drawn for each in sample.draws), *(each.drawn for each in sample.audits))
    sample.ahead -= at_random
    sample.unknown -= at_random | sample.targeted
    return sample
