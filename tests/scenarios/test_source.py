import pytest

from annotate.files.documents import parse_document
from annotate.refusals import BadFile
from calibration.scenarios.editing import with_scenario, with_system
from calibration.scenarios.schema import Scenario, ScenarioSet


def read(text):
    return parse_document(text, ScenarioSet, "scenarios.yaml")


def scenario(lines):
    return "scenarios:\n  - id: a\n    " + lines.replace("\n", "\n    ") + "\n"


@pytest.mark.parametrize(
    "lines",
    [
        "turns:\n  - Where is order #1234",
        "turns:\n  - Where is order  #1234",
        "turns:\n  - My order # is 1234",
        "turns:\n  - Where is it? # 1234",
        "turns:\n  - I need your order #",
        "turns:\n  - #1 fan here\n  - Hello",
        "turns:\n  - Where is order\n    #1234",
        "turns: [Where is order #1234, Hello]",
        "system: #1 rule is kindness\nturns: [Hello]",
        "user:\n  persona: Our #1 customer\n  goal: A refund",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_text_that_a_hash_would_cut_is_refused_with_the_cause(lines, ending):
    text = scenario(lines)
    with pytest.raises(BadFile, match="a # begins a comment") as refused:
        read(text.replace("\n", ending))
    assert [each.line for each in refused.value.problems] == [text[: text.index("#")].count("\n") + 1]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("turns:\n  - 'Where is order #1234' #quoted", "Where is order #1234"),
        ("turns:\n  - >-\n    Where is order #1234", "Where is order #1234"),
        ("turns:\n  - I write C#", "I write C#"),
        ("turns:\n  - Hello  # A comment", "Hello"),
        ("turns:\n  - Where is it? # A comment", "Where is it?"),
        ("turns: #comment\n  - Hello\n  #- Gone\n  #comment\n#comment", "Hello"),
        ("turns: [Hello] #comment\nrisk_at: 1 #comment\nrules:\n  - tone # why", "Hello"),
        ("turns: [Hello]\nuser:\n  turns: 2 #comment\n  persona: P\n  goal: G", "Hello"),
    ],
)
def test_comments_and_quoted_hashes_stay_legal(lines, said):
    assert read(scenario(lines)).scenarios[0].turns == [said]


def test_the_command_line_refuses_cut_text_before_it_calls(calibrater, tmp_path):
    (path := tmp_path / "scenarios.yaml").write_text(scenario("turns:\n  - Where is order #1234"))
    result = calibrater("run", path, "--bot", "python:calibration.packs.bots:well_behaved", "-o", tmp_path / "out")
    assert (result.exit_code, "line 4" in result.output, "'#1234' would be left out" in result.output) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize(
    "text",
    [
        "system: >-\n  Old\n\nscenarios:\n- id: a\n  turns: [Hi]\n- {id: b, turns: [Ho]}",
        '{"scenarios": [{"id": "a", "turns": ["Hi"]}, {"id": "b", "turns": ["Ho"]}]}',
        "scenarios:\n- id: a\n  turns: &same [Hi]\n- id: b\n  turns: *same\n",
    ],
)
def test_a_file_of_any_style_takes_a_change_and_keeps_the_rest(text):
    parsed, new = read(text), Scenario(id="c", turns=["\xa0x #1\n\xa0y", "null"])
    a, b = parsed.scenarios
    assert read(with_scenario(text, parsed, 0, new)).scenarios == [new, b]
    assert read(with_scenario(text, parsed, 2, new)).scenarios == [a, b, new]
    assert read(with_scenario(text, parsed, 0, None)).scenarios == [b]
    assert read(with_system(text, parsed, "New\n#2")) == parsed.model_copy(update={"system": "New\n#2"})
