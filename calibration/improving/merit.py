"""The figure by which versions of a judge are compared: false alarms at the target recall."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from calibration.improving.examples import Judged
from calibration.stats.ranking import Curve

RESAMPLES = 200
SURE = 0.9  # Of the resamples that tell two judges apart.


@dataclass(frozen=True)
class Merit:
    violations: int
    clean: int
    unscored: int
    false_alarms: int  # At the highest threshold that reaches the target recall.
    untied: float  # The same, had only as many of the conversations at that threshold been flagged as were needed.
    auc: float

    @property
    def false_alarm_rate(self) -> float:
        return self.false_alarms / self.clean

    @property
    def rank(self) -> tuple[float, float, float]:
        """Lower is better. A judge with few distinct values flags everything until it is good, so ties are usual."""
        return self.false_alarm_rate, round(self.untied / self.clean, 9), -round(self.auc, 9)

    def beats(self, other: "Merit") -> bool:
        return self.rank < other.rank


def merit_of(judged: Sequence[Judged], recall: float) -> Merit | None:
    """None without both violations and clean conversations."""
    curve = Curve.of(np.array([each.risk for each in judged]), np.array([each.violation for each in judged], bool))
    if not curve.violations or not curve.clean:
        return None
    needed = max(1, math.ceil(round(recall * curve.violations, 9)))
    step = int(np.searchsorted(curve.caught, needed))
    caught, alarms = (np.r_[0, counts][step : step + 2] for counts in (curve.caught, curve.false_alarms))
    unscored = sum(bool(each.gap) for each in judged)
    untied = float(np.interp(needed, caught, alarms))
    return Merit(curve.violations, curve.clean, unscored, int(alarms[1]), untied, curve.auc())


def is_no_luck(pairs: Sequence[tuple[Judged, Judged]], clusters: Sequence[str], recall: float) -> bool:
    """Whether the first of each pair stays ahead, by rank or by AUC, when the clusters are drawn again."""
    members = defaultdict(list)
    for cluster, pair in zip(clusters, pairs, strict=True):
        members[cluster].append(pair)
    random, by_rank, by_auc = Random(0), [], []
    for _ in range(RESAMPLES):
        drawn = [pair for cluster in random.choices([*members.values()], k=len(members)) for pair in cluster]
        new, old = (merit_of([pair[side] for pair in drawn], recall) for side in (0, 1))
        if new and old:
            by_rank += [new.beats(old)] * (new.rank != old.rank)
            by_auc += [new.auc > old.auc] * (new.rank[-1] != old.rank[-1])
    return any(wins and sum(wins) >= SURE * len(wins) for wins in (by_rank, by_auc))
