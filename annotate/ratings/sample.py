"""How the rated conversations came to be rated. Every set holds primary keys of transcripts."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple

from django.db.models import Min, Q

from annotate.accounts.models import Project
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import Draw, Drawn, Item, Overlap, Rating
from annotate.ratings.quick_pass import cleared_in
from annotate.ratings.reach import draws_as_they_count, places_that_count

ENOUGH_IN_A_BAND = 10  # Easy conversations finish first, so fewer would say little but that.


@dataclass
class RandomStart:
    """The finished start of a population's random order, with what was imported as drawn at random from it."""

    population: str
    drawn: set[int] = field(default_factory=set)
    planned: int | None = None


@dataclass(frozen=True)
class BandedStart:
    """The finished start of each band's random order."""

    sizes: list[int]
    drawn: dict[int, int]  # Each with its band.
    early: bool
    rules: dict[str, Any]


@dataclass(frozen=True)
class AuditStart:
    draw_id: int
    name: str
    population: set[int]
    drawn: set[int]
    details: dict[str, Any]
    bands: BandedStart | None = None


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
    by_score: list[BandedStart] = field(default_factory=list)
    banded: set[int] = field(default_factory=set)  # Rated because a draw by score took it, for an audit too.
    # The quick pass:
    unchecked: set[int] = field(default_factory=set)  # Other raters followed only if the first one called them.
    checked: set[int] = field(default_factory=set)  # They followed whatever that one said,
    cleared: set[int] = field(default_factory=set)  # and the first one had seen nothing wrong.


class _Place(NamedTuple):
    transcript: int
    number: int | None
    band: int


def read_samples(project: Project) -> dict[str, RatedSample]:
    """By criterion id. Criteria share one object, unless one was added or changed after rating began."""
    since = questionnaire_of(project).since
    places = defaultdict(list)
    rows = places_that_count(project).filter(draw__project=project)
    rows = rows.exclude(number=None, band=None, draw__purpose=Draw.Purpose.STUDY)  # The rest of a population.
    for draw_id, *place in rows.order_by("pk").values_list("draw", *_Place._fields):
        places[draw_id].append(_Place(*place))
    # Items are read after places, so that a place made meanwhile cannot lack its item.
    items = list(Item.objects.filter(project=project).values_list("transcript", "finished_under", "state", "overlap"))
    draws, quick = [(draw, places[draw.pk]) for draw in draws_as_they_count(project)], _quick_pass(project)
    samples = {number: replace(_add_draws(_progress(items, number), draws), **quick) for number in set(since.values())}
    return {key: samples[number] for key, number in since.items()}


def _quick_pass(project: Project) -> dict[str, Any]:
    """What a random draw screened before the first quick key or check keeps its verdict, as 0.1.0 gave it."""
    items = project.items.values_list("transcript", flat=True)
    if not items.filter(Q(overlap=Overlap.SCREENING) | Q(checked=True)).exists():
        return {}
    by_one_key = project.ratings.filter(filled=Rating.Filled.QUICK).values("transcript")
    if (first := items.filter(Q(checked=True) | Q(transcript__in=by_one_key)).aggregate(pk=Min("pk"))["pk"]) is None:
        return {}
    screened = set(items.filter(Q(pk__gte=first) | Q(draw__drawn=Drawn.TARGETED), overlap=Overlap.SCREENING))
    checked = set(items.filter(checked=True))
    short = set(items.filter(checked=True, state=Item.State.SHORT))
    return {"unchecked": screened | short, "checked": checked - short, "cleared": cleared_in(project)}


def _progress(items: list[tuple[int, int, str, str]], since: int) -> RatedSample:
    return RatedSample(
        finished={pk for pk, under, _, _ in items if under >= since},
        unfinished={pk for pk, under, _, _ in items if under < since},
        short={pk for pk, under, state, _ in items if under >= since and state == Item.State.SHORT},
        out_of_agreement={pk for pk, _, _, overlap in items if overlap == Overlap.SCREENING},
    )


def _add_draws(sample: RatedSample, draws: list[tuple[Draw, list[_Place]]]) -> RatedSample:
    starts: dict[str, RandomStart] = {}
    for draw, places in draws:
        if draw.bands:
            _add_bands(sample, draw, places)
            continue
        reached = [pk for _, pk in sorted((each.number, each.transcript) for each in places if each.number is not None)]
        if draw.drawn != Drawn.RANDOM:
            (sample.targeted if draw.drawn == Drawn.TARGETED else sample.unknown).update(reached)
            continue
        finished = sample.finished.intersection(reached)
        drawn = finished if draw.imported else set(takewhile(finished.__contains__, reached))
        sample.ahead |= finished - drawn
        if draw.purpose == Draw.Purpose.AUDIT:
            population = {each.transcript for each in places}
            sample.audits.append(AuditStart(draw.pk, draw.population, population, drawn, draw.details))
        else:
            start = starts.setdefault(draw.population, RandomStart(draw.population))
            start.drawn |= drawn
            start.planned = draw.planned or start.planned
    sample.draws = list(starts.values())
    at_random = set[int]().union(*(each.drawn for each in sample.draws), *(each.drawn for each in sample.audits))
    sample.ahead -= at_random.union(*(each.drawn for each in sample.by_score))
    sample.unknown -= at_random | sample.targeted
    return sample


def _add_bands(sample: RatedSample, draw: Draw, places: list[_Place]) -> None:
    """Places are stored in each band's order. One counts wherever it was rated, even if no rater has reached it."""
    orders = {band: [each.transcript for each in places if each.band == band] for band in range(len(draw.bands))}
    starts = {band: list(takewhile(sample.finished.__contains__, order)) for band, order in orders.items()}
    early = any(len(starts[band]) < min(len(order), ENOUGH_IN_A_BAND) for band, order in orders.items())
    drawn = {pk: band for band, start in starts.items() for pk in start}
    start = BandedStart(draw.bands, drawn, early, draw.details["rules"])
    taken = {each.transcript for each in places if each.number != 0}
    sample.banded |= taken
    if draw.purpose == Draw.Purpose.AUDIT:
        population = {each.transcript for each in places}
        sample.audits.append(AuditStart(draw.pk, draw.population, population, set(drawn), draw.details, start))
        sample.ahead |= (taken & sample.finished) - drawn.keys()
    else:
        sample.by_score.append(start)
        sample.targeted |= taken
