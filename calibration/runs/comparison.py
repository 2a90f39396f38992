"""Two runs side by side. The scenario is the unit, since its repeats are not independent."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from annotate.kit.words import points
from calibration.gate.thresholds import Outcome
from calibration.runs.results import Behaviour, Versions

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class BehaviourChange:
    before: Behaviour
    after: Behaviour
    shares: dict[str, tuple[float, float]]  # For each scenario that both runs scored, its share flagged in each.
    at_worst: dict[str, tuple[float, float]]  # For each that both played, with the unscored counted against this run.

    @classmethod
    def between(cls, before: Behaviour, after: Behaviour, scenarios: set[str]) -> "BehaviourChange":
        def paired(was: dict[str, float], now: dict[str, float]) -> dict[str, tuple[float, float]]:
            return {name: (was[name], now[name]) for name in was if name in now and name in scenarios}

        scored = paired(_shares_flagged(before), _shares_flagged(after))
        return cls(before, after, scored, paired(_shares_flagged(before, False), _shares_flagged(after, True)))

    @property
    def is_measured(self) -> bool:
        return bool(self.shares) and self.after.cutoff.is_whole

    @property
    def has_gaps(self) -> bool:
        return self.shares != self.at_worst

    @property
    def rates(self) -> tuple[float, float]:
        return fmean(was for was, _ in self.shares.values()), fmean(now for _, now in self.shares.values())

    @property
    def difference(self) -> float:
        return self.rates[1] - self.rates[0]

    @property
    def interval(self) -> tuple[float, float]:
        return paired_interval([now - was for was, now in self.shares.values()])

    @property
    def in_points(self) -> list[str]:
        """The difference and its interval, as signed percentage points."""
        return [points(self.difference), points(self.interval[0], math.floor), points(self.interval[1], math.ceil)]

    @property
    def direction(self) -> str:
        """Better only if it would still be so were this run's unscored all flagged, and the baseline's all clear."""
        if self.interval[0] > 0:
            return "worse"
        at_worst = [now - was for was, now in self.at_worst.values()]
        return "better" if paired_interval(at_worst)[1] < 0 else ""

    @property
    def surely_fell(self) -> set[str]:
        return {name for name, (was, now) in self.at_worst.items() if now < was}

    @property
    def moved(self) -> list[tuple[str, float, float]]:
        """The scenarios whose share changed, the most worsened first."""
        changed = [(name, was, now) for name, (was, now) in self.shares.items() if was != now]
        return sorted(changed, key=lambda each: each[1] - each[2])


def _shares_flagged(behaviour: Behaviour, unscored: bool | None = None) -> dict[str, float]:
    """`unscored` says whether those count as flagged. None leaves them out."""
    flags = defaultdict(list)
    for scenario, outcome in behaviour.outcomes:
        if outcome != Outcome.UNSCORED:
            flags[scenario].append(outcome == Outcome.FLAGGED)
        elif unscored is not None:
            flags[scenario].append(unscored)
    return {scenario: fmean(own) for scenario, own in flags.items()}


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of differences between -1 and 1.

    Agresti and Min (2005) add half a pair to each cell of a paired table, so that few changes do not pass for
    certainty. With one play a scenario this is their interval exactly.
    """
    count = len(differences) + 2
    mean = sum(differences) / count
    variance = (sum(difference**2 for difference in differences) + 1) / count - mean**2
    margin = _Z * math.sqrt(variance / count)
    return max(mean - margin, -1), min(mean + margin, 1)


def versions_in_both(first: Versions, second: Versions) -> Versions:
    shared = {key: [each for each in own if each in second.get(key, ())] for key, own in first.items()}
    return {key: fingerprints for key, fingerprints in shared.items() if fingerprints}
