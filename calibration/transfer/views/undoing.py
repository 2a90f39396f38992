"""Removing a metric and undoing an import, each after a page that says what would go."""

from collections.abc import Callable

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.jobs.models import Job
from calibration.scores.models import MetricVersion
from calibration.transfer import undo
from calibration.transfer.imports.record import imports_of


@project_view(Role.LEAD)
def past_imports(request: HttpRequest, member: Membership) -> HttpResponse:
    page = Paginator(imports_of(member.project).select_related("by"), 50).get_page(request.GET.get("page"))
    return render(request, "transfer/past_imports.html", {"page": page})


@project_view(Role.LEAD, "GET", "HEAD", "POST")
def undo_import(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    undoing = undo.Undoing(get_object_or_404(imports_of(member.project), pk=pk))
    back = reverse("studies:past_imports", args=[member.project.slug])
    return _confirm(request, undoing, back, lambda: undo.undo_import.start(member.project, member.user, record=pk))


@project_view(Role.LEAD, "GET", "HEAD", "POST")
def remove_metric(request: HttpRequest, member: Membership, metric_id: int) -> HttpResponse:
    project = member.project
    name = get_object_or_404(MetricVersion, project=project, pk=metric_id).name
    removal, back = undo.MetricRemoval(project, name), reverse("scores:metrics", args=[project.slug])
    return _confirm(request, removal, back, lambda: undo.remove_metric.start(project, member.user, name=name))


def _confirm(
    request: HttpRequest, removal: undo.MetricRemoval | undo.Undoing, back: str, start: Callable[[], Job]
) -> HttpResponse:
    obstacle = removal.obstacle()
    effects = [] if obstacle else removal.effects()
    if request.method != "POST":
        context = {"question": removal.question, "obstacle": obstacle, "effects": effects, "back": back}
        return render(request, "transfer/take_back.html", context)
    if obstacle or request.POST.getlist("effect") != effects:
        messages.error(request, "Nothing was taken out, since things have changed. This is how they stand now.")
        return redirect(request.path)
    return redirect(start())
