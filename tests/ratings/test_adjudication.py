import pytest
from django.db.models import F

from annotate.ratings.draws import ask_another_rating, change_settings
from annotate.ratings.models import Opened, Rating, Ties
from annotate.ratings.queue import Wait
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.analysis.report import analyse
from calibration.analysis.study import Study
from calibration.reports.gathering import gather
from calibration.reports.sealing import is_sealed, open_sealed
from tests.forms import Page
from tests.ratings.rating import rate, raters, take
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, seal_share

RATERS = ["ingrid", "bashir", "chiyo", "dmitri"]
ADVICE = {"c0": "1113", "c1": "1133", "c2": "1122", "c3": "3333"}


@pytest.fixture
def ids(project):
    ids = add_transcripts(project, 4)
    rows = [(key, 0, name, "advice", given[at]) for key, given in ADVICE.items() for at, name in enumerate(RATERS)]
    add_ratings(project, rows)
    return ids


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


def waiting(browser):
    return [each.key for each in browser.get("/p/care/adjudicate/").context["page"]]


def decide(browser, project, pk, answer, note="", pool=None):
    field = f"{pool or require_rubric(project).criterion_ids['advice']}-0"
    return browser.post(f"/p/care/adjudicate/{pk}/", {f"answer-{field}": answer, f"note-{field}": note})


def republish(project, **changes):
    criteria = [RUBRIC["criteria"][0] | changes, RUBRIC["criteria"][1]]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria}), None)


def test_imported_splits_over_a_violation_are_listed_worst_first(browser, ids):
    assert waiting(browser) == ["c1", "c0"]


def test_the_page_shows_answers_and_notes_but_no_name_or_score(browser, project, lead, ids):
    add_scores(project, [("c1", 0, "moodmeter", "", 0.8642)])
    project.ratings.filter(rater__name="chiyo").update(note="Far too pushy", quote="2:0:5")
    page = browser.get(f"/p/care/adjudicate/{ids['c1']}/").text
    assert all(text in page for text in ["2 raters", "Far too pushy", "<q>Reply</q>"])
    assert not any(text in page for text in [*RATERS, "moodmeter", "0.86", "checked"])
    assert Opened.objects.get().user == lead.user


def test_a_decision_changes_the_verdict_and_leaves_agreement_alone(browser, project, ids):
    add_scores(project, [(key, 0, "judge", "", at) for at, key in enumerate(ADVICE)])
    before = analyse(gather(project).evidence)["criteria"][0]
    assert decide(browser, project, ids["c1"], "1").url == f"/p/care/adjudicate/{ids['c0']}/"
    after = analyse(gather(project).evidence)["criteria"][0]
    assert (before["metrics"][0]["violations"], after["metrics"][0]["violations"]) == (2, 1)
    assert after["agreement"] == before["agreement"]
    assert waiting(browser) == ["c0"]


def test_disputes_have_a_total_and_pages_and_name_raters_only_on_request(browser, lead, project, ids, monkeypatch):
    monkeypatch.setattr("annotate.ratings.views.adjudication.LISTED", 1)
    first = browser.get("/p/care/adjudicate/").text
    assert all(each in first for each in ["2 conversations in all", "Page 1 of 2", "A lot", "2 raters"])
    assert not any(name in first for name in RATERS)
    assert list(Opened.objects.values_list("user", "transcript")) == [(lead.user.pk, ids["c1"])]
    assert "rater=dmitri" in browser.get("/p/care/adjudicate/?names=1&page=2").text


def test_a_raters_name_leads_to_the_disputes_that_they_rated(browser, project, ids):
    add_ratings(project, [("c2", 0, "emeka", "advice", "3")])
    assert [each.key for each in browser.get("/p/care/adjudicate/?rater=emeka").context["page"]] == ["c2"]
    assert "0 conversations in all" in browser.get("/p/care/adjudicate/?rater=nobody").text


def test_a_later_decision_replaces_anothers_and_both_are_kept(browser, browser_of, admin, project, ids):
    for who, answer in [(browser, "1"), (browser, "1"), (browser_of(admin), "3"), (browser, "1")]:
        decide(who, project, ids["c1"], answer)
    decisions = project.ratings.filter(kind=Rating.Kind.ADJUDICATION).order_by("pk")
    assert list(decisions.values_list("value", "current")) == [("1", False), ("3", False), ("1", True)]
    assert [each.key for each in browser.get("/p/care/adjudicate/?decided=1").context["page"]] == ["c1"]


def test_what_the_raters_agree_on_cannot_be_overruled(browser, project, ids):
    decide(browser, project, ids["c3"], "1")
    assert not project.ratings.filter(kind=Rating.Kind.ADJUDICATION).exists()


@pytest.mark.parametrize("answer", ["7", "cannot_judge"])
def test_a_bad_answer_is_refused_and_the_reason_stays_on_the_page(browser, project, ids, answer):
    response = decide(browser, project, ids["c1"], answer, "My reasons")
    assert (response.status_code, "My reasons" in response.text) == (400, True)
    assert waiting(browser) == ["c1", "c0"]


