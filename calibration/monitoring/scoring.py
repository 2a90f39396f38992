"""Scoring conversations as they come, by the versions in force, within a daily cap on calls."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import accumulate
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import GreaterThan
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.schedule import run_now, scheduled
from annotate.jobs.work import Work
from annotate.kit.batches import batches
from annotate.kit.database import Among
from annotate.transcripts.models import Transcript
from calibration.monitoring import arrivals
from calibration.monitoring.access import midnight, thresholds_in_force, watch_of
from calibration.monitoring.models import Arrival, Scoring, Watch
from calibration.monitoring.released import released
from calibration.scorers.judge import FAILED
from calibration.scores.fan_out import SharedJob
from calibration.scores.models import JobShare, StoredScore
from calibration.scores.spending import JobBudget
from calibration.scores.tasks import ProjectScoring

SHARES_A_ROUND = 20  # Then it looks for newer conversations, which go first.
BETWEEN_LOOKS = timedelta(minutes=5)  # With nothing new, the release may still change, and the chances rise.
WAITS = [timedelta(minutes=each) for each in (1, 10, 60, 360)]  # After each failure of the judge but the last.
TRIES = len(WAITS) + 1
NO_CALLS = "Its metric needs a judge, and the daily cap allows no calls."


class DayBudget(JobBudget):
    """Counts each call for the project's day. A lowered cap, or turning scoring off, holds from the next call."""

    def _count(self) -> bool:
        state, today = Scoring.objects.filter(project=self.job.project_id), arrivals.today_in(self.job.project)
        state.exclude(day__gte=today).update(day=today, calls=0)
        cap = Watch.objects.filter(project=self.job.project_id, scoring=True).values("daily_cap")
        return bool(state.filter(calls__lt=Subquery(cap)).update(calls=F("calls") + 1))


class Round:
    """The scorers in force, in one worker."""

    def __init__(self, job: Job) -> None:
        self.project, self.cap = job.project, watch_of(job.project).daily_cap
        self.budget, thresholds = DayBudget(job, self.cap), thresholds_in_force(self.project)
        found = released(self.project, thresholds, self.budget)
        ready = [ProjectScoring(self.project, s, j.concurrency if j else 1, self.budget) for s, j in found.scorers]
        self.free = [each for each in ready if not each.scorers.judged]
        self.judges, self.problems = [each for each in ready if each.scorers.judged], found.problems
        self.judged = {fingerprint for each in self.judges for fingerprint in _judged_by(each)}
        if not self.cap:
            needing = [t.criterion for t in thresholds if self.judged & {part.fingerprint for part in t.parts}]
            self.judges, self.judged, self.problems = [], set(), self.problems | dict.fromkeys(needing, NO_CALLS)

    def take_in(self, work: Work) -> None:
        state = Scoring.objects.get_or_create(project=self.project)[0]
        versions = sorted({each for one in self.free + self.judges for each in one.scorers.fingerprints.values()})
        judged = list({(m.key, m.fingerprint): m for each in self.judges for m in each.scorers.judged}.values())
        if set(versions) - set(state.versions):
            arrivals.take_in_again(self.project, judged, bool(self.judged - set(state.judged)), work.progress)
        if versions:  # Until something can score them, they are left for the day when it can.
            arrivals.take_in_new(state, judged, work.progress)
        state.versions, state.judged = versions, sorted(self.judged | set(state.judged))
        looked, state.looked, state.problems = state.looked, timezone.now(), self.problems
        state.save(update_fields=["horizon", "looked", "versions", "judged", "problems"])
        if self.judges:
            arrivals.draw_lots(self.project, self.cap, looked)

    def plan(self) -> Iterable[list[int]]:
        size = 25 if self.judges else 500
        due = arrivals.waiting(self.project).filter(due__lte=timezone.now()).order_by("-due")
        return batches(list(due.values_list("transcript", flat=True)[: size * SHARES_A_ROUND]), size)

    def score(self, pks: list[int], tell: Callable[[int], None]) -> Counter[str]:
        """The try is counted first, so that a conversation which kills its worker cannot do so for ever."""
        ours = Arrival.objects.filter(Among("transcript", pks), due__isnull=False)
        ours.filter(tries__gte=TRIES).update(due=None)
        ours.update(tries=F("tries") + 1)
        waiting = list(ours.values_list("transcript", flat=True))
        for each in self.free:
            each.add_scores(waiting, tell)
        recent = ours.filter(calls__gt=0, left_out=False, transcript__time__gte=arrivals.judged_from(self.project))
        again = self._judge(list(recent), tell) if self.judges else []
        Arrival.objects.bulk_update(again, ["due", "tries"])
        ours.exclude(pk__in=[row.pk for row in again]).update(due=None)
        return Counter(conversations=len(pks))

    def _judge(self, rows: list[Arrival], tell: Callable[[int], None]) -> list[Arrival]:
        """Returns those that go on waiting: for tomorrow's calls, or for the judge to recover."""
        if not rows:
            return []
        left = self.cap - arrivals.calls_today(self.project)
        needs = accumulate((row.calls for row in rows), initial=0)
        begun = {row.transcript_id for row, before in zip(rows, needs, strict=False) if before < left}
        for each in self.judges:
            each.add_scores(list(begun), tell)
        gaps = StoredScore.objects.filter(transcript__in=begun, current=True, value=None, reason__startswith=FAILED)
        failed = set(gaps.filter(metric__fingerprint__in=self.judged).values_list("transcript", flat=True))
        again = [row for row in rows if row.transcript_id in failed or row.transcript_id not in begun]
        for row in again:
            if self.budget.ran_out or row.transcript_id not in begun:
                row.due, row.tries = (
                    midnight(self.project, arrivals.today_in(self.project) + arrivals.DAY),
                    row.tries - 1,
                )
            else:
                row.due = timezone.now() + WAITS[row.tries - 1] if row.tries < TRIES else None
        return again


