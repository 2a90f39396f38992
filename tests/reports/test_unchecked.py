"""However a thresholds file is made, it says what it does not check and what an audit has broken."""

import csv
import json

import pytest
import yaml

from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.reports.models import Release
from calibration.reports.releases import release_thresholds
from tests.reports.studies import add_audit, add_study, judge_rows, rating_rows, release, report_on, words
from tests.study import RUBRIC, add_ratings, add_scores

FORM = "/p/care/thresholds/from-report/1/"
API = "/api/v1/projects/care"
ADVICE, TONE = RUBRIC["criteria"]
CRITICAL = {"critical": True, "calibration": {"tolerance": 0.01}}
INCONCLUSIVE = "tone is critical and unchecked, so no gate can pass with this file"


def ask(project, *criteria, **changes):
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria} | changes), None)


@pytest.fixture
def files(project, admin, browser_of, api_of, calibrater):
    """Makes report 1's file in every way there is. Release 1 has to exist."""
    browser, api = browser_of(admin), api_of(admin)

    def make():
        picked = f"{FORM}?criterion=1&metric=1&threshold=0.62"
        made = {
            "export": json.loads(calibrater("export", "thresholds", "care", "--allow-provisional").stdout),
            "api": api.get(f"{API}/thresholds?allow_provisional=true").json(),
            "page": yaml.safe_load(browser.get(FORM, {"choice-1": "0", "download": "yaml"}).content),
            "picked": browser.get(f"{picked}&download=json").json(),
            "released": json.loads(calibrater("export", "thresholds", "care", "--released").stdout),
            "current": api.get(f"{API}/releases/current").json(),
            "numbered": api.get(f"{API}/releases/1").json(),
            "download": browser.get("/p/care/thresholds/1/download/").json(),
        }
        release(browser, picked)
        assert api.post(f"{API}/releases/1/restore").status_code == 201
        return made | {"restored": json.loads(Release.objects.get(number=3).text)}

    return make


def test_every_file_lists_an_unchecked_critical_criterion_even_a_release_of_0_1_0(project, files):
    ask(project, ADVICE, TONE | CRITICAL)
    add_study(project)
    stored = json.loads(release_thresholds(report_on(project), None).text)
    unchecked = [{"criterion": "tone", "critical": True, "reason": "no ratings yet"}]
    assert stored.pop("unchecked") == unchecked
    Release.objects.update(text=json.dumps(stored))
    for way, file in files().items():
        assert file["unchecked"] == unchecked, way


def test_the_page_the_warnings_and_the_csv_say_so_and_the_gate_does_not_pass(
    project, admin, browser_of, calibrater, tmp_path
):
    ask(project, ADVICE, TONE | CRITICAL)
    add_study(project)
    report = report_on(project)
    assert INCONCLUSIVE in words(browser_of(admin).get("/p/care/thresholds/"))
    release_thresholds(report, None)
    assert INCONCLUSIVE in words(browser_of(admin).get("/p/care/thresholds/"))
    for options in [[], ["--released"]]:
        result = calibrater("export", "thresholds", "care", "--format", "csv", *options)
        row = list(csv.DictReader(result.stdout.splitlines()))[1]
        assert INCONCLUSIVE in result.stderr
        assert (row["criterion"], row["status"], row["critical"].lower()) == ("tone", "unchecked", "true")
    calibrater("export", "thresholds", "care", "-o", file := tmp_path / "thresholds.json")
    (scores := tmp_path / "scores.csv").write_text("conversation_id,metric,value\nc1,judge,0.1\n")
    assert calibrater("gate", file, scores, "--max-flagged", "0").exit_code == 3


def test_the_reason_in_the_file_is_a_plain_clause(project, calibrater):
    ask(project, ADVICE, ADVICE | {"id": "crisis"})
    add_study(project)
    add_ratings(project, [(*row[:3], "crisis", row[4]) for row in rating_rows(40, 40)])
    add_scores(project, [(f"c{n}", 0, "rules", "crisis", 0.0) for n in range(80)])
    report_on(project)
    result = calibrater("export", "thresholds", "care")
    assert json.loads(result.stdout)["unchecked"][0]["reason"] == (
        "rules is unusable, since to catch 90% of violations, "
        "it flags 100% of the clean conversations, over the limit of 50%"
    )
    assert "Left out crisis: rules is unusable (too_many_false_alarms), since" in result.stderr


def test_a_criterion_that_is_newer_than_the_release_is_unchecked_too(project, calibrater):
    add_study(project)
    release_thresholds(report_on(project), None)
    ask(project, ADVICE, TONE, ADVICE | CRITICAL | {"id": "crisis"})
    unchecked = json.loads(calibrater("export", "thresholds", "care", "--released").stdout)["unchecked"]
    assert {each["criterion"]: each["critical"] for each in unchecked} == {"tone": False, "crisis": True}


def test_the_same_thresholds_can_be_released_again_once_nothing_critical_is_unchecked(project, admin, browser_of):
    ask(project, ADVICE, TONE | CRITICAL)
    add_study(project)
    release_thresholds(report_on(project), None)
    ask(project, ADVICE, TONE)
    report = report_on(project)
    assert "No longer critical and unchecked" in words(browser_of(admin).get("/p/care/thresholds/"))
    assert not release_thresholds(report, None).thresholds.unchecked[0].critical


def test_no_file_calls_a_threshold_certified_once_an_audit_has_broken_it(
    project, rater, second_rater, files, calibrater
):
    add_study(project)
    release_thresholds(report_on(project), None)
    add_audit(project, [rater, second_rater], "new", violations=10, caught=2)
    report_on(project)
    refused = calibrater("export", "thresholds", "care")
    assert (refused.exit_code, "judge fails the audit “new”" in refused.stderr) == (2, True)
    for way, file in files().items():
        [entry] = file["thresholds"]
        assert (entry["status"], entry["reasons"][-1], entry["recall_bound"]) == (
            "provisional",
            "audit_broken",
            None,
        ), way


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("score", "status"), [(0.1, "provisional"), (0.6, "certified")])
def test_an_audit_tests_the_metrics_that_it_was_not_set_to_test(
    project, rater, second_rater, admin, browser_of, sign, score, status
):
    add_study(project)
    add_scores(project, [(*row[:4], sign * row[4]) for row in judge_rows(metric="other")])
    release_thresholds(report_on(project), None)
    add_audit(project, [rater, second_rater], "new", violations=10, caught=2)
    add_scores(project, [(f"new{n}", 0, "other", "advice", sign * score) for n in range(20)])
    [audit] = report_on(project).document["criteria"][0]["audits"]
    file = browser_of(admin).get(FORM.replace("/1/", "/2/"), {"choice-1": "1", "download": "json"}).json()
    assert (audit["metric"], file["thresholds"][0]["metric"], file["thresholds"][0]["status"]) == (
        "judge",
        "other",
        status,
    )


def test_the_exported_alpha_is_on_violation_or_not_and_no_ceiling_is_made_up(project, calibrater):
    add_study(project)
    add_ratings(project, [(f"c{n}", 0, "bo", "advice", 2) for n in range(40, 80)])
    on_answers = report_on(project).document["criteria"][0]["agreement"]["alpha"]
    [entry] = json.loads(calibrater("export", "thresholds", "care").stdout)["thresholds"]
    assert (on_answers < 0.9, entry["alpha"], entry["ceiling"]) == (True, 1, None)
