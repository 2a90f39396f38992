"""The upload page, and an upload's preview."""

import time
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.files.documents import MAX_DOCUMENT_BYTES
from annotate.jobs.models import Job
from annotate.jobs.work import has_worker
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import read_rubric
from annotate.rubrics.versions import current_rubric, require_rubric
from annotate.rubrics.views import review_page
from calibration.transfer import tasks
from calibration.transfer.imports.findings import ImportFindings, ImportOptions
from calibration.transfer.imports.mappings import mapping_names, remove_mapping, save_mapping, saved_mapping
from calibration.transfer.models import Upload
from calibration.transfer.views.examples import answers_shown
from calibration.transfer.views.preview_form import PreviewForm
from calibration.transfer.views.remedies import fixed, steps_of, without_options
from calibration.transfer.views.study_form import StudyForm

SECONDS_TO_WAIT = 2  # A job that ends within this is never seen as one.


class UploadForm(forms.Form):
    kind = forms.ChoiceField(
        label="What does it hold?",
        widget=forms.RadioSelect,
        initial="transcripts",
        choices=[(kind, kind.capitalize()) for kind in ["transcripts", "ratings", "scores", "rubric"]],
    )
    file = forms.FileField(
        max_length=255, help_text="CSV, TSV, XLSX, Parquet, JSON, JSON Lines or text, gzipped or not. Up to 5 GB."
    )


@project_view(Role.LEAD, "GET", "HEAD", "POST")
def import_page(request: HttpRequest, member: Membership) -> HttpResponse:
    form = (
        UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm(initial=request.GET.dict())
    )
    if form.is_valid():
        try:
            return _receive(request, member, form)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    recent = Upload.objects.filter(project=member.project).select_related("by", "project", "job").defer("findings")
    context = {"form": form, "uploads": recent.order_by("-pk")[:10], "saved": mapping_names(member.project)}
    return render(request, "transfer/import.html", context, status=400 if form.errors else 200)


def _receive(request: HttpRequest, member: Membership, form: UploadForm) -> HttpResponse:
    kind, file = form.cleaned_data["kind"], form.cleaned_data["file"]
    if kind == "rubric":
        return _review_rubric(request, member, file)
    if kind == "ratings":
        require_rubric(member.project)
    upload = tasks.receive(member.project, file.name, file, options := ImportOptions(kind=kind), member.user)
    tasks.start(tasks.preview_upload, upload, options, member.user)
    return redirect(upload)


def _review_rubric(request: HttpRequest, member: Membership, file: UploadedFile) -> HttpResponse:
    with ScratchFolder() as folder:
        (path := folder / "rubric").write_bytes(file.read(MAX_DOCUMENT_BYTES + 1))
        rubric = read_rubric(path, file.name)
    current = current_rubric(member.project)
    return review_page(request, member.project, rubric, current.number if current else 0)


@replaceable("preview")
def _choices_made(project: Project, pk: int, seen: str) -> str:
    """One that no longer waits has no choices left to replace, and its page says what became of it."""
    upload = Upload.objects.filter(project=project, pk=pk).first()
    return _in_words(ImportOptions(**upload.options)) if upload and not upload.why_not_waiting else seen


def _in_words(options: ImportOptions) -> str:
    said = options.model_dump(exclude={"kind"}, exclude_defaults=True)
    said |= said.pop("mapping", {})
    return "\n".join(f"{name.replace('_', ' ')}: {_plain(value)}" for name, value in said.items()) or "No corrections."


