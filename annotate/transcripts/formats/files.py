"""Reads a file of transcripts, in whichever format it is, and writes one in our own."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import TextIO

from annotate.files.columns import ID_NAMES, SAMPLED_ROWS, expected_names, listed, match_columns, names_in
from annotate.files.headers import HEADER_WITHIN, known_names
from annotate.files.json_rows import is_json
from annotate.files.mapping import Mapping
from annotate.files.paths import MISSING, flattened, value_at
from annotate.files.rows import or_refuse, peek, read_rows, with_later_rows
from annotate.files.source import MB, Row, open_source
from annotate.files.spelling import Unreadable, key, label
from annotate.files.writing import json_line
from annotate.refusals import BadFile, Problem
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import argilla, chat, chatgpt, inspect_log, label_studio, pairs
from annotate.transcripts.formats.messages import known_role, looks_like_messages
from annotate.transcripts.formats.origins import IN_PARTS, LINE, CopyDoubts, JoinDoubts, once_each, placed, said_in
from annotate.transcripts.formats.plausibility import Plausibility
from annotate.transcripts.formats.prefixed import looks_prefixed, starts_with_speaker, text_rows
from annotate.transcripts.formats.records import VOCABULARY, Fields, FileReading, Format, Item, Rows, objects
from annotate.transcripts.formats.timing import timed
from annotate.transcripts.formats.unread import ask_about_words, is_prose, splitting_key

# A format is a file of this folder with a FORMAT, and its line here. The first that recognises a record reads the
# file, so the particular come before the general.
_PARSERS = [
    "label_studio",
    "inspect_log",
    "promptfoo",
    "deepeval",
    "langfuse",
    "langsmith",
    "opentelemetry",
    "argilla",
    "chatgpt",
    "rasa",
    "hh_rlhf",
    "dailydialog",
    "api_calls",
    "message_rows",
    "chat",
    "pairs",
]
FORMATS: list[Format] = [*(import_module(f"{__package__}.{name}").FORMAT for name in _PARSERS), chat.PREFIXED]

SHOWN_ROWS = 20
_SMALL_FILE = 100 * MB  # A larger one's records may be too large to hold many.
_COLUMN_NAMES = expected_names(VOCABULARY)
_ONE_CONVERSATION = {"conversation", "transcript", "dialogue", "dialog", "chat", "turns", "history", "exchanges"}
_QUOTED_CELL = re.compile(r'[,;\t|\n] ?"')


def read_conversations(path: Path | str, mapping: Mapping | None = None) -> list[Conversation]:
    """The file's conversations, each once, in order. Raises BadFile, with each bad line, if any cannot be read."""
    with open_source(Path(path)) as source:
        found: dict[str, Conversation] = {}
        for line, item in or_refuse(stream_items(FileReading(source, mapping or Mapping()))):
            if isinstance(item, Conversation) and found.setdefault(item.id, item).messages != item.messages:
                raise source.refusal(line, f"two different conversations have the id {item.id!r}", "Rename one.")
        if mapping is not None:
            if asked := [question for question in source.questions.values() if question.kind not in mapping.accept]:
                raise BadFile(asked)
            source.questions.clear()
        return list(found.values())


def write_conversations(conversations: Iterable[Conversation], file: TextIO) -> None:
    for conversation in conversations:
        record = {"id": conversation.id, "messages": conversation.messages, "metadata": conversation.metadata}
        time = {"time": conversation.time.isoformat()} if conversation.time else {}
        file.write(json_line(record | time).decode())


def stream_items(reading: FileReading) -> Iterator[tuple[int, Item] | Problem]:
    """Everything in the file with its line. A conversation comes before its ratings and scores."""
    reading.format, rows = detect(reading)
    if reading.format is None:
        yield from _unrecognised(rows, reading)
        return
    result, joins = Plausibility(reading.source), JoinDoubts(reading)
    for count, row in enumerate(reading.format.arrange(rows, reading)):
        if isinstance(row, Problem):
            yield row
            continue
        if reading.format in IN_PARTS:
            row = Row(row.line, {"rows": once_each(row.fields["rows"], reading)})
            joins.see(row.line, row.fields["rows"])
        met = len(reading.speakers)
        try:
            parts = row.fields["rows"] if reading.format in IN_PARTS else [row.fields]
            parsed = reading.format.parse(row.fields, reading)
            items = [timed(item, parts, reading) if isinstance(item, Conversation) else item for item in parsed]
        except Unreadable as error:
            yield replace(reading.source.problem(row.line, error), conversation=_id_of(row.fields, reading))
            continue
        if reading.assistants and len(reading.speakers) > met:
            _ask_about_strangers(row.line, list(reading.speakers)[met:], reading)
        for item in items:
            if isinstance(item, Conversation):
                result.see(row, item)
                if count < SAMPLED_ROWS and reading.format.has_columns:
                    ask_about_words(parts[-1], item, reading)
            yield row.line, item
    joins.ask()
    result.ask()


