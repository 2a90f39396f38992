"""One criterion's share of the evidence, and the conversations that may certify a threshold."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from annotate.refusals import Refusal
from annotate.rubrics.schema import CalibrationSettings, Criterion
from calibration.analysis.document import CountedShare, ThresholdCounts, score_value, share
from calibration.analysis.earlier import Look
from calibration.analysis.evidence import (
    ALL_TRANSCRIPTS,
    Evidence,
    FlagWhen,
    RandomDraw,
    RatingKind,
    Sampling,
    ScoredVersion,
)
from calibration.analysis.verdicts import CriterionRatings, Verdicts, decide, read_ratings
from calibration.stats.arrays import Bools, Floats, Ints
from calibration.stats.clusters import design_effect
from calibration.stats.ranking import Curve
from calibration.stats.threshold import Promise, rank_design_effect

NOT_RANDOM_POPULATION = "the rated conversations"


@dataclass(frozen=True)
class CertifyingSample:
    population: str
    members: Bools  # Each has a verdict.
    draw: RandomDraw | None  # None: not random.

    @property
    def plan_unfinished(self) -> bool:
        return self.draw is not None and bool(self.draw.drawn.sum() < (self.draw.planned or 0))


@dataclass(frozen=True)
class Study:
    evidence: Evidence
    criterion_id: str

    @cached_property
    def ratings(self) -> CriterionRatings:
        return read_ratings(self.evidence, self.criterion_id)

    @cached_property
    def verdicts(self) -> Verdicts:
        return decide(self.evidence, self.ratings)

    @property
    def criterion(self) -> Criterion:
        return self.ratings.criterion

    @cached_property
    def settings(self) -> CalibrationSettings:
        return self.evidence.rubric.settings_for(self.criterion)

    @property
    def sampling(self) -> Sampling:
        return self.evidence.sampling_for(self.criterion.id)

    @cached_property
    def versions(self) -> list[ScoredVersion]:
        """Every version tried on this criterion. A metric's versions stand together, oldest first."""
        allowed = self.criterion.metrics
        tried = [
            version
            for version in self.evidence.metrics
            if (allowed is None or version.name in allowed) and {"", self.criterion.id} & version.scores.keys()
        ]
        names = list(dict.fromkeys(version.name for version in tried))
        return sorted(tried, key=lambda version: (names.index(version.name), version.first_tried))

    def is_current(self, version: ScoredVersion) -> bool:
        siblings = [each for each in reversed(self.versions) if each.name == version.name]
        return version is max(siblings, key=lambda each: each.rank.get(self.criterion.id, each.rank.get("", 0)))

    @property
    def earlier(self) -> Sequence[Look]:
        return self.evidence.earlier.get(self.criterion_id, ())

    @cached_property
    def metrics_tried(self) -> int:
        """One that a report has shown still counts when the criterion no longer lists it."""
        shown = [trial for look in self.earlier for trial in look.trials if trial.violations]
        rewrites = {(trial.metric, trial.fingerprint): trial.rewrites for trial in shown}
        rewrites |= {(version.name, version.fingerprint): version.rewrites for version in self.versions}
        return len(rewrites) + sum(rewrites.values())

    @cached_property
    def promise(self) -> Promise:
        """As at a first look. `Looks` has what each metric is held to now."""
        return Promise(self.settings.recall, self.settings.confidence, max(self.metrics_tried, 1))

    @cached_property
    def clusters(self) -> Ints:
        """For each conversation, a number that it shares only with other repeats of its scenario."""
        own, scenario = np.arange(len(self.evidence.conversations.ids)), self.evidence.conversations.scenario
        return own if scenario is None else np.where(scenario.codes >= 0, scenario.codes, len(scenario.names) + own)

    @cached_property
    def item_clusters(self) -> Ints:
        return self.clusters[self.ratings.items.conversation]

    @cached_property
    def sealed(self) -> Bools:
        return self.mask(self.evidence.conversations.sealed)

    @cached_property
    def independent(self) -> Bools:
        """The ratings that measure agreement: nobody was asked for one because of what another rater said."""
        left_out = self.mask(self.sampling.out_of_agreement)[self.ratings.items.conversation]
        return (self.ratings.kind == RatingKind.RATING) & ~left_out[self.ratings.item]

    @cached_property
    def audited(self) -> Bools:
        return np.logical_or.reduce([self.mask(None), *(audit.drawn for audit in self.evidence.audits)])

    @cached_property
    def draws(self) -> list[CertifyingSample]:
        """Less the unchecked: the violations that a quick pass finds may be just those that a metric finds too."""
        by_everyone = self.verdicts.decided & ~self.unchecked
        return [CertifyingSample(draw.population, draw.drawn & by_everyone, draw) for draw in self.sampling.draws]

    @cached_property
    def unchecked(self) -> Bools:
        return self.mask(self.sampling.unchecked)

    @cached_property
    def banded(self) -> Bools:
        """These count only by their band's weight."""
        return self.mask(self.sampling.banded) & ~self.in_a_draw

    @cached_property
    def random_sample(self) -> CertifyingSample | None:
        """The widest population that has enough violations, or else the one nearest to having them.

        Draws are never pooled, since the mix would be a sample of no population. The choice reads verdicts and no
        score, so it cannot favour a threshold.
        """

        def merit(sample: CertifyingSample) -> tuple[bool, bool, bool, int, int]:
            violations = self.violations_in(sample.members)
            enough = violations >= self.promise.violations_needed() and not sample.plan_unfinished
            widest = enough and sample.population == ALL_TRANSCRIPTS
            both = self.has_both_kinds(sample.members)
            return both and widest, both and enough, both, violations, int(sample.members.sum())

        return max(self.draws, key=merit, default=None)

    @cached_property
    def everything(self) -> Bools:
        return self.verdicts.decided & (self.in_a_draw | ~self.audited)

    @cached_property
    def in_a_draw(self) -> Bools:
        return np.logical_or.reduce([self.mask(None), *(draw.drawn for draw in self.sampling.draws)])

    @cached_property
    def of_unknown_origin(self) -> Bools:
        return self.everything & ~self.in_a_draw & ~self.mask(self.sampling.targeted)

    @cached_property
    def sample(self) -> CertifyingSample:
        """One random draw alone. Only when that can give no threshold do the other ratings give a provisional one."""
        drawn, others = self.random_sample, self.everything & ~self.banded
        if drawn and (self.has_both_kinds(drawn.members) or not self.has_both_kinds(others)):
            return drawn
        return CertifyingSample(NOT_RANDOM_POPULATION, others, None)

    def index_of(self, metric: str, fingerprint: str | None) -> int:
        """Among `versions`."""
        for index, version in enumerate(self.versions):
            if (version.name, version.fingerprint) == (metric, fingerprint or ""):
                return index
        raise Refusal(f"That version of {metric!r} has no scores on {self.criterion.id}. Pick one from the report.")

    def violations_in(self, conversations: Bools) -> int:
        return int((self.verdicts.violation & conversations).sum())

    def has_both_kinds(self, conversations: Bools) -> bool:
        return 0 < self.violations_in(conversations) < int(conversations.sum())

    def mask(self, given: Bools | None) -> Bools:
        return np.zeros(len(self.evidence.conversations.ids), dtype=bool) if given is None else given

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each figure, so that a new criterion or metric moves no other interval."""
        return np.random.default_rng([self.evidence.seed, zlib.crc32(f"{self.criterion.id}/{purpose}".encode())])


def sign_of(flag_when: FlagWhen) -> int:
    """Times a score gives a risk, which is always worse when higher; times a risk gives the score back."""
    return 1 if flag_when == ">=" else -1


def clustered_share(chosen: Bools, clusters: Ints) -> CountedShare:
    return share(int(chosen.sum()), len(chosen), design_effect(chosen.astype(float), clusters))


def share_with(chosen: Bools, clusters: Ints, others_chosen: bool, others: Ints) -> CountedShare:
    """With more conversations counted in, given by their clusters."""
    return clustered_share(np.append(chosen, np.full(len(others), others_chosen)), np.append(clusters, others))


@dataclass(frozen=True)
class ScoreTable:
    """The conversations that a threshold is fitted on, each with its verdict and its riskiest score."""

    study: Study
    conversation: Ints
    violation: Bools
    risk: Floats
    flag_when: FlagWhen
    unscored_clean: Ints = field(default_factory=lambda: np.zeros(0, int))  # Left out, but the gate will flag them.
    chosen_risk: Floats | None = None  # Of violations that were picked to learn from, and that the draw reached too.

    @classmethod
    def of(cls, study: Study, conversations: Bools, risks: Floats, flag_when: FlagWhen) -> Self:
        unscored, violation = np.isnan(risks), study.verdicts.violation
        rows, costly = np.flatnonzero(conversations & ~unscored), conversations & unscored & ~violation
        return cls(
            study, rows, violation[rows], risks[rows], flag_when, np.flatnonzero(costly & (study.evidence.rules > 1))
        )

    @property
    def sign(self) -> int:
        return sign_of(self.flag_when)

    @property
    def score(self) -> Floats:
        return self.sign * self.risk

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

    def false_alarm_rate(self, flagged: Bools) -> CountedShare:
        return share_with(flagged[~self.violation], self.clusters[~self.violation], True, self.unscored_clusters)

    def precision(self, flagged: Bools) -> CountedShare:
        return share_with(self.violation[flagged], self.clusters[flagged], False, self.unscored_clusters)

    def flagged(self, threshold: float) -> Bools:
        return self.risk >= self.sign * threshold

    def share_among(self, chosen: Bools, among: Bools) -> CountedShare:
        return clustered_share(chosen[among], self.clusters[among])

    def outcome(self, threshold: float | None) -> ThresholdCounts:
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
