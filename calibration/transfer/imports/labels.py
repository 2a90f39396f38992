"""The answers that a file holds, counted before there is a rubric to read them by."""

from typing import Any

from pydantic import BaseModel

from annotate.files.doubts import numbers_in
from annotate.files.spelling import label, storable
from annotate.transcripts.formats.records import Judgment, Measurement
from calibration.scorefile import Score
from calibration.transfer.imports.rating_table import RatingRow

MOST_LABELS, MOST_COLUMNS, LONGEST = 25, 200, 100


class Tally(BaseModel):
    """What the raters gave on one question, or what one metric gave."""

    name: str
    criterion: str = ""  # What the file says that a metric is about.
    counts: dict[str, int] = {}  # By the first spelling of each, in whatever letter case.
    span: tuple[float, float] | None = None  # Of the numbers among them.
    has_more_numbers: bool = False
    is_free: bool = False  # Free text, or several choices at once.
    per_turn: bool = False

    def see(self, given: Any) -> None:
        text = storable(label(given))
        if isinstance(given, list | dict) or len(text) > LONGEST:
            self.is_free = True
            return
        if numbers := numbers_in([text]):
            known = [*numbers, *(self.span or ())]
            text, self.span = label(numbers[0]), (min(known), max(known))
        spelling = next((each for each in self.counts if each.casefold() == text.casefold()), text)
        if spelling in self.counts or len(self.counts) < MOST_LABELS:
            self.counts[spelling] = self.counts.get(spelling, 0) + 1
        elif numbers:
            self.has_more_numbers = True
        else:
            self.is_free = True


class Labels(BaseModel):
    ratings: dict[str, Tally] = {}  # By question.
    scores: dict[str, Tally] = {}  # By metric and question.

    def of(self, name: str, criterion: str | None = None) -> Tally | None:
        """A question's or, with a criterion, a metric's. None once there are too many."""
        name, criterion = storable(name[:1000]), criterion and storable(criterion[:1000])
        tallies, place = (self.ratings, name.casefold()) if criterion is None else (self.scores, f"{name}:{criterion}")
        if place not in tallies and len(tallies) < MOST_COLUMNS:
            tallies[place] = Tally(name=name, criterion=criterion or "")
        return tallies.get(place)


class Survey:
    """Counts a file's ratings and scores into `labels`."""

    def __init__(self, labels: Labels, is_beside_conversations: bool) -> None:
        self._labels, self._is_beside = labels, is_beside_conversations
        self._conversation, self._said = "", dict[tuple[str, str], str]()

    def see(self, item: Judgment | RatingRow | Measurement | Score, replies: int) -> None:
        if isinstance(item, Measurement | Score):
            if item.metric and item.value is not None and (tally := self._labels.of(item.metric, item.criterion)):
                tally.see(item.value)
        elif tally := self._labels.of(item.criterion or "label"):
            tally.see(item.value)
            tally.per_turn |= bool(item.turn) and replies > 1 and self._is_about_its_turn(item)

    def _is_about_its_turn(self, item: Judgment | RatingRow) -> bool:
        """In a row for each exchange, a label for the whole conversation stands on one of its rows, or on all."""
        if not (self._is_beside and isinstance(item, RatingRow)):
            return True
        if item.conversation_id != self._conversation:
            self._conversation, self._said = item.conversation_id, {}
        said = label(item.value).casefold()
        return self._said.setdefault((item.rater, item.criterion), said) != said
