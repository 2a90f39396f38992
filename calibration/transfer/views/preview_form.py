"""What a lead can say about a file, on its preview."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from django import forms

from annotate.files.mapping import REPEATABLE, Mapping, meanings_for
from annotate.rubrics.schema import Criterion
from calibration.transfer.imports.findings import FileColumn, ImportFindings, ImportOptions

_DRAWN = {"random": "At random", "targeted": "Picked, by hand or by a score", "unknown": "I don’t know"}
_ROLES = {
    "user": "The user",
    "assistant": "The chatbot",
    "system": "The system",
    "tool": "A tool",
    "ignore": "Left out",
}
_TURNS = {
    "": "Not stated",
    "messages": "Every message, from 1",
    "messages-from-0": "Every message, from 0",
    "replies": "The chatbot’s replies, from 1",
    "replies-from-0": "The chatbot’s replies, from 0",
}
_FILTERS = {"drop": "Leave out rows where", "keep": "Read only rows where"}
_ASKED_FIRST = ["rater", "drawn", "for_current_rubric", "metric", "version", "independent", "mask", "skip_invalid"]
_ABOUT_READING = ["in_order", "encoding", "sheet"]


class PreviewForm(forms.Form):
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
        help_text="Otherwise a metric that comes after a report is certified only on ratings it cannot have seen. "
        "The statement is logged, and printed with the certificate.",
    )
    mask = forms.BooleanField(
        label="Mask e-mail addresses, phone and card numbers",
        required=False,
        help_text="In messages, metadata, notes and reasons. Found by their shape: names and street addresses stay.",
    )
    skip_invalid = forms.BooleanField(
        label="Skip what has problems", required=False, help_text="A conversation is skipped whole."
    )
    criterion = forms.ChoiceField(
        label="Which question do the answers belong to?", required=False, help_text="Where the file does not say."
    )
    turns = forms.ChoiceField(label="What do its turn numbers count?", choices=_TURNS, required=False)
    in_order = forms.BooleanField(label="The rows have no ids: one for each transcript, as imported", required=False)
    encoding = forms.CharField(
        max_length=40, required=False, help_text="Such as cp1251. Empty: found from the content."
    )
    sheet = forms.CharField(max_length=100, required=False, help_text="Of a workbook. Empty: the likeliest.")
    accept = forms.MultipleChoiceField(required=False)
    mapping_name = forms.CharField(label="Save this mapping as", max_length=100, required=False)

    def __init__(
        self, data: Any, options: ImportOptions, findings: ImportFindings, criteria: Sequence[Criterion]
    ) -> None:
        self._options, self._findings, mapping = options, findings, options.mapping
        super().__init__(data, label_suffix="", initial=options.model_dump(exclude_defaults=True) | dict(mapping))
        self.fields["accept"].choices = [(each.kind, each.kind) for each in findings.questions]  # type: ignore[attr-defined]
        questions = {each.id: f"{each.id}: {each.question[:80]}" for each in criteria}
        stated = {mapping.criterion: mapping.criterion}  # A saved one may name what the rubric has since lost.
        self.fields["criterion"].choices = stated | {"": "Not stated"} | questions  # type: ignore[attr-defined]
        for name in _irrelevant(options, findings, bool(criteria)):
            del self.fields[name]
        self._criteria = list(questions)
        self.columns = sorted(self._add_columns(), key=_prominence)
        self.speakers = list(self._add_speakers())
        self.words = list(self._add_words())
        self.filters = list(self._add_filters())

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip_longest(*(column.cells for column, _ in self.columns), fillvalue=""))

    def first_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _ASKED_FIRST if name in self.fields]

    def reading_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ["criterion", "turns", *_ABOUT_READING] if name in self.fields]

    def says_more(self) -> bool:
        """Whether something has been said in the fields that are otherwise folded away."""
        return any(field.value() for field in self.reading_fields()) or len(self.words) > 1 or len(self.filters) > 1

    def _add(self, name: str, label: str, initial: str, choices: dict[str, str] | None = None) -> forms.BoundField:
        if choices is None:
            self.fields[name] = forms.CharField(label=label, initial=initial, max_length=1000, required=False)
        else:
            choices = choices if initial in choices else choices | {initial: initial}
            self.fields[name] = forms.ChoiceField(label=label, initial=initial, choices=choices, required=False)
        return self[name]

    def _add_columns(self) -> Iterator[tuple[FileColumn, forms.BoundField]]:
        """One that the mapping names and the file lacks gets a menu too, or nothing could take it out."""
        titles, columns = meanings_for(self._options.kind, self._criteria), self._findings.table
        stated = {name: meaning for meaning, name in self._options.mapping.columns if name}
        shown = {column.name for column in columns}
        absent = [FileColumn(name=name) for name in stated if name not in shown]
        for number, column in enumerate([*columns, *absent]):
            found = "" if column.name in stated else column.meaning
            automatic = f"{titles.get(found, found.capitalize())} (found)" if found else "Not chosen"
            initial = stated.get(column.name, "")
            yield column, self._add(f"column_{number}", column.name, initial, {"": automatic} | titles)

    def _add_speakers(self) -> Iterator[forms.BoundField]:
        mapping = self._options.mapping
        speakers = {name: role for name, role in self._findings.speakers.items() if len(name) <= 1000}
        met = {name.casefold() for name in speakers}
        speakers |= {name: None for name, _ in mapping.speakers if name.casefold() not in met}
        for number, (name, role) in enumerate(speakers.items()):
            stated = mapping.role_of(name) or ""
            automatic = f"{_ROLES[role]} (found)" if role and not stated else "Choose…"
            yield self._add(f"speaker_{number}", name, stated, {"": automatic} | _ROLES)

    def _add_words(self) -> Iterator[list[forms.BoundField]]:
        for number, (word, value) in enumerate([*self._options.mapping.values, ("", "")]):
            yield [self._add(f"word_{number}", "Read the answer", word), self._add(f"as_{number}", "as", value)]

    def _add_filters(self) -> Iterator[list[forms.BoundField]]:
        names = {"": "Choose a column…"} | {column.name: column.name for column in self._findings.table}
        stated = [(how, *pair) for how in _FILTERS for pair in getattr(self._options.mapping, how)]
        for number, (how, name, value) in enumerate([*stated, ("drop", "", "")] if self.columns else stated):
            yield [
                self._add(f"filter_{number}", "Which rows", how, _FILTERS),
                self._add(f"where_{number}", "Column", name, names),
                self._add(f"is_{number}", "is", value),
            ]

    def clean_drawn(self) -> str:
        if not self.cleaned_data["drawn"] and "import" in self.data:
            raise forms.ValidationError("Say how they were chosen.")
        return self.cleaned_data["drawn"]

    def clean_mapping_name(self) -> str:
        if not self.cleaned_data["mapping_name"] and "save" in self.data:
            raise forms.ValidationError("Give it a name.")
        return self.cleaned_data["mapping_name"]

    def clean(self) -> None:
        """A meaning that only one column can have moves to the column that has just been given it."""
        holders: dict[str, forms.BoundField] = {}
        for menu in sorted((menu for _, menu in self.columns), key=lambda menu: menu.name not in self.changed_data):
            meaning = self._said(menu)
            if meaning in ("", *REPEATABLE, *self._criteria) or holders.setdefault(meaning, menu) is menu:
                continue
            if menu.name in self.changed_data:
                self.add_error(None, f"{holders[meaning].label} and {menu.label} cannot both hold the same thing.")
            self.cleaned_data[menu.name] = ""

    def _said(self, field: forms.BoundField) -> str:
        return self.cleaned_data.get(field.name, "")

    def options(self) -> ImportOptions:
        said, before = self.cleaned_data, self._options.mapping
        asked = {question.kind for question in self._findings.questions}
        accept = (*(kind for kind in before.accept if kind not in asked), *said["accept"])
        # What is imported must be what was previewed, even where the menus could not say all of it.
        mapping = (self._mapping() if self.changes_the_reading() else before).model_copy(update={"accept": accept})
        given = {name: said[name] for name in [*_ASKED_FIRST, *_ABOUT_READING] if said.get(name)}
        kept = self._options.model_dump(exclude={"mapping", *_ASKED_FIRST, *_ABOUT_READING})
        return ImportOptions(mapping=mapping, **kept, **given)

    def _mapping(self) -> Mapping:
        said, before = self.cleaned_data, self._options.mapping
        filters = [[self._said(field) for field in row] for row in self.filters]
        columns = [(meaning, each.name) for each, menu in self.columns if (meaning := self._said(menu))]
        without_one = [(meaning, "") for meaning, name in before.columns if not name and meaning not in dict(columns)]
        return Mapping.model_validate(
            {
                "columns": [*columns, *without_one],
                "speakers": [(menu.label, role) for menu in self.speakers if (role := self._said(menu))],
                "values": [(self._said(word), self._said(value)) for word, value in self.words if self._said(word)],
                **{way: [pair for how, *pair in filters if how == way and pair[0]] for way in _FILTERS},
                "criterion": said.get("criterion", ""),
                "turns": said.get("turns") or None,
            }
        )

    def changes_the_reading(self) -> bool:
        """Whether an import would now store something other than what the page shows."""
        return bool(set(self.changed_data) - {*_ASKED_FIRST, "accept", "mapping_name"})


def _prominence(shown: tuple[FileColumn, forms.BoundField]) -> tuple[bool, bool, bool]:
    """Columns in use come first, and then a survey's questions, which it puts after a screenful of bookkeeping."""
    column, menu = shown
    is_used = (menu.initial or column.meaning) not in ("", "ignore")
    is_question = len(f"{column.name} {column.caption}".split()) > 5 or "?" in column.name + column.caption
    return not is_used, not is_question, any(cell.startswith(("{", "[")) for cell in column.cells)


def _irrelevant(options: ImportOptions, findings: ImportFindings, has_rubric: bool) -> list[str]:
    rates = options.kind == "ratings" or bool(findings.ratings.found)
    scores = options.kind == "scores" or bool(findings.scores.found)
    named = {*findings.meanings, *(column.meaning for column in findings.table)}
    remedies = " ".join([*(each.remedy for each in [*findings.questions, *findings.problems]), *findings.notes])
    asked = {
        "rater": (rates and "rater" not in named) or options.rater or "--rater" in remedies,
        "drawn": rates and "drawn" not in named,
        "metric": (options.kind == "scores" and "metric" not in named) or options.metric or "--metric" in remedies,
        "version": scores,
        "independent": scores,
        "for_current_rubric": findings.retired or options.for_current_rubric,
        "skip_invalid": findings.problem_count and not findings.unreadable,
        "criterion": has_rubric or options.mapping.criterion,
        "turns": rates or scores or options.mapping.turns or "--turns" in remedies,
        "in_order": options.kind == "scores",
    }
    return [name for name, relevant in asked.items() if not relevant]
