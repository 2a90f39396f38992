"""The gate's release verdict on a run. Every ruling is the gate's own, so CI reaches the same from the same files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.gate import Threshold, Thresholds, Unchecked
from calibration.gate.question import Question
from calibration.gate.run import read_run
from calibration.gate.verdict import CriterionResult, GateResult, Ruling, Verdict
from calibration.runs.results.behaviours import Played
from calibration.runs.results.yardsticks import Versions, versions_in
from calibration.scorefile.score import Score
from calibration.scorers.protocol import may_never_fail

Found = Mapping[str, Mapping[str, bool]]  # By criterion in lower case, and conversation: whether it is a violation.


def gate_run(thresholds: Thresholds, rubric: Rubric, plays: Sequence[Played], found: Found) -> GateResult:
    """Where the gate would refuse the scores as another version's, that criterion alone is inconclusive."""
    scores = scores_to_gate(thresholds, plays)
    stale = {each.criterion for each in thresholds.thresholds if not _is_readable(thresholds, each, scores)}
    readable = _only(thresholds, [each for each in thresholds.thresholds if each.criterion not in stale])
    result = Question(readable, verdicts=found).ask(read_run(readable, scores, "This run"))
    ruled = [*result.criteria, *(_stale(each) for each in thresholds.thresholds if each.criterion in stale)]
    criteria = (Unchecked(criterion=each.id, critical=each.critical) for each in rubric.criteria)
    return replace(result, thresholds=thresholds, criteria=ruled, unchecked=thresholds.not_covered(criteria))


def scores_to_gate(thresholds: Thresholds, plays: Sequence[Played]) -> list[Score]:
    """The thresholds' metrics, each in one version. A conversation that lacks one gets an empty score."""
    versions = versions_in(score for play in plays for score in play.scores)
    chosen = {key: version for each in thresholds.thresholds for key, version in _versions_for(each, versions).items()}
    criteria, scores = [each.criterion for each in thresholds.thresholds], []
    for play in plays:
        for (metric, criterion), version in chosen.items():
            own = [s for s in play.scores if (s.metric, s.criterion, s.fingerprint) == (metric, criterion, version)]
            lack = play.cause or (f"no {metric} score" if play.transcript else "it has not been played")
            own = own or [
                Score(play.conversation_id, WHOLE_CONVERSATION, metric, criterion, None, version, reason=lack)
            ]
            # A score that names no criterion can only carry it for them all.
            never_fail = any(may_never_fail(play.demands, name) for name in ([criterion] if criterion else criteria))
            scores += [replace(each, scenario=play.scenario, repeat=play.repeat, never_fail=never_fail) for each in own]
    return scores


def _versions_for(threshold: Threshold, versions: Versions) -> dict[tuple[str, str], str]:
    """The version that was calibrated, or else the newest, which the gate will refuse."""
    chosen = {}
    for part in threshold.parts:
        named, general = (part.metric, threshold.criterion), (part.metric, "")
        key, fitted = general if general in versions and named not in versions else named, part.fingerprint or ""
        at_hand = versions.get(key, [fitted])
        chosen[key] = fitted if fitted in at_hand else at_hand[-1]
    return chosen


def _only(thresholds: Thresholds, kept: list[Threshold]) -> Thresholds:
    return thresholds.model_copy(update={"thresholds": kept})


def _is_readable(thresholds: Thresholds, threshold: Threshold, scores: list[Score]) -> bool:
    try:
        _only(thresholds, [threshold]).refuse_other_versions(scores)
    except Refusal:
        return False
    return True


def _stale(threshold: Threshold) -> CriterionResult:
    reason = (
        f"This run was not scored by the version of {threshold.metric} that was calibrated. "
        "Score it with that version, or calibrate this one."
    )
    return CriterionResult(threshold, [], Ruling(Verdict.INCONCLUSIVE, reason))
