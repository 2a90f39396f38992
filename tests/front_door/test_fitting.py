import json

import numpy as np
import pandas as pd
import pytest

import calibrater
from annotate.ratings.models import Rating
from calibration.transfer.imports.rating_table import KINDS
from tests.study import RUBRIC

ADVICE = {"name": "<i>Care</i>", "criteria": RUBRIC["criteria"][:1], "calibration": {"recall": 0.5}}
SCORES = [float(number) for number in range(80)]
VERDICTS = [[score >= 40] * 2 for score in SCORES]
RATINGS = [
    {"conversation_id": f"c{number}", "rater": rater, "criterion": "advice", "value": 3 if number >= 10 else 1}
    for number in range(20)
    for rater in ("ana", "ben")
]
SCORED = [{"conversation_id": f"c{number}", "metric": "<b>judge", "value": number} for number in range(20)]


def test_every_offered_name_has_a_home():
    assert all(getattr(calibrater, name).__name__ == name for name in dir(calibrater))
    assert not hasattr(calibrater, "Clinet")


def test_a_table_of_ratings_knows_every_stored_kind():
    assert set(Rating.Kind.values) == KINDS


def test_agreement_is_the_same_from_rows_from_raters_lists_and_from_a_dataframe():
    raters = {"1": [1, 2, 3, 1, 2], "2": [1, 2, 2, None, 3]}
    frame = pd.DataFrame(raters | {"conversation_id": list("abcde")})
    rows, lists, table = map(calibrater.agreement, [list(zip(*raters.values(), strict=True)), raters, frame])
    assert rows == lists == table
    assert (rows["items"], "violation_alpha" in rows) == (4, False)
    assert calibrater.agreement([["a", "a"], ["a", "b"], ["b", "b"]], "nominal")["alpha"] == pytest.approx(4 / 9, 1e-5)


def test_row_numbers_are_no_rater_and_an_answer_is_one_however_it_is_spelt():
    frame = pd.DataFrame({"Unnamed: 0": [0, 1, 2], "ana": [True, False, "FALSE"], "ben": [1, "1.0", 0.0]})
    for scale in ("nominal", "ordinal"):
        assert calibrater.agreement(frame.reset_index(), scale)["alpha"] == pytest.approx(4 / 9, 1e-5)


@pytest.mark.parametrize("scale", ["ordinal", "nominal", "interval"])
def test_agreement_with_no_variation_or_overlap_is_undefined(scale):
    found = [calibrater.agreement(table, scale) for table in ([[2, 2], [2, 2]], [[1, None], [np.nan, 2]])]
    assert [(each["alpha"], each["undefined"]) for each in found] == [(None, "no_variation"), (None, "no_overlap")]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (pd.DataFrame(RATINGS), "rater is no rater"),
        ({"ana": {1: 2, 2: 1}, "ben": {2: 1, 1: 2}}, "different indexes"),
        ([["low", "high"]], "Give the levels in order"),
    ],
)
def test_agreement_guesses_neither_a_layout_nor_an_order(table, said):
    with pytest.raises(calibrater.Refusal, match=said):
        calibrater.agreement(table)


@pytest.mark.parametrize(
    ("scores", "verdicts", "more", "reasons"),
    [
        (SCORES, VERDICTS, {"drawn": "random"}, []),
        (SCORES, VERDICTS, {}, ["not_random"]),
        (SCORES[:50], VERDICTS[:50], {"drawn": "random"}, ["too_few_violations"]),
        (np.array(SCORES), np.array(SCORES) >= 40, {"drawn": "random"}, ["low_agreement"]),
        (SCORES, [float(each[0]) for each in VERDICTS], {"drawn": "random", "min_alpha": None}, []),
    ],
)
def test_a_fit_certifies_only_what_a_report_would(scores, verdicts, more, reasons):
    fitted = calibrater.fit_threshold(scores, verdicts, **more)
    assert (fitted["reasons"], fitted["status"] == "certified") == (reasons, not reasons)


def test_nan_on_any_reply_is_unscored_and_nan_is_no_verdict():
    scores, verdicts = [[1, np.nan], *SCORES[1:-1], None], [VERDICTS[0], [np.nan, None], *VERDICTS[2:]]
    fitted = calibrater.fit_threshold(scores, verdicts, drawn="random")
    assert [fitted[name] for name in ("unscored", "violations", "clean")] == [2, 39, 38]
    assert fitted["false_alarm_rate"]["count"] == 1


