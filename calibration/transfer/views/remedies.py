"""A remedy on a page. For a command's option, a page has a button that applies it, or a link to a field."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from annotate.files.options import FIELDS, take_mapping
from calibration.transfer.imports.findings import ImportOptions

_OPTIONS = r"\((--(?:[^()]|\([^()]*\))*)\)"
_SENTENCE = re.compile(rf"\s*(.+?)(?: {_OPTIONS})?(?:\.(?= |$)|$)", re.DOTALL)
_PLACEHOLDER = re.compile(r"\b(NAME|WORD|VALUE|COLUMN|ID|ROLE|MEANING|CRITERION|SPEAKER|PATH)\b")
_OF_THE_FILE = ("sheet", "encoding")
_PLACES = {
    "column": "file",
    "speaker": "speakers",
    "assistant": "speakers",
    "value": "words",
    "keep": "filters",
    "drop": "filters",
}


class Step(NamedTuple):
    words: str
    fix: str = ""  # Options that can be applied as they stand.
    place: str = ""  # Otherwise the id of what answers it.

    @property
    def is_among_more(self) -> bool:
        """Whether that is folded away until it is needed."""
        return self.place not in ("", "file", "speakers", "id_rater", "id_metric", "id_for_current_rubric")


def without_options(text: str) -> str:
    return re.sub(rf" {_OPTIONS}", "", text)


def steps_of(remedy: str) -> list[Step]:
    steps = []
    for sentence, last in _SENTENCE.findall(remedy):
        named = " ".join([*re.findall(_OPTIONS, sentence), last]).strip()
        words, options = without_options(sentence), _options_in(named)
        if not options:
            steps.append(Step(words))
        elif not _PLACEHOLDER.search(named) and all(
            value and name in (*FIELDS, *_OF_THE_FILE) for name, value in options
        ):
            steps.append(Step(words, fix=named))
        else:
            steps.append(Step(words, place=_PLACES.get(name := options[0][0], f"id_{name.replace('-', '_')}")))
    return steps


def fixed(options: ImportOptions, fix: str) -> ImportOptions:
    given: dict[str, Any] = defaultdict(list)
    for name, value in _options_in(fix):
        given[name] = value if name in ("criterion", "turns", *_OF_THE_FILE) else [*given[name], value]
    of_the_file = {name: given[name][:100] for name in _OF_THE_FILE if name in given}
    return options.model_copy(update={"mapping": options.mapping.updated(take_mapping(given)), **of_the_file})


def _options_in(text: str) -> list[tuple[str, str]]:
    found = re.findall(r"--([\w-]+) ?(.*?)(?=,? --\w|$)", text.replace("\0", ""))
    return [(name, re.sub(r"""^(["'])(.*)\1$""", r"\2", value)) for name, value in found]
