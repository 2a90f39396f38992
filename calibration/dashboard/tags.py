"""The count of urgent flags, for every page."""

from typing import Any

from django import template

from annotate.accounts.models import Membership
from annotate.ratings.progress import open_flags

register = template.Library()


@register.inclusion_tag("dashboard/urgent_badge.html")
def urgent_flags(member: Membership) -> dict[str, Any]:
    """A badge for a lead, wherever they are, while a rater's urgent flag is open."""
    return {"count": open_flags(member.project).filter(urgent=True).count() if member.is_lead else 0}
