"""What earlier reports cost a certificate, here and in a project that imports the exported files."""

import io
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.accounts.members import create_project
from annotate.refusals import BadFile
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.analysis.evidence_file import read_evidence, write_evidence
from calibration.analysis.report import analyse
from calibration.reports.access import latest_report, staleness
from calibration.reports.calibrating import check_replay
from calibration.reports.gathering import gather
from calibration.reports.releases import release_thresholds
from calibration.reports.wording.findings import explain
from calibration.reports.wording.scope import disclosures
from calibration.scorefile import read_scores
from calibration.scores.models import MetricVersion, StoredScore
from calibration.transfer.archive import import_archive
from calibration.transfer.models import Upload
from tests.files.saving import json_lines, save
from tests.forms import Page
from tests.reports.studies import advice, report_on, words
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, seal_share
from tests.transfer.importing import bring
from tests.transfer.test_exports import exported

SIZE = 320  # Every other conversation is a violation.


def rate(project, violations, drawn="random"):
    rows = [(f"c{n}", 0, rater, "advice", 1 if n % 2 else 3) for n in range(2 * violations) for rater in ("ana", "bo")]
    add_ratings(project, rows, drawn)


def score(project, metric="judge", fingerprint="", shift=0.0, criterion="advice"):
    add_scores(project, [(f"c{n}", 0, metric, criterion, value(n) + shift, fingerprint) for n in range(SIZE)])


def value(number):
    return number / 1000 + (0 if number % 2 else 0.6)


def scores_file(metric, shift=0.0):
    return "conversation_id,metric,value\n" + "".join(f"c{n},{metric},{value(n) + shift}\n" for n in range(SIZE))


def settle(project, own=None, **calibration):
    criteria = [RUBRIC["criteria"][0] | (own or {}), RUBRIC["criteria"][1]]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria, "calibration": calibration}), None)


def misses(criterion):
    return criterion["metrics"][0]["violations"] - criterion["metrics"][0]["caught"]


def misses_at(project, violations, drawn="random"):
    rate(project, violations, drawn)
    return misses(advice(project))


def reasons(project):
    return {(each["metric"], each["version"]): each["reasons"] for each in advice(project)["metrics"]}


def of(project, name):
    return next(each for each in advice(project)["metrics"] if each["metric"] == name)


@pytest.fixture
def study(project):
    add_transcripts(project, SIZE, replies=1)
    score(project)
    return project


@pytest.fixture
def reported(study):
    rate(study, 60)
    report_on(study)
    return study


def test_a_growing_sample_allows_fewer_misses_and_each_report_replays(study):
    assert [misses_at(study, n) for n in (5, 20, 30, 46, 61, 76, 76, 90)] == [0, 0, 0, 0, 0, 1, 1, 2]
    check_replay(report := report_on(study))
    found, tone = report.document["criteria"]
    assert (found["looks"], tone["looks"], found["metrics"][0]["recall_bound"]) == (5, 1, 0.9)
    assert "look 5" in disclosures(found, found["metrics"][0])[0]


def test_early_looks_leave_the_first_real_one_its_numbers(study):
    assert [misses_at(study, n) for n in (5, 20, 100)] == [0, 0, 4]


def test_the_plan_asks_for_what_the_next_look_will_need(study):
    rate(study, 30)
    needed = advice(study)["plan"]["goals"][1]["violations"]
    assert needed > 61
    assert misses_at(study, needed) == 1


@pytest.mark.parametrize(("then_planned", "allowed"), [(122, 2), (None, 0)], ids=["kept", "dropped"])
def test_looks_before_a_planned_size_are_free_if_the_plan_is_kept(study, then_planned, allowed):
    for violations in (30, 46):
        rate(study, violations)
        study.draws.update(planned=122)
        assert reasons(study) == {("judge", 1): ["plan_unfinished"]}
    rate(study, 61)
    study.draws.update(planned=then_planned)
    assert misses(advice(study)) == allowed


