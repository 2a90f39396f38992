"""Lets the lead's report show the latest check, without importing this app."""

from typing import Any

from django import template

from annotate.accounts.models import Project
from calibration.experiments.store import checks_of
from calibration.experiments.wording import robustness_rows

register = template.Library()


@register.inclusion_tag("experiments/robustness_summary.html")
def latest_robustness(project: Project) -> dict[str, Any]:
    check = checks_of(project).first()
    return {"project": project, "check": check, "rows": robustness_rows(check.document) if check else []}
