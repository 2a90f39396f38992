"""Spans under OpenTelemetry's GenAI conventions, new or old, or OpenInference's. It reads no file.

`otlp_spans` gives the spans of a request. For those of one trace, `calls_of(steps(spans, reading), reading)` gives its
calls, and `calls.conversations` joins the calls of any number of traces.
"""

from collections.abc import Iterator
from typing import Any, TypedDict

from annotate.files.json_rows import decoded
from annotate.files.spelling import key, label
from annotate.transcripts.formats.calls import Feedback, by
from annotate.transcripts.formats.parts import first_of, text_of
from annotate.transcripts.formats.records import Fields, FileReading, mapping, objects, present
from annotate.transcripts.formats.trace_files import of_unknown_source
from annotate.transcripts.formats.traces import Kind, Step

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "completion", "generate_content"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "retriever", "retrieval", "reranker", "embedding", "embeddings"), "aside"),
    **dict.fromkeys(("guardrail", "evaluator", "prompt", "create_agent"), "aside"),
}
_KIND_NAMES = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
_SESSION_NAMES = (
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "metadata.thread_id",
    "traceloop.association.properties.session_id",
)
_USER_NAMES = ("user.id", "enduser.id", "langfuse.user.id", "traceloop.association.properties.user_id")
_VERSION_NAMES = ("service.version", "langfuse.release", "langfuse.version", "gen_ai.agent.version")
_ENVIRONMENT_NAMES = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
_OF_THE_SERVICE = ("service.name", *_VERSION_NAMES, *_ENVIRONMENT_NAMES)
_APPS_OWN = ("metadata", "langfuse.trace.metadata", "traceloop.association.properties")
_MOST_METADATA, _LONGEST_METADATA = 40, 200
_NOTHING: tuple[Any, ...] = (None, "", [], {}, "__REDACTED__")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


class Event(TypedDict):
    name: str
    attributes: Fields


class Span(TypedDict):
    """A log record is one too: it brings an event to the span whose id it has."""

    id: str
    trace: str
    parent: str
    start: Any
    end: Any
    failed: bool
    attributes: Fields
    events: list[Event]


def otlp_spans(request: Fields) -> Iterator[Span]:
    """Takes OTLP's JSON, or protobuf's dict of the same."""
    for resource in _members(request, "resourcespans", "resourcelogs", "batches"):
        service = present(attributes_of(mapping(resource.get("resource")).get("attributes")), *_OF_THE_SERVICE)
        for scope in _members(resource, "scopespans", "scopelogs", "instrumentationlibraryspans"):
            for span in _members(scope, "spans", "logrecords"):
                found = span_of(span)
                found["attributes"] = service | found["attributes"]
                yield found


def span_of(record: Fields) -> Span:
    """Also takes what the SDK prints, and a row of a table, whose columns may be attributes."""
    own = {key(name): value for name, value in (record | mapping(decoded(record.get("context")))).items()}
    columns = {name.removeprefix("attributes."): value for name, value in record.items()}
    attributes = columns | attributes_of(first_of(own, "attributes", "spanattributes"))
    if kind := label(own.get("spankind")):
        attributes.setdefault("phoenix.kind", kind)
    events: list[Event] = [
        {"name": label(event.get("name")), "attributes": attributes_of(event.get("attributes"))}
        for event in objects(decoded(own.get("events")))
    ]
    if name := label(own.get("eventname") or attributes.get("event.name")):
        events.append({"name": name, "attributes": attributes | mapping(decoded(_value(own.get("body"))))})
    status = first_of(mapping(own.get("status")), "code", "status_code") or own.get("statuscode")
    return {
        "id": label(first_of(own, "spanid", "contextspanid", "id")),
        "trace": label(first_of(own, "traceid", "contexttraceid")),
        "parent": label(first_of(own, "parentspanid", "parentid")),
        "start": first_of(own, "starttimeunixnano", "starttime", "timeunixnano", "observedtimeunixnano", "timestamp"),
        "end": own.get("endtimeunixnano"),
        "failed": label(status).upper() in ("2", "ERROR", "STATUS_CODE_ERROR"),
        "attributes": present(attributes, *(name for name in attributes if name not in ("attributes", "events"))),
        "events": events,
    }


