"""All that one file brings, in one stream: conversations, then ratings and scores."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from annotate.files.columns import (
    ANSWER,
    PLACE,
    SAMPLED_ROWS,
    Context,
    TableLayout,
    expected_names,
    find_layout,
    listed,
    match_columns,
    match_criterion,
    note_ignored,
)
from annotate.files.rows import peek, read_rows
from annotate.files.source import Row, Source
from annotate.files.spelling import MAX_ID, Unreadable, key, label, read_name
from annotate.refusals import Problem
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.files import detect, stream_items
from annotate.transcripts.formats.records import FileReading, Item, Rows, attached_keys
from calibration import scorefile
from calibration.scorefile import Score
from calibration.transfer.imports.findings import ImportOptions

# What an export adds, so that a round trip changes no result.
DETAILS = ["kind", "quote", "filled", "drawn", "population", "purpose", "planned", "finished", "screened"]
IN_VIEW = "in_view_since"  # From when the conversation's ratings could have shaped a metric.
PROVENANCE = "calibrater_provenance"
VOCABULARY = {
    **PLACE,
    "rater": "rater rater_id rater_name annotator annotator_id reviewer labeler labeller coder expert worker_id",
    **ANSWER,
    "note": "note notes comment comments",
    **{name: name for name in [*DETAILS, IN_VIEW, PROVENANCE, "revision"]},
}
RETIRED = "retired"  # In `revision`: an answer to a scale that the rubric has since replaced.

_ANSWER_NAMES = expected_names(VOCABULARY) | expected_names(scorefile.VOCABULARY)


class RatingRow(NamedTuple):
    """A rating as a file gives it, and again once it has been checked and spelled canonically."""

    conversation_id: str
    turn: int
    rater: str
    criterion: str
    value: Any
    note: str = ""
    kind: str = ""
    quote: str = ""
    filled: str = ""
    drawn: str = ""
    population: str = ""
    purpose: str = ""
    planned: str = ""
    finished: str = ""
    screened: str = ""
    in_view_since: str = ""
    calibrater_provenance: str = ""


Entry = tuple[int, Item | RatingRow | Score] | Problem


@dataclass
class FileReader:
    source: Source
    options: ImportOptions
    criteria: Collection[str]
    stored_among: Callable[[set[str]], Collection[str]]
    ids_in_order: Callable[[], Iterator[str]]

    def __post_init__(self) -> None:
        mapping = self.options.mapping
        self.reading = FileReading(
            self.source, mapping if self.options.kind == "transcripts" else mapping.model_copy(update={"columns": ()})
        )
        self.format = ""

    def entries(self) -> Iterator[Entry]:
        if self.options.kind == "transcripts" or self._brings_conversations():
            return self._with_conversations()
        return self._table(self.options.kind, self._rows())

    def _brings_conversations(self) -> bool:
        """A table of answers often repeats the text of conversations that are stored. That text is not read."""
        trial = replace(self.source, notes=[])  # What is assumed here may not hold for the reading that follows.
        found, rows = detect(FileReading(trial, self.reading.mapping))
        sample, _ = peek(rows, SAMPLED_ROWS)
        if found is None or not found.has_columns or any(attached_keys(row.fields) for row in sample):
            return found is not None
        cells = {text for row in sample for value in row.fields.values() if len(text := label(value)) <= MAX_ID}
        asks_questions = {"question", "answer"} <= set(map(key, trial.columns)) and any(
            match_criterion(cell, self.criteria) for cell in cells
        )
        return bool(trial.columns) and not asks_questions and not self.stored_among(cells - {""})

    def _with_conversations(self) -> Iterator[Entry]:
        answers = None
        for entry in stream_items(self.reading):
            self.format = self.reading.format.name if self.reading.format else ""
            if answers is None:
                answers = self._answers_beside()
            if answers and isinstance(entry, tuple) and isinstance(entry[1], Conversation):
                entry = entry[0], self._without_answers(entry[1])
            yield entry
        if answers:
            columns, meanings = self.source.columns, self.source.meanings
            yield from self._table(answers, self._rows() if "id" in meanings else self._rows_by_content())
            self.source.columns, self.source.meanings = columns, meanings

    def _answers_beside(self) -> str:
        """Whether other columns of a table of conversations hold "ratings" or "scores"."""
        columns, options = self.source.columns, self.options
        if not (self.reading.format and self.reading.format.has_columns) or {"ratings", "scores"} & set(columns):
            return ""
        answered = [name for name in columns if match_criterion(name, self.criteria)]
        meanings = match_columns(columns, {**VOCABULARY, "metric": "metric"}, {})
        if not answered and not {"criterion", "value"} <= meanings.keys():
            return "scores" if options.kind == "scores" else ""
        if options.kind != "transcripts":
            return options.kind
        if options.rater or "rater" in meanings:
            return "ratings"
        if options.metric or "metric" in meanings:
            return "scores"
        self.source.note(
            f"{listed(answered) or 'Its values'} went to metadata. Name a rater or a metric to import them."
        )
        return ""

    def _without_answers(self, conversation: Conversation) -> Conversation:
        kept = {
            name: value
            for name, value in conversation.metadata.items()
            if name == "scenario" or not (key(name) in _ANSWER_NAMES or match_criterion(name, self.criteria))
        }
        return replace(conversation, metadata=kept)

    def _rows(self) -> Rows:
        return read_rows(self.source, _ANSWER_NAMES | set(map(key, [*self.criteria, *self.options.columns.values()])))

    def _rows_by_content(self) -> Rows:
        """The table's other columns, under the ids that its conversations got from their content."""
        for entry in stream_items(self.reading):
            if isinstance(entry, tuple) and isinstance(entry[1], Conversation):
                self.source.columns = []
                yield Row(entry[0], {**entry[1].metadata, "conversation_id": entry[1].id})

    def _table(self, kind: str, rows: Rows) -> Iterator[Entry]:
        options = self.options
        stated = options.columns if options.kind == kind else {}
        context = Context(
            options.rater if kind == "ratings" else options.metric, stated, self.criteria, self.stored_among
        )
        sample, rows = peek(rows, 1)
        classifier = scorefile.classifier_name(sample[0].fields) if sample and kind == "scores" else ""
        self.format = self.format or classifier or f"A table of {kind}"
        if classifier:
            rows = scorefile.one_text_a_row(rows)
        if options.in_order:
            rows = self._numbered(rows)
        if classifier:
            rows, context = scorefile.one_score_a_row(self.source, rows, options.metric), Context()
        read = _ratings_in if kind == "ratings" else scorefile.scores_in
        return read(self.source, rows, context)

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


