"""The raters' verdicts on conversations, for a run's page and for `export verdicts`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from annotate.accounts.models import Project
from annotate.kit.database import Among
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import Item
from annotate.ratings.splits import Vote, votes_on
from annotate.ratings.starts import Starts
from annotate.ratings.withheld import Finder
from annotate.rubrics.schema import Criterion
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.analysis.voting import RatersVerdict, Rule, item_verdict
from calibration.reports.sealing import sealed_transcripts


class RatersVerdicts:
    def __init__(self, project: Project, hidden: Finder = sealed_transcripts) -> None:
        self._project, self._hidden, version = project, hidden, require_rubric(project)
        self._since = questionnaire_of(project).since
        self._criteria = [
            (each, version.criterion_ids[each.id], version.rubric.settings_for(each).verdict)
            for each in version.rubric.criteria
        ]

    def on(
        self, transcripts: Sequence[tuple[int, str, Sequence[int]]]
    ) -> Iterator[tuple[str, int, str, RatersVerdict]]:
        """By id, turn and criterion: each rated turn, and the whole conversation. Hidden ones are left out.

        A transcript is given as its primary key, its id, and the assistant's turns.
        """
        pks = {pk for pk, _, _ in transcripts}
        hidden = self._hidden(self._project).filter(Among("pk", pks)).values_list("pk", flat=True)
        if not (votes := votes_on(pks.difference(hidden))):
            return
        waiting = {since: self._waiting(votes, since) for since in set(self._since.values())}
        for pk, key, replies in (each for each in transcripts if each[0] in votes):
            grouped = _by_criterion_and_turn(votes[pk])
            for criterion, pool, rule in self._criteria:
                finished = pk not in waiting[self._since[criterion.id]]
                found = {
                    turn: _verdict(criterion, rule, given, finished) for turn, given in sorted(grouped[pool].items())
                }
                if found and criterion.scope == "turn":
                    turns = [found[turn].violation if turn in found else None for turn in replies]
                    found[WHOLE_CONVERSATION] = _from_turns(turns)
                yield from ((key, turn, criterion.id, verdict) for turn, verdict in found.items())

    def _waiting(self, transcripts: Collection[int], since: int) -> set[int]:
        items = Item.objects.filter(Among("transcript", transcripts)).values_list("transcript", flat=True)
        # One that a lead asked for does not wait for the random order to catch up, as a report's would.
        ahead = self._starts.ahead(transcripts, since).difference(items.filter(rank=Item.SOONEST))
        return ahead.union(items.filter(finished_under__lt=since))

    @cached_property
    def _starts(self) -> Starts:
        return Starts(self._project)


def _by_criterion_and_turn(votes: list[Vote]) -> dict[int, dict[int, list[Vote]]]:
    grouped: dict[int, dict[int, list[Vote]]] = defaultdict(lambda: defaultdict(list))
    for vote in votes:
        grouped[vote.criterion_id][vote.turn].append(vote)
    return grouped


def _verdict(criterion: Criterion, rule: Rule, votes: list[Vote], finished: bool) -> RatersVerdict:
    verdict = item_verdict(criterion, rule, ((vote.value, vote.overrides) for vote in votes))
    return verdict if finished else verdict._replace(violation=None, decided_by=None)


def _from_turns(verdicts: list[bool | None]) -> RatersVerdict:
    return RatersVerdict(None) if None in verdicts else RatersVerdict(any(verdicts), decided_by="turns")
