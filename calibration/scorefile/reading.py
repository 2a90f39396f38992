"""Reads a table of scores, long or wide."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotate.files.answer_table import ANSWER, PLACE, SAMPLED_ROWS, Context, Layout, find_layout
from annotate.files.columns import expected_names, listed, note_ignored
from annotate.files.rows import or_refuse, peek, read_rows
from annotate.files.source import Row, Source, open_source
from annotate.files.spelling import MAX_ID, Unreadable, label, read_count, read_name, read_number
from annotate.files.table import is_unnamed
from annotate.refusals import Problem
from calibration.scorefile.score import Score

VOCABULARY = {
    **PLACE,
    "metric": "metric metric_name scorer judge evaluator",
    **ANSWER,
    "fingerprint": "fingerprint metric_version version",
    "scenario": "scenario scenario_id",
    "repeat": "repeat",
    "reason": "reason explanation rationale",
    "never_fail": "never_fail",
    "provenance": "calibrater_provenance",
}
_UNSCORED = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_TRUTH = {"true": 1.0, "false": 0.0}

Target = tuple[str, str]  # The metric, or "" for the row's own, and the criterion.


def read_scores(path: Path | str, metric: str = "") -> list[Score]:
    """Every score in the file, in order. Raises BadFile, with each bad line, if any row cannot be read."""
    with open_source(Path(path)) as source:
        rows = read_rows(source, expected_names(VOCABULARY))
        return [score for _, score in or_refuse(scores_in(source, rows, Context(who=metric)))]


def scores_in(source: Source, rows: Iterator[Row | Problem], context: Context) -> Iterator[tuple[int, Score] | Problem]:
    sample, rows = peek(rows, SAMPLED_ROWS)
    if not sample:
        yield from (row for row in rows if isinstance(row, Problem))
        return
    layout = find_layout(source, sample, VOCABULARY, context)
    targets = {} if layout.is_long else _wide_targets(source, sample, layout, context)
    if "metric" not in layout.columns and not context.who and not any(metric for metric, _ in targets.values()):
        is_import = context.stored_among is not None  # The gate has no such option.
        remedy = "Add a metric column, or name the metric (--metric)." if is_import else "Add a metric column."
        raise source.refusal(None, "it does not say which metric gave these scores", remedy)
    note_ignored(source, [name for name in layout.others if name not in targets])
    for row in rows:
        if isinstance(row, Problem):
            yield row
            continue
        try:
            yield from [(row.line, score) for score in _scores(source, row, layout, targets, context)]
        except Unreadable as error:
            yield source.problem(row.line, error)


def read_score(value: Any, decimal_comma: bool = False) -> float | None:
    text = label(value).casefold()
    if text in _UNSCORED:
        return None
    return _TRUTH[text] if text in _TRUTH else read_number(value, decimal_comma)


def _wide_targets(source: Source, sample: list[Row], layout: Layout, context: Context) -> dict[str, Target]:
    if layout.criteria:
        return {name: ("", criterion) for name, criterion in layout.criteria.items()}
    numeric = [name for name in layout.others if not is_unnamed(name) and _holds_numbers(sample, name)]
    if not numeric or "criterion" in layout.columns:
        cause = f"none of its columns ({listed([*layout.columns.values(), *layout.others])}) is named value"
        raise source.refusal(None, cause, "Name the column of scores so, or give each criterion a column.")
    if not context.who and "metric" not in layout.columns:
        return {name: (read_name(name, "metric"), "") for name in numeric}
    if not context.criteria:
        return {name: ("", name) for name in numeric}
    if len(numeric) == 1:
        return {numeric[0]: ("", "")}
    if "metric" in layout.columns:
        cause = f"none of its columns ({listed(numeric)}) is a criterion of the rubric"
        raise source.refusal(None, cause, f"Name them after the criteria: {listed(context.criteria)}.")
    source.note("No column is named after a criterion, so each became a metric that is tried on every criterion.")
    return {name: (read_name(f"{context.who}.{name}", "metric"), "") for name in numeric}


def _holds_numbers(sample: list[Row], name: str) -> bool:
    for row in sample:
        try:
            if (text := label(row.fields.get(name))).casefold() == "nan" or read_score(text, True) is not None:
                return True
        except Unreadable:
            continue
    return False


def _scores(source: Source, row: Row, layout: Layout, targets: dict[str, Target], context: Context) -> Iterator[Score]:
    conversation, turn = layout.place(row)
    own_metric = read_name(layout.get(row, "metric"), "metric") or context.who
    details = (
        read_name(layout.get(row, "fingerprint"), "fingerprint", MAX_ID),
        read_name(layout.get(row, "scenario"), "scenario", MAX_ID),
        read_count(layout.get(row, "repeat"), "repeat"),
        reason if isinstance(reason := layout.get(row, "reason"), str) else label(reason),
        label(layout.get(row, "provenance")),
        bool(read_score(layout.get(row, "never_fail"))),
    )
    cells = [(target, row.fields.get(name)) for name, target in targets.items()]
    if layout.is_long:
        cells = [(("", read_name(layout.get(row, "criterion"), "criterion")), layout.value(row))]
    for (metric, criterion), value in cells:
        if not (metric or own_metric):
            raise Unreadable("the metric is empty", "Name the metric that gave this score.")
        number = read_score(value, source.decimal_comma)
        yield Score(conversation, turn, metric or own_metric, criterion, number, *details)
