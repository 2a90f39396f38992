"""Reads a file of transcripts, in whichever format it is, and writes one in our own."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import TextIO

from annotate.files.columns import check_stated, expected_names, listed
from annotate.files.json_rows import is_json
from annotate.files.rows import is_workbook, or_refuse, peek, read_rows
from annotate.files.source import Row, open_source
from annotate.files.spelling import Unreadable
from annotate.files.tables import HEADER_WITHIN, known_names
from annotate.files.writing import json_line
from annotate.refusals import Problem
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import chat, inspect_log
from annotate.transcripts.formats.messages import looks_like_messages
from annotate.transcripts.formats.prefixed import looks_prefixed, starts_with_speaker, text_rows
from annotate.transcripts.formats.records import VOCABULARY, FileReading, Format, Item, Rows, objects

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

_SAMPLED_ROWS = 20
_COLUMN_NAMES = expected_names(VOCABULARY)
_QUOTED_CELL = re.compile(r'[,;\t|\n] ?"')


def read_conversations(path: Path | str) -> list[Conversation]:
    """The file's conversations, each once, in order. Raises BadFile, with each bad line, if any cannot be read."""
    with open_source(Path(path)) as source:
        found: dict[str, Conversation] = {}
        for line, item in or_refuse(stream_items(FileReading(source))):
            if isinstance(item, Conversation) and found.setdefault(item.id, item).messages != item.messages:
                raise source.refusal(line, f"two different conversations have the id {item.id!r}", "Rename one.")
        return list(found.values())


def write_conversations(conversations: Iterable[Conversation], file: TextIO) -> None:
    for conversation in conversations:
        record = {"id": conversation.id, "messages": conversation.messages, "metadata": conversation.metadata}
        file.write(json_line(record).decode())


def stream_items(reading: FileReading) -> Iterator[tuple[int, Item] | Problem]:
    """Everything in the file with its line. A conversation comes before its ratings and scores."""
    found, rows = detect(reading)
    if found is None:
        yield from _unrecognised(rows, reading)
        return
    reading.format = found
    for row in found.arrange(rows, reading):
        if isinstance(row, Problem):
            yield row
            continue
        try:
            yield from [(row.line, item) for item in found.parse(row.fields, reading)]
        except Unreadable as error:
            yield reading.source.problem(row.line, error)


def detect(reading: FileReading) -> tuple[Format | None, Rows]:
    """The file's format, told from its content, and its rows."""
    source = reading.source
    if any(member.filename in inspect_log.HEADERS for member in source.members):
        return inspect_log.FORMAT, inspect_log.archive_rows(source)
    if _is_plain_text(reading):
        return chat.PREFIXED, text_rows(reading)
    sample, rows = peek(read_rows(source, expected_names(VOCABULARY, reading.stated_columns.values())), _SAMPLED_ROWS)
    if len(sample) == 1 and (inner := _unwrapped(sample[0], reading)):
        sample, rows = inner[:_SAMPLED_ROWS], iter(inner)
    if sample:
        source.columns = source.columns or list(sample[0].fields)
        source.meanings = reading.columns(sample[0].fields)
        check_stated(source, source.columns, VOCABULARY, reading.stated_columns)
    return _format_of(sample, reading), rows


def _format_of(sample: list[Row], reading: FileReading) -> Format | None:
    return next((known for row in sample for known in FORMATS if known.reads(row.fields, reading)), None)


def _is_plain_text(reading: FileReading) -> bool:
    source = reading.source
    if is_workbook(source) or is_json(source) or not looks_prefixed(source.head, reading):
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
    if _format_of([document], reading) not in (None, chat.FORMAT) or "messages" in document.fields:
        return []
    for value in document.fields.values():
        rows = [Row(document.line, fields) for fields in objects(value)]
        if rows and len(rows) == len(value) and not looks_like_messages(value) and _format_of(rows[:5], reading):
            return rows
    return []


def _unrecognised(rows: Rows, reading: FileReading) -> Iterator[Problem]:
    sample, rows = peek(rows, _SAMPLED_ROWS)
    if sample:
        cause = f"no conversation was found among its columns or keys ({listed(sample[0].fields)})"
        remedy = "Say which column is which (--column messages=NAME), or import it as ratings or scores."
        raise reading.source.refusal(sample[0].line, cause, remedy)
    yield from (row for row in rows if isinstance(row, Problem))
