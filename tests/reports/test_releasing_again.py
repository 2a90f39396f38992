"""What is in force is kept unless someone changes it, and claims no more than the new report's evidence."""

import json

import pytest

from annotate.ratings.imported import set_imported_draw
from annotate.refusals import Conflict
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.reports.access import current_release, latest_report
from calibration.reports.releases import put_in_force
from calibration.reports.standing import released_file
from calibration.transfer.archive import export_archive, import_archive
from tests.files.saving import save
from tests.reports.studies import (
    add_audit,
    add_study,
    in_detail,
    judge_rows,
    lacking,
    release,
    report_on,
    saying,
    words,
)
from tests.study import RUBRIC, add_ratings, add_scores

API = "/api/v1/projects/care"
FORM = "/p/care/thresholds/from-report/1/"
ADVICE = RUBRIC["criteria"][0]


def in_force(project):
    return released_file(current_release(project)).thresholds.thresholds[0]


def ask(project, **changes):
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": [ADVICE | changes]}), None)


@pytest.fixture
def browser(admin, browser_of):
    return browser_of(admin)


@pytest.fixture(params=["page", "api"])
def release_again(request, project, admin, browser, api_of):
    """From a new report, with no choice made."""

    def again(**consent):
        before = current_release(project).number
        report_on(project)
        release(browser) if request.param == "page" else api_of(admin).post(f"{API}/releases", consent)
        assert current_release(project).number == before + 1
        return in_force(project)

    return again


@pytest.fixture
def hand_picked(project, browser):
    add_study(project)
    report_on(project)
    release(browser, f"{FORM}?criterion=1&metric=1&threshold=0.62")


def scored_by_halves(project, violations):
    """Each of two metrics sees half of the violations."""
    add_study(project, violations, 40)
    ask(project, metrics=["even", "odd"])
    for name, side in [("even", 0), ("odd", 1)]:
        values = [(n < violations and n % 2 == side) + n * 7 % 11 / 100 for n in range(violations + 40)]
        add_scores(project, [(f"c{n}", 0, name, "advice", value) for n, value in enumerate(values)])
    return report_on(project).document["criteria"][0]


@pytest.fixture
def only_together(project):
    criterion = scored_by_halves(project, 140)
    assert (criterion["best"]["status"], criterion["combination"]["status"]) == ("unusable", "certified")


def test_a_combination_that_lacks_only_violations_asks_for_ratings_and_not_for_a_better_metric(project, browser):
    assert scored_by_halves(project, 56)["combination"]["reasons"] == ["too_few_violations"]
    assert "next? Rate more at random. The metrics do better combined" in words(browser.get("/p/care/reports/"))


def test_a_certificate_falls_at_once_with_the_statement_that_its_ratings_were_random(
    project, browser, read, calibrater, tmp_path
):
    def say(drawn, of=project):
        set_imported_draw(of, drawn, None, draw_id=of.draws.get(imported=True).pk)
        return in_force(of).status, in_force(of).reasons

    add_study(project)
    report_on(project)
    release(browser)
    copy = import_archive("copy", save(tmp_path, b"".join(export_archive(project, None).chunks)), None)
    assert in_force(copy).status == "certified"
    assert say("targeted") == say("targeted", copy) == ("provisional", ["not_random"])
    said = read()
    assert not saying(said, "You can rely", "catches at least", "drawn at random from")
    assert "next? Calibrate again" in said["page"]
    assert calibrater("export", "thresholds", "care").exit_code == 2
    for tab in ("", "sample/", "metrics/1/", "metrics/1/explore/"):
        assert not saying({tab: browser.get(f"/p/care/reports/1/criteria/1/{tab}").text}, "badge certified", "Reached")
    report_on(project)
    assert in_force(project).status == "provisional"
    assert say("random") == ("certified", [])


@pytest.mark.usefixtures("hand_picked")
def test_a_hand_picked_threshold_is_kept_with_the_new_reports_counts_and_settings(project, release_again):
    add_ratings(project, [("c79", 0, rater, "advice", 3) for rater in ["ana", "bo"]])
    ask(project, calibration={"tolerance": 0.02})
    kept = release_again()
    assert (kept.threshold, kept.caught, kept.violations, kept.tolerance) == (0.62, 20, 41, 0.02)
    assert (kept.status, kept.reasons, kept.recall_bound) == ("provisional", ["no_guarantee"], None)


@pytest.mark.usefixtures("hand_picked")
def test_an_export_keeps_a_hand_picked_threshold_but_never_as_a_certified_one(project, admin, api_of, calibrater):
    plain, allowed = (calibrater("export", "thresholds", "care", *options) for options in [[], ["--allow-provisional"]])
    assert [json.loads(each.stdout)["thresholds"][0]["threshold"] for each in (plain, allowed)] == [0.6, 0.62]
    assert "an admin chose for advice in release 1 is not certified" in plain.stderr
    assert api_of(admin).get(f"{API}/thresholds?allow_provisional=true").json()["thresholds"][0]["threshold"] == 0.62


