"""Langfuse's traces or observations, from its API or a table's export. Those of one session make one conversation."""

from collections.abc import Iterator

from annotate.files.json_rows import decoded
from annotate.files.spelling import key, label, quoted
from annotate.transcripts.formats.calls import Feedback
from annotate.transcripts.formats.records import Fields, FileReading, mapping, objects, present
from annotate.transcripts.formats.trace_files import of_unknown_source, trace_format
from annotate.transcripts.formats.traces import Kind, Step

_TRACE_KEYS = {"projectid", "htmlpath", "observations", "bookmarked"}
_OWN_LISTS = ("tags", "tracetags", "comments", "input", "output", "metadata", "observations", "scores")
_NAMES_OF_TOOLS = ("toolcalls", "toolcallnames")
_KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    **dict.fromkeys(("TOOL", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL", "EVENT"), "aside"),
}


def recognises(fields: Fields, reading: FileReading) -> bool:
    names = _keyed(_record(fields)).keys()
    is_trace = {"id", "timestamp"} <= names and not _TRACE_KEYS.isdisjoint(names)
    is_observation = {"id", "traceid", "starttime", "type"} <= names and "messages" not in names
    return (is_trace or is_observation) and not names.isdisjoint(("input", "output", "observations"))


def records(fields: Fields) -> Iterator[tuple[str, Fields]]:
    own = _keyed(record := _record(fields))
    yield label(own.get("traceid") or own.get("id")), record


def steps(records: list[Fields], reading: FileReading) -> Iterator[Step]:
    session = next(filter(None, (label(_keyed(record).get("sessionid")) for record in records)), "")
    for record in records:
        own = _keyed(record)
        trace = label(own.get("traceid") or own.get("id"))
        feedback = [*_scores(own, reading), *_score_columns(record, reading)]
        metadata = present(record, "name", "userId", "environment", "tags", "release", "version", "timestamp")
        step = _step(own, trace, session or trace)
        step.metadata, step.feedback = metadata, feedback
        yield step
        for observation in objects(decoded(own.get("observations"))):
            yield _step(_keyed(observation) | {"traceid": trace}, trace, session or trace)


def _record(fields: Fields) -> Fields:
    trace = mapping(fields.get("trace"))
    return trace | present(fields, "observations", "scores") if trace else fields


def _keyed(record: Fields) -> Fields:
    """The API writes sessionId where the SDK and exports to storage write session_id."""
    return {key(name): value for name, value in reversed(record.items())}


def _step(own: Fields, trace: str, session: str) -> Step:
    """A trace is the step that its observations hang from."""
    is_trace = "traceid" not in own
    return Step(
        id="trace" if is_trace else label(own.get("id")) or label(own),
        trace=trace,
        parent="" if is_trace else label(own.get("parentobservationid")) or "trace",
        kind="summary" if is_trace else _KINDS.get(label(own.get("type")), "wrapper"),
        start=own.get("timestamp" if is_trace else "starttime"),
        given=own.get("input"),
        returned=own.get("output"),
        session=session,
        user=label(own.get("userid")),
        failed=own.get("level") == "ERROR",
    )


def _scores(own: Fields, reading: FileReading) -> Iterator[Feedback]:
    listed = decoded(own.get("scores"))
    if isinstance(listed, list) and len(objects(listed)) < len(listed):
        reading.source.note("It gives only the ids of its scores. Fetch each trace whole, or export the scores.")
    for score in map(_keyed, objects(listed)):
        is_word = score.get("datatype") in ("CATEGORICAL", "TEXT")
        value = score.get("stringvalue") if is_word else score.get("value")
        # The trace's userId is the chatbot's user, never the rater.
        rater = label(score.get("authoruserid")) if score.get("source") == "ANNOTATION" else None
        yield Feedback(
            label(score.get("name")), value, label(score.get("comment")), rater, bool(score.get("sessionid"))
        )


def _score_columns(record: Fields, reading: FileReading) -> Iterator[Feedback]:
    """A table's export has a column for each score, with a list of the values that it was given."""
    for name, cell in (record | mapping(decoded(record.get("scores")))).items():
        values = None if key(name) in _OWN_LISTS + _NAMES_OF_TOOLS else decoded(cell)
        if not isinstance(values, list) or not values or objects(values):
            continue
        if is_split := any(value != values[0] for value in values):
            cause = f"{quoted(name)} has several values for one trace, {quoted(values)}, which would be left unscored"
            reading.source.ask("several-values", None, cause, "Export the scores' own table, which says who gave each.")
        yield of_unknown_source(name, None if is_split else values[0], reading)


FORMAT = trace_format("Langfuse", recognises, records, steps, ("trace", "timestamp", "traceId", "trace_id"))
