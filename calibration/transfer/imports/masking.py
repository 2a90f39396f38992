"""Masks the notes and reasons that an import without masking stored, when they come again with it."""

from collections.abc import Iterable

from django.db.models import QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import User, lock_project
from annotate.jobs.blobs import leave_no_copy, withdraw_exports
from annotate.kit.database import Pacer
from annotate.kit.words import counted
from annotate.ratings.models import Rating
from annotate.transcripts.conversation import mask_text
from annotate.transcripts.store import ids_among
from calibration.scores.models import StoredScore
from calibration.transfer.imports.answers import REMARK
from calibration.transfer.imports.checking import Checker


def mask_earlier_copies(checker: Checker, file: int, by: User | None) -> list[str]:
    """In place, since a new row would leave the old text in the history. Returns what to tell the user."""
    project, pacer, count = checker.project, Pacer(), 0

    def mask(stored: QuerySet, field: str, given: Iterable[tuple[str, str]]) -> int:
        masked = {(key, text) for key, text in given if "[" in text}
        keys = {pk: key for key, pk in ids_among(project, {key for key, _ in masked}).items()}
        copies = [
            stored.model(pk=pk, **{field: hidden})
            for pk, transcript, text in stored.filter(transcript__in=keys).values_list("pk", "transcript", field)
            if (hidden := mask_text(text)) != text and (keys[transcript], hidden) in masked
        ]
        with pacer.transaction():
            if copies:
                lock_project(project.pk)
                withdraw_exports(project)
            return stored.bulk_update(copies, [field], batch_size=200)

    for table, model in [("ratings", Rating), ("scores", StoredScore)]:
        for answers in checker.staging.answers(table, file):
            count += mask(model._default_manager.all(), REMARK[table], answers.rows("conversation_id", REMARK[table]))
    if not count:
        return []
    said = f"Masked {counted(count, 'note or reason', 'notes or reasons')} that had been stored unmasked"
    record(project, by, "data.import", said)
    leave_no_copy()
    return [f"{said}."]
