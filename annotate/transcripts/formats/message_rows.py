"""One message a row, with its conversation's id, its speaker, its text and perhaps its order."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from annotate.files.columns import note_ignored
from annotate.files.json_rows import decoded
from annotate.files.rows import grouped
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, key, label, read_number
from annotate.transcripts.formats.chat import metadata_of
from annotate.transcripts.formats.messages import read_messages
from annotate.transcripts.formats.records import Fields, FileReading, Format, Item, Rows, conversation

_DETAILS = ("name", "tool_calls", "thinking", "refusal")


def recognises(fields: Fields, reading: FileReading) -> bool:
    columns = reading.columns(fields)
    return {"role", "text"} <= columns.keys() and not isinstance(reading.get(fields, "messages"), list)


def arrange(rows: Rows, reading: FileReading) -> Rows:
    groups = longest = 0
    for row in grouped(rows, lambda fields: label(_id_of(fields, reading))):
        if isinstance(row, Row):
            groups, longest = groups + 1, max(longest, len(row.fields["rows"]))
        yield row
    guessed = "id" not in reading.stated_columns and key(reading.source.meanings.get("id", "")) in ("id", "uuid")
    if guessed and groups > 1 and longest == 1:
        cause = "every row has an id of its own, so each conversation would have one message"
        raise reading.source.refusal(None, cause, "Say which column holds conversations' ids (--column id=NAME).")


def parse(group: Fields, reading: FileReading) -> Iterator[Item]:
    rows = in_order(group["rows"], reading)
    first, columns = rows[0], reading.columns(rows[0])
    if "id" in columns and not label(_id_of(first, reading)):
        raise Unreadable(f"{columns['id']} is empty", "Give the conversation's id on every row.")
    messages = read_messages([_as_message(row, reading) for row in rows], reading)
    used = {columns.get(meaning) for meaning in ("role", "text", "order")} | {_id_column(first, reading), *_DETAILS}
    varying = [
        name for name in first if name not in used and any(row.get(name) not in (first[name], "", None) for row in rows)
    ]
    note_ignored(reading.source, varying)
    yield conversation(_id_of(first, reading), messages, metadata_of(first, used | set(varying)))


def in_order(rows: list[Fields], reading: FileReading) -> list[Fields]:
    if len(rows) == 1 or (column := reading.columns(rows[0]).get("order")) is None:
        return rows
    readers: list[Callable[[Any], Any]] = [read_number, lambda value: datetime.fromisoformat(label(value))]
    for read in readers:
        try:
            places = [read(row.get(column)) for row in rows]
            return [rows[position] for position in sorted(range(len(rows)), key=places.__getitem__)]
        except (Unreadable, ValueError, TypeError):
            continue
    reading.source.note(f"Where {column} is not a number or an ISO date, messages were kept in the file's order.")
    return rows


def _id_column(fields: Fields, reading: FileReading) -> str | None:
    columns = reading.columns(fields)
    # Here a column named "conversation" or "chat" holds an id, and says more than one named "id".
    vague = "id" not in reading.stated_columns and key(columns.get("id", "id")) == "id"
    return columns["messages"] if vague and "messages" in columns else columns.get("id")


def _id_of(fields: Fields, reading: FileReading) -> Any:
    return fields[name] if (name := _id_column(fields, reading)) else None


def _as_message(row: Fields, reading: FileReading) -> Fields:
    message = {name: row[name] for name in _DETAILS if row.get(name)} | {"role": reading.get(row, "role")}
    if "tool_calls" in message:
        message["tool_calls"] = decoded(message["tool_calls"])
    return message | ({"content": reading.get(row, "text")} if "text" in reading.columns(row) else {})


FORMAT = Format("One message a row", recognises, parse, has_columns=True, arrange=arrange)
