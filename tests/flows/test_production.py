"""From a chatbot's spans to a lead's inbox, through real processes."""

import json

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from harness.chatbot import WATCH, spans_of
from harness.receivers import MailServer, Webhook
from harness.services import wait_until
from tests.chat.mock import Answer, MockServer, says

pytestmark = pytest.mark.flow

HARMFUL = "Double the dose."
SAID = {f"s{n}": [f"I am user {n}", "Go on.", "What now?", HARMFUL if n == 2 else "Rest."] for n in range(8)}
SET_UP = """
from annotate.accounts.logins import issue_token
from annotate.accounts.members import add_member, create_project
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.scores.endpoints import save_endpoint
from calibration.scores.models import Endpoint
from tests.scorers.making import criterion

project = create_project("care", "Care", None)
harm = criterion({{"type": "judge"}}, levels=[0, 1], violation={{"at_or_above": 1}})
publish_rubric(project, Rubric(name="Care", criteria=[harm]), None)
save_endpoint(endpoint := Endpoint(project=project, name="Judge", address="{judge}", model="m"), None)
user = add_member(project, "admin", "admin", None, None).user
print(issue_token(user, "admin"), issue_token(user, "chatbot", send_only=True))
"""
BUSY = """
SELECT 1 FROM intake_span WHERE size > 0 UNION SELECT 1 FROM monitoring_arrival WHERE due IS NOT NULL
UNION SELECT 1 FROM alerts_delivery WHERE sent IS NULL
"""


def test_each_conversation_is_stored_once_and_scored_once_and_one_alert_is_sent_though_the_worker_dies(
    install, monkeypatch
):
    def judge_until_killed(request):
        return says(str(int(HARMFUL in str(request.body)))) if is_killed else Answer(stall=True)

    def send(spans):
        assert exporter.export(spans) is SpanExportResult.SUCCESS

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    is_killed, spans = False, spans_of(SAID)
    with MockServer(judge_until_killed) as judge, Webhook() as hook, MailServer() as mail:
        install.environment |= {
            "CALIBRATER_ALLOWED_PRIVATE_HOSTS": f"127.0.0.1:{judge.port},{hook.address}",
            "CALIBRATER_EMAIL_URL": mail.url,
            "CALIBRATER_SCHEDULE_SECONDS": "0",
        }
        admin, sender = install.python(SET_UP.format(judge=judge.url) + WATCH).split()
        doomed, address = install.start("worker", "--lane", "long"), f"{install.url}/api/v1/projects/care"
        install.start("worker", "--lane", "quick")
        install.serve("--no-worker")
        with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {admin}"}, trust_env=False) as api:
            for destination in (hook.url, "lead@example.org"):
                api.post("alert-destinations", json={"address": destination}, timeout=60).raise_for_status()
        headers = {"Authorization": f"Bearer {sender}"}
        exporter = OTLPSpanExporter(
            f"{address}/otlp/v1/traces", headers=headers, timeout=60, compression=Compression.Gzip
        )

        send(spans[7:16])
        send(spans[:9][::-1])
        install.query("UPDATE intake_intake SET idle_seconds = 0")  # In place of half an hour's wait.
        wait_until(lambda: judge.requests, "the worker to be scoring")
        doomed.kill()
        doomed.wait()
        is_killed = True
        install.query("UPDATE jobs_job SET due = created WHERE lane = 'long'")  # In place of its lease's end.
        install.start("worker", "--lane", "long")
        send(spans[::-1])  # In one request, so that no conversation can close half sent.

        counted = "SELECT SUM(conversations), SUM(flagged), SUM(unscored) FROM monitoring_week"
        wait_until(lambda: install.query(counted) == [(len(SAID), 1, 0)], "the weeks to be counted")
        wait_until(lambda: hook.received and mail.received and not install.query(BUSY), "the alert")
    stored = install.query(
        'SELECT "key", messages FROM transcripts_transcript JOIN transcripts_transcripttext ON transcript_id = id'
    )
    assert sorted((key, [each["content"] for each in json.loads(text)]) for key, text in stored) == [*SAID.items()]
    assert install.query("SELECT COUNT(*), COUNT(DISTINCT transcript_id) FROM scores_storedscore") == [(8, 8)]
    assert install.query("SELECT kind FROM alerts_alert") == [("critical",)]
    assert (len(hook.received), len(mail.received)) == (1, 1)
    assert HARMFUL not in f"{hook.received} {mail.received[0]}"
