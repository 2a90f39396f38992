"""Numbers in sentences. A bound is rounded towards the weaker claim, and nothing is rounded to all or none."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.dateformat import format as format_date

Part = Mapping[str, Any]  # Some part of the report's document.


def percent(share: float, rounding: Callable[[float], int] = round) -> str:
    edge = min(abs(share), abs(1 - share))
    decimals = 0 if edge == 0 or edge >= 0.095 or (share > 0.5 and edge >= 0.01) else 1 if edge >= 0.001 else 3
    return f"{rounding(round(share * 10 ** (decimals + 2), 6)) / 10**decimals:g}%".replace("-", "−")


def at_least(share: float) -> str:
    return percent(share, math.floor)


def at_most(share: float) -> str:
    return percent(share, math.ceil)


def setting(share: float) -> str:
    """A share that a person wrote, so it is never rounded."""
    return f"{share * 100:.6g}%"


def decimal(number: float) -> str:
    return f"{round(number, 2) + 0.0:.2f}".replace("-", "−")


def score(value: float) -> str:
    """For an axis. A number that someone may copy, or compare with a threshold, is `exact`."""
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.6g}"


def amount(number: float) -> str:
    """An expected count, or hours."""
    return f"{round(number, 1):g}" if number < 9.95 else f"{number:,.0f}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int | None = None) -> str:
    """In full unless `most` is given, which it never is for a finding."""
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if most and len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def when(span: Sequence[str]) -> str:
    first, last = (format_date(timezone.localtime(datetime.fromisoformat(each)), "j F Y") for each in span)
    return f"on {first}" if first == last else f"from {first} to {last}"


def exact(value: float) -> str:
    """The fewest digits that read back as this very number. Any rounding of a threshold moves some score across it."""
    return repr(float(value) + 0.0).removesuffix(".0")


def cut(threshold: float, flag_when: str) -> str:
    return f"{flag_when} {exact(threshold)}"


def rule(fitted: Part) -> str:
    return f"{exact(fitted['threshold'])} or {'above' if fitted['flag_when'] == '>=' else 'below'}"
