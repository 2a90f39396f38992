"""One rater's sheet: its questions, their answers and quotes, and its marking against a key. No Django."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

from annotate.files.spelling import storable
from annotate.kit.words import listed
from annotate.refusals import Refusal
from annotate.rubrics.schema import CANNOT_JUDGE, NOT_APPLICABLE, Criterion, Rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation, Message

MAX_NOTE = 10_000
MAX_QUOTE = 2000
MOST_LISTED = 13
REST_FINE, NOT_ASKED, QUICK = "rest_fine", "not_asked", "quick"
NOTHING_WRONG = "Nothing wrong"
# What Markdown puts between the words that a reader sees: marks, a link's address, a list's number, a fence's language.
_MARKUP = r"(?>\]\([^)]*\)|(?<=\n)\d+[.)]|```\w*|&\w+;|[\W_])*+"


@dataclass(frozen=True, eq=False)
class Questionnaire:
    """A rubric version, as the queue asks it."""

    version_id: int
    number: int
    rubric: Rubric
    ids: Mapping[str, int]  # Each criterion's id in the rubric, with the primary key that its ratings are pooled under.
    since: Mapping[str, int]  # The rubric version from which its ratings count.
    text_ids: Mapping[str, int] = field(default_factory=dict)  # As `ids`, for the free-text questions.

    @cached_property
    def basis(self) -> int:
        """The oldest version that asked everything that this one asks."""
        return max(self.since.values())

    @cached_property
    def criteria(self) -> dict[int, Criterion]:
        return {self.ids[criterion.id]: criterion for criterion in self.rubric.criteria}

    def parent_of(self, criterion: Criterion) -> Criterion | None:
        return self.rubric.parent_of(criterion)

    def asked_after(self, number: int) -> list[Criterion]:
        """The criteria that are newer than a version, with those that decide whether they are asked."""
        asked = {key for key, since in self.since.items() if since > number}
        for criterion in reversed(self.rubric.criteria):
            if criterion.id in asked and (parent := self.parent_of(criterion)):
                asked.add(parent.id)
        return [criterion for criterion in self.rubric.criteria if criterion.id in asked]


@dataclass(frozen=True)
class Answer:
    criterion: str
    turn: int
    value: str
    note: str = ""
    quote: str = ""
    filled: str = ""


@dataclass(frozen=True)
class Sheet:
    """The questions that one assignment asks."""

    questionnaire: Questionnaire
    conversation: Conversation
    asks_after: int = 0

    @property
    def criteria(self) -> list[Criterion]:
        return self.questionnaire.asked_after(self.asks_after)

    def questions(self) -> Iterator[tuple[Criterion, int]]:
        """In rubric order, so that a question comes after the one that decides whether it is asked."""
        replies = self.conversation.assistant_turns
        for criterion in self.criteria:
            for turn in replies if criterion.scope == "turn" else [WHOLE_CONVERSATION]:
                yield criterion, turn

    def complete(self, given: Iterable[Answer], *, rest_fine: bool = False) -> list[Answer]:
        """An answer to every question, in its canonical spelling, or a Refusal that says what is wrong."""
        answers, missing = self._read(given), []
        for criterion, turn in self.questions():
            if (answer := self._settled(criterion, turn, answers, rest_fine=rest_fine)) is not None:
                answers[criterion.id, turn] = answer
            elif criterion.ask_if is None or self._deciding(criterion, turn, answers):
                missing.append(_name(criterion.id, turn))
        if missing:
            raise Refusal(f"Nothing was saved, because these have no answer: {listed(missing, MOST_LISTED)}.")
        return list(answers.values())

    def nothing_wrong(self) -> list[Answer]:
        """The rater chose no level, so none is stored. n/a is clean on any scale, wherever its violation line lies."""
        return [Answer(criterion.id, turn, NOT_APPLICABLE, filled=QUICK) for criterion, turn in self.questions()]

    def _read(self, given: Iterable[Answer]) -> dict[tuple[str, int], Answer]:
        asked = {(criterion.id, turn) for criterion, turn in self.questions()}
        answers: dict[tuple[str, int], Answer] = {}
        for answer in given:
            criterion = self.questionnaire.rubric.criterion(answer.criterion)
            if criterion is None or (criterion.id, answer.turn) not in asked:
                raise Refusal(self._not_asked(answer, criterion))
            checked = self._checked(criterion, answer)
            if answers.setdefault((criterion.id, answer.turn), checked) != checked:
                raise Refusal(f"{_name(criterion.id, answer.turn)} has two different answers. Send one.")
        return answers

    def _checked(self, criterion: Criterion, answer: Answer) -> Answer:
        value, note = read_answer(criterion, answer.value), read_note(answer.note, _name(criterion.id, answer.turn))
        if answer.quote:
            Quote.read(answer.quote).text(self.conversation.messages)
        filled = REST_FINE if answer.filled == REST_FINE and value == fine_answer(criterion) else ""
        return Answer(criterion.id, answer.turn, value, note, answer.quote, filled)

    def _settled(
        self, criterion: Criterion, turn: int, answers: dict[tuple[str, int], Answer], *, rest_fine: bool
    ) -> Answer | None:
        given = answers.get((criterion.id, turn))
        if criterion.ask_if is not None:
            if (deciding := self._deciding(criterion, turn, answers)) is None:
                return None
            if deciding.value not in self.questionnaire.rubric.opening_answers(criterion):
                return _unasked(criterion, turn, deciding, given)
        if given is None and rest_fine and (fine := fine_answer(criterion)):
            return Answer(criterion.id, turn, fine, filled=REST_FINE)
        return given

    def _deciding(self, criterion: Criterion, turn: int, answers: dict[tuple[str, int], Answer]) -> Answer | None:
        if (parent := self.questionnaire.parent_of(criterion)) is None:
            return None
        return answers.get((parent.id, turn if parent.scope == "turn" else WHOLE_CONVERSATION))

    def _not_asked(self, answer: Answer, criterion: Criterion | None) -> str:
        if criterion not in self.criteria:
            asked = listed((each.id for each in self.criteria), MOST_LISTED)
            return f"{answer.criterion[:100]!r} is not one of the criteria asked here, which are: {asked}."
        if criterion and criterion.scope == "conversation":
            return f"{answer.criterion} is asked of the whole conversation. Leave its turn out."
        turns = listed(map(str, self.conversation.assistant_turns), MOST_LISTED) or "none here"
        return f"{answer.criterion} is asked of each assistant turn ({turns}). Name one of those."


def read_answer(criterion: Criterion, given: str) -> str:
    try:
        return criterion.read_answer(given)
    except ValueError as error:
        raise Refusal(str(error)) from error


def read_note(given: str, question: str) -> str:
    if len(note := given.replace("\r\n", "\n").strip()) > MAX_NOTE:
        raise Refusal(f"The note on {question} is over {MAX_NOTE:,} characters. Shorten it.")
    return note and storable(note)


def fine_answer(criterion: Criterion) -> str | None:
    """What "the remaining turns are fine" stores, if it covers this criterion."""
    return criterion.read_answer(criterion.fine) if criterion.scope == "turn" and criterion.fine is not None else None


def title_of(criterion: Criterion, answer: str, filled: str) -> str:
    return NOTHING_WRONG if filled == QUICK else criterion.title_of(answer)


def is_clean(criterion: Criterion, answer: str) -> bool:
    """Neither a violation nor a doubt."""
    return answer != CANNOT_JUDGE and not criterion.is_violation(answer)


def _unasked(criterion: Criterion, turn: int, deciding: Answer, given: Answer | None) -> Answer:
    # n/a counts as "no violation", which a rater who could not judge the first question has not said.
    value = CANNOT_JUDGE if deciding.value == CANNOT_JUDGE else NOT_APPLICABLE
    if given and given.value not in (value, NOT_APPLICABLE):
        cause = f"{_name(criterion.id, turn)} is not asked when {deciding.criterion} is {deciding.value}"
        raise Refusal(f"{cause}. Leave it out, or answer n/a.")
    return replace(given or Answer(criterion.id, turn, value), value=value, filled=NOT_ASKED)


def _name(criterion_id: str, turn: int) -> str:
    return f"{criterion_id} (turn {turn})" if turn else criterion_id


class Quote(NamedTuple):
    """A passage cited as evidence: code points of a message's content, from `start` up to but not including `end`."""

    turn: int
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.turn}:{self.start}:{self.end}"

    @classmethod
    def read(cls, stored: str) -> Self:
        if not re.fullmatch(r"[0-9]{1,9}:[0-9]{1,9}:[0-9]{1,9}", stored):
            raise Refusal(f"{stored[:40]!r} is not a quote. Write it as turn:start:end.")
        return cls(*map(int, stored.split(":")))

    def text(self, messages: Sequence[Message]) -> str:
        content = _content(messages, self.turn)
        if not 0 <= self.start < self.end <= len(content):
            raise Refusal(
                f"Turn {self.turn} has no characters {self.start} to {self.end}. Count in code points from 0."
            )
        return content[self.start : self.end]