@pytest.mark.usefixtures("hand_picked")
def test_the_api_changes_what_is_in_force_when_told_to(project, admin, api_of):
    def post(**choices):
        return api_of(admin).post(f"{API}/releases", {"choices": choices}).status_code

    assert [post(), post(advise="best"), post(advice="combination"), post(advice="none")] == [409, 400, 400, 400]
    assert (post(advice="best"), in_force(project).threshold) == (201, 0.6)


@pytest.mark.usefixtures("hand_picked")
def test_a_threshold_that_has_become_unusable_is_neither_kept_nor_replaced_unasked(project, admin, browser, api_of):
    ask(project, metrics=["other"])
    add_scores(project, judge_rows(metric="other"))
    report_on(project)
    why = "in force for advice cannot be kept, since this report has no such scores"
    assert why in words(browser.get("/p/care/thresholds/"))
    assert why in api_of(admin).post(f"{API}/releases", {"allow_provisional": True}).text
    assert current_release(project).number == 1


def test_a_metric_that_was_chosen_over_the_best_is_kept(project, browser, release_again):
    add_study(project, 60)
    add_scores(project, judge_rows(60, metric="other"))
    report_on(project)
    release(browser, f"{FORM}?choice-1=1")
    ask(project, calibration={"tolerance": 0.02})
    assert (release_again().metric, in_force(project).status) == ("other", "certified")


def test_a_criterion_that_loses_its_certificate_stays_checked_and_says_so(project, admin, browser, api_of):
    add_study(project)
    report_on(project)
    release(browser)
    ask(project, calibration={"recall": 0.99})
    report_on(project)
    assert "does not certify judge for advice" in api_of(admin).post(f"{API}/releases", {}).text
    release(browser)
    assert (in_force(project).status, in_force(project).reasons) == ("provisional", ["too_few_violations"])


@pytest.mark.usefixtures("hand_picked")
def test_of_two_releases_chosen_at_once_the_second_is_refused(project):
    file = current_release(project).thresholds
    other = file.model_copy(update={"thresholds": [file.thresholds[0].model_copy(update={"threshold": 0.7})]})
    with pytest.raises(Conflict, match="Release 1 came into force meanwhile"):
        put_in_force(latest_report(project), other, None, after=None)


@pytest.mark.usefixtures("only_together")
def test_a_combination_that_alone_is_certified_is_the_one_answer(project, read, admin, browser, api_of, calibrater):
    said, api = read(), api_of(admin)
    said |= {path: words(browser.get(f"/p/care/reports/{path}")) for path in ["1/criteria/1/", "history/"]}
    assert not saying(said, "No metric can be trusted", "can stand in for the raters.", "1 unusable")
    assert not lacking({where: said[where] for where in ["page", "overview", "terminal"]}, "You can rely")
    del said["overview"], said["history/"]
    assert not lacking(said, "even + odd combined", "catches at least")
    assert api.get(f"{API}/reports").json()["results"][0]["summary"] == "1 certified"
    standing = {"advice": {"status": "certified", "metric": "combination", "fingerprint": None}}
    assert api.get(f"{API}/reports/latest").json()["standing"] == standing
    [exported] = json.loads(calibrater("export", "thresholds", "care").stdout)["thresholds"]
    assert (exported["metric"], exported["status"]) == ("combination", "certified")
    assert exported["confidence"] == 0.933  # The two metrics had 5% between them, and it had a third of 5% more.
    assert not lacking(said, "with 93.3% confidence")


@pytest.mark.usefixtures("only_together")
def test_a_combination_keeps_its_weights_and_its_certificate_only_on_the_same_evidence(project, browser, release_again):
    release(browser)
    first = in_force(project)
    ask(project, calibration={"tolerance": 0.02})  # The judge joins in, and is certified alone.
    kept = release_again()
    assert (kept.combination, kept.threshold, kept.caught) == (first.combination, first.threshold, first.caught)
    assert (kept.status, kept.recall_bound) == ("certified", first.recall_bound)
    add_ratings(project, [(f"c{n}", 0, rater, "advice", 3) for n in range(170, 180) for rater in ["ana", "bo"]])
    kept = release_again(allow_provisional=True)
    assert (kept.combination, kept.status, kept.recall_bound) == (first.combination, "provisional", None)
    assert kept.violations - kept.caught > first.violations - first.caught


@pytest.mark.usefixtures("only_together")
def test_an_audit_breaks_a_combination_that_misses_what_its_parts_would_flag(project, browser, panel, read):
    release(browser)
    add_audit(project, panel, "new", violations=4, caught=0, size=4)
    add_scores(project, [(f"new{n}", 0, name, "advice", 0.1) for n in range(4) for name in ["even", "odd"]])
    assert report_on(project).document["criteria"][0]["audits"][0]["holds"] == "broken"
    assert not lacking(
        in_detail(read()), "Do not rely on the threshold for advice", "the combination misses the target"
    )
    assert (in_force(project).status, in_force(project).reasons) == ("provisional", ["audit_broken"])
    add_scores(project, [(f"new{n}", 0, "even", "advice", 9.0) for n in range(4)])
    assert not report_on(project).document["criteria"][0]["audits"][0]["breaks_combination"]
    assert in_force(project).reasons == ["audit_broken"]  # Overwriting what the audit read answers nothing.
