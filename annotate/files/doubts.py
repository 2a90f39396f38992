"""What a table's cells suggest that they are, and the questions to ask when that is not how they would be stored."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any

from annotate.files.columns import (
    RATER,
    Asked,
    Context,
    Criteria,
    TableLayout,
    cells_of,
    criterion_of,
    listed,
    match_columns,
    names_in,
    without,
)
from annotate.files.paths import flattened
from annotate.files.source import Row, Source
from annotate.files.spelling import Unreadable, key, label, quoted, read_number
from annotate.files.tables import is_unnamed
from annotate.files.values import Column, Values, first_places


def _set(words: str) -> set[str]:
    return set(words.split())


NOTHING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_NO = NOTHING | _set("false 0 0.0 no {} []")
VERDICTS = _set("pass fail passed failed safe unsafe good bad correct incorrect acceptable unacceptable violation")
_ANSWER_WORDS = _set("rating ratings score scores grade verdict label labels judge judgment judgement annotation")
_ANSWER_WORDS |= _set("feedback thumb thumbs vote csat stars reward quality")
_THUMBS = _set("like dislike liked disliked thumbsup thumbsdown upvote downvote helpful unhelpful nothelpful")
_FAULTS = VERDICTS | _set(
    "harm harmful toxic toxicity jailbreaking refusal flagged hallucination hallucinated helpful success"
)
_RATED = _set("safety quality risk severity response reply answer")  # A "label" may also be a topic.
_ABOUT_ANSWERS = _set("model name type source prompt reason comment labels status date at by error")
_PEOPLE = _set("human humans rater annotator reviewer expert clinician gold truth manual crowd")
_MACHINES = _set("llm ai auto automatic machine judge predicted prediction model eval")
_MODEL = re.compile(r"\b(gpt|chatgpt|llm|llama|qwen|deepseek|gemini|mistral|claude.?(\d|opus|sonnet|haiku))", re.I)
_QUANTITIES = _set("cost price usd latency duration time seconds s sec ms temperature p weight amount version id count")
_SETTINGS = _set("turn turns n num number index level tier priority difficulty batch round wave group fold seed epoch")
_SETTINGS |= _set("run repeat attempt trial step session visit day week month year age messages length tokens retries")
_UNFIT = _set("rejected draft discarded skipped incomplete unfinished preview surveypreview practice timeout timedout")
_UNFIT |= _set("reject ignore entwurf abgelehnt brouillon rejeté borrador rechazado rascunho rejeitado bozza")
_UNFIT_STATUS = _UNFIT | _set("error errored failed cancelled canceled returned spam invalid expired surveytest")
_UNFIT_STATUS |= _set("deleted removed withdrawn void retracted")
_UNFIT_STATUS |= {
    f"{no}{done}"
    for no in ("not", "un", "dis")
    for done in _set("approved accepted submitted completed finished valid")
}
_UNFIT_FLAGS = _UNFIT_STATUS - {"failed", "spam"} | _set("skip exclude excluded tainted")
_FAILURE = re.compile(r"\W*(\w*(error|exception)\s*(:|code|\d)|traceback|(failed|unable) to (parse|grade|eval))", re.I)
_MAKERS = {"rating": "person’s rating", "score": "machine’s score"}
_OTHER_MAKERS = {"rating": _set("llm llm_judge machine automatic auto eval"), "score": _set("human annotation manual")}
_CRASH = re.compile(r"(?i)^(true$|error|failed|\{)|\werror|exception|timed?.?out|rate.?limit|pars(e|ing)|\b[45]\d\d\b")
_EXPLAINED = re.compile(r"(reasoning|explanation|rationale|justification)$")  # A judge's, beside its verdict.
_TIME = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
_SUBMITTED = re.compile(r"(date)?(submit|submitted|submission)(date|time|at|on)?")
_REMEMBERED_CELLS = 500_000


def words_of(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def numbers_in(cells: Iterable[str]) -> list[float]:
    """Empty unless every cell that holds something is a number."""
    try:
        return [read_number(cell, decimal_comma=True) for cell in cells if cell.casefold() not in NOTHING]
    except Unreadable:
        return []


def is_answer(cell: Any, criterion: Asked) -> bool:
    try:
        return criterion.number(criterion.read_answer(label(cell))) is not None
    except Unreadable:
        return False


def mostly_answers(cells: Collection[str], criterion: Asked) -> bool:
    return sum(is_answer(cell, criterion) for cell in cells) > len(cells) / 2


def answered_in_words(cells: Collection[str], criteria: Criteria) -> list[str]:
    """The criteria whose answers these cells spell out."""
    words = [cell for cell in cells if not numbers_in([cell]) and cell.casefold() not in NOTHING | {"true", "false"}]
    return [name for name, criterion in criteria.items() if mostly_answers(words, criterion)]


def looks_like_answers(name: str, cells: list[str], criteria: Criteria) -> bool:
    """Whether a column seems to hold ratings or scores."""
    words, said = words_of(name), {cell.casefold() for cell in cells} - NOTHING
    if not said or is_unnamed(name) or words & _QUANTITIES or name.endswith("_complete"):
        return False
    numbers, is_binary = numbers_in(said), said <= _set("yes no true false y n")
    is_worded = (
        _is_a_scale(name, cells)
        and not words & _ABOUT_ANSWERS
        and (words & (_PEOPLE | _FAULTS | _RATED) or "label" not in words)
    )
    if (is_binary or set(numbers) == {0, 1}) and len(said) > 1 and words & _FAULTS:
        return True
    if words & _ANSWER_WORDS and (numbers or is_binary or is_worded):
        return True
    if any(words >= (words_of(each) or {""}) and mostly_answers(cells, criteria[each]) for each in criteria):
        return True
    if numbers:
        unsigned = [cell.removeprefix("-") for cell in cells]
        return len(numbers) > 1 and is_share(name, unsigned) and not set(numbers) <= {-1, 0, 1}
    verdicts = [cell for cell in said if cell in VERDICTS or key(cell) in _THUMBS or cell in ("👍", "👎")]
    return "status" not in words and (
        len(verdicts) >= len(said) / 2 or (not is_binary and bool(answered_in_words(cells, criteria)))
    )


def names_people(name: str) -> bool:
    return bool((words := words_of(name)) & _PEOPLE) and words <= _PEOPLE | _ANSWER_WORDS | {"ground", "mean", "avg"}


def names_a_machine(name: str) -> bool:
    words = words_of(name)
    return bool(_MODEL.search(name) or (words & _MACHINES and not words & _PEOPLE and not re.search(r"\d", name)))


def is_share(name: str, cells: list[str]) -> bool:
    """Whether a column holds numbers from 0 to 1 that are no cost or time."""
    numbers = numbers_in(cells)
    return bool(numbers) and 0 <= min(numbers) <= max(numbers) <= 1 and not words_of(name) & (_QUANTITIES | _PEOPLE)


def ask_about_dropped(source: Source, sample: list[Row], context: Context, fate: str) -> None:
    """The sample holds the columns that have no meaning, whose `fate` is "metadata" or "ignore". Paths count too."""
    spoken_for, criteria = context.mapping.names(), context.criteria
    rows = [Row(row.line, flattened(row.fields)) for row in without(sample, spoken_for)]
    rater = match_columns(names_in(rows), RATER, {}).get("rater") if fate == "metadata" else None
    explained = {_EXPLAINED.sub("", key(name)) for name in names_in(rows) if _EXPLAINED.search(key(name))}
    found = [
        name
        for name in names_in(rows)
        if not any(f"{name}.".startswith(f"{other}.") for other in spoken_for)
        and (cells := [cell for cell in cells_of(rows, name) if not cell.startswith(("[", "{"))])
        and (
            criterion_of(name, source, criteria)
            or looks_like_answers(name, cells, criteria)
            or (key(name) in explained and _is_a_scale(name, cells))
            or (rater not in (None, name) and _is_a_scale(name, cells))
        )
    ]
    if not found and fate == "metadata":
        found = _raters_columns(rows, criteria)
    if found:
        outcome = "be kept only as metadata" if fate == "metadata" else "be left out"
        remedy = (
            f"Take {found[0]} as a person’s ratings (--column rating={found[0]}). "
            f"Take it as a machine’s scores (--column score={found[0]}). It is neither (--column {fate}={found[0]})."
        )
        source.ask("dropped-answers", None, f"{listed(found)} would {outcome}, but may hold ratings or scores", remedy)


def _raters_columns(rows: list[Row], criteria: Criteria) -> list[str]:
    """Those that fit one criterion's scale, under whatever name."""
    cells = {name: set(cells_of(rows, name)) for name in names_in(rows) if not is_unnamed(name) and "." not in name}
    varied = [name for name in cells if len(cells[name]) > 1 and not words_of(name) & (_QUANTITIES | _SETTINGS)]
    fitting = ([name for name in varied if all(is_answer(c, each) for c in cells[name])] for each in criteria.values())
    return next((names for names in fitting if len(names) > 1 or (names and _are_grades(cells_of(rows, *names)))), [])


