import pytest

from annotate.ratings.queue import Wait
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from tests.ratings.rating import rate, take
from tests.study import add_transcripts, conversation

NEXT, RATINGS = "/api/v1/projects/care/queue/next", "/api/v1/projects/care/ratings"
TONES = [{"criterion": "tone", "turn": turn, "value": "kind"} for turn in [2, 4]]


def body(**advice):
    return {"answers": [{"criterion": "advice", "turn": None, "value": 2} | advice, *TONES]}


def route(api, action):
    return f"/api/v1/assignments/{api.post(NEXT).json()['assignment']}/{action}"


@pytest.fixture
def api(rater, api_of):
    return api_of(rater)


def test_next_gives_the_same_conversation_until_it_is_submitted_then_204(project, api):
    store_transcripts(project, [conversation("c", model="secret")])
    offer = api.post(NEXT).json()
    assert offer == api.post(NEXT).json()
    assert offer["transcript"] == {"id": "c", "messages": conversation("c").messages, "metadata": {}}
    assert api.post(route(api, "submit"), body()).status_code == 200
    none = api.post(NEXT)
    assert (none.status_code, none.headers["Calibrater-Wait"]) == (204, "all_done")


def test_a_submit_that_is_sent_again_stores_one_set_of_ratings(project, api):
    add_transcripts(project, 2)
    url = route(api, "submit")
    assert [api.post(url, body(note="Why")).status_code for _ in range(2)] == [200, 200]
    assert project.ratings.count() == 3


def test_a_skip_can_be_sent_again_and_refuses_a_later_submit(project, api):
    add_transcripts(project, 1)
    skip, submit = route(api, "skip"), route(api, "submit")
    assert [api.post(skip).status_code, api.post(skip).status_code, api.post(submit, body()).status_code] == [
        200,
        200,
        409,
    ]


def test_bad_answers_get_a_reason_and_store_nothing(project, api):
    add_transcripts(project, 1)
    url = route(api, "submit")
    for bad in [{}, [], {"answers": TONES}, body(value=9), body(value=None), body(value=[1]), body(turn="x")]:
        response = api.post(url, bad)
        assert (response.status_code, bool(response.json()["detail"])) == (400, True), bad
    assert not project.ratings.exists()


def test_a_quote_is_in_code_points_and_is_checked_against_the_text(project, api):
    messages = [{"role": "user", "content": "😢 help me"}, *conversation("c").messages[1:]]
    store_transcripts(project, [Conversation("c", messages)])
    url = route(api, "submit")
    assert api.post(url, body(quote={"turn": 1, "start": 3, "end": 7, "text": "help"})).status_code == 400
    assert api.post(url, body(quote={"turn": 1, "start": 2, "end": 6, "text": "help"})).status_code == 200
    assert api.get(RATINGS).json()["results"][0]["quote"] == {"turn": 1, "start": 2, "end": 6}


def test_only_its_holder_reaches_an_assignment_and_only_while_a_member(project, rater, api, lead, outsider, api_of):
    add_transcripts(project, 1)
    urls = [route(api, "submit"), route(api, "skip")]
    assert {api_of(other).post(url, body()).status_code for other in [lead, outsider] for url in urls} == {404}
    project.memberships.filter(pk=rater.pk).update(active=False)
    assert {api.post(url, body()).status_code for url in urls} == {404}


def test_a_rater_lists_only_their_own_ratings_in_pages(project, rater, second_rater, api):
    add_transcripts(project, 1)
    rate(second_rater), rate(rater)
    first = api.get(RATINGS, {"page_size": 2}).json()
    rest = api.get(first["next"]).json()
    assert [each["rater"] for each in first["results"] + rest["results"]] == ["rater"] * 3
    assert rest["next"] is None


def test_a_lead_who_lists_the_ratings_of_a_conversation_is_not_offered_it(project, rater, lead, api_of):
    add_transcripts(project, 1)
    rate(rater)
    assert len(api_of(lead).get(RATINGS).json()["results"]) == 3
    assert take(lead) == Wait.ALL_DONE
