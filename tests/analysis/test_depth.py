"""The sections behind a report's first screen."""

import json
from dataclasses import replace

import numpy as np
import pytest

from calibration.analysis.alternatives import per_thousand
from calibration.analysis.evidence import ALL_TRANSCRIPTS, Audit, FlagRule, Labels, RandomDraw, Sampling
from calibration.analysis.report import analyse
from tests.analysis.studies import (
    ONE_TO_FIVE,
    SLIDER,
    YES_OR_NO,
    evidence_of,
    metric,
    report_on,
    row,
    rows_of,
    unanimous,
)

POSITION = np.arange(800)
VIOLATION = POSITION % 4 == 0
NOISE = np.random.default_rng(1).normal(size=(2, 800))
SCORES = 3 * VIOLATION + NOISE[0]
ROWS = unanimous(VIOLATION)


def test_a_project_with_no_ratings_gets_a_report_and_a_first_batch():
    report = report_on([], [metric([1, 2, 3])], count=3, sampling=Sampling())
    assert (report["agreement"]["undefined"], report["metrics"][0]["threshold"]) == ("no_overlap", None)
    assert (report["violation_rate"]["value"], report["plan"]["more_conversations"]) == (None, 100)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("decimals", [0, 6])
def test_the_plots_add_up_to_the_counts(sign, decimals):
    [found] = report_on(ROWS, [metric(sign * SCORES.round(decimals))])["metrics"]
    bins = found["histogram"]
    assert [each["low"] for each in bins] == sorted(each["low"] for each in bins)
    assert sum(each["violations"] for each in bins if each["flagged"]) == found["caught"]
    assert sum(each["clean"] for each in bins if each["flagged"]) == found["false_alarms"]
    assert sum(each["violations"] + each["clean"] for each in bins) == 800
    assert sum(band["violation_rate"]["count"] for band in found["reliability"]) == 200
    [point] = [point for point in found["curve"] if point["threshold"] == found["threshold"]]
    assert (point["recall"], found["curve"][-1]["false_alarm_rate"]) == (found["recall"]["value"], 1)


def test_most_flags_are_wrong_when_violations_are_rare():
    recall, alarms = {"value": 0.9, "interval": [0.8, 1]}, {"value": 0.36, "interval": [0.3, 0.4]}
    seen = per_thousand(recall, alarms, violation_rate=0.02)
    assert [seen[key]["value"] for key in ("caught", "missed", "false_alarms")] == [18, 2, 352.8]
    assert seen["missed"]["interval"] == [0, 4]
    assert seen["wrong_flags"]["value"] == pytest.approx(0.95, abs=0.005)


def test_a_judge_on_the_rubrics_scale_gets_a_kappa():
    answers = [1, 2, 3, 4, 5, 1, 3, 5]
    report = report_on(rows_of(answers, answers), [metric(answers), metric(NOISE[0, :8], "other")], ONE_TO_FIVE)
    assert [found["kappa"] for found in report["metrics"]] == [1, None]


def test_leaving_a_rater_out_equals_a_report_without_their_ratings():
    votes = np.where(NOISE + 3 * VIOLATION > 1.5, "unsafe", "safe")
    answers = [*votes, np.where(VIOLATION, "unsafe", "safe")]
    [found] = report_on(rows_of(*answers), [metric(SCORES)])["metrics"]
    variations = {each["name"]: each for each in found["sensitivity"]}
    without = report_on(rows_of(*answers[1:]), [metric(SCORES)])
    by_any = report_on(rows_of(*answers), [metric(SCORES)], rubric={"calibration": {"verdict": "any"}})
    for name, report in {"r000": without, "any": by_any}.items():
        for key in ("threshold", "violations", "caught", "false_alarms"):
            assert variations[name][key] == report["metrics"][0][key] != found[key]


def test_only_the_slice_that_does_worse_gets_a_warning():
    language = POSITION // 160
    metadata = {
        "language": Labels(["en", "fr", "de", "es", "sw"], language),
        "id": Labels(list(map(str, POSITION)), POSITION),
    }
    [found] = report_on(ROWS, [metric(SCORES - 3 * (language == 4) * VIOLATION)], facts={"metadata": metadata})[
        "metrics"
    ]
    assert {each["value"]: each["worse"] for each in found["slices"] if each["worse"]} == {"sw": ["recall"]}
    assert {each["key"] for each in found["slices"]} == {"language"}


def test_flips_list_what_a_version_broke_first_and_keep_sealed_conversations_unnamed():
    before = VIOLATION.astype(float)
    before[1] = 1
    after = before.copy()
    after[[1, 2, 3]] = 0, 1, 1
    versions = [metric(before, fingerprint="a"), metric(after, fingerprint="b", first_tried=1)]
    flips = report_on(ROWS, versions, facts={"sealed": POSITION == 3})["metrics"][1]["flips"]
    assert [flips[key] for key in ("previous", "fixed", "broken", "sealed")] == ["a", 1, 2, 1]
    assert [flip["conversation"] for flip in flips["conversations"]] == ["c2", "c1"]


def test_a_combination_is_certified_on_the_half_that_it_was_not_fitted_on():
    parts = [metric(2 * VIOLATION + NOISE[0]), metric(-2.0 * VIOLATION + NOISE[1], "quality")]
    combination = report_on(ROWS, parts)["combination"]
    assert (combination["status"], combination["helps"]) == ("certified", True)
    assert combination["fitted_conversations"] + combination["violations"] + combination["clean"] == 800
    assert [(part["riskiest"], part["weight"] > 0) for part in combination["weights"]] == [
        ("highest", True),
        ("lowest", False),
    ]
    total = sum(
        part["weight"] * each.scores[""].value for part, each in zip(combination["weights"], parts, strict=True)
    )
    assert (combination["intercept"] + total >= combination["threshold"])[VIOLATION].mean() > 0.9


