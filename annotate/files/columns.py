"""Which of a file's columns means what, in a long table or a wide one."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, key, label, read_count, read_id
from annotate.files.tables import is_unnamed

Vocabulary = Mapping[str, str]  # Each meaning, and the names that it goes by, best first, with spaces between.

SAMPLED_ROWS = 200
ID_NAMES = "conversation_id transcript_id conv_id convo_id chat_id dialogue_id dialog_id session_id thread_id"
PLACE = {"id": f"{ID_NAMES} id custom_id item_id conversation transcript item", "turn": "turn turn_number"}
ANSWER = {
    "criterion": "criterion criterion_id criteria dimension question",
    "value": "value rating score answer label",
}


def match_columns(names: Collection[str], vocabulary: Vocabulary, stated: Mapping[str, str]) -> dict[str, str]:
    """The column for each meaning that has one. What the user stated comes first; a stated "" means none."""
    by_key = {key(name): name for name in reversed(list(names))}
    taken = {key(name) for name in stated.values()}
    found = {}
    for meaning, usual in vocabulary.items():
        options = (
            [key(stated[meaning])] if meaning in stated else [k for k in map(key, usual.split()) if k not in taken]
        )
        if chosen := next((option for option in options if option and option in by_key), None):
            found[meaning] = by_key[chosen]
            taken.add(chosen)
    return found


def expected_names(vocabulary: Vocabulary, others: Iterable[str] = ()) -> set[str]:
    return {key(name) for names in vocabulary.values() for name in names.split()} | set(map(key, others))


def check_stated(source: Source, names: Collection[str], meanings: Collection[str], stated: Mapping[str, str]) -> None:
    for meaning, name in stated.items():
        if meaning not in meanings:
            raise source.refusal(None, f"no column can mean {meaning!r} here", f"Choose from {listed(meanings, 30)}.")
        if name and key(name) not in map(key, names):
            raise source.refusal(None, f"it has no column named {name!r}", f"Choose from {listed(names)}.")


def note_ignored(source: Source, names: Iterable[str]) -> None:
    if ignored := list(names):
        source.note(f"Ignored columns: {listed(ignored, 200)}.")


def listed(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(name[:40] for name in list(names)[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


@dataclass(frozen=True)
class Context:
    """What is known from outside the file."""

    who: str = ""  # The rater or the metric.
    columns: Mapping[str, str] = field(default_factory=dict)
    criteria: Collection[str] = ()
    stored_among: Callable[[set[str]], Collection[str]] | None = None  # Which of these are ids of transcripts.


@dataclass(frozen=True)
class TableLayout:
    """A table of ratings or scores. Long, it has one value a row. Wide, it has a column for each thing asked."""

    columns: dict[str, str]  # By meaning.
    criteria: dict[str, str]  # The criterion that each column of a wide table answers.
    others: list[str]

    @property
    def is_long(self) -> bool:
        return "value" in self.columns and ("criterion" in self.columns or not self.criteria)

    def get(self, row: Row, meaning: str) -> Any:
        return row.fields.get(self.columns[meaning]) if meaning in self.columns else None

    def place(self, row: Row) -> tuple[str, int]:
        """The conversation's id, and the turn or 0."""
        if not (conversation := read_id(self.get(row, "id"))):
            raise Unreadable(f"{self.columns['id']} is empty", "Give the conversation's id, or remove the row.")
        return conversation, read_count(self.get(row, "turn"), "turn") or 0

    def value(self, row: Row) -> Any:
        if self.columns["value"] not in row.fields:
            raise Unreadable(f"this row has no {self.columns['value']}", "Check whether the file was cut short.")
        return row.fields[self.columns["value"]]


def find_layout(source: Source, sample: list[Row], vocabulary: Vocabulary, context: Context) -> TableLayout:
    names = list(dict.fromkeys([*source.columns, *(name for row in sample for name in row.fields)]))
    source.columns = names
    check_stated(source, names, [*vocabulary, *context.criteria], context.columns)
    columns = match_columns(names, vocabulary, context.columns)
    criteria = {}
    if not {"criterion", "value"} <= columns.keys():
        criteria = _criterion_columns(names, context)
        columns = {meaning: name for meaning, name in columns.items() if name not in criteria}
    if "id" not in context.columns and key(columns.get("id", "")) != "conversationid":
        unused = [name for name in names if name not in criteria and name not in columns.values()]
        columns |= _id_column(source, sample, columns.get("id"), unused, context)
    source.meanings = columns | {criterion: name for name, criterion in criteria.items()}
    if "id" not in columns:
        cause = f"none of its columns ({listed(names)}) holds the ids of the conversations"
        raise source.refusal(None, cause, "Name that column conversation_id, or import the transcripts first.")
    others = [name for name in names if name not in criteria and name not in columns.values()]
    return TableLayout(columns, criteria, others)


def match_criterion(name: str, criteria: Collection[str]) -> str | None:
    """The criterion that is written so, or else the only one that differs from it in case, spacing or punctuation."""
    if name in criteria:
        return name
    alike = [criterion for criterion in criteria if key(criterion) == key(name)]
    return alike[0] if len(alike) == 1 and key(name) else None


def _criterion_columns(names: list[str], context: Context) -> dict[str, str]:
    stated = {key(name): meaning for meaning, name in context.columns.items()}
    unstated = [criterion for criterion in context.criteria if criterion not in context.columns]
    found = {name: stated.get(key(name)) or match_criterion(name, unstated) for name in names}
    return {name: criterion for name, criterion in found.items() if criterion and criterion in context.criteria}


def _id_column(
    source: Source, sample: list[Row], named: str | None, unused: list[str], context: Context
) -> dict[str, str]:
    if context.stored_among is None:
        return {}
    values = {name: list(_short_values(sample, name)) for name in ([named] if named else []) + unused}
    stored = context.stored_among({value for column in values.values() for value in column})
    fit = {
        name: (len(set(column).intersection(stored)), name == named, not is_unnamed(name))
        for name, column in values.items()
    }
    if not stored or (named and values[named] and set(values[named]).issubset(stored)):
        return {}
    best, *rivals = (name for name in fit if fit[name] == max(fit.values()))
    if rival := next((name for name in rivals if values[name] != values[best]), None):
        cause = f"both {best} and {rival} hold ids of conversations"
        raise source.refusal(None, cause, f"Say which column is meant (--column id={best}).")
    return {"id": best}


def _short_values(sample: list[Row], name: str) -> Iterator[str]:
    return (text for row in sample if 0 < len(text := label(row.fields.get(name))) <= 200)
