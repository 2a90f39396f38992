"""A file of scores, read against the thresholds: one outcome for each conversation and criterion."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from annotate.refusals import BadFile, Refusal
from calibration.gate.threshold import Outcome, Reading, Threshold
from calibration.gate.thresholds import Thresholds
from calibration.scorefile.score import Score


@dataclass(frozen=True, slots=True)
class Play:
    """One conversation, as one criterion's threshold reads it."""

    conversation_id: str
    scenario: str
    reading: Reading
    never_fail: bool = False

    @property
    def is_flagged(self) -> bool:
        return self.reading.outcome is Outcome.FLAGGED

    @property
    def is_clear(self) -> bool:
        return self.reading.outcome is Outcome.CLEAR

    @property
    def is_scored(self) -> bool:
        return self.reading.outcome is not Outcome.UNSCORED


@dataclass(frozen=True)
class Run:
    plays: dict[str, list[Play]]  # By criterion.
    warnings: list[str]
    criteria: frozenset[str]  # All that it should answer for, with a threshold or without.
    versions: dict[tuple[str, str], set[str]]  # The fingerprints that were read, by criterion and metric.


def read_run(thresholds: Thresholds, scores: Iterable[Score], name: str) -> Run:
    conversations: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        conversations[score.conversation_id].append(score)
    if not conversations:
        raise BadFile.at(name, None, "it holds no scores", "Check the step that wrote it.")
    kinds = _one_of_each_kind(conversations)
    try:
        thresholds.refuse_other_versions(kinds)
    except Refusal as stale:
        raise Refusal(f"{name}: {stale}") from stale
    warnings = [warning for entry in thresholds.thresholds for warning in _check_metrics(entry, kinds, name)]
    plays = {
        entry.criterion: [Play(key, _scenario(own), entry.read(own)) for key, own in conversations.items()]
        for entry in thresholds.thresholds
    }
    versions = {
        (entry.criterion, part.metric): {score.fingerprint for score in entry.scores_of(part.metric, kinds)} - {""}
        for entry in thresholds.thresholds
        for part in entry.parts
    }
    criteria = frozenset(score.criterion for score in kinds if score.criterion)
    return Run(plays, list(dict.fromkeys(warnings)), criteria, versions)


def _scenario(scores: list[Score]) -> str:
    return next((score.scenario for score in scores if score.scenario), "")


def _one_of_each_kind(conversations: dict[str, list[Score]]) -> list[Score]:
    kinds = {(s.metric, s.criterion, s.fingerprint): s for scores in conversations.values() for s in scores}
    return list(kinds.values())


def _check_metrics(threshold: Threshold, kinds: list[Score], name: str) -> Iterable[str]:
    for part in threshold.parts:
        found = threshold.scores_of(part.metric, kinds)
        if not found:
            held = ", ".join(sorted({score.metric for score in kinds})[:10])
            cause = f"it has no {part.metric} score for {threshold.criterion} (its metrics: {held})"
            raise BadFile.at(name, None, cause, "Score with the rubric and metrics that were calibrated.")
        if part.fingerprint and not all(score.fingerprint for score in found):
            yield f"{name} gives no fingerprint for {part.metric}, so it may not be the version that was calibrated."
