"""Agreement and thresholds with no server, by the code that makes a project's report."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from annotate.files.columns import ANSWER, PLACE, RATER, match_columns
from annotate.files.documents import parse_document
from annotate.files.mapping import Mapping as FileMapping
from annotate.files.spelling import Unreadable, label, read_number
from annotate.refusals import BadFile, Problem, Question, Refusal
from annotate.rubrics.schema import OFF_SCALE_SPELLINGS, Rubric, read_rubric
from annotate.transcripts.formats import read_conversations
from calibrater.evidence import DRAWN, Tables, evidence_of
from calibrater.report import Report
from calibrater.rows import Document, Rows, as_file, is_a, plain, records
from calibration.analysis.agreement import SharedRatings
from calibration.analysis.agreement import agreement as agreement_of
from calibration.analysis.document import MetricReport
from calibration.analysis.evidence_file import write_evidence
from calibration.analysis.report import analyse
from calibration.analysis.study import Study
from calibration.reports.wording.summary import standing_of
from calibration.scorefile import Score, read_score
from calibration.transfer.imports.rating_table import RatingRow

Drawn = Literal["random", "targeted", "unknown"]
ASKED = "criterion"  # The id of the one criterion that plain lists answer.
NEED_A_VIOLATION_LINE = ("violation_alpha", "violation_raw_agreement", "prevalence")
_OPTIONS = re.compile(r" ?\(--[^()]*\)")
_ROW_NUMBERS = re.compile(r"(?i)|index|level_0|unnamed: 0")  # As pandas names them.


def calibrate(
    rubric: Document,
    ratings: Rows,
    scores: Rows | None = None,
    transcripts: Rows | None = None,
    *,
    drawn: Drawn = "unknown",
    accept: Collection[str] = (),
) -> Report:
    """The first report that a project would make of these tables. It certifies only with `drawn="random"`."""
    asked = read_rubric(Path(rubric)) if isinstance(rubric, str | PathLike) else _rubric(rubric)
    accepted = (accept,) if isinstance(accept, str) else tuple(accept)
    conversations = None
    if transcripts is not None:
        with as_file(transcripts) as path, _for_python("transcripts" * (not isinstance(transcripts, str | PathLike))):
            conversations = read_conversations(path, FileMapping(accept=accepted))
    tables = Tables(asked, conversations, accepted)
    with _for_python():
        rated, scored = tables.ratings(ratings), [] if scores is None else tables.scores(scores)
    evidence = evidence_of(asked, rated, scored, conversations or (), _checked(drawn))
    found = json.loads(json.dumps(analyse(evidence)))
    standing = {each["id"]: standing_of(each) for each in found["criteria"]}
    return Report(found, rubric_version=None, evidence_sha256=write_evidence(evidence, BytesIO()), standing=standing)


def agreement(
    ratings: Iterable[Any],
    scale: Literal["ordinal", "nominal", "interval"] = "ordinal",
    levels: Sequence[Any] | None = None,
) -> dict[str, Any]:
    """A report's `agreement`, of a table with a row for each item and a column for each rater. None or NaN: unrated.

    `levels` are the scale's answers in order. Without them, they are the numbers that occur.
    """
    cells = list(_cells(ratings))
    if levels is None:
        levels = _levels([answer for *_, answer in cells if answer.casefold() not in OFF_SCALE_SPELLINGS], scale)
    if not (levels := [_answer(level) for level in plain(list(levels))]):
        raise Refusal("levels is empty. List the scale's answers, or leave it out.")
    if scale == "interval":
        shape = {"min": min(levels), "max": max(levels), "violation": {"at_or_above": max(levels)}}
    else:
        shape = {"levels": levels, "violation": {"any_of": levels[-1:]}}
    rubric = _one_criterion({"scale": scale, **shape})
    found = agreement_of(SharedRatings.on_scale(Study(evidence_of(rubric, _answers(rubric, cells)), ASKED)))
    return {name: figure for name, figure in found.items() if name not in NEED_A_VIOLATION_LINE}


def fit_threshold(
    scores: Iterable[Any],
    violations: Iterable[Any],
    *,
    higher_is: Literal["worse", "better"] | None = None,
    drawn: Drawn = "unknown",
    **settings: Any,
) -> MetricReport:
    """A report's entry for one metric. `settings` are a rubric's `calibration`, such as `recall=0.8`.

    For each conversation, `scores` has a number or one for each reply, and `violations` has true or false, or each
    rater's. None or NaN is unscored, or unrated.
    """
    columns = [scores, *(violations.values() if isinstance(violations, Mapping) else [violations])]
    _refuse_other_orders(*columns)
    if is_a(scores, "pandas", "DataFrame"):
        raise Refusal("Give one metric's scores, as a list. calibrate() takes several, and allows for trying them all.")
    values, verdicts = plain(list(scores)), _rows(violations)
    _refuse_repeats(verdicts, *columns)
    if len(values) != len(verdicts):
        raise Refusal(f"There are scores for {len(values):,} conversations, and verdicts for {len(verdicts):,}.")
    shape = {"scale": "nominal", "levels": [{"value": 0, "label": "no"}, {"value": 1, "label": "yes"}]}
    metrics = [{"name": "score", "higher_is": higher_is}]
    rubric = _one_criterion(shape | {"violation": {"any_of": [1]}}, calibration=settings, metrics=metrics)
    try:
        scored = [
            Score(_id(number), turn, "score", "", read_score(value))
            for number, own in enumerate(values)
            for turn, value in (enumerate(own or [None], 1) if isinstance(own, list) else [(0, own)])
        ]
    except Unreadable as error:
        raise Refusal(str(error)) from error
    evidence = evidence_of(rubric, _answers(rubric, list(_cells(verdicts))), scored, drawn=_checked(drawn))
    return analyse(evidence)["criteria"][0]["metrics"][0]


@contextmanager
def _for_python(table: str = "") -> Iterator[None]:
    """The readers name an import's options. Here the table itself is at hand, to be changed."""

    def reworded(problem: Problem) -> Problem:
        remedy = _OPTIONS.sub("", problem.remedy)
        if "--" in problem.remedy:
            remedy += " Do that in the table: a column's name, such as conversation_id, says what it holds."
        if isinstance(problem, Question):
            remedy += f" If this reading is right, pass accept=[{problem.kind!r}]."
        return Problem(table or problem.file, problem.line, problem.cause, remedy)

    try:
        yield
    except BadFile as error:
        raise BadFile(map(reworded, error.problems), error.total) from None


