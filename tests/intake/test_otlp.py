import base64
import gzip
import io
import json

import pytest
from django.db import OperationalError
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from annotate.refusals import Refusal
from calibration.intake import api, wire
from calibration.intake.models import Span
from calibration.intake.wire import JSON, PROTOBUF, TooLarge, read_request
from tests.intake.sending import close, remarks, request_of, span
from tests.study import conversation
from tests.transfer.importing import record_of

URL = "/api/v1/projects/care/otlp/v1/traces"
GREETING = span("a", "Hi", "Hello")


def as_protobuf(*spans):
    ids = ("traceId", "spanId", "parentSpanId")
    spans = [each | {name: base64.b64encode(bytes.fromhex(each[name])).decode() for name in ids} for each in spans]
    return json_format.ParseDict(request_of(*spans), ExportTraceServiceRequest()).SerializeToString()


@pytest.fixture
def sender(lead, api_of):
    return api_of(lead, send_only=True)


def test_a_span_is_the_same_in_either_encoding_and_is_stored_before_the_reply(project, sender):
    binary = sender.post(URL, gzip.compress(as_protobuf(GREETING)), content_type=PROTOBUF, HTTP_CONTENT_ENCODING="gzip")
    assert (binary.status_code, binary["Content-Type"], binary.content, Span.objects.count()) == (200, PROTOBUF, b"", 1)
    shouted = GREETING | {"traceId": GREETING["traceId"].upper(), "newField": 1}
    text = sender.post(URL, json.dumps(request_of(shouted)), content_type=f"{JSON}; charset=utf-8")
    assert (text.status_code, text["Content-Type"], text.json(), Span.objects.count()) == (200, JSON, {}, 1)
    assert close(project) == {"s": ["Hi", "Hello"]}


def test_a_body_sent_in_chunks_is_read_though_it_has_no_length(sender):
    chunked = {"wsgi.input": io.BytesIO(as_protobuf(GREETING)), "wsgi.input_terminated": True, "content_type": PROTOBUF}
    assert sender.generic("POST", URL, HTTP_TRANSFER_ENCODING="chunked", **chunked).status_code == 200
    assert Span.objects.count() == 1


def test_a_span_with_no_id_is_a_partial_success(project, sender):
    response = sender.post(URL, as_protobuf(GREETING, GREETING | {"spanId": "00" * 8}), content_type=PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert (response.status_code, partial.rejected_spans, Span.objects.count()) == (200, 1, 1)
    assert "span id" in partial.error_message
    assert list(remarks(project).values()) == [1]


def test_each_failure_is_a_status_and_only_one_that_may_pass_asks_for_a_retry(project, sender, client, monkeypatch):
    def answer(response):
        assert Status.FromString(response.content).message
        assert response["Content-Type"] == PROTOBUF
        return response.status_code, response.has_header("Retry-After")

    def unavailable(*_):
        raise OperationalError

    assert answer(client.post(URL, b"", content_type=PROTOBUF)) == (401, False)
    assert answer(sender.post(URL, b"\xff", content_type=PROTOBUF)) == (400, False)
    assert answer(sender.post(URL, b"x", content_type="text/plain")) == (415, False)
    monkeypatch.setattr(api, "keep_spans", unavailable)
    assert answer(sender.post(URL, as_protobuf(GREETING), content_type=PROTOBUF)) == (503, True)
    monkeypatch.setattr(api, "MOST_BYTES", 10)
    assert answer(sender.post(URL, as_protobuf(GREETING), content_type=PROTOBUF)) == (413, False)
    assert "message" in sender.post(URL, b"x" * 11, content_type=JSON).json()
    assert sum(remarks(project).values()) == 4


@pytest.mark.parametrize("body", [b"[]", b"{", b'{"resourceSpans": 3}', b'{"resourceSpans": [{"scopeSpans": [1]}]}'])
def test_json_of_another_shape_is_refused_and_not_taken_for_empty(body):
    with pytest.raises(Refusal):
        read_request(body, JSON, False, "")


def test_a_request_past_a_limit_is_refused_however_small_it_is_packed(monkeypatch):
    with pytest.raises(TooLarge):
        read_request(gzip.compress(bytes(2**20)) * 1000, PROTOBUF, True, "")
    with pytest.raises(Refusal, match="gzip"):
        read_request(gzip.compress(as_protobuf(GREETING))[:-9], PROTOBUF, True, "")
    monkeypatch.setattr(wire, "MOST_SPANS", 1)
    with pytest.raises(TooLarge):
        read_request(as_protobuf(GREETING, GREETING), PROTOBUF, False, "")


def test_a_sending_token_adds_conversations_and_can_do_nothing_else(project, sender):
    own, record = "/api/v1/projects/care", record_of(conversation("c"))
    assert sender.post(f"{own}/transcripts", [record | {"scores": {"judge": 0}}]).status_code == 400
    assert sender.post(f"{own}/transcripts", [record]).json()["transcripts"] == {"found": 1, "new": 1}
    refused = [sender.get(f"{own}{path}") for path in ["", "/transcripts", "/transcripts/c", "/exports/transcripts"]]
    refused += [sender.post(f"{own}{path}", []) for path in ["/scores", "/ratings", "/transcripts?dry_run=true"]]
    assert {each.status_code for each in [*refused, sender.get("/api/v1/projects")]} == {403}


def test_the_command_and_the_page_make_a_sending_token(lead, calibrater, browser_of):
    assert calibrater("user", "token", "lead", "--send-only", "--read-only").exit_code == 2
    calibrater("user", "token", "lead", "--send-only")
    assert "Send conversations" in browser_of(lead).post("/account/tokens/", {"name": "bot", "send_only": "on"}).text
    assert list(lead.user.tokens.values_list("send_only", flat=True)) == [True, True]
