"""Which conversations are sealed."""

from django.db.models import Exists, F, OuterRef, QuerySet

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript
from calibration.reports.models import Exposure, Seal


def standing_seal(project: Project | int) -> Seal | None:
    return Seal.objects.filter(project=project, lifted=None).first()


def share_of(seal: Seal) -> QuerySet[Transcript]:
    # A position is a hash. Its high digits order the queue, and its last two are independent of them.
    transcripts = Transcript.objects.filter(project=seal.project_id)
    return transcripts.alias(lot=F("position") % 100).filter(lot__lt=seal.percent)


def sealed_transcripts(project: Project | int) -> QuerySet[Transcript]:
    if (seal := standing_seal(project)) is None:
        return Transcript.objects.none()
    seen_elsewhere = Exists(Exposure.objects.filter(transcript=OuterRef("pk")))
    return share_of(seal).exclude(pk__in=seal.openings.values("transcript")).exclude(seen_elsewhere)


def is_sealed(transcript: Transcript) -> bool:
    return sealed_transcripts(transcript.project_id).filter(pk=transcript.pk).exists()
