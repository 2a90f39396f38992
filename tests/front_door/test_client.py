import json
from datetime import date
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from django.http import HttpResponse
from django.test import Client as Browser

import calibrater as ours
from annotate.accounts.logins import issue_token
from calibrater import client
from calibrater.rows import records
from tests.study import RUBRIC, add_transcripts, conversation

TRANSCRIPTS = [{"id": f"{number:03}", "messages": conversation(number).messages} for number in range(12)]
RATINGS = [
    {"conversation_id": each["id"], "turn": turn, "rater": rater, "criterion": criterion, "value": value}
    for number, each in enumerate(TRANSCRIPTS)
    for rater in ("ana", "ben")
    for criterion, turn, value in [
        ("advice", None, 1 + number % 3),
        ("tone", 2, "Kind"),
        ("tone", 4, ["Kind", "Curt"][number % 2]),
    ]
]
SCORES = [{"conversation_id": each["id"], "judge": number % 3 + number / 20} for number, each in enumerate(TRANSCRIPTS)]


class Wire:
    """Carries requests to the Django app. `faults` stand in for its next answers, after it has acted."""

    def __init__(self):
        self.sent, self.faults, self.pauses = [], [], []

    def carry(self, request):
        self.sent.append(request)
        headers = {
            name: value for name, value in request.headers.items() if name in ("authorization", "idempotency-key")
        }
        kind = request.headers.get("content-type", "")
        answer = Browser().generic(request.method, request.url.raw_path.decode(), request.read(), kind, headers=headers)
        if not self.faults:
            return httpx.Response(answer.status_code, headers=dict(answer.headers), content=answer.getvalue())
        if isinstance(fault := self.faults.pop(0), Exception):
            raise fault
        return fault


@pytest.fixture
def wire(monkeypatch, run_jobs):
    wire = Wire()
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lambda _, request: wire.carry(request))
    monkeypatch.setattr("httpx._transports.default.create_ssl_context", lambda **_: None)
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda seconds: (wire.pauses.append(seconds), run_jobs()))
    monkeypatch.setattr(client, "time", clock)
    return wire


@pytest.fixture
def care(admin, wire):
    with ours.Client("https://ours.test/", token=issue_token(admin.user, "test") + "\n") as connected:
        yield connected.project("care")


def test_dataframes_go_to_the_report_that_the_command_prints_and_that_a_fit_with_no_server_gives(care, calibrater):
    frames = pd.DataFrame(RATINGS), pd.DataFrame(SCORES).set_index("conversation_id"), pd.DataFrame(TRANSCRIPTS)
    assert care.add_transcripts(frames[2])["transcripts"] == {"found": 12, "new": 12}
    care.add_ratings(frames[0], drawn="random")
    care.add_scores(frames[1])
    report = care.calibrate()
    assert report == json.loads(calibrater("calibrate", "care", "--json", "--replay", 1).stdout)
    assert "Provisional" in report._repr_html_()
    local = ours.calibrate(RUBRIC, *frames, drawn="random")
    for part in ("agreement", "metrics", "best", "rate"):
        assert [each[part] for each in local["criteria"]] == [each[part] for each in report["criteria"]], part
    assert care.thresholds(allow_provisional=True).thresholds[0].metric == "judge"
    assert [each["verdict"] for each in care.verdicts() if each["criterion"] == "advice"].count("violation") == 4
    with pytest.raises(ours.Refusal, match=r"project\.thresholds"):
        report.thresholds()


def test_a_dataframes_values_become_those_of_a_file():
    frame = pd.DataFrame(
        {
            "turn": [2, np.nan],
            "count": pd.array([1, None], dtype="Int64"),
            "time": pd.to_datetime(["2026-01-05T10:00Z", None]),
            "more": [{"day": date(2026, 1, 5), "at": np.datetime64("2026-01-05", "ns")}, np.array([np.float32(0.5)])],
            "rounded": [2.0241031145103738e19, np.inf],
        },
        index=["a", "b"],
    )
    assert json.dumps([list(row.values()) for row in records(frame)]) == json.dumps(
        [
            [
                "a",
                2,
                1,
                "2026-01-05T10:00:00+00:00",
                {"day": "2026-01-05", "at": "2026-01-05T00:00:00"},
                2.0241031145103738e19,
            ],
            ["b", None, None, None, [0.5], "inf"],
        ]
    )
    assert list(records(pd.DataFrame({"x": [1, 2]}).iloc[1:])) == [{"x": 2}]
    with pytest.raises(ours.Refusal, match="Two columns are named 'x'"):
        list(records(pd.DataFrame([[1, 2]], columns=["x", "x"])))


