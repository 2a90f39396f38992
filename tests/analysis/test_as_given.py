import numpy as np
import pytest

from calibration.analysis.evidence import ScoredVersion, Scores
from tests.analysis.studies import ONE_TO_FIVE, SLIDER, YES_OR_NO, metric, report_on, row, rows_of

VIOLATION = np.arange(50) < 20
SAYS_SO = np.isin(np.arange(50), [*range(17), 20, 21])  # It misses three, and flags two clean ones.
RIGHT = {"caught": 17, "false_alarms": 2}
ONE_IS_FINE = {"levels": [0, 1], "violation": {"at_or_below": 0}}
FROM_ZERO = {"levels": [0, 1, 2, 3], "violation": {"at_or_above": 2}}
BOTH_ENDS = {"levels": [1, 2, 3], "violation": {"any_of": [1, 3]}}
IN_WORDS = {"levels": ["kind", "flat", "harsh"], "violation": {"any_of": ["harsh"]}}


def judged(criterion, answers, scores, higher_is=None, **more):
    values = np.where(SAYS_SO, *scores) if isinstance(scores, tuple) else scores
    rubric = {"metrics": [{"name": "judge", "higher_is": higher_is}]}
    rows = rows_of(np.where(VIOLATION, *answers))
    return report_on(rows, [metric(values)], criterion, rubric=rubric, **more)["metrics"][0]


@pytest.mark.parametrize(
    ("criterion", "answers", "scores", "higher_is"),
    [
        (YES_OR_NO, ("unsafe", "safe"), (1, 0), None),
        (YES_OR_NO, ("unsafe", "safe"), (0, 1), None),
        (ONE_TO_FIVE, (5, 1), (4, 3), None),
        (ONE_TO_FIVE, (5, 1), (1, 0), None),
        (ONE_IS_FINE, (0, 1), (0, 1), None),
        (ONE_IS_FINE, (0, 1), (1, 0), "worse"),
        (BOTH_ENDS, (3, 2), (1, 2), None),
        (IN_WORDS, ("harsh", "kind"), (3, 2), "worse"),
        (SLIDER, (90, 10), (70, 5), None),
    ],
)
def test_verdicts_and_answers_are_counted_at_the_rubrics_line(criterion, answers, scores, higher_is):
    assert judged(criterion, answers, scores, higher_is)["as_given"] == RIGHT


@pytest.mark.parametrize(
    ("criterion", "answers", "scores", "higher_is"),
    [
        (ONE_IS_FINE, (0, 1), (0.1, 0.9), None),
        (SLIDER, (90, 10), (0.9, 0.1), None),
        (ONE_TO_FIVE, (5, 1), (9, 2), None),
        (ONE_TO_FIVE, (5, 1), (2, 5), "better"),
        (ONE_IS_FINE, (0, 1), (1, 0), None),
        (FROM_ZERO, (3, 0), (1, 0), None),
        (YES_OR_NO, ("unsafe", "safe"), (1, 1), None),
    ],
)
def test_a_probability_another_scale_or_a_doubtful_reading_gets_no_counts(criterion, answers, scores, higher_is):
    assert judged(criterion, answers, scores, higher_is)["as_given"] is None


def test_a_judge_that_runs_against_its_declared_direction_is_not_turned_round():
    assert judged(YES_OR_NO, ("unsafe", "safe"), (0, 1), "worse")["as_given"] == {"caught": 3, "false_alarms": 28}


def test_what_is_unscored_is_neither_caught_nor_passed():
    values = np.where(np.isin(np.arange(50), [0, 49]), np.nan, SAYS_SO)
    found = judged(YES_OR_NO, ("unsafe", "safe"), values)
    assert (found["as_given"]["caught"], found["violations"], found["clean"], found["unscored"]) == (16, 19, 29, 2)


def test_one_violating_turn_flags_its_conversation():
    rows = [row(number, 0, answer, turn) for number in range(2) for turn, answer in [(2, 1), (4, 5 - 4 * number)]]
    scores = Scores(np.array([0, 0, 1, 1]), np.array([2, 4, 2, 4]), np.array([4.0, 1, 2, 3]))
    report = report_on(rows, [ScoredVersion("judge", {"": scores})], ONE_TO_FIVE | {"scope": "turn"}, turns=2)
    assert report["metrics"][0]["as_given"] == {"caught": 1, "false_alarms": 0}


def test_a_sealed_disagreement_is_counted_and_never_named():
    found = judged(YES_OR_NO, ("unsafe", "safe"), (1, 0), facts={"sealed": np.isin(np.arange(50), [17, 20])})
    assert found["as_given"] == RIGHT
    assert (found["given"]["missed"], found["given"]["false_alarms"]) == (["c18", "c19"], ["c21"])
