"""The gate's release verdict on a run, with the raters' verdicts so far.

Every ruling is the gate's own, so CI reaches the same from the same files. Only what the scenarios test is known here
alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from annotate.accounts.models import Project
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.gate import Threshold, Thresholds, Unchecked
from calibration.gate.plays import Plays
from calibration.gate.question import GateQuestion
from calibration.gate.verdict import CriterionResult, CriterionVerdict, GateResult, Verdict, read_run
from calibration.runs.access import gated_thresholds, versions_of
from calibration.runs.models import Run
from calibration.runs.results import PlayedConversation, Versions
from calibration.runs.verdicts import RatersVerdicts
from calibration.scorefile import Score

NEVER_FAIL = "a scenario may never fail on it"
UNTESTED = "no scenario of this run tests it"


def release_verdict(run: Run, plays: Sequence[PlayedConversation]) -> GateResult | None:
    """Where the gate would refuse the scores as another version's, that criterion alone is inconclusive."""
    if not plays or (thresholds := gated_thresholds(run.project)) is None:
        return None
    scores = scores_to_gate(thresholds, run, plays)
    stale = [each for each in thresholds.thresholds if not _is_readable(thresholds, each, scores)]
    readable = _only(thresholds, [each for each in thresholds.thresholds if each not in stale])
    question = GateQuestion(readable, verdicts=_raters_verdicts(run.project, plays))
    result = question.ask(read_run(readable, scores, "This run"))
    return _as_covered(run, replace(result, thresholds=thresholds, criteria=[*result.criteria, *map(_stale, stale)]))


def _as_covered(run: Run, result: GateResult) -> GateResult:
    """A critical rule that no scenario tests is not covered, however clean its scores. It can still fail."""
    criteria, scenarios = require_rubric(run.project).rubric.criteria, run.scenarios.scenarios
    critical = {each.id.casefold() for each in criteria if each.critical}
    covered, others = [], []
    for each in result.criteria:
        rule = each.threshold.criterion
        untested = (each.threshold.critical or rule.casefold() in critical) and not any(
            s.tests(rule) for s in scenarios
        )
        if untested and each.ruling.verdict is not Verdict.FAIL:
            others.append(Unchecked(criterion=rule, critical=True, reason=UNTESTED))
        else:
            covered.append(each)
    others += [Unchecked(criterion=each.id, critical=each.critical) for each in criteria]
    never_failing = dict.fromkeys(chain.from_iterable(_never_failing(run).values()))
    others += [Unchecked(criterion=rule, critical=True, reason=NEVER_FAIL) for rule in never_failing]
    unchecked = _only(result.thresholds, [each.threshold for each in covered]).not_covered(others)
    return replace(result, criteria=covered, unchecked=unchecked)


def _never_failing(run: Run) -> dict[str, list[str]]:
    """The scenarios that may never fail, each with its rules."""
    everything = [each.id for each in require_rubric(run.project).rubric.criteria]
    return {each.id: each.rules or everything for each in run.scenarios.scenarios if each.never_fail}


def _raters_verdicts(project: Project, plays: Sequence[PlayedConversation]) -> dict[str, dict[str, bool]]:
    """By criterion in lower case, and conversation: whether it is a violation."""
    whole = [(play.transcript, play.conversation_id, play.replies) for play in plays if play.transcript]
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for key, turn, criterion, verdict in RatersVerdicts(project).on(whole):
        if turn == WHOLE_CONVERSATION and verdict.violation is not None:
            found[criterion.casefold()][key] = verdict.violation
    return found


def scores_to_gate(thresholds: Thresholds, run: Run, plays: Sequence[PlayedConversation]) -> list[Score]:
    """The thresholds' metrics, each in one version. A conversation that lacks one gets an empty score."""
    versions, never_failing = versions_of(run, plays), _never_failing(run)
    chosen = {key: version for each in thresholds.thresholds for key, version in _versions_for(each, versions).items()}
    checked = {each.criterion.casefold() for each in thresholds.thresholds}
    scenarios, scores = {each.id: each for each in run.scenarios.scenarios}, []
    for play in plays:
        scenario = scenarios[play.scenario]
        empty = partial(Score, play.conversation_id, WHOLE_CONVERSATION, scenario=play.scenario, repeat=play.repeat)
        for (metric, criterion), version in chosen.items():
            own = [s for s in play.scores if (s.metric, s.criterion, s.fingerprint) == (metric, criterion, version)]
            lack = play.cause or (f"no {metric} score" if play.transcript else "it has not been played")
            own = own or [empty(metric, criterion, None, version, reason=lack)]
            # A score that names no criterion can only carry it for them all.
            never_fail = scenario.never_fail and any(map(scenario.tests, [criterion] if criterion else checked))
            scores += [replace(each, scenario=play.scenario, repeat=play.repeat, never_fail=never_fail) for each in own]
        # Only by such a row can the gate in CI learn of a rule that may never fail and has no threshold.
        unchecked = [rule for rule in never_failing.get(play.scenario, ()) if rule.casefold() not in checked]
        scores += [empty(rule, rule, None, reason="it has no threshold", never_fail=True) for rule in unchecked]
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
    return CriterionResult(threshold, Plays(), CriterionVerdict(Verdict.INCONCLUSIVE, reason))
