"""The order of a conversation's rows, by their column of numbers or times."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from annotate.files.dates import EPOCH, SERIAL_DAYS, Moment, day_orders, from_serial, looks_dated, read_moment
from annotate.files.doubts import words_of
from annotate.files.paths import value_at
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, label, quoted, read_number
from annotate.transcripts.formats.records import Fields, FileReading, Rows, mapping

_NOT_SENT = {"id", "by", "user", "author", "from", "to", "sender", "phone", "number", "updated", "edited", "modified"}
_REMEDY = "Write times as 2026-12-31 15:04:05, or order messages by another column or none (--column order=NAME)."


def watch_dates(rows: Rows, reading: FileReading) -> Rows:
    """Any row of the file may be the one that shows whether the day comes first. Call it before grouping."""
    for row in rows:
        if isinstance(row, Row) and isinstance(text := reading.get(row.fields, "order"), str) and len(text) > 7:
            reading.source.ordering.day_first &= day_orders(text.strip())
        yield row


def in_order(rows: list[Fields], reading: FileReading) -> list[Fields]:
    if len(rows) == 1 or (column := reading.columns(rows[0]).get("order")) is None:
        return rows
    cells = [label(row.get(column)) for row in rows]
    filled = [cell for cell in cells if cell]
    if not (places := _numbers(filled, reading) or _times(filled, column, reading)):
        return rows
    order, source, seen = _sorted(places), reading.source, reading.source.ordering
    moves = order != list(range(len(order)))
    seen.moved, seen.tied = seen.moved or moves, seen.tied or len(set(places)) < len(places)
    if seen.moved and seen.tied:
        cause = f"the rows are not in order, and messages that have the same {column} would stay in the file's order"
        source.ask("order", None, cause, "Order messages by a column that numbers them (--column order=NAME).")
    if moves and len(filled) < len(cells):
        raise Unreadable(f"the messages are out of order, and one has no {column}", "Fill it in.")
    return [rows[position] for position in order] if moves else rows


def oldest_first(messages: list[Any], reading: FileReading) -> list[Any]:
    """Many an API lists a conversation's newest message first. A time is known by its look, whatever its key."""
    paths = [f"{name}.{inner}" for name, value in messages[0].items() for inner in mapping(value)]
    timed = (name for name in [*map(str, messages[0]), *paths] if _is_a_time(name, value_at(messages[0], name)))
    times = {name: plain_times(name, [label(value_at(each, name)) for each in messages]) for name in timed}
    times = {name: places for name, places in times.items() if len(set(places)) > 1}
    if not times or any(places == sorted(places) for places in times.values()):
        return messages
    for name, places in times.items():
        if places == sorted(places, reverse=True):
            reading.source.note(f"Messages that are listed newest first were put in the order of their {name}.")
            return messages[::-1]
    cause, listed = (
        f"messages would stay in the file's order, though {name} orders them otherwise",
        reading.messages_column,
    )
    remedy = f"Go by that (--column messages={listed} --column order={listed}.0.{name})." if listed else "Sort them."
    reading.source.ask("order", None, cause, remedy)
    return messages


def _is_a_time(name: str, value: Any) -> bool:
    text = str(value) if isinstance(value, str | int | float) else ""
    return 7 < len(text) < 50 and bool(EPOCH.fullmatch(text) or looks_dated(text)) and not words_of(name) & _NOT_SENT


def plain_times(name: str, cells: list[str]) -> Sequence[Any]:
    """Nothing, unless each is a full date, and their order is beyond doubt."""
    if all(map(EPOCH.fullmatch, cells)):
        return [] if words_of(name) & _NOT_SENT else list(map(float, cells))
    with suppress(Unreadable):
        possible = {True, False}.intersection(*map(day_orders, cells)) if all(map(looks_dated, cells)) else set()
        ways = [[read_moment(cell, day_first) for cell in cells] for day_first in possible]
        if ways and _sorted(ways[0]) == _sorted(ways[-1]) and all(moment.has_year for moment in ways[0]):
            return ways[0]
    return []


def _sorted(places: Sequence[Any]) -> list[int]:
    return sorted(range(len(places)), key=places.__getitem__)


def _numbers(cells: list[str], reading: FileReading) -> Sequence[float]:
    with suppress(Unreadable):  # A time in nanoseconds has more digits than a float.
        comma = reading.source.decimal_comma
        return [int(cell) if cell.isdecimal() and len(cell) < 30 else read_number(cell, comma) for cell in cells]
    return []


def _times(cells: list[str], column: str, reading: FileReading) -> Sequence[Moment]:
    """Nothing, if the file's own order must stand."""
    source = reading.source
    if not any(looks_dated(cell) or _numbers([cell], reading) for cell in cells):
        if cells:
            source.note(f"Where {column} is not a number or a time, messages were kept in the file's order.")
        return []
    if not (possible := source.ordering.day_first.intersection(*map(day_orders, cells))):
        raise source.refusal(None, f"some dates in {column} put the day first, and others the month", _REMEDY)
    try:
        moments, *others = ([_moment(cell, day_first, reading) for cell in cells] for day_first in possible)
        if len({moment.zone for moment in moments}) > 1:
            raise Unreadable("its time zones cannot be compared", "")
    except Unreadable as error:
        source.ask("order", None, f"messages would stay in the file's order, since in {column} {error.cause}", _REMEDY)
        return []
    if others and (order := _sorted(moments)) != _sorted(others[0]):
        example = next(cells[later] for earlier, later in pairwise(order) if others[0][earlier] > others[0][later])
        cause = (
            f"in {column}, {quoted(example)} may put the day or the month first, and the messages' order depends on it"
        )
        raise source.refusal(None, cause, _REMEDY)
    if not all(moment.has_year for moment in moments) and moments != sorted(moments):
        cause = f"{column} has no full date, so messages would be put in the wrong order if they run past midnight"
        source.ask("order", None, cause, _REMEDY)
    return moments


def _moment(cell: str, day_first: bool, reading: FileReading) -> Moment:
    if (number := _numbers([cell], reading)) and SERIAL_DAYS[0] < number[0] < SERIAL_DAYS[1]:
        return from_serial(number[0])
    return read_moment(cell, day_first)
