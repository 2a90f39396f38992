"""The scores file: what `scorers` writes, and what `gate` and the stored `scores` read. No Django."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, TextIO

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
    note_ignored,
)
from annotate.files.rows import or_refuse, peek, read_rows
from annotate.files.source import Row, Source, open_source
from annotate.files.spelling import MAX_ID, Unreadable, label, read_count, read_name, read_number
from annotate.files.tables import is_unnamed
from annotate.files.writing import write_csv
from annotate.refusals import Problem
from annotate.transcripts.formats.records import Fields, Rows, mapping, objects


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


VOCABULARY = {
    **PLACE,
    "metric": "metric metric_name scorer judge evaluator",
    **ANSWER,
    "fingerprint": "fingerprint metric_version version",
    "scenario": "scenario scenario_id",
    "repeat": "repeat",
    "reason": "reason explanation rationale",
    "never_fail": "never_fail never_fails",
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


def _wide_targets(source: Source, sample: list[Row], layout: TableLayout, context: Context) -> dict[str, Target]:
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


def _scores(
    source: Source, row: Row, layout: TableLayout, targets: dict[str, Target], context: Context
) -> Iterator[Score]:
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


# What OpenAI's moderation endpoint and Detoxify return, as a table of scores. Each category is a metric.

_DETOXIFY = {"toxicity", "severe_toxicity", "obscene", "threat", "insult"}
_SOME_DETOXIFY_MODELS = {"identity_attack", "sexual_explicit"}


def classifier_name(fields: Fields) -> str:
    if _moderation_results(fields):
        return "OpenAI moderation"
    return "Detoxify" if fields.keys() >= _DETOXIFY else ""


def one_text_a_row(rows: Rows) -> Rows:
    """A row for each text that was classified, with its `scores`, and its id and turn where the user added those."""
    for row in rows:
        if isinstance(row, Problem):
            yield row
        else:
            yield from (Row(row.line, fields) for fields in _results(row.fields))


def one_score_a_row(source: Source, rows: Rows, prefix: str) -> Rows:
    source.columns = []
    for row in rows:
        if isinstance(row, Problem):
            yield row
        elif not row.fields["scores"]:
            yield Problem(source.name, row.line, "this result holds no scores", "Classify it again, or remove it.")
        elif row.fields.get("conversation_id") is None:
            remedy = (
                "Add a conversation_id to each, or say that there is one for each transcript, as imported (--in-order)."
            )
            raise source.refusal(row.line, "these results do not say which conversations they are about", remedy)
        else:
            place = {name: row.fields.get(name) for name in ("conversation_id", "turn")}
            for category, value in row.fields["scores"].items():
                name = re.sub(r"[/-]", "_", category)
                yield Row(row.line, place | {"metric": f"{prefix}.{name}" if prefix else name, "value": value})


def _results(fields: Fields) -> Iterator[Fields]:
    # The endpoint's own id names the request, and no conversation.
    own = {name: value for name, value in fields.items() if not str(value).startswith(("modr-", "batch_req_"))}
    places = _by_text({meaning: own[name] for meaning, name in match_columns(own, PLACE, {}).items()})
    scores = [mapping(result["category_scores"]) for result in _moderation_results(fields)] or _by_text(
        {name: value for name, value in fields.items() if name in _DETOXIFY | _SOME_DETOXIFY_MODELS}
    )
    for position, by_category in enumerate(scores or [{}]):
        place = places[position] if len(places) == len(scores) else {}
        yield {"conversation_id": place.get("id"), "turn": place.get("turn"), "scores": by_category}


def _moderation_results(fields: Fields) -> list[Fields]:
    body = mapping(mapping(fields.get("response")).get("body")) or fields
    return [result for result in objects(body.get("results")) or [body] if "category_scores" in result]


def _by_text(columns: Fields) -> list[Fields]:
    """Detoxify gives a list for each category, but a bare number when there was one text."""
    lists = [value if isinstance(value, list) else [value] for value in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip_longest(*lists)]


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
