"""Deleting transcripts or a project for good."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from django.db import OperationalError, transaction
from django.db.models import Model, Q
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Membership, Project, Role, User, lock_project
from annotate.jobs.actions import clear_deleted, job_kind, retry_job, wait_for
from annotate.jobs.blobs import discard_uploads, empty_the_log, leave_no_copy, unneeded, uploads, withdraw_exports
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import GONE, JobOutcome, Work
from annotate.kit.database import Pacer
from annotate.kit.erasing import delete_rows, erase
from annotate.kit.progress import Progress, silent
from annotate.kit.words import counted
from annotate.ratings.draws import keeping_fixed_sizes
from annotate.ratings.items import lock, recount
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.models import Transcript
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


def lock_conversations(project: Project) -> None:
    """Until the transaction ends, none is handed to a rater or put in a population, and no archive is begun."""
    lock_project(project.pk)
    lock(project)


def take_out(project: Project, pks: Collection[int]) -> None:
    """The one way in which conversations leave a project that stays: by hand, with their import, or for their age.

    Call `lock_conversations` before choosing them, and `leave_no_copy` after the last transaction.
    """
    if pks:
        withdraw_exports(project)
        delete_rows(Transcript, pks)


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
        leave_no_copy()
    later = len(every) - len(pks)
    return Deleted(max(0, len(deleted) - later), dropped, left, any(deleted.values()), later)


def _delete_one(project: Project, pk: int, by: User | None) -> dict[str, bool]:
    """Returns its id and whether that changed a judge, unless someone else has just deleted it."""
    lock_conversations(project)
    if (transcript := project.transcripts.filter(pk=pk).first()) is None:
        return {}
    ratings = counted(transcript.ratings.count(), "rating")
    record(project, by, "transcript.delete", f"Deleted the transcript {transcript.key} and its {ratings}")
    remember_seen(transcript)
    forget_transcript(transcript)
    project.keyed_requests.filter(quotes=True).delete()
    changed_a_judge = forget_examples(transcript, by)
    with keeping_fixed_sizes(project):
        take_out(project, [pk])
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


def start_deletion(project: Project, by: User | None) -> Job:
    """Hides the project at once and for good. Asked again, it gives the same job, and retries one that has stopped."""
    with transaction.atomic():
        if (found := Project.objects.select_for_update(no_key=True).filter(pk=project.pk).first()) is None:
            raise Conflict(GONE)
        if found.deleted:
            if (job := project.jobs.get(kind=Job.DELETION)).state in Job.STOPPED:
                retry_job(job, by)
                job.refresh_from_db()
            return job
        Project.objects.filter(pk=project.pk).update(draft=True, deleted=timezone.now())
        project.memberships.exclude(role=Role.ADMIN).delete()
        project.invitations.all().delete()
        project.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED, ended=timezone.now())
        said = f"the project {project.name} and its {counted(project.transcripts.count(), 'transcript')}"
        record(project, by, "project.delete", f"Deleted {said}")
        job = _deletion.sized_for(project).start(project, by, title=f"Delete the project {project.name}", said=said)
        job.binding = True
        job.save(update_fields=["binding"])
    return job


def delete_project(project: Project, by: User | None, progress: Progress = silent) -> None:
    """For whoever waits for the end. Its activity log stays."""
    wait_for(start_deletion(project, by), progress)
    clear_deleted(Project.objects.filter(pk=project.pk))


@job_kind(Job.DELETION, "Delete the project", Lane.LONG)
def _deletion(work: Work) -> JobOutcome:
    """It leaves what shows an admin that it has ended, for `clear_deleted`."""
    empty_project(work.project, {Membership: Q(pk__isnull=False), Job: Q(pk=work.job.pk)}, work.progress)
    work.project.activity_entries.update(project=None)
    empty_the_log()
    return {"summary": f"Deleted {work.arguments['said']}.", "url": reverse("accounts:home")}


def erase_project(project: Project) -> None:
    """For one that never came into use."""
    empty_project(project, {Membership: Q(pk__isnull=False)})
    project.delete()
    empty_the_log()


def empty_project(project: Project, kept: Mapping[type[Model], Q], progress: Progress = silent) -> None:
    """Conversations go first, and take nearly all other rows with them."""
    total = project.transcripts.count()
    erase(project.transcripts.order_by("pk"), lambda done: progress(done, max(done, total), "Deleting conversations"))
    for table in reversed(project_tables()):
        rest = table.rows(project).exclude(kept.get(table.model, Q()))
        erase(rest, lambda done: progress(total, total, "Deleting the rest"))
