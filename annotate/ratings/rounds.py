"""Which questions a conversation has yet to go round for, and who has answered them, going by the stored ratings.

A criterion can leave the rubric and come back, so a version's number alone does not say what was answered under it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Q

from annotate.kit.batches import batches
from annotate.ratings.models import Assignment, Item, Overlap, Rating
from annotate.ratings.sheet import Questionnaire, is_clean
from annotate.transcripts.models import Transcript

State = Assignment.State
_votes = Rating.objects.filter(current=True, kind__in=Rating.VOTES)


@dataclass
class Answered:
    """Who has answered what of one conversation. Criteria go by their ids."""

    questionnaire: Questionnaire
    asked: list[str]  # Those that were looked up, less any that this conversation has no turn for.
    raters: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    not_clean: set[str] = field(default_factory=set)

    def newer_than(self, number: int) -> list[str]:
        return [key for key in self.asked if self.questionnaire.since[key] > number]

    def lacked_by(self, rater_id: int, number: int) -> list[str]:
        return [key for key in self.newer_than(number) if rater_id not in self.raters[key]]

    def is_enough(self, item: Item, key: str) -> bool:
        called = item.overlap == Overlap.SCREENING and not self.not_clean.isdisjoint(
            self.newer_than(item.finished_under)
        )
        gets_all = item.overlap == Overlap.FULL or called
        return len(self.raters[key]) >= (self.questionnaire.rubric.raters_per_item if gets_all else 1)


def answered_in(questionnaire: Questionnaire, transcript_ids: Collection[int], after: int = 0) -> dict[int, Answered]:
    """Of the criteria that are newer than a version."""
    criteria = {pk: each for pk, each in questionnaire.criteria.items() if questionnaire.since[each.id] > after}
    every = [each.id for each in criteria.values()]
    whole = [each.id for each in criteria.values() if each.scope != "turn"]
    turns = Transcript.objects.filter(pk__in=transcript_ids).values_list("pk", "assistant_turns")
    found = {pk: Answered(questionnaire, every if replies else whole) for pk, replies in turns}
    votes = _votes.filter(transcript__in=transcript_ids, criterion__in=criteria)
    for transcript_id, pk, rater_id, value in votes.values_list("transcript", "criterion", "rater", "value"):
        found[transcript_id].raters[criteria[pk].id].add(rater_id)
        if not is_clean(criteria[pk], value):
            found[transcript_id].not_clean.add(criteria[pk].id)
    return found


def asks_after(item: Item, rater_id: int, questionnaire: Questionnaire) -> int:
    """After a change of rubric, neither the item nor the rater is asked again what has been answered."""
    if questionnaire.basis == 1 or item.pk is None:
        return 0
    closed = item.finished_under if item.finished_under < questionnaire.basis else 0
    answered = answered_in(questionnaire, [item.transcript_id], closed)[item.transcript_id]
    return closed_under(questionnaire, answered.lacked_by(rater_id, closed), closed)


def closed_under(questionnaire: Questionnaire, lacking: Collection[str], before: int) -> int:
    """A version that is older than every lacking criterion, and no older than the rest need. `before` if it is one."""
    first = min((questionnaire.since[key] for key in lacking), default=questionnaire.basis)
    return max([min(before, first - 1), *(since for since in questionnaire.since.values() if since < first)])


class Seat(NamedTuple):
    """An assignment that takes one of an item's places. A new rubric reads them all, and models would be slow."""

    pk: int
    rater_id: int
    state: str
    asks_after: int
    ended: bool


def seats_at(transcript_ids: Collection[int]) -> defaultdict[int, list[Seat]]:
    seats, ended = defaultdict(list), ExpressionWrapper(Q(ended__isnull=False), BooleanField())
    assignments = Assignment.objects.filter(transcript__in=transcript_ids, kind__in=Rating.VOTES)
    for transcript_id, *seat in assignments.values_list("transcript", "pk", "rater", "state", "asks_after", ended):
        seats[transcript_id].append(Seat(*seat))
    return seats


def misfiled(item: Item, answered: Answered, assignments: Iterable[Seat]) -> dict[int, str]:
    """The right state of each that has another. A rater who has answered the item's last round has one that is done."""
    basis = answered.questionnaire.basis
    last_round, done, states = min(item.finished_under, basis - 1), set(), {}
    votes = [each for each in assignments if each.state not in (State.SKIPPED, State.PASSED)]
    for each in sorted(
        votes, key=lambda one: (not one.ended, one.asks_after >= basis, one.state != State.DONE, -one.pk)
    ):
        state = each.state
        if each.ended and each.rater_id not in done and not answered.lacked_by(each.rater_id, last_round):
            state = State.DONE
            done.add(each.rater_id)
        elif each.ended or each.rater_id in done or each.asks_after >= basis:
            state = State.OUTDATED
        if state != each.state:
            states[each.pk] = state
    return states


def refile(states: Mapping[int, str]) -> None:
    for state in set(states.values()):
        for batch in batches((pk for pk, each in states.items() if each == state), 500):
            Assignment.objects.filter(pk__in=batch).update(state=state)
