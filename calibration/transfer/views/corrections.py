"""What a lead can say about a file, beside its preview."""

from collections.abc import Sequence
from typing import Any

from django import forms

from calibration.transfer.imports.findings import ImportFindings, ImportOptions

_NO_COLUMN = "\N{EM DASH}"
_ANSWER_MEANINGS = {"id": "Conversation id", "turn": "Turn", "criterion": "Criterion", "value": "Value"}
MEANINGS = {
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
    for_current_rubric = forms.BooleanField(
        label="These ratings answer the questions as they are now", required=False, help_text="The statement is logged."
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
        help_text="In messages, metadata, notes and reasons. Found by their shape: names and street addresses stay.",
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
        meanings = dict(MEANINGS[options.kind]) if findings.columns else {}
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
        "for_current_rubric": findings.retired or options.for_current_rubric,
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
