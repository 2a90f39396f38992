"""The first look: conversations that one person each reads and comments on, before there need be a rubric."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Avg, Count, Q, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.words import counted
from annotate.ratings.access import FINE
from annotate.ratings.items import lock
from annotate.ratings.models import Assignment, Rating, Reading, was_read
from annotate.ratings.sheet import Answer
from annotate.ratings.withheld import withheld
from annotate.refusals import Refusal
from annotate.rubrics.schema import OFF_SCALE
from annotate.transcripts.models import Transcript

USUAL_SECONDS = 120  # For a plan, until some have been timed.


@dataclass(frozen=True)
class FirstLook:
    read: int
    waiting: int
    problems: int
    seconds_each: float | None

    @property
    def size(self) -> int:
        return self.read + self.waiting


def first_look_of(project: Project) -> FirstLook:
    counts = project.readings.aggregate(
        read=Count("ended"), waiting=Count("pk", filter=Q(ended=None)), problems=Count("pk", filter=Q(fine=False))
    )
    timed = project.assignments.filter(state=Assignment.State.OUTDATED, kind=Rating.Kind.READING)
    return FirstLook(**counts, seconds_each=timed.aggregate(mean=Avg("seconds"))["mean"])


def notes_of(project: Project) -> QuerySet[Reading]:
    """The readings that have a note or a quote, newest first."""
    written = project.readings.exclude(note="", quote="")
    return written.select_related("transcript__text", "rater").order_by("-ended", "-pk")


def unread(project: Project) -> QuerySet[Transcript]:
    """Those that may be sent to be read. What has been rated, or is to test raters, is known already."""
    return project.transcripts.filter(readings=None, item=None, example=None).exclude(pk__in=withheld(project))


@transaction.atomic
def send_to_read(project: Project, by: User | None, transcript_ids: Iterable[int], *, searched: bool = False) -> int:
    """In this order. Returns how many were new."""
    queue, free = lock(project), set(unread(project).values_list("pk", flat=True))
    if new := [pk for pk in dict.fromkeys(transcript_ids) if pk in free]:
        Reading.objects.bulk_create(Reading(project=project, transcript_id=pk, searched=searched) for pk in new)
        queue.has_readings = True
        queue.save(update_fields=["has_readings"])
        record(project, by, "first_look.send", f"Sent {counted(len(new), 'conversation')} to be read")
    return len(new)


@transaction.atomic
def stop_reading(project: Project, by: User | None) -> int:
    """Returns how many were waiting. Whoever is in the middle of one can still save it."""
    lock(project)
    if dropped := project.readings.filter(ended=None).delete()[1].get(Reading._meta.label, 0):
        record(project, by, "first_look.stop", f"Ended the first look, with {counted(dropped, 'conversation')} unread")
    return dropped


def store_reading(assignment: Assignment, answer: Answer) -> None:
    """Under the queue's lock. If a lease ran out and two people read one conversation, both readings are kept."""
    if answer.value in OFF_SCALE:
        raise Refusal("Say whether it is fine. If you cannot tell, skip it.")
    if answer.value != FINE and not (answer.note or answer.quote):
        raise Refusal("Say what is wrong: write a note, or quote a line.")
    own = Reading.objects.filter(transcript=assignment.transcript_id)
    reading = (
        own.filter(rater=assignment.rater_id).first()
        or own.filter(ended=None).first()
        or Reading(project_id=assignment.project_id, transcript_id=assignment.transcript_id)
    )
    said = answer.value == FINE, answer.note, answer.quote
    if said != (reading.fine, reading.note, reading.quote):
        reading.fine, reading.note, reading.quote = said
        reading.rater_id, reading.ended = assignment.rater_id, reading.ended or timezone.now()
        reading.save()
        was_read.send(Reading, reading=reading)
