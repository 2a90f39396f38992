"""Which of a file's columns means what, in a long table or a wide one."""

from collections import Counter, abc
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from annotate.files.mapping import Mapping
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, key, label, read_count, read_id
from annotate.files.tables import is_unnamed

Vocabulary = abc.Mapping[str, str]  # Each meaning, and the names that it goes by, best first, with spaces between.

SAMPLED_ROWS = 200
ID_NAMES = "conversation_id transcript_id conv_id convo_id chat_id dialogue_id dialog_id session_id thread_id"
PLACE = {"id": f"{ID_NAMES} id custom_id item_id conversation transcript item", "turn": "turn turn_number"}
RATER = {
    "rater": "rater rater_id rater_name annotator annotator_id reviewer labeler labeller coder expert worker_id "
    "rated_by reviewed_by annotated_by labeled_by labelled_by coded_by"
}
METRIC = {"metric": "metric metric_name scorer judge evaluator"}
ANSWER = {
    "criterion": "criterion criterion_id criteria dimension question",
    "value": "value rating score answer label",
}


def match_columns(names: Collection[str], vocabulary: Vocabulary, stated: abc.Mapping[str, str]) -> dict[str, str]:
    """The column for each meaning that has one. What the user stated comes first; a stated "" means none."""
    by_key = {key(name): name for name in reversed(list(names))}
    taken = {key(name) for name in stated.values()}
    found = {}
    for meaning, usual in vocabulary.items():
        options = (
            [key(stated[meaning])] if meaning in stated else [k for k in map(key, usual.split()) if k not in taken]
        )
        if stated.get(meaning) in names:
            found[meaning] = stated[meaning]
        elif chosen := next((option for option in options if option and option in by_key), None):
            found[meaning] = by_key[chosen]
            taken.add(chosen)
    return found


def expected_names(vocabulary: Vocabulary, others: Iterable[str] = ()) -> set[str]:
    return {key(name) for names in vocabulary.values() for name in names.split()} | set(map(key, others))


def note_ignored(source: Source, names: Iterable[str]) -> None:
    if ignored := list(names):
        source.note(f"Ignored columns: {listed(ignored, 200)}.")


