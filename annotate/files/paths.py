"""Dotted paths, such as `inputs.text` or `choices.0.message`, into nested values and the literals that cells hold."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.spelling import MAX_NESTING, key, label

MISSING: Any = object()
_OFFERED_DEPTH, _OFFERED_PATHS = 8, 200
_NAMED_BY = ("name", "key", "metric", "metric_name", "criterion", "question", "question_id", "field")
_NO_NAME = {
    "id",
    "type",
    "text",
    "message",
    "response",
    "output",
    "value",
    "answer",
    "label",
    "rating",
    "score",
    "reason",
}
_NO_ANSWER = ("role", "content", "arguments", "input", "args")  # A message or a tool call may have a name too.


def value_at(value: Any, path: str, depth: int = 0) -> Any:
    """MISSING where it leads nowhere. A key may hold dots, -1 is a list's last item, and * joins its items' texts."""
    if isinstance(value, dict) and path in value:
        return value[path]
    inner, steps = decoded(value), path.split(".")
    if not isinstance(inner, dict | list) or depth > MAX_NESTING:
        return MISSING
    if steps[0] == "*" and isinstance(inner, list):
        found = (value_at(item, ".".join(steps[1:]), depth + 1) if steps[1:] else item for item in inner)
        return "\n\n".join(text for text in found if isinstance(text, str) and text) or MISSING
    for taken in range(steps.index("*") if "*" in steps else len(steps), 0, -1):
        if (child := _child(inner, ".".join(steps[:taken]))) is not MISSING:
            return child if taken == len(steps) else value_at(child, ".".join(steps[taken:]), depth + 1)
    return MISSING


def _child(parent: dict[str, Any] | list[Any], name: str) -> Any:
    if isinstance(parent, list):
        is_index = len(name) < 10 and name.removeprefix("-").isdecimal()
        if is_index:
            return parent[int(name)] if -len(parent) <= int(name) < len(parent) else MISSING
        named = [item for item in parent if _name_of(item) == name]
        return named[0] if len(named) == 1 else MISSING
    if name in parent:
        return parent[name]
    return next((value for own, value in parent.items() if key(name) and key(str(own)) == key(name)), MISSING)


def _name_of(item: Any) -> str:
    """What one of a list's scores or answers is about, as in {"name": "tone", "value": 2}."""
    if not isinstance(item, dict) or len(item) < 2 or not item.keys().isdisjoint(_NO_ANSWER):
        return ""
    texts = [name for name, value in item.items() if isinstance(value, str)]
    is_lone_word = len(texts) == 1 and item[texts[0]].isidentifier() and key(texts[0]) not in _NO_NAME
    given = next((item[name] for name in (*_NAMED_BY, *texts * is_lone_word) if item.get(name)), "")
    name = label(given.get("ref") or given.get("name") or given.get("id") if isinstance(given, dict) else given)
    return "" if name.removeprefix("-").isdecimal() or len(name) > 100 else name


def names_along(fields: dict[str, Any], path: str) -> str:
    """The path with each place in a list replaced by the name of the item that is there, if it has one."""
    steps = path.split(".")
    items = (value_at(fields, ".".join(steps[: at + 1])) for at in range(len(steps)))
    return ".".join(
        (step.removeprefix("-").isdecimal() and _name_of(item)) or step for step, item in zip(steps, items, strict=True)
    )


def flattened(fields: dict[str, Any]) -> dict[str, Any]:
    """The record's own values, and after each the paths into it. Of a list, the named items or else the first."""
    found, room = dict[str, Any](), _OFFERED_PATHS
    for name, value in fields.items():
        inner = dict(islice(_paths(name, value, 1), room))
        found |= {name: value} | inner
        room -= len(inner)
    return found


def _paths(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if depth <= _OFFERED_DEPTH and isinstance(inner := decoded(value), dict | list):
        if isinstance(inner, list):
            named = {_name_of(item): item for item in inner[:_OFFERED_PATHS]}
            inner = named if len(named) == len(inner) and "" not in named else dict(enumerate(inner[:1]))
        for name, child in inner.items():
            if isinstance(child, str) and depth > 1 and name not in _NO_NAME and path.endswith(f".{child}"):
                continue
            yield f"{path}.{name}", child
            yield from _paths(f"{path}.{name}", child, depth + 1)
