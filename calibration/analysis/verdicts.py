"""One criterion's ratings, and the raters' verdict on each item and each conversation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotate.refusals import Refusal
from annotate.rubrics.schema import CANNOT_JUDGE, OFF_SCALE, Criterion
from calibration.analysis.evidence import Evidence, RatingKind, Ratings
from calibration.analysis.voting import Rule, is_tie, is_violation
from calibration.stats.arrays import Bools, Floats, Ints
from calibration.stats.scales import IntervalScale, LevelScale, Scale

_NONE = np.zeros(0, dtype=int)
_NO_RATINGS = Ratings([], _NONE, _NONE, _NONE, _NONE, _NONE, np.zeros(0))
_TURN_BITS = 24


@dataclass(frozen=True)
class Items:
    """What was rated, in order of conversation and turn."""

    conversation: Ints
    turn: Ints

    def __len__(self) -> int:
        return len(self.turn)

    def find(self, conversation: Ints, turn: Ints) -> Ints:
        """Each one's position here, or -1."""
        known, wanted = _key(self.conversation, self.turn), _key(conversation, turn)
        position = np.searchsorted(known, wanted)
        return np.where(np.append(known, -1)[position] == wanted, position, -1)


@dataclass(frozen=True)
class CriterionRatings:
    """The arrays have an entry for each rating, in order of item and rater. "Cannot judge" is no rating."""

    criterion: Criterion
    items: Items
    item: Ints
    rater: Ints
    kind: Ints
    time: Floats
    violation: Bools
    value: Floats  # A level's position from 0, or an interval scale's number. NaN: does not apply.

    @cached_property
    def scale(self) -> Scale:
        low, high = self.criterion.min, self.criterion.max
        if low is not None and high is not None:
            return IntervalScale(low, high)
        return LevelScale(len(self.criterion.levels), self.ordered)

    @property
    def ordered(self) -> bool:
        return self.criterion.scale != "nominal"

    @cached_property
    def votes(self) -> Bools:
        return (self.kind == RatingKind.RATING) | (self.kind == RatingKind.EXTRA)

    @cached_property
    def number(self) -> Floats:
        """What a mean rating is the mean of. Names have no mean, so on a nominal scale it is 1 for a violation."""
        if not self.ordered:
            return self.violation.astype(float)
        if not self.criterion.levels:
            return self.value
        numbers = np.array([*map(self.criterion.number, self.criterion.answers), np.nan], dtype=float)
        return numbers[np.nan_to_num(self.value, nan=-1).astype(int)]

    @cached_property
    def mean_rating(self) -> Floats:
        """For each item. NaN when nobody gave it a number."""
        counted = self.votes & ~np.isnan(self.number)
        counts = self.count_by_item(counted)
        sums = np.bincount(self.item[counted], self.number[counted], len(self.items))
        # Rounded so that equal means stay tied, whatever order their terms were added in.
        return np.divide(sums, counts, out=np.full(len(counts), np.nan), where=counts > 0).round(10)

    @cached_property
    def by_rater(self) -> dict[int, Ints]:
        """Where each rater's ratings are."""
        order = np.argsort(self.rater, kind="stable")
        raters, starts = np.unique(self.rater[order], return_index=True)
        return dict(zip(raters.tolist(), np.split(order, starts)[1:], strict=True))

    def count_by_item(self, chosen: Bools | Ints) -> Ints:
        return np.bincount(self.item[chosen], minlength=len(self.items))

    def with_overlap(self, chosen: Bools) -> Bools:
        """Those of the chosen ratings that share their item with another."""
        return chosen & (self.count_by_item(chosen) >= 2)[self.item]


@dataclass(frozen=True)
class Verdicts:
    """Masks named `item_...` follow `items`; the others have an entry for every conversation of the project."""

    items: Items
    votes: Ints
    votes_for: Ints
    item_adjudicated: Bools
    adjudicated_violation: Bools
    rule: Rule
    items_needed: Ints
    finished: Bools

    @cached_property
    def item_decided(self) -> Bools:
        return (self.votes > 0) | self.item_adjudicated

    @cached_property
    def item_violation(self) -> Bools:
        by_vote = is_violation(self.votes_for, self.votes, self.rule)
        return np.where(self.item_adjudicated, self.adjudicated_violation, by_vote)

    @cached_property
    def item_tied(self) -> Bools:
        return is_tie(self.votes_for, self.votes, self.rule) & ~self.item_adjudicated

    @cached_property
    def decided(self) -> Bools:
        decided_items = self._count_by_conversation(self.item_decided)
        return self.finished & (decided_items > 0) & (decided_items >= self.items_needed)

    @cached_property
    def violation(self) -> Bools:
        return self.decided & (self._count_by_conversation(self.item_violation) > 0)

    def _count_by_conversation(self, chosen_items: Bools) -> Ints:
        return np.bincount(self.items.conversation[chosen_items], minlength=len(self.finished))


def read_ratings(evidence: Evidence, criterion_id: str) -> CriterionRatings:
    criterion = evidence.rubric.criterion(criterion_id)
    if criterion is None:
        raise Refusal(f"The rubric has no criterion {criterion_id!r}.")
    given = evidence.ratings.get(criterion.id, _NO_RATINGS)
    keys = _key(given.conversation, given.turn)
    judged = np.array([answer != CANNOT_JUDGE for answer in given.answers], dtype=bool)[given.answer]
    item_keys, item = np.unique(keys, return_inverse=True)
    rows = np.flatnonzero(judged)
    rows = rows[np.argsort(item[rows] * len(evidence.raters) + given.rater[rows], kind="stable")]
    answer = given.answer[rows]
    return CriterionRatings(
        criterion=criterion,
        items=Items(item_keys >> _TURN_BITS, item_keys & (2**_TURN_BITS - 1)),
        item=item[rows],
        rater=given.rater[rows],
        kind=given.kind[rows],
        time=given.time[rows],
        violation=np.array([criterion.is_violation(text) for text in given.answers], dtype=bool)[answer],
        value=np.array([_value(criterion, text) for text in given.answers], dtype=float)[answer],
    )


def decide(evidence: Evidence, ratings: CriterionRatings) -> Verdicts:
    criterion, turns = ratings.criterion, evidence.conversations.assistant_turns
    unfinished = evidence.sampling_for(criterion.id).unfinished
    adjudications = np.flatnonzero(ratings.kind == RatingKind.ADJUDICATION)
    latest_first = adjudications[np.argsort(ratings.time[adjudications], kind="stable")][::-1]
    standing = latest_first[np.unique(ratings.item[latest_first], return_index=True)[1]]
    return Verdicts(
        items=ratings.items,
        votes=ratings.count_by_item(ratings.votes),
        votes_for=ratings.count_by_item(ratings.votes & ratings.violation),
        item_adjudicated=ratings.count_by_item(standing) > 0,
        adjudicated_violation=ratings.count_by_item(standing[ratings.violation[standing]]) > 0,
        rule=evidence.rubric.settings_for(criterion).verdict,
        items_needed=turns if criterion.scope == "turn" else np.ones(len(turns), dtype=int),
        finished=np.ones(len(turns), dtype=bool) if unfinished is None else ~unfinished,
    )


def _value(criterion: Criterion, answer: str) -> float:
    if answer in OFF_SCALE:
        return np.nan
    return criterion.answers.index(answer) if criterion.levels else float(answer)


def _key(conversation: Ints, turn: Ints) -> Ints:
    return conversation.astype(np.int64) << _TURN_BITS | turn.astype(np.int64)
