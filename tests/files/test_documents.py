import json
import os
from typing import Any

import pytest
from pydantic import Field

from annotate.files import documents
from annotate.files.documents import Schema, parse_document
from annotate.refusals import BadFile


class Anything(Schema):
    content: Any = None


class Whereabouts(Anything):
    process: int = Field(default_factory=os.getpid)


def test_a_large_document_is_parsed_in_another_process():
    small, large = (parse_document(json.dumps({"content": "a" * size}), Whereabouts, "a") for size in (9, 300_000))
    assert (small.process == os.getpid() != large.process, len(large.content)) == (True, 300_000)


def nine_levels(repeat):
    levels = (f"  l{n}: &l{n} {repeat(', '.join([f'*l{n - 1}'] * 9))}\n" for n in range(1, 10))
    return "content:\n  l0: &l0 {a: b}\n" + "".join(levels)


@pytest.mark.parametrize(
    "text",
    [
        nine_levels(lambda aliases: f"[{aliases}]"),
        nine_levels(lambda aliases: f"{{<<: [{aliases}]}}"),
        "content: &itself [*itself]",
        f"content: [&long {'a' * 20_000}{', *long' * 500}]",
        json.dumps({"content": [0] * documents.MAX_VALUES}),
    ],
    ids=["aliases", "merges", "circle", "long text", "json"],
)
def test_a_document_that_stands_for_too_much_is_refused(text):
    with pytest.raises(BadFile, match="over 250,000 keys and values or 10 MB"):
        parse_document(text, Anything, "It")


def test_typed_text_has_the_same_limit_as_a_file():
    with pytest.raises(BadFile, match="it is over 10 MB"):
        parse_document("a" * 10_000_001, Anything, "It")


def test_ordinary_aliases_and_merges_are_read():
    content = parse_document("content: [&a {x: 1, y: 2.5}, *a, {<<: *a, x: 3}]", Anything, "It").content
    assert content == [{"x": 1, "y": 2.5}, {"x": 1, "y": 2.5}, {"x": 3, "y": 2.5}]


@pytest.mark.parametrize("value", ["!!int 1:1:1", "!!bool perhaps", "!!timestamp soon", "!!int [1]", "[" * 500])
def test_a_value_that_cannot_be_built_is_refused(value):
    with pytest.raises(BadFile, match="not valid YAML"):
        parse_document(f"content: {value}", Anything, "It")


@pytest.mark.parametrize("form", ["key{}: 1\n", '"key{}": 1,\n'])
def test_many_unknown_keys_get_their_lines_from_one_reading(form, monkeypatch):
    readings, read = [], documents._Loader.get_single_node
    monkeypatch.setattr(documents._Loader, "get_single_node", lambda loader: readings.append(1) or read(loader))
    text = "".join(map(form.format, range(500)))
    with pytest.raises(BadFile, match="and 480 more") as refused:
        parse_document(f'{{{text}"content": 1}}' if '"' in form else text, Anything, "It")
    assert (refused.value.problems[41].line, len(readings)) == (42, 1)
