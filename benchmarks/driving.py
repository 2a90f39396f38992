"""Driving a real server over loopback, as a lead's script and as raters' browsers do."""

import json
import os
import re
import time
from collections.abc import Callable
from http.client import HTTPConnection
from urllib.parse import urlencode

import httpx

from harness.install import Install

QUESTIONS = {
    "helpful": "conversation",
    "accurate": "conversation",
    "tone": "conversation",
    "resolved": "conversation",
    "reply": "turn",
}
RUBRIC = {
    "name": "Workload",
    "criteria": [
        {"id": name, "question": f"{name}?", "scope": scope, "levels": [1, 2, 3, 4, 5], "violation": {"at_or_below": 2}}
        for name, scope in QUESTIONS.items()
    ],
}
_SET_UP = """
import json
from django.test import Client
from annotate.accounts.members import add_member
from annotate.accounts.members import ensure_project
from annotate.accounts.logins import issue_token
from annotate.rubrics.versions import publish_rubric
from annotate.rubrics.schema import Rubric

def session(name, role):
    client = Client()
    client.force_login(add_member(project, name, role, None, None).user, "django.contrib.auth.backends.ModelBackend")
    return client.cookies["sessionid"].value

project = ensure_project("work")
publish_rubric(project, Rubric.model_validate({rubric!r}), None)
sessions = [session("admin", "admin"), *(session(f"rater{{number}}", "rater") for number in range({raters}))]
print(json.dumps([issue_token(project.memberships.get(role="admin").user, "benchmark"), *sessions]))
"""


class Browser:
    """A logged-in client that costs the shared processor as little as it can."""

    def __init__(self, install: Install, session: str) -> None:
        self.connection, csrf = HTTPConnection("127.0.0.1", install.port, timeout=120), os.urandom(16).hex()
        self.headers = {"Cookie": f"sessionid={session}; csrftoken={csrf}", "X-CSRFToken": csrf}

    def get(self, path: str) -> str:
        self.connection.close()  # The server may have dropped an idle one.
        return self._ask("GET", path, None, {})

    def rate(
        self, count: int = 10**9, until: float = float("inf"), pause: Callable[[], float] = lambda: 0
    ) -> list[float]:
        """Milliseconds for each save of nine answers, which also brings the next conversation's page.

        `pause` gives the seconds to wait before each save, which are not counted.
        """
        page, taken = self.get("/p/work/rate/"), []
        while len(taken) < count and time.monotonic() < until:
            [address], fields = re.findall(r'hx-post="([^"]+)"', page), set(re.findall(r'name="(a\d+-\d+)"', page))
            assert len(fields) == 9, fields
            if seconds := pause():
                time.sleep(seconds)
                self.connection.close()
            start = time.perf_counter()
            form = {"HX-Request": "true", "Content-Type": "application/x-www-form-urlencoded"}
            page = self._ask("POST", address, urlencode(dict.fromkeys(fields, 3) | {"rubric": 1}), form)
            taken.append((time.perf_counter() - start) * 1000)
        return taken

    def _ask(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> str:
        self.connection.request(method, path, body, self.headers | headers)
        response = self.connection.getresponse()
        text = response.read().decode()
        assert response.status == 200, f"{method} {path}: {response.status}"
        return text


class Study:
    def __init__(self, install: Install, raters: int, rubric: dict = RUBRIC) -> None:
        token, *sessions = json.loads(install.python(_SET_UP.format(rubric=rubric, raters=raters)))
        self.admin, *self.raters = (Browser(install, session) for session in sessions)
        self.api = httpx.Client(
            base_url=f"{install.url}/api/v1/projects/work/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=600,
            trust_env=False,
        )
