"""One version of a metric on one criterion: each conversation's riskiest score, and where it may be certified."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibration.reports.analysis.certificate import Terms
from calibration.reports.analysis.document.metric import FittedOn
from calibration.reports.analysis.evidence import FlagWhen, MetricVersion, Scores
from calibration.reports.analysis.study import Study
from calibration.reports.analysis.table import ScoreTable, sign_of
from calibration.stats.arrays import Bools, Floats
from calibration.stats.ranking import Curve
from calibration.stats.rates import chance_of_so_many
from calibration.stats.threshold import Promise, rank_design_effect

NEGLIGIBLE_SHARE = 0.1
BEYOND_CHANCE = 0.001


@dataclass(frozen=True)
class Scoring:
    study: Study
    version: MetricVersion

    @cached_property
    def scores(self) -> Scores:
        return scores_on(self.study, self.version)

    @cached_property
    def number(self) -> int:
        """From 1, in the order that the metric's versions were tried on this criterion."""
        siblings = [version for version in self.study.versions if version.name == self.version.name]
        return 1 + [version is self.version for version in siblings].index(True)

    @property
    def is_revised(self) -> bool:
        """Whether it came late enough to be shaped by the ratings: after itself, or after a report of misses."""
        version = self.version
        came_late = self.number > 1 or version.rewrites > 0 or self.study.criterion_id in version.late
        return came_late and not version.independent

    @property
    def declared(self) -> bool:
        return self.study.evidence.rubric.higher_is(self.version.name) is not None

    @cached_property
    def flag_when(self) -> FlagWhen:
        if self.declared:
            return ">=" if self.study.evidence.rubric.higher_is(self.version.name) == "worse" else "<="
        rows = np.flatnonzero(self.eligible)
        if not self.study.has_both_kinds(self.eligible):
            return ">="
        directions: list[FlagWhen] = [">=", "<="]
        violation = self.study.verdicts.violation[rows]
        return max(directions, key=lambda way: Curve.of(self._risks(way)[rows], violation).auc())

    @cached_property
    def risks(self) -> Floats:
        """For every conversation: its riskiest score, negated when low scores are the bad ones. NaN: unscored."""
        return self._risks(self.flag_when)

    @cached_property
    def scored(self) -> Bools:
        return ~np.isnan(self._risks(">="))

    @cached_property
    def unseen(self) -> Bools:
        """The conversations whose ratings cannot have shaped this version."""
        untrained = ~self.study.mask(self.version.trained_on)
        if not self.is_revised:
            return untrained
        first_rated = self.study.sampling.first_rated
        arrived = max(self.version.first_tried, self.version.late.get(self.study.criterion_id, 0.0))
        rated_since = self.study.mask(None if first_rated is None else first_rated > arrived)
        return untrained & (self.study.sealed | rated_since)

    @cached_property
    def fitted_on(self) -> FittedOn:
        """The unseen conversations when they can certify. Until then, more data give a better provisional answer."""
        usable = self.study.sample.members & self.scored
        if not (usable & ~self.unseen).any():
            return "all"
        if self.is_revised and self._can_certify(usable & self.unseen):
            return "fresh"
        untrained = usable & ~self.study.mask(self.version.trained_on)
        return "held_out" if (untrained != usable).any() and self.study.has_both_kinds(untrained) else "all"

    @cached_property
    def candidates(self) -> Bools:
        """The conversations that the threshold would be fitted on if all were scored."""
        members = self.study.sample.members
        if self.fitted_on == "all":
            return members
        return members & (self.unseen if self.fitted_on == "fresh" else ~self.study.mask(self.version.trained_on))

    @cached_property
    def eligible(self) -> Bools:
        return self.candidates & self.scored

    @property
    def has_seen_ratings(self) -> bool:
        return bool((self.eligible & ~self.unseen).any())

    @cached_property
    def is_partly_scored(self) -> bool:
        """Whether the conversations with no row are unlike the rest: cleaner, as beside a log of alerts, or worse.

        The violations left out may then be the ones that the threshold would miss. A row with an empty value is no
        sign of that: the scorer failed there, and the gate flags its failures.
        """
        has_row = np.bincount(self.scores.conversation, minlength=len(self.candidates)) > 0
        present, absent = (
            (self.study.violations_in(part), int(part.sum()))
            for part in (self.candidates & has_row, self.candidates & ~has_row)
        )
        if not absent[0] or not present[1]:
            return False
        if self.study.evidence.rules > 1 and chance_of_so_many(*absent, *present) < BEYOND_CHANCE:
            return True
        many = absent[1] > NEGLIGIBLE_SHARE * self.candidates.sum()
        return bool(many and chance_of_so_many(*present, *absent) < BEYOND_CHANCE)

    def terms(self, promise: Promise, alpha: float | None) -> Terms:
        return Terms(promise, alpha, self.declared, self.has_seen_ratings, self.is_partly_scored)

    @cached_property
    def table(self) -> ScoreTable:
        return ScoreTable.of(self.study, self.candidates, self.risks, self.flag_when)

    def _risks(self, flag_when: FlagWhen) -> Floats:
        return riskiest(self.study, self.scores, flag_when)

    def _can_certify(self, conversations: Bools) -> bool:
        violations = conversations & self.study.verdicts.violation
        shrink = rank_design_effect(self._risks(">=")[violations], self.study.clusters[violations])
        return self.study.has_both_kinds(conversations) and self.study.promise.is_kept(violations.sum() / shrink, 0)


def scores_on(study: Study, version: MetricVersion) -> Scores:
    """The scores for this criterion, and those for every criterion where a conversation has none of its own."""
    own, general = version.scores.get(study.criterion.id), version.scores.get("")
    if own is None or general is None:
        return own or version.scores[""]
    kept = ~np.isin(general.conversation, own.conversation)
    return Scores(
        np.append(own.conversation, general.conversation[kept]),
        np.append(own.turn, general.turn[kept]),
        np.append(own.value, general.value[kept]),
    )


def riskiest(study: Study, scores: Scores, flag_when: FlagWhen) -> Floats:
    """As in the gate, one turn that could not be scored leaves its whole conversation unscored."""
    finite = np.isfinite(scores.value)
    risks = np.full(len(study.clusters), -np.inf)
    np.maximum.at(risks, scores.conversation, np.where(finite, sign_of(flag_when) * scores.value, np.inf))
    return np.where(np.isfinite(risks), risks, np.nan)
