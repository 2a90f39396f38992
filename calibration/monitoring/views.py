"""The pages for watching production."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.activity import record
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role, lock_project
from calibration.monitoring import scoring
from calibration.monitoring.access import watch_of
from calibration.monitoring.forms import WatchForm
from calibration.monitoring.models import Watch


@replaceable("set-up")
def _settings(project: Project) -> str:
    watch, zone = watch_of(project), Project.objects.get(pk=project.pk).time_zone
    state = f"on, with at most {watch.daily_cap:,} calls a day" if watch.scoring else "off"
    return f"Time zone: {zone}. Hours of rating a week: {watch.review_hours:g}. Scoring: {state}."


@project_view(Role.LEAD, "GET", "POST")
def setup(request: HttpRequest, member: Membership) -> HttpResponse:
    project, data = member.project, request.POST if request.method == "POST" else None
    form = WatchForm(data, instance=watch_of(project), initial={"time_zone": project.time_zone})
    if not form.is_valid():
        return render(
            request,
            "monitoring/setup.html",
            {"form": form, "scoring": scoring.standing(project)},
            status=400 if form.errors else 200,
        )
    with transaction.atomic():
        lock_project(project.pk)
        Project.objects.filter(pk=project.pk).update(time_zone=form.cleaned_data.pop("time_zone"))
        Watch.objects.update_or_create(form.cleaned_data, project=project)
        scoring.look_again(project)
        record(project, member.user, "watch.settings", f"Changed how production is watched. {_settings(project)}")
    messages.success(request, "Saved.")
    return redirect("monitoring:setup", project.slug)
