"""Deleting, for their age, the conversations that nobody has worked on."""

import math
import time
from datetime import timedelta

from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.jobs.blobs import leave_no_copy, live_exports
from annotate.jobs.models import Job
from annotate.kit.batches import batches
from annotate.kit.database import Pacer
from annotate.kit.erasing import erase
from annotate.kit.words import counted
from annotate.ratings.draws import keeping_fixed_sizes
from annotate.ratings.items import lock, recount
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn
from annotate.ratings.reach import study_draw, study_draws, within_limit
from annotate.transcripts.models import Expired, Survivor, Transcript
from annotate.transcripts.store import position_of
from calibration.experiments.forgetting import forget_transcript, may_be_quoted
from calibration.intake.models import Intake, Span
from calibration.intake.tallies import EXPIRED, Tallies
from calibration.monitoring import arrivals
from calibration.monitoring.access import watch_of
from calibration.monitoring.counting import keep_counts
from calibration.transfer.deletion import lock_conversations, take_out
from calibration.transfer.ownership import work_on_it

FEWEST_DAYS = 14  # A week is reviewed in the next.
SPANS_KNOWN_FOR = timedelta(days=2)  # Longer than an exporter goes on trying.
TIME_TO_DOWNLOAD = timedelta(hours=1)
ONCE_IN = timedelta(hours=12)  # Or an archive every hour would put deletion off for ever.


def aged(project: Project, days: int) -> QuerySet[Transcript]:
    """An old log gets its days too, in which it can be scored and drawn from."""
    before = timezone.now() - timedelta(days=days)
    return Transcript.objects.filter(project=project, time__lt=before, created__lt=before)


def unneeded(transcripts: QuerySet[Transcript], project: Project) -> QuerySet[Transcript]:
    transcripts = transcripts.filter(*(~work for work in work_on_it()))
    # While a later part repeats it, its id must stay taken.
    later = Transcript.objects.filter(project=project, continues__gt="", continues=OuterRef("key"))
    return transcripts.exclude(Exists(later))


def _unprotected(transcripts: QuerySet[Transcript], project: Project) -> QuerySet[Transcript]:
    """Less those that stay whatever their scores, and so can still be drawn from."""
    for draw in study_draws(project).filter(size=None, paused=False).exclude(limit=None):
        transcripts = transcripts.exclude(within_limit(draw))
    if watch_of(project).scoring:
        transcripts = transcripts.exclude(pk__in=arrivals.waiting(project).values("transcript"))
    # A sample speaks for all that it was drawn from. Alone, it would pass for the whole of that.
    samples = project.draws.filter(purpose=Draw.Purpose.STUDY, reached__gt=0).exclude(drawn=Drawn.TARGETED)
    for draw in samples.filter(Q(imported=True) | Q(size=None)).annotate(last=Max("places__transcript", default=0)):
        transcripts = transcripts.filter(pk__gt=max(draw.horizon, draw.last))
        transcripts = transcripts.filter(created__gt=draw.created) if draw.imported else transcripts
    return transcripts


def end_endless_draw(project: Project, by: User | None) -> bool:
    """A draw of all transcripts with no limit takes in each new one, and would keep every one from being deleted."""
    lock(project)
    if (draw := study_draw(project, ALL_TRANSCRIPTS)) is None or draw.limit is not None:
        return False
    draw.limit = draw.reached
    draw.save()
    record(project, by, "draw.limit", f"Ended the draw from {draw.population}, so that old ones can be deleted")
    return True


def delete_aged(project: Project, seconds: float = math.inf) -> int:
    intake, deadline, pacer, deleted = Intake.objects.get(project=project), time.monotonic() + seconds, Pacer(), 0
    erase(Span.objects.filter(project=project, size=0, arrived__lt=timezone.now() - SPANS_KNOWN_FOR))
    if intake.keep_days is None:
        return 0
    old = aged(project, intake.keep_days)
    due = old.filter(Q(survivor=None) | Q(pk__in=unneeded(old.exclude(survivor=None), project)))
    for batch in batches(list(_unprotected(due, project).order_by("pk").values_list("pk", flat=True)), 200):
        with pacer.transaction():
            lock_conversations(project)  # A rater may have been handed one meanwhile, or the setting changed.
            if time.monotonic() > deadline or Intake.objects.get(pk=intake.pk).keep_days != intake.keep_days:
                break
            if _is_exporting(project):
                break
            deleted += _retire(project, _unprotected(old.filter(pk__in=batch), project))
    if deleted:
        with pacer.transaction():
            recount(project)
            said = f"Deleted {counted(deleted, 'unrated conversation')} over {intake.keep_days:,} days old"
            record(project, None, "transcript.expire", said)
        leave_no_copy()
    return deleted


def _is_exporting(project: Project) -> bool:
    """A deletion takes the archive with it. Every hour has some, so no large one could be made and downloaded."""
    jobs, now = project.jobs.filter(kind=Job.EXPORT), timezone.now()
    if jobs.filter(state=Job.State.DONE, ended__range=(now - ONCE_IN, now - TIME_TO_DOWNLOAD)).exists():
        return False
    fresh = live_exports(project).filter(created__gt=now - TIME_TO_DOWNLOAD)
    return fresh.exists() or jobs.filter(state=Job.State.RUNNING).exists()


def _retire(project: Project, old: QuerySet[Transcript]) -> int:
    """They leave the weeks and the draws together, so what is left to count or draw from was chosen by no score."""
    keep_counts(project, pks := list(old.values_list("pk", flat=True)))
    going = list(unneeded(Transcript.objects.filter(pk__in=pks), project))
    gone = {each.pk for each in going}
    for transcript in going if may_be_quoted(project) else []:
        forget_transcript(transcript)
    Expired.objects.bulk_create(
        Expired(project=project, position=position_of(project, each.continues or each.key), sha256=each.sha256)
        for each in going
    )
    with keeping_fixed_sizes(project):
        take_out(project, gone)
        staying = (Survivor(project=project, transcript_id=pk) for pk in pks if pk not in gone)
        Survivor.objects.bulk_create(staying, ignore_conflicts=True)
    if going:
        tallies = Tallies(project)
        tallies.add(EXPIRED, len(going))
        tallies.save()
    return len(going)