@pytest.mark.parametrize(("sizes", "allowed"), [((30, 46, 61), 0), ((61,), 2)])
def test_looks_count_when_ratings_are_declared_random_afterwards(study, sizes, allowed):
    for violations in sizes:
        misses_at(study, violations, "unknown")
    study.draws.update(drawn="random")
    found = advice(study)
    assert (found["best"]["status"], misses(found)) == ("certified", allowed)


def test_a_lowered_target_is_named_and_gets_only_what_is_left(study, lead, browser_of):
    assert misses_at(study, 46) == 1
    settle(study, recall=0.8)
    found = advice(study)
    assert ([each["recall"] for each in found["targets_tried"]], misses(found)) == ([0.9, 0.8], 1)  # Alone, 4.
    assert "90% recall; 80% recall" in words(browser_of(lead).get("/p/care/reports/2/criteria/1/metrics/1/"))


def test_settling_for_the_recall_that_too_few_violations_support_certifies(study):
    rate(study, 20)
    settle(study, recall=advice(study)["plan"]["supported_recall"])
    assert advice(study)["best"]["status"] == "certified"


@pytest.mark.parametrize(
    ("own", "calibration", "said"),
    [
        ({}, {"verdict": "any"}, "one rater making a violation"),
        ({"violation": {"at_or_above": 2}}, {}, "“2 or more” as a violation"),
    ],
)
def test_another_meaning_of_violation_is_another_target(study, own, calibration, said):
    assert misses_at(study, 76) == 3
    settle(study, own, **calibration)
    found = advice(study)
    assert said in disclosures(found, found["metrics"][0])[0]
    assert misses(found) == 0


def test_dropping_the_other_metrics_from_a_criterion_does_not_forget_them(study):
    score(study, "other")
    rate(study, 30)
    assert reasons(study)["judge", 1] == ["too_few_violations"]
    settle(study, {"metrics": ["judge"]})
    assert reasons(study) == {("judge", 1): ["too_few_violations"]}


def test_a_metric_that_follows_a_report_certifies_only_on_later_ratings(reported):
    score(reported, "patched")
    assert reasons(reported) == {("judge", 1): [], ("patched", 1): ["seen_ratings"]}
    rate(reported, 100)
    patched = of(reported, "patched")
    assert (patched["status"], patched["fitted_on"], patched["violations"]) == ("certified", "fresh", 40)


def test_a_report_that_showed_no_misses_on_the_criterion_marks_no_metric(project):
    add_transcripts(project, SIZE, replies=1)
    rate(project, 60)
    report_on(project)
    add_ratings(project, [(f"c{n}", 2, "ana", "tone", "Kind" if n % 2 else "Curt") for n in range(10)])
    score(project, "curt", criterion="tone")
    report_on(project)
    score(project)
    score(project, "other")
    assert reasons(project) == {("judge", 1): [], ("other", 1): []}


def test_an_old_metric_is_new_to_a_criterion_that_it_had_not_scored(study):
    score(study, "curt", criterion="tone")
    misses_at(study, 60)
    score(study, "curt")
    assert reasons(study)["curt", 1] == ["seen_ratings"]


def test_a_metric_that_follows_a_report_certifies_on_the_sealed_share(study):
    seal_share(study, 60)
    misses_at(study, 160)
    score(study, "patched")
    assert [of(study, "patched")[key] for key in ("status", "fitted_on")] == ["certified", "fresh"]


def statement_on_the_page(browser, name):
    """Where the Metrics page's form goes, and what it sends."""
    address = f"/p/care/metrics/{MetricVersion.objects.get(name=name).pk}/independent/"
    form = browser.get("/p/care/metrics/").text.split(address)[1].split("</form>")[0]
    return address, dict(re.findall(r'name="(last_score|withdraw)"(?: value="(\d+)")?', form))


