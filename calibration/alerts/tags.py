from typing import Any

from django import template
from django.conf import settings

from annotate.accounts.models import Membership
from calibration.alerts.destinations import NO_MAIL, destinations_of

register = template.Library()


@register.inclusion_tag("alerts/destinations.html")
def alert_destinations(member: Membership) -> dict[str, Any]:
    """The set-up page's section."""
    rows = [
        (each, each.deliveries.filter(tries__gt=0).order_by("pk").last()) for each in destinations_of(member.project)
    ]
    return {"project": member.project, "rows": rows, "no_mail": "" if settings.EMAIL_HOST else NO_MAIL}