def listed(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(name[:100] for name in list(names)[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def read_turn(cell: Any, from_0: bool) -> int:
    """From 1, and 0 for none."""
    return 0 if (turn := read_count(cell, "turn")) is None else turn + from_0


def names_in(sample: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in sample for name in row.fields))


def without(sample: list[Row], names: Collection[str]) -> list[Row]:
    return [Row(row.line, {name: cell for name, cell in row.fields.items() if name not in names}) for row in sample]


def cells_of(sample: list[Row], name: str) -> list[str]:
    """The column's short cells that are not empty."""
    return [text for row in sample if 0 < len(text := label(row.fields.get(name))) <= 200]


class Asked(Protocol):
    """What reading a table needs of a rubric's criterion."""

    @property
    def question(self) -> str: ...
    @property
    def scope(self) -> str: ...
    @property
    def scale(self) -> str: ...
    def read_answer(self, given: object) -> str: ...
    def number(self, answer: str) -> float | None: ...
    def is_violation(self, answer: str) -> bool: ...


Criteria = abc.Mapping[str, Asked]


@dataclass(frozen=True)
class Context:
    """What is known from outside the table."""

    who: str = ""  # The rater or the metric.
    mapping: Mapping = field(default_factory=Mapping)
    criteria: Criteria = field(default_factory=dict)
    stored_among: Callable[[set[str]], Collection[str]] | None = None  # Which of these are ids of transcripts.
    beside: bool = False  # The table holds the conversations too.
    by_part: bool = False  # Each row holds a message or an exchange, and its turn says which.
    free_text: Collection[str] = ()  # The ids of the rubric's free-text questions.

    def criterion(self, name: str) -> Asked | None:
        return self.criteria.get(match_criterion(name, self.criteria) or "") if name and self.criteria else None


class Target(NamedTuple):
    """Whose values a column holds, and about what. Where either is "", the row says."""

    who: str
    criterion: str


@dataclass
class TableLayout:
    """A table of ratings or scores. Long, it has one value a row. Wide, it has a column for each thing asked."""

    columns: dict[str, str]  # By meaning.
    targets: dict[str, Target]  # By column.
    others: list[str]
    from_0: bool = False

    def get(self, row: Row, meaning: str) -> Any:
        return row.fields.get(self.columns[meaning]) if meaning in self.columns else None

    def place(self, row: Row) -> tuple[str, int]:
        """The conversation's id, and the turn or 0."""
        return self.conversation(self.get(row, "id")), read_turn(self.get(row, "turn"), self.from_0)

    def conversation(self, cell: Any) -> str:
        if not (conversation := read_id(cell)):
            raise Unreadable(f"{self.columns['id']} is empty", "Give the conversation's id, or remove the row.")
        return conversation

    def release(self, meaning: str) -> None:
        """The column that was taken for it has no meaning after all."""
        if meaning in self.columns:
            self.others.append(self.columns.pop(meaning))

    def take(self, targets: dict[str, Target]) -> None:
        self.targets |= targets
        self.others = [name for name in self.others if name not in targets]


def find_layout(
    source: Source, sample: list[Row], vocabulary: Vocabulary, context: Context, chosen: list[str]
) -> TableLayout:
    """Its targets are the columns that were `chosen` for values or are known by a criterion, else that of `value`."""
    mapping, criteria = context.mapping, context.criteria
    stated = {meaning: name for meaning, name in mapping.stated.items() if meaning in vocabulary}
    names = list(dict.fromkeys([*([] if context.beside else source.columns), *names_in(sample)]))
    source.columns = source.columns if context.beside else names
    spoken_for = set(map(key, mapping.names()))
    free = [name for name in names if key(name) not in spoken_for]
    columns = match_columns([*free, *filter(None, stated.values())], vocabulary, stated)
    about = {name: meaning for meaning, name in mapping.columns if name and meaning in criteria.keys() - vocabulary}
    about |= {name: mapping.criterion or criterion_of(name, source, criteria) or "" for name in chosen}
    known = _criterion_columns(free, source, {name: criteria[name] for name in criteria if name not in about.values()})
    in_doubt = "criterion" in columns and "criterion" not in stated and (about or known or mapping.criterion)
    if in_doubt and not any(match_criterion(cell, criteria) for cell in set(cells_of(sample, columns["criterion"]))):
        del columns["criterion"]  # Such as the user's "question".
    if not {"criterion", "value"} <= columns.keys() and "value" not in stated:
        about |= {name: criterion for name, criterion in known.items() if criterion not in mapping.stated}
    columns = {meaning: name for meaning, name in columns.items() if name not in about}
    if about and "value" not in stated:
        columns.pop("value", None)
    elif "value" in columns:
        about[columns["value"]] = "" if "criterion" in columns else mapping.criterion
    if "id" not in stated and key(columns.get("id", "")) != "conversationid":
        unused = [name for name in free if name not in about and name not in columns.values()]
        columns |= _id_column(source, sample, columns.get("id"), unused, context)
    others = [name for name in free if name not in about and name not in columns.values()]
    # Several columns about one criterion are a rater's or a metric's each.
    shared = Counter(about.values())
    targets = {name: Target(name if shared[criterion] > 1 else "", criterion) for name, criterion in about.items()}
    return TableLayout(columns, targets, others, mapping.from_0)


def match_criterion(name: str, criteria: Collection[str]) -> str | None:
    """The criterion that is written so, or else the only one that differs from it in case, spacing or punctuation."""
    if name in criteria:
        return name
    alike = [criterion for criterion in criteria if key(criterion) == key(name)]
    return alike[0] if len(alike) == 1 and key(name) else None


def criterion_of(column: str, source: Source, criteria: Criteria) -> str | None:
    """The one that a column is named after, as `tone` and `Answer.tone` are, or whose question heads it."""
    if named := match_criterion(column, criteria) or match_criterion(column.rpartition(".")[2], criteria):
        return named
    headings = {key(column), key(source.captions.get(column, ""))} - {""}
    asked = [name for name, criterion in criteria.items() if key(criterion.question) in headings]
    return asked[0] if len(asked) == 1 else None


def _criterion_columns(names: list[str], source: Source, criteria: Criteria) -> dict[str, str]:
    """Where several columns could be one criterion's, it is the one with its very name, or none."""
    found = {name: criterion for name in names if (criterion := criterion_of(name, source, criteria))}
    exact = {name: criterion for name, criterion in found.items() if match_criterion(name, criteria)}
    rivals = Counter(found.values())
    return {name: criterion for name, criterion in found.items() if rivals[criterion] == 1 or name in exact}


def _id_column(
    source: Source, sample: list[Row], named: str | None, unused: list[str], context: Context
) -> dict[str, str]:
    if context.stored_among is None:
        return {}
    values = {name: cells_of(sample, name) for name in ([named] if named else []) + unused}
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