def _checked(drawn: str) -> str:
    if drawn not in DRAWN:
        raise Refusal(f"drawn is {drawn!r}. Use one of {', '.join(DRAWN)}.")
    return drawn


def _rubric(document: Mapping[str, Any]) -> Rubric:
    return parse_document(json.dumps(plain(document)), Rubric, "the rubric")


def _one_criterion(shape: Mapping[str, Any], **more: Any) -> Rubric:
    try:
        return _rubric({"name": ASKED, "criteria": [{"id": ASKED, "question": ASKED, **shape}], **more})
    except BadFile as error:  # Its caller wrote no rubric.
        causes = (f"{each.cause.rstrip('.')}. {each.remedy}" for each in error.problems)
        raise Refusal(
            "\n".join(re.sub(r"^(criteria\.1|calibration|metrics\.1)\.", "", each) for each in causes)
        ) from None


def _id(number: int) -> str:
    return f"{number:09}"


def _refuse_other_orders(*columns: Any) -> None:
    """They are paired by position, which is not how pandas or a dict would pair them."""
    if unordered := [each for each in columns if isinstance(each, str | PathLike | Set)]:
        raise Refusal(f"A {type(unordered[0]).__name__} cannot be read here. Give a list, an array or a DataFrame.")
    indexes = [each.index for each in columns if hasattr(each, "iloc")]
    if any(isinstance(each, Mapping) for each in columns) or not all(indexes[0].equals(each) for each in indexes):
        raise Refusal("These have different indexes or keys. Give lists in one order, or columns of one DataFrame.")


