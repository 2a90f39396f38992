"""Masks the notes and reasons that an import without masking stored, when they come again with it."""

from collections.abc import Iterable

from django.db.models import QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import User
from annotate.jobs.blobs import empty_the_log
from annotate.kit.database import Pacer
from annotate.kit.words import counted
from annotate.ratings.models import Rating
from annotate.transcripts.conversation import mask_text
from annotate.transcripts.store import stored_among
from calibration.scorefile import Score
from calibration.scores.models import StoredScore
from calibration.transfer.imports.checking import Checker
from calibration.transfer.imports.rating_table import RatingRow


def mask_earlier_copies(checker: Checker, file: int, by: User | None) -> list[str]:
    """In place, since a new row would leave the old text in the history. Returns what to tell the user."""
    project, pacer, count = checker.project, Pacer(), 0

    def mask(stored: QuerySet, field: str, given: Iterable[tuple[str, str]]) -> int:
        masked = {(key, text) for key, text in given if "[" in text}
        keys = {pk: key for key, pk, _, _ in stored_among(project, {key for key, _ in masked})} if masked else {}
        copies = [
            stored.model(pk=pk, **{field: hidden})
            for pk, transcript, text in stored.filter(transcript__in=keys).values_list("pk", "transcript", field)
            if (hidden := mask_text(text)) != text and (keys[transcript], hidden) in masked
        ]
        with pacer.transaction():
            return stored.bulk_update(copies, [field], batch_size=200)

    for rows in checker.staging.batches("ratings", file):
        answers = (RatingRow._make(row[1:]) for row in rows)
        count += mask(Rating.objects.all(), "note", ((each.conversation_id, each.note) for each in answers))
    for rows in checker.staging.batches("scores", file):
        scores = (Score(*row[1:]) for row in rows)
        count += mask(StoredScore.objects.all(), "reason", ((each.conversation_id, each.reason) for each in scores))
    if not count:
        return []
    said = f"Masked {counted(count, 'note or reason', 'notes or reasons')} that had been stored unmasked"
    record(project, by, "data.import", said)
    empty_the_log()
    return [f"{said}."]