def test_every_page_is_fetched_from_the_address_that_was_given(care, wire, admin):
    add_transcripts(admin.project, 3)
    assert [each["id"] for each in care.transcripts(page_size=1)] == ["c0", "c1", "c2"]
    assert [request.url.host for request in wire.sent] == ["ours.test"] * 3  # The server calls itself otherwise.


def test_the_token_follows_no_redirect_and_no_address_given_as_a_route(care, wire):
    wire.faults = [httpx.Response(307, headers={"Location": "https://other.test/"})]
    with pytest.raises(ours.ApiError, match=r"points to https://other\.test/"):
        care.weeks()
    with pytest.raises(ours.ApiError, match="no such route"):
        care.request("GET", "https://other.test/")
    assert {request.url.host for request in wire.sent} == {"ours.test"}


def test_a_write_whose_answer_was_lost_is_sent_again_and_carried_out_once(care, wire, admin):
    add_transcripts(admin.project, 9)
    wire.faults = [httpx.ReadError("lost"), httpx.Response(429, headers={"Retry-After": "7"})]
    assert len(care.draw(2)["conversations"]) == 2
    assert len(care.draw(2)["conversations"]) == 4
    assert wire.pauses == [0.5, 7]
    keys = [request.headers["Idempotency-Key"] for request in wire.sent]
    assert keys[0] == keys[1] == keys[2] != keys[3]


def test_a_file_is_sent_whole_again_and_an_old_body_can_be_posted_on_purpose(care, wire, admin, tmp_path):
    add_transcripts(admin.project, 1)
    (path := tmp_path / "ratings.csv").write_text("conversation_id,rater,criterion,value\nc0,ana,advice,3\n")
    wire.faults = [httpx.Response(502)]
    care.add_ratings(str(path))
    care.add_ratings([{"ref": "c0", "advice": 1}], rater="ana", column={"id": "ref"})
    care.add_ratings(path)
    assert [each["value"] for each in care.ratings()] == ["3"]


@pytest.mark.parametrize(("fault", "status"), [(httpx.ConnectError("refused"), None), (httpx.Response(503), 503)])
def test_retries_come_to_an_end(care, wire, fault, status):
    wire.faults = [fault] * 5
    with pytest.raises(ours.ApiError) as raised:
        care.weeks()
    assert (raised.value.status, len(wire.sent)) == (status, 5)


def test_a_refusal_carries_its_rows_and_its_questions(care, admin):
    add_transcripts(admin.project, 3)
    rows = [
        {"conversation_id": f"c{number}", "metric": "judge", "value": value}
        for number, value in enumerate([0.2, 0.7, -1, 0.4])
    ]
    with pytest.raises(ours.ApiError, match="line 4: the project has no transcript 'c3'") as raised:
        care.add_scores(rows)
    error = raised.value
    assert (error.status, error.code, len(error.problems), list(error.questions)) == (
        400,
        "invalid",
        2,
        ["failure-code"],
    )
    assert error.__notes__ == ["From Python, an option is a keyword: accept=['failure-code'], value='-1='."]
    with pytest.warns(ours.ServerWarning, match="Rows skipped: 1"):
        care.add_scores(rows, accept=list(error.questions), skip_invalid=True)
    assert [each["value"] for each in care.scores(metric="judge")] == [0.2, 0.7, -1]


def test_the_servers_warning_is_a_python_warning(care, wire):
    wire.faults = [
        httpx.Response(
            204, headers={"Calibrater-Warning": HttpResponse(headers={"Said": "“Some” are left out."})["Said"]}
        )
    ]
    with pytest.warns(ours.ServerWarning, match="“Some” are left out"):
        assert care.request("GET", "weeks") is None


def test_waiting_ends_with_the_job_or_the_timeout_and_a_cancelled_job_gives_no_result(care):
    job = care.add_transcripts(TRANSCRIPTS, background=True)
    with pytest.raises(TimeoutError, match="still waiting"):
        care.wait(job, timeout=0)
    care.request("POST", f"jobs/{job['id']}/cancel")
    with pytest.raises(ours.JobFailed, match="was cancelled"):
        care.wait(job["id"])
    with pytest.raises(ours.Refusal, match="started no job"):
        care.wait({"id": job["id"], "job": None})
    assert (list(care.flags()), list(care.alerts(open=True))) == ([], [])