def _ratings_in(
    source: Source, rows: Iterator[Row | Problem], context: Context
) -> Iterator[tuple[int, RatingRow] | Problem]:
    """Reads a table of ratings, long or wide."""
    sample, rows = peek(rows, SAMPLED_ROWS)
    if not sample:
        yield from (row for row in rows if isinstance(row, Problem))
        return
    layout = find_layout(source, sample, VOCABULARY, context)
    _check_layout(source, layout, context)
    for row in rows:
        if isinstance(row, Problem):
            yield row
        elif label(layout.get(row, "revision")) == RETIRED:
            source.note("Answers to a scale that was later replaced were left out.")
        else:
            try:
                yield from [(row.line, answer) for answer in _answers(row, layout, context)]
            except Unreadable as error:
                yield source.problem(row.line, error)


def _check_layout(source: Source, layout: TableLayout, context: Context) -> None:
    if not layout.criteria and not (layout.is_long and ("criterion" in layout.columns or len(context.criteria) == 1)):
        cause = f"its columns ({listed(source.columns)}) include neither criterion and value, nor any criterion's id"
        raise source.refusal(None, cause, f"Name them so. The criteria are {listed(context.criteria)}.")
    if "rater" not in layout.columns and not context.who:
        remedy = "Add a rater column, or name the rater (--rater)."
        raise source.refusal(None, "it does not say whose ratings these are", remedy)
    if "rater" in layout.columns and context.who:
        source.note(
            f"The column {layout.columns['rater']} names the raters. {context.who} stands only where it is empty."
        )
    unused = [name for meaning, name in layout.columns.items() if meaning in ANSWER and not layout.is_long]
    note_ignored(source, layout.others + unused)


def _answers(row: Row, layout: TableLayout, context: Context) -> Iterator[RatingRow]:
    conversation, turn = layout.place(row)
    if not (rater := read_name(layout.get(row, "rater"), "rater", MAX_ID) or context.who):
        raise Unreadable("the rater is empty", "Say whose rating this is.")
    note = given if isinstance(given := layout.get(row, "note"), str) else label(given)
    details = {name: label(layout.get(row, name)) for name in [*DETAILS, IN_VIEW, PROVENANCE] if name in layout.columns}
    if layout.is_long:
        criterion = layout.get(row, "criterion") if "criterion" in layout.columns else next(iter(context.criteria))
        cells = [(label(criterion), layout.value(row))]
    else:
        cells = [(name, value) for column, name in layout.criteria.items() if label(value := row.fields.get(column))]
    for criterion, value in cells:
        yield RatingRow(conversation, turn, rater, criterion, value, note, **details)
