"""Small YAML or JSON documents, checked against a schema, with errors that name the line."""

import difflib
import json
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from annotate.files.capped import is_capped, read_capped
from annotate.files.encoding import guess_encoding
from annotate.files.spelling import Unreadable
from annotate.refusals import BadFile, Problem

SchemaT = TypeVar("SchemaT", bound=BaseModel)

MAX_DOCUMENT_BYTES = 10_000_000
MAX_VALUES = 250_000  # Keys included. Both limits hold with every alias written out.
_PROBLEMS_KEPT = 100
_LARGE = 200_000  # Characters. More can take seconds to parse, which would slow a server's every other request.
_LINE_START = re.compile(r"^[ \xa0-]*(?:\w+:[ \xa0]*)?", re.MULTILINE)


class Schema(BaseModel):
    """A part of a document. A key that it does not know is a mistake, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in islice((key for key in given if key not in known), _PROBLEMS_KEPT):
                if close := difflib.get_close_matches(str(key)[:100], known, n=1):
                    raise ValueError(f"{key!r} is not a known key. Did you mean {close[0]!r}?")
        return given

    @classmethod
    def check_source(cls, text: str, name: str) -> None:
        """For faults that only the text shows, since loading it loses them. Raises BadFile."""


def read_document(path: Path, schema: type[SchemaT], name: str | None = None) -> SchemaT:
    name = name or str(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise _too_long(name)
        # A pipe cannot be read twice.
        encoding, doubtful = guess_encoding(path) if path.is_file() else ("utf-8", "")
        if doubtful:
            raise BadFile.at(name, None, "it is not UTF-8, and its encoding is uncertain", "Save it as UTF-8.")
        text = content.decode(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise BadFile.at(name, None, f"it cannot be read ({error.strerror})", "Check the path.") from error
    except (UnicodeError, Unreadable) as error:
        raise BadFile.at(name, None, "it is not text in one encoding", "Save it as YAML or JSON, in UTF-8.") from error
    return parse_document(text, schema, name)


def parse_document(text: str, schema: type[SchemaT], name: str) -> SchemaT:
    if len(text) > MAX_DOCUMENT_BYTES:
        raise _too_long(name)
    if len(text) > _LARGE and not is_capped():
        return read_capped(name, len(text), parse_document, text, schema, name)
    text, check_source = _as_meant(text), (schema if issubclass(schema, Schema) else Schema).check_source
    content, root = _load(text, name, check_source)
    if not isinstance(content, dict):
        raise BadFile.at(name, 1, "it holds no keys and values", "Check that this is the right file.")
    check_source(text, name)
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        details, root = error.errors(include_url=False)[:_PROBLEMS_KEPT], root or _nodes_of_json(text)
        raise BadFile((_problem(detail, root, name) for detail in details), error.error_count()) from error


def _too_long(name: str) -> BadFile:
    return BadFile.at(name, None, "it is over 10 MB", "Check that this is the right file.")


def _as_meant(text: str) -> str:
    """Undoes what copying from a web page or a chat adds, and keeps every line's number."""
    text = re.sub(r"\A(\s*+)```\w*+(.*\n)```\s*+\Z", r"\1\2", text, flags=re.DOTALL)
    return _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text) if "\xa0" in text else text


def _load(text: str, name: str, check_source: Callable[[str, str], None]) -> tuple[Any, yaml.Node | None]:
    """The content, and for YAML its nodes, which know their lines."""
    try:
        try:
            return _load_json(text), None
        except json.JSONDecodeError:
            root = (loader := _Loader(text)).get_single_node()
            return root and loader.construct_document(root), root
    except _TooLarge as error:
        cause = f"it holds over {MAX_VALUES:,} keys and values or 10 MB of text, counting all that its aliases repeat"
        raise BadFile.at(name, error.line, cause, "Split it, or use fewer aliases.") from error
    except yaml.MarkedYAMLError as error:
        if error.problem_mark:  # It may know the cause. What lies beyond has not been held to the limits.
            check_source(text[: error.problem_mark.index + 1], name)
        line = error.problem_mark.line + 1 if error.problem_mark else None
        remedy = "Check the indentation, and quote text that holds a colon."
        raise BadFile.at(name, line, f"this is not valid YAML or JSON: {error.problem}", remedy) from error
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise BadFile.at(name, None, "this is not valid YAML or JSON", "Check that this is the right file.") from error


def _load_json(text: str) -> Any:
    values = [json.loads(text)]
    for value in values:  # It grows as it is walked.
        values += [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
        if len(values) > MAX_VALUES:
            raise _TooLarge
    return values[0]


def _nodes_of_json(text: str) -> yaml.Node | None:
    try:
        return yaml.compose(text, _Loader)
    except (yaml.YAMLError, RecursionError, _TooLarge):
        return None  # JSON indented with tabs is not YAML.


def _problem(detail: ErrorDetails, root: yaml.Node | None, name: str) -> Problem:
    place = ".".join(str(step + 1 if isinstance(step, int) else step)[:100] for step in detail["loc"])
    line = _line_of(detail["loc"], root)
    if detail["type"] == "missing":
        return Problem(name, line, f"{place} is missing", "Add it.")
    if detail["type"] == "extra_forbidden":
        return Problem(name, line, f"{place} is not a known key", "Remove it, or correct its spelling.")
    cause, _, remedy = detail["msg"].removeprefix("Value error, ").partition(". ")
    return Problem(name, line, f"{place}: {cause}" if place else cause, remedy or "Correct the value.")


def _line_of(steps: Sequence[int | str], node: yaml.Node | None) -> int | None:
    for step in steps:
        if isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == step), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
    return node.start_mark.line + 1 if node else None


class _TooLarge(Exception):
    def __init__(self, line: int | None = None) -> None:
        self.line = line


class _Loader(yaml.SafeLoader):
    """YAML in which Yes, Off, 007 and 1:30 stay the text that was typed. Schemas read booleans from that text."""

    yaml_implicit_resolvers = {}

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._values = self._characters = 0
        self._anchored: dict[str | None, tuple[int, int]] = {}  # The values and characters that each anchor stands for.

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        """Counts an alias as all that it stands for, since whatever reads the content will walk it so."""
        event, values, characters = self.peek_event(), self._values, self._characters
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            more = self._anchored.get(event.anchor, (MAX_VALUES + 1, 0))  # Inside its own anchor, it has no end.
        else:
            more = 1, len(event.value) if isinstance(event, yaml.ScalarEvent) else 0
        self._values, self._characters = self._values + more[0], self._characters + more[1]
        if self._values > MAX_VALUES or self._characters > MAX_DOCUMENT_BYTES:
            raise _TooLarge(event.start_mark.line + 1)
        self._anchored[event.anchor] = self._values - values, self._characters - characters
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# The usual readers of numbers also take base 60, in time that grows with the square of the length.
_Loader.add_constructor("tag:yaml.org,2002:int", lambda loader, node: int(node.value))
_Loader.add_constructor("tag:yaml.org,2002:float", lambda loader, node: float(node.value))
for _tag, _pattern, _first in [
    ("null", r"~|null|", ["~", "n", ""]),
    ("int", r"[-+]?(0|[1-9][0-9]*)", "-+0123456789"),
    ("float", r"[-+]?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?", "-+.0123456789"),
    ("merge", r"<<", "<"),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"^(?:{_pattern})$"), list(_first))