def attributes_of(given: Any) -> Fields:
    given = decoded(given)
    return mapping(given) or {label(pair.get("key")): _value(pair.get("value")) for pair in objects(given)}


def steps(spans: list[Span], reading: FileReading) -> Iterator[Step]:
    """Takes the spans of one trace."""
    for name, pieces in by(spans, lambda span: span["id"] or label(span)).items():
        pieces.sort(key=lambda piece: label(piece["start"]))
        once = {label([piece["start"], piece["events"]]): piece["events"] for piece in pieces}
        events = [event for each in once.values() for event in each]
        details = [event for event in events if event["name"].startswith(("gen_ai.client.", "gen_ai.content."))]
        attributes = {name: value for each in [*details, *pieces] for name, value in each["attributes"].items()}
        given, returned = _given(attributes, events), _returned(attributes, events)
        named = label(_first(attributes, *_KIND_NAMES, "phoenix.kind")).lower()
        is_model = named in ("", "client", "internal", "unknown") and bool(given or returned)
        kind = "model" if is_model else _KINDS.get(named, "wrapper")
        if kind == "model" and len(returned) > 1 and all(each.get("finish_reason") for each in returned):
            reading.source.note("Where a model gave several answers to choose from, the first was taken.")
            returned = returned[:1]
        yield Step(
            id=name,
            trace=pieces[0]["trace"] or pieces[0]["id"],
            parent=next((piece["parent"] for piece in pieces if piece["parent"]), ""),
            kind=kind,
            start=pieces[0]["start"],
            given=given or _raw(attributes, "gen_ai.input.messages", "input.value", "gen_ai.prompt"),
            returned=returned or _raw(attributes, "gen_ai.output.messages", "output.value", "gen_ai.completion"),
            session=label(_first(attributes, *_SESSION_NAMES)),
            user=label(_first(attributes, *_USER_NAMES)),
            failed=any(piece["failed"] for piece in pieces),
            metadata=_metadata(attributes),
            feedback=[*_evaluations(events), *_annotations(attributes, pieces, reading)],
        )


def _members(fields: Fields, *names: str) -> list[Fields]:
    return [member for name, value in fields.items() if key(name) in names for member in objects(value)]


