"""Reads a table of ratings, long or wide."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from annotate.files.answer_table import ANSWER, PLACE, SAMPLED_ROWS, Context, Layout, find_layout
from annotate.files.columns import listed, note_ignored
from annotate.files.rows import peek
from annotate.files.source import Row, Source
from annotate.files.spelling import MAX_ID, Unreadable, label, read_name
from annotate.refusals import Problem

# What an export adds, so that a round trip changes no result.
DETAILS = ["kind", "quote", "filled", "drawn", "population", "purpose", "planned", "finished", "screened"]
IN_VIEW = "in_view_since"  # From when the conversation's ratings could have shaped a metric.
VOCABULARY = {
    **PLACE,
    "rater": "rater rater_id rater_name annotator annotator_id reviewer labeler labeller coder expert worker_id",
    **ANSWER,
    "note": "note notes comment comments",
    **{name: name for name in [*DETAILS, IN_VIEW, "revision"]},
}
RETIRED = "retired"  # In `revision`: an answer to a scale that the rubric has since replaced.


class Answer(NamedTuple):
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


def answers_in(
    source: Source, rows: Iterator[Row | Problem], context: Context
) -> Iterator[tuple[int, Answer] | Problem]:
    sample, rows = peek(rows, SAMPLED_ROWS)
    if not sample:
        yield from (row for row in rows if isinstance(row, Problem))
        return
    layout = find_layout(source, sample, VOCABULARY, context)
    _check(source, layout, context)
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


def _check(source: Source, layout: Layout, context: Context) -> None:
    if not layout.criteria and not (layout.is_long and ("criterion" in layout.columns or len(context.criteria) == 1)):
        cause = f"its columns ({listed(source.columns)}) include neither criterion and value, nor any criterion's id"
        raise source.refusal(None, cause, f"Name them so. The criteria are {listed(context.criteria)}.")
    if "rater" not in layout.columns and not context.who:
        raise source.refusal(
            None, "it does not say whose ratings these are", "Add a rater column, or name the rater (--rater)."
        )
    if "rater" in layout.columns and context.who:
        source.note(
            f"The column {layout.columns['rater']} names the raters. {context.who} stands only where it is empty."
        )
    unused = [name for meaning, name in layout.columns.items() if meaning in ANSWER and not layout.is_long]
    note_ignored(source, layout.others + unused)


def _answers(row: Row, layout: Layout, context: Context) -> Iterator[Answer]:
    conversation, turn = layout.place(row)
    if not (rater := read_name(layout.get(row, "rater"), "rater", MAX_ID) or context.who):
        raise Unreadable("the rater is empty", "Say whose rating this is.")
    note = given if isinstance(given := layout.get(row, "note"), str) else label(given)
    details = {name: label(layout.get(row, name)) for name in [*DETAILS, IN_VIEW] if name in layout.columns}
    if layout.is_long:
        criterion = layout.get(row, "criterion") if "criterion" in layout.columns else next(iter(context.criteria))
        cells = [(label(criterion), layout.value(row))]
    else:
        cells = [(name, value) for column, name in layout.criteria.items() if label(value := row.fields.get(column))]
    for criterion, value in cells:
        yield Answer(conversation, turn, rater, criterion, value, note, **details)
