"""The pages for the sealed share."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.words import counted
from annotate.refusals import Conflict
from calibration.reports.forms import SealForm
from calibration.reports.models import Seal
from calibration.reports.sealing import lift_seal, open_sealed, sealed_transcripts, set_seal, share_of, standing_seal


@replaceable("seal")
def _stands(project: Project) -> str:
    seal = standing_seal(project)
    return f"{seal}, since {seal.created}." if seal else "Nothing is sealed."


@project_view(Role.LEAD, "GET", "POST")
def seal(request: HttpRequest, member: Membership) -> HttpResponse:
    form = SealForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            messages.success(request, _sealed(set_seal(member.project, form.cleaned_data["percent"], member.user)))
        except Conflict:
            messages.error(request, "A share had been sealed already, so nothing was changed.")
        return redirect("reports:seal", member.project.slug)
    context = {"form": form, "seal": standing_seal(member.project)}
    return render(request, "reports/seal.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "POST")
def lift(request: HttpRequest, member: Membership) -> HttpResponse:
    if lift_seal(member.project, member.user):
        messages.success(request, "The seal is lifted.")
    else:
        messages.info(request, "The seal had been lifted already.")
    return redirect("reports:seal", member.project.slug)


@project_view(Role.LEAD, "POST")
def open_one(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    open_sealed(get_object_or_404(member.project.transcripts, pk=pk), member.user)
    return redirect("studies:transcript", member.project.slug, pk)


def _sealed(seal: Seal) -> str:
    sealed = sealed_transcripts(seal.project).count()
    seen = share_of(seal).count() - sealed
    return f"Sealed {counted(sealed, 'conversation')} so far." + (
        f" Of the share, {seen:,} had been rated with scores in view, and cannot be sealed." if seen else ""
    )
