"""The Queue page's form for drawing so many conversations. It lives here because it names the project's metrics."""

from typing import Any

from django import forms, template
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.ratings.draws import MAX_SIZE
from annotate.ratings.views.queue import say
from annotate.refusals import Refusal
from calibration.reports import drawing
from calibration.reports.views.report import cleaned

register = template.Library()


class DrawSizeForm(forms.Form):
    size = forms.IntegerField(label="How many", min_value=1, max_value=MAX_SIZE)
    by_score = forms.CharField(label="Drawn", required=False, strip=False)


@register.inclusion_tag("reports/draw.html", takes_context=True)
def draw_form(context: template.Context) -> dict[Any, Any]:
    return {**context.flatten(), "metrics": drawing.scored_metrics(context["project"])}


@project_view(Role.LEAD, "POST")
def draw(request: HttpRequest, member: Membership) -> HttpResponse:
    try:
        asked = cleaned(DrawSizeForm(request.POST))
        queued = drawing.draw(member.project, member.user, asked["size"], asked["by_score"] or None)
        say(request, queued, changed=queued.new)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("ratings:queue", member.project.slug)
