import pytest

from annotate.files import literals
from annotate.files.json_rows import decoded


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('"{\\"a\\": 1}"', {"a": 1}),
        ("[{'text': \"It's late\", 'seen': True, 'by': None}]", [{"text": "It's late", "seen": True, "by": None}]),
        ("{'score': np.float64(-0.5), 'other': nan, 3: (1, 2)}", {"score": -0.5, "other": None, "3": [1, 2]}),
        ("[{'a': 'x y'}\n {'a': array(['z'], dtype=object)}]", [{"a": "x y"}, {"a": ["z"]}]),
        ("['Hello' 'Good day']", ["Hello", "Good day"]),
        ("[ 1. -2.5]", [1, -2.5]),
        ("[HumanMessage(content='Hi', id=None)]", [{"type": "human", "content": "Hi", "id": None}]),
        ("['a\\x00\\ud800']", ["a\ufffd"]),
    ],
)
def test_a_cell_gives_the_value_that_json_python_or_numpy_printed(cell, value):
    assert decoded(cell) == value


@pytest.mark.parametrize(
    "cell",
    ["[image]", "[1] and [2]", "[1] [2]", "[1 2 ... 9]", "{'a': print('x')}", "{**{}}", "['cut", "[" * 9_000 + "']"],
    ids=lambda cell: cell[:20],
)
def test_text_that_only_looks_like_a_literal_stays_text(cell):
    assert decoded(cell) == cell


def test_a_literal_of_too_many_values_is_not_parsed(monkeypatch):
    monkeypatch.setattr(literals, "MAX_TOKENS", 10)
    assert decoded(cell := str(["a"] * 20)) == cell
