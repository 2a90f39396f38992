import pytest

from annotate.ratings import answering, queue
from annotate.ratings.answering import Submission
from annotate.ratings.models import Draw
from annotate.ratings.sheet import Answer
from annotate.transcripts.store import store_transcripts
from tests.reports.studies import add_study, report_on, words
from tests.study import add_scores, conversation

AUDITS = "/p/care/reports/1/criteria/1/audits/"
NEW_BOT = {"name": "New bot", "key": "bot", "value": "new", "size": 20}


@pytest.fixture
def browser(project, lead, browser_of):
    """A certified judge, and a new chatbot whose violations it flags only one time in four."""
    add_study(project)
    report_on(project)
    store_transcripts(project, [conversation(f"n{n}", bot="new") for n in range(20)])
    add_scores(project, [(f"n{n}", 0, "judge", "advice", 0.1 if n % 4 else 0.9) for n in range(20)])
    return browser_of(lead)


def test_an_audit_shows_that_a_threshold_no_longer_holds(project, browser, rater, second_rater):
    browser.post(AUDITS, NEW_BOT)
    for member in [rater, second_rater] * 20:
        work = queue.next_work(member).work
        answering.submit(member, work.pk, Submission([Answer("advice", 0, "3")], rest_fine=True))
    advice = report_on(project).document["criteria"][0]
    assert (advice["audits"][0]["holds"], advice["metrics"][0]["violations"]) == ("broken", 40)
    assert "caught 5 of 20, which shows that it misses the target of 90%" in words(
        browser.get(AUDITS.replace("/1/c", "/2/c"))
    )
    assert "Do not rely on the threshold for advice" in words(browser.get("/p/care/reports/"))


def test_an_audit_of_the_unflagged_draws_only_what_the_gate_would_pass(browser):
    browser.post(AUDITS, NEW_BOT | {"unflagged_only": "on"})
    drawn = Draw.objects.get(purpose="audit").places.values_list("transcript__key", flat=True)
    assert set(drawn) == {f"n{n}" for n in range(20) if n % 4}


def test_an_audit_of_nothing_is_refused_in_its_form(browser):
    response = browser.post(AUDITS, NEW_BOT | {"value": "nwe"})
    assert (response.status_code, "No conversation matches" in words(response)) == (400, True)
