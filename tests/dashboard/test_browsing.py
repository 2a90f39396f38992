import pytest

from annotate.ratings.models import Opened, Rating
from annotate.rubrics.schema import CANNOT_JUDGE, Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.reports.models import Seal
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts


def said(key, text, **metadata):
    return Conversation(key, [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}], metadata)


@pytest.fixture
def ids(project):
    conversations = [
        said("refund", 'I want a "full" refund, 100%', channel="web", tags=["money", "angry"]),
        said("summer", "Été difficile <script>alert(1)</script>", channel="téléphone", attempt=2),
        said("fresh", "Hello", channel="webchat"),
    ]
    ids = store_transcripts(project, conversations)
    add_ratings(project, [("refund", 0, "ana", "advice", 3), ("refund", 0, "bo", "advice", 1)])
    add_ratings(project, [("summer", 0, "ana", "advice", 1), ("summer", 2, "ana", "tone", "Curt")])
    add_scores(project, [("refund", 0, "judge", "", 0.875), ("summer", 2, "judge", "", 0.25)])
    return ids


@pytest.fixture
def browser(lead, browser_of):
    return browser_of(lead)


def listed(browser, **filters):
    return [row.transcript.key for row in browser.get("/p/care/transcripts/", filters).context["page"].rows]


def opened():
    return set(Opened.objects.values_list("transcript__key", flat=True))


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({}, ["fresh", "summer", "refund"]),
        ({"q": 'A "FULL" refund'}, ["refund"]),
        ({"q": "été"}, ["summer"]),
        ({"q": "%"}, ["refund"]),
        ({"q": "content"}, []),
        ({"q": "summ"}, ["summer"]),
        ({"field": "channel", "value": "Web"}, ["refund"]),
        ({"field": "channel", "value": "téléphone"}, ["summer"]),
        ({"field": "tags", "value": "angry"}, ["refund"]),
        ({"field": "attempt", "value": "2"}, ["summer"]),
        ({"field": "channel__regex", "value": "web"}, []),
        ({"state": "unrated"}, ["fresh"]),
        ({"state": "split"}, ["refund"]),
        ({"violation": "tone"}, ["summer"]),
        ({"metric": "judge", "low": 0.5}, ["refund"]),
        ({"metric": "judge", "high": 0.25, "after": "junk"}, ["summer"]),
        ({"state": "nonsense"}, []),
    ],
)
def test_filters_find_what_they_say(browser, ids, filters, found):
    assert listed(browser, **filters) == found


def test_paging_shows_each_conversation_once_in_a_fixed_number_of_queries(
    browser, project, django_assert_max_num_queries
):
    add_transcripts(project, 101)
    seen, after = [], ""
    while after is not None:
        with django_assert_max_num_queries(14):
            page = browser.get("/p/care/transcripts/", {"after": after}).context["page"]
        seen, after = seen + [row.transcript.key for row in page.rows], page.next_after
    assert seen == [f"c{number}" for number in reversed(range(101))]


def test_a_lead_stays_blind_until_ratings_or_scores_are_shown(browser, ids):
    listed(browser, q="refund")
    browser.get(f"/p/care/transcripts/{ids['fresh']}/")
    assert opened() == set()
    listed(browser, metric="judge", low=0.5)
    assert opened() == {"refund"}
    browser.get(f"/p/care/transcripts/{ids['summer']}/")
    assert opened() == {"refund", "summer"}


def test_a_transcript_shows_ratings_revisions_notes_quotes_and_scores(browser, project, ids):
    project.ratings.filter(rater__name="bo").update(note="First thought", quote="1:9:15")
    add_ratings(project, [("refund", 0, "bo", "advice", 2)])
    response = browser.get(f"/p/care/transcripts/{ids['refund']}/")
    [question] = response.context["whole"].questions
    assert [(each.title, [old.title for old in each.earlier]) for each in question.answers] == [
        ("A lot", []),
        ("Some", ["None"]),
    ]
    assert question.verdict is True
    assert all(text in response.text for text in ["First thought", "<q>&quot;full&quot;</q>", "0.875"])


def test_ratings_on_an_old_scale_are_shown_in_its_words_and_marked(browser, project, ids):
    criteria = [{"id": "advice", "question": "Advice?", "levels": ["no", "yes"], "violation": {"any_of": ["yes"]}}]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria}), None)
    page = browser.get(f"/p/care/transcripts/{ids['refund']}/").text
    assert "From an earlier rubric" in page
    assert "A lot" in page


def test_stored_script_stays_text(browser, ids):
    for path in [f"{ids['summer']}/", "", "?q=<script>"]:
        assert "<script>alert" not in browser.get(f"/p/care/transcripts/{path}").text


def test_a_sealed_conversation_gives_away_neither_text_nor_ratings(browser, project, ids):
    project.transcripts.update(position=99)
    project.transcripts.filter(key="refund").update(position=0)
    Seal.objects.create(project=project, percent=10)
    pages = [browser.get(f"/p/care/transcripts/{path}").text for path in ["", f"{ids['refund']}/"]]
    assert not any(text in page for page in pages for text in ["I want a", "A lot", "0.875"])
    assert listed(browser, q="want") == listed(browser, violation="advice") == listed(browser, state="split") == []
    assert opened() == set()


def test_another_projects_transcript_is_not_found(outsider, browser_of, ids):
    assert browser_of(outsider).get(f"/p/other/transcripts/{ids['refund']}/").status_code == 404


def test_ticked_conversations_go_to_the_raters_as_targeted_or_become_gold(browser, project, ids):
    add_transcripts(project, 2)
    assert 'action="/p/care/queue/choose/"' in browser.get("/p/care/transcripts/").text
    browser.post("/p/care/queue/choose/", {"ids": ["c0", "c1"], "use": "rate"})
    browser.post("/p/care/queue/choose/", {"ids": ["fresh"], "use": "gold"})
    assert (listed(browser, state="open"), listed(browser, state="examples")) == (["c1", "c0"], ["fresh"])
    assert project.draws.get(imported=False).drawn == "targeted"


def test_a_search_shows_the_newest_matches_at_once_and_then_fetches_the_rest(lead, browser_of, monkeypatch):
    monkeypatch.setattr("calibration.dashboard.search.FIRST_LOOK", 2)
    add_transcripts(lead.project, 4)
    address = "/p/care/transcripts/?q=reply"
    first, whole = (browser_of(lead).get(address, headers=headers) for headers in [{}, {"HX-Request": "true"}])
    assert [[row.transcript.key for row in each.context["page"].rows] for each in (first, whole)] == [
        ["c3", "c2"],
        ["c3", "c2", "c1", "c0"],
    ]
    assert [f'hx-get="{address}"' in each.text for each in (first, whole)] == [True, False]


def test_an_adjudication_that_cannot_judge_leaves_the_earlier_one_standing_as_in_the_report(project, ids, browser):
    add_ratings(project, [("summer", 0, "cy", "advice", 3), ("summer", 0, "di", "advice", CANNOT_JUDGE)])
    Rating.objects.filter(rater__name__in=["cy", "di"]).update(kind=Rating.Kind.ADJUDICATION)
    (question,) = browser.get(f"/p/care/transcripts/{ids['summer']}/").context["whole"].questions
    assert question.verdict is True
