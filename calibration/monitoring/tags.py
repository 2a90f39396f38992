"""The latest week, for other rooms' pages."""

from typing import Any

from django import template

from annotate.accounts.models import Project
from calibration.alerts.raising import open_alerts
from calibration.monitoring.access import WEEK, monday_of, unwatched
from calibration.monitoring.summary import summaries

register = template.Library()


@register.inclusion_tag("monitoring/latest.html")
def latest_week(project: Project, links: bool = True) -> dict[str, Any]:
    """Nothing until production is watched."""
    if not (latest := summaries(project)):
        return {}
    return {
        "project": project,
        "links": links,
        "summaries": latest,
        "is_old": latest[0].week.start < monday_of(project) - WEEK,
        "unwatched": unwatched(project),
        "alerts": open_alerts(project).count(),
    }
