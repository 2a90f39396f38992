"""The latest week, for other rooms' pages."""

from typing import Any

from django import template

from annotate.accounts.models import Project
from calibration.alerts.raising import open_alerts
from calibration.monitoring.access import unwatched
from calibration.monitoring.summary import Summary, gaps, over_unwatched, summaries

register = template.Library()


@register.inclusion_tag("monitoring/latest.html")
def latest_week(project: Project, links: bool = True, latest: list[Summary] | None = None) -> dict[str, Any]:
    """Nothing until production is watched. A page that has the `latest` summaries passes them."""
    latest = summaries(project) if latest is None else latest
    return {
        "project": project,
        "links": links,
        "summaries": latest,
        "gaps": gaps(project, latest),
        "over": over_unwatched(project, latest),
        "unwatched": unwatched(project),
        "alerts": open_alerts(project).count(),
    }
