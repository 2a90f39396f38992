"""Bringing the weeks up to date, each minute."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.urls import reverse

from annotate.accounts.models import Project
from annotate.jobs.schedule import scheduled
from annotate.jobs.work import JobOutcome, Work
from calibration.alerts.models import Destination
from calibration.monitoring import scoring  # noqa: F401  # It has scheduled work of its own.
from calibration.monitoring.access import watch_of
from calibration.monitoring.models import Watch
from calibration.monitoring.weekly import bring_up_to_date
from calibration.reports.models import Release

# For scores to follow their conversations. A team that scores for itself may do so once a night.
PATIENCE, PATIENCE_WITH_IMPORTS = timedelta(hours=1), timedelta(hours=26)


def watched_projects() -> QuerySet[Project]:
    """A study that has only been calibrated is not one."""
    signs = (Q(pk__in=model.objects.values("project")) for model in (Watch, Release, Destination))
    return Project.objects.filter(Q(*signs, _connector=Q.OR))


@scheduled("monitor.weeks", "Bringing the weeks up to date", watched_projects, every=60)
def keep_up(work: Work) -> JobOutcome:
    bring_up_to_date(work.project, work.progress, PATIENCE if watch_of(work.project).scoring else PATIENCE_WITH_IMPORTS)
    return {"summary": "The weeks are up to date.", "url": reverse("monitoring:weeks", args=[work.project.slug])}