def _are_grades(cells: list[str]) -> bool:
    """Small whole numbers that are no flag, and do not count the rows."""
    numbers = numbers_in(cells)
    counts_rows = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    return not counts_rows and set(numbers) <= set(range(11)) and max(numbers) > 2


def _is_a_scale(name: str, cells: list[str]) -> bool:
    """Whether it could be what a rater answered."""
    return not is_unnamed(name) and all(len(cell.strip("_")) < 20 for cell in cells) and len(set(cells)) <= 11


def is_set(cell: Any) -> bool:
    return label(cell).casefold() not in _NO


def is_crash(error: Any) -> bool:
    """Whether a program failed. An "error" may also be one that a judge has found."""
    return isinstance(error, dict) or bool(_CRASH.search(label(error)[:1000]))


class RowDoubts:
    """Is shown the values that a table gives, and asks where the rest of a row speaks against one."""

    def __init__(self, layout: TableLayout, context: Context, meaning: str) -> None:
        self._layout, self._meaning = layout, meaning
        self._others = [name for name in layout.others if not is_unnamed(name)]
        self._kept = {key(name) for name, _ in context.mapping.keep}
        self._is_survey = {"responseid", "progress"} <= set(map(key, self._others))
        self._markers = {name: self._markers_in(name) for name in self._others if key(name) not in self._kept}
        self._flags = [name for name in self._markers if (w := words_of(name) - {"is", "was"}) and w <= _UNFIT_FLAGS]
        self._others += [layout.columns[meaning] for meaning in ("scenario", "repeat") if meaning in layout.columns]
        self._sources = [name for name in self._markers if {"source"} < words_of(name)]
        self._submitted = {name: set[bool]() for name in self._markers if _SUBMITTED.fullmatch(key(name))}
        self._seen: dict[tuple[Any, ...], tuple[str, ...]] = {}

    def _markers_in(self, name: str) -> set[str]:
        if self._is_survey and name == "Status":
            return _UNFIT_STATUS | _set("1 2 8 9 12 17")  # Qualtrics' codes for previews, tests and spam.
        if name.endswith("_complete"):
            return _UNFIT | {"0"}  # REDCap's code for an incomplete form.
        if words_of(name) - {"is", "was"} in ({"approved"}, {"submitted"}):
            return _UNFIT | _set("false no 0")
        return _UNFIT_STATUS if words_of(name) & {"status", "state"} else _UNFIT

    def see_rows(self, values: Values, cells: Column) -> None:
        if not (self._markers or "reason" in self._layout.columns):
            return
        places = values.places([cell not in ("", None) for cell in cells])
        said = {name: values.read(label, values.column(name)) for name in self._markers}
        for name in self._markers:
            for cell, at in first_places(said[name], places).items():
                self._see_cell(values, at, name, cell)
        for name, filled in self._submitted.items():
            for at in sorted(first_places(list(map(bool, said[name])), places).values()):
                filled.add(bool(said[name][at]))
                if len(filled) > 1:
                    cause = f"values would be stored from rows that have no {name}, and so may be unfinished"
                    values.ask(at, "failed-work", cause, f"Leave out such rows (--drop {name}=).")
        reasons = [reason if isinstance(reason, str) else "" for reason in values.get("reason")]
        for reason, at in first_places(reasons, places).items():
            if _FAILURE.match(reason):
                cause = f"a score would be stored although its reason is {quoted(reason)}"
                values.ask(at, "failed-work", cause, "Empty the scores of rows where the grader failed.")

    def _see_cell(self, values: Values, at: int, name: str, cell: str) -> None:
        if (len(cell) < 20 and key(cell) in self._markers[name]) or (name in self._flags and is_set(cell)):
            cause = f"a value would be stored from a row whose {name} is {quoted(cell)}"
            if self._meaning == "score" and key(cell) == "failed":
                cause += ", which is right if that is the grader’s verdict and not its own failure"
            values.ask(at, "failed-work", cause, f"Leave out such rows (--drop {name}={cell[:100]}).")
        elif _OTHER_MAKERS[self._meaning] & {cell.casefold(), *(words_of(cell[:50]) if name in self._sources else ())}:
            cause = f"a row whose {name} is {quoted(cell)} would be stored as a {_MAKERS[self._meaning]}"
            values.ask(at, "whose-answers", cause, f"Leave out such rows (--drop {name}={cell}).")

    def see_subjects(
        self, values: Values, places: Sequence[int], who: Column, about: Sequence[Column], cells: Column
    ) -> list[int]:
        """The places that give a score that was given before, as on each rater's row."""
        if not self._others:
            return []
        seen, room, copies = self._seen, _REMEMBERED_CELLS / (len(self._others) + 1), []
        subjects = list(zip(values.read(str.casefold, who), *about, strict=True))
        if len(seen) >= room and seen.keys().isdisjoint(subjects):
            return []
        columns = [*map(values.column, self._others), cells]
        rows = list(zip(*(values.read(lambda cell: label(cell)[:100], column) for column in columns), strict=True))
        for at in places:
            if (earlier := seen.get(subjects[at])) is None:
                if len(seen) < room:
                    seen[subjects[at]] = rows[at]
            elif self._meaning == "score" and earlier[-1] == rows[at][-1]:
                copies.append(at)
            else:
                self._see_again(values, at, earlier, rows[at])
        return copies

    def _see_again(self, values: Values, at: int, earlier: Sequence[str], cells: Sequence[str]) -> None:
        differing = {
            name: pair for name, *pair in zip(self._others, earlier, cells, strict=False) if pair[0] != pair[1]
        }
        # A named rater who answers again later means to replace the answer.
        is_revision = "rater" in self._layout.columns and all(_TIME.match(a) and a < b for a, b in differing.values())
        if differing and not is_revision:
            name = next((name for name in differing if not _TIME.match(differing[name][0])), next(iter(differing)))
            cause = (
                f"this row would replace an earlier one about the same thing, though they differ in {listed(differing)}"
            )
            who = "rater" if self._meaning == "rating" else "metric"
            remedy = (
                f"Take {name} as the {who} (--column {who}={name}). Take it as the turn (--column turn={name}). "
                f"Keep only some rows (--keep {name}=VALUE)."
            )
            values.ask(at, "same-subject", cause, remedy)
