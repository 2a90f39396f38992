"""Lets other rooms' pages name a judge's version, without importing this app."""

from django import template

from annotate.accounts.models import Project
from calibration.judges.models import JudgeVersion
from calibration.judges.versions import versions_of
from calibration.scores.models import MetricVersion

register = template.Library()


@register.simple_tag
def judge_version(project: Project, name: str, fingerprint: str, criterion: str) -> JudgeVersion | None:
    """The version that gave a metric's scores on a criterion, if one did."""
    metric = MetricVersion.objects.filter(project=project, name=name, fingerprint=fingerprint).first()
    return (
        versions_of(project, criterion).filter(recipe__in=metric.recipes).last() if metric and metric.recipes else None
    )
