"""The parts of a report that move in the browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.flows.browsing import assert_accessible, log_in

pytestmark = pytest.mark.flow

STUDY = """
from annotate.accounts.members import add_member
from annotate.accounts.members import create_project
from annotate.rubrics.versions import publish_rubric
from annotate.rubrics.schema import Rubric
from tests.reports.studies import add_study
from tests.study import PASSWORD, RUBRIC
project = create_project("care", "Care", by=None)
publish_rubric(project, Rubric.model_validate(RUBRIC), by=None)
add_member(project, "admin", "admin", PASSWORD, by=None)
add_study(project)
"""
PATIENCE = {"timeout": 60_000}


def away_and_back(page, state):
    page.wait_for_url(re.compile(state))
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("heading", name="Overview").wait_for()
    page.go_back()


def test_an_admin_calibrates_explores_and_releases_a_hand_picked_threshold(install, new_page):
    install.python(STUDY)
    install.serve()
    page = log_in(new_page(), install.url, "admin")
    page.goto(f"{install.url}/p/care/reports/")
    page.get_by_role("button", name="Calibrate").click()
    page.get_by_text("catches at least 92% of the violations").wait_for()
    page.get_by_role("link", name="Statistics on advice").click()
    page.get_by_role("button", name="Recall bound").click()
    expect(page.get_by_text("The least recall that the ratings support")).to_be_visible()
    page.keyboard.press("Escape")

    page.get_by_role("link", name=re.compile("^judge")).first.click()
    page.wait_for_load_state()
    page.get_by_role("spinbutton").fill("2")
    expect(page.locator("#thousand")).to_contain_text("92%", **PATIENCE)
    away_and_back(page, "rate=2")
    expect(page.get_by_role("spinbutton")).to_have_value("2")
    expect(page.locator("#thousand")).to_contain_text("92%")

    page.get_by_role("link", name="Move the threshold").click()
    page.wait_for_load_state()
    page.get_by_role("slider").press("ArrowRight")
    stop = page.get_by_role("slider").input_value()
    away_and_back(page, f"stop={stop}")
    expect(page.get_by_role("slider")).to_have_value(stop)
    page.get_by_role("link", name="Missed (1)").wait_for()
    assert_accessible(page)

    page.get_by_role("link", name="Export it, with no guarantee").click()
    page.get_by_role("button", name="Release", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download JSON").click()
    [entry] = json.loads(download.value.path().read_text())["thresholds"]
    assert (entry["threshold"], entry["reasons"]) == (0.601, ["no_guarantee"])
    assert_accessible(page)

    page.get_by_label("Note").fill("Back to the fitted one")
    page.get_by_label("advice").select_option("")
    page.get_by_text("Nothing is chosen").wait_for()
    page.get_by_label("advice").select_option("0")
    page.locator("#preview").get_by_text("Status: from provisional to certified").wait_for()
    away_and_back(page, "choice-1=0")
    expect(page.get_by_label("advice")).to_have_value("0")
    page.get_by_role("button", name="Release", exact=True).click()
    page.get_by_text("Back to the fitted one").wait_for()

    page.get_by_role("link", name="Go back to this").click()
    page.get_by_text("Status: from certified to provisional").wait_for()
    assert_accessible(page)
    page.get_by_role("button", name="Go back to release 1").click()
    page.get_by_text("Release 3 is now in force").wait_for()

    page.get_by_role("link", name="Conversations", exact=True).click()
    page.get_by_role("searchbox").fill("c79")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url(re.compile("q=c79"))
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