@pytest.mark.parametrize("way", ["command", "api", "upload", "metrics page"])
def test_a_lead_states_independence(way, reported, lead, calibrater, api_of, browser_of, run_jobs, tmp_path):
    content, browser = scores_file("vendor"), browser_of(lead)
    if way == "command":
        assert calibrater("import", "scores", "care", save(tmp_path, content), "--independent").exit_code == 0
    elif way == "api":
        api_of(lead).post("/api/v1/projects/care/scores?independent=true", content, content_type="text/csv")
    elif way == "upload":
        browser.post("/p/care/import/", {"kind": "scores", "file": SimpleUploadedFile("a.csv", content.encode())})
        run_jobs()
        preview = Page(browser.get(Upload.objects.get().get_absolute_url())).form_with("seen")
        preview.send(browser, **{"import": "", "independent": "on"})
        run_jobs()
    else:
        score(reported, "vendor")
        report = report_on(reported)
        browser.post(*statement_on_the_page(browser, "vendor"))
        assert staleness(report) == ["a statement of independence was made or withdrawn"]
    found = advice(reported)
    judge, vendor = found["metrics"]
    assert (vendor["status"], disclosures(found, judge)) == ("certified", [])
    assert "The team stated that vendor" in disclosures(found, vendor)[0]
    assert reported.activity_entries.get(action="metric.independent").actor == ("" if way == "command" else "lead")


def test_only_the_projects_leads_state_independence(study, rater, outsider, browser_of):
    pk = MetricVersion.objects.get().pk
    browser_of(rater).post(f"/p/care/metrics/{pk}/independent/")
    browser_of(outsider).post(f"/p/other/metrics/{pk}/independent/")
    assert not MetricVersion.objects.get().independent


def test_the_statement_can_follow_the_import_and_ends_when_the_scores_are_overwritten(reported, tmp_path):
    for shift, independent, expected in [(0, False, ["seen_ratings"]), (0, True, []), (0.01, False, ["seen_ratings"])]:
        bring(reported, tmp_path, "scores", scores_file("vendor", shift), independent=independent)
        assert reasons(reported)["vendor", 1] == expected


def test_a_statement_about_scores_that_have_changed_since_the_page_was_opened_is_refused(reported, lead, browser_of):
    score(reported, "vendor")
    stale = statement_on_the_page(browser := browser_of(lead), "vendor")
    add_scores(reported, [("c1", 0, "vendor", "advice", 0.01)])
    assert "Nothing was stated" in words(browser.post(*stale, follow=True))
    assert reasons(reported)["vendor", 1] == ["seen_ratings"]
    browser.post(*statement_on_the_page(browser, "vendor"))
    found = advice(reported)
    assert "the scores of vendor overwritten" in disclosures(found, found["metrics"][1])[0]


def test_a_statement_can_be_withdrawn(reported, lead, browser_of, tmp_path):
    bring(reported, tmp_path, "scores", scores_file("vendor"), independent=True)
    report, browser = report_on(reported), browser_of(lead)
    browser.post(*statement_on_the_page(browser, "vendor"))
    assert staleness(report) == ["a statement of independence was made or withdrawn"]
    assert reasons(reported)["vendor", 1] == ["seen_ratings"]
    assert reported.activity_entries.get(action="metric.withdraw").actor == "lead"


def test_a_withdrawn_statement_takes_its_certificate_with_it_at_once(reported, admin, browser_of, calibrater, tmp_path):
    def exported(*options):
        [entry] = json.loads(calibrater("export", "thresholds", "care", *options).stdout)["thresholds"]
        return entry["metric"], entry["status"], entry["reasons"]

    bring(reported, tmp_path, "scores", scores_file("vendor"), independent=True)
    MetricVersion.objects.exclude(name="vendor").delete()
    report, browser = report_on(reported), browser_of(admin)
    release_thresholds(report, None)
    assert exported() == ("vendor", "certified", [])
    browser.post(*statement_on_the_page(browser, "vendor"))
    assert calibrater("export", "thresholds", "care").exit_code == 2
    assert exported("--released") == exported("--allow-provisional") == ("vendor", "provisional", ["seen_ratings"])
    for page in ("/p/care/", report.get_absolute_url(), "/p/care/thresholds/"):
        shown = browser.get(page)
        assert (shown.status_code, "badge certified" in shown.text) == (200, False)


