"""What the files of every tracing tool share. Their records wait on disk, first by trace and then by conversation."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from annotate.files.columns import match_criterion
from annotate.files.rows import grouped
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, label, quoted
from annotate.transcripts.formats.calls import Call, Feedback, conversations, peers_of
from annotate.transcripts.formats.records import Fields, FileReading, Format, Item, Rows
from annotate.transcripts.formats.traces import Step, calls_of

_BY_PEOPLE = re.compile(r"human|user|thumb|feedback|annotat|rater|review|expert|manual|csat", re.IGNORECASE)

Records = Callable[[Fields], Iterable[tuple[str, Fields]]]  # Those in one row, each with its trace's id.
Steps = Callable[[list[Any], FileReading], Iterable[Step]]  # From all the records of one trace.


def trace_format(
    name: str,
    recognises: Callable[[Fields, FileReading], bool],
    records: Records,
    steps: Steps,
    telltales: tuple[str, ...] = (),
) -> Format:
    def arrange(rows: Rows, reading: FileReading) -> Rows:
        traces = grouped(_records(rows, records), lambda fields: fields.get("trace", ""))
        return grouped(_calls(traces, steps, reading), lambda fields: fields.get("with", ""))

    return Format(name, recognises, _parse, telltales=telltales, arrange=arrange)


def of_unknown_source(name: str, value: object, reading: FileReading) -> Feedback:
    """Some exports give people's answers and machines' scores alike."""
    if name in reading.mapping.names("rating", name):
        return Feedback(name, value, rater="")
    if name in reading.mapping.names("score"):
        return Feedback(name, value)
    reading.source.note(f"It does not say who gave {quoted(name)}, which was taken for a machine’s score.")
    if _BY_PEOPLE.search(name) or match_criterion(name, reading.criteria):
        cause = f"{quoted(name)} would be stored as a machine’s score, but people may have given it"
        remedy = "Export the feedback with its source, or remove it."
        if name in reading.source.columns:
            remedy = f"Take it as a person’s ratings (--column rating={name}). {remedy}"
        reading.source.ask("people-as-scores", None, cause, remedy)
    return Feedback(name, value)


def _records(rows: Rows, records: Records) -> Rows:
    for row in rows:
        if not isinstance(row, Row):
            yield row
            continue
        for trace, record in records(row.fields):
            yield Row(row.line, {"trace": trace or label(hash(label(record))), "record": record})


def _calls(traces: Rows, steps: Steps, reading: FileReading) -> Rows:
    for row in traces:
        if not isinstance(row, Row):
            yield row
            continue
        own = list(steps([each["record"] for each in row.fields["rows"]], reading))
        try:
            yield from [Row(row.line, {"with": peers_of(call), "call": vars(call)}) for call in calls_of(own, reading)]
        except Unreadable as error:  # It spoils its whole conversation.
            for session in {step.session for step in own} - {""} or {f"line {row.line}"}:
                yield Row(row.line, {"with": session, "fault": [error.cause, error.remedy]})


def _parse(group: Fields, reading: FileReading) -> Iterator[Item]:
    for row in group["rows"]:
        if "fault" in row:
            raise Unreadable(*row["fault"])
    calls = [row["call"] | {"feedback": [Feedback(*each) for each in row["call"]["feedback"]]} for row in group["rows"]]
    return conversations([Call(**call) for call in calls], reading)