def _value(given: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(given, dict) or len(given) != 1:
        return given
    ((name, inner),) = given.items()
    if key(name) == "arrayvalue":
        return [_value(item) for item in objects(mapping(inner).get("values"))]
    if key(name) == "kvlistvalue":
        return attributes_of(mapping(inner).get("values"))
    return inner if key(name).endswith("value") else given


def _first(fields: Fields, *names: str) -> Any:
    return next((value for name in names if (value := _under(fields, name)) not in _NOTHING), None)


def _under(fields: Fields, name: str) -> Any:
    """The value of a dotted name, whether the file spells it in one key, nests it, or spreads it over longer keys."""
    if name in fields:
        return fields[name]
    prefix = f"{name}."
    longer = fields if prefix in "".join(fields) else ()  # Most names are absent, which this tells at once.
    if inner := {other.removeprefix(prefix): fields[other] for other in longer if other.startswith(prefix)}:
        numbered = by(inner, lambda other: other.partition(".")[0])
        places = sorted(filter(str.isdecimal, numbered), key=lambda place: (len(place), place))
        return [_under({other: inner[other] for other in numbered[place]}, place) for place in places] or inner
    head = name
    while head := head.rpartition(".")[0]:
        if head in fields:
            return _under(mapping(decoded(fields[head])), name[len(head) + 1 :])
    return None


def _raw(attributes: Fields, *names: str) -> Any:
    """Input or output that is not under the conventions' names for messages. `gen_ai.prompt.name` is neither."""
    return next((value for name in names if isinstance(value := _first(attributes, name), str | list)), None)


def _listed(fields: Fields, *names: str) -> list[Fields]:
    return objects(decoded(_first(fields, *names)))


def _given(attributes: Fields, events: list[Event]) -> list[Fields]:
    messages = _listed(attributes, "gen_ai.input.messages") or [
        *map(_flat_message, _listed(attributes, "llm.input_messages", "gen_ai.prompt"))
    ]
    messages = messages or [
        _flat_message({"role": _MESSAGE_EVENTS[event["name"]]} | event["attributes"])
        for event in events
        if event["name"] in _MESSAGE_EVENTS and _first(event["attributes"], "content", "tool_calls", "gen_ai.event")
    ]
    system = decoded(instructions := _first(attributes, "gen_ai.system_instructions"))
    if messages and system and messages[0].get("role") != "system":
        return [{"role": "system", "content": text_of(system if objects(system) else instructions)}, *messages]
    return messages


def _returned(attributes: Fields, events: list[Event]) -> list[Fields]:
    flat = _listed(attributes, "llm.output_messages", "gen_ai.completion")
    flat = flat or [event["attributes"] for event in events if event["name"] == "gen_ai.choice"]
    choices = [_flat_message({"role": "assistant"} | each) for each in flat]
    return _listed(attributes, "gen_ai.output.messages") or [
        each for each in choices if each["content"] or each["tool_calls"]
    ]


def _flat_message(flat: Fields) -> Fields:
    """One under OpenInference's names, or under GenAI's older ones."""
    flat = flat | mapping(decoded(_under(flat, "gen_ai.event.content")))
    inner = decoded(_under(flat, "message"))
    own = flat | (inner if isinstance(inner, dict) else {"content": inner} if inner else {})
    content = first_of(own, "content", "parts")
    if isinstance(content, str) and any("text" in part or "type" in part for part in objects(decoded(content))):
        content = decoded(content)
    parts = [mapping(_under(part, "message_content")) for part in _listed(own, "contents")]
    calls = [mapping(_under(call, "tool_call")) or call for call in _listed(own, "tool_calls")]
    if legacy := own.get("function_call_name"):
        calls.append({"name": legacy, "arguments": own.get("function_call_arguments_json")})
    return {
        "role": own.get("role") or "user",
        "content": parts or content,
        "tool_calls": [call | mapping(_under(call, "function")) for call in calls],
        "finish_reason": own.get("finish_reason"),
    }


def _metadata(attributes: Fields) -> Fields:
    found = {
        "model": _first(attributes, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
        "service": _first(attributes, "service.name"),
        "user_id": _first(attributes, *_USER_NAMES),
        "version": _first(attributes, *_VERSION_NAMES),
        "environment": _first(attributes, *_ENVIRONMENT_NAMES),
        "agent": _first(attributes, "gen_ai.agent.name"),
        "tags": decoded(_first(attributes, "tag.tags", "langfuse.trace.tags")),
    }
    own = mapping(decoded(_first(attributes, *_APPS_OWN)))
    short = [name for name in own if not isinstance(own[name], dict) and len(label(own[name])) <= _LONGEST_METADATA]
    return present(own, *short[:_MOST_METADATA]) | present(found, *found)


def _evaluations(events: list[Event]) -> Iterator[Feedback]:
    for event in (event["attributes"] for event in events if event["name"] == "gen_ai.evaluation.result"):
        own, failure = mapping(_under(event, "gen_ai.evaluation")), label(_under(event, "error.type"))
        value = None if failure else _first(own, "score.value", "score.label")
        yield Feedback(label(own.get("name")), value, failure or label(own.get("explanation")))


def _annotations(attributes: Fields, pieces: list[Span], reading: FileReading) -> Iterator[Feedback]:
    """OpenInference's own, and Phoenix's where its table of them was joined to the spans."""
    found = [
        (mapping(_under(entry, noun)), scope == "session.")
        for scope in ("", "trace.", "session.")
        for noun in ("evaluation", "annotation")
        for entry in _listed(attributes, f"{scope}{noun}s")
    ]
    for row in (piece["attributes"] for piece in pieces if "annotation_name" in piece["attributes"]):
        found.append((row | mapping(decoded(_under(row, "result"))) | {"name": row["annotation_name"]}, False))
    for own, is_about_session in found:
        name, kind, comment = (label(own.get(name)) for name in ("name", "annotator_kind", "explanation"))
        if kind == "HUMAN":
            rater = label(first_of(own, "user_id", "identifier"))
            yield Feedback(name, first_of(own, "label", "score"), comment, rater, is_about_session)
        else:
            value = first_of(own, "score", "label")
            score = Feedback(name, value) if kind else of_unknown_source(name, value, reading)
            yield score._replace(comment=comment, is_about_session=is_about_session)
