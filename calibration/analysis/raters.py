"""Each rater against the others, and the benchmark that together they set a metric."""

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
from calibration.analysis.verdicts import is_violation
from calibration.stats.alpha import alpha_without
from calibration.stats.arrays import Bools, Floats, Ints, Undefined
from calibration.stats.clusters import margin_of_mean
from calibration.stats.correlation import pearson, spearman
from calibration.stats.rates import TAIL

# What the report says about each rater, and the benchmark that together they set a metric.


def describe_raters(overlap: SharedRatings) -> tuple[list[RaterReport], AgainstOthers | None]:
    """Each rater, by name, and the rater benchmark: all of them together, each against the others."""
    study, panel, colleagues = overlap.study, overlap.study.panel, OtherRatings(overlap.study)
    voters = {rater: theirs for rater, theirs in panel.by_rater.items() if panel.votes[theirs].any()}
    compared = {rater: theirs[colleagues.compared[theirs]] for rater, theirs in voters.items()}
    totals, harshness = overlap.scale.totals(overlap.rows), Harshness(colleagues, compared)
    raters: list[RaterReport] = []
    for rater, theirs in voters.items():
        votes = theirs[panel.votes[theirs]]
        raters.append(
            {
                "name": study.evidence.raters[rater],
                "ratings": len(votes),
                "violation_share": figure(panel.violation[votes].mean()),
                "harshness": harshness.of(rater),
                "stands_out": harshness.stands_out(rater),
                "repeats": _repeats(study, votes, theirs[panel.kind[theirs] == RatingKind.REPEAT]),
                "alpha_without": _alpha_without(overlap, totals, theirs[overlap.chosen[theirs]]),
                "drift": harshness.drift(rater),
                "against_others": colleagues.against(compared[rater]),
            }
        )
    everyone = np.flatnonzero(colleagues.compared)
    return sorted(raters, key=lambda rater: rater["name"]), colleagues.against(everyone) if len(everyone) else None


def _repeats(study: Study, votes: Ints, repeats: Ints) -> CountedShare:
    panel = study.panel
    repeats = repeats[np.isin(panel.item[repeats], panel.item[votes])]
    originals = votes[np.searchsorted(panel.item[votes], panel.item[repeats])]
    same = np.isclose(panel.value[repeats], panel.value[originals], rtol=0, equal_nan=True)
    return share(int(same.sum()), len(repeats))


def _alpha_without(overlap: SharedRatings, totals: Floats, ratings: Ints) -> Estimate:
    rows = np.searchsorted(overlap.items, overlap.study.panel.item[ratings])
    return estimate(lambda: alpha_without(overlap.scale, overlap.rows, totals, rows, overlap.values[ratings]))


# Each rating against those that the other raters gave the same item.


@dataclass(frozen=True)
class OtherRatings:
    """For each rating, what the other raters of its item said."""

    study: Study

    @cached_property
    def compared(self) -> Bools:
        return self.study.panel.with_overlap(self.study.independent)

    @cached_property
    def votes(self) -> Ints:
        panel = self.study.panel
        return panel.count_by_item(self.compared)[panel.item] - 1

    @cached_property
    def votes_for(self) -> Ints:
        panel = self.study.panel
        return panel.count_by_item(self.compared & panel.violation)[panel.item] - panel.violation

    @cached_property
    def mean(self) -> Floats:
        panel = self.study.panel
        counted = panel.with_overlap(self.compared & ~np.isnan(panel.number))
        sums = np.bincount(panel.item[counted], panel.number[counted], len(panel.items))[panel.item] - panel.number
        others = panel.count_by_item(counted)[panel.item] - 1
        return np.divide(sums, others, out=np.full(len(sums), np.nan), where=counted).round(10)

    def gaps(self, ratings: Ints) -> Floats:
        return self.study.panel.violation[ratings] - self.votes_for[ratings] / self.votes[ratings]

    def clusters(self, ratings: Ints) -> Ints:
        return self.study.item_clusters[self.study.panel.item[ratings]]

    def against(self, ratings: Ints) -> AgainstOthers:
        panel, clusters = self.study.panel, self.clusters(ratings)
        said = panel.violation[ratings]
        verdict = is_violation(self.votes_for[ratings], self.votes[ratings], self.study.verdicts.rule)
        numbered = ratings[~np.isnan(self.mean[ratings])]
        return {
            "recall": clustered_share(said[verdict], clusters[verdict]),
            "false_alarm_rate": clustered_share(said[~verdict], clusters[~verdict]),
            "pearson": estimate(lambda: pearson(panel.number[numbered], self.mean[numbered])),
            "spearman": estimate(lambda: spearman(panel.number[numbered], self.mean[numbered])),
        }


# Who says violation more or less often than the others, and whose habit has changed.
#
# Both are measured against the other raters of the same items, so a harder batch of conversations shows as neither.

FEWEST_TO_COMPARE = 10
NOTABLE_GAP = 0.05  # In a large study, a smaller gap is significant and yet of no consequence.


@dataclass(frozen=True)
class Gap:
    value: float
    margin: float
    panel_margin: float  # Wider, so that chance singles out nobody in the whole panel.

    def __sub__(self, other: "Gap") -> "Gap":
        margins = math.hypot(self.margin, other.margin), math.hypot(self.panel_margin, other.panel_margin)
        return Gap(self.value - other.value, *margins)

    def estimate(self, limit: float = 1) -> Estimate:
        interval = max(-limit, self.value - self.margin), min(limit, self.value + self.margin)
        has_interval = 0 < self.margin < math.inf
        return {"value": figure(self.value), "interval": limits(interval) if has_interval else None, "undefined": None}


class Harshness:
    def __init__(self, colleagues: OtherRatings, ratings_by_rater: dict[int, Ints]) -> None:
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

    def _gap(self, ratings: Ints) -> Gap:
        gaps, clusters = self._colleagues.gaps(ratings), self._colleagues.clusters(ratings)
        if np.count_nonzero(np.bincount(clusters)) < FEWEST_TO_COMPARE:
            return Gap(float(gaps.mean()), math.inf, math.inf)
        try:
            margins = margin_of_mean(gaps, clusters), margin_of_mean(gaps, clusters, self._panel_tail)
        except Undefined:
            margins = 0, 0
        return Gap(float(gaps.mean()), *margins)

    def _by_half(self, ratings: Ints) -> tuple[Gap, Gap] | None:
        times = self._colleagues.study.panel.time[ratings]
        if np.isnan(times).all():
            return None
        middle = np.nanmedian(times)
        early, late = ratings[times <= middle], ratings[times > middle]
        return (self._gap(early), self._gap(late)) if min(len(early), len(late)) >= FEWEST_TO_COMPARE else None


def _outliers(gaps: dict[int, Gap]) -> set[int]:
    """Far from the median rater as well as from zero, since one harsh rater makes all the others look lenient."""
    middle = median(gap.value for gap in gaps.values()) if len(gaps) > 2 else 0
    return {
        rater
        for rater, gap in gaps.items()
        if min(abs(gap.value), abs(gap.value - middle)) > max(NOTABLE_GAP, gap.panel_margin)
    }
