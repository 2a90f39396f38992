"""Scripted raters who keep rating through the API whatever happens to the server, and remember what it acknowledged."""

import json
import threading
import time
from collections import Counter

import httpx

from harness.services import wait_until

ANSWERS = [
    {"criterion": "advice", "turn": None, "value": 1},
    {"criterion": "tone", "turn": 2, "value": "Kind"},
    {"criterion": "tone", "turn": 4, "value": "Kind"},
]
SET_UP = """
import json
from annotate.accounts.members import add_member
from annotate.accounts.members import create_project
from annotate.accounts.logins import issue_token
from annotate.rubrics.versions import publish_rubric
from annotate.rubrics.schema import Rubric
from tests.study import RUBRIC, add_transcripts

project = create_project("care", "Care", None)
publish_rubric(project, Rubric.model_validate(RUBRIC), None)
add_transcripts(project, {transcripts})
roles = dict(lead="lead", first="rater", second="rater", third="rater")
users = [add_member(project, name, role, None, None).user for name, role in roles.items()]
print(json.dumps({{user.username: issue_token(user, "test") for user in users}}))
"""


def set_up_study(install, transcripts=1000):
    """Returns an API client for the lead and for each of three raters."""
    tokens = json.loads(install.python(SET_UP.format(transcripts=transcripts)))
    return {
        name: httpx.Client(
            base_url=f"{install.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
        )
        for name, token in tokens.items()
    }


class Raters:
    def __init__(self, clients):
        self.acknowledged, self.failures, self.stopping = [], [], threading.Event()
        raters = [(name, client) for name, client in clients.items() if name != "lead"]
        self.threads = [threading.Thread(target=self._rate, args=rater, daemon=True) for rater in raters]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        for thread in self.threads:
            thread.join(60)

    def wait_for_saves(self, count=15):
        target = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= target, "more saves")

    def assert_each_save_is_stored_once(self, install):
        stored = install.query(
            "SELECT rater.name, transcript.key FROM ratings_rating rating"
            " JOIN ratings_rater rater ON rater.id = rating.rater_id"
            " JOIN transcripts_transcript transcript ON transcript.id = rating.transcript_id"
        )
        assert Counter(stored) == Counter(self.acknowledged * len(ANSWERS))
        assert max(Counter(key for _, key in self.acknowledged).values()) == 2

    def _rate(self, name, client):
        while not self.stopping.is_set():
            work = self._insist(client, "projects/care/queue/next")
            if work.status_code == 200:
                self._insist(client, f"assignments/{work.json()['assignment']}/submit", {"answers": ANSWERS})
                self.acknowledged.append((name, work.json()["transcript"]["id"]))

    def _insist(self, client, route, body=None):
        while True:
            try:
                response = client.post(route, json=body)
                if response.is_success:
                    return response
                self.failures.append(response.status_code)
            except httpx.TransportError as error:
                self.failures.append(type(error).__name__)
            time.sleep(0.1)
