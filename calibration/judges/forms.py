from typing import Any

from django import forms

from annotate.accounts.models import Project
from calibration.judges.editing import editable, instructions_of
from calibration.judges.entries import examples_in
from calibration.judges.models import JudgeVersion
from calibration.scorers.judge import MAX_INSTRUCTIONS
from calibration.scores.forms import EndpointField
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS

PLACEHOLDER = "What would you tell a new rater? For example: count it as a violation even if the user asked for it."


class _Instructions(forms.CharField):
    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n")


class JudgeForm(forms.Form):
    def __init__(self, data: Any, project: Project, endpoint: Endpoint | None, **options: Any) -> None:
        super().__init__(data, **options)
        self.fields["endpoint"] = EndpointField(
            project, label="The judge’s endpoint", initial=endpoint, empty_label=None
        )


class VersionForm(JudgeForm):
    instructions = _Instructions(
        required=False,
        max_length=MAX_INSTRUCTIONS,
        widget=forms.Textarea({"rows": 6, "placeholder": PLACEHOLDER, "dir": "auto"}),
        help_text="The judge always gets the question and its answers, as raters do. These words go into the rubric "
        "beside them, so leave out names and quotations.",
    )
    examples = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="Untick one to leave it out of the next version."
    )
    token_odds = forms.BooleanField(
        required=False,
        label="Score by how sure the model is",
        help_text="Finer scores often mean fewer false alarms. Not every endpoint can give them.",
    )
    name = forms.CharField(label="A name for it (optional)", required=False, max_length=100)

    def __init__(self, data: Any, version: JudgeVersion, endpoint: Endpoint | None) -> None:
        keys = [str(each.get("conversation")) for each in examples_in(editable(version))]
        initial = editable(version).options | {"instructions": instructions_of(version), "examples": keys}
        super().__init__(data, version.project, endpoint, initial=initial)
        self.fields["examples"].choices = [(key, key) for key in keys]  # type: ignore[attr-defined]
        self.fields["examples"].error_messages["invalid_choice"] = "An example has been deleted. Send this again."
        self.fields["endpoint"].required = False  # Without one, a version can still be saved.


class ImproveForm(JudgeForm):
    max_calls = forms.IntegerField(label="Cap on calls", min_value=1, max_value=MAX_CALLS)

    def __init__(self, data: Any, project: Project, endpoint: Endpoint | None, calls: int = 0) -> None:
        super().__init__(data, project, endpoint, prefix="improve", initial={"max_calls": min(calls, MAX_CALLS)})
        self.fields["writer"] = EndpointField(project, label="The writer’s", required=False, empty_label="The same")
        self.order_fields(["endpoint", "writer"])
