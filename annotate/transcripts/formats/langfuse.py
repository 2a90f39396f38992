"""Langfuse traces. Those of one session make one conversation."""

from collections.abc import Iterator
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.rows import grouped
from annotate.files.spelling import label
from annotate.transcripts.conversation import Conversation, Message, Role
from annotate.transcripts.formats.messages import looks_like_messages, read_messages, text_of
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    Judgment,
    Measurement,
    Rows,
    conversation,
    last_reply,
    mapping,
    objects,
    present,
)

_TRACE_KEYS = {"projectId", "htmlPath", "observations", "bookmarked"}


def recognises(fields: Fields, reading: FileReading) -> bool:
    trace = _trace(fields)
    return {"id", "timestamp"} <= trace.keys() and not _TRACE_KEYS.isdisjoint(trace)


def arrange(rows: Rows, reading: FileReading) -> Rows:
    return grouped(rows, lambda fields: _conversation_id(_trace(fields)) or label(fields))


def parse(group: Fields, reading: FileReading) -> Iterator[Item]:
    by_id = {label(trace.get("id")): trace for trace in map(_trace, group["rows"])}
    traces = sorted(by_id.values(), key=lambda trace: label(trace.get("timestamp")))
    messages: list[Message] = []
    ends = []
    for trace in traces:
        asked, answered = _input_and_output(trace)
        messages = _joined(messages, _messages(asked, "user", reading))
        messages = _joined(messages, _messages(answered, "assistant", reading))
        ends.append(last_reply(Conversation("", messages)))
    metadata = present(traces[0], "name", "userId", "environment", "tags", "release", "version", "timestamp")
    found = conversation(_conversation_id(traces[0]), messages, metadata)
    yield found
    for trace, end in zip(traces, ends, strict=True):
        for score in objects(trace.get("scores")):
            about_one_trace = len(traces) > 1 and not score.get("sessionId")
            yield _item(score, found, end if about_one_trace else 0)


def _trace(fields: Fields) -> Fields:
    trace = mapping(fields.get("trace"))
    return trace | present(fields, "observations", "scores") if trace else fields


def _conversation_id(trace: Fields) -> str:
    return label(trace.get("sessionId") or trace.get("id"))


def _input_and_output(trace: Fields) -> tuple[Any, Any]:
    """The trace's own, or else those of its last call to a model."""
    calls = [step for step in objects(trace.get("observations")) if step.get("type") == "GENERATION"]
    last = max(calls, key=lambda step: label(step.get("startTime")), default={})
    return trace.get("input") or last.get("input"), trace.get("output") or last.get("output")


def _messages(given: Any, role: Role, reading: FileReading) -> list[Message]:
    value = decoded(given)
    for candidate in (mapping(value).get("messages"), value, [value]):
        if looks_like_messages(candidate):
            return read_messages(candidate, reading)
    if choices := objects(mapping(value).get("choices")):
        return read_messages(objects([choices[0].get("message")]), reading)
    if isinstance(value, dict) and len(value) == 1:  # Such as {"question": "..."}.
        (value,) = value.values()
    elif isinstance(value, str) and value.startswith('"') and isinstance(inner := decoded(f"[{value}]"), list):
        value = inner[0] if len(inner) == 1 else value
    return [{"role": role, "content": text_of(value)}] if value else []


def _joined(earlier: list[Message], later: list[Message]) -> list[Message]:
    """A trace may repeat the history, or its last part, under the system prompt."""
    if earlier and later and later[0]["role"] == "system" and later[0] == earlier[0]:
        later = later[1:]
    said_before, said_now = ([(m["role"], m["content"]) for m in part] for part in (earlier, later))
    sizes = range(min(len(earlier), len(later)), 0, -1)
    return earlier + later[next((size for size in sizes if said_before[-size:] == said_now[:size]), 0) :]


def _item(score: Fields, found: Conversation, turn: int) -> Item:
    name, comment = label(score.get("name")), label(score.get("comment"))
    value = score.get("stringValue") if score.get("dataType") == "CATEGORICAL" else score.get("value")
    if score.get("source") != "ANNOTATION":
        return Measurement(found.id, name, value, comment, turn)
    # The trace's userId is the chatbot's user, never the rater.
    return Judgment(found.id, turn, label(score.get("authorUserId")), name, value, comment, last_reply(found))


FORMAT = Format("Langfuse", recognises, parse, telltales=("trace", "timestamp"), arrange=arrange)
