"""Keeping what is to certify out of leads' sight, and opening it."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import ActivityEntry, Project, User, lock_project
from annotate.kit.database import Among
from annotate.kit.words import counted
from annotate.ratings.models import Draw, Drawn, Opened, Place, Rating, Reading
from annotate.ratings.withheld import withholds
from annotate.transcripts.models import Transcript
from annotate.transcripts.resuming import with_parts
from calibration.reports.models import Exposure, Opening, Report, Seal, SeenAndDeleted, SetAside
from calibration.scores.models import MetricVersion

RATINGS_LEFT = "ratings.export"  # The logged action of anything that takes ratings or verdicts out.
_IS_RATED = Exists(Rating.objects.filter(transcript=OuterRef("pk")))
# The record of who read a conversation goes with it, and does not come in an archive.
_UNSEALS = Q(action__in=[RATINGS_LEFT, "project.import", "transcript.delete"]) | Q(
    action="data.export",
    summary__regex="the (ratings|verdicts) as|an archive$",  # As 0.1.0 logged it.
)


def learning_transcripts(project: Project, criterion_id: str) -> QuerySet[Transcript]:
    """Those set aside for learning that leads may read."""
    aside = like(project, SetAside.objects.filter(project=project, criterion=criterion_id))
    return aside.exclude(pk__in=sealed_transcripts(project))


def first_look_transcripts(project: Project) -> QuerySet[Transcript]:
    """Those that were read. They were picked, and are in every criterion's learning set once they are rated."""
    return like(project, SetAside.objects.filter(project=project, criterion=SetAside.FIRST_LOOK))


def like(project: Project, aside: QuerySet) -> QuerySet[Transcript]:
    """For transcripts or `SetAside`: every copy or part of them, and repeat of their scenarios, however late."""
    if not (rows := list(aside.values_list("sha256", "scenario"))):
        return Transcript.objects.none()
    texts, scenarios = map(set, zip(*rows, strict=True))
    deleted = SeenAndDeleted.objects.filter(Among("sha256", texts), project=project)  # It may be back, masked.
    copies = Q(Among("sha256", texts)) | Q(Among("key", list(deleted.values_list("key", flat=True))))
    return with_parts(project.pk, project.transcripts.filter(copies), scenarios - {""})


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
    # What the first look has read certifies no later version, so its notes stay in view.
    sealed = share_of(seal).exclude(Exists(Reading.objects.filter(transcript=OuterRef("pk"), ended__isnull=False)))
    for seen in (seal.openings, Exposure.objects, read_since(seal)) if seal.percent else (seal.openings,):
        sealed = sealed.exclude(Exists(seen.filter(transcript=OuterRef("pk"))))
    return sealed


def left_out_of_exports(project: Project | int) -> QuerySet[Transcript]:
    """Only a share that a lead sealed by hand. Any other export of ratings is whole."""
    seal = standing_seal(project)
    return sealed_transcripts(project) if seal and seal.percent else Transcript.objects.none()


def is_sealed(transcript: Transcript) -> bool:
    return sealed_transcripts(transcript.project_id).filter(pk=transcript.pk).exists()


def seal_the_rest(project: Project, learning: Collection[int]) -> None:
    """Under the project's lock. These transcripts stay in view."""
    if (seal := standing_seal(project)) is None:
        rated, in_time = project.transcripts.filter(_IS_RATED), can_still_seal(project)
        reports = Report.objects.filter(project=project, created__gt=_first_scored(project) or timezone.now())
        seal = Seal.objects.create(project=project, reported=reports.aggregate(at=Max("created"))["at"])
        in_view = rated.exclude(pk__in=share_of(seal)) if in_time else rated
        Opening.objects.bulk_create(Opening(seal=seal, transcript_id=pk) for pk in in_view.values_list("pk", flat=True))
    opened = (Opening(seal=seal, transcript_id=pk, at=timezone.now()) for pk in learning)
    Opening.objects.bulk_create(opened, ignore_conflicts=True)


def can_still_seal(project: Project) -> bool:
    """What is rated already: whether nobody can have read a miss. Leaving out those that were read leaves the easy."""
    if Seal.objects.filter(project=project).exists():
        return False
    if (since := _first_scored(project)) is None:
        return True
    rest = share_of(Seal(project=project)).filter(_IS_RATED)
    read = Opened.objects.filter(transcript__in=rest, beside_scores__gte=since)
    entries = ActivityEntry.objects.filter(_UNSEALS, project=project, at__gte=since)
    return not (read.exists() or entries.exists())


def _first_scored(project: Project) -> datetime | None:
    return MetricVersion.objects.filter(project=project).aggregate(at=Min("created"))["at"]


def record_listing(project: Project, by: User | None, among: Collection[int]) -> None:
    """A page of ratings is an export too. It is logged once, when that first matters."""
    if among and _first_scored(project) and can_still_seal(project):
        record(project, by, RATINGS_LEFT, "Listed the ratings through the API")
    record_export(project, by, among)


def record_export(project: Project, by: User | None, among: Collection[int] | None = None) -> None:
    """What leaves may be read before a later edit. It stays out of sight here, so a lead can say that it was not."""
    if (seal := standing_seal(project)) is None or seal.percent:
        return
    leaving = sealed_transcripts(project).filter(_IS_RATED).exclude(pk__in=Exposure.objects.values("transcript"))
    if (leaving := leaving if among is None else leaving.filter(pk__in=among)).exists():
        with transaction.atomic():
            lock_project(project.pk)
            rows = [Exposure(transcript_id=pk, at=timezone.now()) for pk in leaving.values_list("pk", flat=True)]
            Exposure.objects.bulk_create(rows, ignore_conflicts=True)
            said = f"Exported the ratings of {counted(len(rows), 'conversation')} kept for certifying"
            record(project, by, "learning.export", said)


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