def placed_rows(earlier: FileReading, for_ratings: bool) -> Rows:
    """A table's rows again, each with the conversation and the turn that it became. Problems were told already."""
    reading = FileReading(earlier.source, earlier.mapping, earlier.criteria)
    reading.format, rows = detect(reading)
    assert reading.format is not None
    copies = CopyDoubts(reading)
    numbered = (Row(row.line, row.fields | {LINE: row.line}) if isinstance(row, Row) else row for row in rows)
    for record in reading.format.arrange(numbered, reading):
        if isinstance(record, Problem):
            continue
        parts = record.fields["rows"] if reading.format in IN_PARTS else []
        try:
            items = list(reading.format.parse({"rows": once_each(parts, reading)} if parts else record.fields, reading))
        except Unreadable:
            continue
        for found in (item for item in items if isinstance(item, Conversation)):
            copies.see(found, parts or [record.fields])
            yield from placed(parts or [record.fields], found, reading, for_ratings)
    if for_ratings:
        copies.ask()


def sample_throughout(reading: FileReading) -> None:
    """Adds to the sample what its other columns need to be judged by."""
    mapping = reading.mapping
    reading.sample = with_later_rows(reading.source, reading.sample, lambda same: detect(FileReading(same, mapping))[1])


def conversation_columns(reading: FileReading) -> dict[str, str]:
    """The meaning of each column that the conversations are made from."""
    fields = reading.sample[0].fields
    columns = reading.columns(fields)
    if reading.format not in IN_PARTS:
        return {reading.messages_column: "messages"} | {columns[m]: m for m in ("id",) if m in columns}
    return {columns[meaning]: meaning for meaning in ("id", "order", *said_in(reading)) if meaning in columns}


def _id_of(record: Fields, reading: FileReading) -> str:
    if reading.format in IN_PARTS:
        return label(reading.get(record["rows"][0], "id"))
    return label(reading.get(record, "id")) if reading.format and reading.format.has_columns else ""


def _ask_about_strangers(line: int, newcomers: list[str], reading: FileReading) -> None:
    """Whoever talks to the chatbot is its user, whatever their name. A third voice could be anyone."""
    unmapped = FileReading(reading.source)
    users = [name for name, role in reading.speakers.items() if role == "user"]
    strangers = [name for name in users if "user" not in (reading.mapping.role_of(name), known_role(name, unmapped))]
    if strangers and (len(users) > len(strangers) or len(set(strangers).intersection(newcomers)) > 1):
        cause = f"{listed(users)} would all be stored as the user"
        reading.source.ask("speaker", line, cause, f"Say who {strangers[-1]} is (--speaker {strangers[-1]}=ROLE).")


def detect(reading: FileReading) -> tuple[Format | None, Rows]:
    """The file's format, told from its content, and its rows."""
    source, mapping = reading.source, reading.mapping
    if any(member.filename in inspect_log.HEADERS for member in source.members):
        return inspect_log.FORMAT, inspect_log.archive_rows(source)
    if chatgpt.conversation_files(source):
        return chatgpt.FORMAT, chatgpt.archive_rows(source)
    if _is_plain_text(reading):
        return chat.PREFIXED, text_rows(reading)
    first, rows = peek(read_rows(source, expected_names(VOCABULARY, mapping.names())), SHOWN_ROWS)
    if len(first) == 1 and (inner := _unwrapped(first[0], reading)):
        first, rows = inner[:SHOWN_ROWS], iter(inner)
    reading.first_rows, source.columns = first, source.columns or [name for row in first[:1] for name in row.fields]
    if first and label_studio.FORMAT.reads(first[0].fields, reading):
        reading.mapping = mapping = label_studio.without_controls(mapping, first)
    reading.sample, rows = peek(mapping.apply(source, rows), SAMPLED_ROWS if source.size < _SMALL_FILE else SHOWN_ROWS)
    found = _format_of(reading.sample[:SHOWN_ROWS], reading) or _by_speakers(reading)
    if reading.sample:
        source.meanings = source.meanings or reading.columns(reading.sample[0].fields)
    if found is label_studio.FORMAT and reading.stated_columns:
        rows = (Row(row.line, _in_task(row.fields, reading)) if isinstance(row, Row) else row for row in rows)
    return found, rows


