"""The set-up page's section on how conversations come in."""

from typing import Any

from django import template
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from annotate.accounts.access import project_view
from annotate.accounts.activity import record
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role, User, lock_project
from calibration.intake import tallies
from calibration.intake.forms import IntakeForm
from calibration.intake.models import Intake, Span
from calibration.intake.retention import aged, end_endless_draw

register = template.Library()
_ENDED = "Raters now get only what is drawn for them, as on the Queue page. A draw with no end would keep everything."


def intake_settings(project: Project) -> dict[str, Any]:
    intake = Intake.objects.filter(project=project).first() or Intake()
    masks = Project.objects.get(pk=project.pk).masks
    return {"idle_minutes": intake.idle_seconds // 60, "masks": masks, "keep_days": intake.keep_days}


@replaceable("set-up of sending")
def _in_words(project: Project) -> str:
    idle, masks, days = intake_settings(project).values()
    kept = f"for {days:,} days" if days else "for good"
    return f"Minutes of silence: {idle:,}. Masking: {'on' if masks else 'off'}. Unrated conversations are kept {kept}."


@register.inclusion_tag("intake/setup.html", takes_context=True)
def intake_setup(context: template.Context, member: Membership) -> dict[str, Any]:
    project, settings = member.project, intake_settings(member.project)
    counts, remarks = tallies.recent(project)
    routes = {"otlp": "intake-api:traces", "api": "studies-api:transcripts"}
    return {
        "member": member,
        "project": project,
        "form": IntakeForm(initial=settings),
        "in_words": _in_words(project),
        "counts": counts,
        "remarks": remarks,
        "waiting": Span.objects.filter(project=project, size__gt=0).count(),
        "days": settings["keep_days"],
        "aged": settings["keep_days"] and aged(project, settings["keep_days"]).count(),
        **{
            name: context["request"].build_absolute_uri(reverse(to, args=[project.slug])) for name, to in routes.items()
        },
    }


@transaction.atomic
def change_intake(project: Project, by: User, idle_minutes: int, masks: bool, keep_days: int | None) -> str:
    """Returns what it did."""
    lock_project(project.pk)
    has_ended = keep_days and not intake_settings(project)["keep_days"] and end_endless_draw(project, by)
    Project.objects.filter(pk=project.pk).update(masks=masks)
    Intake.objects.update_or_create({"idle_seconds": 60 * idle_minutes, "keep_days": keep_days}, project=project)
    record(project, by, "intake.settings", f"Changed how conversations come in. {_in_words(project)}")
    return f"{_in_words(project)} {_ENDED if has_ended else ''}".strip()


@project_view(Role.ADMIN, "POST")
def save_settings(request: HttpRequest, member: Membership) -> HttpResponse:
    """An admin's, as deleting is."""
    project, form = member.project, IntakeForm(request.POST)
    if form.is_valid():
        messages.success(request, f"Saved. {change_intake(project, member.user, **form.cleaned_data)}")
    for name, errors in form.errors.items():
        messages.error(request, f"Nothing was saved. {form[name].label}: {errors[0]}")
    return redirect("monitoring:setup", project.slug)
