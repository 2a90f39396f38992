import numpy as np
import pytest

from calibration.analysis import agreement as analysis_agreement
from calibration.analysis.evidence import RatingKind, Sampling
from tests.analysis.studies import ONE_TO_FIVE, SLIDER, report_on, row, rows_of

FIRST, SECOND = [1, 2, 3, 4, 5, 1, 3, 5], [2, 2, 4, 4, 4, 1, 2, 5]


def agreement(rows, criterion=ONE_TO_FIVE, **more):
    return report_on(rows, criterion=criterion, **more)["agreement"]


def test_raters_of_different_items_have_no_overlap():
    found = agreement(rows_of([1, None], [None, 5]))
    assert (found["alpha"], found["interval"], found["undefined"]) == (None, None, "no_overlap")
    assert (found["items"], found["ratings"], found["pairs"]) == (0, 0, [])


@pytest.mark.parametrize("criterion", [ONE_TO_FIVE, SLIDER])
def test_one_answer_to_everything_has_no_variation(criterion):
    found = agreement(rows_of([1] * 9, [1] * 9), criterion)
    assert (found["alpha"], found["undefined"]) == (None, "no_variation")
    assert (found["pairs"][0]["kappa"], found["pairs"][0]["undefined"]) == (None, "no_variation")


def test_ordinal_alpha_uses_the_ordinal_distance():
    assert agreement(rows_of(FIRST, SECOND))["alpha"] == pytest.approx(0.8776, abs=5e-5)


def test_words_are_ordered_by_the_rubric_and_not_the_alphabet():
    words = ["none", "low", "medium", "high", "extreme"]
    rows = rows_of(*([words[value - 1] for value in answers] for answers in (FIRST, SECOND)))
    found = agreement(rows, {"levels": words, "violation": {"at_or_above": "high"}})
    assert found["alpha"] == pytest.approx(0.8776, abs=5e-5)
    assert found["confusion"]["levels"] == words


def test_rows_in_any_order_are_paired_by_item():
    rows = rows_of(FIRST, SECOND, FIRST[::-1])
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    assert report_on(shuffled, criterion=ONE_TO_FIVE) == report_on(rows, criterion=ONE_TO_FIVE)


def test_nineteen_agreed_items_and_one_split_are_explained():
    found = agreement(rows_of([1] * 20, [1] * 19 + [5]))
    assert (found["alpha"], found["raw_agreement"]["value"], found["prevalence"]["value"]) == (0, 0.95, 0.025)
    assert found["gwet"]["value"] > 0.9
    assert found["rare_label_paradox"]


def test_does_not_apply_is_missing_on_the_scale_and_clean_in_the_second_alpha():
    found = agreement(rows_of([1, 5, "n/a", "n/a", "cannot_judge"], [1, 5, 5, 1, 5]))
    assert (found["alpha"], found["items"]) == (1, 2)
    assert found["violation_raw_agreement"]["value"] == 0.75


def test_only_independent_ratings_measure_agreement():
    others = [
        row(0, 2, 5, kind=RatingKind.EXTRA),
        row(1, 3, 5, kind=RatingKind.ADJUDICATION),
        row(2, 0, 1, kind=RatingKind.REPEAT),
    ]
    screened = [row(8, 0, 1), row(8, 1, 5)]
    found = agreement(rows_of(FIRST, SECOND) + others + screened, sampling=Sampling(out_of_agreement=np.arange(9) == 8))
    assert found == agreement(rows_of(FIRST, SECOND))


def test_copying_each_turn_does_not_narrow_the_interval():
    answers = np.random.default_rng(0).integers(1, 6, size=(2, 60))
    copied = [
        row(conversation, rater, answer, turn)
        for conversation, _, rater, answer, *_ in rows_of(*answers)
        for turn in range(1, 9)
    ]
    clustered = agreement(copied, ONE_TO_FIVE | {"scope": "turn"}, turns=8)
    assert np.ptp(clustered["interval"]) == pytest.approx(np.ptp(agreement(rows_of(*answers))["interval"]), rel=0.1)


def test_confusion_names_the_levels_that_split_the_raters():
    confusion = agreement(rows_of([1, 1, 3, 3, 3, 5], [1, 2, 4, 4, 3, 5]))["confusion"]
    assert confusion["most_confused"] == ["3", "4"]
    assert confusion["shares"][2] == [0, 0, 0.5, 0.5, 0]


def test_a_slider_is_confused_in_bands():
    confusion = agreement(rows_of([5, 35.5, 100], [15, 45, 90]), SLIDER)["confusion"]
    assert confusion["most_confused"] == ["20 to 40", "40 to 60"]


def test_the_heat_map_ends_with_the_odd_rater_and_keeps_the_busiest(monkeypatch):
    monkeypatch.setattr(analysis_agreement, "MOST_RATERS", 3)
    heat_map = agreement(rows_of(FIRST[::-1], FIRST, SECOND, [1]))["heat_map"]
    assert (heat_map["raters"][-1], heat_map["raters_left_out"]) == ("r000", 1)


def test_a_rater_who_turns_harsh_halfway_stands_out_and_has_drifted():
    truth = np.tile([1, 1, 1, 5], 30)
    answers = [truth] * 5 + [np.where(np.arange(120) >= 60, 5, truth)]
    rows = [row(item, rater, given[item], time=item) for rater, given in enumerate(answers) for item in range(120)]
    report = report_on(rows, criterion=ONE_TO_FIVE)
    steady, harsh = report["raters"][0], report["raters"][-1]
    assert (harsh["stands_out"], harsh["harshness"]["value"], harsh["alpha_without"]["value"]) == ("harsh", 0.375, 1)
    assert [harsh["drift"][key] for key in ("early", "late", "drifted")] == [0, 0.75, True]
    assert harsh["against_others"]["false_alarm_rate"]["value"] == 0.5
    assert steady["against_others"]["recall"]["value"] == 1
    assert [report["human_ceiling"]["false_alarm_rate"][key] for key in ("count", "of")] == [45, 540]


def test_one_odd_rater_does_not_make_the_others_look_odd():
    truth = np.tile([1, 1, 1, 5], 30)
    answers = [truth, truth, np.where(np.arange(120) >= 60, 5, truth)]
    rows = [row(item, rater, given[item], time=item) for rater, given in enumerate(answers) for item in range(120)]
    raters = report_on(rows, criterion=ONE_TO_FIVE)["raters"]
    assert [rater["stands_out"] for rater in raters] == [None, None, "harsh"]
    assert [rater["drift"]["drifted"] for rater in raters] == [False, False, True]


def test_disputes_put_split_verdicts_first_and_never_name_a_sealed_conversation():
    rows = rows_of([1, 3, 1, 1, 2], [3, 4, 5, 5, 2])
    disputes = report_on(rows, criterion=ONE_TO_FIVE, facts={"sealed": np.arange(5) == 3})["disputes"]
    assert [dispute["conversation"] for dispute in disputes] == ["c2", "c1", "c0"]
    assert disputes[0]["answers"] == {"1": 1, "5": 1}
