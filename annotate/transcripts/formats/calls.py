"""A chatbot's calls, joined into conversations, with the feedback that each call got. It reads no file."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from annotate.files.spelling import quoted
from annotate.transcripts.conversation import Conversation, Message
from annotate.transcripts.formats.history import History, openings, spoken, system_of
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Item,
    Judgment,
    Measurement,
    conversation,
    last_reply,
)
from annotate.transcripts.formats.timing import from_seconds

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class Feedback(NamedTuple):
    name: str
    value: Any
    comment: str = ""
    rater: str | None = None  # None: a machine gave it. "": a person who is not named.
    is_about_session: bool = False


@dataclass
class Call:
    """What the chatbot was given, and what it answered."""

    id: str
    asked: list[Message]
    answered: list[Message]
    start: float = 0
    session: str = ""
    user: str = ""
    trace: str = ""
    metadata: Fields = field(default_factory=dict)
    feedback: list[Feedback] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        return self.asked + self.answered

    @property
    def system(self) -> str:
        return "\n".join(message["content"] for message in system_of(self.asked))

    @property
    def question(self) -> str:
        return next((message["content"] for message in reversed(self.asked) if message["role"] == "user"), "")

    @property
    def reply(self) -> str:
        return self.answered[-1]["content"].strip() if self.answered else ""


def conversations(calls: Iterable[Call], reading: FileReading) -> Iterator[Item]:
    for name, own in named_calls(calls, reading):
        yield from _with_feedback(*joined(name, own, reading), own, reading)


def peers_of(call: Call) -> str:
    """What every call that may share a conversation with this one has too."""
    opening = next((message["content"].strip() for message in call.messages if message["role"] == "user"), "")
    return call.session or hashlib.sha256(repr((call.user, call.system, opening)).encode()).hexdigest()


def named_calls(calls: Iterable[Call], reading: FileReading) -> Iterator[tuple[str, list[Call]]]:
    """One for each session and user. Calls with no session are joined only where one repeats all of another."""
    for session, members in by(in_order(calls), lambda call: call.session).items():
        users = by(members, lambda call: call.user)
        if not session:
            for thread in threads(members, lambda call: (call.user, call.system)):
                yield thread[0].id, thread
        elif len(users.keys() - {""}) < 2:
            yield session, members
        else:
            reading.source.note("Where several users share a session's id, each got a conversation: SESSION-USER.")
            for user, own in users.items():
                yield (f"{session}-{user}" if user else session), own


def threads(calls: list[Call], alike: Callable[[Call], Hashable] = lambda _: None) -> list[list[Call]]:
    """Each call goes on from at most one earlier call that is alike, all of whose messages it starts with."""
    found: list[list[Call]] = []
    ends: dict[int, list[tuple[list[Call], Call]]] = defaultdict(list)
    for call in calls:
        waiting = (each for opening in [*openings(call.asked, alike(call))][::-1] for each in _taken(ends.get(opening)))
        if (thread := next((thread for thread, last in waiting if thread[-1] is last), None)) is None:
            thread = []
            found.append(thread)
        thread.append(call)
        # The next call may leave the tools out.
        for messages in [call.messages, spoken(call.messages)] if call.reply else [call.messages]:
            for whole in [*openings(messages, alike(call))][-1:]:
                ends[whole].append((thread, call))
    return found


def in_order(calls: Iterable[Call]) -> list[Call]:
    """Where times are missing or equal, the one with the longer history is the later."""
    return sorted(calls, key=lambda call: (call.start, len(call.asked) - len(system_of(call.asked))))


def by(items: Iterable[T], name_of: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(name_of(item), []).append(item)
    return groups


def leave_out(feedback: Iterable[Feedback], reading: FileReading) -> None:
    for each in feedback:
        reading.source.note(f"Feedback named {quoted(each.name)} was left out where it is not about a reply.")


def _taken(items: list[T] | None) -> Iterator[T]:
    while items:
        yield items.pop()


def joined(name: str, calls: list[Call], reading: FileReading) -> tuple[Conversation, list[int]]:
    """The conversation, and the turn of each call's reply."""
    history, turns = History(), []
    for call in calls:
        history.add(call.asked)
        history.add(call.answered)
        has_replied = any(message["role"] == "assistant" for message in call.answered or call.asked[-1:])
        backwards = range(len(history.messages) if has_replied else 0, 0, -1)
        turns.append(next((turn for turn in backwards if history.messages[turn - 1]["role"] == "assistant"), 0))
    if history.system_changed:
        reading.source.note("Where calls repeat the history under a changed system prompt, the first was kept.")
    time = next(filter(None, (from_seconds(call.start) for call in calls)), None)
    return replace(conversation(name, history.messages, calls[0].metadata), time=time), turns


def _with_feedback(found: Conversation, turns: list[int], calls: list[Call], reading: FileReading) -> Iterator[Item]:
    yield found
    last, is_one_trace = last_reply(found), len({call.trace for call in calls}) == 1
    for call, turn in zip(calls, turns, strict=True):
        for each in call.feedback:
            about = 0 if each.is_about_session or (is_one_trace and turn == last) else turn
            if last and not turn and not each.is_about_session:
                leave_out([each], reading)
            elif each.rater is None:
                yield Measurement(found.id, each.name, each.value, each.comment, about)
            else:
                yield Judgment(found.id, about, each.rater, each.name, each.value, each.comment, last)
