"""The body of an OTLP request, as the steps that are kept of its spans. No Django: it runs in a capped process."""

import base64
import gzip
import hashlib
import io
import json
import re
import zlib
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from annotate.files.json_rows import decoded, parse_json
from annotate.files.source import Source
from annotate.files.spelling import Unreadable, label, storable
from annotate.refusals import Refusal
from annotate.transcripts.conversation import mask_text
from annotate.transcripts.formats.records import Fields, FileReading
from annotate.transcripts.formats.spans import Span, otlp_spans, steps
from annotate.transcripts.formats.timing import from_seconds
from annotate.transcripts.formats.traces import Step

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MOST_BYTES = 20 * 2**20  # As the specification recommends.
MOST_SPANS = 20_000
MOST_OF_A_SPAN = 4_000_000
TOO_LARGE = f"The request holds over {MOST_BYTES // 2**20} MiB or {MOST_SPANS:,} spans. Send smaller batches."

_ESCAPE = re.compile(r"(\\[nrt]|\\u\w{4})")


class TooLarge(Refusal):
    pass


class Received(NamedTuple):
    trace: str
    key: str
    step: str
    ended: datetime | None


def new_reading() -> FileReading:
    """The readers of files note their doubts in it."""
    return FileReading(Source(Path(), "spans"))


def read_request(body: bytes, media_type: str, is_gzipped: bool, salt: str) -> tuple[list[Received], list[str]]:
    """The spans that can be kept, and why each of the others cannot. With a salt, they are masked."""
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MOST_BYTES + 1) if is_gzipped else body
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal("The body is not whole gzip data, as its Content-Encoding says. Check that header.") from error
    if len(body) > MOST_BYTES:
        raise TooLarge(TOO_LARGE)
    kept, rejected = [], []
    for span in otlp_spans({"resourceSpans": _resource_spans(body, media_type)}):
        try:
            kept.append(_received(span, media_type, salt))
        except Unreadable as error:
            rejected.append(str(error))
        except RecursionError:
            rejected.append("an attribute is nested too deeply. Flatten it.")
    return kept, rejected


def _resource_spans(body: bytes, media_type: str) -> list[Fields]:
    request = ExportTraceServiceRequest()
    try:
        if media_type == PROTOBUF:
            request.ParseFromString(body)
        elif isinstance(document := parse_json(body or b"{}"), dict):
            # OTLP's ids are hex, which passes for the base64 that protobuf expects, and comes out of it unchanged.
            json_format.ParseDict(document, request, ignore_unknown_fields=True)
        else:
            raise DecodeError
    except (DecodeError, json_format.ParseError, Unreadable, TypeError, ValueError) as error:
        raise Refusal(f"The body is not an ExportTraceServiceRequest in {media_type}. Check the exporter.") from error
    scopes = (scope for resource in request.resource_spans for scope in resource.scope_spans)
    if len(request.resource_spans) > MOST_SPANS or sum(len(scope.spans) or 1 for scope in scopes) > MOST_SPANS:
        raise TooLarge(TOO_LARGE)
    return json_format.MessageToDict(request).get("resourceSpans", [])


def _received(span: Span, media_type: str, salt: str) -> Received:
    trace, key, parent = (
        base64.b64decode(each).hex() if media_type == PROTOBUF else each.lower()
        for each in (span["trace"], span["id"], span["parent"])
    )
    if not all(each.strip("0") and len(each) <= 64 for each in (trace, key)):
        raise Unreadable("a span has no valid trace id or span id", "Check the exporter.")
    (step,) = steps([storable(span | {"trace": trace, "id": key, "parent": parent})], new_reading())
    if step.kind == "aside":
        step = replace(step, given=None, returned=None)
    text = json.dumps(vars(_masked(step, salt) if salt else step))
    if len(text) > MOST_OF_A_SPAN:
        raise Unreadable(f"a span holds over {MOST_OF_A_SPAN:,} characters", "Leave images and files out of it.")
    return Received(trace, key, text, from_seconds(float(label(span["end"]) or 0)))


def _masked(step: Step, salt: str) -> Step:
    def told_apart(name: str) -> str:
        """Masking would make every phone number the same user's."""
        digest = hashlib.sha256(f"{salt}:{name}".encode()).hexdigest()[:20]
        return name if mask_text(name) == name else f"masked{digest}"

    hidden = {name: _hidden(getattr(step, name)) for name in ("given", "returned", "metadata", "feedback")}
    if step.user:
        hidden["metadata"]["user_id"] = told_apart(step.user)
    return replace(step, **hidden, session=told_apart(step.session), user=told_apart(step.user))


def _hidden(value: Any) -> Any:
    """Tracers write JSON inside JSON. Masked as plain text, its escapes would hide numbers, and it could break."""
    if isinstance(value, list | tuple):
        return list(map(_hidden, value))
    if isinstance(value, dict):
        return {mask_text(name): _hidden(item) for name, item in value.items()}
    if isinstance(value, int):
        return value if (text := mask_text(str(value))) == str(value) else text
    if not isinstance(value, str):
        return value
    if (inner := decoded(value)) is value:
        return "".join(map(mask_text, _ESCAPE.split(value)))
    return value if (hidden := _hidden(inner)) == inner else json.dumps(hidden, ensure_ascii=False)