def _refuse_repeats(rows: Sequence[Mapping[str, Any]], *columns: Any) -> None:
    """The replies of one conversation, counted as so many conversations, would certify too easily."""
    ids = [[row.get(name) for row in rows] for name in _id_among({name for row in rows for name in row})]
    for index in (each.index for each in columns if hasattr(each, "iloc")):
        named = [index.get_level_values(name) for name in _id_among(list(filter(None, index.names)))]
        ids += named or [index] * (index.inferred_type == "string")
    for own in ids:
        if repeated := [key for key, count in Counter(plain(list(own))).items() if key is not None and count > 1]:
            raise Refusal(
                f"{repeated[0]} is the id of several rows. Give one for each conversation, or use calibrate()."
            )


def _id_among(names: Collection[str]) -> list[str]:
    return [name for meaning, name in match_columns(names, PLACE, {}).items() if meaning == "id"]


def _rows(table: Any) -> list[dict[str, Any]]:
    """A dict has a list for each rater."""
    _refuse_other_orders(*(table.values() if isinstance(table, Mapping) else [table]))
    if isinstance(table, Mapping):
        if len({len(answers) for answers in table.values()}) > 1:
            raise Refusal("The raters' lists differ in length. Put None where one gave no answer.")
        table = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    rows = list(records(table.reset_index(drop=True))) if is_a(table, "pandas", "DataFrame") else plain(list(table))
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            rows[number] = {str(rater): each for rater, each in enumerate(row if isinstance(row, list) else [row], 1)}
    return rows


def _by_rater(table: Any) -> list[dict[str, Any]]:
    """Each item's answers."""
    rows = _rows(table)
    names = {name for row in rows for name in row}
    meant = match_columns(names, PLACE | RATER | {"criterion": ANSWER["criterion"]}, {})
    if long := meant.get("rater") or meant.get("criterion"):
        raise Refusal(
            f"{long} is no rater. Give one criterion's answers with a column for each rater, or use calibrate()."
        )
    others = {*meant.values(), *filter(_ROW_NUMBERS.fullmatch, names)}
    return [{name: _answer(value) for name, value in row.items() if name not in others} for row in rows]


def _answer(value: Any) -> Any:
    """True, 1 and "1.0" are one answer: a gap in a column is enough to turn one into another."""
    if isinstance(value, str) and re.fullmatch(r"true|false|-?(0|[1-9][0-9]*)\.0+", text := value.strip().lower()):
        return int(json.loads(text))
    return int(value) if isinstance(value, bool) else value


def _cells(table: Any) -> Iterator[tuple[str, str, str]]:
    for number, row in enumerate(_by_rater(table)):
        yield from ((_id(number), rater, label(value)) for rater, value in row.items() if label(value))


def _levels(answers: Sequence[str], scale: str) -> list[Any]:
    """A scale has two ends, even if one went unused."""
    if scale == "nominal":
        names = sorted({answer.casefold(): answer for answer in answers}.values())
        return names if len(names) > 1 else [*names, f"not {''.join(names)}"[:100]]
    try:
        numbers = sorted(set(map(read_number, answers))) or [0]
    except Unreadable as error:
        raise Refusal(f"{error.cause}. Give the levels in order, or scale='nominal'.") from error
    return numbers if len(numbers) > 1 else [*numbers, numbers[0] + 1]


def _answers(rubric: Rubric, cells: Sequence[tuple[str, str, str]]) -> list[RatingRow]:
    if not cells:
        raise Refusal("There are no ratings.")
    try:
        return [RatingRow(key, 0, rater, ASKED, rubric.criteria[0].read_answer(value)) for key, rater, value in cells]
    except Unreadable as error:
        raise Refusal(str(error)) from error
