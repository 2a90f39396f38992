"""Production: its weeks, what is flagged, alerts, and the settings for it all."""

from datetime import date
from typing import Any

from django.db.models import Q
from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from annotate.accounts.api import ProjectAPIView
from annotate.accounts.models import Membership, Role
from annotate.accounts.navigation import address_of
from annotate.jobs.models import Job
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from calibration.alerts import destinations, raising
from calibration.alerts.models import Alert, Delivery, Destination
from calibration.alerts.tasks import send_test
from calibration.api.routing import SHAPES, Done, Json, Rows, cleaned, route, shape
from calibration.intake.forms import IntakeForm
from calibration.intake.views import change_intake, intake_settings
from calibration.monitoring import inbox
from calibration.monitoring.access import weeks_of
from calibration.monitoring.forms import WatchForm
from calibration.monitoring.models import Watched
from calibration.monitoring.summary import document
from calibration.monitoring.tasks import keep_up
from calibration.monitoring.views import change_watch
from calibration.monitoring.weekly import accept_level
from calibration.reports.sealing import learning_transcripts, left_out_of_exports, sealed_transcripts

shape(Delivery, "destination tries due sent failure")
shape(Destination, "id name")
shape(
    Alert,
    "id kind criterion week detail created acknowledged acknowledged_by",
    open=serializers.BooleanField(source="is_open"),
    deliveries=SHAPES[Delivery](many=True),
)
shape(
    Watched,
    "turn severity done",
    conversation_id="transcript.key",
    criterion="week.criterion",
    time=serializers.DateTimeField(source="transcript.time"),
    week=serializers.DateField(source="week.start"),
)


@route("GET watch")
def get_watch_settings(member: Membership) -> Json:
    """How production is watched."""
    return dict(WatchForm(None, member.project).initial)


@route("PATCH watch", WatchForm)
def change_watch_settings(member: Membership, **sent: Any) -> Json:
    """Change the settings that are given."""
    given = cleaned(WatchForm(sent, member.project))
    change_watch(member.project, member.user, **given)
    return given


@route("GET intake")
def get_intake_settings(member: Membership) -> Json:
    """How conversations come in, and how long they are kept."""
    return intake_settings(member.project)


@route("PATCH intake", IntakeForm, role=Role.ADMIN)
def change_intake_settings(member: Membership, **sent: Any) -> Json:
    """Change the settings that are given."""
    given = cleaned(IntakeForm(sent, initial=intake_settings(member.project)))
    change_intake(member.project, member.user, **given)
    return given


@route("GET weeks")
def list_weeks(member: Membership) -> Json:
    """What `calibrater monitor --json` prints, as of the last count. A watched project is counted each minute."""
    return document(member.project)


@route("POST weeks")
def count_weeks(member: Membership) -> Job:
    """Count them now."""
    return keep_up.start(member.project, member.user)


@route("POST weeks/accept")
def accept_week(member: Membership, criterion: str, week: date, accepted: bool = True) -> Job:
    """Take the week that starts on that Monday as the usual level, or no longer, and count again."""
    accept_level(get_object_or_404(weeks_of(member.project), criterion=criterion, start=week), accepted, member.user)
    return count_weeks(member)


@route("GET flags", reveals="scores")
def list_flags(
    member: Membership, view: ProjectAPIView, criterion: str = "", week: date | None = None, held: bool = False
) -> Rows[Watched]:
    """What the thresholds have flagged, once for each criterion. You can then no longer rate those blind.

    `week` is a Monday, and turn 0 the conversation. `held` lists those that raters are about to read, or that are kept
    for certifying, which are otherwise left out.
    """
    project, wanted = member.project, {name: it for name, it in [("criterion", criterion), ("start", week)] if it}
    if not (weeks := weeks_of(project).filter(**wanted)).exists() and wanted:
        raise NotFound("No such criterion or week has been counted. A week goes by its Monday, and GET weeks has all.")
    rows = inbox.flagged(project).filter(week__in=weeks, studied=False)
    rows, held_back = rows.exclude(transcript__in=left_out_of_exports(project)), inbox.held_back(project)
    if not held and (count := rows.filter(held_back).count()):
        view.headers["Calibrater-Warning"] = f"Flags held back, to keep ratings blind: {count:,}. held=true lists them."
    return rows.filter(held_back if held else ~held_back)


@route("PATCH flags")
def mark_flags(member: Membership, criterion: str, ids: list[str], done: bool) -> Done:
    """Take flagged conversations out of the inbox, or put them back."""
    return Done(_flags(member, criterion, ids).exclude(done=done).update(done=done))


@route("POST flags/learn")
def learn_from_flag(member: Membership, criterion: str, conversation_id: str) -> Done:
    """Have it rated, and set it aside for its judge to learn from."""
    is_new = not learning_transcripts(member.project, criterion).filter(key=conversation_id).exists()
    return Done(is_new, inbox.learn_from(_flags(member, criterion, [conversation_id])[0], member.user))


@route("GET flags/scenario")
def draft_scenario(member: Membership, criterion: str, conversation_id: str) -> Json:
    """A masked draft of a scenario that replays it. Read it before you add it to a set, which outlasts it."""
    rows = _flags(member, criterion, [conversation_id]).exclude(transcript__in=sealed_transcripts(member.project))
    record_opened(member.user, [(flag := get_object_or_404(rows[:1])).transcript_id])
    return inbox.as_scenario(flag).model_dump(mode="json", exclude_defaults=True)


def _flags(member: Membership, criterion: str, ids: list[str]) -> Rows[Watched]:
    rows = inbox.flagged(member.project).filter(week__criterion=criterion, transcript__key__in=ids)
    if unflagged := set(ids) - set(rows.values_list("transcript__key", flat=True)):
        raise Refusal(f"Nothing was done, because {min(unflagged)[:200]!r} is not flagged on that criterion.")
    return rows


@route("GET alerts")
def list_alerts(member: Membership, open: bool | None = None) -> Rows[Alert]:
    """The project's alerts, oldest first."""
    rows = raising.alerts_of(member.project).prefetch_related("deliveries")
    return rows if open is None else rows.filter(Q(is_open=open))


@route("POST alerts/<int:pk>/acknowledge")
def acknowledge_alert(member: Membership, pk: int) -> Alert:
    """Say that an alert has been seen. The first to say so stays on record."""
    raising.acknowledge(member.project, raising.open_alerts(member.project).filter(pk=pk), member.user)
    return get_object_or_404(list_alerts(member), pk=pk)


@route("GET alert-destinations")
def list_alert_destinations(member: Membership) -> Rows[Destination]:
    """Where alerts go."""
    return destinations.destinations_of(member.project)


@route("POST alert-destinations", status=201)
def add_alert_destination(member: Membership, request: Request, address: str) -> Json:
    """Have new alerts sent by e-mail or to a webhook. Gives its `id`, and once, the `secret` that signs a webhook."""
    server = address_of(request, "accounts:home")[:-1]
    added, secret = destinations.add_destination(member.project, address, server, member.user)
    return {**SHAPES[Destination](added).data} | ({"secret": secret} if secret else {})


@route("DELETE alert-destinations/<int:pk>")
def remove_alert_destination(member: Membership, pk: int) -> None:
    """Stop sending alerts there."""
    if not destinations.remove_destination(member.project, pk, member.user):
        raise NotFound("There is no such destination.")


@route("POST alert-destinations/<int:pk>/try")
def try_alert_destination(member: Membership, pk: int) -> Job:
    """Send it a test."""
    found = get_object_or_404(list_alert_destinations(member), pk=pk)
    return send_test.start(member.project, member.user, destination=found.pk)
