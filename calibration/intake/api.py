"""OTLP over HTTP. Its replies are the specification's, and not the API's own."""

from collections import Counter
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request

from annotate.accounts.api import ProjectAPIView
from annotate.accounts.models import Project
from annotate.files.capped import read_capped
from annotate.files.source import MB
from annotate.refusals import BadFile, Refusal
from calibration.intake.models import Intake, Span
from calibration.intake.tallies import Tallies
from calibration.intake.wire import JSON, MOST_BYTES, PROTOBUF, TOO_LARGE, Received, TooLarge, read_request

RETRY_AFTER_SECONDS = 2  # An exporter gives a batch up if told to wait past its timeout, which is 10 by default.
_MEMORY = 600 * MB


class Traces(ProjectAPIView):
    takes_conversations = writes_in_steps = True  # A span is stored once, by its id.

    @extend_schema(
        operation_id="send_traces",
        request={PROTOBUF: OpenApiTypes.BINARY, JSON: OpenApiTypes.OBJECT},
        responses={(200, PROTOBUF): OpenApiTypes.BINARY, (200, JSON): OpenApiTypes.OBJECT},
    )
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Take a chatbot's spans, by OTLP over HTTP, whose replies and errors this route gives. Leads and admins."""
        project, response = self.member.project, ExportTraceServiceResponse()
        tallies = Tallies(project)
        try:
            spans, rejected = self._read(request, project)
        except (Refusal, UnsupportedMediaType) as refusal:
            tallies.add(f"Requests that were refused. {refusal}")
            tallies.save()
            raise
        for cause, count in Counter(rejected).items():
            tallies.add(f"Spans that were refused: {cause}", count)
        with transaction.atomic():
            keep_spans(project, spans)
            tallies.save()
        if rejected:
            response.partial_success.rejected_spans = len(rejected)
            response.partial_success.error_message = f"Refused, since {rejected[0]}"
        return self._reply(response, 200)

    def handle_exception(self, exc: Exception) -> Any:
        usual = super().handle_exception(OperationalError(exc) if isinstance(exc, InterfaceError) else exc)
        status = 413 if isinstance(exc, TooLarge) else usual.status_code
        response = self._reply(Status(message=str(usual.data["detail"])), status)
        if status in (429, 503):
            response["Retry-After"] = usual.get("Retry-After", str(RETRY_AFTER_SECONDS))
        if challenge := usual.get("WWW-Authenticate"):
            response["WWW-Authenticate"] = challenge
        return response

    @property
    def _media_type(self) -> str:
        return self.request.content_type.partition(";")[0].strip().lower()

    def _read(self, request: Request, project: Project) -> tuple[list[Received], list[str]]:
        encoding = request.headers.get("Content-Encoding", "").strip().lower()
        if self._media_type not in (PROTOBUF, JSON) or encoding not in ("", "identity", "gzip"):
            raise UnsupportedMediaType("", f"Send {PROTOBUF} or {JSON}, as it is or with gzip.")
        given = _body(request), self._media_type, encoding == "gzip", project.seed if project.masks else ""
        try:
            return read_capped("the request", MOST_BYTES // 4, read_request, *given, memory=_MEMORY)
        except BadFile as error:
            raise TooLarge("Reading the request takes too much memory or time. Send smaller batches.") from error

    def _reply(self, message: Message, status: int) -> HttpResponse:
        if self._media_type == JSON:
            return HttpResponse(json_format.MessageToJson(message, indent=None), JSON, status)
        return HttpResponse(message.SerializeToString(), PROTOBUF, status)


def _body(request: Request) -> bytes:
    stream = request.stream
    if stream is None and "Transfer-Encoding" in request.headers:  # Django would read it as empty.
        if not request.META.get("wsgi.input_terminated"):
            raise Refusal("This server cannot read a body in chunks. Send a Content-Length.")
        stream = request.META["wsgi.input"]
    if len(body := stream.read(MOST_BYTES + 1) if stream else b"") > MOST_BYTES:
        raise TooLarge(TOO_LARGE)
    return body


def keep_spans(project: Project, spans: list[Received]) -> None:
    now = timezone.now()
    Intake.objects.get_or_create(project=project)
    rows = (
        Span(
            project=project, trace=trace, key=key, step=step, size=len(step), ended=min(ended or now, now), arrived=now
        )
        for trace, key, step, ended in sorted(spans, key=lambda span: span[:2])  # So that no two requests deadlock.
    )
    Span.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


app_name = "intake-api"
urlpatterns = [path("projects/<slug:slug>/otlp/v1/traces", Traces.as_view(), name="traces")]
