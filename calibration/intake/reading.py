"""Spans that have arrived, read into calls that wait for the rest of their conversation."""

import hashlib
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TypeVar

from django.db.models import QuerySet

from annotate.accounts.models import Project
from annotate.files.spelling import Unreadable
from annotate.transcripts.formats.calls import Call, by, peers_of
from annotate.transcripts.formats.history import words_of
from annotate.transcripts.formats.timing import from_seconds
from annotate.transcripts.formats.traces import Step, calls_of
from calibration.intake.models import Span, WaitingCall
from calibration.intake.tallies import SPANS, Tallies
from calibration.intake.wire import new_reading

log = logging.getLogger(__name__)
Row = TypeVar("Row", Span, WaitingCall)

BATCH = 100
MOST_ROWS, MOST_CHARACTERS = 5_000, 50_000_000  # In memory at once.

REPEATS = "Calls that came after their conversation had closed, and held nothing new."
_NO_TEXT = "Spans of traces that hold no messages. Many tracers record those only when told to."
_SIDE_CALLS = "Traces with unrelated calls to a model. The longest answer was taken for the one that the user saw."
_FEEDBACK = "Ratings and scores in spans, which were left out. Import those from a file."


@dataclass
class Reading:
    """A call, or the lack of one. Its remarks are counted only once no later span can change them."""

    call: Call | None = None
    remarks: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> "Reading":
        fields = json.loads(text)
        return cls(fields["call"] and Call(**fields["call"]), fields["remarks"])


def read_some(tallies: Tallies) -> bool:
    """Call it under the project's lock. Returns whether more may be waiting."""
    project = tallies.project
    own = Span.objects.filter(project=project)
    unread = list(own.filter(read=False).order_by("pk").values_list("trace", flat=True)[:BATCH])
    traces, is_cut = load(own.filter(size__gt=0), "trace", unread)
    stored = by(own.filter(trace__in=traces, transcript__isnull=False), lambda span: span.trace)
    calls = [call for trace, spans in traces.items() for call in _waiting_calls(project, spans, stored.get(trace, []))]
    WaitingCall.objects.filter(project=project, trace__in=traces).delete()
    WaitingCall.objects.bulk_create(calls)
    new = [span.pk for spans in traces.values() for span in spans if not span.read]
    tallies.add(SPANS, Span.objects.filter(pk__in=new).update(read=True))
    if is_cut:
        forget_text(project, set(traces))
    return is_cut or len(unread) == BATCH or len(traces) < len(set(unread))


def forget_text(project: Project, traces: set[str]) -> None:
    """Any calls of theirs that still wait are final then, since the spans cannot be read again."""
    WaitingCall.objects.filter(project=project, trace__in=traces - {""}).update(trace="")
    Span.objects.filter(project=project, trace__in=traces, read=True).update(step="", size=0)


def load(rows: QuerySet[Row], column: str, groups: list[str]) -> tuple[dict[str, list[Row]], bool]:
    """As many whole groups as fit in memory. If not even one does, its start, and True."""
    sizes = rows.filter(**{f"{column}__in": set(groups)}).order_by(column, "pk").values_list(column, "pk", "size")
    listed = list(sizes[: MOST_ROWS + 1])
    fitting = sum(total <= MOST_CHARACTERS for total in accumulate(size for *_, size in listed[:MOST_ROWS]))
    taken, rest = listed[: max(fitting, 1)], listed[max(fitting, 1) :]
    whole = [row for row in taken if not rest or row[0] != rest[0][0]]
    found = rows.model.objects.filter(pk__in=[pk for _, pk, _ in whole or taken]).order_by("pk")
    return by(found, lambda row: getattr(row, column)), bool(taken and not whole)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def cause_of(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    log.error("spans could not be read", exc_info=error)
    return f"an unexpected error ({type(error).__name__}). The worker's log has the details."


def _waiting_calls(project: Project, spans: list[Span], stored: list[Span]) -> Iterator[WaitingCall]:
    trace, ended, arrived = spans[0].trace, max(span.ended for span in spans), max(span.arrived for span in spans)
    for peers, reading in _readings(project, [Step(**json.loads(span.step)) for span in spans], stored):
        content, group = json.dumps(reading, default=vars), digest(peers or [trace])
        yield WaitingCall(
            project=project, trace=trace, peers=group, content=content, size=len(content), ended=ended, arrived=arrived
        )


def _readings(project: Project, steps: list[Step], stored: list[Span]) -> Iterator[tuple[str, Reading]]:
    """Each with its peers' name. `stored` are the spans of this trace whose conversation has closed."""
    reading = new_reading()
    try:
        calls = calls_of([replace(step, feedback=[]) for step in steps], reading)
    except Exception as error:  # noqa: BLE001  (One trace must not hold up all that come after it.)
        yield "", Reading(remarks={f"Spans that could not be read: {cause_of(error)}": len(steps)})
        yield from ((session, Reading()) for session in {step.session for step in steps} - {""})
        return
    new = _unheard(project, calls, stored) if stored else calls
    remarks = {
        _FEEDBACK: sum(len(step.feedback) for step in steps),
        _SIDE_CALLS: int("side-calls" in reading.source.questions),
        _NO_TEXT: 0 if calls or stored else len(steps),
        REPEATS: len(calls) - len(new),
    }
    remarks = {what: count for what, count in remarks.items() if count}
    if not new:
        yield "", Reading(remarks=remarks)
    for number, call in enumerate(new):
        yield peers_of(call), Reading(call, {} if number else remarks)


def _unheard(project: Project, calls: list[Call], stored: list[Span]) -> list[Call]:
    """An outer span ends last, and may bring a reply again that an inner one has brought."""
    transcripts = project.transcripts.filter(pk__in={span.transcript_id for span in stored}).select_related("text")
    said = {words for transcript in transcripts for words in words_of(transcript.messages)}
    last = max(span.ended for span in stored)
    return [
        call for call in calls if ("assistant", call.reply) not in said or (from_seconds(call.start) or last) > last
    ]
