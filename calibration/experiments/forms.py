import json
from typing import Any

from django import forms
from django.core.validators import validate_slug

from annotate.accounts.models import Project, User
from annotate.jobs.blobs import store_upload
from annotate.jobs.models import Job
from calibration.experiments.store import criteria_of, models_of
from calibration.experiments.tasks import benchmark, robustness, train
from calibration.experiments.usable import FEWEST, Supply
from calibration.experiments.wording import BORROWING, METHODS
from calibration.learning.hub import DEFAULT_FILTER, installed
from calibration.scorers.patterns import PatternOptions
from calibration.scores.endpoints import pinned
from calibration.scores.forms import EndpointField, JudgeField

MOST_BYTES = 50 * 2**20
_READS_THE_REPLY_ALONE = ("patterns", "classifier", "entailment")


def usual_method() -> str:
    return "key-context" if installed("train") else "bm25"


def methods_that_run(has_writer: bool) -> list[str]:
    if not has_writer and not installed("train"):
        return list(BORROWING)
    return [each for each in METHODS if each != "key-sem" or installed("models")]


def _in_training(project: Project) -> list[str]:
    return [job.arguments["name"] for job in project.jobs.filter(kind=train.name, state__in=Job.UNFINISHED)]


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
        required=False,
        help_text="Empty: the criterion’s learning set. More enlarges that for good, and leaves fewer to certify on.",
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
        taken = {*models_of(project).values_list("name", flat=True), *_in_training(project)}
        return next(name for number in range(1, len(taken) + 2) if (name := f"safety-{number}") not in taken)

    def clean_name(self) -> str:
        if models_of(self.project).filter(name=(name := self.cleaned_data["name"])).exists():
            raise forms.ValidationError(f"The project already has a model named {name}. Choose another name.")
        if name in _in_training(self.project):
            raise forms.ValidationError(f"A model named {name} is being trained. Wait for it, or choose another name.")
        return name

    def clean_file(self) -> Any:
        if self.cleaned_data.get("criterion") != "":
            return None
        if not self.cleaned_data["file"]:
            raise forms.ValidationError("Choose the file to learn from.")
        return self.cleaned_data["file"]

    def start(self, by: User) -> Job:
        chosen = dict(self.cleaned_data)
        chosen["upload"] = store_upload(self.project, chosen.pop("file"))
        return train.start(self.project, by, title=f"Train {chosen['name']}", **chosen)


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
        self.project = project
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
        if installed("train"):
            firsts.insert(0, ("toxicity", f"The toxicity model {DEFAULT_FILTER} (downloads 440 MB once)"))
        self.fields["first"].initial = firsts[0][0]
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

    def start(self, by: User) -> Job:
        given = self.cleaned_data
        chosen = {name: given[name] for name in ("samples", "system", "patterns", "classifier")}
        chosen |= {name: store_upload(self.project, given[name]) for name in ("contexts", "categories", "scores")}
        chosen["toxicity"] = given["first"] == "toxicity"
        scorer = json.loads(given["first"]) if given["first"].startswith("[") else None
        return benchmark.start(self.project, by, **chosen, scorer=scorer, endpoint=pinned(given["endpoint"]))


class RobustnessForm(forms.Form):
    """Offers only what can run, and no more conversations than can be used."""

    def __init__(self, project: Project, *given: Any) -> None:
        super().__init__(*given)
        self.project = project
        self.supply, self.judges = Supply.of(project), JudgeField(project, label="Judge").require_if_needed()
        local = "A small local model" if installed("train") else None
        writers = EndpointField(project, label="Written by", required=False, empty_label=local)
        writers.help_text = "Only for the methods that need a model."
        offered = methods_that_run(has_writer=bool(writers.queryset))
        self.fields["method"] = forms.ChoiceField(
            label="Wrong replies", choices=[(each, METHODS[each]) for each in offered], initial=usual_method
        )
        self.fields["size"] = forms.IntegerField(
            label="Conversations",
            min_value=FEWEST,
            max_value=self.supply.count,
            initial=min(100, self.supply.count),
            help_text=self.supply.reason,
        )
        if writers.queryset:
            self.fields["writer"] = writers
        if not self.judges.widget.is_hidden or self.data.get("judge"):
            self.fields["judge"] = self.judges
            self.judges.help_text = "It is asked about both versions of a conversation, on each of its criteria."

    @property
    def obstacle(self) -> str:
        if self.judges.nothing_can_score:
            return "The rubric lists no scorers, and imported scores cannot be run again. Add a scorer, or a judge."
        return f"A check needs {FEWEST} conversations. {self.supply.reason}" if self.supply.count < FEWEST else ""

    def clean(self) -> None:
        if self.obstacle:
            raise forms.ValidationError(self.obstacle)
        if self.cleaned_data.get("method") in BORROWING:
            self.cleaned_data["writer"] = None

    def start(self, by: User) -> Job:
        pins: dict[str, Any] = {name: pinned(self.cleaned_data.get(name)) for name in ("judge", "writer")}
        return robustness.start(self.project, by, **self.cleaned_data | pins)
