"""Dotted paths, such as `inputs.text` or `choices.0.message`, into nested values and the literals that cells hold."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.spelling import MAX_NESTING, key

MISSING: Any = object()
_OFFERED_DEPTH, _OFFERED_PATHS = 8, 200


def value_at(value: Any, path: str, depth: int = 0) -> Any:
    """MISSING where the path leads nowhere. A key may itself hold dots, and -1 is a list's last item."""
    if isinstance(value, dict) and path in value:
        return value[path]
    inner, steps = decoded(value), path.split(".")
    if not isinstance(inner, dict | list) or depth > MAX_NESTING:
        return MISSING
    for taken in range(len(steps), 0, -1):
        if (child := _child(inner, ".".join(steps[:taken]))) is not MISSING:
            return child if taken == len(steps) else value_at(child, ".".join(steps[taken:]), depth + 1)
    return MISSING


def _child(parent: dict[str, Any] | list[Any], name: str) -> Any:
    if isinstance(parent, list):
        is_index = len(name) < 10 and name.removeprefix("-").isdecimal()
        return parent[int(name)] if is_index and -len(parent) <= int(name) < len(parent) else MISSING
    if name in parent:
        return parent[name]
    return next((value for own, value in parent.items() if key(name) and key(str(own)) == key(name)), MISSING)


def flattened(fields: dict[str, Any]) -> dict[str, Any]:
    """The record's own values, and after each the paths into it. Of a list, only the first item is entered."""
    found, room = dict[str, Any](), _OFFERED_PATHS
    for name, value in fields.items():
        inner = dict(islice(_paths(name, value, 1), room))
        found |= {name: value} | inner
        room -= len(inner)
    return found


def _paths(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if depth <= _OFFERED_DEPTH and isinstance(inner := decoded(value), dict | list):
        for name, child in inner.items() if isinstance(inner, dict) else enumerate(inner[:1]):
            yield f"{path}.{name}", child
            yield from _paths(f"{path}.{name}", child, depth + 1)
