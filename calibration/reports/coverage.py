"""Which conversations a report's figures are about: how many were drawn from, when they arrived and were rated."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import Max, Min
from scipy.special import bdtr

from annotate.accounts.models import ActivityEntry, Project
from annotate.kit.database import Epoch, stream
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Example, Place, Rating
from annotate.transcripts.models import Transcript
from calibration.analysis.evidence import RatingKind
from calibration.reports.gathering import KINDS, Gathered, as_columns
from calibration.stats.arrays import Bools, Floats

BEYOND_CHANCE = 0.001
PAUSE = 60  # Seconds with no arrival, after which the next conversations are another batch.


def add_coverage(gathered: Gathered, findings: Mapping[str, Any]) -> None:
    """Gives each criterion and audit its `coverage`. It is not computed from the evidence, so a replay skips it."""
    arrivals = Arrivals(gathered.rubric_version.project, gathered.evidence.conversations.ids)
    for criterion in findings["criteria"]:
        rated = arrivals.rated(gathered.rubric_version.criterion_ids[criterion["id"]], gathered.marks)
        criterion["coverage"] = _of_the_draw(gathered, criterion, arrivals, rated) | {
            "adjudicators": _adjudicators(gathered, criterion["id"])
        }
        for result, audit in zip(criterion["audits"], gathered.evidence.audits, strict=True):
            result["coverage"] = {"arrived": _span(arrivals.at[audit.population]), **rated.spans(audit.drawn)}


@dataclass(frozen=True)
class Rated:
    """When each conversation's first and last ratings were stored. NaN: never."""

    queued: Floats
    imported: Floats  # A file does not say when its ratings were made.

    def spans(self, conversations: Bools) -> dict[str, list[str] | None]:
        return {"rated": _span(self.queued[conversations]), "imported": _span(self.imported[conversations])}

    def first(self, conversations: Bools) -> Floats:
        times = np.fmin(self.queued[conversations, 0], self.imported[conversations, 0])
        return times[~np.isnan(times)]


class Arrivals:
    """The evidence's conversations, with what the database knows of them. One deleted meanwhile arrived at NaN."""

    def __init__(self, project: Project, ids: Iterable[str]) -> None:
        self.project, by_id = project, {key: row for row, key in enumerate(ids)}
        self.at, self.position = np.full(len(by_id), np.nan), np.zeros(len(by_id), np.int64)
        self._rows: dict[int, int] = {}
        found = Transcript.objects.filter(project=project).values_list("pk", "key", "position", Epoch("created"))
        for pk, key, position, at in stream(found):
            if (row := by_id.get(key)) is not None:
                self._rows[pk], self.at[row], self.position[row] = row, at, position
        self._placed: dict[tuple[int, bool], Bools] = {}

    @cached_property
    def examples(self) -> Bools:
        return self._mask(Example.objects.filter(project=self.project).values_list("transcript", flat=True))

    @cached_property
    def batch_ends(self) -> Floats:
        imports = ActivityEntry.objects.filter(project=self.project, action="data.import")
        times = np.unique(self.at[~np.isnan(self.at)])
        return np.append(list(imports.values_list(Epoch("at"), flat=True)), times[:-1][np.diff(times) > PAUSE])

    def placed(self, draw: Draw, *, reached: bool) -> Bools:
        if (draw.pk, reached) not in self._placed:
            places = Place.objects.filter(draw=draw, **({"number__isnull": False} if reached else {}))
            self._placed[draw.pk, reached] = self._mask(places.values_list("transcript", flat=True))
        return self._placed[draw.pk, reached]

    def rated(self, criterion: int, marks: Mapping[str, Any]) -> Rated:
        ratings = Rating.objects.filter(criterion=criterion, kind__in=KINDS, pk__lte=marks["ratings"]["last"])
        found = ratings.values_list("transcript", "queued").annotate(
            first=Epoch(Min("created")), last=Epoch(Max("created"))
        )
        rows = as_columns(
            ((self._rows[pk], *rest) for pk, *rest in stream(found) if pk in self._rows),
            row=np.int64,
            queued=np.int8,
            first=np.float64,
            last=np.float64,
        )
        times = np.full((2, len(self.at), 2), np.nan)
        times[rows["queued"], rows["row"]] = np.column_stack([rows["first"], rows["last"]])
        return Rated(queued=times[1], imported=times[0])

    def _mask(self, pks: Iterable[int]) -> Bools:
        mask = np.zeros(len(self.at), bool)
        mask[[self._rows[pk] for pk in pks if pk in self._rows]] = True
        return mask


