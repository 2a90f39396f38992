"""Starting a project from one file: a study, or an archive."""

from pathlib import Path
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotate.accounts.access import may_create_projects, memberships, project_view, user_of
from annotate.accounts.members import free_slug
from annotate.accounts.models import Membership, Project, Role
from annotate.files.spelling import storable
from annotate.jobs.actions import clear_deleted
from annotate.jobs.blobs import store_upload
from annotate.jobs.models import Job
from calibration.transfer import tasks
from calibration.transfer.archive import import_uploaded_archive, is_archive
from calibration.transfer.drafts import discard_draft, open_draft
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.models import Upload


class StartForm(forms.Form):
    file = forms.FileField(max_length=255)
    name = forms.CharField(max_length=200, required=False)


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: HttpRequest) -> HttpResponse:
    if not may_create_projects(user := user_of(request)):
        raise PermissionDenied("Only a lead or an admin can create a project.")
    form = StartForm(request.POST, request.FILES) if request.method == "POST" else StartForm()
    if not form.is_valid():
        return render(request, "transfer/start.html", {"form": form}, status=400 if form.errors else 200)
    file, named = form.cleaned_data["file"], form.cleaned_data["name"]
    name = named or storable(Path(file.name).name.partition(".")[0]).removesuffix("-archive")[:200] or "Study"
    if any(each.project.name == name for each in memberships(user)):
        form.add_error("name", f"You already have a project named {name}. Open it, or choose another name.")
        return render(request, "transfer/start.html", {"form": form}, status=400)
    for earlier in user.memberships.filter(project__draft=True, project__deleted=None, project__name=name):
        if not earlier.project.jobs.filter(state__in=Job.UNFINISHED).exists():
            discard_draft(earlier.project)
    draft = open_draft(free_slug(name), name, user)
    if is_archive(file.read(64)):
        fields: dict[str, Any] = {"name": named} if named else {}
        return redirect(import_uploaded_archive.start(draft, user, blob=store_upload(draft, file), fields=fields))
    file.seek(0)
    upload = tasks.receive(draft, file.name, file, options := ImportOptions(), user)
    tasks.start(tasks.preview_upload, upload, options, user)
    return redirect(upload)


@project_view(Role.LEAD, "GET", "HEAD", "POST", drafts=True, deleted=True)
def draft(request: HttpRequest, member: Membership) -> HttpResponse:
    """Leads back to where a hidden project stands, or discards what is left of it."""
    project = member.project
    if project.deleted:
        job = project.jobs.get(kind=Job.DELETION)
        if request.method != "POST" or job.state != Job.State.DONE:
            return redirect(job)
        clear_deleted(Project.objects.filter(pk=project.pk))
        return redirect("accounts:home")
    if not project.draft:
        messages.info(request, f"{project.name} has been made meanwhile.")
        return redirect("studies:overview", project.slug)
    if request.method == "POST":
        discard_draft(project)
        messages.success(request, f"Discarded {project.name}. Nothing of it is kept.")
        return redirect("accounts:home")
    if (
        place := Upload.objects.filter(project=project, blob__isnull=False).first()
        or project.jobs.filter(kind="archive").last()
    ):
        return redirect(place)
    messages.warning(request, f"The file of {project.name} is no longer kept. Send it again.")
    return redirect("accounts:home")
