"""Raising an alert once, and acknowledging it."""

from datetime import date, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.words import counted
from calibration.alerts.models import Alert, Delivery, Destination

# After an alert of hits, later ones are gathered into the next for this long: less once someone has answered it.
QUIET, QUIET_ONCE_ACKNOWLEDGED = timedelta(days=1), timedelta(hours=1)
# From a week's Monday, for how long it is news. Raters may be weeks behind with a review.
NEWS, NEWS_OF_A_REVIEW = timedelta(weeks=3), timedelta(weeks=8)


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
    alert = Alert.objects.create(**subject, detail=detail[:300], hits=hits)
    is_of_review = kind in (Alert.Kind.OVER_TOLERANCE, Alert.Kind.THRESHOLD_BROKEN)
    if timezone.localdate() < week + (NEWS_OF_A_REVIEW if is_of_review else NEWS):
        address(alert)
    return alert


def address(alert: Alert) -> None:
    destinations = Destination.objects.filter(project=alert.project_id)
    Delivery.objects.bulk_create(Delivery(alert=alert, destination=each) for each in destinations)


def open_alerts(project: Project) -> QuerySet[Alert]:
    return Alert.objects.filter(project=project, acknowledged=None).order_by("pk")


@transaction.atomic
def acknowledge(project: Project, pks: list[int], by: User) -> int:
    """Counts those that were still open."""
    count = open_alerts(project).filter(pk__in=pks).update(acknowledged=timezone.now(), acknowledged_by=by.username)
    if count:
        record(project, by, "alert.acknowledge", f"Acknowledged {counted(count, 'alert')}")
    return count
