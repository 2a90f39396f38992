"""Scores, amounts and dates in sentences. Shares are written by `annotate.kit.words`."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

Part = Mapping[str, Any]  # Some part of the report's document.


def decimal(number: float) -> str:
    return f"{round(number, 2) + 0.0:.2f}".replace("-", "−")


def score(value: float) -> str:
    """To read at a glance, and never 1 unless it is. One to copy, or to compare with a threshold, is `exact`."""
    shown = f"{value:.4g}" if abs(value) < 1000 else f"{value:.6g}"
    return f"{value:.12g}" if float(shown) in (-1, 1) else shown


def amount(number: float) -> str:
    """An expected count, or hours."""
    return f"{round(number, 1):g}" if number < 9.95 else f"{number:,.0f}"


def in_words(key: str) -> str:
    """A criterion's id, for someone who will never type it."""
    return key.replace("_", " ")


def day(iso: str) -> str:
    return f"{date.fromisoformat(iso):%d %B %Y}".lstrip("0")


def when(span: Sequence[str]) -> str:
    from django.utils import timezone  # Only a stored report has dates. The other wording serves notebooks too.
    from django.utils.dateformat import format as format_date

    first, last = (format_date(timezone.localtime(datetime.fromisoformat(each)), "j F Y") for each in span)
    return f"on {first}" if first == last else f"from {first} to {last}"


def exact(value: float) -> str:
    """The fewest digits that read back as this very number. Any rounding of a threshold moves some score across it."""
    return repr(float(value) + 0.0).removesuffix(".0")


def cut(threshold: float, flag_when: str) -> str:
    return f"{flag_when} {exact(threshold)}"


def rule(fitted: Part) -> str:
    return f"{exact(fitted['threshold'])} or {'above' if fitted['flag_when'] == '>=' else 'below'}"
