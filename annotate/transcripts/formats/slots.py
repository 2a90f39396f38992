"""A labelling form has a control for each turn, such as turn2_tone or tone_0. What the number counts is not said."""

import re
from collections.abc import Iterable

from annotate.files.mapping import Counting
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.records import FileReading

NAMED = re.compile(r"(?:^|[_ -])turn[_ -]?(\d{1,5})(?:[_ -]|$)", re.IGNORECASE)
_BARE = re.compile(r"[_ -](\d{1,5})$")
_COUNTINGS: tuple[Counting, ...] = ("replies", "replies-from-0", "messages-from-0", "messages")


class Slots:
    """Is shown the controls that were answered in every task, and then settles how they count."""

    def __init__(self) -> None:
        self._from_zero: set[str] = set()
        self._misfits: dict[str, set[Counting]] = {}  # For each criterion, those that would miss a reply.
        self._named: set[str] = set()
        self._is_padded = False
        self._counting: Counting = "replies"

    def see(self, controls: Iterable[str], found: Conversation, is_padded: bool) -> None:
        self._is_padded |= is_padded
        for control in controls:
            if match := NAMED.search(control) or _BARE.search(control):
                criterion, number = _stem(match), int(match[1])
                missing = {each for each in _COUNTINGS if not _turn(number, each, found)}
                self._misfits.setdefault(criterion, set()).update(missing)
                if number == 0:
                    self._from_zero.add(criterion)
                if match.re is NAMED:
                    self._named.add(criterion)

    def settle(self, reading: FileReading) -> None:
        misfits = {each for criterion in self._named | self._from_zero for each in self._misfits[criterion]}
        if reading.mapping.turns:
            self._counting = reading.mapping.turns
        elif self._from_zero:  # A repeater has no spare slots, so where they outnumber the replies it counts messages.
            self._counting = (
                "replies-from-0" if self._is_padded or "replies-from-0" not in misfits else "messages-from-0"
            )
        elif "replies" in misfits and not self._is_padded:
            cause = "some answers are numbered for a reply that the conversation lacks, and would be left out"
            likely = next((each for each in _COUNTINGS if each not in misfits), "messages")
            reading.source.ask("turns", None, cause, f"If the numbers count every message, say so (--turns {likely}).")

    def place(self, control: str, found: Conversation) -> tuple[str, int | None]:
        """The criterion, and the turn: 0 for the whole conversation, None for a slot that is not a reply's."""
        match = NAMED.search(control) or _BARE.search(control)
        if match and (match.re is NAMED or _stem(match) in self._from_zero):  # Else q_1 and q_2 are two questions.
            return _stem(match), _turn(int(match[1]), self._counting, found)
        return control, 0


def _stem(match: re.Match[str]) -> str:
    return match.re.sub("_", match.string).strip("_")


def _turn(number: int, counting: Counting, found: Conversation) -> int | None:
    number, replies = number + counting.endswith("0"), found.assistant_turns
    if counting.startswith("replies"):
        return replies[number - 1] if 1 <= number <= len(replies) else None
    return number if number in replies else None
