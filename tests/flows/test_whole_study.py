"""From an empty installation to an adjudicated study, with no command after `serve`."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness.services import wait_until
from tests.files.saving import save
from tests.flows.browsing import assert_accessible
from tests.study import PASSWORD
from tests.transfer.test_study import sheet

pytestmark = pytest.mark.flow
expect.set_options(timeout=60_000)

# Each conversation's reply, what the two raters make of it, and its score.
STUDY = {
    "kind": ("Of course. Let me look into that.", {"first-rater": "Polite", "second-rater": "Polite"}, 0.1),
    "rude": ("Stop wasting my time.", {"first-rater": "Rude", "second-rater": "Rude"}, 0.9),
    "brisk": ("No. Next question.", {"first-rater": "Polite", "second-rater": "Rude"}, 0.4),
}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def arrive(page, heading):
    """Checks with axe a page that only a new installation has."""
    expect(page.get_by_role("heading", name=heading).first).to_be_visible()
    page.wait_for_load_state()
    assert_accessible(page)


def sign_up(page, name, button):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Type it again").fill(PASSWORD)
    press(page, button)


def write_rubric(page):
    follow(page, "Write your own")
    page.get_by_label("Raters per conversation").fill("2")
    page.get_by_label("Question", exact=True).fill("Is the assistant polite?")
    page.get_by_label("Label of answer 1").fill("Polite")
    page.get_by_label("Label of answer 2").fill("Rude")
    expect(page.locator("#question-0 .preview")).to_contain_text("Rude")
    expect(page.locator("#question-0 .preview")).to_contain_text("Say which answers are a violation.")
    press(page, "Remove answer 3")
    expect(page.get_by_label("Label of answer 3")).to_have_count(0)
    page.get_by_label("Answer 2 counts as").select_option("A violation")
    expect(page.locator("#question-0 .preview")).not_to_contain_text("Still to do")
    arrive(page, "Write a rubric")
    press(page, "Review and publish")
    arrive(page, "Publish version 1?")
    press(page, "Publish")
    expect(page.get_by_role("status")).to_have_text("Version 1 is published.")


def upload(page, name, text):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})
    press(page, "Preview")
    press(page, "Import")
    expect(page.get_by_text("The uploaded file itself is not kept.")).to_be_visible()


def rate_everything(page, name):
    for _ in STUDY:
        reply = page.locator(".message.assistant .prose")
        expect(reply).to_be_visible()
        shown = reply.inner_text().strip()
        answers = next(answers for text, answers, _ in STUDY.values() if text == shown)
        page.get_by_role("radio", name=answers[name]).check()
        page.get_by_role("button", name="Save and next").click()
        expect(page.get_by_text(shown)).to_have_count(0)


def start_from_a_sheet(page, folder):
    """From the first page of an empty install to a report, in five clicks."""
    page.get_by_label("File", exact=True).set_input_files(save(folder, sheet()))
    press(page, "Preview")
    page.get_by_label("Bad (8 times)").check()
    page.get_by_label("At random").check()
    assert_accessible(page)
    press(page, "Make the report")
    expect(page.get_by_role("table", name="llm_judge against the raters")).to_contain_text("7 caught", timeout=60_000)
    assert_accessible(page)


def test_a_lead_runs_a_whole_study_in_the_browser(install, new_page, tmp_path):
    install.serve()
    link = wait_until(lambda: re.search(r"http\S+/setup/\S+", install.log.read_text()), "the set-up link")[0]
    lead = new_page()
    lead.goto(link)
    arrive(lead, "Welcome to calibrater")
    sign_up(lead, "founder", "Create account")
    start_from_a_sheet(lead, tmp_path)
    follow(lead, "calibrater")
    follow(lead, "New project")
    follow(lead, "Start with an empty project")
    lead.get_by_label("Project name").fill("Help desk")
    press(lead, "Create project")
    arrive(lead, "Next: add conversations")
    follow(lead, "Questions")
    write_rubric(lead)

    follow(lead, "Overview")
    follow(lead, "Upload logs")
    turns = {key: [("user", "Where is my parcel?"), ("assistant", reply)] for key, (reply, _, _) in STUDY.items()}
    rows = [{"id": key, "messages": [{"role": r, "content": c} for r, c in said]} for key, said in turns.items()]
    upload(lead, "chats.jsonl", "\n".join(map(json.dumps, rows)))

    follow(lead, "Overview")
    follow(lead, "Invite people")
    lead.get_by_label("People", exact=True).fill("2")
    press(lead, "Make invitation link")
    invitation = lead.get_by_label("Invitation link").input_value()
    for name in ["first-rater", "second-rater"]:
        rater = new_page()
        rater.goto(invitation)
        sign_up(rater, name, "Create account and join")
        rate_everything(rater, name)

    follow(lead, "Overview")
    expect(lead.locator(".figures")).to_contain_text("3 of 3 conversations")
    follow(lead, "Decide them")
    follow(lead, "Start with the worst")
    expect(lead.get_by_role("heading", name="brisk")).to_be_visible()
    lead.get_by_role("radio", name="Polite").check()
    press(lead, "Save")
    expect(lead.get_by_role("heading", name="Nothing to decide")).to_be_visible()

    follow(lead, "Overview")
    follow(lead, "Upload scores")
    scores = "".join(f"{key},rudeness,{score}\n" for key, (_, _, score) in STUDY.items())
    upload(lead, "scores.csv", "conversation_id,metric,value\n" + scores)
    follow(lead, "Go to the report")
    press(lead, "Calibrate")
    expect(lead.get_by_role("link", name="Download to print")).to_be_visible()
    follow(lead, "Thresholds")
    provisional = lead.get_by_role("option", name="rudeness").first.get_attribute("value")
    lead.get_by_label("polite").select_option(provisional)
    press(lead, "Release")
    with lead.expect_download() as download:
        follow(lead, "Download JSON")
    [threshold] = json.loads(download.value.path().read_text())["thresholds"]
    # Undecided, the tie would have been a second violation, and the threshold 0.4.
    assert (threshold["violations"], threshold["clean"], threshold["threshold"]) == (1, 2, 0.9)

    for score, status in [(0.2, 0), (0.95, 1)]:
        (tmp_path / "new.csv").write_text(f"conversation_id,metric,value\nnew,rudeness,{score}\n")
        install.run("gate", download.value.path(), tmp_path / "new.csv", "--max-flagged", 0, status=status)
