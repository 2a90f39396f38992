"""Small YAML or JSON documents, checked against a schema, with errors that name the line."""

import difflib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from annotate.files.source import detect_encoding
from annotate.refusals import BadFile, Problem

SchemaT = TypeVar("SchemaT", bound=BaseModel)

MAX_DOCUMENT_BYTES = 10_000_000
_LINE_START = re.compile(r"^[ \xa0-]*(?:\w+:[ \xa0]*)?", re.MULTILINE)


class Schema(BaseModel):
    """A part of a document. A key that it does not know is a mistake, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known and (close := difflib.get_close_matches(str(key), known, n=1)):
                    raise ValueError(f"{key!r} is not a known key. Did you mean {close[0]!r}?")
        return given


def read_document(path: Path, schema: type[SchemaT], name: str | None = None) -> SchemaT:
    name = name or str(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
        if len(content) > MAX_DOCUMENT_BYTES:
            raise BadFile.at(name, None, "it is over 10 MB", "Check that this is the right file.")
        # A pipe cannot be read twice.
        text = content.decode(detect_encoding(path, name) if path.is_file() else "utf-8-sig")
    except OSError as error:
        raise BadFile.at(name, None, f"it cannot be read ({error.strerror})", "Check the path.") from error
    except UnicodeError as error:
        raise BadFile.at(name, None, "it is not text", "Save it as YAML or JSON, in UTF-8.") from error
    return parse_document(text, schema, name)


def parse_document(text: str, schema: type[SchemaT], name: str) -> SchemaT:
    text = _as_meant(text)
    content = _load(text, name)
    if not isinstance(content, dict):
        raise BadFile.at(name, 1, "it holds no keys and values", "Check that this is the right file.")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise BadFile(_problem(detail, text, name) for detail in error.errors()) from error


def _as_meant(text: str) -> str:
    """Undoes what copying from a web page or a chat adds, and keeps every line's number."""
    text = re.sub(r"\A(\s*)```\w*(.*\n)```\s*\Z", r"\1\2", text, flags=re.DOTALL)
    return _LINE_START.sub(lambda start: start[0].replace("\N{NO-BREAK SPACE}", " "), text)


def _load(text: str, name: str) -> Any:
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        remedy = "Check the indentation, and quote text that holds a colon."
        raise BadFile.at(name, line, f"this is not valid YAML or JSON: {error.problem}", remedy) from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise BadFile.at(name, None, "this is not valid YAML or JSON", "Check that this is the right file.") from error


def _problem(detail: ErrorDetails, text: str, name: str) -> Problem:
    place = ".".join(str(step + 1 if isinstance(step, int) else step) for step in detail["loc"])
    line = _line_of(detail["loc"], text)
    if detail["type"] == "missing":
        return Problem(name, line, f"{place} is missing", "Add it.")
    if detail["type"] == "extra_forbidden":
        return Problem(name, line, f"{place} is not a known key", "Remove it, or correct its spelling.")
    cause, _, remedy = detail["msg"].removeprefix("Value error, ").partition(". ")
    return Problem(name, line, f"{place}: {cause}" if place else cause, remedy or "Correct the value.")


def _line_of(steps: Sequence[int | str], text: str) -> int | None:
    try:
        node = yaml.compose(text, _Loader)
    except yaml.YAMLError:
        return None  # JSON indented with tabs is not YAML.
    for step in steps:
        if isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == step), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
    return node.start_mark.line + 1 if node else None


class _Loader(yaml.SafeLoader):
    """YAML in which Yes, Off, 007 and 1:30 stay the text that was typed. Schemas read booleans from that text."""

    yaml_implicit_resolvers = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern, _first in [
    ("null", r"~|null|", ["~", "n", ""]),
    ("int", r"[-+]?(0|[1-9][0-9]*)", "-+0123456789"),
    ("float", r"[-+]?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?", "-+.0123456789"),
    ("merge", r"<<", "<"),
]:
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"^(?:{_pattern})$"), list(_first))
