"""Calls to a model each repeat the conversation so far, or a part of it. This keeps every message once."""

from collections.abc import Iterator
from itertools import takewhile

from annotate.transcripts.conversation import Message

Said = tuple[str, str]


class History:
    """It only grows, so a turn keeps its number when later calls arrive."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.system_changed = False
        self._said: list[Said] = []
        self._replies: dict[Said, int] = {}  # Where each was last given.

    def add(self, later: list[Message]) -> None:
        system = system_of(later) if self.messages else []
        said = [_said(message) for message in later[len(system) :]]
        repeated = self._overlap(said) or self._rewritten(said)
        is_new = bool(system) and system != system_of(self.messages)
        self.system_changed |= is_new and repeated > 0
        for message in later if is_new and not repeated else later[len(system) + repeated :]:
            each = _said(message)
            if _is_reply(each):
                self._replies[each] = len(self._said)
            self.messages.append(message)
            self._said.append(each)

    def _overlap(self, said: list[Said]) -> int:
        """How many of these are the last ones so far."""
        sizes = range(min(len(self._said), len(said)), 0, -1)
        return next((n for n in sizes if self._said[-n] == said[0] and self._said[-n:] == said[:n]), 0)

    def _rewritten(self, said: list[Said]) -> int:
        """How many are known, where an app drops tool calls from its history, rewords it, or asks again."""
        questions = [position for position, (role, _) in enumerate(said) if role == "user"]
        for position in reversed(range(questions[-1] if questions else 0)):
            if said[position] in self._replies:
                since = zip(self._said[self._replies[said[position]] + 1 :], said[position + 1 :], strict=False)
                return position + 1 + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], since))
        last_question = next((each for each in reversed(self._said) if each[0] == "user"), None)
        was_answered = len(questions) > 1 and questions[-1] - questions[-2] > 1
        return questions[-1] if was_answered and said[questions[-2]] == last_question else 0


def system_of(messages: list[Message]) -> list[Message]:
    return list(takewhile(lambda message: message["role"] == "system", messages))


def openings(messages: list[Message], seed: object) -> Iterator[int]:
    """A hash of the first message, of the first two, and so on, leaving out the system's."""
    for message in messages:
        if message["role"] != "system":
            yield (seed := hash((seed, _said(message))))


def spoken(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message["role"] == "user" or _is_reply(_said(message))]


def words_of(messages: list[Message]) -> list[Said]:
    return list(map(_said, spoken(messages)))


def _said(message: Message) -> Said:
    return message["role"], message["content"].strip()


def _is_reply(said: Said) -> bool:
    return said[0] == "assistant" and bool(said[1])
