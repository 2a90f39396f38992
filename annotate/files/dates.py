"""Dates and times as spreadsheets and logs spell them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

from dateutil import parser

from annotate.files.spelling import Unreadable, quoted

SERIAL_DAYS = 20_000, 80_000  # From 1954 to 2119.
EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")  # From 2001 on, in seconds or their thousandths.

_LOOKS_DATED = re.compile(r"\d:\d\d|\b\d{1,4}[./-]\d\d?[./-]\d{2,4}\b|\b[^\W\d]{3,}\.?,? (\d\d?\w{0,2},? )?\d{4}\b")
_DAY_AND_MONTH = re.compile(r"(?<![\w:.,/+-])(\d\d?)([./-]) ?(\d\d?)(?:\2 ?\d{2,4}\b|\.?(?= \d))")
_DOTTED_TIME = re.compile(r"(?<=\d{4} )(\d\d?)\.(\d\d)(?:\.(\d\d))?$")
# JavaScript's zone, whose sign dateutil would turn round, and the zone's name after it.
_ZONE_WORDS = re.compile(r"(GMT|UTC)(?=[-+]\d)| ?[(\[].*[)\]]$")
_NO_YEAR = datetime(4, 1, 1)  # A leap year, for 29 February.
_SERIAL_ZERO = datetime(1899, 12, 30)


class Moment(NamedTuple):
    """Only those of one zone can be compared."""

    time: datetime
    zone: str  # UTC wherever the offset is known. Else its name as written, which may be none.

    @property
    def has_year(self) -> bool:
        return self.time.year != _NO_YEAR.year


def looks_dated(text: str) -> bool:
    return len(text) < 100 and bool(_LOOKS_DATED.search(text))


def has_day_and_month(text: str) -> bool:
    """As two numbers ahead of the year, so in either order."""
    return len(text) < 100 and bool(_DAY_AND_MONTH.search(text))


def day_orders(text: str) -> set[bool]:
    """The values of `day_first` with which it can be read. Both, unless a number over 12 shows which is the day."""
    if len(text) >= 100 or not (match := _DAY_AND_MONTH.search(text)):
        return {True, False}
    return {day_first for day_first, month in [(True, match[3]), (False, match[1])] if int(month) <= 12}


def read_moment(text: str, day_first: bool) -> Moment:
    with suppress(ValueError, OverflowError):
        return _in_utc(datetime.fromisoformat(text))
    if looks_dated(text):
        plain = _ZONE_WORDS.sub("", _DOTTED_TIME.sub(lambda time: ":".join(filter(None, time.groups())), text))
        with suppress(ValueError, OverflowError):
            swapped = day_first and bool(_DAY_AND_MONTH.search(plain))  # dateutil would also swap 2026/03/04.
            return _in_utc(parser.parse(plain, default=_NO_YEAR, dayfirst=swapped, tzinfos=_zone))
    raise Unreadable(f"{quoted(text)} cannot be read as a time", "Write it as 2026-12-31 15:04.")


def from_serial(days: float) -> Moment:
    """A spreadsheet's date, which is a number underneath."""
    return Moment(_SERIAL_ZERO + timedelta(seconds=round(days * 86_400, 3)), "")


def from_epoch(number: float) -> datetime:
    """Seconds since 1970, or their thousandths, millionths or billionths."""
    while number >= 1e11:
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _zone(name: str | None, offset: int | None) -> timezone | None:
    """A bare name such as IST or CST stands for several offsets, so none is assumed."""
    if offset is not None:
        return timezone(timedelta(seconds=offset), "UTC")
    return timezone(timedelta(), name) if name else None


def _in_utc(time: datetime) -> Moment:
    if time.tzinfo is None:
        return Moment(time, "")
    name = time.tzname() or ""
    return Moment(time.astimezone(UTC).replace(tzinfo=None), name if name.isalpha() else "UTC")
