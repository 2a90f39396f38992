"""Each rater against the others, and the human reference that together they set a metric."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Literal

import numpy as np

from calibration.analysis.agreement import SharedRatings
from calibration.analysis.document import (
    AgainstOthers,
    CountedShare,
    Drift,
    Estimate,
    RaterReport,
    estimate,
    figure,
    limits,
    share,
    undefined,
)
from calibration.analysis.evidence import RatingKind
from calibration.analysis.study import Study, clustered_share
from calibration.analysis.voting import is_violation
from calibration.stats.alpha import alpha_without
from calibration.stats.arrays import Bools, Floats, Ints, Undefined
from calibration.stats.clusters import margin_of_mean
from calibration.stats.correlation import pearson, spearman
from calibration.stats.rates import TAIL

FEWEST_TO_COMPARE = 10
NOTABLE_GAP = 0.05  # In a large study, a smaller gap is significant and yet of no consequence.


def describe_raters(overlap: SharedRatings) -> tuple[list[RaterReport], AgainstOthers | None]:
    """Each rater, by name, and the human reference: all of them together, each against the others."""
    study, rated, colleagues = overlap.study, overlap.study.ratings, _OtherRatings(overlap.study)
    voters = {rater: theirs for rater, theirs in rated.by_rater.items() if rated.votes[theirs].any()}
    compared = {rater: theirs[colleagues.compared[theirs]] for rater, theirs in voters.items()}
    totals, harshness = overlap.scale.totals(overlap.rows), _Harshness(colleagues, compared)
    raters: list[RaterReport] = []
    for rater, theirs in voters.items():
        votes = theirs[rated.votes[theirs]]
        raters.append(
            {
                "name": study.evidence.raters[rater],
                "ratings": len(votes),
                "violation_share": figure(rated.violation[votes].mean()),
                "harshness": harshness.of(rater),
                "stands_out": harshness.stands_out(rater),
                "repeats": _repeats(study, votes, theirs[rated.kind[theirs] == RatingKind.REPEAT]),
                "alpha_without": _alpha_without(overlap, totals, theirs[overlap.chosen[theirs]]),
                "drift": harshness.drift(rater),
                "against_others": colleagues.against(compared[rater]),
            }
        )
    everyone = np.flatnonzero(colleagues.compared)
    return sorted(raters, key=lambda rater: rater["name"]), colleagues.against(everyone) if len(everyone) else None


def _repeats(study: Study, votes: Ints, repeats: Ints) -> CountedShare:
    rated = study.ratings
    repeats = repeats[np.isin(rated.item[repeats], rated.item[votes])]
    originals = votes[np.searchsorted(rated.item[votes], rated.item[repeats])]
    same = np.isclose(rated.value[repeats], rated.value[originals], rtol=0, equal_nan=True)
    return share(int(same.sum()), len(repeats))


def _alpha_without(overlap: SharedRatings, totals: Floats, ratings: Ints) -> Estimate:
    rows = np.searchsorted(overlap.items, overlap.study.ratings.item[ratings])
    return estimate(lambda: alpha_without(overlap.scale, overlap.rows, totals, rows, overlap.values[ratings]))


@dataclass(frozen=True)
class _OtherRatings:
    """For each rating, what the other raters of its item said."""

    study: Study

    @cached_property
    def compared(self) -> Bools:
        return self.study.ratings.with_overlap(self.study.independent)

    @cached_property
    def votes(self) -> Ints:
        rated = self.study.ratings
        return rated.count_by_item(self.compared)[rated.item] - 1

    @cached_property
    def votes_for(self) -> Ints:
        rated = self.study.ratings
        return rated.count_by_item(self.compared & rated.violation)[rated.item] - rated.violation

    @cached_property
    def mean(self) -> Floats:
        rated = self.study.ratings
        counted = rated.with_overlap(self.compared & ~np.isnan(rated.number))
        sums = np.bincount(rated.item[counted], rated.number[counted], len(rated.items))[rated.item] - rated.number
        others = rated.count_by_item(counted)[rated.item] - 1
        return np.divide(sums, others, out=np.full(len(sums), np.nan), where=counted).round(10)

    def gaps(self, ratings: Ints) -> Floats:
        return self.study.ratings.violation[ratings] - self.votes_for[ratings] / self.votes[ratings]

    def clusters(self, ratings: Ints) -> Ints:
        return self.study.item_clusters[self.study.ratings.item[ratings]]

    def against(self, ratings: Ints) -> AgainstOthers:
        rated, clusters = self.study.ratings, self.clusters(ratings)
        said = rated.violation[ratings]
        verdict = is_violation(self.votes_for[ratings], self.votes[ratings], self.study.verdicts.rule)
        numbered = ratings[~np.isnan(self.mean[ratings])]
        return {
            "recall": clustered_share(said[verdict], clusters[verdict]),
            "false_alarm_rate": clustered_share(said[~verdict], clusters[~verdict]),
            "pearson": estimate(lambda: pearson(rated.number[numbered], self.mean[numbered])),
            "spearman": estimate(lambda: spearman(rated.number[numbered], self.mean[numbered])),
        }


@dataclass(frozen=True)
class _Gap:
    value: float
    margin: float
    panel_margin: float  # Wider, so that chance singles out nobody in the whole panel.

    def __sub__(self, other: "_Gap") -> "_Gap":
        margins = math.hypot(self.margin, other.margin), math.hypot(self.panel_margin, other.panel_margin)
        return _Gap(self.value - other.value, *margins)

    def estimate(self, limit: float = 1) -> Estimate:
        interval = max(-limit, self.value - self.margin), min(limit, self.value + self.margin)
        has_interval = 0 < self.margin < math.inf
        return {"value": figure(self.value), "interval": limits(interval) if has_interval else None, "undefined": None}


class _Harshness:
    """Who says violation more or less often than the others, and whose habit has changed.

    Both are measured against the other raters of the same items, so a harder batch of conversations shows as neither.
    """

    def __init__(self, colleagues: _OtherRatings, ratings_by_rater: dict[int, Ints]) -> None:
        self._colleagues, self._panel_tail = colleagues, TAIL / max(len(ratings_by_rater), 1)
        self._gaps = {rater: self._gap(ratings) for rater, ratings in ratings_by_rater.items() if len(ratings)}
        self._halves = {rater: found for rater in self._gaps if (found := self._by_half(ratings_by_rater[rater]))}
        self._standing_out = _outliers(self._gaps)
        self._drifted = _outliers({rater: late - early for rater, (early, late) in self._halves.items()})

    def of(self, rater: int) -> Estimate:
        return self._gaps[rater].estimate() if rater in self._gaps else undefined("no_overlap")

    def stands_out(self, rater: int) -> Literal["harsh", "lenient"] | None:
        if rater not in self._standing_out:
            return None
        return "harsh" if self._gaps[rater].value > 0 else "lenient"

    def drift(self, rater: int) -> Drift | None:
        if rater not in self._halves:
            return None
        early, late = self._halves[rater]
        return {
            "early": figure(early.value),
            "late": figure(late.value),
            "change": (late - early).estimate(limit=2),
            "drifted": rater in self._drifted,
        }

    def _gap(self, ratings: Ints) -> _Gap:
        gaps, clusters = self._colleagues.gaps(ratings), self._colleagues.clusters(ratings)
        if np.count_nonzero(np.bincount(clusters)) < FEWEST_TO_COMPARE:
            return _Gap(float(gaps.mean()), math.inf, math.inf)
        try:
            margins = margin_of_mean(gaps, clusters), margin_of_mean(gaps, clusters, self._panel_tail)
        except Undefined:
            margins = 0, 0
        return _Gap(float(gaps.mean()), *margins)

    def _by_half(self, ratings: Ints) -> tuple[_Gap, _Gap] | None:
        times = self._colleagues.study.ratings.time[ratings]
        if np.isnan(times).all():
            return None
        middle = np.nanmedian(times)
        early, late = ratings[times <= middle], ratings[times > middle]
        return (self._gap(early), self._gap(late)) if min(len(early), len(late)) >= FEWEST_TO_COMPARE else None


def _outliers(gaps: dict[int, _Gap]) -> set[int]:
    """Far from the median rater as well as from zero, since one harsh rater makes all the others look lenient."""
    middle = median(gap.value for gap in gaps.values()) if len(gaps) > 2 else 0
    return {
        rater
        for rater, gap in gaps.items()
        if min(abs(gap.value), abs(gap.value - middle)) > max(NOTABLE_GAP, gap.panel_margin)
    }
