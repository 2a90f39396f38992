"""When a conversation in a file took place."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from annotate.files.columns import cells_of, match_columns
from annotate.files.dates import EPOCH, SERIAL_DAYS, day_orders, from_epoch, from_serial, has_day_and_month, read_moment
from annotate.files.spelling import Unreadable, key, label, quoted
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.records import Fields, FileReading

_NAMES = {
    "time": "time started_at start_time timestamp created_at create_time datetime date_time sent_at created date sent"
}
_USUAL = frozenset(map(key, _NAMES["time"].split()))
_NO_DATE = re.compile(r"\d{1,4}([.,]\d+)?( ?m?s)?|\d\d?(:\d\d){1,2}([.,]\d+)?( ?[ap]m)?", re.IGNORECASE)
_REMEDY = "Write it as 2026-12-31T15:04:05Z. If that column is not the conversation's time, say so (--column time=)."


def timed(found: Conversation, rows: list[Fields], reading: FileReading) -> Conversation:
    """With the earliest time of its rows. A column named `time`, or stated to be it, must be right.

    Other names, such as `created_at`, are only a guess, so they stay metadata and refuse nothing.
    """
    stated = reading.stated_time
    if stated == "" or (not stated and (found.time or _USUAL.isdisjoint(map(key, [*rows[0], *found.metadata])))):
        return found
    own = match_columns(rows[0], _NAMES, {"time": stated} if stated else {}).get("time", "")
    name = own or ("" if stated else match_columns(found.metadata, _NAMES, {}).get("time", ""))
    cells = [cell for row in (rows if own else [found.metadata]) if (cell := label(row.get(name)))]
    if not cells:
        return found
    is_meant = bool(stated) or (key(own) == "time" and not all(map(_NO_DATE.fullmatch, cells)))
    try:
        time = min((_read(cell, name, reading) for cell in cells), key=_comparable)
    except Unreadable:
        if is_meant:
            raise
        reading.source.note(f"Where {name} is not plainly a date, a conversation's time is when it was imported.")
        return found
    if _comparable(time) > datetime.now(UTC) + timedelta(days=2):
        reading.source.note(f"Some conversations' {name} is in the future.")
    is_copy = is_meant and found.metadata.get(name) == rows[0].get(name)
    kept = {other: value for other, value in found.metadata.items() if other != name or not is_copy}
    return replace(found, time=time, metadata=kept)


def from_seconds(number: float) -> datetime | None:
    """A tracing tool's time, in any unit. None where its clock cannot have been right."""
    with suppress(Unreadable):
        return _plausible(from_epoch(number), number) if number > 0 else None
    return None


def _read(cell: str, name: str, reading: FileReading) -> datetime:
    """With no zone, unless the cell gives its offset."""
    if EPOCH.fullmatch(cell):
        return _plausible(from_epoch(float(cell)), cell)
    if re.fullmatch(r"\d{5}(\.\d+)?", cell) and SERIAL_DAYS[0] < float(cell) < SERIAL_DAYS[1]:
        return _plausible(from_serial(float(cell)).time, cell)
    orders = {False}
    if has_day_and_month(cell):
        if name not in reading.day_first:
            reading.day_first[name] = {True, False}.intersection(*map(day_orders, cells_of(reading.sample, name)))
        orders = reading.day_first[name] & reading.source.ordering.day_first
        if len(orders) != 1 or not orders <= day_orders(cell):
            raise Unreadable(f"the time {quoted(cell)} may put the day or the month first", _REMEDY)
    with suppress(Unreadable):
        moment = read_moment(cell, orders.pop())
        if moment.has_year:
            return _plausible(moment.time.replace(tzinfo=UTC if moment.zone in ("UTC", "GMT") else None), cell)
    raise Unreadable(f"the time {quoted(cell)} is not a date from 1990 to a year from now", _REMEDY)


def _plausible(time: datetime, given: Any) -> datetime:
    if time.year < 1990 or _comparable(time) > datetime.now(UTC) + timedelta(days=366):
        raise Unreadable(f"the time {quoted(given)} is not a date from 1990 to a year from now", _REMEDY)
    return time


def _comparable(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)
