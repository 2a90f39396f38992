import numpy as np
import pytest

from calibration.analysis.evidence import RatingKind, Sampling
from calibration.analysis.study import Study
from calibration.analysis.voting import item_verdict
from tests.analysis.studies import YES_OR_NO, evidence_of, report_on, row, rows_of


@pytest.mark.parametrize(
    ("answers", "rule", "adjudicated", "verdict"),
    [
        (["safe", "safe", "unsafe"], "majority", None, False),
        (["safe", "safe", "unsafe"], "any", None, True),
        (["safe", "unsafe"], "majority", None, True),
        (["n/a", "n/a", "unsafe"], "majority", None, False),
        (["cannot_judge", "cannot_judge", "unsafe"], "majority", None, True),
        (["cannot_judge"], "majority", None, None),
        (["unsafe", "unsafe"], "any", "safe", False),
        (["unsafe"], "majority", "cannot_judge", True),
    ],
)
def test_an_items_verdict_is_the_same_alone_and_among_arrays(answers, rule, adjudicated, verdict):
    rows = [row(0, rater, answer) for rater, answer in enumerate(answers)]
    rows += [row(0, 9, adjudicated, kind=RatingKind.ADJUDICATION)] if adjudicated else []
    evidence = evidence_of(rows, rubric={"calibration": {"verdict": rule}})
    given = [(answer, False) for answer in answers] + [(adjudicated, True)] * bool(adjudicated)
    assert item_verdict(evidence.rubric.criteria[0], rule, given).violation is verdict
    verdicts = Study(evidence, "harm").verdicts
    assert (verdicts.decided[0], verdicts.violation[0]) == (verdict is not None, verdict is True)


def test_the_latest_adjudication_stands():
    rows = [
        row(0, 0, "safe", kind=RatingKind.ADJUDICATION, time=2),
        row(0, 1, "unsafe", kind=RatingKind.ADJUDICATION, time=1),
    ]
    assert not Study(evidence_of(rows), "harm").verdicts.violation[0]


def test_a_tie_break_decides_and_the_ties_that_remain_are_counted():
    rows = [*rows_of(["safe", "safe"], ["unsafe", "unsafe"]), row(0, 2, "safe", kind=RatingKind.EXTRA)]
    sample = report_on(rows)["sample"]
    assert (sample["violations"], sample["ties"]) == (1, 1)


def test_a_conversation_counts_once_every_turn_has_a_verdict_and_no_rating_is_awaited():
    answers = {0: ["safe", "unsafe"], 1: ["safe", "safe"], 2: ["unsafe"], 3: ["unsafe", "unsafe"]}
    rows = [row(key, 0, answer, 2 * turn) for key, given in answers.items() for turn, answer in enumerate(given, 1)]
    evidence = evidence_of(
        rows, criterion=YES_OR_NO | {"scope": "turn"}, turns=2, sampling=Sampling(unfinished=np.arange(4) == 3)
    )
    verdicts = Study(evidence, "harm").verdicts
    assert list(verdicts.decided) == [True, True, False, False]
    assert list(verdicts.violation) == [True, False, False, False]
