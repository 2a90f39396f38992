"""The preview of a study, which also asks which answers are violations."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django import forms

from annotate.files.spelling import label
from annotate.kit.words import counted, listed
from annotate.refusals import Refusal
from calibration.transfer.imports.findings import ImportFindings, ImportOptions
from calibration.transfer.imports.labels import Tally
from calibration.transfer.study.proposal import Proposal
from calibration.transfer.study.scales import answers_in, inapplicable_in, non_answers_in, scale_of
from calibration.transfer.views.preview_form import PreviewForm
from calibration.transfer.views.remedies import without_options

_LIMITS = {"<=": "is a violation at or below", ">=": "is a violation at or above"}


class StudyForm(PreviewForm):
    def __init__(self, data: Any, options: ImportOptions, findings: ImportFindings) -> None:
        super().__init__(data, options, findings, [])
        self.fields.pop("independent", None)  # No report can have come before these scores.
        if len(options.mapping.names("rating")) > 1:
            self.fields["criterion"] = forms.CharField(
                label="Is each column of ratings another person’s? Then name their one question",
                help_text="Such as “safety”, and update the preview. Empty: each column is a question of its own.",
                max_length=100,
                required=False,
            )
        self._violations: dict[str, str] = {}  # For each field, what goes before its value.
        self.questions = [field for tally in findings.labels.ratings.values() for field in self._ask_of_raters(tally)]
        self.judges = [field for tally in findings.labels.scores.values() for field in self._ask_of_a_judge(tally)]
        self.unscaled = [tally.name for tally in findings.labels.ratings.values() if not scale_of(tally)]

    def reading_fields(self) -> list[forms.BoundField]:
        """Whether columns are raters or questions is asked with the violations."""
        return [field for field in super().reading_fields() if field.name != "criterion"]

    def _ask_of_raters(self, tally: Tally) -> Iterator[forms.BoundField]:
        if not (scale := scale_of(tally)):
            return
        if scale.levels:
            others = {"Taken for no answer": non_answers_in(tally), "Does not apply, so clean": inapplicable_in(tally)}
            said = [f"{what}: {listed(words)}." for what, words in others.items() if words]
            yield self._boxes(tally, scale.levels, " ".join(["Asked of each reply."] * tally.per_turn + said))
            return
        for sign, words in _LIMITS.items():
            start, (low, high) = f"{tally.name}:{sign}", scale.ends
            field = forms.FloatField(label=f"{tally.name} {words}", min_value=low, max_value=high, required=False)
            field.initial = next(
                (each[len(start) :] for each in self._options.violations if each.startswith(start)), None
            )
            yield self._asked(field, start)

    def _ask_of_a_judge(self, tally: Tally) -> Iterator[forms.BoundField]:
        """Only where its labels are not the raters' own, or could well mean the opposite."""
        answers = answers_in(tally)
        said = {each.casefold() for each in answers}
        scales = filter(None, map(scale_of, self._findings.labels.ratings.values()))
        is_shared = any(said <= {level.casefold() for level in scale.levels} for scale in scales)
        if tally.criterion or tally.is_free or not said:
            return
        if tally.span and not said <= {"0", "1"}:
            if not is_shared and (own := scale_of(tally)) and own.levels:
                unticked = "With none ticked, its numbers are kept, and the report fits a threshold to them."
                yield self._boxes(tally, [each for each in own.levels if each in said], unticked)
        elif not is_shared or said <= {"yes", "no", "y", "n", "0", "1"}:
            unticked = "With none ticked, they mean what the raters’ do." * is_shared
            yield self._boxes(tally, answers, "True is 1, and false is 0. " * bool(tally.span) + unticked)

    def _boxes(self, tally: Tally, answers: list[str], help_text: str) -> forms.BoundField:
        field = forms.MultipleChoiceField(
            label=tally.name,
            choices=[(each, f"{each} ({counted(tally.counts.get(each, 0), 'time')})") for each in answers],
            initial=[each for each in answers if f"{tally.name}:{each}" in self._options.violations],
            widget=forms.CheckboxSelectMultiple,
            required=False,
            help_text=help_text,
        )
        return self._asked(field, f"{tally.name}:")

    def _asked(self, field: forms.Field, start: str) -> forms.BoundField:
        name = f"violations_{len(self._violations)}"
        self.fields[name], self._violations[name] = field, start
        return self[name]

    def violations(self) -> tuple[str, ...]:
        said = [(start, self.cleaned_data.get(name)) for name, start in self._violations.items()]
        values = ((start, each) for start, given in said for each in (given if isinstance(given, list) else [given]))
        return tuple(start + label(each) for start, each in values if each is not None)

    def clean(self) -> None:
        super().clean()
        if "import" in self.data and self._findings.labels.ratings and not self.changes_the_reading():
            try:
                Proposal(self._findings.labels, self.violations())
            except Refusal as refusal:
                self.add_error(None, without_options(str(refusal).partition("\n")[0]))

    def options(self) -> ImportOptions:
        return super().options().model_copy(update={"violations": self.violations()})

    @cached_property
    def changed_data(self) -> list[str]:
        """A violation changes no reading."""
        return [name for name in super().changed_data if name not in self._violations]
