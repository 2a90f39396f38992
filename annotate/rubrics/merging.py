"""Joining two edits of one rubric, made at the same time."""

from dataclasses import dataclass
from typing import Any

from annotate.rubrics.draft import Document

_GONE: Any = ...


@dataclass(frozen=True)
class Clash:
    """Both changed this. The merged document holds `kept`; None stands for something removed."""

    place: str
    kept: Any
    other: Any


@dataclass(frozen=True)
class Merge:
    document: Document
    clashes: list[Clash]


def merge(base: Document, mine: Document, theirs: Document) -> Merge:
    """Keeps every change of both. Where they clash, mine stands, except that an edit outlives a removal."""
    clashes: list[Clash] = []
    merged = _merge(_keyed(base), _keyed(mine), _keyed(theirs), (), clashes)
    by_id, order = merged["criteria"], _order(_ids(base), _ids(mine), _ids(theirs))
    return Merge(merged | {"criteria": [by_id[key] for key in order if key in by_id]}, clashes)


def is_reordered(old: list[str], new: list[str]) -> bool:
    return [key for key in new if key in old] != [key for key in old if key in new]


def _ids(document: Document) -> list[str]:
    return [each["id"] for each in document.get("criteria", [])]


def _keyed(document: Document) -> Document:
    return document | {"criteria": {each["id"]: each for each in document.get("criteria", [])}}


def _merge(base: Any, mine: Any, theirs: Any, place: tuple[str, ...], clashes: list[Clash]) -> Any:
    if theirs in (base, mine):
        return mine
    if mine == base:
        return theirs
    # A violation or an ask_if is one statement, so half of each edit would say what nobody meant.
    if isinstance(mine, dict) and isinstance(theirs, dict) and place[-1:] not in (("violation",), ("ask_if",)):
        base = base if isinstance(base, dict) else {}
        parts = {
            key: _merge(base.get(key, _GONE), mine.get(key, _GONE), theirs.get(key, _GONE), (*place, key), clashes)
            for key in mine | theirs
        }
        return {key: part for key, part in parts.items() if part is not _GONE}
    kept, other = (theirs, mine) if mine is _GONE else (mine, theirs)
    name = ", ".join(place[1:] if place[0] == "criteria" else place)
    clashes.append(Clash(name, kept, None if other is _GONE else other))
    return kept


def _order(base: list[str], mine: list[str], theirs: list[str]) -> list[str]:
    order, other = (list(mine), theirs) if is_reordered(base, mine) else (list(theirs), mine)
    for position, key in enumerate(other):
        if key not in order:
            order.insert(order.index(other[position - 1]) + 1 if position else 0, key)
    return order
