"""What a clinician reads first, and what a board reads and signs."""

import re

import numpy as np
import pytest

from annotate.ratings.answering import Submission, submit
from annotate.ratings.checks import end_pilot, start_pilot
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import Assignment
from annotate.ratings.queue import next_work
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.analysis.report import analyse
from calibration.reports.drawing import draw
from calibration.reports.wording import findings
from calibration.reports.wording.plain import Answers
from calibration.reports.wording.summary import verdict_of
from harness import studies
from tests.forms import Page
from tests.ratings.rating import publish
from tests.reports.studies import (
    add_audit,
    add_study,
    advice,
    judge_rows,
    rate_in_the_queue,
    rating_rows,
    report_on,
    words,
)
from tests.study import add_ratings, add_scores, add_transcripts, conversation

BOARD, HASH = "/p/care/reports/board/", "0123456789abcdef"
STATISTICS = r"alpha|kappa|AC[12]|AUC|ROC|looks?\b|fingerprint|hash|SHA-|seed|interval|[0-9a-f]{12}"
OUR_OWN = (
    r"threshold|metric|criteri|rubric|recall|precision|calibrat(?!er)|gate\b|provisional|unusable|population|"
    r"adjudicat|bound\b|scenario|lead\b|release|band\b|prevalence"
)


def terms(pattern, text):
    return re.findall(rf"\b(?:{pattern})", text, re.IGNORECASE)


def printed(browser, number=1):
    response = browser.get(f"/p/care/reports/{number}/report.html")
    response.content = response.text.split("<body>")[1]
    return words(response)


def send(browser, field, **typed):
    return words(Page(browser.get(BOARD)).form_with(field).send(browser, follow=True, **typed))


@pytest.fixture
def browser(admin, browser_of):
    return browser_of(admin)


def test_no_first_screen_holds_statistics_and_the_boards_page_holds_none_of_our_terms(project, browser, panel):
    store_transcripts(project, [conversation(f"c{n}", scenario=f"s{n // 2}", model="care-2") for n in range(90)])
    add_ratings(project, rating_rows(40, 50))
    add_scores(project, judge_rows(40, 48, fingerprint=HASH) + judge_rows(fingerprint=HASH[::-1]))
    report_on(project)
    add_audit(project, panel, "new", violations=4, caught=0, size=4)
    for number in (1, report_on(project).number):
        assert not terms(f"{STATISTICS}|{OUR_OWN}", board := printed(browser, number))
        assert "Chatbot’s version care-2" in board
        for path in (f"{number}/", f"{number}/criteria/1/"):
            page = words(browser.get(f"/p/care/reports/{path}")).replace("Thresholds", "")
            assert not terms(STATISTICS, page)
            assert re.search(r"Can I trust this metric\? .+ What will it cost me\? .+ What do I do next\? ", page)


def test_no_reason_against_a_certificate_is_given_in_such_terms():
    [criterion] = analyse(studies.settled_study(*studies_with(0.3)))["criteria"]
    criterion["sample"]["planned"] = 400
    for reason in findings.BRIEFLY:
        assert not terms(f"{STATISTICS}|{OUR_OWN}", findings.explain(reason, criterion, criterion["metrics"][0]))


def studies_with(hidden):
    """100 violations, of which a share score lowest of all, and 200 clean conversations."""
    violation = np.arange(300) < 100
    scores = np.where(violation, np.where(np.arange(300) < 100 * hidden, 0, 2), np.linspace(0.1, 1, 300))
    return violation, [studies.metric("judge", scores)]


def test_a_metric_that_misses_the_target_says_what_it_could_promise_at_a_bearable_cost():
    [criterion] = analyse(studies.settled_study(*studies_with(0.3)))["criteria"]
    answers = Answers(verdict_of(criterion))
    assert answers.trust[0] == "No."
    # Clopper and Pearson's lower limit for 70 of 100 is 61.6%.
    assert answers.instead == (
        "Set to flag only 10% of clean conversations, it could promise to catch 61% of the violations. "
        "That is no certificate."
    )
    assert "About 67 would be false alarms" in answers.cost
    criterion["metrics"][0]["reasons"].append("seen_ratings")
    assert not Answers(verdict_of(criterion)).instead


