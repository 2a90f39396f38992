from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet

from annotate.accounts.models import Project
from annotate.jobs.models import Lane
from annotate.jobs.schedule import scheduled
from annotate.jobs.work import Work
from calibration.intake.closing import close_idle
from calibration.intake.models import Intake, Span, WaitingCall
from calibration.intake.retention import delete_aged


def _with_spans() -> QuerySet[Project]:
    unread = Span.objects.filter(project=OuterRef("pk"), read=False)
    return Project.objects.filter(Exists(unread) | Exists(WaitingCall.objects.filter(project=OuterRef("pk"))))


def _with_intake() -> QuerySet[Project]:
    return Project.objects.filter(pk__in=Intake.objects.values("project"))


@scheduled("intake.close", "Closing idle conversations", _with_spans)
def close(work: Work) -> None:
    close_idle(work.project, grace=timedelta(seconds=30), seconds=10)


@scheduled("intake.expire", "Deleting old unrated conversations", _with_intake, every=3600, lane=Lane.LONG)
def expire(work: Work) -> None:
    delete_aged(work.project, seconds=600)
