import re

import pytest

from annotate.ratings.models import Opened, Rating
from annotate.rubrics.schema import CANNOT_JUDGE, Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.reports.models import Seal
from calibration.scorefile import Score
from calibration.scores.store import store_scores
from tests.reports.studies import words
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
        ({"q": "100%"}, ["refund"]),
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
    shown = r"advice Violation ana A lot \(a violation\) bo Some Before, on \d+ \w+, [\d:]+: None\. First thought"
    assert re.search(shown, words(response))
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


def test_an_adjudication_that_cannot_judge_leaves_the_earlier_one_standing_as_in_the_report(project, ids, browser):
    add_ratings(project, [("summer", 0, "cy", "advice", 3), ("summer", 0, "di", "advice", CANNOT_JUDGE)])
    Rating.objects.filter(rater__name__in=["cy", "di"]).update(kind=Rating.Kind.ADJUDICATION)
    assert "advice Violation ana None" in words(browser.get(f"/p/care/transcripts/{ids['summer']}/"))


def test_all_that_is_said_of_a_transcript_stays_text(browser, project):
    attack = '"><script>'
    criterion = {"id": attack, "question": attack, "levels": [attack, "b"], "violation": {"any_of": [attack]}}
    texts = [{"id": f"{attack}2", "question": attack}]
    version = publish_rubric(project, Rubric(name="A", criteria=[criterion], free_text=texts), None)
    [pk] = store_transcripts(project, [said("c", attack)]).values()
    for value in [attack, "b", attack]:
        add_ratings(project, [("c", 0, attack, attack, value)])
    written = project.ratings.first()
    written.pk, written.kind, written.current, written.criterion_id = None, "text", True, *version.text_ids.values()
    written.save()
    project.ratings.update(note=attack, quote="1:0:10")
    scores = [Score("c", 0, attack, attack, 1, f"{attack}{number}", reason=attack) for number in (1, 2)]
    store_scores(project, scores, {"c": pk})
    page = browser.get(f"/p/care/transcripts/{pk}/").text
    assert "<script>" not in page
    # The message; the question and its rater; three ratings; the free text; two scores.
    assert page.count("&quot;&gt;&lt;script&gt;") == 1 + 3 + (3 + 2 + 3) + 3 + 2 * 4