@pytest.mark.parametrize(
    ("scores", "verdicts", "more", "said"),
    [
        (SCORES, VERDICTS[1:], {}, "scores for 80 conversations, and verdicts for 79"),
        (pd.Series([1, 2]), pd.Series([True, False], index=[1, 0]), {}, "different indexes"),
        ([1, 2], pd.DataFrame({"conversation_id": [7, 7], "ana": [0, 1]}), {}, "7 is the id of several rows"),
        (pd.Series([1, 2], index=["a", "a"]), [0, 1], {}, "a is the id of several rows"),
        (pd.Series([1, 2], index=[[7, 7], [2, 4]]).rename_axis(["id", "turn"]), [0, 1], {}, "7 is the id"),
        ({1, 2}, [0, 1], {}, "A set cannot be read"),
        ([1, 2], [1, 3], {}, "'3' is not an answer"),
        ([1, "high"], [0, 1], {}, "not a number"),
        (SCORES, VERDICTS, {"recal": 0.5}, "Did you mean 'recall'"),
        (SCORES, VERDICTS, {"drawn": True}, "drawn is True"),
    ],
)
def test_a_fit_refuses_what_it_could_misread(scores, verdicts, more, said):
    with pytest.raises(calibrater.Refusal, match=said):
        calibrater.fit_threshold(scores, verdicts, **more)


def test_a_report_is_json_shows_names_as_text_and_gives_thresholds_that_the_gate_reads(tmp_path):
    wide = pd.DataFrame(RATINGS).rename(columns={"value": "advice"}).drop(columns="criterion")
    report = calibrater.calibrate(ADVICE, wide.set_index(["conversation_id", "rater"]), SCORED, drawn="random")
    assert json.loads(json.dumps(report))["standing"]["advice"]["status"] == "certified"
    page = report._repr_html_()
    assert ("&lt;b&gt;judge" in page, "<b>" in page, "<i>" in page) == (True, False, False)
    report.thresholds().save(tmp_path / "thresholds.json")
    thresholds = calibrater.Thresholds.load(tmp_path / "thresholds.json")
    assert [thresholds.check({"<b>judge": score})["advice"] for score in (19, 0, np.nan)] == [
        "flagged",
        "clear",
        "unscored",
    ]


def test_ratings_that_nobody_says_are_random_give_no_thresholds():
    with pytest.raises(calibrater.Refusal, match=r"not_random.*allow_provisional=True"):
        calibrater.calibrate(ADVICE, RATINGS, SCORED).thresholds()


def test_a_question_about_a_table_names_no_option_of_a_command():
    scores = [row | {"value": number / 20 or -1} for number, row in enumerate(SCORED)]
    with pytest.raises(calibrater.BadFile, match=r"accept=\['failure-code'\]") as raised:
        calibrater.calibrate(ADVICE, RATINGS, scores)
    assert "--" not in str(raised.value)


def test_only_the_ratings_that_count_in_a_project_count_here():
    others = [RATINGS[0] | {"value": 3, "kind": "practice"}, RATINGS[2] | {"value": 3, "kind": "adjudication"}]
    rows = [row | {"kind": "rating", "drawn": "targeted" if row["conversation_id"] == "c19" else ""} for row in RATINGS]
    sample = calibrater.calibrate(ADVICE, rows + others, drawn="random")["criteria"][0]["sample"]
    assert [sample[name] for name in ("conversations", "violations", "adjudicated", "targeted")] == [19, 10, 1, 1]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"value": np.nan}, "ratings, line 41: '' is not an answer"),
        ({"criterion": "warmth"}, "no criterion 'warmth'"),
        ({"criterion": "tone", "value": "Kind", "turn": 2}, "pass the transcripts"),
        ({"drawn": "random", "screened": "yes"}, "only a project can allow for"),
    ],
)
def test_a_row_that_cannot_count_is_refused(change, said):
    with pytest.raises(calibrater.BadFile, match=said):
        calibrater.calibrate(RUBRIC, [*RATINGS, RATINGS[0] | {"conversation_id": "new"} | change])
