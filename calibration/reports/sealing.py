"""The sealed share: which conversations are in it, and sealing and opening it."""

from django.db import IntegrityError, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.ratings.models import Rating
from annotate.ratings.withheld import withholds
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.models import Transcript
from calibration.reports.models import Exposure, Opening, Seal
from calibration.scores.models import MetricVersion

LEAST_PERCENT, MOST_PERCENT = 10, 90


def standing_seal(project: Project | int) -> Seal | None:
    return Seal.objects.filter(project=project, lifted=None).first()


def share_of(seal: Seal) -> QuerySet[Transcript]:
    # A position is a hash. Its high digits order the queue, and its last two are independent of them.
    transcripts = Transcript.objects.filter(project=seal.project_id)
    return transcripts.alias(lot=F("position") % 100).filter(lot__lt=seal.percent)


@withholds
def sealed_transcripts(project: Project | int) -> QuerySet[Transcript]:
    if (seal := standing_seal(project)) is None:
        return Transcript.objects.none()
    seen_elsewhere = Exists(Exposure.objects.filter(transcript=OuterRef("pk")))
    return share_of(seal).exclude(pk__in=seal.openings.values("transcript")).exclude(seen_elsewhere)


def is_sealed(transcript: Transcript) -> bool:
    return sealed_transcripts(transcript.project_id).filter(pk=transcript.pk).exists()


def set_seal(project: Project, percent: int, by: User | None) -> Seal:
    """Once a metric has scores, its misses may have been read, so what is already rated stays outside the seal."""
    if not LEAST_PERCENT <= percent <= MOST_PERCENT:
        raise Refusal(f"Seal between {LEAST_PERCENT}% and {MOST_PERCENT}% of the conversations.")
    try:
        with transaction.atomic():
            seal = Seal.objects.create(project=project, percent=percent)
            if MetricVersion.objects.filter(project=project).exists():
                rated = share_of(seal).filter(Exists(Rating.objects.filter(transcript=OuterRef("pk"))))
                Opening.objects.bulk_create(
                    Opening(seal=seal, transcript_id=pk) for pk in rated.values_list("pk", flat=True)
                )
            record(project, by, "seal.set", f"Sealed {percent}% of the conversations")
    except IntegrityError as error:
        raise Conflict("A share is already sealed. Lift that seal first.") from error
    return seal


@transaction.atomic
def open_sealed(transcript: Transcript, by: User | None) -> None:
    if is_sealed(transcript):
        seal = standing_seal(transcript.project_id)
        Opening.objects.get_or_create(seal=seal, transcript=transcript, defaults={"at": timezone.now()})
        record(transcript.project, by, "seal.open", f"Opened the sealed conversation {transcript.key}")


@transaction.atomic
def lift_seal(project: Project, by: User | None) -> bool:
    """False: none was standing."""
    if lifted := bool(Seal.objects.filter(project=project, lifted=None).update(lifted=timezone.now())):
        record(project, by, "seal.lift", "Lifted the seal")
    return lifted
