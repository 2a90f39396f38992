"""The scores file: what `scorers` writes, and what `gate` and the stored `scores` read. No Django."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from operator import attrgetter, not_
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TextIO

from annotate.files.answers import AnswerTable, unwrapped
from annotate.files.batch import Batch, peek_batches
from annotate.files.columns import (
    ANSWER,
    METRIC,
    PLACE,
    RATER,
    SAMPLED_ROWS,
    Asked,
    Context,
    Target,
    cells_of,
    expected_names,
    find_layout,
    listed,
    match_columns,
    names_in,
)
from annotate.files.doubts import (
    NOTHING,
    VERDICTS,
    answered_in_words,
    is_answer,
    is_crash,
    is_set,
    names_people,
    numbers_in,
    words_of,
)
from annotate.files.paths import flattened
from annotate.files.rows import or_refuse, read_batches
from annotate.files.source import Row, Source, open_source
from annotate.files.spelling import (
    MAX_ID,
    MAX_NAME,
    Unreadable,
    as_text,
    key,
    label,
    plain_numbers,
    quoted,
    read_count,
    read_name,
    read_number,
)
from annotate.files.tables import is_unnamed
from annotate.files.values import Column, Entries, Values
from annotate.files.writing import write_csv
from annotate.refusals import BadFile, Problem

if TYPE_CHECKING:
    from annotate.transcripts.formats.records import Measurement


@dataclass(frozen=True, slots=True)
class Score:
    conversation_id: str
    turn: int  # 0 for the whole conversation.
    metric: str
    criterion: str  # Empty: tried on every criterion.
    value: float | None  # None: could not be scored.
    fingerprint: str = ""
    scenario: str = ""
    repeat: int | None = None
    reason: str = ""  # Why it got this value, or why it got none.
    provenance: str = ""  # In a project's export: what its metrics had seen, for the project that imports it.
    never_fail: bool = False  # Its scenario may never be flagged on this criterion.


class ScoreColumns(NamedTuple):
    """Many scores, with a list for each field of a Score. Making a Score of each takes longer than reading its row."""

    conversation_id: list[str]
    turn: list[int]
    metric: list[str]
    criterion: list[str]
    value: list[float | None]
    fingerprint: list[str]
    scenario: list[str]
    repeat: list[int | None]
    reason: list[str]
    provenance: list[str]
    never_fail: list[bool]

    @classmethod
    def of(cls, scores: Iterable[Score]) -> Self:
        return cls._make([*map(list, zip(*map(_FIELDS, scores), strict=True))] or ([] for _ in cls._fields))


_FIELDS = attrgetter(*ScoreColumns._fields)
VOCABULARY = {
    **PLACE,
    **METRIC,
    "criterion": ANSWER["criterion"],
    "value": "value score rating answer label",
    "fingerprint": "fingerprint metric_version version",
    "scenario": "scenario scenario_id",
    "repeat": "repeat",
    "reason": "reason explanation rationale",
    "never_fail": "never_fail never_fails",
    "error": "error error_message exception",
    "provenance": "calibrater_provenance",
}
_TRUTH = {"true": 1.0, "false": 0.0}
_OF_ERRORS = {"error", "exception", "message", "msg"}
_GRADERS = {"judge", "grader", "scorer", "evaluator", "eval", "llm", "api", "parse"}
_OF_A_RUN = {"cost", "usd", "latency", "duration", "seconds", "ms", "tokens", "timestamp", "seed", "temperature"}
_FAILURE_CODES = {-1.0, -9.0, -99.0, -100.0, -999.0, -9999.0, 999.0, 9999.0}


def read_scores(path: Path | str, metric: str = "") -> list[Score]:
    """Every score in the file, in order. Raises BadFile if a row cannot be read, or the file's reading is in doubt."""
    return list(map(Score, *read_score_columns(path, metric)))


def read_score_columns(path: Path | str, metric: str = "") -> ScoreColumns:
    columns: list[list[Any]] = [[] for _ in ScoreColumns._fields]
    problems = []
    with open_source(Path(path)) as source:
        sample, batches = peek_batches(read_batches(source, expected_names(VOCABULARY)), SAMPLED_ROWS)
        if not sample:
            or_refuse(batches)
            return ScoreColumns(*columns)
        (table := ScoreTable(source, sample, Context(who=metric))).settle()
        for found in table.read_columns(batches):
            if isinstance(found, Problem):
                problems.append(found)
            else:
                for column, more in zip(columns, found.columns, strict=True):
                    column += more
        if problems:
            raise BadFile(problems)
    return ScoreColumns(*columns)