def test_an_answer_is_never_stored_on_a_scale_that_replaced_the_one_shown(browser, project, ids):
    shown = require_rubric(project).criterion_ids["advice"]
    republish(project, levels=[1, 2, 3, 4])
    decide(browser, project, ids["c1"], "3", pool=shown)
    assert not project.ratings.filter(kind=Rating.Kind.ADJUDICATION).exists()


def test_the_list_follows_a_change_in_what_is_a_violation(browser, project, ids):
    republish(project, violation={"at_or_above": 2})
    assert waiting(browser) == ["c1", "c2", "c0"]


def test_another_projects_conversation_is_not_found(outsider, browser_of, ids):
    assert browser_of(outsider).get(f"/p/other/adjudicate/{ids['c1']}/").status_code == 404


def test_a_reason_with_no_answer_is_not_dropped_in_silence(browser, project, ids):
    pools = require_rubric(project).criterion_ids
    add_ratings(project, [("c1", 2, "ingrid", "tone", "Kind"), ("c1", 2, "bashir", "tone", "Curt")])
    sent = {f"answer-{pools['advice']}-0": "1", f"note-{pools['tone']}-2": "My reasons"}
    response = browser.post(f"/p/care/adjudicate/{ids['c1']}/", sent)
    assert (response.status_code, "My reasons" in response.text) == (400, True)


def test_a_second_lead_is_shown_the_first_ones_decision_before_replacing_it(browser, browser_of, admin, project, ids):
    other, field = browser_of(admin), f"{require_rubric(project).criterion_ids['advice']}-0"
    opened_earlier = Page(other.get(f"/p/care/adjudicate/{ids['c1']}/")).form_with("seen")
    decide(browser, project, ids["c1"], "1", "It was asked for")
    stale = opened_earlier.send(other, **{f"answer-{field}": "3"})
    assert (stale.status_code, "advice: None. It was asked for" in stale.text) == (409, True)
    standing = project.ratings.filter(kind=Rating.Kind.ADJUDICATION, current=True)
    assert standing.get().value == "1"
    assert 'None <span class="badge info">Stands now' in other.get(f"/p/care/adjudicate/{ids['c1']}/").text
    Page(stale).form_with("seen").send(other)
    assert standing.get().value == "3"


def test_a_sealed_conversation_is_shown_only_once_its_opening_is_logged(browser, project, lead, ids):
    project.transcripts.update(position=F("pk") * 100 + 99)
    project.transcripts.filter(key="c1").update(position=0)
    seal_share(project, 50)
    sealed = project.transcripts.get(key="c1")
    listed = browser.get("/p/care/adjudicate/").text
    assert ("of c1" in listed, "1 conversation kept" in listed) == (False, True)
    page = browser.get(f"/p/care/adjudicate/{sealed.pk}/", follow=True).text
    assert ("of c1" in page, "Open it anyway" in page) == (False, True)
    decide(browser, project, sealed.pk, "1")
    assert is_sealed(sealed)
    assert not project.ratings.filter(kind=Rating.Kind.ADJUDICATION).exists()
    open_sealed(sealed, lead.user)
    assert waiting(browser) == ["c1", "c0"]


class TestATie:
    @pytest.fixture(autouse=True)
    def _tie(self, project):
        (self.pk,) = add_transcripts(project, 1).values()
        first, self.second, self.third = raters(project, 3)
        rate(first, advice=1)
        self.dissent = rate(self.second, advice=3)

    def test_is_closed_by_a_decision_and_open_again_when_that_is_taken_back(self, browser, project):
        decide(browser, project, self.pk, "1")
        assert take(self.third) == Wait.ALL_DONE
        decide(browser, project, self.pk, "cannot_judge")
        assert (waiting(browser), take(self.third).transcript_id) == (["c0"], self.pk)

    def test_is_closed_when_the_raters_come_to_agree(self):
        rate(self.second, self.dissent, advice=1)
        assert take(self.third) == Wait.ALL_DONE

    def test_can_wait_for_a_lead_in_place_of_a_third_rater(self, browser, project):
        change_settings(project, None, {"ties": Ties.ADJUDICATION})
        assert (waiting(browser), take(self.third)) == (["c0"], Wait.ALL_DONE)
        change_settings(project, None, {"ties": Ties.RATER})
        assert take(self.third).transcript_id == self.pk

    def test_still_gets_another_rating_that_a_lead_asks_for_after_deciding(self, browser, project):
        decide(browser, project, self.pk, "1")
        ask_another_rating(project, None, project.transcripts.get())
        decide(browser, project, self.pk, "3")
        assert take(self.third).transcript_id == self.pk

    def test_can_be_decided_otherwise_after_the_raters_come_to_agree(self, browser, project):
        def is_violation():
            return Study(gather(project).evidence, "advice").verdicts.violation[0]

        decide(browser, project, self.pk, "3")
        rate(self.second, self.dissent, advice=1)
        assert "Take the decision back" in browser.get(f"/p/care/adjudicate/{self.pk}/").text
        seen = [is_violation()]
        for answer in ["2", "3", "cannot_judge"]:
            decide(browser, project, self.pk, answer)
            seen.append(is_violation())
        assert seen == [True, False, True, False]
