"""Deleting a transcript or a project for good."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Membership, Project, Role, User
from annotate.jobs.blobs import discard_uploads, empty_the_log, unneeded, uploads
from annotate.jobs.models import Chunk, Job
from annotate.kit.batches import batches
from annotate.kit.database import Pacer
from annotate.kit.words import counted
from annotate.ratings.draws import keeping_fixed_sizes
from annotate.ratings.items import lock, recount
from annotate.refusals import Refusal
from annotate.transcripts.resuming import with_later_parts
from calibration.experiments.forgetting import forget_transcript
from calibration.judges.forgetting import forget_examples
from calibration.reports.history import remember_seen
from calibration.transfer.imports.findings import WITHOUT_TEXT
from calibration.transfer.models import JOB_KINDS, Upload, forget_causes
from calibration.transfer.ownership import project_tables


class Deleted(NamedTuple):
    transcripts: int
    uploads_dropped: int
    uploads_being_read: int
    changed_a_judge: bool = False
    later_parts: int = 0

    def effects(self) -> str:
        """What else it did. Empty if nothing."""
        said = []
        if self.later_parts:
            said.append(f"Deleted {counted(self.later_parts, 'later part')} too, which repeated the same messages.")
        if self.uploads_dropped:
            said.append(f"Dropped {counted(self.uploads_dropped, 'unimported upload')} that might have held a copy.")
        if self.uploads_being_read:
            said.append(f"Left {counted(self.uploads_being_read, 'upload')} being read now, which may hold a copy.")
        if self.changed_a_judge:
            said.append("A judge in use lost an example, so it is another version now. Score and calibrate it again.")
        return " ".join(said)


def delete_transcripts(project: Project, pks: Sequence[int], by: User | None) -> Deleted:
    """Their ratings and scores go with them, and so does whatever may quote them. Reports and releases stay.

    Uploads go first, so that if this is cut short there is still a transcript to delete, and trying again finishes it.
    """
    if not project.transcripts.filter(pk__in=pks).exists():
        return Deleted(0, 0, 0)
    dropped, left = _drop_uploads(project)
    _forget_quotes_of_files(project)
    pacer, deleted, every = Pacer(), dict[str, bool](), with_later_parts(project, pks)
    try:
        for pk in every:
            with pacer.transaction():
                gone = _delete_one(project, pk, by)
            deleted |= gone
    except OperationalError as error:
        if not deleted:
            raise
        raise Refusal(f"Deleted only {', '.join(deleted)}. Then the database refused: {error}.") from error
    finally:
        empty_the_log()
    later = len(every) - len(pks)
    return Deleted(max(0, len(deleted) - later), dropped, left, any(deleted.values()), later)


def _delete_one(project: Project, pk: int, by: User | None) -> dict[str, bool]:
    """Returns its id and whether that changed a judge, unless someone else has just deleted it."""
    lock(project)
    if (transcript := project.transcripts.filter(pk=pk).first()) is None:
        return {}
    ratings = counted(transcript.ratings.count(), "rating")
    record(project, by, "transcript.delete", f"Deleted the transcript {transcript.key} and its {ratings}")
    remember_seen(transcript)
    forget_transcript(transcript)
    project.keyed_requests.filter(quotes=True).delete()
    changed_a_judge = forget_examples(transcript, by)
    with keeping_fixed_sizes(project):
        transcript.delete()
        recount(project)
    return {transcript.key: changed_a_judge}


def _drop_uploads(project: Project) -> tuple[int, int]:
    """All that no job is reading, since only a job could look inside one. Returns how many went, and how many stay."""
    own = uploads().filter(project=project)
    idle = [blob.pk for blob in unneeded(own.exclude(sha256=""))]
    reason = "It was dropped when a conversation was deleted, since it might have held a copy."
    Upload.objects.filter(blob__in=idle).update(dropped=reason)
    discard_uploads(project, *idle)
    return len(idle), own.count()


@transaction.atomic
def _forget_quotes_of_files(project: Project) -> None:
    """What an import says of a skipped row can be about a conversation that came later."""
    for upload in Upload.objects.filter(project=project, imported=True, findings__has_key="notes"):
        upload.findings = {name: value for name, value in upload.findings.items() if name in WITHOUT_TEXT}
        upload.save(update_fields=["findings"])
    for job in project.jobs.filter(kind__in=JOB_KINDS, outcome__notes__0__isnull=False):
        job.outcome["notes"] = []
        job.save(update_fields=["outcome"])
    forget_causes(project.jobs.all())


def delete_project(project: Project, by: User | None) -> None:
    """Its activity log stays. If this is cut short, an admin still sees the project, and can delete the rest."""
    with transaction.atomic():
        transcripts = counted(project.transcripts.count(), "transcript")
        record(project, by, "project.delete", f"Deleted the project {project.name} and its {transcripts}")
        project.memberships.exclude(role=Role.ADMIN).delete()
        project.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED, ended=timezone.now())
    erase_project(project)


def erase_project(project: Project) -> None:
    for table in (table for table in reversed(project_tables()) if table.model is not Membership):
        erase_rows(table.rows(project))
    project.delete()
    empty_the_log()


def erase_rows(rows: QuerySet) -> None:
    """A few rows a transaction, so that other projects' raters never wait."""
    pacer = Pacer()
    for pks in batches(array("q", rows.values_list("pk", flat=True).iterator()), 2 if rows.model is Chunk else 500):
        with pacer.transaction():
            rows.model._base_manager.filter(pk__in=pks).delete()
