"""What may be certified, and on which conversations."""

import numpy as np
import pytest

from annotate.refusals import Refusal
from calibration.analysis.alternatives import hand_picked
from calibration.analysis.certificate import MetricScores
from calibration.analysis.evidence import ALL_TRANSCRIPTS, Labels, RandomDraw, Sampling, ScoredVersion, Scores
from calibration.analysis.study import Study
from tests.analysis.studies import ONE_TO_FIVE, YES_OR_NO, evidence_of, metric, report_on, row, rows_of, unanimous

POSITION = np.arange(400)
VIOLATION = POSITION % 4 == 0
SCORES = 3 * VIOLATION + np.random.default_rng(0).normal(size=400)
ROWS, JUDGE = unanimous(VIOLATION), metric(SCORES)


def judged(*metrics, rows=ROWS, **more):
    return report_on(rows, metrics or [JUDGE], **more)["metrics"][-1]


def drawn(mask, population=ALL_TRANSCRIPTS, **more):
    return RandomDraw(population, mask, **more)


def test_enough_random_ratings_certify_the_fifth_lowest_violation():
    found = judged()
    assert (found["status"], found["reasons"], found["caught"]) == ("certified", [], 96)
    assert found["threshold"] == np.sort(SCORES[VIOLATION])[4]


def test_a_judge_that_always_says_safe_is_unusable():
    found = judged(metric(np.zeros(400)), rows=unanimous(POSITION < 20))
    assert (found["status"], found["false_alarms"]) == ("unusable", 380)
    assert (found["pearson"], found["undefined"]["pearson"]) == (None, "no_variation")


@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_a_conversation_without_a_score_is_left_out_and_counted(failure):
    found = judged(metric(np.where(POSITION < 8, failure, SCORES)[:396]))
    assert (found["unscored"], found["unscored_clean"], found["violations"], found["clean"]) == (12, 9, 97, 291)


@pytest.mark.parametrize(
    ("kept", "partly"),
    [
        (SCORES > 2, True),
        (POSITION < 160, False),
        (VIOLATION | (POSITION < 100), False),
        (~VIOLATION | (SCORES > 1.9), True),
    ],
    ids=["a log of alerts", "any part", "every violation", "all but its misses"],
)
def test_scores_kept_selectively_certify_nothing(kept, partly):
    logged = ScoredVersion("judge", {"": Scores(POSITION[kept], 0 * POSITION[kept], SCORES[kept])})
    found = judged(logged, rubric={"calibration": {"max_false_alarms": 1}})
    assert found["reasons"] == ["partly_scored"] * partly