def test_importing_a_file_again_says_what_became_of_the_statement(reported, calibrater, tmp_path):
    command = "import", "scores", "care", save(tmp_path, scores_file("vendor"))
    calibrater(*command)
    assert "on record that vendor was made with none" in calibrater(*command, "--independent").output
    assert "has lapsed" in bring(reported, tmp_path, "scores", scores_file("vendor", 0.01)).notes[-1]
    assert "No statement was recorded for vendor" in calibrater(*command, "--independent").output
    assert reasons(reported)["vendor", 1] == ["seen_ratings"]


def part(numbers, metric="other", fingerprint="", turn="", scoring=value):
    rows = (f"c{n},{turn},{metric},advice,{scoring(n)},{fingerprint}\n" for n in numbers)
    return "conversation_id,turn,metric,criterion,value,fingerprint\n" + "".join(rows)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (part(range(5)), part(range(5, SIZE))),
        (part(range(5), fingerprint="v1"), part(range(5, SIZE), fingerprint="v1")),
        (part(range(SIZE), scoring=lambda n: ""), part(range(SIZE))),
        (part(range(SIZE)), part([0], turn=2, scoring=lambda n: 0.9)),
        (part(range(SIZE)), part([0], turn=2, scoring=lambda n: "")),
    ],
    ids=["a stub", "a labelled stub", "empty values", "a turn that catches a miss", "a turn that hides a miss"],
)
@pytest.mark.parametrize("stated", [False, True])
def test_scores_that_follow_a_report_of_their_conversations_have_seen_them(study, tmp_path, before, after, stated):
    bring(study, tmp_path, "scores", before, independent=stated)
    misses_at(study, 100)
    bring(study, tmp_path, "scores", after)
    assert reasons(moved(study, tmp_path))["other", 1] == reasons(study)["other", 1] == ["seen_ratings"]


def test_a_report_shows_conversations_even_when_no_metric_has_scored_them(project, tmp_path):
    add_transcripts(project, SIZE, replies=1)
    bring(project, tmp_path, "scores", part(range(20)))
    assert [misses_at(project, n) for n in (10, 100)] == [0, 0]
    copy = moved(project, tmp_path)
    for each in (project, copy):
        bring(each, tmp_path, "scores", part(range(20, SIZE)))
        assert reasons(each) == {("other", 1): ["seen_ratings"]}


@pytest.mark.parametrize(
    ("shown", "fingerprint", "independent"),
    [(5, "", False), (100, "", True), (100, "3fa9c2d41b7e8056", False)],
    ids=["no report had shown them", "stated", "computed fingerprint"],
)
def test_scoring_the_rest_honestly_certifies(project, tmp_path, shown, fingerprint, independent):
    add_transcripts(project, SIZE, replies=1)
    bring(project, tmp_path, "scores", part(range(10), fingerprint=fingerprint))
    misses_at(project, shown)
    rate(project, 100)
    bring(project, tmp_path, "scores", part(range(10, SIZE), fingerprint=fingerprint), independent=independent)
    for each in (moved(project, tmp_path), project):
        assert [of(each, "other")[key] for key in ("status", "violations")] == ["certified", 100]


def test_a_statement_outlasts_scores_of_conversations_that_no_report_had_shown(reported, tmp_path):
    bring(reported, tmp_path, "scores", part(range(120)), independent=True)
    bring(reported, tmp_path, "scores", part(range(120, SIZE)))
    assert of(reported, "other")["independent"]