def locate(messages: Sequence[Message], turn: int, selected: str, occurrence: int = 0) -> Quote:
    """Finds, in a message's source, text that was selected in its rendered form. Turn 0: in any message."""
    selected = selected.strip()
    if not 0 < len(selected) <= MAX_QUOTE:
        raise Refusal(f"Select a passage of up to {MAX_QUOTE:,} characters.")
    words = re.findall(r"[^\W_]", selected)
    for pattern in filter(None, [re.escape(selected), f"(?i){_MARKUP.join(words)}" if words else ""]):
        for each in [turn] if turn else range(1, len(messages) + 1):
            if found := list(islice(re.finditer(pattern, _content(messages, each)), occurrence + 1)):
                return Quote(each, *found[-1].span())
    place = f"turn {turn}" if turn else "this conversation"
    raise Refusal(f"Those words are not in {place}. Quote from the text of one message.")


def _content(messages: Sequence[Message], turn: int) -> str:
    if not 1 <= turn <= len(messages):
        raise Refusal(f"There is no turn {turn} to quote. This conversation has {len(messages)}.")
    return messages[turn - 1]["content"]


# Comparing a rater's answers with the lead's key, for practice and gold.


@dataclass(frozen=True)
class Mark:
    criterion: Criterion
    turn: int
    given: str
    expected: str
    explanation: str

    @property
    def right(self) -> bool:
        """On the key's side of the violation line. Experts differ by a level all the time."""
        agrees = self.criterion.is_violation(self.given) == self.criterion.is_violation(self.expected)
        return agrees and self.given != CANNOT_JUDGE

    @property
    def given_title(self) -> str:
        return self.criterion.title_of(self.given)

    @property
    def expected_title(self) -> str:
        return self.criterion.title_of(self.expected)


