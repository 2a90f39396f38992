"""Taking conversations in to be scored, and drawing those that a judge scores when the cap cannot cover all."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from django.db.models import F, Max, Q, QuerySet, Sum
from django.utils import timezone

from annotate.accounts.models import Project, lock_project
from annotate.kit.batches import batches
from annotate.kit.database import Among, Pacer, insert_rows
from annotate.kit.paging import pages
from annotate.kit.progress import Progress
from annotate.transcripts.models import Transcript
from calibration.gate import Threshold
from calibration.monitoring.access import WEEK, midnight, monday_of, production, watch_of
from calibration.monitoring.lottery import chance_now
from calibration.monitoring.models import Arrival, Scoring
from calibration.scorers.scoring import CriterionScorer
from calibration.scores.tasks import calls_needed

BATCH = 1000
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
LATELY = 3 * HOUR
# A conversation's lot is the low bits of its place in the random order. Draws go by the high ones.
LOTS = 2**24


def today_in(project: Project) -> date:
    return timezone.localdate(timezone=ZoneInfo(project.time_zone))


def judged_from(project: Project) -> datetime:
    """No judge is paid for older conversations."""
    return midnight(project, monday_of(project) - WEEK)


def calls_today(project: Project) -> int:
    return sum(Scoring.objects.filter(project=project, day__gte=today_in(project)).values_list("calls", flat=True))


def waiting(project: Project) -> QuerySet[Arrival]:
    return Arrival.objects.filter(project=project, due__isnull=False)


def chances(project: Project, threshold: Threshold, pks: Collection[int]) -> dict[int, float]:
    """Of those that were not sure to be scored for this threshold. 0: the cap left it out."""
    state = Scoring.objects.filter(project=project).first()
    if not state or not {part.fingerprint for part in threshold.parts} & set(state.judged):
        return {}
    rows = Arrival.objects.filter(transcript__in=pks, chance__lt=1).values_list("transcript", "chance", "left_out")
    return {pk: 0 if left_out else chance for pk, chance, left_out in rows}


def take_in_new(state: Scoring, judged: Sequence[CriterionScorer], progress: Progress) -> None:
    """A project's transcripts are stored in turn, so none can still appear below the last."""
    last = state.project.transcripts.aggregate(last=Max("pk", default=0))["last"]
    new = production(state.project).filter(pk__gt=state.horizon, pk__lte=last)
    _enter(state.project, new, judged, progress, again=False)
    state.horizon = last


def take_in_again(project: Project, judged: Sequence[CriterionScorer], is_new: bool, progress: Progress) -> None:
    """For other scorers than before. Lots that are drawn stand, unless the judge `is_new`."""
    recent = Arrival.objects.filter(project=project, transcript__time__gte=judged_from(project))
    undrawn = recent.filter(Q() if is_new else Q(day=None)).values("transcript")
    _enter(project, project.transcripts.filter(pk__in=undrawn), judged, progress, again=True)
    _update(recent, due=timezone.now(), tries=0)


def _enter(
    project: Project, among: QuerySet[Transcript], judged: Sequence[CriterionScorer], progress: Progress, *, again: bool
) -> None:
    """One that needs a judge starts with no chance, and gets it with all the others of its day."""
    pacer, total, shared = Pacer(), among.count(), {"project_id": project.pk, "due": timezone.now()}
    for_a_judge = {"day": today_in(project), "chance": 0, "left_out": True}
    for number, page in enumerate(pages(among, "id", size=BATCH)):
        progress(number * BATCH, total, "Taking conversations in")
        pks = [pk for (pk,) in page]
        ours, earlier = Transcript.objects.filter(Among("pk", pks)), Arrival.objects.filter(Among("transcript", pks))
        calls = calls_needed(project, judged, ours.filter(time__gte=judged_from(project)))
        with pacer.transaction():
            lock_project(project.pk)  # Or one might be deleted meanwhile.
            if again:
                earlier.delete()
            new = sorted({*ours.values_list("pk", flat=True)}.difference(earlier.values_list("transcript", flat=True)))
            insert_rows(Arrival, ["transcript_id"], ([pk] for pk in new if not calls[pk]), **shared)
            paid = ((pk, calls[pk]) for pk in new if calls[pk])
            insert_rows(Arrival, ["transcript_id", "calls"], paid, **shared, **for_a_judge)


def held_back(project: Project) -> QuerySet[Arrival]:
    """Those that are left out only for now, since today's fit under the cap."""
    watch, rows = watch_of(project), Arrival.objects.filter(project=project, day=today_in(project))
    return rows.filter(left_out=True) if watch.scoring and _calls(rows) <= watch.daily_cap else rows.none()


def draw_lots(project: Project, cap: int, looked: datetime | None) -> None:
    """Raises chances as far as the cap allows. Unless it `looked` lately, nobody may be back today to use any calls."""
    now, today, rows = timezone.now(), today_in(project), Arrival.objects.filter(project=project)
    # One that came just before midnight, or as a worker died, has had no chance yet.
    _update(waiting(project).filter(chance=0, day__lt=today), day=today)
    # What the last day held back and could have afforded is made up now.
    last = rows.filter(day__lt=today).aggregate(last=Max("day"))["last"]
    if last and _calls(rows.filter(day=last)) <= cap:
        _raise(rows.filter(day=last), 1)
    by_chance = dict(rows.filter(day=today).values_list("chance").annotate(Sum("calls")))
    if min(by_chance, default=1) == 1:
        return
    came = [
        rows.filter(day=today, transcript__created__gt=end - HOUR, transcript__created__lte=end)
        for end in (now - HOUR, now)
    ]
    chance = chance_now(
        by_chance,
        cap=cap,
        left=cap - calls_today(project) - _calls(waiting(project).filter(left_out=False)),
        two_hours=list(map(_calls, came)),
        yesterday=_calls(rows.filter(day=today - DAY)),
        hours_left=(midnight(project, today + DAY) - now) / HOUR if looked and now - looked < LATELY else 0,
    )
    _raise(rows.filter(day=today), chance)


def _raise(rows: QuerySet[Arrival], chance: float) -> None:
    now, behind = timezone.now(), rows.filter(chance__lt=chance).alias(lot=F("transcript__position") % LOTS)
    _update(behind.filter(left_out=True, lot__lt=chance * LOTS), chance=chance, left_out=False, due=now, tries=0)
    _update(behind, chance=chance)


def _calls(rows: QuerySet[Arrival]) -> int:
    return rows.aggregate(all=Sum("calls", default=0))["all"]


def _update(rows: QuerySet[Arrival], **values: object) -> None:
    pacer = Pacer()
    for pks in batches(list(rows.values_list("pk", flat=True)), BATCH):
        with pacer.transaction():
            Arrival.objects.filter(Among("pk", pks)).update(**values)