def test_fresh_ratings_that_more_late_scores_have_spoilt_are_paid_for_as_another_sample(study, tmp_path):
    misses_at(study, 5)
    bring(study, tmp_path, "scores", part(range(1, SIZE)))
    rate(study, 50)
    first = of(study, "other")
    bring(study, tmp_path, "scores", part([0]))
    rate(study, 160)
    second = of(study, "other")
    assert [(each["fitted_on"], each["violations"], each["looks"]) for each in (first, second)] == [
        ("fresh", 45, 1),
        ("fresh", 110, 1),
    ]


def moved(project, folder, order=("scores", "ratings"), format="csv", sealed=0):
    publish_rubric(copy := create_project("copy", "Copy", None), require_rubric(project).rubric, None)
    if sealed:
        seal_share(copy, sealed)
    for what in ("transcripts", *order):
        bring(copy, folder, what, exported(project, what, format))
    return copy


def train(project):
    MetricVersion.objects.get().trained_on.set(project.transcripts.all())


PASTS = {
    "overwritten": lambda project: score(project, shift=0.01),
    "revised": lambda project: score(project, fingerprint="v2"),
    "renamed": lambda project: score(project, "patched"),
    "trained": train,
}


@pytest.mark.parametrize("order", [("scores", "ratings"), ("ratings", "scores")])
@pytest.mark.parametrize("past", PASTS)
def test_what_has_seen_the_ratings_has_still_seen_them_in_another_project(reported, tmp_path, past, order):
    PASTS[past](reported)
    copy = moved(reported, tmp_path, order, sealed=90)
    assert reasons(copy) == reasons(reported)
    assert ["seen_ratings"] in reasons(copy).values()


@pytest.mark.parametrize("format", ["csv", "jsonl", "xlsx"])
def test_looks_targets_statements_and_fresh_ratings_travel(study, tmp_path, format):
    misses_at(study, 30)
    score(study, fingerprint="v2")
    bring(study, tmp_path, "scores", scores_file("vendor"), independent=True)
    settle(study, recall=0.85)
    misses_at(study, 100)
    here, there = advice(study), advice(moved(study, tmp_path, format=format))
    assert [(each["status"], each["violations"]) for each in there["metrics"]] == [
        ("certified", n) for n in (100, 70, 100)
    ]
    for key in ("metrics", "combination", "plan", "targets_tried", "looks"):
        assert there[key] == here[key]


@pytest.mark.parametrize("metric", ["judge", "patched"])
def test_patching_after_the_move_has_seen_what_the_first_project_showed(reported, tmp_path, metric):
    score(copy := moved(reported, tmp_path), metric, shift=0.01)
    assert reasons(copy)[metric, 1] == ["seen_ratings"]


def without_provenance(content):
    rows = (json.loads(line) | {"calibrater_provenance": None} for line in content.splitlines())
    return json_lines(*rows)


@pytest.mark.parametrize("change", [lambda content: content, without_provenance], ids=["whole", "times alone"])
@pytest.mark.parametrize("metric", ["judge", "patched"])
def test_the_ratings_alone_tell_that_a_report_has_shown_them(reported, tmp_path, metric, change):
    copy = moved(reported, tmp_path, ())
    bring(copy, tmp_path, "ratings", change(exported(reported, "ratings", "jsonl")))
    bring(copy, tmp_path, "scores", scores_file(metric, 0.01))
    assert reasons(copy) == {(metric, 1): ["seen_ratings"]}


def test_leaving_the_scores_behind_forgets_no_look(study, tmp_path):
    assert [misses_at(study, n) for n in (30, 46, 61)] == [0, 0, 0]
    bring(copy := moved(study, tmp_path, ["ratings"]), tmp_path, "scores", scores_file("judge"), independent=True)
    found = advice(copy)
    assert (found["best"]["status"], found["looks"], misses(found)) == ("certified", 3, 0)  # Alone, 2.


def test_ratings_that_no_report_has_shown_certify_any_metric_elsewhere(study, tmp_path):
    rate(study, 60)
    score(copy := moved(study, tmp_path, ["ratings"]), "other")
    assert reasons(copy) == {("other", 1): []}


