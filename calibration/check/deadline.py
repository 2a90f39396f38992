"""The verdict on a check that was cut short. Running out of time is no regression, and no pass either."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from calibration.gate.verdict import CriterionResult, GateResult, Verdict


def cut_short(result: GateResult, doubtful: Mapping[str, Sequence[str]]) -> GateResult:
    """`doubtful` has, by criterion, the scenarios that were still to be replayed."""
    criteria = [_cut_short(each, doubtful.get(each.threshold.criterion, ())) for each in result.criteria]
    return replace(result, criteria=criteria)


def _cut_short(result: CriterionResult, doubtful: Sequence[str]) -> CriterionResult:
    if result.ruling.verdict is Verdict.FAIL or not (result.unscored or doubtful):
        return result
    left = f"{result.unscored:,} of {len(result.plays):,} conversations unscored"
    reason = (
        f"The check ran out of time or calls with {left if result.unscored else ', '.join(doubtful) + ' to replay'}. "
        "Raise --deadline, --max-calls or --concurrency."
    )
    return replace(result, ruling=replace(result.ruling, verdict=Verdict.INCONCLUSIVE, reason=reason))
