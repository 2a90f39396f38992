"""The latest week, for other rooms' pages."""

from typing import Any

from django import template

from annotate.accounts.models import Project
from calibration.monitoring.models import Week

register = template.Library()


@register.inclusion_tag("monitoring/latest.html")
def latest_week(project: Project, links: bool = True) -> dict[str, Any]:
    """Nothing until production is watched."""
    return {"project": project, "links": links, "weeks": Week.objects.none()}