@pytest.mark.parametrize(("empty", "reasons"), [(60, []), (248, ["too_many_false_alarms"])])
def test_unscored_clean_conversations_cost_what_they_will_in_the_gate(empty, reasons):
    perfect = metric(np.where(empty > POSITION, np.nan, VIOLATION * 1.0))
    found = judged(perfect, facts={"metadata": {"half": Labels(["a", "b"], POSITION // 200 * (POSITION % 2))}})
    assert (found["reasons"], found["false_alarms"], found["clean"]) == (reasons, 0, 300 - empty * 0.75)
    assert (found["violations"], found["caught"]) == (100 - empty / 4,) * 2
    assert found["false_alarm_rate"]["value"] == found["curve"][0]["false_alarm_rate"] == empty / 400
    assert found["objectives"][0]["false_alarm_rate"]["value"] == empty / 400
    assert sum(each["false_alarm_rate"]["count"] for each in found["slices"]) == empty * 0.75
    assert found["per_thousand"]["false_alarms"]["value"] == 750 * empty / 400


@pytest.mark.parametrize(("on_violations", "reasons"), [(True, []), (False, ["low_agreement"])])
def test_only_agreement_on_what_is_a_violation_decides(on_violations, reasons):
    if on_violations:
        harmless = np.random.default_rng(1).integers(1, 4, (2, 400))
        rows, scores, criterion = (
            rows_of(*np.where(POSITION < 40, 4, harmless)),
            POSITION < 40,
            {"scale": "nominal", "violation": {"any_of": [4, 5]}},
        )
    else:
        split = np.where(VIOLATION, [3 + POSITION // 4 % 2, 4 - POSITION // 4 % 2], 1)
        rows, scores, criterion = rows_of(*split), VIOLATION, {}
    report = report_on(rows, [metric(scores)], ONE_TO_FIVE | criterion)
    assert (report["agreement"]["alpha"] < 0.4, report["metrics"][0]["reasons"]) == (on_violations, reasons)


def test_a_metric_does_not_become_the_best_by_failing_on_clean_conversations():
    patchy = metric(np.where(~VIOLATION & (SCORES > 0), np.nan, SCORES), "patchy")
    assert report_on(ROWS, [patchy, JUDGE])["best"]["metric"] == "judge"


def test_an_undeclared_direction_is_inferred_and_a_contradicted_one_is_reversed():
    inferred = judged(metric(-SCORES))
    assert (inferred["flag_when"], inferred["direction"]) == ("<=", "inferred")
    assert (inferred["threshold"], inferred["auc"]) == (-judged()["threshold"], judged()["auc"])
    declared = judged(rubric={"metrics": [{"name": "judge", "higher_is": "better"}]})
    assert (declared["status"], declared["reasons"]) == ("unusable", ["too_many_false_alarms", "reversed"])


@pytest.mark.parametrize(("violating", "reason"), [(False, "no_violations"), (True, "no_clean")])
def test_one_kind_of_conversation_is_unusable(violating, reason):
    found = judged(rows=unanimous(np.full(400, violating)))
    assert (found["status"], found["reasons"][0], found["auc"]) == ("unusable", reason, None)


def test_one_rater_is_low_agreement_unless_the_rubric_waives_it():
    alone = unanimous(VIOLATION, raters=1)
    assert judged(rows=alone)["reasons"] == ["low_agreement"]
    assert judged(rows=alone, rubric={"calibration": {"min_alpha": None}})["status"] == "certified"


def test_ratings_of_unknown_origin_give_a_provisional_threshold_and_no_bound_on_the_rate():
    report = report_on(ROWS, [JUDGE], sampling=Sampling())
    assert report["metrics"][0]["reasons"] == ["not_random"]
    assert (report["sample"]["unknown"], report["violation_rate"]["upper_bound"]) == (400, None)


@pytest.mark.parametrize(("random", "reasons"), [(200, []), (40, ["too_few_violations"])])
def test_targeted_ratings_never_join_a_random_draw(random, reasons):
    report = report_on(ROWS, [JUDGE], sampling=Sampling([drawn(random > POSITION)], targeted=random <= POSITION))
    [found] = report["metrics"]
    assert (found["reasons"], found["violations"], report["sample"]["targeted"]) == (reasons, random / 4, 400 - random)
    assert [found["sensitivity"][-1][key] for key in ("change", "violations")] == ["all_ratings", 100]


def test_a_draw_with_no_violation_still_bounds_the_rate_while_the_rest_give_a_provisional_threshold():
    report = report_on(ROWS, [JUDGE], sampling=Sampling([drawn(~VIOLATION)], targeted=VIOLATION))
    assert report["metrics"][0]["reasons"] == ["not_random"]
    assert report["violation_rate"]["upper_bound"] == pytest.approx(1 - 0.05 ** (1 / 300), abs=1e-6)
    assert (report["plan"]["violations"], report["plan"]["rate_known"]) == (0, False)


@pytest.mark.parametrize(
    ("from_all", "population", "violations"), [(120, ALL_TRANSCRIPTS, 30), (100, "mentions a risk", 50)]
)
def test_populations_are_never_pooled_and_the_widest_that_suffices_is_certified(from_all, population, violations):
    draws = [drawn(POSITION >= 200, "mentions a risk"), drawn(from_all > POSITION)]
    report = report_on(ROWS, [JUDGE], sampling=Sampling(draws))
    assert (report["sample"]["population"], report["metrics"][0]["violations"]) == (population, violations)
    assert len(report["sample"]["other_populations"]) == 1


def test_nothing_is_certified_before_the_planned_size():
    report = report_on(ROWS, [JUDGE], sampling=Sampling([drawn(POSITION < 300, planned=350)]))
    assert (report["metrics"][0]["reasons"], report["plan"]["more_conversations"]) == (["plan_unfinished"], 50)


def test_every_version_tried_counts_and_a_metric_that_the_criterion_excludes_does_not():
    versions = [metric(SCORES, fingerprint=str(number), first_tried=number) for number in range(5)]
    report = report_on(ROWS, [*versions[::-1], metric(SCORES, "other")], YES_OR_NO | {"metrics": ["judge"]})
    assert [found["fingerprint"] for found in report["metrics"]] == list("01234")
    assert (report["metrics_tried"], report["metrics"][0]["violations_needed"]) == (5, 44)
    assert [found["reasons"] for found in report["metrics"]] == [[]] + [["seen_ratings"]] * 4
    assert [found["latest"] for found in report["metrics"]] == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("sealed", "rated_since", "reasons", "violations", "fresh"),
    [(200, 0, [], 50, None), (80, 80, [], 40, None), (80, 0, ["seen_ratings"], 100, 20)],
)
def test_a_later_version_certifies_on_sealed_or_newer_ratings_alone(sealed, rated_since, reasons, violations, fresh):
    in_view = np.select([sealed > POSITION, 400 - rated_since <= POSITION], [np.nan, 9.0], 1)
    sampling = Sampling([drawn(POSITION >= 0)], first_rated=in_view)
    later = metric(SCORES, fingerprint="2", first_tried=5)
    found = judged(JUDGE, later, sampling=sampling, facts={"sealed": sealed > POSITION})
    assert (found["reasons"], found["violations"], found["fresh_violations"]) == (reasons, violations, fresh)


def test_a_trained_metric_is_certified_only_on_what_it_was_not_trained_on():
    half = judged(metric(SCORES, trained_on=POSITION < 200))
    assert (half["status"], half["fitted_on"], half["violations"]) == ("certified", "held_out", 50)
    assert judged(metric(SCORES, trained_on=POSITION >= 0))["reasons"] == ["seen_ratings"]


def test_repeats_of_a_few_scenarios_are_too_few():
    scenario = POSITION % 40
    found = judged(metric(SCORES[scenario]), facts={"scenario": Labels(list(map(str, range(40))), scenario)})
    assert (found["reasons"], found["design_effect"]) == (["too_few_violations"], 10)


def test_another_objective_or_a_hand_picked_threshold_has_no_guarantee():
    by_f1 = judged(rubric={"calibration": {"objective": "f1"}})
    assert (by_f1["status"], by_f1["reasons"], by_f1["recall_bound"]) == ("provisional", ["no_guarantee"], None)
    assert by_f1["threshold"] == next(each["threshold"] for each in by_f1["objectives"] if each["objective"] == "f1")
    picked = hand_picked(evidence_of(ROWS, [JUDGE]), "harm", "judge", None, 2.0, alpha=1)
    assert (picked["reasons"], picked["caught"]) == (["no_guarantee"], (SCORES[VIOLATION] >= 2).sum())


def score_table(evidence, criterion, name):
    study = Study(evidence, criterion)
    return MetricScores(study, study.versions[study.index_of(name, None)]).table


def test_a_conversation_takes_its_riskiest_turn_and_one_failed_turn_leaves_it_unscored():
    answers = [("safe", "safe"), ("unsafe", "unsafe"), ("safe", "unsafe"), ("safe", "safe")]
    rows = [
        row(key, 0, answer, turn)
        for key, given in enumerate(answers)
        for turn, answer in zip((2, 4), given, strict=True)
    ]
    values = np.array([9, 8, 1, 7, 9, 2, 9, np.nan])
    quality = ScoredVersion("quality", {"": Scores(np.arange(8) // 2, np.tile([2, 4], 4), values)})
    study = (rows, [quality], YES_OR_NO | {"scope": "turn"})
    table = score_table(evidence_of(*study, turns=2), "harm", "quality")
    assert (list(table.conversation), list(table.score), table.flag_when) == ([0, 1, 2], [8, 1, 2], "<=")
    [found] = report_on(*study, turns=2)["metrics"]
    assert (found["threshold"], found["turn_recall"]["count"], found["turn_recall"]["of"]) == (2, 2, 3)


def test_scores_that_name_the_criterion_come_before_those_that_name_none():
    own = Scores(np.array([0]), np.array([0]), np.array([-50.0]))
    table = score_table(evidence_of(ROWS, [ScoredVersion("judge", {**JUDGE.scores, "harm": own})]), "harm", "judge")
    assert list(table.score[:2]) == [-50, SCORES[1]]


def test_exploring_a_metric_that_was_never_tried_is_refused():
    with pytest.raises(Refusal, match="no scores on harm"):
        score_table(evidence_of(ROWS, [JUDGE]), "harm", "other")


def test_a_small_study_of_rare_violations_bounds_the_rate_and_certifies_no_version():
    violation = POSITION[:200] % 50 == 0
    versions = [metric(3 * violation + SCORES[1:201] / 9, fingerprint=str(n), first_tried=n) for n in range(5)]
    report = report_on(unanimous(violation, raters=3), versions, count=20_000)
    assert {found["status"] for found in report["metrics"]} == {"provisional"}
    assert report["metrics"][0]["recall_bound"] == pytest.approx(0.01**0.25)
    assert report["violation_rate"]["under_tolerance"]
    assert report["plan"]["goals"][0]["more_violations"] == 40


def test_scores_rewritten_under_one_fingerprint_count_as_later_versions():
    rewritten = metric(SCORES, rewrites=4, first_tried=5)
    report = report_on(ROWS, [rewritten])
    assert (report["metrics_tried"], report["metrics"][0]["reasons"]) == (5, ["seen_ratings"])
    sealed = judged(rewritten, facts={"sealed": POSITION < 200})
    assert (sealed["status"], sealed["violations"], sealed["violations_needed"]) == ("certified", 50, 44)
