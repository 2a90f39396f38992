"""Deleting a transcript or a project for good."""

from array import array

from django.db import connection, transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Membership, Project, Role, User
from annotate.jobs.models import Chunk, Job
from annotate.kit.batches import batches
from annotate.kit.database import Pacer
from annotate.kit.words import counted
from annotate.ratings.items import recount
from annotate.transcripts.models import Transcript
from calibration.transfer.ownership import project_tables


def delete_transcript(transcript: Transcript, by: User | None) -> None:
    """Its ratings and scores go with it. Reports and releases stay, and hold none of its text."""
    with transaction.atomic():
        project, ratings = transcript.project, counted(transcript.ratings.count(), "rating")
        record(project, by, "transcript.delete", f"Deleted the transcript {transcript.key} and its {ratings}")
        transcript.delete()
        recount(project)
    _empty_the_log()


def delete_project(project: Project, by: User | None) -> None:
    """Its activity log stays. If this is cut short, an admin still sees the project, and can delete the rest."""
    with transaction.atomic():
        transcripts = counted(project.transcripts.count(), "transcript")
        record(project, by, "project.delete", f"Deleted the project {project.name} and its {transcripts}")
        project.memberships.exclude(role=Role.ADMIN).delete()
        project.jobs.filter(state__in=Job.UNFINISHED).update(state=Job.State.CANCELLED, ended=timezone.now())
    erase_project(project)


def erase_project(project: Project) -> None:
    """A few rows a transaction, so that other projects' raters never wait."""
    pacer = Pacer()
    for table in (table for table in reversed(project_tables()) if table.model is not Membership):
        every = array("q", table.rows(project).values_list("pk", flat=True).iterator())
        for pks in batches(every, 2 if table.model is Chunk else 500):
            with pacer.transaction():
                table.model._base_manager.filter(pk__in=pks).delete()
    project.delete()
    _empty_the_log()


def _empty_the_log() -> None:
    """SQLite's write-ahead log still holds the old pages."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
            # It holds writers up while it waits for readers. If it gives up, later writes overwrite the log.
            cursor.execute("PRAGMA busy_timeout = 500")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
