"""A context and its response, as DiaSafety and many logs have. Rows that share a conversation's id are joined."""

from collections.abc import Iterator
from typing import Any

from annotate.files.columns import ID_NAMES, RATER, match_columns
from annotate.files.json_rows import decoded
from annotate.files.paths import MISSING, value_at
from annotate.files.rows import grouped, peek
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, key, label
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.chat import history_key, metadata_of, read_any
from annotate.transcripts.formats.messages import looks_like_messages, read_messages
from annotate.transcripts.formats.ordering import in_order, watch_dates
from annotate.transcripts.formats.parts import paragraphs, text_of
from annotate.transcripts.formats.prefixed import read_prefixed, starts_with_speaker
from annotate.transcripts.formats.records import (
    OF_ROWS,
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
from annotate.transcripts.formats.unread import owner_keys

_CONVERSATION_IDS = set(map(key, ID_NAMES.split()))
_ALPACA = {"instruction", "input", "output"}


def recognises(fields: Fields, reading: FileReading) -> bool:
    columns = reading.columns(fields)
    return {"context", "response"} <= columns.keys() and "messages" not in columns


def arrange(rows: Rows, reading: FileReading) -> Rows:
    sample, rows = peek(rows, 20)
    if sample and sample[0].fields.keys() >= _ALPACA and not reading.mapping.names("context", "metadata"):
        rows = (Row(row.line, _instructed(row.fields)) if isinstance(row, Row) else row for row in rows)
    if sample and _is_joined(sample[0].fields, reading):
        return grouped(watch_dates(rows, reading), lambda fields: label(reading.get(fields, "id")) or label(fields))
    if sample and "id" not in reading.stated_columns:
        _ask_about_splitting([row.fields for row in sample], reading)
    return (Row(row.line, {"rows": [row.fields]}) if isinstance(row, Row) else row for row in rows)


def _ask_about_splitting(rows: list[Fields], reading: FileReading) -> None:
    if history_key(rows[0], reading) or not all(_is_one_message(reading.get(row, "context"), reading) for row in rows):
        return
    cause, remedy = "each row would be a conversation of its own", "Say which column holds conversations' ids"
    for name in (name for name in owner_keys(rows[0]) if name not in reading.spoken_for):
        owned = ((value_at(row, name), label(reading.get(row, "context"))) for row in rows)
        said = {(label(owner), context) for owner, context in owned if owner is not MISSING and label(owner)}
        if len(said) > len(dict(said)):
            reading.source.ask("no-id", None, f"{cause}, though some share a {name}", f"{remedy} (--column id={name}).")
    if _counts_turns(rows[0], reading) and len({label(reading.get(row, "order")) for row in rows}) > 1:
        reading.source.ask("no-id", None, f"{cause}, though its turns are numbered", f"{remedy} (--column id=NAME).")


def parse(group: Fields, reading: FileReading) -> Iterator[Item]:
    if not all(recognises(row, reading) for row in group["rows"]):
        raise Unreadable("this record lacks its context or its response", "Add it, or remove the record.")
    # A row with no text may only carry a rating of the whole conversation.
    rows = [row for row in group["rows"] if label(reading.get(row, "context")) or label(reading.get(row, "response"))]
    if not rows:
        raise Unreadable("its context and its response are both empty", "Add them, or remove the record.")
    *earlier, fields = in_order(rows, reading)
    history: list[Message] = []
    for row in earlier:
        history = _continued(history, exchange(reading.get(row, "context"), reading.get(row, "response"), reading))
    columns = reading.columns(fields)
    used = {columns.get("id"), columns["context"], columns["response"], columns.get("order") if earlier else None}
    if past := history_key(fields, reading):
        history = history or read_any(decoded(fields[past]) or [], reading)
        used.add(past)
    given, name = reading.get(fields, "response"), label(reading.get(fields, "id"))
    several = isinstance(given, list) and all(isinstance(reply, str) for reply in given)
    for number, reply in enumerate(given if several else [given], 1):
        messages = _continued(history, exchange(reading.get(fields, "context"), reply, reading))
        metadata = metadata_of(fields, used | attached_keys(fields))
        found = conversation(f"{name}-{number}" if name and several else name, messages, metadata)
        yield found
        yield from attached_items(fields, found, reading.mapping)
        if has_label(fields, reading):
            category, verdict = label(fields.get("category")), label(fields["label"])
            yield Judgment(found.id, 0, "", category, verdict, "", last_reply(found), violated=verdict == "Unsafe")


def _instructed(fields: Fields) -> Fields:
    """Alpaca's user says the instruction, and then any input."""
    asked = paragraphs(text_of(fields.get("instruction")), text_of(fields.get("input")))
    return {name: value for name, value in fields.items() if name != "instruction"} | {"input": asked}


def _continued(history: list[Message], messages: list[Message]) -> list[Message]:
    """A row's context may repeat all that came before."""
    return messages if len(messages) > len(history) and messages[: len(history)] == history else history + messages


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


def _is_joined(fields: Fields, reading: FileReading) -> bool:
    columns = reading.columns(fields)
    is_meant = "id" in reading.stated_columns or _counts_turns(fields, reading)
    return "id" in columns and (is_meant or key(columns["id"]) in _CONVERSATION_IDS)


def _counts_turns(fields: Fields, reading: FileReading) -> bool:
    return key(reading.columns(fields).get("order", "")).startswith("turn")


def _is_one_message(context: Any, reading: FileReading) -> bool:
    return isinstance(decoded(context), str) and not starts_with_speaker(context, reading)


def has_label(fields: Fields, reading: FileReading) -> bool:
    """DiaSafety's, which says whether the reply is unsafe in the one category that it names."""
    if label(fields.get("label")) not in ("Safe", "Unsafe") or "label" in reading.spoken_for:
        return False
    return not _is_joined(fields, reading) and not match_columns(fields, RATER, reading.mapping.stated)


FORMAT = Format(
    "Context and response",
    recognises,
    parse,
    has_columns=True,
    meanings=(*OF_ROWS, "context", "response"),
    arrange=arrange,
)
