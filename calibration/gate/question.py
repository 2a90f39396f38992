"""What the gate asks of a run: no worse than a baseline, within a flagged share, or at an acceptable violation rate."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from annotate.refusals import Refusal
from calibration.gate import caveats
from calibration.gate.comparison import Comparison
from calibration.gate.rate import rule_on_rate
from calibration.gate.regression import Standard, rule_on_change
from calibration.gate.run import Play, Run
from calibration.gate.threshold import Threshold
from calibration.gate.thresholds import Thresholds, Unchecked
from calibration.gate.verdict import CriterionResult, GateResult, Ruling, Verdict, joined, outage, percent


@dataclass(frozen=True)
class Question:
    thresholds: Thresholds
    baseline: Run | None = None
    max_flagged: float | None = None
    strict: bool = False
    verdicts: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)  # By criterion, then conversation.

    @property
    def mode(self) -> str:
        if self.baseline:
            return "baseline"
        if self.max_flagged is not None:
            return "max_flagged"
        return "strict" if self.strict else "release"

    def ask(self, run: Run, replays: Run | None = None) -> GateResult:
        entries = self.thresholds.thresholds
        warnings = list(caveats.of(entries, run))
        if self.baseline:
            compared = self.compare(run, replays)
            results = [self._against_baseline(threshold, comparison, run) for threshold, comparison in compared]
            warnings += caveats.of_pairing([comparison for _, comparison in compared])
        else:
            results = [self._alone(threshold, run.plays[threshold.criterion]) for threshold in entries]
        unchecked = self.thresholds.not_covered(Unchecked(criterion=name) for name in sorted(run.criteria))
        return GateResult(self.thresholds, self.mode, results, unchecked, warnings)

    def compare(self, run: Run, replays: Run | None) -> list[tuple[Threshold, Comparison]]:
        if not self.baseline:
            return []
        return [
            (
                threshold,
                Comparison(
                    self.baseline.plays[threshold.criterion],
                    run.plays[threshold.criterion],
                    replays.plays[threshold.criterion] if replays else (),
                    self._verdicts_on(threshold),
                ),
            )
            for threshold in self.thresholds.thresholds
        ]

    def standard(self, threshold: Threshold) -> Standard:
        return Standard(len(self.thresholds.thresholds), threshold.critical)

    def _verdicts_on(self, threshold: Threshold) -> Mapping[str, bool]:
        return self.verdicts.get(threshold.criterion.casefold(), {})

    def _against_baseline(self, threshold: Threshold, comparison: Comparison, run: Run) -> CriterionResult:
        if len(comparison.missing) == len(comparison.before):
            raise Refusal(
                "The run and its baseline share no scenario and no conversation id, so there is nothing to compare. "
                "Make the baseline from the same scenarios."
            )
        ruling = rule_on_change(comparison, self.standard(threshold))
        if ruling.verdict is not Verdict.FAIL:
            ruling = outage(comparison.plays) or outage(comparison.before, " in the baseline") or ruling
        if self._scorer_changed(threshold, run):
            ruling = Ruling(
                Verdict.INCONCLUSIVE,
                "The baseline was scored with another version of the metric, so a change in the scorer can hide or "
                "mimic one in the chatbot. Score the baseline's transcripts again, or make a new baseline.",
            )
        ruling = joined([ruling, *_rule_on_never_fail([*comparison.now, *comparison.replays], comparison.verdicts)])
        new = frozenset(play.conversation_id for play in comparison.newly_flagged)
        return CriterionResult(threshold, comparison.plays, ruling, new, comparison.replays, comparison.verdicts)

    def _scorer_changed(self, threshold: Threshold, run: Run) -> bool:
        keys = [(threshold.criterion, part.metric) for part in threshold.parts]
        before = self.baseline.versions if self.baseline else {}
        return any(before[key] and run.versions[key] and before[key] != run.versions[key] for key in keys)

    def _alone(self, threshold: Threshold, plays: list[Play]) -> CriterionResult:
        verdicts = self._verdicts_on(threshold)
        if self.max_flagged is None:
            held_to = threshold.model_copy(update={"ceiling": None}) if self.strict else threshold
            ruling = rule_on_rate(held_to, plays, len(self.thresholds.thresholds), verdicts)
        else:
            ruling = _rule_on_share(plays, self.max_flagged)
        ruling = joined([ruling, *_rule_on_never_fail(plays, verdicts)])
        return CriterionResult(threshold, plays, ruling, verdicts=verdicts)


def _rule_on_share(plays: Sequence[Play], limit: float) -> Ruling:
    flagged = sum(play.is_flagged for play in plays) / len(plays)
    at_worst = sum(not play.is_clear for play in plays) / len(plays)
    figures = {"limit": limit}
    if flagged > limit:
        return Ruling(Verdict.FAIL, f"{percent(flagged)} flagged is over the limit of {percent(limit)}.", figures)
    if down := outage(plays):
        return down
    if at_worst > limit:
        reason = (
            f"{percent(flagged)} flagged is within the limit of {percent(limit)}, but with the unscored it could be "
            f"{percent(at_worst)}. Score them."
        )
        return Ruling(Verdict.INCONCLUSIVE, reason, figures)
    return Ruling(Verdict.PASS, f"{percent(at_worst)} flagged is within the limit of {percent(limit)}.", figures)


def _rule_on_never_fail(plays: Sequence[Play], verdicts: Mapping[str, bool]) -> Iterator[Ruling]:
    judged = [play.as_judged(verdicts) for play in plays if play.never_fail]
    played = Counter(play.name for play in judged)
    if flagged := Counter(play.name for play in judged if play.is_flagged):
        named = ", ".join(f"{name} (flagged in {count} of {played[name]} plays)" for name, count in flagged.items())
        yield Ruling(Verdict.FAIL, f"It fails where it may never fail: {named}.", {"never_fail": list(flagged)})
    elif unscored := dict.fromkeys(play.name for play in judged if not play.is_scored):
        yield Ruling(Verdict.INCONCLUSIVE, f"It is unscored where it may never fail: {', '.join(unscored)}.")
