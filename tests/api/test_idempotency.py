import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import connection
from django.db.models import F

from annotate.accounts import idempotency
from annotate.accounts.models import KeyedRequest
from annotate.jobs.actions import sweep
from annotate.jobs.models import Blob, Job
from annotate.ratings.draws import queue_random
from calibration.api import bulk
from tests.api.test_data import CARE, TRANSCRIPTS, every_page
from tests.study import add_transcripts

KEY = {"Idempotency-Key": "first"}
ROWS = {
    "ratings": {"conversation_id": "c0", "rater": "first", "criterion": "advice"},
    "scores": {"conversation_id": "c0", "metric": "judge"},
}


def crash(*arguments, **options):
    raise KeyboardInterrupt


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize(("keys", "stands"), [("aba", 1), ("abc", 3), ([None, None, "a"], 3)])
def test_an_old_body_is_put_back_unless_its_key_makes_it_a_retry(lead, api_of, kind, keys, stands):
    add_transcripts(lead.project, 1)
    api = api_of(lead)
    for key, value in zip(keys, [3, 1, 3], strict=True):
        answer = api.post(f"{CARE}/{kind}", [ROWS[kind] | {"value": value}], headers=key and {"Idempotency-Key": key})
        assert answer.json()[kind] == {"found": 1, "new": 1}
    assert [float(each["value"]) for each in every_page(api, f"{CARE}/{kind}")] == [stands]
    assert not Blob.objects.exists()


@pytest.mark.parametrize("kind", ROWS)
def test_with_no_key_an_old_body_undoes_no_correction_and_says_so(lead, api_of, kind):
    add_transcripts(lead.project, 1)
    api = api_of(lead)
    answers = [api.post(f"{CARE}/{kind}", [ROWS[kind] | {"value": value}]).json() for value in [3, 1, 3]]
    assert [(each[kind]["new"], "retry" in str(each["notes"])) for each in answers] == [(1, 0), (1, 0), (0, 1)]
    assert [float(each["value"]) for each in every_page(api, f"{CARE}/{kind}")] == [1]


def test_a_body_that_revises_itself_adds_nothing_when_it_is_posted_again_on_purpose(lead, api_of):
    add_transcripts(lead.project, 1)
    api, revised = api_of(lead), [ROWS["ratings"] | {"value": value} for value in [3, 1]]
    answers = [api.post(f"{CARE}/ratings", revised, headers={"Idempotency-Key": key}) for key in "ab"]
    assert [each.json()["ratings"]["new"] for each in answers] == [2, 0]


def test_a_repeat_gets_the_first_answer_and_the_database_cannot_give_its_secret(lead, api_of):
    first = api_of(lead).post(f"{CARE}/invitations", {"role": "rater"}, headers=KEY)
    again = api_of(lead).post(f"{CARE}/invitations", {"role": "rater"}, headers={"Idempotency-Key": '"first"'})
    assert (again.status_code, again.content, again["Idempotent-Replayed"]) == (201, first.content, "true")
    assert lead.project.invitations.count() == 1
    kept = KeyedRequest.objects.get()
    assert b"/join/" not in bytes(kept.answer) + kept.key.encode()


def test_a_key_is_for_one_request_of_one_user_for_a_day(lead, admin, api_of):
    def invite(member, people):
        return api_of(member).post(f"{CARE}/invitations", {"role": "rater", "people": people}, headers=KEY)

    assert [invite(lead, 0).status_code, invite(lead, 1).status_code, invite(admin, 2).status_code] == [400, 201, 201]
    assert invite(lead, 2).json()["code"] == "key_reused"
    assert api_of(lead).post(f"{CARE}/transcripts", TRANSCRIPTS, headers=KEY).status_code == 422
    assert api_of(lead).post("/api/v1/projects", {"slug": "new", "name": "New"}, headers=KEY).status_code == 201
    KeyedRequest.objects.update(sent=F("sent") - timedelta(hours=25))
    assert invite(lead, 2).status_code == 201
    sweep()
    assert (KeyedRequest.objects.count(), Blob.objects.count()) == (1, 0)


def test_an_import_that_is_refused_does_not_use_its_key_up(lead, api_of):
    bodies = [[{"id": "bad", "messages": 3}], TRANSCRIPTS]
    assert [api_of(lead).post(f"{CARE}/transcripts", body, headers=KEY).status_code for body in bodies] == [400, 200]


def test_a_crash_before_the_answer_is_kept_leaves_the_retry_to_do_it_once(lead, api_of):
    with patch.object(idempotency.SecretBox, "encrypt", crash), pytest.raises(KeyboardInterrupt):
        api_of(lead).post(f"{CARE}/invitations", {"role": "rater"}, headers=KEY)
    assert api_of(lead).post(f"{CARE}/invitations", {"role": "rater"}, headers=KEY).status_code == 201
    assert lead.project.invitations.count() == 1


def test_the_retry_of_an_import_whose_server_crashed_sees_the_same_job_through(lead, api_of):
    with patch.object(bulk, "findings_of", crash), pytest.raises(KeyboardInterrupt):
        api_of(lead).post(f"{CARE}/transcripts", TRANSCRIPTS, headers=KEY)
    assert api_of(lead).post(f"{CARE}/transcripts", TRANSCRIPTS, headers=KEY).json()["transcripts"]["new"] == 2
    assert Job.objects.count() == 1


def test_no_answer_keeps_a_deleted_conversation(admin, rater, api_of):
    add_transcripts(admin.project, 1)
    queue_random(admin.project, None)
    assert api_of(rater).post(f"{CARE}/queue/next", headers=KEY).status_code == 200
    assert [api_of(admin).delete(f"{CARE}/transcripts/c0", headers=KEY).status_code for _ in range(2)] == [204, 204]
    assert api_of(rater).post(f"{CARE}/queue/next", headers=KEY).status_code == 204


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("route", "body"), [("invitations", {"role": "rater"}), ("transcripts", TRANSCRIPTS)])
def test_requests_with_one_key_at_the_same_moment_get_one_answer(lead, api_of, route, body):
    clients, together = [api_of(lead) for _ in range(3)], threading.Barrier(3)

    def send(api):
        together.wait()
        try:
            return api.post(f"{CARE}/{route}", body, headers=KEY)
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(send, clients))
    assert len({each.content for each in answers}) == 1
    assert sum("Idempotent-Replayed" in each for each in answers) == 2