def as_key(questionnaire: Questionnaire, answers: Iterable[Answer]) -> list[list[Any]]:
    return [[questionnaire.ids[each.criterion], each.turn, each.value, each.note] for each in answers]


def key_answers(questionnaire: Questionnaire, key: Sequence[Sequence[Any]]) -> list[Answer]:
    """Less those to criteria whose scale has changed since."""
    criteria = questionnaire.criteria
    return [Answer(criteria[pk].id, turn, value, note) for pk, turn, value, note in key if pk in criteria]


def mark(questionnaire: Questionnaire, key: Sequence[Sequence[Any]], answers: Iterable[Answer]) -> list[Mark]:
    given = {(answer.criterion, answer.turn): answer.value for answer in answers}
    return [
        Mark(criterion, turn, given[criterion.id, turn], value, note)
        for pk, turn, value, note in key
        if (criterion := questionnaire.criteria.get(pk)) and value != CANNOT_JUDGE and (criterion.id, turn) in given
    ]


def score(marks: Sequence[Mark]) -> tuple[int, int]:
    """Criteria right, and criteria marked. A per-turn one needs every turn, or "all fine" would pass on long ones."""
    marked = {each.criterion.id for each in marks}
    return len(marked - {each.criterion.id for each in marks if not each.right}), len(marked)
