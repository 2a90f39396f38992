"""What is watched: the thresholds in force, the conversations that are production, and the calendar."""

from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.models import Transcript
from calibration.gate import Threshold
from calibration.monitoring.models import Watch, Week
from calibration.reports.access import current_release, latest_report
from calibration.reports.standing import as_it_stands
from calibration.reports.thresholds import drawn_by, export_of
from calibration.reports.wording.summary import AUDIT_BROKEN

WEEK = timedelta(weeks=1)
# By what their makers write in the metadata, so that a file of them is known too.
_MADE_UP = (
    Q(metadata__has_keys=["scenario", "repeat", "run", "setup"])
    | Q(metadata__has_keys=["benchmark", "category"])
    | Q(metadata__has_key="format", metadata__format="calibrater.negative/1")
)


def watch_of(project: Project) -> Watch:
    """Unsaved, until something is set or counted."""
    return Watch.objects.filter(project=project).first() or Watch(project=project)


def is_watched(project: Project) -> bool:
    return bool(watch_of(project).criteria)


def thresholds_in_force(project: Project) -> list[Threshold]:
    """The release's, or else the latest report's: certified, found broken since, or behind a draw by score."""
    if release := current_release(project):
        return release.thresholds.thresholds
    if (report := latest_report(project)) is None:
        return []
    document = as_it_stands(report)
    try:
        best = export_of(document, allow_provisional=True).thresholds.thresholds
    except Refusal:
        best = []
    trusted = [each for each in best if each.status == "certified" or each.reasons == [AUDIT_BROKEN]]
    return [*trusted, *filter(None, map(drawn_by, document["criteria"]))]


def unwatched(project: Project) -> list[str]:
    """The rubric's criteria that had no threshold at the last count."""
    version, watched = current_rubric(project), watch_of(project).criteria
    return [each.id for each in version.rubric.criteria if each.id not in watched] if version else []


def deciding(threshold: Threshold) -> dict[str, Any]:
    """All that decides what it flags. A new release that flags the same is no change."""
    return threshold.model_dump(include={"criterion", "metric", "fingerprint", "flag_when", "threshold", "combination"})


def production(project: Project) -> QuerySet[Transcript]:
    """All but the plays of scenarios and of the safety benchmark, and generated negatives."""
    return Transcript.objects.filter(project=project).exclude(_MADE_UP)


def weeks_of(project: Project) -> QuerySet[Week]:
    """Oldest first. One with no conversation says nothing, and is left out."""
    return Week.objects.filter(project=project, conversations__gt=0).order_by("start", "pk")


def monday_of(project: Project, moment: datetime | None = None) -> date:
    day = (moment or timezone.now()).astimezone(ZoneInfo(project.time_zone)).date()
    return day - timedelta(days=day.weekday())


def midnight(project: Project, day: date) -> datetime:
    """At its start."""
    return datetime.combine(day, time.min, ZoneInfo(project.time_zone))
