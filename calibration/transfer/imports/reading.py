"""All that one file brings, in one stream: conversations, then ratings and scores."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from annotate.files.answers import AnswerTable
from annotate.files.batch import Batch, batches_of, peek_batches, rows_of
from annotate.files.columns import (
    ID_NAMES,
    PLACE,
    SAMPLED_ROWS,
    Context,
    Criteria,
    cells_of,
    expected_names,
    listed,
    match_columns,
    match_criterion,
    names_in,
    note_ignored,
    without,
)
from annotate.files.doubts import ask_about_dropped
from annotate.files.mapping import REPEATABLE, Mapping
from annotate.files.paths import flattened
from annotate.files.rows import read_batches, with_later_rows
from annotate.files.source import Row, Source
from annotate.files.spelling import MAX_ID, key, label
from annotate.files.tables import is_unnamed
from annotate.refusals import BadFile, Problem
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import records
from annotate.transcripts.formats.files import (
    SHOWN_ROWS,
    conversation_columns,
    detect,
    placed_rows,
    sample_throughout,
    stream_items,
)
from annotate.transcripts.formats.origins import IN_PARTS, PLACED
from annotate.transcripts.formats.records import FileReading, Item, Judgment, Measurement, Rows, attached_keys
from calibration import scorefile
from calibration.scorefile import Score, ScoreTable
from calibration.transfer.imports.answers import FIELDS
from calibration.transfer.imports.beside import ask_about_messages, kinds_beside, mapping_beside, other_columns
from calibration.transfer.imports.classifiers import classifier_name, one_score_a_row, one_text_a_row
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.rating_table import (
    UNNAMED_RATER,
    VOCABULARY,
    RatingRow,
    RatingTable,
)


@dataclass
class Many:
    """A run of a table's ratings or scores, with a column for each of their fields."""

    table: str
    lines: Sequence[int]
    columns: Sequence[Sequence[Any]]
    entry: Callable[..., RatingRow | Score | Measurement]

    def column(self, field: str) -> Sequence[Any]:
        return self.columns[FIELDS[self.table].index(field)]

    def one_by_one(self) -> Iterator[tuple[int, RatingRow | Score | Measurement]]:
        return zip(self.lines, map(self.entry, *self.columns), strict=True)


Table = Iterator[Row | Batch | Problem]
Entry = tuple[int, Item | RatingRow | Score] | Many | Problem

_ANSWER_NAMES = expected_names(VOCABULARY) | expected_names(scorefile.VOCABULARY)
_MEANINGS = list(dict.fromkeys([*records.VOCABULARY, "time", *REPEATABLE, *VOCABULARY, *scorefile.VOCABULARY]))
# Langfuse, Phoenix and MLflow keep people's and machines' answers in one table, and say whose each row is.
_MAKER_COLUMNS = {"source", "annotatorkind", "sourcetype"}
_MAKERS = dict.fromkeys(["ANNOTATION", "HUMAN"], "ratings") | dict.fromkeys(
    ["EVAL", "API", "LLM", "LLM_JUDGE", "CODE"], "scores"
)


