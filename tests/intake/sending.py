"""Spans as a chatbot would send them."""

import json
import time
import zlib
from datetime import UTC, datetime

from calibration.intake.api import keep_spans
from calibration.intake.closing import close_idle
from calibration.intake.tallies import recent
from calibration.intake.wire import JSON, read_request

THEN = datetime(2024, 5, 6, 9, tzinfo=UTC)


def span(name, *said, session="s", minute=0, trace=None, parent=None, **attributes):
    """The last thing said is the reply. With no minute, it ends now."""
    start = time.time_ns() if minute is None else int(THEN.timestamp() + 60 * minute) * 10**9
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    if said:
        attributes |= {"gen_ai.input.messages": json.dumps(messages[:-1])}
        attributes |= {"gen_ai.output.messages": json.dumps(messages[-1:])}
    attributes |= {"gen_ai.conversation.id": session} if session else {}
    return {
        "traceId": hex_of(trace or name) * 2,
        "spanId": hex_of(name),
        "parentSpanId": hex_of(parent) if parent else "",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**9),
        "attributes": pairs(attributes),
    }


def hex_of(name):
    return f"{zlib.crc32(name.encode()):016x}"


def pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def request_of(*spans):
    resource = {"attributes": pairs({"service.name": "helper", "service.version": "2.1"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def arrive(project, *spans):
    body = json.dumps(request_of(*spans)).encode()
    keep_spans(project, read_request(body, JSON, False, project.seed if project.masks else "")[0])


def close(project, *spans):
    """Returns what each stored conversation says."""
    arrive(project, *spans)
    close_idle(project)
    return {each.key: [message["content"] for message in each.messages] for each in project.transcripts.all()}


def remarks(project):
    return {row["what"]: row["total"] for row in recent(project)[1]}
