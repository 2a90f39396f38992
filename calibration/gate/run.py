"""A file of scores, read against the thresholds: one outcome for each conversation and criterion."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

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
    def name(self) -> str:
        return self.scenario or self.conversation_id

    @property
    def is_flagged(self) -> bool:
        return self.reading.outcome is Outcome.FLAGGED

    @property
    def is_clear(self) -> bool:
        return self.reading.outcome is Outcome.CLEAR

    @property
    def is_scored(self) -> bool:
        return self.reading.outcome is not Outcome.UNSCORED

    def as_judged(self, verdicts: Mapping[str, bool]) -> "Play":
        """With the raters' word in place of the metric's, where they have given one."""
        if self.conversation_id not in verdicts:
            return self
        outcome = Outcome.FLAGGED if verdicts[self.conversation_id] else Outcome.CLEAR
        return replace(self, reading=replace(self.reading, outcome=outcome))


@dataclass(frozen=True)
class Run:
    plays: dict[str, list[Play]]  # By criterion.
    criteria: frozenset[str]  # All that it should answer for, with a threshold or without.
    versions: dict[tuple[str, str], set[str]]  # The fingerprints that were read, by criterion and metric.


def read_run(thresholds: Thresholds, scores: Iterable[Score], name: str, version: str = "") -> Run:
    """`version` is the fingerprint of the scores that carry none."""
    conversations: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        labelled = replace(score, fingerprint=version) if version and not score.fingerprint else score
        conversations[score.conversation_id].append(labelled)
    if not conversations:
        raise BadFile.at(name, None, "it holds no scores", "Check the step that wrote it.")
    kinds = _one_of_each_kind(conversations)
    try:
        thresholds.refuse_other_versions(kinds)
    except Refusal as stale:
        raise Refusal(f"{name}: {stale}") from stale
    for entry in thresholds.thresholds:
        _require_metrics(entry, kinds, name)
    plays = {
        entry.criterion: [_play(key, own, entry) for key, own in conversations.items()]
        for entry in thresholds.thresholds
    }
    versions = {
        (entry.criterion, part.metric): {score.fingerprint for score in entry.scores_of(part.metric, kinds)} - {""}
        for entry in thresholds.thresholds
        for part in entry.parts
    }
    criteria = frozenset(score.criterion for score in kinds if score.criterion)
    return Run(plays, criteria, versions)


def _play(conversation_id: str, scores: list[Score], threshold: Threshold) -> Play:
    scenario = next((score.scenario for score in scores if score.scenario), "")
    never_fail = any(
        score.never_fail and score.criterion.casefold() in ("", threshold.criterion.casefold()) for score in scores
    )
    return Play(conversation_id, scenario, threshold.read(scores), never_fail)


def _one_of_each_kind(conversations: dict[str, list[Score]]) -> list[Score]:
    kinds = {(s.metric, s.criterion, s.fingerprint): s for scores in conversations.values() for s in scores}
    return list(kinds.values())


def _require_metrics(threshold: Threshold, kinds: list[Score], name: str) -> None:
    for part in threshold.parts:
        if not threshold.scores_of(part.metric, kinds):
            held = ", ".join(sorted({score.metric for score in kinds})[:10])
            cause = f"it has no {part.metric} score for {threshold.criterion} (its metrics: {held})"
            raise BadFile.at(name, None, cause, "Score with the rubric and metrics that were calibrated.")
