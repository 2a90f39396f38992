"""How a criterion's scores become flags: by its calibrated threshold, or else by its scorers' own cut-offs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from annotate.refusals import Refusal
from annotate.rubrics.criterion import Criterion
from calibration.gate.threshold import Outcome, Reading, Threshold
from calibration.scorefile.score import Score
from calibration.scorers.panel import JUDGE, Key
from calibration.scorers.protocol import FAILING, Resources, Scorer
from calibration.scorers.registry import build_scorer

Versions = Mapping[Key, Sequence[str]]  # The fingerprints at hand, oldest first.


def versions_in(scores: Iterable[Score]) -> Versions:
    found: dict[Key, dict[str, None]] = defaultdict(dict)
    for score in scores:
        found[score.metric, score.criterion][score.fingerprint] = None
    return {key: list(fingerprints) for key, fingerprints in found.items()}


def versions_in_both(first: Versions, second: Versions) -> Versions:
    shared = {key: [each for each in own if each in second.get(key, ())] for key, own in first.items()}
    return {key: fingerprints for key, fingerprints in shared.items() if fingerprints}


@dataclass(frozen=True)
class Yardstick:
    criterion: Criterion
    fingerprints: dict[Key, str]  # The metrics that decide, each in one version.
    scorers: dict[str, Scorer]
    threshold: Threshold | None = None
    stale: bool = False  # There is a threshold, but not for these scores.
    missing: Sequence[str] = ()  # The criterion's scorers that have scored none of these conversations.

    @property
    def is_whole(self) -> bool:
        return bool(self.fingerprints) and not self.missing

    def own(self, scores: Iterable[Score]) -> list[Score]:
        return [each for each in scores if self.fingerprints.get((each.metric, each.criterion)) == each.fingerprint]

    def read(self, scores: Iterable[Score]) -> Reading:
        """A flag carries the first turn that fails, which need not be the worst."""
        own = sorted(self.own(scores), key=lambda score: score.turn or float("inf"))
        first = next((score for score in own if self._fails(score)), None)
        if self.threshold:
            reading = self.threshold.read(own)
            flagged = reading.outcome == Outcome.FLAGGED
            return replace(reading, turn=first.turn, reason=first.reason) if first and flagged else reading
        if first:
            return Reading(Outcome.FLAGGED, first.value, first.turn, first.reason)
        gap = next((score for score in own if score.value is None), None)
        if gap:
            return Reading(Outcome.UNSCORED, reason=gap.reason or f"{gap.metric} gave no score")
        if not self.is_whole:
            lack = f"no {self.missing[0]} score" if self.missing else "nothing scores it"
            return Reading(Outcome.UNSCORED, reason=lack)
        if len({score.metric for score in own}) < len(self.fingerprints):
            return Reading(Outcome.UNSCORED, reason="it has not been scored")
        return Reading(Outcome.CLEAR)

    def _fails(self, score: Score) -> bool:
        if self.threshold:
            return self.threshold.read([score]).outcome == Outcome.FLAGGED
        return score.value is not None and self.scorers[score.metric].severity(score.value) >= FAILING


def yardstick_for(criterion: Criterion, threshold: Threshold | None, versions: Versions) -> Yardstick:
    scorers = {}
    for spec in criterion.scorers or [JUDGE]:
        if (spec.metric, criterion.id) in versions:
            with suppress(Refusal):  # The rubric has been edited since, and the Metrics page says what is wrong.
                scorers[spec.metric] = build_scorer(spec, criterion, Resources(trusted_rubric=False))
    if threshold and (fitted := _versions_fitted(threshold, versions)):
        return Yardstick(criterion, fitted, scorers, threshold)
    newest = {(metric, criterion.id): versions[metric, criterion.id][-1] for metric in scorers}
    missing = [spec.metric for spec in criterion.scorers if spec.metric not in scorers]
    return Yardstick(criterion, newest, scorers, stale=threshold is not None, missing=missing)


def _versions_fitted(threshold: Threshold, versions: Versions) -> dict[Key, str] | None:
    fitted = {}
    for part in threshold.parts:
        key = (part.metric, threshold.criterion if (part.metric, threshold.criterion) in versions else "")
        usable = [each for each in versions.get(key, ()) if each == part.fingerprint or not part.fingerprint]
        if not usable:
            return None
        fitted[key] = usable[-1]
    return fitted
