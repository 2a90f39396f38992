"""Delivering alerts, and trying a destination."""

import secrets
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.actions import job_kind
from annotate.jobs.schedule import scheduled
from annotate.jobs.work import JobOutcome, Work
from annotate.refusals import Refusal
from calibration.alerts.destinations import destinations_of
from calibration.alerts.models import Alert, Delivery
from calibration.alerts.sending import Notice, send

# After each try but the last, which comes about two days after the first.
WAITS = [timedelta(minutes=each) for each in (0.25, 1, 5, 30, 120, 360, 720, 1440)]


def _due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due__lte=timezone.now())


def _with_deliveries() -> QuerySet[Project]:
    return Project.objects.filter(pk__in=_due().values("destination__project"))


@scheduled("alerts.send", "Sending alerts", _with_deliveries, urgent=True)
def send_alerts(work: Work) -> None:
    """Urgent flags go first, and a destination that fails keeps the others waiting only once."""
    failing: set[int] = set()
    order = Q(alert__kind=Alert.Kind.URGENT_FLAG)
    ours = _due().filter(destination__project=work.project).select_related("alert", "destination__project")
    while delivery := ours.exclude(destination__in=failing).annotate(first=order).order_by("-first", "pk").first():
        if not _try(delivery):
            failing.add(delivery.destination_id)


def _try(delivery: Delivery) -> bool:
    """The try is counted first, so that it is made by one worker, and made again if that one dies."""
    row, alert = Delivery.objects.filter(pk=delivery.pk), delivery.alert
    again = timezone.now() + WAITS[delivery.tries] if delivery.tries < len(WAITS) else None
    if not row.filter(tries=delivery.tries).update(tries=F("tries") + 1, due=again):
        return True
    week = alert.week.isoformat()
    data = {"id": alert.pk, "kind": alert.kind, "criterion": alert.criterion or None, "week": week}
    detail = f"Week of {week}. {alert.detail}".strip() if alert.criterion else alert.detail
    try:
        send(
            Notice(delivery.key, alert.kind, str(alert), detail, alert.path, alert.created, data), delivery.destination
        )
    except Refusal as refusal:
        row.update(failure=str(refusal)[:300])
        return False
    row.update(sent=timezone.now(), due=None, failure="")
    return True


@job_kind("alerts.try", "Sending a test alert")
def send_test(work: Work) -> JobOutcome:
    if (destination := destinations_of(work.project).filter(pk=work.arguments["destination"]).first()) is None:
        raise Refusal("That destination has been removed.")
    path = reverse("alerts:list", args=[work.project.slug])
    send(
        Notice(secrets.token_hex(16), "test", "This is a test", "Alerts will come here.", path, timezone.now()),
        destination,
    )
    return {"summary": f"A test was sent to {destination}."}
