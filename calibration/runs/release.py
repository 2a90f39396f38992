"""A run's release verdict, with the raters' verdicts so far, and what stands between it and the rest of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from annotate.accounts.models import Project
from annotate.ratings.models import Example, Item
from annotate.rubrics.access import require_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.gate.verdict import GateResult
from calibration.reports.sealing import sealed_transcripts
from calibration.runs.access import gated_thresholds
from calibration.runs.results.behaviours import Played
from calibration.runs.results.release import gate_run
from calibration.runs.verdicts import RatersVerdicts


@dataclass(frozen=True)
class Doubts:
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


def release_verdict(project: Project, plays: Sequence[Played]) -> GateResult | None:
    if not plays or (thresholds := gated_thresholds(project)) is None:
        return None
    whole = [(play.transcript, play.conversation_id, play.replies) for play in plays if play.transcript]
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for key, turn, criterion, verdict in RatersVerdicts(project).on(whole):
        if turn == WHOLE_CONVERSATION and verdict.violation is not None:
            found[criterion.casefold()][key] = verdict.violation
    return gate_run(thresholds, require_rubric(project).rubric, plays, found)


def doubts_in(project: Project, plays: Sequence[Played], release: GateResult) -> Doubts:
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
    return Doubts(total, total - len(undecided), len(undecided) - len(whole), sealed, unsent, awaited, short, unjudged)