def test_the_recall_that_could_be_promised_is_certified_when_the_target_is_lowered_to_it(project):
    add_study(project, violations=46, clean=20)
    add_scores(project, [(f"c{n}", 0, "judge", "advice", 0.0 if n < 2 else 0.9 if n < 46 else 0.1) for n in range(66)])
    offered = advice(project)["metrics"][0]["bearable"]["recall_bound"]
    publish(project, calibration={"recall": offered - 1e-5, "max_false_alarms": 0.1})
    assert advice(project)["metrics"][0]["status"] == "certified"


def test_a_study_with_only_a_draw_by_score_states_its_rate_and_cost_and_no_certificate(project, browser, panel):
    add_transcripts(project, 24, replies=1)
    add_scores(project, [(f"c{n}", 0, "judge", "advice", float(n < 6)) for n in range(24)])
    draw(project, None, 24, "judge")
    rate_in_the_queue(panel, 24, lambda key: key == "c0")
    report_on(project)
    page, board = words(browser.get("/p/care/reports/1/criteria/1/")), printed(browser)
    assert "flag about 250 of every 1,000 conversations for you to read. About 208 would be false alarms" in page
    for said in (page, board):
        assert re.search(r"The violation rate is under .+ Not yet\. To certify it", said)
    assert not terms(f"{STATISTICS}|{OUR_OWN}", board)


def test_what_a_lead_has_not_typed_is_missing_and_qualifications_cover_no_new_rater(project, browser):
    add_study(project, 3, 3)
    report_on(project)
    assert printed(browser).count("Not stated") == 3
    send(browser, "actions", chatbot="4.1", qualifications="Two <nurses>", actions="Mend it.")
    report_on(project)
    assert re.search(r"4\.1 .+ Two <nurses> .+ Mend it\. \(Written for report 1\.\)", printed(browser, 2))
    add_ratings(project, [("c0", 0, "cy", "advice", 3)])
    report_on(project)
    assert "Their qualifications Not stated" in printed(browser, 3)


def test_a_sign_off_belongs_to_just_what_was_signed(project, browser):
    add_study(project)
    report_on(project)
    opened_before = Page(browser.get(BOARD)).form_with("read")
    assert "Signed by A. Director (account admin) on" in send(browser, "read", name="A. Director")
    assert "You had signed this already." in send(browser, "read", name="A. Director")
    assert "The text has changed since." in send(browser, "actions", actions="Mend it.")
    assert "Nothing was signed" in words(opened_before.send(browser, follow=True, name="A. Director"))
    assert send(browser, "read", name="A. Director").count("Lapsed") == 1
    report_on(project)
    assert (printed(browser).count("Lapsed"), "Not signed" in printed(browser, 2)) == (1, True)
    set_imported_draw(project, "targeted", None, draw_id=project.draws.get(imported=True).pk)
    assert printed(browser).count("The finding has changed since.") == 2
    assert "The violation rate is not known." in printed(browser)


def test_a_board_reads_words_for_an_id_and_learns_what_a_draw_by_score_left_out(project, lead, browser_of):
    unsafe = {"id": "unsafe_reply", "question": "Unsafe?", "levels": ["no", "yes"], "violation": {"any_of": ["yes"]}}
    publish_rubric(project, Rubric.model_validate({"name": "Care", "raters_per_item": 1, "criteria": [unsafe]}), None)
    add_transcripts(project, 22, replies=1)
    add_scores(project, [(f"c{n}", 0, "guard", "", n / 22) for n in range(22)])
    start_pilot(project, None, 2)
    end_pilot(project, None)
    draw(project, None, 20, "guard")
    while isinstance(work := next_work(lead).work, Assignment):
        submit(lead, work.pk, Submission([Answer("unsafe_reply", 0, "no")]))
    report_on(project)
    said = printed(browser_of(lead))
    assert "Unsafe reply: Unsafe?" in said
    assert "unsafe_reply" not in said
    assert "That leaves out 2 set aside" in said
