"""Where a step flags: at a calibrated threshold when there is one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from annotate.refusals import Refusal
from calibration.gate import Threshold

UNCALIBRATED = "uncalibrated"


@dataclass(frozen=True)
class Cutoff:
    value: float = 0.5
    flag_when: str = ">="
    status: str = UNCALIBRATED

    def flags(self, score: float) -> bool:
        return score >= self.value if self.flag_when == ">=" else score <= self.value

    def __str__(self) -> str:
        return f"flags at {self.value!r} or {'more' if self.flag_when == '>=' else 'less'} ({self.status})"


def calibrated(thresholds: Sequence[Threshold], metric: str, fingerprint: str) -> Cutoff | None:
    """By fingerprint, whatever the metric is called; by name when the threshold has none. The strictest wins."""
    fitted = [
        Cutoff(entry.threshold, entry.flag_when, entry.status)
        for entry in thresholds
        if (entry.fingerprint == fingerprint if entry.fingerprint else entry.metric == metric)
    ]
    return min(fitted, key=lambda cutoff: cutoff.value if cutoff.flag_when == ">=" else -cutoff.value, default=None)


def refuse_stale(thresholds: Sequence[Threshold], metric: str, fingerprints: Collection[str]) -> None:
    for entry in thresholds:
        if entry.metric != metric or not entry.fingerprint or entry.fingerprint in fingerprints:
            continue
        if not all(fingerprints):
            raise Refusal(
                f"The threshold for {entry.criterion} was fitted to {metric} with the fingerprint {entry.fingerprint}, "
                "and these scores have none. Give their version in a fingerprint column."
            )
        raise Refusal(
            f"The threshold for {entry.criterion} is stale: it was fitted to another version of {metric}. "
            "Use the version that was calibrated, or calibrate this one and export again."
        )
