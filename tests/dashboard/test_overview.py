from django.utils import timezone

from annotate.accounts.members import add_member
from annotate.ratings.models import Assignment, Flag
from annotate.ratings.queue import rater_of
from annotate.rubrics.versions import require_rubric
from calibration.packs.catalog import PACKS
from tests.study import add_ratings, add_transcripts


def next_step(browser, slug):
    return browser.get(f"/p/{slug}/").context["next_step"].title


def test_a_new_project_is_led_step_by_step(outsider, browser_of):
    browser, project = browser_of(outsider), outsider.project
    assert next_step(browser, "other") == "Set the rubric"
    assert "not clinically validated" in browser.get("/p/other/rubric/packs/").text
    browser.post("/p/other/rubric/packs/", {"pack": "customer-support"})
    assert require_rubric(project).rubric.as_document() == PACKS["customer-support"].rubric().as_document()
    assert next_step(browser, "other") == "Add conversations"
    add_transcripts(project, 2)
    assert next_step(browser, "other") == "Invite raters"
    add_member(project, "ana", "rater", None, by=None)
    assert next_step(browser, "other") == "Collect ratings"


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
    assert all(text in page for text in ["of 5 conversations", "1 min 15 s", "75%", "Next: add scores"])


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