def _format_of(sample: list[Row], reading: FileReading) -> Format | None:
    """A user who says where the messages are overrules a tool's parser, unless it lets its users name their fields."""
    said = [name for meaning, name in reading.stated_columns.items() if name and meaning not in ("id", "order")]
    in_task = all(name.startswith("data.") for name in said) and any("annotations" in row.fields for row in sample)
    formats = [known for known in FORMATS if known.has_columns or not said or in_task or known is argilla.FORMAT]
    return next((known for row in sample for known in formats if known.reads(row.fields, reading)), None)


def _by_speakers(reading: FileReading) -> Format | None:
    """A sheet may head each side with its speaker. Only the cells tell "Human" and "AI" from two columns of labels."""
    sample, sides = reading.sample, {}
    spoken = [
        name
        for name in names_in(sample)
        if name not in reading.spoken_for and sum(is_prose(row.fields.get(name)) for row in sample) > len(sample) / 2
    ]
    for meaning, role in [("context", "user"), ("response", "assistant")]:
        known = [name for name in spoken if reading.columns(sample[0].fields).get(meaning) == name]
        named = [name for name in spoken if known_role(name, reading) == role and key(name) != "model"]
        if len(names := known or named) != 1 or reading.stated_columns.get(meaning, names[0]) != names[0]:
            return None
        sides[meaning] = names[0]
    reading.assume(sides)
    return _format_of(sample[:SHOWN_ROWS], reading)


def _in_task(task: Fields, reading: FileReading) -> Fields:
    """With the stated columns among its data, where the parser looks."""
    stated = {name: task[name] for name in reading.stated_columns.values() if name}
    data = task["data"] if isinstance(task.get("data"), dict) else {}
    return task | {"data": {name: value for name, value in data.items() if f"data.{name}" not in stated} | stated}


def _is_plain_text(reading: FileReading) -> bool:
    source = reading.source
    if is_json(source) or not looks_prefixed(source.head, reading):
        return False
    lines = source.head.splitlines()
    split_lines = (re.split(r"[,;\t|]", line) for line in lines[:HEADER_WITHIN] if ":" not in line)
    if any(known_names(cells, _COLUMN_NAMES) > 1 for cells in split_lines):
        return False  # A header, under lines such as "Exported: today".
    # A table's cells hold such text too, but there the first speaker comes after a header and a quotation mark.
    before = "\n".join(takewhile(lambda line: not starts_with_speaker(line, reading), lines))
    return not _QUOTED_CELL.search(before)


def _unwrapped(document: Row, reading: FileReading) -> list[Row]:
    """The records of a document such as {"data": [...]}."""
    widened = reading.mapping.widened
    if _format_of([document], reading) not in (None, chat.FORMAT):
        return []
    said = objects(document.fields.get("messages") or next(filter(looks_like_messages, document.fields.values()), []))
    stated = reading.mapping.stated.get("messages")
    if said and not stated and (stated == "" or splitting_key(said)):
        return [Row(document.line, fields) for fields in said]
    if "messages" in document.fields:
        return []
    for outer, value in document.fields.items():
        rows = [Row(document.line, fields) for fields in objects(value)]
        if rows and len(rows) == len(value) and not looks_like_messages(value):
            names = reading.mapping.names()
            is_meant = not names or any(value_at(rows[0].fields, name) is not MISSING for name in names)
            found = is_meant and _format_of([Row(row.line, widened(row.fields)) for row in rows[:5]], reading)
            is_one = key(outer) in _ONE_CONVERSATION or bool(match_columns(document.fields, {"id": ID_NAMES}, {}))
            if found and not (is_one and found in (pairs.FORMAT, chat.FORMAT)):
                return rows
    return []


def _unrecognised(rows: Rows, reading: FileReading) -> Iterator[Problem]:
    sample, rows = peek(rows, SHOWN_ROWS)
    if sample:
        cause = f"no conversation was found among its columns or keys ({listed(flattened(sample[0].fields), 20)})"
        remedy = (
            "Say which holds whole conversations (--column messages=NAME), exchanges (--column context=NAME "
            "--column response=NAME) or messages (--column role=NAME --column text=NAME). "
            "Or import it as ratings or scores."
        )
        raise reading.source.refusal(sample[0].line, cause, remedy)
    yield from (row for row in rows if isinstance(row, Problem))
