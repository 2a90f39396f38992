"""Changing one part of a scenario file, and leaving the rest of it as it was written."""

import json
from collections.abc import Callable
from contextlib import suppress
from textwrap import indent
from typing import Any

import yaml

from annotate.files.documents import parse_document
from annotate.refusals import BadFile
from annotate.rubrics.schema import as_yaml
from calibration.scenarios.schema import Scenario, ScenarioSet


def written(scenarios: ScenarioSet) -> str:
    document = scenarios.model_dump(exclude_defaults=True)
    return text if _reads_as(text := as_yaml(document), scenarios) else json.dumps(document, indent=2)


def with_scenario(text: str, parsed: ScenarioSet, position: int, scenario: Scenario | None) -> str:
    """A position past the end adds the scenario, and None removes the one that is there."""
    new = [scenario] if scenario else []

    def splice(parts: dict[str, Any]) -> str:
        _, listed = parts["scenarios"]
        start, end = _lines(text, listed.value[min(position, len(listed.value) - 1)])
        block = as_yaml([scenario.model_dump(exclude_defaults=True)]) if scenario else ""
        before = text[:start] if position < len(listed.value) else text[:end].removesuffix("\n") + "\n"
        return before + indent(block, " " * listed.start_mark.column) + text[end:]

    scenarios = [*parsed.scenarios[:position], *new, *parsed.scenarios[position + 1 :]]
    return _spliced(text, splice, parsed.model_copy(update={"scenarios": scenarios}))


def with_system(text: str, parsed: ScenarioSet, system: str) -> str:
    def splice(parts: dict[str, Any]) -> str:
        key, value = parts.get("system") or (parts["scenarios"][0], None)
        start = _lines(text, key)[0]
        return text[:start] + as_yaml({"system": system}) + text[_lines(text, value)[1] if value else start :]

    return text if system == parsed.system else _spliced(text, splice, parsed.model_copy(update={"system": system}))


def _spliced(text: str, splice: Callable[[dict[str, Any]], str], wanted: ScenarioSet) -> str:
    """A file that cannot be changed line by line, such as one with aliases, is written anew."""
    with suppress(yaml.YAMLError, KeyError):
        root = yaml.compose(text, yaml.SafeLoader)
        parts = {key.value: (key, value) for key, value in (root.value if root else [])}
        if _reads_as(changed := splice(parts), wanted):
            return changed
    return written(wanted)


def _lines(text: str, node: Any) -> tuple[int, int]:
    """Where the node's first line begins and its last one ends. A block's own end lies past the comments after it."""
    start = node.start_mark.index - node.start_mark.column
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return start, text.find("\n", node.end_mark.index - 1) + 1 or len(text)


def _reads_as(text: str, wanted: ScenarioSet) -> bool:
    try:
        return parse_document(text, ScenarioSet, "").model_dump() == wanted.model_dump()
    except BadFile:
        return False