def _judged_by(scoring: ProjectScoring) -> list[str]:
    judged, composites = scoring.scorers.judged, scoring.scorers.composites
    joined = [each.fingerprint for each in composites if any(part in judged for part in each.parts)]
    return [each.fingerprint for each in judged] + joined


def _with_work() -> QuerySet[Project]:
    now, its = timezone.now(), {"project": OuterRef("project")}
    last = Transcript.objects.filter(**its).order_by("-pk").values("pk")[:1]
    idle = Scoring.objects.filter(
        Q(versions=[]) | ~Q(GreaterThan(Subquery(last), F("horizon"))),
        ~Exists(Arrival.objects.filter(**its, due__lte=now)),
        looked__gt=now - BETWEEN_LOOKS,
    )
    watched = Watch.objects.filter(Exists(last), scoring=True).exclude(Exists(idle.filter(**its)))
    return Project.objects.filter(pk__in=watched.values("project"))


@scheduled("monitor.score", "Scoring conversations as they come", _with_work, lane=Lane.LONG)
def score_arrivals(work: Work) -> None:
    shared_job, shares = SharedJob.join(work, "Scoring"), JobShare.objects.filter(job=work.job)
    while watch_of(work.project).scoring:
        scoring = Round(work.job)
        scoring.take_in(work)
        shared_job.lead(scoring.plan, scoring.score, help_score)
        if shares.delete()[0] < SHARES_A_ROUND:
            break
    work.project.jobs.filter(kind=help_score.name).exclude(state=Job.State.RUNNING).delete()


@job_kind("monitor.help", "Helping to score", Lane.LONG)
def help_score(work: Work) -> None:
    shared_job = SharedJob.join(work, "Scoring")
    if shared_job.main.unfinished:
        shared_job.take_shares(Round(shared_job.main).score)


def catch_up(project: Project) -> None:
    look_again(project)
    run_now(score_arrivals.name, project)


def look_again(project: Project) -> None:
    """After the cap has changed, so that nothing waits for tomorrow's calls which it need not."""
    due = timezone.now() - BETWEEN_LOOKS
    Scoring.objects.filter(project=project, looked__gt=due).update(looked=due)
    arrivals.waiting(project).filter(due__gt=timezone.now(), tries=0).update(due=timezone.now())


def problems(project: Project) -> dict[str, str]:
    state = Scoring.objects.filter(project=project).first()
    return state.problems if state and watch_of(project).scoring else {}


def standing(project: Project) -> dict[str, Any]:
    """For monitoring/scoring.html."""
    today = Arrival.objects.filter(project=project, day=arrivals.today_in(project))
    held = arrivals.held_back(project)
    return {
        "watch": watch_of(project),
        "has_thresholds": bool(thresholds_in_force(project)),
        "calls": arrivals.calls_today(project),
        "waiting": arrivals.waiting(project).count() + held.filter(due=None).count(),
        "held_back": held.count(),
        "judgeable": today.count(),
        "left_out": today.filter(left_out=True).count() - held.count(),
        "problems": problems(project),
    }
