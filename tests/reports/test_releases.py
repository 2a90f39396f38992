import json

import pytest

from calibration.gate import Thresholds
from calibration.reports.access import current_release
from calibration.reports.models import Release
from tests.forms import Page
from tests.reports.studies import add_audit, add_study, judge_rows, release, report_on, words
from tests.study import add_scores

FORM = "/p/care/thresholds/from-report/1/"
PICKED = f"{FORM}?criterion=1&metric=1&threshold="
BACK = "/p/care/thresholds/1/restore/"
API = "/api/v1/projects/care"


@pytest.fixture
def browser(project, admin, browser_of):
    add_study(project)
    report_on(project)
    return browser_of(admin)


def test_an_admin_releases_sees_what_changed_and_goes_back(project, browser):
    release(browser, note="First")
    page = release(browser, f"{PICKED}0.62")
    assert "Threshold: from >= 0.6 to >= 0.62. Status: from certified to provisional" in words(page)
    assert "from release 2 Changed advice Threshold: from >= 0.62 to >= 0.6." in words(browser.get(BACK))
    assert Release.objects.count() == 2
    assert "Goes back to release 1. Too lax" in words(release(browser, BACK, note="Too lax"))
    now = browser.get("/p/care/thresholds/3/download/").json()
    assert (now["release"], now["thresholds"][0]["threshold"], Release.objects.count()) == (3, 0.6, 3)


def test_a_hand_picked_threshold_is_exported_with_no_guarantee(browser):
    [entry] = browser.get(f"{PICKED}0.62&download=json").json()["thresholds"]
    assert (entry["reasons"], entry["recall_bound"], entry["caught"]) == (["no_guarantee"], None, 20)
    assert not Release.objects.exists()


def test_an_unusable_threshold_cannot_be_released(browser):
    assert "over the limit of 50%" in words(browser.post(FORM, {"criterion": 1, "metric": 1, "threshold": 0}))
    assert not Release.objects.exists()


def test_the_address_gives_the_controls_the_preview_and_the_release_one_choice(project, browser):
    for choice, threshold in [("hand-picked", 0.62), ("0", 0.6)]:
        page = Page(browser.get(f"{PICKED}0.62&choice-1={choice}"))
        assert [form.values["choice-1"] for form in page.forms if "choice-1" in form.values] == [[choice]] * 2
        page.form_with("previewed").send(browser)
        assert current_release(project).thresholds.thresholds[0].threshold == threshold


def test_nothing_but_what_the_preview_showed_is_released(project, browser, panel):
    form = Page(browser.get(FORM)).form_with("previewed")
    refused = [form.send(browser, **{"choice-1": ""})]
    add_audit(project, panel, "new", violations=3, caught=0, size=3)
    refused.append(form.send(browser, note="Mine"))
    assert ["no longer what the preview showed" in words(page) for page in refused] == [True, True]
    assert not Release.objects.exists()
    Page(refused[1]).form_with("previewed").send(browser)
    assert (current_release(project).note, len(current_release(project).thresholds.audit_findings)) == ("Mine", 1)


def test_a_second_click_or_tab_makes_no_second_release(browser):
    form, other_tab = (Page(browser.get(FORM)).form_with("previewed") for _ in range(2))
    assert [form.send(browser).status_code for _ in range(2)] == [302, 302]
    insisted = Page(other_tab.send(browser)).form_with("previewed").send(browser)
    assert ("already in force, as release 1" in words(insisted), Release.objects.count()) == (True, 1)


@pytest.mark.parametrize("address", [FORM, BACK])
def test_an_admin_is_shown_a_release_that_came_meanwhile_before_replacing_it(project, browser, address):
    release(browser)
    release(browser, f"{PICKED}0.61")
    late = Page(browser.get(f"{address}?choice-1=0")).form_with("previewed")
    release(browser, f"{PICKED}0.62", note="Theirs")
    stopped = late.send(browser)
    assert "Release 3, by admin. Theirs advice: judge >= 0.62" in words(stopped)
    assert current_release(project).number == 3
    Page(stopped).form_with("previewed").send(browser)
    assert current_release(project).thresholds.thresholds[0].threshold == 0.6


def test_the_preview_shows_the_change_and_stores_nothing(project, browser):
    release(browser)
    preview = browser.get(FORM, {"choice-1": ""}, headers={"HX-Request": "true"})
    assert ("Nothing is chosen" in words(preview), current_release(project).number) == (True, 1)


def test_what_is_released_is_the_report_that_was_shown(project, browser):
    form = Page(browser.get("/p/care/thresholds/")).form_with("previewed")
    add_scores(project, judge_rows(shift=0.05))
    report_on(project)
    form.send(browser)
    assert current_release(project).thresholds.thresholds[0].threshold == 0.6


def test_an_exported_combination_flags_what_the_report_counted(project, admin, browser_of):
    add_study(project, 120, 80)
    add_scores(project, [(key, 0, "lower", "", -value) for key, _, _, _, value, _ in judge_rows(120, 80)])
    combination = report_on(project).document["criteria"][0]["combination"]
    file = browser_of(admin).get(FORM, {"choice-1": "combination", "download": "json"}).content
    thresholds = Thresholds.model_validate(json.loads(file))
    flagged = [
        thresholds.check({"judge": row[4], "lower": -row[4]})["advice"] == "flagged" for row in judge_rows(120, 80)
    ]
    assert (combination["status"], sum(flagged[120:])) == ("certified", 20)
    assert sum(flagged[:120]) >= 108


def test_the_api_calibrates_releases_and_goes_back(project, admin, api_of, run_jobs):
    add_study(project)
    api = api_of(admin)
    assert [api.get(f"{API}/{path}").status_code for path in ["reports/latest", "thresholds", "releases/current"]] == [
        404
    ] * 3
    assert api.post(f"{API}/reports").status_code == 202
    run_jobs()
    latest = api.get(f"{API}/reports/latest").json()
    assert (latest["format"], latest["stale"]) == ("calibrater.report/1", [])
    assert api.get(f"{API}/reports/1").json() == latest
    assert api.get(f"{API}/reports").json()["results"][0]["summary"] == "1 certified, 1 not rated"
    assert api.post(f"{API}/releases", {"note": "First"}).json()["number"] == 1
    assert api.get(f"{API}/releases/current").json()["thresholds"] == api.get(f"{API}/thresholds").json()["thresholds"]
    add_scores(project, judge_rows(shift=0.05))
    report_on(project)
    assert api.post(f"{API}/releases", {}).status_code == 400
    assert api.post(f"{API}/releases", {"allow_provisional": True}).status_code == 201
    assert api.post(f"{API}/releases/1/restore").json()["restores"] == 1
    assert [each["report"] for each in api.get(f"{API}/releases").json()["results"]] == [1, 2, 1]
    assert api.get(f"{API}/releases/2").json()["thresholds"][0]["status"] == "provisional"


def test_a_lead_reads_reports_and_only_an_admin_gets_thresholds(browser, rater, lead, outsider, api_of, browser_of):
    assert [api_of(each).get(f"{API}/reports/latest").status_code for each in (rater, lead, outsider)] == [
        403,
        200,
        404,
    ]
    assert api_of(lead).get(f"{API}/thresholds").status_code == 403
    assert browser_of(lead).post(FORM, {"choice-1": "0"}).status_code == 403
