"""The upload page, its preview, and the corrections that a lead can make there."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.files.documents import MAX_DOCUMENT_BYTES
from annotate.jobs.actions import JobKind
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal
from annotate.rubrics.schema import read_rubric
from annotate.rubrics.versions import current_rubric, require_rubric
from annotate.rubrics.views import review_page
from calibration.transfer import tasks
from calibration.transfer.imports.findings import ImportFindings, ImportOptions
from calibration.transfer.models import Upload

_NO_COLUMN = "\N{EM DASH}"
_ANSWER_MEANINGS = {"id": "Conversation id", "turn": "Turn", "criterion": "Criterion", "value": "Value"}
_MEANINGS = {
    "transcripts": {
        "id": "Conversation id",
        "messages": "Whole conversation",
        "role": "Speaker of one message",
        "text": "Text of one message",
        "order": "Order of messages",
        "context": "What the user said",
        "response": "The reply",
    },
    "ratings": _ANSWER_MEANINGS | {"rater": "Rater", "note": "Note"},
    "scores": _ANSWER_MEANINGS | {"metric": "Metric"},
}
_MOST_CRITERIA = 40
_DRAWN = {"random": "At random", "targeted": "Picked, by hand or by a score", "unknown": "I don’t know"}

CHECKED_AT_ONCE_BYTES = 2_000_000  # A larger file is checked by a job, with a progress bar.


class UploadForm(forms.Form):
    kind = forms.ChoiceField(
        label="What does it hold?",
        widget=forms.RadioSelect,
        initial="transcripts",
        choices=[(kind, kind.capitalize()) for kind in [*_MEANINGS, "rubric"]],
    )
    file = forms.FileField(
        max_length=255, help_text="CSV, TSV, XLSX, JSON, JSON Lines or text, gzipped or not. Up to 5 GB."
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
    context = {"form": form, "uploads": recent.order_by("-pk")[:10]}
    return render(request, "transfer/import.html", context, status=400 if form.errors else 200)


def _receive(request: HttpRequest, member: Membership, form: UploadForm) -> HttpResponse:
    kind, file = form.cleaned_data["kind"], form.cleaned_data["file"]
    if kind == "rubric":
        return _review_rubric(request, member, file)
    if kind == "ratings":
        require_rubric(member.project)
    return _preview(tasks.receive(member.project, file.name, file, ImportOptions(kind=kind), member.user), member)


def _review_rubric(request: HttpRequest, member: Membership, file: UploadedFile) -> HttpResponse:
    with ScratchFolder() as folder:
        (path := folder / "rubric").write_bytes(file.read(MAX_DOCUMENT_BYTES + 1))
        rubric = read_rubric(path, file.name)
    current = current_rubric(member.project)
    return review_page(request, member.project, rubric, current.number if current else 0)


@project_view(Role.LEAD, "GET", "HEAD", "POST")
def upload_page(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, project=member.project, pk=pk)
    if upload.job and (upload.job.unfinished or not upload.findings):
        return redirect(upload.job)
    options, findings = ImportOptions(**upload.options), ImportFindings(**upload.findings or {"name": upload.name})
    context = {"upload": upload, "options": options, "findings": findings}
    if upload.imported:
        return render(request, "transfer/imported.html", context)
    version = current_rubric(member.project)
    criteria = [criterion.id for criterion in version.rubric.criteria] if version else []
    form = CorrectionsForm(request.POST or None, options, findings, criteria)
    if not form.is_valid():
        return render(request, "transfer/preview.html", context | {"form": form}, status=400 if form.errors else 200)
    chosen = form.options()
    tasks.set_options(upload, chosen)
    if "import" not in request.POST:
        return _preview(upload, member)
    if findings.problem_count and not chosen.skip_invalid:
        messages.warning(request, "Nothing is imported yet. The file had problems, so here is a fresh preview.")
        return _preview(upload, member)
    return _start(tasks.import_upload, f"Import {upload.name}", upload, member)


@project_view(Role.LEAD, "POST")
def discard(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    tasks.discard(upload := get_object_or_404(Upload, project=member.project, pk=pk))
    messages.success(request, f"Discarded {upload.name}.")
    return redirect("studies:import", member.project.slug)


def _preview(upload: Upload, member: Membership) -> HttpResponse:
    if upload.blob and upload.blob.size > CHECKED_AT_ONCE_BYTES:
        return _start(tasks.preview_upload, f"Check {upload.name}", upload, member)
    tasks.preview(upload)
    return redirect(upload)


def _start(kind: JobKind, title: str, upload: Upload, member: Membership) -> HttpResponse:
    job = kind.start(member.project, member.user, title=title, upload=upload.pk)
    Upload.objects.filter(pk=upload.pk).update(job=job)
    return redirect(job)


class CorrectionsForm(forms.Form):
    """Asks only what bears on this file, going by what the last check found in it."""

    rater = forms.CharField(
        label="Whose ratings are these?", max_length=100, required=False, help_text="For rows that name no rater."
    )
    drawn = forms.ChoiceField(
        label="How were the rated conversations chosen?",
        widget=forms.RadioSelect,
        choices=_DRAWN,
        required=False,
        help_text="Only ratings of a random sample can certify a threshold.",
    )
    metric = forms.CharField(
        label="Which metric gave these?", max_length=100, required=False, help_text="For rows that name no metric."
    )
    version = forms.CharField(
        label="The metric’s version",
        max_length=100,
        required=False,
        help_text="Optional. A threshold holds for one version.",
    )
    independent = forms.BooleanField(
        label="It was made with none of this project’s ratings in view",
        required=False,
        help_text="Otherwise a metric that comes after a report is certified only on sealed or later ratings. "
        "The statement is logged, and printed with the certificate.",
    )
    assistants = forms.MultipleChoiceField(
        label="Who is the chatbot?", widget=forms.CheckboxSelectMultiple, required=False
    )
    mask = forms.BooleanField(
        label="Mask e-mail addresses, phone and card numbers",
        required=False,
        help_text="Found by their shape. Names and street addresses stay.",
    )
    skip_invalid = forms.BooleanField(label="Skip the records that have problems", required=False)
    in_order = forms.BooleanField(label="The rows have no ids: one for each transcript, as imported", required=False)
    encoding = forms.CharField(
        max_length=40, required=False, help_text="Such as cp1251. Empty: found from the content."
    )
    sheet = forms.CharField(max_length=100, required=False, help_text="Of a workbook. Empty: the likeliest.")

    def __init__(self, data: Any, options: ImportOptions, findings: ImportFindings, criteria: Sequence[str]) -> None:
        super().__init__(data, initial=options.model_dump(exclude_defaults=True))
        self._kind = options.kind
        for name in _irrelevant(options, findings):
            del self.fields[name]
        if isinstance(speakers := self.fields.get("assistants"), forms.MultipleChoiceField):
            speakers.choices = [(name, name) for name in dict.fromkeys([*findings.speakers, *options.assistants])]
            found = [name for name, role in findings.speakers.items() if role == "assistant"]
            self._assumed = [] if options.assistants else found
            self.initial["assistants"] = options.assistants or found
        meanings = dict(_MEANINGS[options.kind]) if findings.columns else {}
        if meanings and options.kind != "transcripts" and "criterion" not in findings.meanings:
            meanings |= {name: f"Answers to {name}" for name in criteria[:_MOST_CRITERIA] if name not in meanings}
        self._meanings = {f"column_{number}": meaning for number, meaning in enumerate(meanings)}
        for name, meaning in self._meanings.items():
            self.fields[name] = _column_field(meanings[meaning], meaning, options, findings)

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field not in self.reading_fields()]

    def reading_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in [*self._meanings, "in_order", "encoding", "sheet"] if name in self.fields]

    def clean_drawn(self) -> str:
        if not self.cleaned_data["drawn"] and "import" in self.data:
            raise forms.ValidationError("Say how they were chosen.")
        return self.cleaned_data["drawn"]

    def clean_assistants(self) -> list[str]:
        chosen = self.cleaned_data["assistants"]
        return [] if set(chosen) == set(self._assumed) else [name[:100] for name in chosen]

    def options(self) -> ImportOptions:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        columns = {meaning: given.pop(name) for name, meaning in self._meanings.items() if name in given}
        stated = {meaning: "" if column == _NO_COLUMN else column for meaning, column in columns.items()}
        return ImportOptions(kind=self._kind, columns=stated, **given)


def _irrelevant(options: ImportOptions, findings: ImportFindings) -> list[str]:
    rates = options.kind == "ratings" or bool(findings.ratings.found)
    scores = options.kind == "scores" or bool(findings.scores.found)
    asked = {
        "rater": (rates and "rater" not in findings.meanings) or options.rater,
        "drawn": rates and "drawn" not in findings.meanings,
        "metric": (options.kind == "scores" and "metric" not in findings.meanings) or options.metric,
        "version": scores,
        "independent": scores,
        "assistants": set(findings.speakers) - {"user", "assistant", "system", "tool"} or options.assistants,
        "mask": options.kind == "transcripts" or findings.transcripts.found,
        "skip_invalid": findings.problem_count and not findings.unreadable,
        "in_order": options.kind == "scores",
    }
    return [name for name, relevant in asked.items() if not relevant]


def _column_field(label: str, meaning: str, options: ImportOptions, findings: ImportFindings) -> forms.ChoiceField:
    stated, found = options.columns.get(meaning), findings.meanings.get(meaning)
    automatic = f"Automatic: {found}" if found and stated is None else "Automatic"
    columns = [(name, name) for name in findings.columns if len(name) <= 100]
    initial = "" if stated is None else stated or _NO_COLUMN
    return forms.ChoiceField(
        label=label, choices=[("", automatic), *columns, (_NO_COLUMN, "No column")], required=False, initial=initial
    )
