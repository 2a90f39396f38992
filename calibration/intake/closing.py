"""Waiting calls leave to be stored once their conversation has been idle."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from annotate.accounts.models import Project, lock_project
from annotate.kit.database import Pacer
from annotate.transcripts.formats.calls import named_calls
from annotate.transcripts.formats.timing import from_seconds
from calibration.intake.models import Intake, Span, WaitingCall
from calibration.intake.reading import BATCH, Reading, forget_text, load, read_some
from calibration.intake.storing import Closed, store
from calibration.intake.tallies import Tallies
from calibration.intake.wire import new_reading

LONGEST = timedelta(days=1)  # A session that is never idle must still be scored.


def close_idle(project: Project, grace: timedelta = timedelta(), seconds: float = math.inf) -> int:
    """Reads what has arrived and stores what is idle, giving each at most `seconds`. Returns how many traces wait.

    The spans of a conversation that ended long ago, as after an outage, still get `grace` to come together.
    """
    if (intake := Intake.objects.filter(project=project).first()) is None:
        return 0
    _in_rounds(project, read_some, seconds)
    unread = Span.objects.filter(project=project, read=False).order_by("pk").values_list("arrived", flat=True)
    now = unread.first() or timezone.now()  # Any of those may belong to a conversation that looks idle.
    idle = timedelta(seconds=intake.idle_seconds)
    _in_rounds(project, lambda tallies: _close_some(tallies, now - idle, now - min(grace, idle)), seconds)
    return WaitingCall.objects.filter(project=project).values("trace").distinct().count()


def _in_rounds(project: Project, has_more: Callable[[Tallies], bool], seconds: float) -> None:
    pacer, deadline, more = Pacer(), time.monotonic() + seconds, True
    while more and time.monotonic() < deadline:
        with pacer.transaction():
            more = has_more(tallies := Tallies(lock_project(project.pk)))
            tallies.save()


def _close_some(tallies: Tallies, ended_by: datetime, arrived_by: datetime) -> bool:
    waiting = WaitingCall.objects.filter(project=tallies.project)
    due = waiting.filter(ended__lte=ended_by, arrived__lte=arrived_by).order_by("ended")
    groups, is_cut = load(waiting, "peers", list(due.values_list("peers", flat=True)[:BATCH]))
    found = [each for rows in groups.values() for each in _conversations(rows)]
    idle, active = list[Closed](), list[Closed]()
    for each in found:
        began = each.calls and from_seconds(each.calls[0].start)
        is_over = each.ended <= ended_by or (began and began < ended_by - LONGEST)
        (idle if is_over and each.arrived <= arrived_by else active).append(each)
    if is_cut and not idle:  # Nothing else would let the rest be looked at.
        idle, active = found, []
    for each in active:  # So that its earlier calls are not due again until all are.
        waiting.filter(pk__in=[row.pk for row in each.rows]).update(ended=each.ended, arrived=each.arrived)
    rows = {row.pk: row for each in idle for row in each.rows}
    WaitingCall.objects.filter(pk__in=rows).delete()
    forget_text(tallies.project, {row.trace for row in rows.values()})
    store(idle, tallies)
    return bool(found)


def _conversations(rows: list[WaitingCall]) -> Iterator[Closed]:
    """Among calls that are peers. One that could not be read leaves a gap in any of them."""
    read = [(row, Reading.from_json(row.content)) for row in rows]
    of_call = {id(reading.call): (row, reading) for row, reading in read if reading.call}
    gaps = [(row, reading) for row, reading in read if not reading.call]
    named = list(named_calls([reading.call for _, reading in read if reading.call], new_reading()))
    for name, calls in named or [("", [])]:
        own = [*(of_call[id(call)] for call in calls), *gaps]
        remarks = [(what, count, row.trace) for row, reading in own for what, count in reading.remarks.items()]
        yield Closed(name, calls, [row for row, _ in own], remarks)
