"""Numbers in sentences. A bound is rounded towards the weaker claim, and nothing is rounded to all or none."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.dateformat import format as format_date

from annotate.kit.words import percent

Part = Mapping[str, Any]  # Some part of the report's document.


def at_least(share: float) -> str:
    return percent(share, math.floor)


def at_most(share: float) -> str:
    return percent(share, math.ceil)


def percent_range(interval: Sequence[float]) -> str:
    """Near none and all, the ends go outwards to a tenth of a percent: an interval knows no finer digits."""
    ends = zip(interval, (math.floor, math.ceil), strict=True)
    return " to ".join(percent(end if 0.001 <= end <= 0.999 else outwards(end * 1000) / 1000) for end, outwards in ends)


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
