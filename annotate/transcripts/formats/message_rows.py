"""One message a row, with its conversation's id, its speaker, its text and perhaps its order."""

from collections.abc import Iterator
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.rows import grouped
from annotate.files.source import BadRow, Row
from annotate.files.spelling import key, label
from annotate.transcripts.formats.chat import metadata_of
from annotate.transcripts.formats.messages import known_role, read_messages
from annotate.transcripts.formats.ordering import in_order, watch_dates
from annotate.transcripts.formats.prefixed import ask_about_handover
from annotate.transcripts.formats.records import OF_ROWS, Fields, FileReading, Format, Item, Rows, conversation
from annotate.transcripts.formats.unread import ask_about_marks

_DETAILS = ("name", "tool_calls", "thinking", "refusal")


def recognises(fields: Fields, reading: FileReading) -> bool:
    columns = reading.columns(fields)
    return {"role", "text"} <= columns.keys() and not isinstance(reading.get(fields, "messages"), list)


def arrange(rows: Rows, reading: FileReading) -> Rows:
    groups = longest = 0
    for row in grouped(watch_dates(_mended(rows, reading), reading), lambda fields: label(_id_of(fields, reading))):
        if isinstance(row, Row):
            groups, longest = groups + 1, max(longest, len(row.fields["rows"]))
        yield row
    guessed = "id" not in reading.stated_columns and key(reading.source.meanings.get("id", "")) in ("id", "uuid")
    if guessed and groups > 1 and longest == 1:
        cause = "every row has an id of its own, so each conversation would have one message"
        remedy = "Say which column holds conversations' ids (--column id=NAME). It is one conversation (--column id=)."
        raise reading.source.refusal(None, cause, remedy)


def parse(group: Fields, reading: FileReading) -> Iterator[Item]:
    rows = in_order(group["rows"], reading)
    first, columns = rows[0], reading.columns(rows[0])
    messages = read_messages([_as_message(row, reading) for row in rows], reading)
    ask_about_handover(reading)
    ask_about_marks(rows, reading)
    used = {columns.get(meaning) for meaning in ("role", "text", "order")} | {_id_column(first, reading), *_DETAILS}
    varying = [
        name for name in first if name not in used and any(row.get(name) not in (first[name], "", None) for row in rows)
    ]
    reading.varying.update(varying)
    yield conversation(_id_of(first, reading), messages, metadata_of(first, used | set(varying)))


def _mended(rows: Rows, reading: FileReading) -> Rows:
    """Ties a row that lacks its id, or its last cells, to the conversation that would otherwise lose it."""
    source, last = reading.source, dict[str, Any]()
    for row in rows:
        if isinstance(row, Row):
            columns, column = reading.columns(row.fields), _id_column(last or row.fields, reading)
            if last and not {"role", "text"} <= columns.keys() and len(row.fields) < len(last):
                # With no speaker, it may be the rest of the message above.
                readings = [row.fields] if known_role(label(reading.get(row.fields, "role")), reading) else [last]
                remedy = "Check whether the file was cut short. Put quotes around a cell that holds a line break."
                yield BadRow(source.name, row.line, "this row lacks its speaker or its text", remedy, readings)
                continue
            if column and not label(row.fields.get(column)) and not label(_id_of(row.fields, reading)):
                if not last:
                    raise source.refusal(row.line, f"{column} is empty", "Give the conversation's id on every row.")
                cause = f"{column} is empty, so this message would join the conversation of the row above"
                source.ask("empty-id", row.line, cause, "Give the conversation's id on every row.")
                row = Row(row.line, row.fields | {column: last[column]})
            last = row.fields
        yield row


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


FORMAT = Format(
    "One message a row", recognises, parse, has_columns=True, meanings=(*OF_ROWS, "role", "text"), arrange=arrange
)
