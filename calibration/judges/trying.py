"""Trying a version on the conversations set aside for learning."""

from collections.abc import Iterable, Mapping

from django.db import transaction

from annotate.accounts.models import lock_project
from annotate.files.spelling import storable
from annotate.transcripts.models import Transcript
from calibration.judges.models import JudgeVersion, TriedScore
from calibration.scorefile import Score
from calibration.scorers.protocol import Finding


@transaction.atomic
def store_try(version: JudgeVersion, judge: str, findings: Mapping[int, Iterable[Finding | Score]]) -> None:
    """By transcript. A failure never replaces a score."""
    lock_project(version.project_id)
    present = list(Transcript.objects.filter(pk__in=findings).values_list("pk", flat=True))  # Not deleted meanwhile.
    version.tried.filter(judge=judge, transcript__in=present, value=None).delete()
    rows = [
        TriedScore(
            version=version, judge=judge, transcript_id=pk, turn=it.turn, value=it.value, reason=storable(it.reason)
        )
        for pk in present
        for it in findings[pk]
    ]
    TriedScore.objects.bulk_create(rows, ignore_conflicts=True)
