"""The gate's release verdict on a run, with the raters' verdicts so far."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from annotate.accounts.models import Project
from annotate.ratings.models import Example, Item
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.gate import Threshold, Thresholds, Unchecked
from calibration.gate.question import GateQuestion
from calibration.gate.verdict import CriterionResult, CriterionVerdict, GateResult, Verdict, read_run
from calibration.reports.sealing import sealed_transcripts
from calibration.runs.access import gated_thresholds
from calibration.runs.results import PlayedConversation, Versions, versions_in
from calibration.runs.verdicts import RatersVerdicts
from calibration.scorefile import Score
from calibration.scorers.protocol import may_never_fail

# The gate's release verdict on a run. Every ruling is the gate's own, so CI reaches the same from the same files.

Found = Mapping[str, Mapping[str, bool]]  # By criterion in lower case, and conversation: whether it is a violation.


def gate_run(thresholds: Thresholds, rubric: Rubric, plays: Sequence[PlayedConversation], found: Found) -> GateResult:
    """Where the gate would refuse the scores as another version's, that criterion alone is inconclusive."""
    scores = scores_to_gate(thresholds, plays)
    stale = {each.criterion for each in thresholds.thresholds if not _is_readable(thresholds, each, scores)}
    readable = _only(thresholds, [each for each in thresholds.thresholds if each.criterion not in stale])
    result = GateQuestion(readable, verdicts=found).ask(read_run(readable, scores, "This run"))
    ruled = [*result.criteria, *(_stale(each) for each in thresholds.thresholds if each.criterion in stale)]
    criteria = (Unchecked(criterion=each.id, critical=each.critical) for each in rubric.criteria)
    return replace(result, thresholds=thresholds, criteria=ruled, unchecked=thresholds.not_covered(criteria))


def scores_to_gate(thresholds: Thresholds, plays: Sequence[PlayedConversation]) -> list[Score]:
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
    return CriterionResult(threshold, [], CriterionVerdict(Verdict.INCONCLUSIVE, reason))


# A run's release verdict, with the raters' verdicts so far, and what stands between it and the rest of them.


@dataclass(frozen=True)
class ConversationsToRate:
    """The flagged and unscored conversations, by where they stand. The sets hold primary keys of transcripts."""

    total: int
    decided: int
    broken: int
    sealed: set[int]  # Their verdicts stay hidden, here as in an export.
    unsent: set[int]
    awaited: set[int]
    short: set[int]  # Nobody is left who could rate them blind.
    unjudged: set[int]  # Raters could not judge them, or they are set aside as examples.

    @property
    def sendable(self) -> set[int]:
        return self.unsent | self.awaited | self.short


def release_verdict(project: Project, plays: Sequence[PlayedConversation]) -> GateResult | None:
    if not plays or (thresholds := gated_thresholds(project)) is None:
        return None
    whole = [(play.transcript, play.conversation_id, play.replies) for play in plays if play.transcript]
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for key, turn, criterion, verdict in RatersVerdicts(project).on(whole):
        if turn == WHOLE_CONVERSATION and verdict.violation is not None:
            found[criterion.casefold()][key] = verdict.violation
    return gate_run(thresholds, require_rubric(project).rubric, plays, found)


def doubts_in(project: Project, plays: Sequence[PlayedConversation], release: GateResult) -> ConversationsToRate:
    doubtful = [(each, play.conversation_id) for each in release.criteria for play in each.plays if not play.is_clear]
    total, undecided = len({key for _, key in doubtful}), {key for each, key in doubtful if key not in each.verdicts}
    whole = {play.transcript for play in plays if play.transcript and play.conversation_id in undecided}
    sealed = set(sealed_transcripts(project).filter(pk__in=whole).values_list("pk", flat=True))
    rest = whole - sealed
    items = Item.objects.filter(transcript__in=rest)

    def those(*, chosen: bool = True, **conditions: str) -> set[int]:
        found = items.filter(rank=Item.SOONEST) if chosen else items
        return set(found.filter(**conditions).values_list("transcript", flat=True))

    awaited, short = those(state=Item.State.OPEN), those(state=Item.State.SHORT)
    set_aside = set(Example.objects.filter(transcript__in=rest).values_list("transcript", flat=True))
    unjudged = those(state=Item.State.FINISHED) | (set_aside - those(chosen=False))
    unsent = rest - awaited - short - unjudged
    return ConversationsToRate(
        total, total - len(undecided), len(undecided) - len(whole), sealed, unsent, awaited, short, unjudged
    )
