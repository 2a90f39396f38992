"""Keeping what is to certify out of leads' sight, and opening it."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import ActivityEntry, Project, User
from annotate.ratings.models import Draw, Drawn, Opened, Place, Rating
from annotate.ratings.withheld import withholds
from annotate.transcripts.models import Transcript
from calibration.reports.models import Exposure, Opening, Report, Seal, SetAside
from calibration.scores.models import MetricVersion

_IS_RATED = Exists(Rating.objects.filter(transcript=OuterRef("pk")))


def learning_transcripts(project: Project, criterion_id: str) -> QuerySet[Transcript]:
    """Those set aside for learning that leads may read."""
    aside = like(project, SetAside.objects.filter(project=project, criterion=criterion_id))
    return aside.exclude(pk__in=sealed_transcripts(project))


def like(project: Project, aside: QuerySet[SetAside]) -> QuerySet[Transcript]:
    """Every copy of their texts and every repeat of their scenarios, however late it came."""
    scenarios = aside.exclude(scenario="").values("scenario")
    return project.transcripts.filter(Q(sha256__in=aside.values("sha256")) | Q(scenario__in=scenarios))


def standing_seal(project: Project | int) -> Seal | None:
    return Seal.objects.filter(project=project, lifted=None).first()


def share_of(seal: Seal) -> QuerySet[Transcript]:
    transcripts = Transcript.objects.filter(project=seal.project_id)
    if seal.percent:
        # A position is a hash. Its high digits order the queue, and its last two are independent of them.
        return transcripts.alias(lot=F("position") % 100).filter(lot__lt=seal.percent)
    drawn = Place.objects.filter(transcript=OuterRef("pk"), number__isnull=False, draw__purpose=Draw.Purpose.STUDY)
    return transcripts.filter(Exists(drawn.exclude(draw__drawn=Drawn.TARGETED)))


def read_since(seal: Seal) -> QuerySet[Opened]:
    """A lead may have read a conversation that a draw reaches only later."""
    return Opened.objects.filter(transcript__project=seal.project_id, at__gt=seal.created)


@withholds
def sealed_transcripts(project: Project | int) -> QuerySet[Transcript]:
    if (seal := standing_seal(project)) is None:
        return Transcript.objects.none()
    seen = (
        Exists(rows.filter(transcript=OuterRef("pk"))) for rows in (seal.openings, Exposure.objects, read_since(seal))
    )
    return share_of(seal).exclude(Q.create(list(seen), Q.OR))


def is_sealed(transcript: Transcript) -> bool:
    return sealed_transcripts(transcript.project_id).filter(pk=transcript.pk).exists()


def seal_the_rest(project: Project, learning: Collection[int]) -> None:
    """Under the project's lock. These transcripts stay in view."""
    if (seal := standing_seal(project)) is None:
        rated, in_time = project.transcripts.filter(_IS_RATED), can_still_seal(project)
        # A report that follows no score has shown no miss.
        first_scored = MetricVersion.objects.filter(project=project).aggregate(
            at=Min("created", default=timezone.now())
        )
        reports = Report.objects.filter(project=project, created__gt=first_scored["at"])
        seal = Seal.objects.create(project=project, reported=reports.aggregate(at=Max("created"))["at"])
        in_view = rated.exclude(pk__in=share_of(seal)) if in_time else rated
        Opening.objects.bulk_create(Opening(seal=seal, transcript_id=pk) for pk in in_view.values_list("pk", flat=True))
    opened = (Opening(seal=seal, transcript_id=pk, at=timezone.now()) for pk in learning)
    Opening.objects.bulk_create(opened, ignore_conflicts=True)


def can_still_seal(project: Project) -> bool:
    """Whether nobody has read a miss yet. Leaving out only those that were read would leave the easy ones."""
    scored = MetricVersion.objects.filter(project=project).aggregate(at=Min("created"))["at"]
    if Seal.objects.filter(project=project).exists():
        return False
    if scored is None:
        return True
    read = Opened.objects.filter(transcript__in=share_of(Seal(project=project)).filter(_IS_RATED), at__gte=scored)
    # Deleting a conversation also deletes the record of who read it.
    taken = ActivityEntry.objects.filter(project=project, action__in=["data.export", "transcript.delete"])
    return not (read.exists() or taken.filter(at__gte=scored).exists())


@transaction.atomic
def open_sealed(transcript: Transcript, by: User | None) -> None:
    if is_sealed(transcript):
        seal = standing_seal(transcript.project_id)
        Opening.objects.get_or_create(seal=seal, transcript=transcript, defaults={"at": timezone.now()})
        record(transcript.project, by, "seal.open", f"Opened {transcript.key}, which was kept for certifying")


@transaction.atomic
def lift_seal(project: Project, by: User | None) -> bool:
    """False: none was standing."""
    if lifted := bool(Seal.objects.filter(project=project, lifted=None).update(lifted=timezone.now())):
        record(project, by, "seal.lift", "Opened all the conversations that were kept for certifying")
    return lifted
