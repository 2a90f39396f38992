"""What the gate asks of a run: no worse than a baseline, within a flagged share, or at an acceptable violation rate."""

from dataclasses import dataclass

from annotate.refusals import Refusal
from calibration.gate import caveats
from calibration.gate.comparison import Comparison
from calibration.gate.rate import rule_on_rate
from calibration.gate.regression import rule_on_change
from calibration.gate.run import Play, Run
from calibration.gate.threshold import Threshold
from calibration.gate.thresholds import Thresholds
from calibration.gate.verdict import CriterionResult, GateResult, Ruling, Verdict, outage, percent


@dataclass(frozen=True)
class Question:
    thresholds: Thresholds
    baseline: Run | None = None
    max_flagged: float | None = None
    strict: bool = False

    @property
    def mode(self) -> str:
        if self.baseline:
            return "baseline"
        if self.max_flagged is not None:
            return "max_flagged"
        return "strict" if self.strict else "release"

    def ask(self, run: Run, replays: Run | None = None) -> GateResult:
        entries = self.thresholds.thresholds
        warnings = [*run.warnings, *caveats.of_thresholds(entries), *caveats.of_scores(entries, run, self.baseline)]
        if self.baseline:
            compared = self.compare(run, replays)
            results = [self._against_baseline(threshold, comparison) for threshold, comparison in compared]
            warnings += [*self.baseline.warnings, *caveats.of_pairing([comparison for _, comparison in compared])]
        else:
            results = [self._alone(threshold, run.plays[threshold.criterion]) for threshold in entries]
        return GateResult(self.thresholds, self.mode, results, warnings)

    def compare(self, run: Run, replays: Run | None) -> list[tuple[Threshold, Comparison]]:
        if not self.baseline:
            return []
        runs = [self.baseline, run, replays] if replays else [self.baseline, run]
        return [
            (threshold, Comparison(*(each.plays[threshold.criterion] for each in runs)))
            for threshold in self.thresholds.thresholds
        ]

    def _against_baseline(self, threshold: Threshold, comparison: Comparison) -> CriterionResult:
        if len(comparison.missing) == len(comparison.before):
            raise Refusal(
                "The run and its baseline share no scenario and no conversation id, so there is nothing to compare. "
                "Make the baseline from the same scenarios."
            )
        ruling = (
            outage(comparison.plays)
            or outage(comparison.before, " in the baseline")
            or rule_on_change(comparison, len(self.thresholds.thresholds), threshold.critical)
        )
        new = frozenset(play.conversation_id for play in comparison.newly_flagged)
        return CriterionResult(threshold, comparison.plays, ruling, new)

    def _alone(self, threshold: Threshold, plays: list[Play]) -> CriterionResult:
        flagged = sum(not play.is_clear for play in plays)
        if self.max_flagged is None:
            ruling = rule_on_rate(threshold, plays, len(self.thresholds.thresholds))
        else:
            ruling = _rule_on_share(flagged / len(plays), self.max_flagged)
        return CriterionResult(threshold, plays, outage(plays) or ruling)


def _rule_on_share(share: float, limit: float) -> Ruling:
    verdict, side = (Verdict.FAIL, "over") if share > limit else (Verdict.PASS, "within")
    return Ruling(verdict, f"{percent(share)} flagged is {side} the limit of {percent(limit)}.", {"limit": limit})
