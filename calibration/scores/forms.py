from typing import Any, Self

from django import forms

from annotate.accounts.models import Project
from annotate.rubrics.versions import current_rubric
from calibration.scorers.scoring import JUDGES, scorers_of
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS, USUAL_CALLS

KEY_IS_STORED = "A key is stored. Leave this empty to keep it. Changing the address, API or description clears it."
EXAMPLE_DESCRIPTION = """\
headers:
  Authorization: Bearer ${KEY}
body:
  text: "{{message}}"
  thread: "{{session}}"
reply: data.answer
session: data.thread"""


class EndpointField(forms.ModelChoiceField):
    """Offers, and accepts, only the project's own endpoints."""

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(Endpoint.objects.filter(project=project).order_by("name"), **options)
        self.error_messages["invalid_choice"] = "That endpoint has been removed. Choose another."


class JudgeField(EndpointField):
    """Offers a judge only where the rubric gives it work."""

    def __init__(self, project: Project, **options: Any) -> None:
        rubric = version.rubric if (version := current_rubric(project)) else None
        types = {spec.type for each in rubric.criteria for spec in scorers_of(rubric, each)} if rubric else set()
        self.has_work, self.is_needed = bool(types & JUDGES), bool(types) and types <= JUDGES
        super().__init__(project, required=False, empty_label="No judge", **options)
        self.error_messages["invalid_choice"] = "That judge has been removed, or the rubric gives it no criterion."
        if not self.has_work:
            self.queryset = Endpoint.objects.none()
        if not self.queryset:
            self.widget = forms.HiddenInput()

    @property
    def nothing_can_score(self) -> bool:
        return self.is_needed and self.widget.is_hidden

    def require_if_needed(self) -> Self:
        """For a form that would otherwise score nothing."""
        if self.is_needed:
            self.required, self.empty_label = True, None
            self.widget.choices = self.choices
            self.error_messages["required"] = "Only a judge scores this rubric. Choose one, or add scorers to it."
        return self


class EndpointForm(forms.ModelForm):
    key = forms.CharField(
        required=False,
        max_length=8000,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown again.",
    )
    forget_key = forms.BooleanField(required=False, label="Remove the stored key")
    concurrency = forms.IntegerField(min_value=1, max_value=64, label="Calls at once", help_text="From each worker.")
    timeout = forms.IntegerField(min_value=1, max_value=600, label="Seconds to wait for a reply")
    description = forms.CharField(
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 8, "placeholder": EXAMPLE_DESCRIPTION, "class": "engine-code"}),
        help_text="YAML. Use {{message}} or {{messages}} for what the user said, and ${KEY} for the key.",
    )
    field_order = ["name", "kind", "address", "model", "description", "key", "forget_key"]

    class Meta:
        model = Endpoint
        fields = ["name", "kind", "address", "model", "description", "concurrency", "timeout"]
        labels = {"kind": "API"}
        help_texts = {"address": "Such as https://llm.example.com/v1. Conversations are sent there."}

    def __init__(self, data: Any, instance: Endpoint) -> None:
        super().__init__(data, instance=instance)
        if instance.encrypted_key:
            self.fields["key"].help_text = KEY_IS_STORED
        else:
            del self.fields["forget_key"]

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        described = given.get("kind") == Endpoint.Kind.DESCRIBED
        given["description"] = given.get("description", "").replace("\r\n", "\n") if described else ""
        needed = "description" if described else "model"
        if not given.get(needed) and needed not in self.errors:
            self.add_error(needed, f"This API needs a {needed}.")
        return given

    @property
    def new_key(self) -> str | None:
        return self.cleaned_data["key"] or ("" if self.cleaned_data.get("forget_key") else None)


class ScoringForm(forms.Form):
    only_rated = forms.TypedChoiceField(
        label="Conversations", choices=[("", "All"), ("rated", "Those with ratings")], coerce=bool, required=False
    )
    max_calls = forms.IntegerField(label="Cap on calls", min_value=1, max_value=MAX_CALLS, initial=USUAL_CALLS)

    def __init__(self, data: Any, project: Project, judge: int | None = None) -> None:
        super().__init__(data)
        self.fields["judge"] = self.judges = JudgeField(project).require_if_needed()
        self.order_fields(["only_rated", "judge"])
        if self.judges.widget.is_hidden:
            self.fields["max_calls"].widget = forms.HiddenInput()
        else:
            self.initial["judge"] = judge
