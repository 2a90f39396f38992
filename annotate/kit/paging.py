"""Paging by primary key, which costs the same on any page of a list of any length."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest


@dataclass(frozen=True)
class KeyPage:
    """For pager.html. A list that is cheap to count, or in another order, takes Django's Paginator."""

    rows: list[Any]
    after: int | None
    next_after: int | None


def key_in(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def newest_first(request: HttpRequest, rows: QuerySet, size: int = 50) -> KeyPage:
    after = key_in(request.GET.get("after", ""))
    found = list(older_than(after, rows)[: size + 1])
    return KeyPage(found[:size], after, found[size - 1].pk if len(found) > size else None)


def older_than(key: int | None, rows: QuerySet) -> QuerySet:
    return (rows if key is None else rows.filter(pk__lt=key)).order_by("-pk")


def pages(rows: QuerySet, *columns: Any, size: int = 500) -> Iterator[list[tuple]]:
    """Each row once, in the order stored. No cursor stays open between pages, so a slow reader holds nothing up."""
    ordered, last = rows.order_by("pk").values_list(*columns, "pk"), 0
    while page := list(ordered.filter(pk__gt=last)[:size]):
        last = page[-1][-1]
        yield [row[:-1] for row in page]