def read_score(value: Any, decimal_comma: bool = False, criterion: Asked | None = None) -> float | None:
    """A word that is one of the criterion's answers is worth what our own judge would give for it."""
    text = label(value).casefold()
    if text in _TRUTH:
        return _TRUTH[text]
    if criterion and not numbers_in([text]) and is_answer(text, criterion):
        answer = criterion.read_answer(text)
        is_unordered = criterion.scale == "nominal" and not numbers_in([answer])
        return float(criterion.is_violation(answer)) if is_unordered else criterion.number(answer)
    return None if text in NOTHING else read_number(value, decimal_comma)


def unknown_word(word: Any, name: str) -> Unreadable:
    given = label(word)[:60]
    remedy = f"Say what it stands for (--value {given}=VALUE). Leave it unscored (--value {given}=)."
    return Unreadable(f"{quoted(word)} is not a number, so it cannot be a score of {name}", remedy)


class FailureCodes:
    """Finds the -1 or 999 that stands for "the grader failed" among a metric's real scores."""

    def __init__(self) -> None:
        self._codes: dict[tuple[str, float], int | None] = {}  # Each with its first line.
        self._negative: set[str] = set()  # The metrics that have other scores below 0.
        self._large: set[str] = set()  # Those that have other scores over 100.

    def see(self, line: int | None, metric: str, value: float | None, criterion: Asked | None) -> None:
        """A score from 0 to 100 tells it nothing."""
        if value in _FAILURE_CODES and not (criterion and is_answer(value, criterion)):
            self._codes.setdefault((metric, value), line)
        elif value is not None and not 0 <= value <= 100:
            (self._negative if value < 0 else self._large).add(metric)

    def ask(self, source: Source) -> None:
        for (metric, code), line in self._codes.items():
            if metric not in self._negative and (code < 0 or metric not in self._large):
                cause = f"{code:g} would be a score of {metric}, though it may mean that the grader failed"
                source.ask("failure-code", line, cause, f"Leave it unscored (--value {code:g}=).")