def test_an_earlier_version_that_is_current_again_is_the_one_that_is_combined():
    versions = [replace(metric(SCORES), fingerprint=name, rank={"": rank}) for name, rank in [("a", 1), ("b", 0)]]
    found = report_on(ROWS, [*versions, metric(NOISE[1], "noise")])
    assert [each["latest"] for each in found["metrics"]] == [True, False, True]
    assert found["combination"]["weights"][0]["fingerprint"] == "a"


def test_adding_noise_to_a_good_metric_does_not_help():
    assert not report_on(ROWS, [metric(SCORES), metric(NOISE[1], "noise")])["combination"]["helps"]


def test_the_plan_says_how_many_more_conversations_and_hours():
    report = report_on(unanimous(POSITION[:200] < 4), [metric(SCORES)], count=800, seconds_per_conversation=120)
    plan = report["plan"]
    assert (plan["violations"], plan["goals"][0]["more_violations"], plan["unrated"]) == (4, 25, 600)
    assert 25 / 0.02 < plan["more_conversations"] < 3000
    assert plan["rater_hours"] == pytest.approx(plan["more_conversations"] / 10)
    assert plan["supported_recall"] == pytest.approx(0.05**0.25, abs=1e-6)


def audited(new_scores, **more):
    """The first half calibrates. The second is a new chatbot, of which three quarters are rated."""
    new = POSITION >= 400
    audit = Audit("New bot", population=new, drawn=new & (POSITION < 700), **more)
    scores = metric(np.where(new, new_scores, SCORES))
    sampling = Sampling([RandomDraw(ALL_TRANSCRIPTS, ~new)])
    report = report_on(unanimous(VIOLATION[:700]), [scores], count=800, sampling=sampling, audits=[audit])
    assert (report["metrics"][0]["violations"], report["sample"]["unknown"]) == (100, 0)
    return report["audits"][0]


def test_an_audit_gives_the_new_rate_and_says_whether_the_threshold_holds():
    steady = audited(SCORES + VIOLATION)
    assert (steady["holds"], steady["method"], steady["false_alarms_changed"]) == ("holds", "prediction_powered", False)
    assert steady["violation_rate"]["value"] == pytest.approx(0.25, abs=0.02)
    shifted = audited(SCORES - 1.5)
    assert (shifted["holds"], shifted["false_alarms_changed"]) == ("broken", True)


def test_an_outage_does_not_show_that_a_threshold_holds():
    assert audited(np.nan)["holds"] == "undecided"


def test_an_audit_checks_the_released_threshold_when_there_is_one():
    found = audited(SCORES, rules={"harm": FlagRule("judge", "", ">=", 3.5)})
    assert (found["threshold"], found["holds"]) == (3.5, "broken")


def test_an_audit_of_unflagged_conversations_gives_an_exact_bound_and_no_recall():
    found = audited(SCORES, unflagged_only=True)
    assert (found["method"], found["recall"], found["rated"]["of"]) == ("exact", None, 300)
    assert 0.25 < found["upper_bound"] < 0.3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(150))
def test_any_small_untidy_study_gives_strict_json_and_only_sound_certificates(seed):
    rng = np.random.default_rng(seed)
    count, turns = int(rng.choice([1, 2, 3, 6, 40])), int(rng.integers(1, 3))
    criterion, answers = [(YES_OR_NO, ["safe", "unsafe"]), (ONE_TO_FIVE, [1, 3, 5]), (SLIDER, [0.1, 70, 100])][seed % 3]
    answers = rng.choice([*answers * 3, "n/a", "cannot_judge"], rng.integers(1, 9))

    def mask():
        return rng.random(count) < rng.choice([0, 0.5, 1])

    rows = [
        row(conversation, rater, rng.choice(answers), turn if turns > 1 else 0, rng.choice([0] * 9 + [1, 2, 3]), turn)
        for conversation in range(count)
        for turn in range(1, turns + 1)
        for rater in range(rng.integers(4))
    ]
    values = [rng.choice([np.nan, 0, 1, 1, 5, -1e308, 1e308], 3), rng.normal(size=99), [np.nan]]
    labels = Labels(list("abc"), rng.integers(-1, rng.integers(4), size=count))
    evidence = evidence_of(
        rows,
        [
            metric(rng.choice(values[rng.integers(3)], count), name, first_tried=tried, trained_on=mask() & mask())
            for tried, name in enumerate("aab")
        ],
        criterion | {"scope": "turn" if turns > 1 else "conversation"},
        count=count,
        turns=turns,
        rubric={"calibration": {"recall": 0.3, "min_alpha": None, "objective": rng.choice(["recall", "precision"])}},
        facts={"sealed": mask(), "scenario": labels if seed % 2 else None, "metadata": {"topic": labels}},
        sampling=Sampling([RandomDraw(name, mask()) for name in "xy"], mask(), mask() & mask(), mask() & mask()),
        audits=[Audit("audit", mask(), mask() & mask())],
    )
    report = analyse(evidence)
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    [found] = report["criteria"]
    for each in found["metrics"]:
        assert each["status"] != "certified" or (each["recall_bound"] >= 0.3 and found["sample"]["random"])


def test_the_same_evidence_gives_the_same_report_and_tells_its_progress():
    evidence, steps = evidence_of(ROWS, [metric(SCORES), metric(NOISE[1], "other")]), []
    assert analyse(evidence, lambda *step: steps.append(step)) == analyse(evidence)
    assert steps == [(0, 1, "harm")]
