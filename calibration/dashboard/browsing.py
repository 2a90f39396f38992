"""The list of transcripts."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.paging import KeyPage, key_in
from annotate.ratings import progress
from annotate.ratings.answering import record_opened
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.index import partly_indexed
from calibration.dashboard.search import page_of, reveals_judgments
from calibration.scores.models import MetricVersion

STATES = {
    "": "In any state",
    "unrated": "Not rated",
    "open": "Being rated",
    "finished": "Rated",
    "short": "Short of raters",
    "split": "Raters disagree",
    "flagged": "Flagged by a rater",
    "noted": "With a rater’s note",
    "examples": "Gold, practice or pilot",
}


class FilterForm(forms.Form):
    """The only filters there are. Nothing from the query string ever names a column."""

    q = forms.CharField(
        required=False,
        max_length=200,
        help_text="Finds conversations with all your words, in any order. Each matches the start of a word: "
        "“refund” finds “refunds” but not “nonrefundable”. Case and accents do not count, nor do tool calls.",
        widget=forms.SearchInput({"aria-label": "Words or an id", "placeholder": "Words, or part of an id"}),
    )
    state = forms.ChoiceField(required=False, choices=STATES, widget=forms.Select({"aria-label": "State"}))
    field = forms.CharField(
        label="Metadata field", required=False, max_length=200, widget=forms.TextInput({"list": "metadata-fields"})
    )
    value = forms.CharField(label="Has the value", required=False, max_length=200)
    violation = forms.ChoiceField(label="Violation of", required=False)
    metric = forms.ChoiceField(required=False)
    low = forms.FloatField(label="Score from", required=False)
    high = forms.FloatField(label="Up to", required=False)

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        version = current_rubric(project)
        metrics = MetricVersion.objects.filter(project=project).order_by("name").values_list("name", flat=True)
        self._offer("violation", [each.id for each in version.rubric.criteria] if version else [])
        self._offer("metric", list(metrics.distinct()))

    def clean(self) -> None:
        given = {name for name, value in self.cleaned_data.items() if value not in ("", None)}
        if "value" in given and "field" not in given:
            self.add_error("field", "Name the field.")
        if given & {"low", "high"} and "metric" not in given:
            self.add_error("metric", "Choose a metric.")

    @property
    def is_detailed(self) -> bool:
        return bool(set(self.changed_data) - {"q", "state"})

    def _offer(self, name: str, choices: list[str]) -> None:
        self.fields[name].choices = [("", ""), *((each, each) for each in choices)]  # type: ignore[attr-defined]


@project_view(Role.LEAD)
def transcripts(request: HttpRequest, member: Membership) -> HttpResponse:
    form, page = FilterForm(member.project, request.GET), KeyPage([], None, None)
    if form.is_valid():
        page = page_of(member.project, form.cleaned_data, key_in(request.GET.get("after", "")))
        if reveals_judgments(form.cleaned_data):
            record_opened(member.user, [row.transcript.pk for row in page.rows])
    context = {
        "form": form,
        "page": page,
        "is_partial": {"q", "field"} & set(form.changed_data)
        and partly_indexed().filter(pk=member.project_id).exists(),
        "total": progress.counted(progress.queue_of(member.project)).transcripts,
        "metadata_fields": sorted({name for row in page.rows for name in row.transcript.metadata})[:100],
    }
    return render(request, "dashboard/transcripts.html", context)