@dataclass
class FileReader:
    source: Source
    options: ImportOptions
    criteria: Criteria
    stored_among: Callable[[set[str]], Collection[str]]
    ids_in_order: Callable[[], Iterator[str]]
    free_text: Collection[str] = ()

    def __post_init__(self) -> None:
        self.mapping, self.criteria = self.options.mapping, self.criteria or {}
        self.reading = FileReading(self.source, self.mapping, self.criteria)
        self.format = ""
        self.taken: dict[str, str] = {}  # The meaning of each column that has been found to have one.
        self._values: list[str] = []  # Columns whose values a table has taken, and so no other may.
        self._read_meanings = {"ignore", "metadata", "time"}
        self._read_names: set[str] = set()  # Of what a tool's own ratings and scores are about.

    @property
    def first_rows(self) -> list[Row]:
        return self.reading.first_rows

    def entries(self) -> Iterator[Entry]:
        self._check_mapping()
        self.taken |= {name: meaning for meaning, name in self.mapping.columns if name}
        if self.options.kind == "transcripts" or self._brings_conversations():
            return chain(self._with_conversations(), self._unread_columns())
        self._read_meanings |= records.VOCABULARY.keys()  # The text of stored conversations is not read again.
        return chain(self._answers_alone(), self._unread_columns())

    def _unread_columns(self) -> Iterator[Entry]:
        """Asks, once all else has been read, about a stated column that nothing read."""
        meanings = self._read_meanings.union(self.reading.format.meanings if self.reading.format else ())
        names = self._read_names.union(self.mapping.in_messages)
        for meaning, name in self.mapping.columns:
            if self.format and name and meaning not in meanings and name not in names:
                cause = f"it is read as {self.format!r}, and nothing would take {name} as the {meaning}"
                remedy = (
                    "Leave that column out of the mapping, or say where the conversations are (--column messages=NAME)."
                )
                self.source.ask("unread-column", None, cause, remedy)
        yield from ()

    def _check_mapping(self) -> None:
        meanings, criterion = [*self.criteria, *_MEANINGS], self.mapping.criterion
        if unknown := [meaning for meaning, _ in self.mapping.columns if meaning not in meanings]:
            raise self.source.refusal(
                None, f"no column can mean {unknown[0]!r}", f"Choose from {listed(meanings, 40)}."
            )
        if criterion and self.criteria and criterion not in self.criteria:
            cause = f"the rubric has no criterion {criterion!r}"
            raise self.source.refusal(None, cause, f"Use one of {listed(self.criteria)}.")

    def _brings_conversations(self) -> bool:
        """A table of answers often repeats the text of conversations that are stored. That text is not read."""
        # What is assumed here may not hold for the reading that follows.
        trial = FileReading(replace(self.source, notes=[], questions={}), self.mapping)
        try:
            found, _ = detect(trial)
        except BadFile:
            return False
        if found is None or not found.has_columns or any(attached_keys(row.fields) for row in trial.sample):
            return found is not None
        names = [
            name for name in names_in(trial.sample) if not (is_unnamed(name) or match_criterion(name, self.criteria))
        ]
        asks_questions = {"question", "answer"} <= set(map(key, trial.source.columns)) and any(
            match_criterion(cell, self.criteria) for name in names for cell in set(cells_of(trial.sample, name))
        )
        # A rating or a row's number may equal a stored id, so where conversations have ids, those decide.
        if named := match_columns(names, {"id": ID_NAMES}, self.mapping.stated):
            names = [*named.values(), *(name for name in names if key(name) in expected_names({"id": PLACE["id"]}))]
        ids = {cell for name in names for cell in cells_of(trial.sample, name)}
        return bool(trial.source.columns) and not asks_questions and not self.stored_among(ids)

    def _with_conversations(self) -> Iterator[Entry]:
        tables, answers = None, set[str]()
        for entry in stream_items(self.reading):
            if tables is None:
                self.format = self.reading.format.name if self.reading.format else ""
                tables = self._tables_beside()
                # A scenario is the conversation's too, and a path's whole column would show the answer.
                answers = {name for table in tables for name in table.taken} - {"scenario", *PLACED.values()}
                answers |= {name.partition(".")[0] for table in tables for name in table.layout.targets}
            if answers and isinstance(entry, tuple) and isinstance(found := entry[1], Conversation):
                kept = {name: value for name, value in found.metadata.items() if name not in answers}
                entry = entry[0], replace(found, metadata=kept)
            if self.mapping.columns and isinstance(entry, tuple) and not isinstance(given := entry[1], Conversation):
                self._read_names.add(given.criterion if isinstance(given, Judgment) else given.metric)
            yield entry
        note_ignored(self.source, sorted(self.reading.varying - self.taken.keys()))
        for table in tables or []:
            yield from _entries_of(table, placed_rows(self.reading, for_ratings=isinstance(table, RatingTable)))

    def _tables_beside(self) -> list[AnswerTable[Any]]:
        reading = self.reading
        if not (reading.format and reading.format.has_columns and reading.sample):
            return []
        self.taken |= conversation_columns(reading)
        sample_throughout(reading)
        sample = other_columns(reading)
        mapping, tables = mapping_beside(reading, sample), list[AnswerTable[Any]]()
        for kind in kinds_beside(reading, sample, mapping, self.options, self.criteria):
            context = replace(self._context(kind, mapping), beside=True, by_part=reading.format in IN_PARTS)
            tables.append(self._table(kind, sample, context))
            sample, mapping = without(sample, self._values), _ignoring(mapping, self._values)
        ask_about_dropped(self.source, without(sample, self.taken), self._context("", mapping), "metadata")
        ask_about_messages(reading, self.criteria)
        return tables

    def _answers_alone(self) -> Iterator[Entry]:
        kind, source, mapping = self.options.kind, self.source, self.mapping
        sample, rows = _peek(self._rows(source), SAMPLED_ROWS)
        classifier = classifier_name(sample[0].fields) if sample and kind == "scores" else ""
        self.format = classifier or f"A table of {kind}"
        if maker := _maker_column(sample):
            yield from chain(self._made_by("scores", maker), self._made_by("ratings", maker))
            return
        if classifier:
            rows = one_text_a_row(rows_of(rows))
        if self.options.in_order:
            rows = self._numbered(rows_of(rows))
        if classifier:
            yield from self._read(kind, one_score_a_row(source, rows_of(rows), self.options.metric), Context())
            return
        later = with_later_rows(source, sample, self._rows)[len(sample) :]
        yield from self._read(kind, rows, self._context(kind, mapping), later)
        other = "rating" if kind == "scores" else "score"
        if mapping.names(other) and other not in self.criteria:
            rest = _ignoring(mapping, [name for name in self._values if name not in mapping.names(other)])
            good = (row for row in self._rows(source) if not isinstance(row, Problem))
            yield from self._read(f"{other}s", good, self._context(f"{other}s", rest), later)

    def _made_by(self, kind: str, maker: str) -> Iterator[Entry]:
        """People's rows, or machines'."""
        named = (
            {"criterion": "name", "rater": "authorUserId"}
            if kind == "ratings"
            else {"metric": "name", "reason": "comment"}
        )
        columns = [(meaning, name) for meaning, name in named.items() if name in [*self.source.columns, "name"]]
        mapping = _ignoring(self.mapping.updated(Mapping(columns=tuple(columns))), [maker, "stringValue"])
        context = self._context(kind, mapping)
        if kind == "ratings":
            context = replace(context, who=context.who or UNNAMED_RATER)
        for entry in self._read(kind, _rows_of(kind, maker, rows_of(self._rows(self.source))), context):
            if isinstance(entry, Many) and kind == "ratings":  # The tool may ask what the rubric does not.
                yield from zip(entry.lines, map(Judgment, *entry.columns[:6]), strict=True)
            else:
                yield entry

    def _rows(self, source: Source) -> Table:
        rows: Table = read_batches(source, _ANSWER_NAMES | set(map(key, [*self.criteria, *self.mapping.names()])))
        first, rows = _peek(rows, SHOWN_ROWS)
        if len(first) == 1 and (inner := self._unwrapped(first[0])):
            first, rows = inner[:SHOWN_ROWS], iter(inner)
            source.columns = names_in(first)
        self.reading.first_rows, single = first, rows_of(rows)
        return rows if (mapped := self.mapping.apply(source, single)) is single else mapped

    def _unwrapped(self, document: Row) -> list[Row]:
        """The records of a page such as {"items": [...]}, if it is they that name conversations."""
        lists = [found for value in document.fields.values() if (found := records.objects(value))]
        if not lists or self.stored_among({label(cell)[:MAX_ID] for cell in document.fields.values()}):
            return []
        for found in lists:
            if self.stored_among({label(cell)[:MAX_ID] for cell in flattened(found[0]).values()}):
                return [Row(document.line, fields) for fields in found]
        return []

    def _context(self, kind: str, mapping: Mapping) -> Context:
        who = self.options.rater if kind == "ratings" else self.options.metric
        return Context(who, mapping, self.criteria, self.stored_among, free_text=self.free_text)

    def _read(self, kind: str, rows: Table, context: Context, later: Sequence[Row] = ()) -> Iterator[Entry]:
        sample, rows = _peek(rows, SAMPLED_ROWS)
        if not sample:
            return (row for row in rows if isinstance(row, Problem))
        return _entries_of(self._table(kind, [*sample, *later], context), rows)

    def _table(self, kind: str, sample: list[Row], context: Context) -> AnswerTable[Any]:
        table = (RatingTable if kind == "ratings" else ScoreTable)(self.source, sample, context)
        try:
            table.settle()
        finally:  # A refused file is the one whose columns its user must see.
            self.taken = {name: m for name, m in table.taken.items() if name not in PLACED.values()} | self.taken
        self._values += table.layout.targets
        self._read_meanings |= {*table.layout.columns, *self.criteria}
        self._read_names |= table.taken.keys()
        return table

    def _numbered(self, rows: Rows) -> Rows:
        ids, count = self.ids_in_order(), 0
        for row in rows:
            count += 1
            if (conversation := next(ids, None)) is None:
                raise self._miscounted(f"it has more rows than the project's {count - 1:,} transcripts")
            yield Row(row.line, {**row.fields, "conversation_id": conversation}) if isinstance(row, Row) else row
        if rest := sum(1 for _ in ids):
            raise self._miscounted(f"it has {count:,} rows, and the project has {count + rest:,} transcripts")

    def _miscounted(self, cause: str) -> Exception:
        return self.source.refusal(None, cause, "Give each row a conversation_id in place of relying on their order.")


def _peek(rows: Table, count: int) -> tuple[list[Row], Table]:
    return peek_batches(batches_of(rows), count)


def _entries_of(table: AnswerTable[Any], rows: Table) -> Iterator[Entry]:
    for found in table.read_columns(rows):
        yield found if isinstance(found, Problem) else Many(f"{table.meaning}s", *found, table.entry)


def _maker_column(sample: list[Row]) -> str | None:
    names = names_in(sample)
    makers = (name for name in names if key(name) in _MAKER_COLUMNS and "name" in names)
    return next((name for name in makers if (cells := set(cells_of(sample, name))) and cells <= _MAKERS.keys()), None)


def _rows_of(kind: str, maker: str, rows: Rows) -> Rows:
    for row in rows:
        if isinstance(row, Problem):
            if kind == "scores":  # It is told once.
                yield row
        elif _MAKERS.get(label(row.fields.get(maker)), "scores") == kind:
            word = row.fields.get("stringValue")  # Where Langfuse has one, `value` may be a mere 0.
            yield Row(row.line, row.fields | {"value": word}) if word else row


def _ignoring(mapping: Mapping, names: list[str]) -> Mapping:
    return mapping.updated(Mapping(columns=tuple(("ignore", name) for name in names)))
