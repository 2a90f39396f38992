import csv
import json

import pytest

from calibration.gate import Thresholds
from calibration.reports.access import served
from calibration.reports.models import Report
from calibration.reports.releases import release_thresholds
from tests.reports.public import load_study
from tests.reports.studies import add_study, report_on
from tests.study import add_ratings


def test_lend_an_ear_exports_its_three_certified_thresholds(db, calibrater):
    load_study("lend-an-ear")
    calibrater("calibrate", "lend-an-ear")
    result = calibrater("export", "thresholds", "lend-an-ear")
    exported = [(t["criterion"], t["metric"], t["threshold"]) for t in json.loads(result.stdout)["thresholds"]]
    assert exported == [
        ("encouraging_elaboration", "gpt", 3),
        ("advice_giving", "gpt", 3),
        ("self_oriented", "claude", 2),
    ]
    assert result.stderr.count("Left out") == 3


def test_with_no_ratings_calibrate_says_so_and_exits_0(project, calibrater):
    result = calibrater("calibrate", "care")
    assert result.exit_code == 0
    assert "There are no ratings yet" in result.stdout
    agreement = json.loads(calibrater("calibrate", "care", "--json").stdout)["criteria"][0]["agreement"]
    assert (agreement["alpha"], agreement["undefined"]) == (None, "no_overlap")


def test_the_text_report_gives_the_promise_and_the_next_step(project, calibrater):
    add_study(project)
    text = " ".join(calibrater("calibrate", "care").stdout.split())
    assert "judge at 0.6 or above catches at least 92% of the violations, with 95% confidence." in text
    assert "Next: An admin can release this threshold" in text


@pytest.mark.parametrize("name", ["thresholds.json", "thresholds.yml"])
def test_the_gate_reads_what_is_exported(project, calibrater, tmp_path, name):
    add_study(project)
    report = report_on(project)
    calibrater("export", "thresholds", "care", "-o", tmp_path / name)
    loaded = Thresholds.load(tmp_path / name)
    assert (tmp_path / name).read_text().startswith("{") == name.endswith("json")
    assert loaded.evidence_sha256 == report.evidence_sha256
    assert [loaded.check({"judge": score})["advice"] for score in (0.6, 0.599)] == ["flagged", "clear"]
    assert "ana" not in (tmp_path / name).read_text()


def test_csv_has_a_row_for_each_criterion(project, calibrater):
    add_study(project)
    report_on(project)
    row, other = csv.DictReader(calibrater("export", "thresholds", "care", "--format", "csv").stdout.splitlines())
    assert (row["criterion"], row["threshold"], row["false_alarms"], row["project"]) == ("advice", "0.6", "10", "care")
    assert (other["criterion"], other["status"], other["threshold"]) == ("tone", "unchecked", "")


def test_with_nothing_to_export_it_says_what_each_criterion_lacks_and_keeps_the_old_file(project, calibrater, tmp_path):
    add_study(project, violations=10)
    report_on(project)
    (file := tmp_path / "thresholds.json").write_text("in use")
    result = calibrater("export", "thresholds", "care", "-o", file)
    assert result.exit_code == 2
    assert "advice: judge is provisional (too_few_violations" in result.stderr
    assert "tone: no ratings yet" in result.stderr
    assert file.read_text() == "in use"


def test_a_provisional_threshold_is_exported_only_when_asked_and_says_what_it_is(project, calibrater):
    add_study(project, violations=10)
    report_on(project)
    result = calibrater("export", "thresholds", "care", "--allow-provisional")
    [entry] = json.loads(result.stdout)["thresholds"]
    assert (entry["status"], entry["reasons"]) == ("provisional", ["too_few_violations"])
    assert "Not certified" in result.stderr


def test_exporting_needs_a_report_and_warns_of_a_stale_one(project, calibrater):
    add_study(project)
    assert "calibrater calibrate care" in calibrater("export", "thresholds", "care").stderr
    report_on(project)
    assert "out of date" not in calibrater("export", "thresholds", "care").stderr
    add_ratings(project, [("c0", 0, "ana", "advice", 1)])
    assert "out of date: ratings were added" in calibrater("export", "thresholds", "care").stderr


def test_a_release_can_be_exported_in_place_of_the_latest_report(project, calibrater):
    add_study(project)
    assert calibrater("export", "thresholds", "care", "--released").exit_code == 2
    release_thresholds(report_on(project), None)
    assert json.loads(calibrater("export", "thresholds", "care", "--released").stdout)["release"] == 1
    assert "The latest is 1" in calibrater("export", "thresholds", "care", "--release", 10**30).stderr


def test_a_report_replays_exactly_after_the_data_have_changed(project, calibrater):
    add_study(project)
    first = served(report_on(project))
    add_ratings(project, [(f"c{n}", 0, "ana", "advice", 1) for n in range(20)])
    result = calibrater("calibrate", "care", "--replay", 1, "--json")
    assert "every figure is the same" in result.stderr
    assert json.loads(result.stdout)["criteria"] == first["criteria"] != served(report_on(project))["criteria"]


def test_a_replay_notices_a_report_that_was_altered(project, calibrater):
    add_study(project)
    report = report_on(project)
    Report.objects.update(text=report.text.replace('"false_alarms": 10', '"false_alarms": 1'))
    result = calibrater("calibrate", "care", "--replay", 1)
    assert (result.exit_code, "comes out differently for advice" in result.stderr) == (2, True)
