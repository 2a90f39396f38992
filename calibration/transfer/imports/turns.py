"""From a file's numbers for turns to ours, which count every message from 1."""

from collections import Counter

from annotate.files.columns import listed, match_columns
from annotate.files.mapping import Mapping
from annotate.files.source import Source
from annotate.files.spelling import Unreadable, key
from annotate.transcripts.formats.records import VOCABULARY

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

    def place(self, conversation: str, turn: int, replies: list[int], source: Source) -> int:
        if not turn:
            return 0
        if not self._mapping.turns:
            self._weigh(conversation, turn, replies)
        elif "turn" in source.meanings:  # Any other was placed by its parser.
            turn = self._mapping.position(turn, replies)
        if turn not in replies:
            raise Unreadable(f"turn {turn} of {conversation} is not an assistant turn", turns_to_use(replies))
        return turn

    def _weigh(self, conversation: str, turn: int, replies: list[int]) -> None:
        self._given += 1
        self._fits["messages"] += turn in replies
        for way, meant in zip(_RIVALS, (replies[turn - 1 : turn], [turn + 1], replies[turn : turn + 1]), strict=True):
            if meant and meant[0] in replies:
                self._fits[way] += 1
                if meant[0] != turn and len(self._moved[way]) < _MANY:
                    self._moved[way].add(conversation)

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


def turns_to_use(replies: list[int]) -> str:
    return f"Turns count every message from 1, and the assistant's are: {listed(list(map(str, replies))) or 'none'}."
