from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.jobs.blobs import read_blob
from calibration.learning.extras import installed
from calibration.learning.tables import quality_rows
from calibration.training import tasks
from calibration.training.access import known_to, models_of
from calibration.training.actions.store import add_to_rubric, criteria_using, delete_model
from calibration.training.forms import TrainingForm, criteria_of
from calibration.training.uploads import store_upload


@project_view(Role.LEAD, "GET", "POST")
def models(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = TrainingForm(project, *([request.POST, request.FILES] if request.method == "POST" else []))
    if form.is_valid():
        chosen = form.cleaned_data
        upload = store_upload(project, chosen.pop("file"))
        return redirect(
            tasks.train.start(project, member.user, title=f"Train {chosen['name']}", upload=upload, **chosen)
        )
    context = {"form": form, "models": models_of(project), "installed": installed("models")}
    return render(request, "training/models.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def model(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    found = get_object_or_404(models_of(member.project), pk=pk)
    using = criteria_using(found)
    headings, *rows = quality_rows(found.manifest["quality"])
    context = {
        "model": found,
        "conversations": known_to(member.project, found).count(),
        "headings": headings,
        "rows": rows,
        "using": using,
        "criteria": [each.id for each in criteria_of(member.project) if each.id not in using],
    }
    return render(request, "training/model.html", context)


@project_view(Role.LEAD)
def download(request: HttpRequest, member: Membership, pk: int) -> StreamingHttpResponse:
    found = get_object_or_404(models_of(member.project), pk=pk)
    headers = {"Content-Disposition": content_disposition_header(True, f"{found.name}.zip")}
    return StreamingHttpResponse(read_blob(found.archive), content_type="application/zip", headers=headers)


@project_view(Role.LEAD, "POST")
def use(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    found, criterion = get_object_or_404(models_of(member.project), pk=pk), request.POST.get("criterion", "")
    add_to_rubric(found, criterion, member.user)
    messages.success(request, f"{found.name} is now a scorer of {criterion}. Score the transcripts, then calibrate.")
    return redirect("scores:metrics", member.project.slug)


@project_view(Role.LEAD, "POST")
def delete(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    found = get_object_or_404(models_of(member.project), pk=pk)
    delete_model(found, member.user)
    messages.success(request, f"Deleted {found.name}.")
    return redirect("training:models", member.project.slug)
