"""Raising an alert once, and acknowledging it."""

from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.words import counted
from annotate.ratings.models import Flag
from calibration.alerts.models import Alert, Delivery, Destination

# After an alert of hits, later ones are gathered into the next for this long: less once someone has answered it.
QUIET, QUIET_ONCE_ACKNOWLEDGED = timedelta(days=1), timedelta(hours=1)
OPEN = Q(acknowledged=None, lapsed=False, flag__resolved=None)


@transaction.atomic
def raise_alert(
    project: Project, kind: str, criterion: str, week: date, detail: str = "", hits: int = 0
) -> Alert | None:
    """Call it as often as the condition holds. It gives None when this has been told, or is being gathered.

    `hits` counts all of the week's so far. `detail` leaves the server, so it holds figures and nobody's text.
    """
    lock_project(project.pk)
    subject = {"project": project, "kind": Alert.Kind(kind), "criterion": criterion, "week": week}
    if last := Alert.objects.filter(**subject).order_by("pk").last():
        quiet = QUIET_ONCE_ACKNOWLEDGED if last.acknowledged else QUIET
        if hits <= last.hits or timezone.now() < last.created + quiet:
            return None
    return _raise(Alert(**subject, detail=detail[:300], hits=hits))


@transaction.atomic
def tell_of_flag(instance: Flag, created: bool, **signal: Any) -> None:
    """Each urgent flag is told by itself, since a person may be in danger."""
    if created and instance.urgent:
        day = timezone.localdate(timezone=ZoneInfo(instance.project.time_zone))
        monday, detail = day - timedelta(days=day.weekday()), "A real person may be in danger. Please read it now."
        _raise(Alert(project=instance.project, kind=Alert.Kind.URGENT_FLAG, week=monday, flag=instance, detail=detail))


def _raise(alert: Alert) -> Alert:
    alert.save()
    if not alert.is_old:
        destinations = Destination.objects.filter(project=alert.project_id)
        Delivery.objects.bulk_create(Delivery(alert=alert, destination=each) for each in destinations)
    return alert


def alerts_of(project: Project) -> QuerySet[Alert]:
    rows = Alert.objects.filter(project=project).select_related("project").order_by("pk")
    return rows.annotate(is_open=OPEN)


def open_alerts(project: Project) -> QuerySet[Alert]:
    return alerts_of(project).filter(OPEN)


@transaction.atomic
def acknowledge(project: Project, alerts: QuerySet[Alert], by: User) -> int:
    """Counts those that were still open."""
    waiting = Alert.objects.filter(pk__in=alerts.values("pk"), acknowledged=None)
    if count := waiting.update(acknowledged=timezone.now(), acknowledged_by=by.username):
        record(project, by, "alert.acknowledge", f"Acknowledged {counted(count, 'alert')}")
    return count
