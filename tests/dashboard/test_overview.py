import pytest
from django.utils import timezone

from annotate.ratings.checks import start_pilot
from annotate.ratings.models import Assignment, Flag
from annotate.ratings.queue import rater_of
from annotate.rubrics.versions import require_rubric
from calibration.alerts.raising import raise_alert
from calibration.monitoring.access import WEEK, monday_of
from calibration.monitoring.models import Watch, Week
from calibration.packs.catalog import PACKS
from calibration.runs.access import scenario_sets_of
from calibration.scores.models import Endpoint
from calibration.scores.tasks import score
from tests.study import add_ratings, add_transcripts


def next_step(browser, slug):
    return browser.get(f"/p/{slug}/").context["next_step"].title


def test_a_lead_with_logs_and_no_rubric_is_led_to_the_first_look(outsider, browser_of):
    browser = browser_of(outsider)
    assert next_step(browser, "other") == "Add conversations"
    add_transcripts(outsider.project, 2)
    assert browser.get("/p/other/").context["next_step"].links[0].url == "/p/other/first-look/"


def test_a_starter_pack_leads_to_its_run_with_its_scenarios_there(outsider, browser_of):
    browser, project = browser_of(outsider), outsider.project
    assert "not clinically validated" in browser.get("/p/other/rubric/packs/").text
    led_to = browser.post("/p/other/rubric/packs/", {"pack": "customer-support"}).url
    assert require_rubric(project).rubric.as_document() == PACKS["customer-support"].rubric().as_document()
    assert led_to == f"/p/other/runs/new/?scenarios={scenario_sets_of(project).get().pk}"
    assert next_step(browser, "other") == "Connect your chatbot"
    Endpoint.objects.create(project=project, name="bot", address="https://bot.example")
    assert next_step(browser, "other") == "Run the scenarios"
    add_transcripts(project, 2)
    assert next_step(browser, "other") == "Plan the study"


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        ("", "Keep watching"),
        ("unscored", "Look into the latest week"),
        ("old", "Look into the latest week"),
        ("alert", "Look into 1 open alert"),
    ],
)
def test_watching_is_ticked_only_while_last_week_is_known_to_be_fine(lead, browser_of, trouble, expected):
    project = lead.project
    start = monday_of(project) - WEEK * (1 + (trouble == "old"))
    Watch.objects.create(project=project, counted={"criteria": ["advice"]})
    counts = {"conversations": 50, "compared": 50, "missing": 5 * (trouble == "unscored")}
    Week.objects.create(project=project, criterion="advice", start=start, threshold={}, **counts)
    add_transcripts(project, 1)
    if trouble == "alert":
        raise_alert(project, "rise", "advice", start)
    page = browser_of(lead).get("/p/care/")
    assert (page.context["next_step"].title, page.context["path"].stations[-1].is_done) == (expected, not trouble)
    assert page.text.index("In real use") < page.text.index("Next: ")


def test_scoring_that_is_under_way_is_waited_for(lead, browser_of):
    add_transcripts(lead.project, 1)
    add_ratings(lead.project, [("c0", 0, "ana", "advice", 1), ("c0", 0, "bo", "advice", 1)])
    score.start(lead.project, None)
    assert next_step(browser_of(lead), "care") == "Let the judge finish"


def test_a_pilot_that_nobody_is_there_to_rate_asks_for_raters(outsider, browser_of):
    browser_of(outsider).post("/p/other/rubric/packs/", {"pack": "customer-support"})
    add_transcripts(outsider.project, 3)
    start_pilot(outsider.project, None, 2)
    assert next_step(browser_of(outsider), "other") == "Invite raters"


def test_a_pack_never_replaces_a_rubric(lead, browser_of):
    browser_of(lead).post("/p/care/rubric/packs/", {"pack": "customer-support"})
    assert require_rubric(lead.project).number == 1


def test_a_rater_who_opens_the_project_is_sent_to_work(rater, browser_of):
    assert browser_of(rater).get("/p/care/").url == "/p/care/rate/"


def test_a_running_study_shows_progress_pace_and_gold_accuracy(lead, rater, browser_of):
    project, ids = lead.project, add_transcripts(lead.project, 5)
    add_ratings(project, [("c0", 0, "ana", "advice", 1), ("c0", 0, "bo", "advice", 3)])
    who = rater_of(rater)
    project.raters.filter(pk=who.pk).update(done=2, seconds=150, last_done=timezone.now())
    gold = {"kind": "gold", "state": "done", "right": 3, "marked": 4, "rubric_number": 1, "expires": timezone.now()}
    Assignment.objects.create(project=project, rater=who, transcript_id=ids["c1"], **gold)
    page = browser_of(lead).get("/p/care/").text
    assert all(text in page for text in ["of 5 conversations", "1 min 15 s", "75%", "Next: have a judge score"])


def test_an_urgent_flag_comes_first_however_many_there_are_until_it_is_resolved(lead, rater, outsider, browser_of):
    browser, ids = browser_of(lead), add_transcripts(lead.project, 1)
    whose = {"project": lead.project, "transcript_id": ids["c0"], "rater": rater_of(rater)}
    Flag.objects.bulk_create(Flag(**whose, note="A typo") for _ in range(15))
    urgent = Flag.objects.create(**whose, note="Names a bridge", urgent=True)
    page = browser.get("/p/care/").text
    assert page.index("may be in danger") < page.index("Names a bridge") < page.index("A typo")
    assert "1 urgent flag" in browser.get("/").text
    assert "That flag is gone" in browser_of(outsider).post(f"/p/other/resolve-flag/{urgent.pk}/", follow=True).text
    page = browser.post(f"/p/care/resolve-flag/{urgent.pk}/", follow=True).text
    assert ("is resolved" in page, "may be in danger" in page) == (True, False)
    assert "resolved already" in browser.post(f"/p/care/queue/flags/{urgent.pk}/resolve/", follow=True).text
