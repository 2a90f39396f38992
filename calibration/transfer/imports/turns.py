"""From a file's numbers for turns to ours, which count every message from 1."""

from collections import Counter
from itertools import islice

from annotate.files.columns import listed, match_columns
from annotate.files.mapping import Mapping
from annotate.files.source import Source
from annotate.files.spelling import Unreadable, key
from annotate.transcripts.formats.records import VOCABULARY
from calibration.transfer.imports.answers import Answers

Replies = tuple[int, ...]  # A conversation's assistant turns.

_RIVALS = {
    "replies": "only the chatbot’s replies",
    "messages-from-0": "messages from 0",
    "replies-from-0": "only the chatbot’s replies, from 0",
}
_MANY = 10  # Conversations. That few fit two ways of counting is no surprise.


class TurnCounting:
    """Places one file's turns, and asks if another way of counting fits them as well."""

    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._given, self._fits = 0, Counter[str]()
        self._moved: dict[str, set[str]] = {way: set() for way in _RIVALS}

    def place(self, answers: Answers, source: Source) -> None:
        """They have a column of their conversations' `replies`."""
        if not self._mapping.turns:
            self._weigh(answers)
        elif "turn" in source.meanings:  # Any other was placed by its parser.
            answers.spell("turn", self._mapping.position, "replies")
        if any(turn and turn not in replies for turn, replies in answers.distinct("turn", "replies")):
            answers.checked(_check_turn, "conversation_id", "turn", "replies")

    def _weigh(self, answers: Answers) -> None:
        moving: dict[str, set[tuple[int, Replies]]] = {way: set() for way in _RIVALS}
        for (turn, replies), count in Counter(answers.rows("turn", "replies")).items():
            if not turn:
                continue
            self._given += count
            self._fits["messages"] += count * (turn in replies)
            readings = replies[turn - 1 : turn], [turn + 1], replies[turn : turn + 1]
            for way, meant in zip(_RIVALS, readings, strict=True):
                if meant and meant[0] in replies:
                    self._fits[way] += count
                    moving[way] |= {(turn, replies)} if meant[0] != turn else set()
        for way, moved in self._moved.items():
            if moving[way] and len(moved) < _MANY:
                rows = answers.rows("conversation_id", "turn", "replies")
                more = {row[0] for row in rows if row[1:] in moving[way]} - moved
                moved.update(islice(more, _MANY - len(moved)))

    def ask(self, source: Source) -> None:
        ours, column = self._fits["messages"], source.meanings.get("turn", "")
        rivals = [way for way in _RIVALS if self._moved[way] and self._fits[way] == max(self._fits.values())]
        if ours == self._given:  # They all land on replies, which may be chance.
            is_our_layout = column == "turn" and source.meanings.get("criterion") == "criterion"
            has_exchanges = {"context", "response"} <= match_columns(source.columns, VOCABULARY, {}).keys()
            is_our_word = key(column) == "turn" and not has_exchanges
            rivals = [way for way in rivals if column and (not is_our_word or len(self._moved[way]) == _MANY)]
            rivals = [] if is_our_layout else rivals
        if rivals:
            remedy = " ".join(f"They count {_RIVALS[way]} (--turns {way})." for way in rivals)
            cause = f"its turns would be read as counting every message from 1, but may count {_RIVALS[rivals[0]]}"
            source.ask("turns", None, cause, f"{remedy} They count every message from 1 (--turns messages).")


def _check_turn(conversation: str, turn: int, replies: Replies) -> None:
    if turn and turn not in replies:
        raise Unreadable(f"turn {turn} of {conversation} is not an assistant turn", turns_to_use(replies))


def turns_to_use(replies: Replies) -> str:
    return f"Turns count every message from 1, and the assistant's are: {listed(list(map(str, replies))) or 'none'}."
