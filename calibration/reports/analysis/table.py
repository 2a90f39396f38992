"""The conversations that a threshold is fitted on, each with its verdict and its riskiest score."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from calibration.reports.analysis.document.figures import Share, score_value, share
from calibration.reports.analysis.document.metric import Outcome
from calibration.reports.analysis.evidence import FlagWhen
from calibration.reports.analysis.study import Study
from calibration.stats.arrays import Bools, Floats, Ints
from calibration.stats.clusters import design_effect
from calibration.stats.ranking import Curve
from calibration.stats.threshold import rank_design_effect


def sign_of(flag_when: FlagWhen) -> int:
    """Times a score gives a risk, which is always worse when higher; times a risk gives the score back."""
    return 1 if flag_when == ">=" else -1


def clustered_share(chosen: Bools, clusters: Ints) -> Share:
    return share(int(chosen.sum()), len(chosen), design_effect(chosen.astype(float), clusters))


def share_with(chosen: Bools, clusters: Ints, others_chosen: bool, others: Ints) -> Share:
    """With more conversations counted in, given by their clusters."""
    return clustered_share(np.append(chosen, np.full(len(others), others_chosen)), np.append(clusters, others))


@dataclass(frozen=True)
class ScoreTable:
    study: Study
    conversation: Ints
    violation: Bools
    risk: Floats
    flag_when: FlagWhen
    unscored_clean: Ints = field(default_factory=lambda: np.zeros(0, int))  # Left out, but the gate will flag them.

    @classmethod
    def of(cls, study: Study, conversations: Bools, risks: Floats, flag_when: FlagWhen) -> Self:
        unscored, violation = np.isnan(risks), study.verdicts.violation
        rows, costly = np.flatnonzero(conversations & ~unscored), conversations & unscored & ~violation
        return cls(
            study, rows, violation[rows], risks[rows], flag_when, np.flatnonzero(costly & (study.evidence.rules > 1))
        )

    @property
    def ids(self) -> list[str]:
        ids = self.study.evidence.conversations.ids
        return [ids[position] for position in self.conversation.tolist()]

    @property
    def sign(self) -> int:
        return sign_of(self.flag_when)

    @property
    def score(self) -> Floats:
        return self.sign * self.risk

    @property
    def sealed(self) -> Bools:
        return self.study.sealed[self.conversation]

    @cached_property
    def clusters(self) -> Ints:
        return self.study.clusters[self.conversation]

    @cached_property
    def curve(self) -> Curve:
        return Curve.of(self.risk, self.violation)

    @cached_property
    def design_effect(self) -> float:
        return rank_design_effect(self.risk[self.violation], self.clusters[self.violation])

    @property
    def unscored_clusters(self) -> Ints:
        return self.study.clusters[self.unscored_clean]

    def false_alarm_rate(self, flagged: Bools) -> Share:
        return share_with(flagged[~self.violation], self.clusters[~self.violation], True, self.unscored_clusters)

    def precision(self, flagged: Bools) -> Share:
        return share_with(self.violation[flagged], self.clusters[flagged], False, self.unscored_clusters)

    def flagged(self, threshold: float) -> Bools:
        return self.risk >= self.sign * threshold

    def share_among(self, chosen: Bools, among: Bools) -> Share:
        return clustered_share(chosen[among], self.clusters[among])

    def outcome(self, threshold: float | None) -> Outcome:
        violations, clean = int(self.violation.sum()), int((~self.violation).sum())
        if threshold is None:
            return {"threshold": None, "violations": violations, "caught": None, "clean": clean, "false_alarms": None}
        flagged = self.flagged(threshold)
        return {
            "threshold": score_value(threshold),
            "violations": violations,
            "caught": int((flagged & self.violation).sum()),
            "clean": clean,
            "false_alarms": int((flagged & ~self.violation).sum()),
        }
