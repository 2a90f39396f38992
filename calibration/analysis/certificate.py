"""A metric's threshold, and how far it may be trusted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annotate.rubrics.schema import CalibrationSettings, Objective
from calibration.analysis.document import Certificate, FittedOn, Reason, Status, ThresholdCounts, figure
from calibration.analysis.evidence import FlagWhen, ScoredVersion, Scores
from calibration.analysis.study import ScoreTable, Study, sign_of
from calibration.stats import ranking
from calibration.stats.arrays import Bools, Floats, Undefined
from calibration.stats.ranking import Curve
from calibration.stats.rates import chance_of_so_many
from calibration.stats.threshold import Promise, certify, rank_design_effect

STATUSES: list[Status] = ["certified", "provisional", "unusable"]
_UNUSABLE = {"too_many_false_alarms", "no_violations", "no_clean", "reversed"}
NEGLIGIBLE_SHARE = 0.1
BEYOND_CHANCE = 0.001


@dataclass(frozen=True)
class CertificateTerms:
    """What a certificate depends on besides the scores and verdicts in front of it."""

    promise: Promise
    alpha: float | None  # On violation-or-not.
    declared_direction: bool = False
    seen_ratings: bool = False
    partly_scored: bool = False
    hard_left_out: bool = False


@dataclass(frozen=True)
class FittedThreshold:
    threshold: float | None
    recall_bound: float | None = None


def merits(settings: CalibrationSettings) -> dict[Objective, ranking.Merit]:
    return {
        "balance": ranking.balance,
        "f1": ranking.f1,
        "cost": ranking.cost(settings.cost_ratio),
        "precision": ranking.precision(settings.precision),
    }


def fit(table: ScoreTable, promise: Promise) -> FittedThreshold:
    """By the criterion's own objective. One that no threshold meets gets the most precise threshold there is."""
    settings = table.study.settings
    if not table.violation.any():
        return FittedThreshold(None)
    if settings.objective == "recall" or table.violation.all():
        cut = certify(table.risk[table.violation], promise, table.clusters[table.violation], table.chosen_risk)
        return FittedThreshold(table.sign * cut.threshold, cut.recall_bound)
    try:
        return FittedThreshold(table.sign * ranking.best_threshold(table.curve, merits(settings)[settings.objective]))
    except Undefined:
        return FittedThreshold(table.sign * ranking.best_threshold(table.curve, lambda curve: curve.precision))


def certificate(table: ScoreTable, terms: CertificateTerms, fitted: FittedThreshold | None = None) -> Certificate:
    fitted = fitted or fit(table, terms.promise)
    outcome = table.outcome(fitted.threshold)
    shrink = table.design_effect
    needed = terms.promise.violations_needed(design_effect=shrink)
    reasons = _reasons(table, terms, fitted, outcome, needed)
    return {
        "status": "unusable" if _UNUSABLE.intersection(reasons) else "provisional" if reasons else "certified",
        "reasons": reasons,
        "flag_when": table.flag_when,
        **outcome,
        "recall_bound": fitted.recall_bound,
        "violations_needed": needed,
        "design_effect": figure(shrink),
        "looks": terms.promise.look,
    }


def _reasons(
    table: ScoreTable, terms: CertificateTerms, fitted: FittedThreshold, outcome: ThresholdCounts, needed: int
) -> list[Reason]:
    settings, sample = table.study.settings, table.study.sample
    violations, clean, false_alarms = outcome["violations"], outcome["clean"], outcome["false_alarms"]
    unscored = len(table.unscored_clean)
    flagged_clean = 0 if false_alarms is None else false_alarms + unscored
    applies: dict[Reason, bool] = {
        "too_many_false_alarms": bool(flagged_clean and flagged_clean / (clean + unscored) > settings.max_false_alarms),
        "no_violations": not violations,
        "no_clean": not clean,
        "reversed": bool(terms.declared_direction and violations and clean and table.curve.auc() < 0.5),
        "too_few_violations": violations < needed,
        "low_agreement": settings.min_alpha is not None and (terms.alpha is None or terms.alpha < settings.min_alpha),
        "not_random": sample.draw is None,
        "seen_ratings": terms.seen_ratings,
        "no_guarantee": fitted.threshold is not None and fitted.recall_bound is None,
        "plan_unfinished": sample.plan_unfinished,
        "partly_scored": terms.partly_scored,
        "hard_left_out": terms.hard_left_out,
    }
    if applies["too_many_false_alarms"] and table.chosen_risk is not None and len(table.chosen_risk):
        without = fit(replace(table, chosen_risk=None), terms.promise)  # Whether they are why it flags so much.
        applies["hard_left_out"] |= without.threshold != fit(table, terms.promise).threshold
    return [reason for reason, does in applies.items() if does]


