"""Setting conversations aside for learning, and opening those that are kept for certifying."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.refusals import Refusal
from calibration.reports.sealing import lift_seal, open_sealed, standing_seal


@replaceable("hidden share")
def _stands(project: Project) -> str:
    seal = standing_seal(project)
    return f"Conversations are kept for certifying, since {seal.created}." if seal else "Nothing is kept back."


@project_view(Role.LEAD, "POST")
def set_aside(request: HttpRequest, member: Membership) -> HttpResponse:
    from calibration.reports import learning_set, outlook  # They load SciPy.

    try:
        found = learning_set.set_aside(member.project, request.POST.get("criterion", "")[:100], member.user)
        messages.success(request, outlook.for_outside_work(found))
    except Refusal as error:
        messages.error(request, str(error))
    return redirect("scores:metrics", member.project.slug)


@project_view(Role.LEAD, "POST")
def lift(request: HttpRequest, member: Membership) -> HttpResponse:
    if lift_seal(member.project, member.user):
        messages.success(request, "The conversations that were kept for certifying are now open.")
    else:
        messages.info(request, "They had been opened already.")
    return redirect("studies:transcripts", member.project.slug)


@project_view(Role.LEAD, "POST")
def open_one(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    open_sealed(get_object_or_404(member.project.transcripts, pk=pk), member.user)
    return redirect("studies:transcript", member.project.slug, pk)