def test_the_scores_alone_tell_which_ratings_they_have_seen(reported, tmp_path):
    score(reported, "patched")
    rate(copy := moved(reported, tmp_path, ["scores"]), 60)
    assert reasons(copy) == {("judge", 1): [], ("patched", 1): ["seen_ratings"]}


def test_scores_patched_in_the_exported_file_are_new_scores(reported, tmp_path):
    copy = moved(reported, tmp_path, ["ratings"])
    bring(copy, tmp_path, "scores", exported(reported, "scores").replace(b",0.6,", b",0.9,"))
    assert reasons(copy) == {("judge", 1): ["seen_ratings"]}


def test_renaming_a_metric_in_the_file_does_not_make_it_a_first_try(reported, tmp_path):
    bring(reported, tmp_path, "scores", exported(reported, "scores").replace(b",judge,", b",patched,"))
    assert reasons(reported) == {("judge", 1): [], ("patched", 1): ["seen_ratings"]}


def test_importing_a_projects_own_exports_changes_no_figure(reported, tmp_path):
    score(reported, shift=0.01)
    before = advice(reported)["metrics"]
    for what in ("scores", "ratings"):
        bring(reported, tmp_path, what, exported(reported, what))
    assert advice(reported)["metrics"] == before
    assert len(read_scores(save(tmp_path, exported(reported, "scores")))) == SIZE


@pytest.mark.parametrize(
    ("what", "old", "new"), [("scores", b"0.9,", b"1.9,"), ("ratings", b"+00:00", b"?"), ("ratings", b"0.9,", b"1.9,")]
)
def test_a_damaged_history_is_refused(reported, tmp_path, what, old, new):
    with pytest.raises(BadFile, match="Export the file again"):
        bring(reported, tmp_path, what, exported(reported, what).replace(old, new))


def test_evidence_from_before_the_rules_changed_replays_by_its_own(study):
    rate(study, 40)
    StoredScore.objects.filter(transcript__key__in=[f"c{n}" for n in range(1, 60, 2)]).update(value=None)
    write_evidence(gather(study).evidence, file := io.BytesIO())
    with zipfile.ZipFile(file) as new, zipfile.ZipFile(older := io.BytesIO(), "w") as old:
        manifest = json.loads(new.read("manifest.json"))
        del manifest["evidence"]["fields"]["rules"], manifest["evidence"]["fields"]["earlier"]
        for name in new.namelist():
            old.writestr(name, json.dumps(manifest) if name == "manifest.json" else new.read(name))
    evidence = read_evidence(older)
    statuses = [analyse(each)["criteria"][0]["best"]["status"] for each in (evidence, replace(evidence, rules=2))]
    assert statuses == ["certified", "unusable"]


def test_a_latecomer_is_told_that_earlier_reports_left_it_little(study, tmp_path):
    misses_at(study, 46)
    bring(study, tmp_path, "scores", scores_file("vendor"), independent=True)
    found = advice(study)
    vendor = found["metrics"][1]
    assert (vendor["reasons"], advice(study)["metrics"][1]) == (["too_few_violations"], vendor)
    assert "takes 60 rated violations after what earlier reports" in explain("too_few_violations", found, vendor)
    rate(study, 60)
    assert of(study, "vendor")["status"] == "certified"


@pytest.mark.parametrize("archive", ["archive.zip", "engine-archive.zip"])
def test_a_report_of_the_first_release_replays_and_is_an_earlier_look(db, archive):
    project = import_archive("old", Path(__file__).parents[1] / "released" / "0.1.0" / archive, None)
    check_replay(report := latest_report(project))
    stored = next(each for each in report.document["criteria"] if each["metrics"] and each["sample"]["violations"])
    look = gather(project).evidence.earlier[stored["id"]][-1]
    assert [trial.violations for trial in look.trials] == [metric["violations"] for metric in stored["metrics"]] != []
    assert disclosures(stored, stored["metrics"][0]) == []
