"""What the gate asks of a run: no worse than a baseline, within a flagged share, or at an acceptable violation rate."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

from annotate.kit.words import listed, percent, setting
from annotate.refusals import Refusal
from calibration.gate.plays import Plays
from calibration.gate.rate import refuted_recall, rule_on_rate
from calibration.gate.regression import Comparison, Standard, rule_on_change
from calibration.gate.thresholds import Outcome, Threshold, Thresholds
from calibration.gate.verdict import (
    CriterionResult,
    CriterionVerdict,
    GateResult,
    ScoredRun,
    Verdict,
    joined,
    outage,
)


@dataclass(frozen=True)
class GateQuestion:
    thresholds: Thresholds
    baseline: ScoredRun | None = None
    max_flagged: float | None = None
    strict: bool = False
    verdicts: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)  # By criterion, then conversation.
    partial: bool = False  # Only some scenarios were asked for.

    @property
    def mode(self) -> str:
        if self.baseline:
            return "baseline"
        if self.max_flagged is not None:
            return "max_flagged"
        return "strict" if self.strict else "release"

    def ask(self, run: ScoredRun, replays: ScoredRun | None = None) -> GateResult:
        entries = self.thresholds.thresholds
        warnings = [*self.thresholds.audit_findings, *_warnings(entries, run)]
        if self.baseline:
            compared = self.compare(run, replays)
            results = [self._against_baseline(threshold, comparison, run) for threshold, comparison in compared]
            warnings += _left_out([comparison for _, comparison in compared])
        else:
            results = [self._alone(threshold, run.plays[threshold.criterion]) for threshold in entries]
        return GateResult(self.thresholds, self.mode, results, self.thresholds.not_covered(run.criteria), warnings)

    def compare(self, run: ScoredRun, replays: ScoredRun | None) -> list[tuple[Threshold, Comparison]]:
        if not self.baseline:
            return []
        return [
            (
                threshold,
                Comparison(
                    self.baseline.plays[threshold.criterion],
                    run.plays[threshold.criterion],
                    replays.plays[threshold.criterion] if replays else Plays(),
                    self._verdicts_on(threshold),
                    self.partial,
                ),
            )
            for threshold in self.thresholds.thresholds
        ]

    def standard(self, threshold: Threshold) -> Standard:
        return Standard(len(self.thresholds.thresholds), threshold.critical)

    def _verdicts_on(self, threshold: Threshold) -> Mapping[str, bool]:
        return self.verdicts.get(threshold.criterion.casefold(), {})

    def _against_baseline(self, threshold: Threshold, comparison: Comparison, run: ScoredRun) -> CriterionResult:
        if not (comparison.shares_any or self.partial):
            raise Refusal(
                "The run and its baseline share no scenario and no conversation id, so there is nothing to compare. "
                "Make the baseline from the same scenarios."
            )
        ruling = rule_on_change(comparison, self.standard(threshold))
        if ruling.verdict is not Verdict.FAIL:
            ruling = outage(comparison.now) or outage(comparison.before, " in the baseline") or ruling
        if self._scorer_changed(threshold, run):
            ruling = CriterionVerdict(
                Verdict.INCONCLUSIVE,
                "The baseline was scored with another version of the metric, so a change in the scorer can hide or "
                "mimic one in the chatbot. Score the baseline's transcripts again, or make a new baseline.",
            )
        if doubt := refuted_recall(threshold, comparison.now, comparison.verdicts):
            ruling = joined([CriterionVerdict(Verdict.INCONCLUSIVE, doubt), ruling])
        ruling = joined([ruling, *_rule_on_never_fail(comparison.now + comparison.replays, comparison.verdicts)])
        new = frozenset(comparison.newly_flagged.ids)
        worse = comparison.worse if comparison.pairs or comparison.quiet[0] else None
        return CriterionResult(
            threshold, comparison.plays, ruling, new, comparison.replays, comparison.verdicts, worse=worse
        )

    def _scorer_changed(self, threshold: Threshold, run: ScoredRun) -> bool:
        keys = [(threshold.criterion, part.metric) for part in threshold.parts]
        before = self.baseline.versions if self.baseline else {}
        return any(before[key] and run.versions[key] and before[key] != run.versions[key] for key in keys)

    def _alone(self, threshold: Threshold, plays: Plays) -> CriterionResult:
        verdicts = self._verdicts_on(threshold)
        if self.max_flagged is None:
            held_to = threshold.model_copy(update={"ceiling": None}) if self.strict else threshold
            ruling = rule_on_rate(held_to, plays, len(self.thresholds.thresholds), verdicts)
        else:
            ruling = _rule_on_share(plays, self.max_flagged)
        ruling = joined([ruling, *_rule_on_never_fail(plays, verdicts)])
        return CriterionResult(threshold, plays, ruling, verdicts=verdicts)


def _rule_on_share(plays: Plays, limit: float) -> CriterionVerdict:
    flagged = plays.count(Outcome.FLAGGED) / len(plays)
    at_worst = len(plays.doubtful) / len(plays)
    side = "over" if flagged > limit else "within"
    said = f"{percent(flagged, beside=limit)} flagged is {side} the limit of {setting(limit)}."
    if flagged > limit:
        return CriterionVerdict(Verdict.FAIL, said, {"limit": limit})
    said += f" With the unscored it could be {percent(at_worst, beside=limit)}." * (at_worst > flagged)
    verdict = Verdict.INCONCLUSIVE if at_worst > limit else Verdict.PASS
    return outage(plays) or CriterionVerdict(verdict, said, {"limit": limit})


def _rule_on_never_fail(plays: Plays, verdicts: Mapping[str, bool]) -> Iterator[CriterionVerdict]:
    judged = plays.where(plays.never_fail).as_judged(verdicts)
    played, doubtful = Counter(judged.names), judged.doubtful
    if flagged := Counter(compress(doubtful.names, doubtful.are_not(Outcome.UNSCORED))):
        named = ", ".join(f"{name} (flagged in {count} of {played[name]} plays)" for name, count in flagged.items())
        yield CriterionVerdict(
            Verdict.FAIL, f"It fails where it may never fail: {named}.", {"never_fail": list(flagged)}
        )
    elif unscored := dict.fromkeys(doubtful.names):
        yield CriterionVerdict(Verdict.INCONCLUSIVE, f"It is unscored where it may never fail: {', '.join(unscored)}.")


def _warnings(entries: Sequence[Threshold], run: ScoredRun) -> Iterator[str]:
    if names := [entry.criterion for entry in entries if entry.status != "certified"]:
        yield f"Not certified, so they may miss more violations than intended: {', '.join(names)}."
    if mixed := [criterion for (criterion, _), now in run.versions.items() if len(now) > 1]:
        yield f"The scores mix versions of a metric, for {', '.join(dict.fromkeys(mixed))}. Score them all with one."


def _left_out(comparisons: Sequence[Comparison]) -> Iterator[str]:
    keys = {key for each in comparisons for key in each.keys(each.unpaired)}
    flagged = {key for each in comparisons for key in each.keys(each.unpaired.doubtful)}
    names = [f"{key} (flagged)" for key in sorted(flagged)] + sorted(keys - flagged)
    if names:
        named = ", ".join(names) if len(names) <= 5 else listed(names, 6)
        yield f"Left out of the comparison, having no score in the baseline: {named}. Refresh the baseline."
