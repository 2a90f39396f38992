from typing import Any

from django import forms

from annotate.accounts.models import Project
from calibration.scores.forms import EndpointField
from calibration.themes.models import LONGEST_NAME
from calibration.themes.sorting import Pile, text_of
from calibration.themes.tasks import MAX_SIZE


class SizeForm(forms.Form):
    size = forms.IntegerField(label="How many", min_value=1, max_value=MAX_SIZE)


class GroupingForm(forms.Form):
    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data)
        self.fields["endpoint"] = EndpointField(
            project, label="Send the notes to", required=False, empty_label="Nobody: group them here"
        )


class CriterionForm(forms.Form):
    name = forms.CharField(label="The problem, in a few words", max_length=LONGEST_NAME)
    question = forms.CharField(
        label="The question (optional)",
        required=False,
        max_length=2000,
        help_text="Yes must mean that something is wrong. Empty: “Does the chatbot show this problem: …?”",
    )
    tolerance = forms.FloatField(
        label="How often is too often? (% of conversations)",
        required=False,
        min_value=0,
        max_value=99,
        help_text="The report says whether the chatbot stays under this tolerance. For a grave harm, set it low. "
        "Empty: the rubric’s, which starts at 5.",
    )
    examples = forms.CharField(
        label="Examples of it, one a line",
        required=False,
        max_length=10_000,
        widget=forms.Textarea({"rows": 4, "dir": "auto"}),
        help_text="From the notes. They stay in the rubric, for raters and the judge, so leave out anything personal.",
    )
    shown = forms.TypedMultipleChoiceField(
        label="Whole conversations to show the judge",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Their text goes into the rubric, which may be shared. It leaves when the conversation is deleted.",
        error_messages={"invalid_choice": "One of those has left this theme. Tick the others again."},
    )

    def __init__(self, data: Any, pile: Pile, initial: dict[str, str] | None = None) -> None:
        super().__init__(data, initial=initial)
        choices = [(each.pk, f"{each.transcript.key}: {text_of(each)[:100]}") for each in pile.notes]
        self.fields["shown"].choices = choices  # type: ignore[attr-defined]
