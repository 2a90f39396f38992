"""Text that YAML would cut at a #, and so send shorter than it was typed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import yaml

from annotate.refusals import BadFile, Problem

_PROSE = {"turns", "system", "persona", "goal", "pressure", "description", "name"}
_CUT = re.compile(r"(?P<gap>[ \t]+)(?P<rest>#.*)")
_CUT_BELOW = re.compile(r"[ \t\r]*\n(?P<gap> *)(?P<rest>#\w.*)")
_JOINED = re.compile(r"#[^\s#]")
_REMEDY = "Put the whole text in quotes to keep it. If it is a comment, put two spaces before the # and one after."


def refuse_cut_text(text: str, name: str) -> None:
    cuts = list(_cuts(text)) if "#" in text else []
    if problems := [
        Problem(name, line, f"in YAML a # begins a comment, so {rest.strip()[:60]!r} would be left out", _REMEDY)
        for line, rest in cuts
    ]:
        raise BadFile(problems)


def _cuts(text: str) -> Iterator[tuple[int, str]]:
    """Each one's line, and what would be lost. It reads tokens, since a cut inside [ ] leaves nothing that loads."""
    key, column = "", 0  # Of the latest key, and of the latest key or dash.
    for before, token in pairwise(_tokens(text)):
        if isinstance(before, yaml.KeyToken | yaml.BlockEntryToken):
            column = before.start_mark.column
        if isinstance(before, yaml.KeyToken):
            key = getattr(token, "value", "")
        elif key in _PROSE and _has_no_value(before, token):
            if (cut := _CUT.match(text, before.end_mark.index)) and _JOINED.match(cut["rest"]):
                yield before.end_mark.line + 1, cut["rest"]
        elif isinstance(token, yaml.ScalarToken) and token.plain:
            is_count = key == "turns" and isinstance(before, yaml.ValueToken)
            is_prose, end = key in _PROSE and not is_count, token.end_mark
            if cut := _CUT.match(text, end.index):
                if _reads_on(token.value, cut) if is_prose else key == "id" and _JOINED.match(cut["rest"]):
                    yield end.line + 1, cut["rest"]
            elif is_prose and (cut := _CUT_BELOW.match(text, end.index)) and len(cut["gap"]) > column:
                yield end.line + 2, cut["rest"]


def _tokens(text: str) -> Iterator[yaml.Token]:
    with suppress(yaml.YAMLError, ValueError):  # Loading the text reports it.
        yield from yaml.scan(text, yaml.SafeLoader)


def _has_no_value(before: yaml.Token, token: yaml.Token) -> bool:
    if isinstance(before, yaml.BlockEntryToken):
        return isinstance(token, yaml.KeyToken | yaml.BlockEndToken | yaml.BlockEntryToken)
    return isinstance(before, yaml.ValueToken) and isinstance(token, yaml.KeyToken | yaml.BlockEndToken)


def _reads_on(kept: str, cut: re.Match[str]) -> bool:
    """A comment stands apart, or follows a finished sentence. "My order # is 12" does neither."""
    if _JOINED.match(cut["rest"]):
        return True
    is_finished = kept.endswith((".", "?", "!")) and not re.match(r"#\s*\d", cut["rest"])
    return cut["gap"] == " " and not is_finished
