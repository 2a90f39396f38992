"""Files of spans: OTLP's JSON, what the SDK prints, and tables such as Phoenix's."""

from collections.abc import Iterator
from typing import Any

from annotate.files.spelling import key
from annotate.transcripts.formats.records import Fields, FileReading
from annotate.transcripts.formats.spans import otlp_spans, span_of, steps
from annotate.transcripts.formats.trace_files import trace_format

_REQUEST_KEYS = {"resourcespans", "resourcelogs", "batches"}
_MESSAGE_COLUMNS = ("genaiinput", "genaioutput", "genaiprompt", "llminputmessages", "llmoutputmessages")


def recognises(fields: Fields, reading: FileReading) -> bool:
    names = set(map(key, fields))
    if not _REQUEST_KEYS.isdisjoint(names):
        return any(True for _ in otlp_spans(fields))
    if "messages" in names:
        return False
    if any(name.removeprefix("attributes").startswith(_MESSAGE_COLUMNS) for name in names):
        return True
    has_attributes = any(name.startswith(("attributes", "spanattributes")) for name in names)
    return (
        has_attributes
        and not names.isdisjoint(("spanid", "contextspanid", "context"))
        and bool(span_of(fields)["trace"])
    )


def records(fields: Fields) -> Iterator[tuple[str, Any]]:
    is_request = not _REQUEST_KEYS.isdisjoint(map(key, fields))
    for span in otlp_spans(fields) if is_request else [span_of(fields)]:
        yield span["trace"] or span["id"], span


FORMAT = trace_format("OpenTelemetry spans", recognises, records, steps)