def _plain(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(" = ".join(each) if isinstance(each, tuple) else each for each in value)
    return "yes" if value is True else value


@project_view(Role.LEAD, "GET", "HEAD", "POST", drafts=True)
def upload_page(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, project=member.project, pk=pk)
    if request.method == "POST" and upload.why_not_waiting:
        messages.error(request, f"{upload.why_not_waiting} Your choices were not used.")
        return redirect(upload)
    if upload.job and upload.job.unfinished:
        if not _ends_soon(upload.job):
            return redirect(upload.job)
        upload.refresh_from_db()
    # After a check that did not finish, what was found before is not what these choices would give.
    checked = bool(upload.findings) and not (upload.job and upload.job.kind == "preview" and upload.job.state != "done")
    options, findings = ImportOptions(**upload.options), ImportFindings(**upload.findings or {"name": upload.name})
    problems = [replace(problem, remedy=without_options(problem.remedy)) for problem in findings.problems]
    notes = list(map(without_options, findings.notes))
    context = {"upload": upload, "options": options, "findings": findings, "problems": problems, "notes": notes}
    if upload.imported and "report" in request.GET:
        messages.success(request, f"Imported {findings.summary()}.")
        return redirect("reports:latest" if findings.ratings.found else "studies:overview", member.project.slug)
    if upload.why_dropped and member.project.draft:
        return redirect("studies:draft", member.project.slug)
    if upload.imported or upload.why_dropped:
        return render(request, "transfer/ended.html", context)
    version = current_rubric(member.project)
    criteria = version.rubric.criteria if version else []
    data = request.POST or None
    form = (
        StudyForm(data, options, findings) if member.project.draft else PreviewForm(data, options, findings, criteria)
    )
    if form.is_valid():
        try:
            return _go_on(request, member, upload, form, findings if checked else None)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    stopped_by = findings.problems[:1] if findings.unreadable else []
    doubts = [(doubt, steps_of(doubt.remedy)) for doubt in [*stopped_by, *findings.questions] if checked]
    context |= {
        "form": form,
        "checked": checked,
        "choices": _in_words(options),
        "doubts": doubts,
        "problems": problems[len(stopped_by) :],
        "answers": list(answers_shown(member.project, findings, criteria)),
        "importable": checked and findings.counts and not findings.unreadable,
        "saved": mapping_names(member.project),
        "shows_more": form.says_more() or any(step.is_among_more for _, steps in doubts for step in steps),
    }
    return render(request, "transfer/preview.html", context, status=400 if form.errors else 200)


def _ends_soon(job: Job) -> bool:
    patience = job.created + timedelta(seconds=SECONDS_TO_WAIT if has_worker(job.lane) else 0)
    while job.unfinished and timezone.now() < patience:
        time.sleep(0.03)
        job.refresh_from_db(fields=["state"])
    return not job.unfinished


def _go_on(
    request: HttpRequest, member: Membership, upload: Upload, form: PreviewForm, seen: ImportFindings | None
) -> HttpResponse:
    chosen, pressed = form.options(), request.POST
    if "fix" in pressed:
        chosen = fixed(chosen, pressed["fix"])
    elif "use" in pressed:
        chosen = chosen.model_copy(update={"mapping": saved_mapping(member.project, pressed["use"])})
    elif name := form.cleaned_data.get("mapping_name"):  # Whichever button follows, a name was typed to be saved.
        save_mapping(member.project, name, chosen.mapping, member.user)
        messages.success(request, f"Saved the mapping “{name}”. The command and the API take it by that name.")
    hindrance = _why_not_yet(form, chosen, seen) if "import" in pressed else ""
    try:
        kind = tasks.import_upload if "import" in pressed and not hindrance else tasks.preview_upload
        tasks.start(kind, upload, chosen, member.user)
    except Conflict as conflict:
        messages.error(request, f"{conflict} Your choices were not used.")
    else:
        if hindrance:
            messages.warning(request, f"It was not imported: {hindrance}")
        elif kind is tasks.import_upload and member.project.draft:
            return redirect(f"{upload.get_absolute_url()}?report")
    return redirect(upload)


def _why_not_yet(form: PreviewForm, chosen: ImportOptions, seen: ImportFindings | None) -> str:
    if seen is None or form.changes_the_reading():
        return "you had not seen what these choices give. Here it is."
    if seen.open_questions(chosen):
        return "answer the questions below first."
    return "" if seen.passes(chosen) else "the file had not passed its check. Here is a fresh preview."


@project_view(Role.LEAD, "POST")
def remove_saved_mapping(request: HttpRequest, member: Membership) -> HttpResponse:
    if remove_mapping(member.project, name := request.POST.get("name", "")[:100], member.user):
        messages.success(request, f"Removed the mapping “{name}”.")
    else:
        messages.info(request, f"The mapping “{name}” had already been removed.")
    return redirect("studies:import", member.project.slug)


@project_view(Role.LEAD, "POST")
def discard(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, project=member.project, pk=pk)
    try:
        upload = tasks.discard(upload, member.user)
    except Conflict as conflict:
        messages.error(request, f"{conflict} You discarded nothing.")
        return redirect(upload)
    if upload.begun:
        messages.warning(request, f"Discarded {upload.name}. The part that had been imported stays in the project.")
    else:
        messages.success(request, f"Discarded {upload.name}.")
    return redirect("studies:import", member.project.slug)