class ScoreTable(AnswerTable["Score | Measurement"]):
    """Where there is no rubric yet to say what a word is worth, it comes as a Measurement, in place of the value."""

    meaning = "score"

    def __init__(self, source: Source, sample: list[Row], context: Context) -> None:
        layout = find_layout(source, sample, VOCABULARY, context, context.mapping.names("score"))
        super().__init__(source, sample, context, layout, is_ours=set(COLUMNS) <= set(layout.columns.values()))
        self._is_import = context.stored_among is not None
        self._in_words: dict[str, str] = {}  # The criterion whose answers a metric spells out.
        self._codes = FailureCodes()
        self._errors: dict[str, list[str]] = {}  # For each column of scores, those that tell of its grader's failure.
        self._asked = cache(context.criterion)

    def settle(self) -> None:
        super().settle()
        layout, context = self.layout, self.context
        if self.is_ours:
            self._find_errors()
            return
        chosen = context.mapping.names("score")
        if "error" in layout.columns and numbers_in(cells_of(self.sample, layout.columns["error"])):
            layout.release("error")
        if "metric" in layout.columns and "metric" not in context.mapping.stated:
            self._check_metric_column()
        if chosen and not context.mapping.names("value", *context.criteria):
            layout.others += [name for name in layout.targets if name not in chosen]
            layout.targets = {name: target for name, target in layout.targets.items() if name in chosen}
        layout.take({} if layout.targets else self._wide_targets())
        if not context.who and "metric" not in layout.columns:
            layout.take({name: layout.targets[name]._replace(who=read_name(name, "metric")) for name in chosen})
            if not all(target.who for target in layout.targets.values()):
                options = "Name the metric (--metric NAME). Say which column names it (--column metric=NAME)."
                remedy = options if self._is_import else "Add a metric column."
                raise self.source.refusal(None, "it does not say which metric gave these scores", remedy)
        self._look_at_metrics(chosen)
        self._find_errors()

    def _find_errors(self) -> None:
        """`tone_error` tells only of `tone_score`. `error` and `judge_error` tell of every column."""
        layout, named = self.layout, self.layout.columns.get("error")
        alike = [name for name in layout.others if words_of(name) & {"error", "exception"}]
        for name in filter(None, [named, *(name for name in alike if not numbers_in(cells_of(self.sample, name)))]):
            own = words_of(name) - _OF_ERRORS
            columns = [column for column in layout.targets if own and own <= words_of(column)]
            for column in columns or (layout.targets if name == named or own <= _GRADERS else []):
                self._errors.setdefault(column, []).append(name)
                layout.others = [other for other in layout.others if other != name]

    def _check_metric_column(self) -> None:
        """A column such as "Judge" may hold that judge's scores."""
        layout, name = self.layout, self.layout.columns["metric"]
        cells = cells_of(self.sample, name)
        words = {cell.casefold() for cell in cells} - NOTHING
        in_words = words and (words <= {*VERDICTS, *_TRUTH} or answered_in_words(cells, self.context.criteria))
        if not ((numbers := numbers_in(cells)) or in_words):
            return
        places = {(label(layout.get(row, "id")), label(layout.get(row, "turn"))) for row in self.sample}
        are_scores = in_words or not layout.targets or not all(map(float.is_integer, numbers))
        if are_scores and (self.context.beside or len(places) == len(self.sample)):
            layout.release("metric")
            if "value" in layout.columns and "criterion" not in layout.columns:
                del layout.targets[layout.columns["value"]]
                layout.release("value")
        else:
            cause = f"metrics would be named {listed(dict.fromkeys(cells), 3)}, after what the column {name} holds"
            self.source.ask("metric-names", None, cause, f"Take those as scores (--column score={name}).")

    def _wide_targets(self) -> dict[str, Target]:
        source, layout, context = self.source, self.layout, self.context
        names = [name for name in layout.others if not is_unnamed(name) and self._holds_scores(self.sample, name)]
        names = [name for name in names if not match_columns([name], RATER, {})]
        if self._is_import:
            names = [name for name in names if not words_of(name) & _OF_A_RUN] or names
        criterion = context.mapping.criterion
        if not names or "criterion" in layout.columns:
            return {self._nested_score(): Target("", criterion)}
        if not context.who and "metric" not in layout.columns:
            return {name: Target(read_name(name, "metric"), criterion) for name in names}
        if not self._is_import:
            return {name: Target("", name) for name in names}
        if len(names) == 1:
            return {names[0]: Target("", criterion)}
        if "metric" in layout.columns:
            cause = f"none of its columns ({listed(names)}) is a criterion of the rubric"
            remedy = f"Say which is about which of {listed(context.criteria)} (--column CRITERION=NAME)."
            raise source.refusal(None, cause, remedy)
        source.note("No column is named after a criterion, so each became a metric of its own.")
        return {name: Target(read_name(f"{context.who}.{name}", "metric"), criterion) for name in names}

    def _nested_score(self) -> str:
        """The path to the only value that is called a score, as in a batch of a judge's replies."""
        rows = [Row(row.line, flattened(row.fields)) for row in self.sample]
        paths = [name for name in names_in(rows) if name.rpartition(".")[0] and self._holds_scores(rows, name)]
        named = [path for path in paths if key(path.rpartition(".")[2]) in ("score", "rating")]
        if len(named) == 1:
            self.layout.others = [name for name in self.layout.others if not named[0].startswith(f"{name}.")]
            self.source.note(f"The scores were taken from {named[0]}.")
            return named[0]
        *others, offered = (named or paths)[-5:] or ["NAME"]
        remedy = f"Say which does (--column score={offered})." + f" It may also be {listed(others)}." * bool(others)
        remedy = remedy if self._is_import else "Name that column value."
        raise self.source.refusal(None, f"none of its columns ({listed(self.source.columns)}) holds scores", remedy)

    def _holds_scores(self, sample: list[Row], name: str) -> bool:
        value_of = self.context.mapping.value_of
        cells = [label(value_of(unwrapped(row.fields.get(name)), name)).casefold() for row in sample]
        cells = [cell for cell in cells if 0 < len(cell) <= MAX_ID]
        return any(cell in (*_TRUTH, "nan") or numbers_in([cell]) for cell in cells) or bool(
            answered_in_words(cells, self.context.criteria)
        )

    def _look_at_metrics(self, chosen: list[str]) -> None:
        source, layout, context = self.source, self.layout, self.context
        words: dict[str, list[str]] = {}
        for row in self.sample:
            for column, (metric, _) in layout.targets.items():
                metric = metric or label(layout.get(row, "metric")) or context.who
                if column in row.fields:
                    cell = context.mapping.value_of(unwrapped(row.fields[column]), column, metric)
                    words.setdefault(metric, []).append(label(cell)[:MAX_ID])
        for metric, cells in words.items():
            if len(answered := answered_in_words(cells, context.criteria)) == 1:
                self._in_words[metric] = answered[0]
        if numeric := [name for name in layout.targets if numbers_in([name]) and name not in chosen]:
            source.ask("metric-names", None, f"a metric would be named {numeric[0]}", "Give the table a header row.")
        stated = [*context.mapping.names(), context.who]
        signs = [name for name in [*layout.targets, *words] if name not in stated and names_people(name)]
        signs += [] if chosen else match_columns(layout.others, RATER, {}).values()
        if signs:
            cause = f"going by {quoted(signs[0])}, people’s answers would be stored as a machine’s scores"
            remedy = "Import those as ratings, and say which columns hold a machine’s (--column score=NAME)."
            source.ask("whose-answers", None, cause, remedy)

    def read_columns(self, rows: Iterable[Row | Batch | Problem]) -> Iterator[Entries | Problem]:
        yield from super().read_columns(rows)
        self._codes.ask(self.source)

    def entry(self, *fields: Any) -> "Score | Measurement":
        return Score(*fields) if isinstance(value := fields[4], int | float | None) else value

    def columns_of(self, values: Values) -> Sequence[Column]:
        def names(meaning: str, longest: int = MAX_NAME, otherwise: str = "") -> list[str]:
            return values.read(lambda cell: read_name(cell, meaning, longest) or otherwise, values.get(meaning))

        conversations, turns = self.conversations_and_turns(values)
        metrics = values.targeted("who", names("metric", otherwise=self.context.who))
        criteria = values.targeted("criterion", names("criterion"))
        fingerprints, scenarios = names("fingerprint", MAX_ID), names("scenario", MAX_ID)
        repeats = values.read(partial(read_count, what="repeat"), values.get("repeat"))
        provenance = values.read(label, values.get("provenance"))
        never_fail = values.read(lambda cell: bool(read_score(cell)), values.get("never_fail"))
        for at in () if all(metrics) else values.places(map(not_, metrics)):
            values.fail(at, Unreadable("the metric is empty", "Name the metric that gave this score."))
        if self._in_words:
            criteria = [name or self._in_words.get(metric, "") for metric, name in zip(metrics, criteria, strict=True)]
        failures, reasons = self._failures(values), values.texts("reason")
        for at, failure in failures.items():
            reasons[at] = as_text(failure)
        cells = self.cells(values, metrics, criteria, skipped=failures)
        # A project keeps one score of each subject, and the gate one of each play.
        apart: list[Column] = [fingerprints] if self._is_import else [fingerprints, scenarios, repeats]
        self.doubt(values, [conversations, turns, metrics, criteria, *apart], cells)
        numbers, words = self._numbers(values, cells, metrics, criteria)
        for at in words:
            from annotate.transcripts.formats.records import Measurement  # Late, since it loads every format.

            numbers[at] = Measurement(conversations[at], metrics[at], cells[at], reasons[at], turns[at], criteria[at])
        details = fingerprints, scenarios, repeats, reasons, provenance, never_fail
        return conversations, turns, metrics, criteria, numbers, *details

    def _numbers(self, values: Values, cells: Column, metrics: Column, criteria: Column) -> tuple[list[Any], list[int]]:
        """With the places of the words that have yet to be given a worth."""
        numbers, words = plain_numbers(cells, self.source.decimal_comma), []
        known: dict[tuple[str, str], float | None] = {}
        for at in values.places([number is None or not 0.0 <= number <= 100.0 for number in numbers]):
            cell, asked = cells[at], self._asked(criteria[at])
            try:
                if numbers[at] is None:
                    if (said := (repr(cell), criteria[at])) not in known:
                        known[said] = read_score(cell, self.source.decimal_comma, asked)
                    numbers[at] = known[said]
                if not self.is_ours:
                    self._codes.see(values.lines[at], metrics[at], numbers[at], asked)
            except Unreadable as error:
                if not self._is_import or label(cell)[-1].isdigit():
                    values.fail(at, error)
                elif self.context.criteria:
                    values.fail(at, unknown_word(cell, metrics[at]))
                else:
                    words.append(at)
        return numbers, words

    def _failures(self, values: Values) -> dict[int, Any]:
        """What the rows say of their graders' failures, by the place of each score that this costs."""
        failures = {}
        telling = {name for names in self._errors.values() for name in names}
        for at in sorted({at for name in telling for at in values.places(values.read(is_set, values.column(name)))}):
            fields, column = values.row(at).fields, values.names[at]
            if not (name := next((name for name in self._errors.get(column, []) if is_set(fields.get(name))), None)):
                continue
            self.source.note(f"Rows that have something in {name} count as unscored.")
            failures[at] = fields[name]
            if label(fields.get(column)) and "error" not in self.context.mapping.stated and not is_crash(fields[name]):
                cause = f"this row would count as unscored, since its {name} is {quoted(fields[name])}"
                values.ask(at, "failed-work", cause, f"The grader did not fail (--column ignore={name}).")
        return failures


COLUMNS = [
    *("conversation_id", "turn", "metric", "criterion", "value"),
    *("fingerprint", "scenario", "repeat", "reason", "never_fail"),
]


def write_scores(scores: Iterable[Score], file: TextIO) -> None:
    """Writes CSV to a text file that was opened with newline=""."""
    write_csv(chain([COLUMNS], map(score_row, scores)), file)


def score_row(score: Score) -> list[object]:
    return [
        score.conversation_id,
        score.turn or None,
        score.metric,
        score.criterion,
        score.value,
        score.fingerprint,
        score.scenario,
        score.repeat,
        score.reason,
        "true" if score.never_fail else None,
    ]
