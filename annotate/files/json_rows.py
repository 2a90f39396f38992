"""The objects of a JSON Lines file, of a JSON array, or of JSON documents one after another. All three stream."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from pydantic_core import from_json

from annotate.files.literals import read_literal
from annotate.files.source import CHUNK, MAX_RECORD_CHARACTERS, BadRow, Row, Source
from annotate.files.spelling import MAX_NESTING, Unreadable, quoted, storable
from annotate.refusals import BadFile, Problem

LINE_END = re.compile(r"\r\n?|\n")
_PREAMBLE = re.compile(r"\s*+(?:(?:```|//)[^\r\n]*+\s*+)*+")  # A code fence, or a comment.
_OPENING = re.compile(r'\{\s*(["\'}]|\w+\s*:)|\[\s*([{\[\]"]|$)')
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_UNSTORABLE = re.compile(r"\\u(0000|[dD][89a-fA-F])")


def is_json(source: Source) -> bool:
    return bool(_OPENING.match(source.head, _preamble_length(source.head))) or _has_a_bad_first_line(source)


def json_rows(source: Source) -> Iterator[Row | Problem]:
    return _line_rows(source) if _is_json_lines(source) else _document_rows(source)


def parse_json(text: str | bytes) -> Any:
    """JSON as Python's own tools write it, NaN included, made fit to store."""
    if isinstance(text, str) and "\\u0000" not in text:
        try:
            return from_json(text, allow_inf_nan=False, cache_strings="keys")
        except ValueError:
            pass  # The slower parser takes more, and says better what is wrong.
    try:
        return storable(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise _not_json(error) from error


def decoded(value: Any) -> Any:
    """The object or list that a text holds, as JSON (encoded any number of times) or Python prints it. Else itself."""
    inner = value
    while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"', "array([")):
        try:
            inner = parse_json(inner)
        except Unreadable:
            with suppress(ValueError, Unreadable):
                inner = storable(read_literal(inner)) if inner.rstrip().endswith(("}", "]", ")")) else None
            break
    return inner if isinstance(inner, dict | list) else value


def _not_json(error: Exception) -> Unreadable:
    if not isinstance(error, json.JSONDecodeError):
        return Unreadable("this JSON is nested too deeply, or holds a value that cannot be read", "Simplify it.")
    if error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()):
        return Unreadable("the JSON stops before it is complete", "Check whether the file was cut short.")
    found = quoted(error.doc[error.pos : error.pos + 20].strip())
    return Unreadable(f"this is not valid JSON: {error.msg.lower().removesuffix(' at')} at {found}", "Correct it.")


def _preamble_length(text: str) -> int:
    return len(match[0]) if (match := _PREAMBLE.match(text)) else 0


def _has_a_bad_first_line(source: Source) -> bool:
    following = [line for line in LINE_END.split(source.head, maxsplit=5)[1:5] if line]
    return bool(following) and all(re.match(r'\{"\w+": ?', line) for line in following)


def _is_json_lines(source: Source) -> bool:
    text = source.head[_preamble_length(source.head) :]
    first, *rest = LINE_END.split(text, maxsplit=2)
    if first.startswith("[") or (rest and _goes_on(text, len(first))):
        return False
    return not rest or first.rstrip(", \t").endswith("}") or rest[0].startswith('{"')


def _goes_on(head: str, first_line: int) -> bool:
    """Whether the first value runs over lines, as {"data": [ does. A line cut short fails within the next two."""
    try:
        return _DECODER.raw_decode(head)[1] > first_line
    except json.JSONDecodeError as error:
        return error.lineno > 3 or (error.lineno > 1 and error.msg.startswith("Unterminated"))
    except (ValueError, RecursionError):
        return False


def _as_row(source: Source, line: int, value: Any) -> Row | Problem:
    if isinstance(value, dict):
        return Row(line, value)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return Row(line, {"messages": value})
    return Problem(source.name, line, f"{quoted(value)} is not a JSON object", "Give each record as {...}.")


def _line_rows(source: Source) -> Iterator[Row | Problem]:
    for number, line in enumerate(source.lines(), 1):
        if (text := line.strip()) and not text.startswith(("```", "//")):
            try:
                yield _as_row(source, number, parse_json(text.removesuffix(",")))
            except Unreadable as error:
                yield BadRow(source.name, number, error.cause, error.remedy, _opening_fields(text))


def _opening_fields(text: str) -> list[dict[str, Any]]:
    """What a line held before it was cut short."""
    with suppress(ValueError, Unreadable):
        if isinstance(fields := storable(from_json(text, allow_partial=True)), dict):
            return [fields]
    return []


def _document_rows(source: Source) -> Iterator[Row | Problem]:
    with source.text() as text:
        cursor = _Cursor(source, text)
        while (opening := cursor.peek()) not in ("", "`"):
            if opening == "[":
                yield from _array_rows(source, cursor)
            else:
                yield _as_row(source, cursor.line, cursor.value())


def _array_rows(source: Source, cursor: "_Cursor") -> Iterator[Row | Problem]:
    cursor.take("[")
    while not cursor.take("]"):
        yield _as_row(source, cursor.line, cursor.value())
        if not cursor.take(",") and cursor.peek() != "]":
            cause = "a comma is missing before this" if cursor.peek() else "the JSON stops before it is complete"
            raise source.refusal(cursor.line, cause, "Check whether the file was edited or cut short.")


class _Cursor:
    """Reads one JSON value at a time. Streaming parsers give no line numbers, and reject the NaN that logs hold."""

    def __init__(self, source: Source, text: IO[str]) -> None:
        self._source, self._text = source, text
        self._buffer, self._at, self.line = text.read(CHUNK).lstrip("\ufeff"), 0, 1
        self._advance(_preamble_length(self._buffer))

    def peek(self) -> str:
        while True:
            self._advance(match.end() if (match := _SPACE.match(self._buffer, self._at)) else self._at)
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._at += 1
        return found

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                text = self._buffer[self._at : end]
                self._advance(end)
                may_nest_deeply = text.count("{") + text.count("[") > MAX_NESTING
                return storable(value) if may_nest_deeply or _UNSTORABLE.search(text) else value
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if not (cut_short and self._read_more()):
                    self._advance(error.pos)
                    raise self._refusal(error) from error
            except (ValueError, RecursionError, Unreadable) as error:
                raise self._refusal(error) from error

    def _refusal(self, error: Exception) -> BadFile:
        return BadFile([self._source.problem(self.line, _not_json(error))])

    def _advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        held = len(self._buffer) - self._at
        if held >= MAX_RECORD_CHARACTERS:
            raise self._source.record_too_long(self.line)
        if more := self._text.read(min(max(CHUNK, held), MAX_RECORD_CHARACTERS - held)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