@dataclass(frozen=True)
class MetricScores:
    """One version of a metric on one criterion: each conversation's riskiest score, and where it may be certified."""

    study: Study
    version: ScoredVersion

    @cached_property
    def scores(self) -> Scores:
        """Those for this criterion, and those for every criterion where a conversation has none of its own."""
        own, general = self.version.scores.get(self.study.criterion.id), self.version.scores.get("")
        if own is None or general is None:
            return own or self.version.scores[""]
        kept = ~np.isin(general.conversation, own.conversation)
        return Scores(
            np.append(own.conversation, general.conversation[kept]),
            np.append(own.turn, general.turn[kept]),
            np.append(own.value, general.value[kept]),
        )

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
        seen = version.seen.get(self.study.criterion_id)
        return (came_late if seen is None else bool((seen & ~self.learned).any())) and not version.independent

    @cached_property
    def set_aside(self) -> Bools:
        return self.study.mask(self.version.learned.get(self.study.criterion_id))

    @cached_property
    def learned(self) -> Bools:
        return self.set_aside | self.study.mask(self.version.trained_on)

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
        return max(directions, key=lambda way: Curve.of(self.risks_if(way)[rows], violation).auc())

    @cached_property
    def risks(self) -> Floats:
        """For every conversation: its riskiest score, negated when low scores are the bad ones. NaN: unscored."""
        return self.risks_if(self.flag_when)

    @cached_property
    def scored(self) -> Bools:
        return ~np.isnan(self.risks_if(">="))

    @cached_property
    def unseen(self) -> Bools:
        """The conversations whose ratings cannot have shaped this version."""
        if not self.is_revised:
            return ~self.learned
        if (seen := self.version.seen.get(self.study.criterion_id)) is not None:
            return ~self.learned & ~seen
        if (first_rated := self.study.sampling.first_rated) is None:
            return ~self.learned & self.study.sealed
        arrived = max(self.version.first_tried, self.version.late.get(self.study.criterion_id, 0.0))
        return ~self.learned & np.where(np.isnan(first_rated), self.study.sealed, first_rated > arrived)

    @cached_property
    def fitted_on(self) -> FittedOn:
        """The unseen conversations when they can certify. Until then, more data give a better provisional answer."""
        members = self.study.sample.members
        usable, has_learned = members & self.scored, (members & self.set_aside).any()
        if not (has_learned or (usable & ~self.unseen).any()):
            return "all"
        if self.is_revised and self._can_certify(usable & self.unseen):
            return "fresh"
        untrained = usable & ~self.learned
        if has_learned and (members & ~self.learned).any():
            return "held_out"
        return "held_out" if (untrained != usable).any() and self.study.has_both_kinds(untrained) else "all"

    @property
    def fresh_since(self) -> float:
        """More late scores move it, and the fresh conversations are then another sample."""
        return self.version.late.get(self.study.criterion_id, 0.0) if self.fitted_on == "fresh" else 0.0

    @cached_property
    def candidates(self) -> Bools:
        """The conversations that the threshold would be fitted on if all were scored."""
        members = self.study.sample.members
        if self.fitted_on == "all":
            return members
        return members & (self.unseen if self.fitted_on == "fresh" else ~self.learned)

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

    @cached_property
    def chosen(self) -> Bools:
        """The draw's violations that it learned from because someone had picked them, and not by lot."""
        study = self.study
        drawn = study.sample.members & (study.sample.draw is not None) & study.verdicts.violation
        return drawn & self.set_aside & study.mask(study.sampling.targeted)

    @cached_property
    def has_hard_left_out(self) -> bool:
        """Whether a metric that had not learned from the chosen violations found them harder than the rest."""
        rest = self.candidates & self.study.verdicts.violation & ~self.chosen
        for other in (MetricScores(self.study, each) for each in self.study.versions if self.chosen.any()):
            fair = other.scored & ~other.learned
            ours, theirs, both = int((self.chosen & fair).sum()), int((rest & fair).sum()), (self.chosen | rest) & fair
            if ours and theirs:
                auc = Curve.of(other.risks[both], self.chosen[both]).auc()
                if ranking.auc_interval(auc, ours, theirs)[1] < 0.5:
                    return True
        return False

    @cached_property
    def is_hopeless(self) -> bool:
        """Whether, within the limit on false alarms, it misses far too many to have had a chance of a certificate."""
        table, settings = self.table, self.study.settings
        clean, unscored = np.sort(table.risk[~table.violation])[::-1], len(table.unscored_clean)
        shares = (np.arange(1, len(clean) + 1) + unscored) / max(len(clean) + unscored, 1)
        too_many = clean[shares > settings.max_false_alarms]
        if self.study.evidence.rules < 3 or not len(too_many):
            return False
        risks, shrink = table.risk[table.violation], table.design_effect
        fewer = (risks <= too_many[0]).sum() / shrink - 1
        return bool(fewer >= 0 and self.study.promise.chance_alone(len(risks) / shrink, fewer) > 1 - BEYOND_CHANCE)

    def terms(self, promise: Promise, alpha: float | None) -> CertificateTerms:
        doubts = self.has_seen_ratings, self.is_partly_scored, self.has_hard_left_out
        return CertificateTerms(promise, alpha, self.declared, *doubts)

    @cached_property
    def table(self) -> ScoreTable:
        table = ScoreTable.of(self.study, self.candidates, self.risks, self.flag_when)
        return replace(table, chosen_risk=self.risks[self.chosen & self.scored & ~self.candidates])

    def risks_if(self, flag_when: FlagWhen) -> Floats:
        """As in the gate, one turn that could not be scored leaves its whole conversation unscored."""
        scores, risks = self.scores, np.full(len(self.study.clusters), -np.inf)
        each = np.where(np.isfinite(scores.value), sign_of(flag_when) * scores.value, np.inf)
        np.maximum.at(risks, scores.conversation, each)
        return np.where(np.isfinite(risks), risks, np.nan)

    def _can_certify(self, conversations: Bools) -> bool:
        violations = conversations & self.study.verdicts.violation
        shrink = rank_design_effect(self.risks_if(">=")[violations], self.study.clusters[violations])
        return self.study.has_both_kinds(conversations) and self.study.promise.is_kept(violations.sum() / shrink, 0)
