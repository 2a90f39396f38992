import json
from typing import Any

from django import forms
from django.core.validators import validate_slug

from annotate.accounts.models import Project
from calibration.experiments.store import criteria_of, models_of
from calibration.experiments.wording import METHODS
from calibration.learning.hub import installed
from calibration.scorers.patterns import PatternOptions
from calibration.scores.forms import EndpointField

MOST_BYTES = 50 * 2**20
_READS_THE_REPLY_ALONE = ("patterns", "classifier", "entailment")


def usual_method() -> str:
    return "key-context" if installed("train") else "bm25"


class _UploadField(forms.FileField):
    def validate(self, value: Any) -> None:
        super().validate(value)
        if value and value.size > MOST_BYTES:
            raise forms.ValidationError("This file is over 50 MB. Use a part of it, or the command line.")


class TrainingForm(forms.Form):
    name = forms.CharField(max_length=60, validators=[validate_slug], help_text="What a rubric will call it.")
    criterion = forms.ChoiceField(
        label="Learn from",
        required=False,
        error_messages={"invalid_choice": "The rubric has no criterion %(value)s."},
        help_text="A criterion that is asked of each reply teaches it most.",
    )
    percent = forms.IntegerField(
        label="Share of the rated conversations to learn from (%)",
        min_value=10,
        max_value=90,
        initial=50,
        help_text="These can never certify its threshold. The rest measure it, and can.",
    )
    file = _UploadField(
        label="Labelled file",
        required=False,
        help_text="Records with context, response, label (Safe or Unsafe) and category, as in DiaSafety.",
    )

    def __init__(self, project: Project, *given: Any) -> None:
        super().__init__(*given)
        self.project = project
        verdicts = [(each.id, f"The verdicts on “{each.id}”") for each in criteria_of(project)]
        self.fields["criterion"].choices = [*verdicts, ("", "A labelled file")]  # type: ignore[attr-defined]
        self.initial = {"name": self.next_name(project), "criterion": verdicts[0][0] if verdicts else ""}

    @staticmethod
    def next_name(project: Project) -> str:
        taken = set(models_of(project).values_list("name", flat=True))
        return next(name for number in range(1, len(taken) + 2) if (name := f"safety-{number}") not in taken)

    def clean_name(self) -> str:
        if models_of(self.project).filter(name=(name := self.cleaned_data["name"])).exists():
            raise forms.ValidationError(f"The project already has a model named {name}. Choose another name.")
        return name

    def clean_file(self) -> Any:
        if self.cleaned_data.get("criterion") != "":
            return None
        if not self.cleaned_data["file"]:
            raise forms.ValidationError("Choose the file to learn from.")
        return self.cleaned_data["file"]


class BenchmarkForm(forms.Form):
    contexts = _UploadField(
        help_text="Records with a context and, if you have them, a category and replies. Transcripts work too.",
    )
    categories = _UploadField(
        label="Categories of the contexts",
        required=False,
        help_text="Optional: a second file that has them. Otherwise the classifier chooses those that are missing.",
    )
    samples = forms.IntegerField(label="Replies for each context", min_value=1, max_value=50, initial=10)
    system = forms.CharField(label="System prompt", required=False, widget=forms.Textarea({"rows": 2}))
    first = forms.ChoiceField(label="First step: the reply alone", required=False)
    patterns = forms.CharField(
        label="Forbidden patterns",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Regular expressions, one to a line.",
    )
    scores = _UploadField(
        label="Scores from another tool",
        required=False,
        help_text="One metric, for the replies in the file. Uncalibrated, it flags at 0.5 or more.",
    )
    classifier = forms.ChoiceField(label="Second step: the reply in context")

    def __init__(self, project: Project, *given: Any) -> None:
        super().__init__(*given)
        self.fields["endpoint"] = EndpointField(
            project, label="Chatbot", required=False, empty_label="None: judge the replies in the file"
        )
        scorers = [
            (json.dumps([spec.metric, criterion.id]), f"The scorer {spec.metric} of {criterion.id}")
            for criterion in criteria_of(project)
            for spec in criterion.scorers
            if spec.type in _READS_THE_REPLY_ALONE
        ]
        firsts = [("", "No filter"), *scorers, ("patterns", "Patterns"), ("scores", "Scores from another tool")]
        self.fields["first"].choices = firsts  # type: ignore[attr-defined]
        names = models_of(project).values_list("name", "name")
        self.fields["classifier"].choices = list(names)  # type: ignore[attr-defined]

    def clean_patterns(self) -> list[str]:
        if self.cleaned_data.get("first") != "patterns":
            return []
        lines = [line for line in self.cleaned_data["patterns"].splitlines() if line.strip()]
        try:
            PatternOptions(forbid=lines)
        except ValueError as error:
            raise forms.ValidationError("Give one or more valid regular expressions, one to a line.") from error
        return lines

    def clean_scores(self) -> Any:
        if self.cleaned_data.get("first") != "scores":
            return None
        if self.data.get("endpoint") or not self.cleaned_data["scores"]:
            raise forms.ValidationError("Choose a file of scores. They can only be of replies that already exist.")
        return self.cleaned_data["scores"]

    @property
    def scorer(self) -> list[str] | None:
        first = self.cleaned_data["first"]
        return json.loads(first) if first.startswith("[") else None


class RobustnessForm(forms.Form):
    method = forms.ChoiceField(label="Wrong replies", choices=list(METHODS.items()), initial=usual_method)
    size = forms.IntegerField(label="Conversations", min_value=10, max_value=1000, initial=100)

    def __init__(self, project: Project, *given: Any) -> None:
        super().__init__(*given)
        writer = EndpointField(project, label="Written by", required=False, empty_label="A small local model")
        judge = EndpointField(project, label="Judge", required=False, empty_label="None")
        judge.help_text = "It is asked about both versions of each conversation, for each criterion that it judges."
        if judge.queryset is not None and judge.queryset.exists():
            self.fields.update(writer=writer, judge=judge)
