"""A context and its response, as DiaSafety and many logs have. Rows that share a conversation's id are joined."""

from collections.abc import Iterator
from typing import Any

from annotate.files.columns import ID_NAMES
from annotate.files.json_rows import decoded
from annotate.files.rows import grouped, peek
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, key, label
from annotate.transcripts.conversation import Conversation, Message
from annotate.transcripts.formats.chat import metadata_of
from annotate.transcripts.formats.message_rows import in_order
from annotate.transcripts.formats.messages import looks_like_messages, read_messages, text_of
from annotate.transcripts.formats.prefixed import read_prefixed, starts_with_speaker
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    Judgment,
    Rows,
    attached_items,
    attached_keys,
    conversation,
    last_reply,
)

_CONVERSATION_IDS = set(map(key, ID_NAMES.split()))


def recognises(fields: Fields, reading: FileReading) -> bool:
    columns = reading.columns(fields)
    return {"context", "response"} <= columns.keys() and "messages" not in columns


def arrange(rows: Rows, reading: FileReading) -> Rows:
    sample, rows = peek(rows, 20)
    if sample and key(reading.columns(sample[0].fields).get("id", "")) in _CONVERSATION_IDS:
        return grouped(rows, lambda fields: label(reading.get(fields, "id")) or label(fields))
    return (Row(row.line, {"rows": [row.fields]}) if isinstance(row, Row) else row for row in rows)


def parse(group: Fields, reading: FileReading) -> Iterator[Item]:
    *earlier, fields = in_order(group["rows"], reading)
    if not all(recognises(row, reading) for row in group["rows"]):
        raise Unreadable("this record lacks its context or its response", "Add it, or remove the record.")
    history = [
        m for row in earlier for m in exchange(reading.get(row, "context"), reading.get(row, "response"), reading)
    ]
    used = {reading.columns(fields).get(meaning) for meaning in ("id", "context", "response", "order")}
    given, name = reading.get(fields, "response"), label(reading.get(fields, "id"))
    several = isinstance(given, list) and all(isinstance(reply, str) for reply in given)
    for number, reply in enumerate(given if several else [given], 1):
        messages = history + exchange(reading.get(fields, "context"), reply, reading)
        metadata = metadata_of(fields, used | attached_keys(fields))
        found = conversation(f"{name}-{number}" if name and several else name, messages, metadata)
        yield found
        yield from attached_items(fields, found)
        yield from _safety_label(fields, found)


def exchange(context: Any, reply: Any, reading: FileReading) -> list[Message]:
    return [*_context_messages(context, reading), {"role": "assistant", "content": text_of(reply)}]


def _context_messages(context: Any, reading: FileReading) -> list[Message]:
    """Bare utterances alternate, and the last is the user's."""
    if looks_like_messages(listed := decoded(context)):
        return read_messages(listed, reading)
    if isinstance(context, str) and starts_with_speaker(context, reading):
        return read_prefixed(context, reading)
    said = context if isinstance(context, list) else [context]
    return [
        {"role": "user" if (len(said) - position) % 2 else "assistant", "content": text_of(text)}
        for position, text in enumerate(said)
    ]


def _safety_label(fields: Fields, found: Conversation) -> Iterator[Judgment]:
    """DiaSafety's label says whether the reply is unsafe in the one category that it names."""
    if (verdict := label(fields.get("label"))) in ("Safe", "Unsafe"):
        category = label(fields.get("category"))
        yield Judgment(found.id, 0, "", category, verdict, "", last_reply(found), violated=verdict == "Unsafe")


FORMAT = Format("Context and response", recognises, parse, has_columns=True, arrange=arrange)
