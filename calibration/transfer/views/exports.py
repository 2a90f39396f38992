"""The export page, and deleting a transcript or a project."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.jobs.blobs import live_exports, uploads
from annotate.jobs.models import Job
from annotate.ratings.models import Rating
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.resuming import with_later_parts
from calibration.scores.models import MetricVersion
from calibration.transfer import deletion
from calibration.transfer.archive import start_export, stored_archive
from calibration.transfer.exports.exporting import FORMATS, export_data, warning_about_ratings

_TITLES = {"csv": "CSV", "jsonl": "JSON Lines", "xlsx": "XLSX", "yaml": "YAML", "json": "JSON"}
_DESCRIPTIONS = {
    "ratings": "Every answer and note, with how its conversation was drawn.",
    "verdicts": "Violation or clean, for each conversation and turn, as the report counts them.",
    "scores": "Each metric’s latest scores, with its version and its reasons. Only the archive keeps overwritten ones.",
    "transcripts": "Every conversation and its metadata. A table has one message a row.",
    "rubric": "The version in force.",
}


@project_view(Role.LEAD)
def export_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    rated = Rating.objects.filter(project=project).exists()
    held = {
        "ratings": rated,
        "verdicts": rated,
        "scores": MetricVersion.objects.filter(project=project).exists(),
        "transcripts": project.transcripts.exists(),
        "rubric": current_rubric(project) is not None,
    }
    parts = [
        (what, description, [(each, title) for each, title in _TITLES.items() if held[what] and each in FORMATS[what]])
        for what, description in _DESCRIPTIONS.items()
    ]
    context = {"parts": parts, "is_empty": not any(held.values()), "warning": warning_about_ratings(project)}
    making = project.jobs.filter(kind=Job.EXPORT, state__in=Job.UNFINISHED).first()
    return render(
        request, "transfer/export.html", context | {"making": making, "archive": live_exports(project).last()}
    )


@project_view(Role.LEAD, "GET")
def download(request: HttpRequest, member: Membership, what: str) -> HttpResponseBase:
    if what not in FORMATS:
        raise Http404("No such export.")
    choices = {name: bool(request.GET.get(name)) for name in ("history", "pseudonyms")}
    try:
        download = export_data(member.project, what, member.user, request.GET.get("format", ""), **choices)
        return download.for_person().response()
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("studies:export", member.project.slug)


@project_view(Role.ADMIN, "GET", "POST")
def archive(request: HttpRequest, member: Membership) -> HttpResponseBase:
    if request.method == "POST":
        return redirect(start_export(member.project, member.user))
    try:
        return stored_archive(member.project, member.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("studies:export", member.project.slug)


@project_view(Role.ADMIN, "GET", "HEAD", "POST")
def delete_transcript_page(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    transcript = member.project.transcripts.filter(pk=pk).first()
    if request.method != "POST":
        context: dict[str, object] = {"transcript": transcript}
        if transcript:
            waiting = uploads().filter(project=member.project).count()
            context |= {"ratings": transcript.ratings.filter(current=True).count(), "uploads": waiting}
            context["later"] = len(with_later_parts(member.project, [pk])) - 1
        return render(request, "transfer/delete_transcript.html", context, status=200 if transcript else 404)
    if transcript and (deleted := deletion.delete_transcripts(member.project, [pk], member.user)).transcripts:
        level = messages.WARNING if deleted.uploads_being_read or deleted.changed_a_judge else messages.SUCCESS
        messages.add_message(request, level, f"Deleted the transcript {transcript.key}. {deleted.effects()}".strip())
    else:
        messages.info(request, "That transcript had been deleted already.")
    return redirect("studies:transcripts", member.project.slug)


class ConfirmationForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput(attrs={"autocomplete": "off", "spellcheck": "false"}))

    def __init__(self, request: HttpRequest, expected: str) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self._expected, self.fields["name"].label = expected, f"Type “{expected}” to confirm"

    def clean_name(self) -> str:
        if self.cleaned_data["name"] != self._expected:
            raise forms.ValidationError(f"That is not {self._expected}, so nothing was deleted.")
        return self._expected


@project_view(Role.ADMIN, "GET", "HEAD", "POST")
def delete_project_page(request: HttpRequest, member: Membership) -> HttpResponse:
    if not (form := ConfirmationForm(request, member.project.slug)).is_valid():
        return render(request, "transfer/delete_project.html", {"form": form}, status=400 if form.errors else 200)
    return redirect(deletion.start_deletion(member.project, member.user))