def _of_the_draw(gathered: Gathered, criterion: Mapping[str, Any], arrivals: Arrivals, rated: Rated) -> dict[str, Any]:
    """`drawn_from` is None where the population's size is not known, or nothing was drawn at random."""
    rate, at = criterion["violation_rate"], arrivals.at
    name = None if rate["upper_bound"] is None else rate["population"]
    starts = gathered.evidence.sampling_for(criterion["id"]).draws
    drawn = next((start.drawn for start in starts if start.population == name), None)
    if drawn is None or not len(moments := rated.first(drawn)):
        any_rated = ~np.isnan(np.fmin(rated.queued[:, 0], rated.imported[:, 0]))
        for audit in gathered.evidence.audits:
            any_rated &= ~audit.drawn
        nothing_drawn = {"drawn_from": None, "earlier": 0, "later": 0, "rated_outside": 0}
        return nothing_drawn | {"arrived": _span(at[any_rated]), **rated.spans(any_rated)}
    draws = Draw.objects.filter(
        project=arrivals.project, drawn=Drawn.RANDOM, purpose=Draw.Purpose.STUDY, population=name
    )
    queue = next((draw for draw in draws if not draw.imported), None)
    imported = any(draw.imported for draw in draws)
    is_declared = name != ALL_TRANSCRIPTS
    pool = ~np.isnan(at) & ~arrivals.examples
    if is_declared:
        pool &= arrivals.placed(queue, reached=False) if queue else drawn
    pool |= drawn & ~np.isnan(at)
    breaks = np.unique(np.append(moments, arrivals.batch_ends))
    # The queue's order takes in whatever has arrived each time that it moves on. A file was drawn before its import.
    walked = drawn & arrivals.placed(queue, reached=True) if queue else np.zeros_like(drawn)
    newest = np.nanmax(at[drawn])
    start, end = -np.inf, moments.max() if walked.any() else min(moments[moments >= newest], default=newest)
    if walked.any():
        passed_over = pool & ~drawn & (arrivals.position < arrivals.position[walked].max())
        end = min(end, _before(breaks[breaks >= at[pool].min()], at[passed_over]))
    if imported:
        start, end = _evenly_drawn(at, pool & (at <= end), drawn, breaks, end)
    covered = pool & (at > start) & (at <= end)
    if is_declared and queue:  # It holds what matched when it was declared, and nothing that came afterwards.
        end = min(end, max(queue.created.timestamp(), at[covered].max(initial=-np.inf)))
    return {
        "drawn_from": None if is_declared and imported else int(covered.sum()),
        "earlier": int((pool & (at <= start)).sum()),
        "later": int((at > end).sum()),
        "rated_outside": int((drawn & pool & ~covered).sum()),
        "arrived": _span(at[covered]),
        **rated.spans(drawn),
    }


def _before(breaks: Floats, passed_over: Floats) -> float:
    """The end of the last batch that the order has caught up with."""
    waiting = passed_over[passed_over > breaks.min(initial=np.inf)]
    return float(breaks[breaks < waiting.min()].max()) if len(waiting) else np.inf


def _evenly_drawn(at: Floats, pool: Bools, drawn: Bools, breaks: Floats, end: float) -> tuple[float, float]:
    """A file can only claim to be random. Batches that it holds far too few of were not drawn from."""
    start = -np.inf
    while True:
        within = pool & (at > start) & (at <= end)
        everyone, chosen = np.sort(at[within]), np.sort(at[within & drawn])
        before, first = np.unique(np.searchsorted(everyone, breaks, "right"), return_index=True)
        splits = (before > 0) & (before < len(everyone))
        cuts, share = breaks[first[splits]], before[splits] / max(len(everyone), 1)
        if not len(cuts):
            return start, end
        n, early = len(chosen), np.searchsorted(chosen, cuts, "right")
        chances = np.stack([bdtr(early, n, share), bdtr(n - early, n, 1 - share)])
        if chances.min() * chances.size >= BEYOND_CHANCE:
            return start, end
        # Chances this small underflow, so the cut is where the shortfall is largest.
        cut = np.argmax(np.where(chances.min(axis=0) * chances.size < BEYOND_CHANCE, abs(early - n * share), -1))
        start, end = (cuts[cut], end) if early[cut] < n * share[cut] else (start, cuts[cut])


def _adjudicators(gathered: Gathered, criterion: str) -> list[str]:
    ratings = gathered.evidence.ratings[criterion]
    return [
        gathered.evidence.raters[each] for each in np.unique(ratings.rater[ratings.kind == RatingKind.ADJUDICATION])
    ]


def _span(times: Floats) -> list[str] | None:
    if not len(known := times[~np.isnan(times)]):
        return None
    return [f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}" for time in (known.min(), known.max())]
