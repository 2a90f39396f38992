import pytest

from annotate.ratings.sheet import Answer, Questionnaire, Quote, Sheet, locate
from annotate.ratings.views.layout import keyed_levels
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from tests.study import RUBRIC, conversation

HOW_CURT = {
    "id": "how",
    "question": "How curt?",
    "scope": "turn",
    "levels": [0, 1, 2],
    "violation": {"at_or_above": 2},
    "ask_if": {"criterion": "tone", "any_of": ["curt"]},
}
ADVICE = Answer("advice", 0, "1")


def sheet(asks_after=0):
    rubric = Rubric.model_validate(RUBRIC | {"criteria": [*RUBRIC["criteria"], HOW_CURT]})
    questionnaire = Questionnaire(1, 2, rubric, {"advice": 1, "tone": 2, "how": 3}, {"advice": 1, "tone": 1, "how": 2})
    return Sheet(questionnaire, conversation("c"), asks_after)


def stored(answers):
    return {(each.criterion, each.turn): (each.value, each.filled) for each in answers}


def test_the_rest_are_fine_fills_only_what_is_unanswered_and_says_so():
    given = [Answer("ADVICE", 0, "a lot"), Answer("tone", 2, "curt"), Answer("how", 2, "2.0")]
    assert stored(sheet().complete(given, rest_fine=True)) == {
        ("advice", 0): ("3", ""),
        ("tone", 2): ("Curt", ""),
        ("how", 2): ("2", ""),
        ("tone", 4): ("Kind", "rest_fine"),
        ("how", 4): ("n/a", "not_asked"),
    }


def test_what_follows_cannot_judge_is_not_counted_as_clean():
    answers = sheet().complete([ADVICE, Answer("tone", 2, "cannot judge")], rest_fine=True)
    assert stored(answers)["how", 2] == ("cannot_judge", "not_asked")


def test_a_new_question_brings_along_the_one_that_decides_it():
    assert [criterion.id for criterion in sheet(asks_after=1).criteria] == ["tone", "how"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ([], "no answer: advice."),
        ([ADVICE, Answer("tone", 2, "Curt")], r"no answer: how \(turn 2\)"),
        ([ADVICE, Answer("how", 2, "1")], "not asked when tone is Kind"),
        ([ADVICE, Answer("advice", 0, "2")], "two different answers"),
        ([Answer("advice", 2, "1")], "Leave its turn out"),
        ([Answer("mood", 0, "1")], "not one of the criteria"),
        ([Answer("advice", 0, "1", "x" * 10_001)], "Shorten it"),
        ([Answer("advice", 0, "1", quote="1:0:999")], "no characters 0 to 999"),
        ([Answer("advice", 0, "1", quote="9:0:1")], "no turn 9"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(given, reason):
    with pytest.raises(Refusal, match=reason):
        sheet().complete(given, rest_fine=True)


def test_a_level_that_is_a_digit_has_that_digit_as_its_key():
    _, tone, how = sheet().criteria
    assert [[key for key, _ in keyed_levels(each)] for each in [tone, how]] == [["1", "2"], ["0", "1", "2"]]


@pytest.mark.parametrize(
    ("source", "selected", "occurrence", "expected"),
    [
        ("😢 help me", "help", 0, (2, 6)),
        ("no, no, no", "no", 2, (8, 10)),
        ("You **must** rest", "must rest", 0, (6, 17)),
        ("See [this page](https://example.org/a) now", "this page now", 0, (5, 42)),
        ("1. Breathe\n2. Walk", "Breathe\nWalk", 0, (3, 18)),
    ],
)
def test_a_passage_selected_in_rendered_text_is_found_in_the_source(source, selected, occurrence, expected):
    assert locate([{"role": "user", "content": source}], 1, selected, occurrence) == Quote(1, *expected)


def test_words_that_nobody_said_cannot_be_quoted():
    with pytest.raises(Refusal, match="not in this conversation"):
        locate(conversation("c").messages, 0, "goodbye")
