"""Finds what the user and the chatbot said among the steps of a trace: spans, runs or observations."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import permutations
from typing import Any, Literal

from annotate.files.dates import day_orders, read_moment
from annotate.files.spelling import Unreadable, label, quoted, read_number
from annotate.transcripts.formats.calls import Call, Feedback, by, in_order, leave_out, threads
from annotate.transcripts.formats.history import spoken
from annotate.transcripts.formats.payloads import plainly_said, somehow_said
from annotate.transcripts.formats.records import Fields, FileReading, present

# "aside": a tool, retriever or guardrail, under which nothing is said to the user.
# "summary": the app's own account of the whole trace. "wrapper": any other step.
Kind = Literal["model", "aside", "summary", "wrapper"]

_SHORTEST_QUOTE = 8


@dataclass
class Step:
    id: str
    trace: str
    parent: str
    kind: Kind
    start: Any  # As the tool writes it.
    given: Any
    returned: Any
    session: str = ""
    user: str = ""
    failed: bool = False
    metadata: Fields = field(default_factory=dict)
    feedback: list[Feedback] = field(default_factory=list)


def calls_of(steps: Iterable[Step], reading: FileReading) -> list[Call]:
    """Those of one trace that belong to a conversation. Its steps may come in any order, and twice."""
    by_id = {step.id: step for step in steps}
    branches = list(_outermost(by_id))
    # Beside a model's call, a step that made none only prepared for it.
    branches = [branch for branch in branches if any(step.kind == "model" for step in branch)] or branches
    answering = {step.id for branch in branches for step in branch}
    calls = [call for outer, *inner in branches for call in _calls_under(outer, inner, reading)]
    calls = [call for own in by(calls, lambda call: (call.session, call.user)).values() for call in _main(own, reading)]
    if not calls:
        reading.source.note("Traces that hold no messages were left out. Some tracers record them only when told to.")
    is_one = len({(call.session, call.user) for call in calls}) == 1 and (calls[0].session or len(threads(calls)) == 1)
    chosen, replies = {call.id: call for call in calls}, {call.reply for call in calls}
    for step in (step for step in by_id.values() if step.feedback):
        is_side_call = step.kind == "model" and _call(step, reading).reply not in replies
        if step.id in chosen:
            chosen[step.id].feedback += step.feedback
        elif is_one and not is_side_call and (step.id in answering or step.parent not in by_id):
            calls[-1].feedback += step.feedback
        else:
            leave_out(step.feedback, reading)
    return [replace(call, id=call.trace) for call in calls] if is_one else calls


def _seconds(time: Any) -> float:
    """A tool writes all of its times in one unit."""
    with suppress(Unreadable):
        return read_number(time)
    if not (text := label(time)):
        return 0
    readings = {read_moment(text, day_first).time for day_first in day_orders(text)}
    if len(readings) != 1:
        raise Unreadable(f"day and month cannot be told apart in {quoted(text)}", "Use the file as the tool wrote it.")
    return readings.pop().replace(tzinfo=UTC).timestamp()


def _outermost(steps: dict[str, Step]) -> Iterable[list[Step]]:
    """The first step with input or output on each way down, and the steps from it to the first calls of a model."""
    children = by(steps.values(), lambda step: step.parent if step.parent in steps and step.parent != step.id else None)
    sessions, users = ({getattr(step, name) for step in steps.values()} - {""} for name in ("session", "user"))
    shared = (sessions.pop() if len(sessions) == 1 else "", users.pop() if len(users) == 1 else "")
    found: dict[str, list[Step]] = {}
    waiting = [(step, "", shared, Fields()) for step in children.get(None, [])]
    for given, outer, (session, user), above in waiting:  # It grows as it is walked.
        if given.kind == "aside":
            continue
        step = replace(
            given, session=given.session or session, user=given.user or user, metadata=above | given.metadata
        )
        if outer := outer or (step.id if step.given or step.returned or step.kind == "summary" else ""):
            found.setdefault(outer, []).append(step)
        if step.kind != "model" or not (step.given or step.returned):
            waiting += [(child, outer, (step.session, step.user), step.metadata) for child in children.get(step.id, [])]
    return found.values()


def _calls_under(outer: Step, steps: list[Step], reading: FileReading) -> list[Call]:
    """A step's own input and output are what the user saw. The model's calls add the system prompt and tools."""
    own = _call(outer, reading, is_plain=outer.kind != "model")
    if outer.kind == "model" or (outer.kind == "summary" and own.asked and own.answered):
        return [own] if own.messages else []
    inner = in_order(call for step in steps if step.kind == "model" and (call := _call(step, reading)).messages)
    if not inner:
        return [call] if (call := _call(outer, reading)).messages else []
    if len({(call.session, call.user) for call in inner}) > 1:
        return inner
    own.metadata = present(inner[-1].metadata, "model") | own.metadata
    if not own.messages:
        return [replace(call, metadata=own.metadata) for call in inner]
    last = next((call for call in inner[::-1] if own.reply and call.reply == own.reply), None)
    if own.asked and own.answered:
        questions = {message["content"] for message in last.asked if message["role"] == "user"} if last else set()
        if not last or own.question not in questions or len(last.asked) < len(own.asked):
            return [own]
        return [replace(own, asked=last.asked, answered=last.answered)]
    last = last or _main(inner, reading)[-1]
    answered = own.answered or ([] if outer.failed else last.answered)
    return [replace(own, asked=own.asked or last.asked, answered=answered)]


def _call(step: Step, reading: FileReading, is_plain: bool = False) -> Call:
    read = plainly_said if is_plain else somehow_said
    asked, answered = read(step.given, "user", reading), read(step.returned, "assistant", reading)
    return Call(step.id, asked, answered, _seconds(step.start), step.session, step.user, step.trace, step.metadata)


def _main(calls: list[Call], reading: FileReading) -> list[Call]:
    """Leaves out the calls that check, route or name a conversation, whose answers the user never sees."""
    found = threads(calls := in_order(calls))
    best = max(found, key=lambda thread: (len(spoken(thread[-1].asked)) > 1, len(thread[-1].reply)))
    if beside := [call for thread in found if thread is not best and _is_beside(thread, best) for call in thread]:
        cause = (
            "a trace holds unrelated calls to a model, and does not say which one the user saw. Answers such as "
            f"{quoted(best[-1].reply)} would be stored, and those such as {quoted(beside[0].reply)} left out"
        )
        reading.source.ask("side-calls", None, cause, "If that is wrong, export only the chatbot’s own calls.")
    left_out = {call.id for call in beside}
    return [call for call in calls if call.id not in left_out]


def _is_beside(thread: list[Call], main: list[Call]) -> bool:
    """Other turns, or other users' conversations, have the same system prompt and do not quote each other."""
    if thread[0].system != main[0].system:
        return True
    return any(
        len(text) >= _SHORTEST_QUOTE and text in one.question and text != one.question
        for one, other in permutations([thread[-1], main[-1]])
        for text in (other.question, other.reply)
    )
