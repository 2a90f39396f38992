"""A table of ratings, long or wide. No Django."""

from collections.abc import Sequence
from operator import not_
from typing import Any, NamedTuple

from annotate.files.answers import AnswerTable, unwrapped
from annotate.files.columns import (
    ANSWER,
    METRIC,
    PLACE,
    RATER,
    Context,
    Target,
    cells_of,
    find_layout,
    listed,
    match_columns,
    match_criterion,
    names_in,
)
from annotate.files.doubts import mostly_answers, names_a_machine, words_of
from annotate.files.source import Row, Source
from annotate.files.spelling import MAX_ID, Unreadable, label, quoted, read_name
from annotate.files.tables import is_unnamed
from annotate.files.values import Column, Values

# What an export adds, so that a round trip changes no result.
DETAILS = ["kind", "quote", "filled", "drawn", "population", "purpose", "planned", "finished", "screened", "checked"]
IN_VIEW = "in_view_since"  # From when the conversation's ratings could have shaped a metric.
PROVENANCE = "calibrater_provenance"
RETIRED = "retired"  # In `revision`: an answer to a scale that the rubric has since replaced.
UNNAMED_RATER = "unnamed"
_COUNTED = {"rating", "extra", "repeat", "adjudication"}
KINDS = _COUNTED | {"pilot", "practice", "gold", "unblinded", "contested", "text", "reading"}

_BOOKKEEPING = [*DETAILS, IN_VIEW, PROVENANCE, "revision"]
_ANYONES = {**PLACE, **RATER, **ANSWER, "note": "note notes comment comments", "drawn": "drawn"}
VOCABULARY = _ANYONES | {name: name for name in _BOOKKEEPING}
_NO_RATERS = {"mean", "avg", "average", "median", "total", "consensus", "majority", "final", "round", "batch", "n"}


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
    checked: str = ""
    in_view_since: str = ""
    calibrater_provenance: str = ""


class RatingTable(AnswerTable[RatingRow]):
    meaning = "rating"

    def __init__(self, source: Source, sample: list[Row], context: Context) -> None:
        names = {*source.columns, *names_in(sample)}
        # An export is still ours once some of its columns have been deleted.
        is_ours = bool(names & {IN_VIEW, PROVENANCE}) or names >= {"criterion", "drawn", "purpose", "finished"}
        # Elsewhere such columns are somebody else's, unless they hold our words or describe our `drawn`.
        known = [*_ANYONES]
        if "kind" in names and set(cells_of(sample, "kind")) <= KINDS:
            known.append("kind")
        if {"criterion", "drawn"} <= names:
            known += ["population", "screened"]
        vocabulary = {meaning: usual if is_ours or meaning in known else "" for meaning, usual in VOCABULARY.items()}
        layout = find_layout(source, sample, vocabulary, context, context.mapping.names("rating"))
        super().__init__(source, sample, context, layout, is_ours)
        self._sifts_work = "AssignmentStatus" in layout.others and not context.mapping.keep

    def settle(self) -> None:
        super().settle()
        source, layout, context = self.source, self.layout, self.context
        if not layout.targets:
            self._find_raters_columns()
        self._find_free_text()
        if "criterion" not in layout.columns:
            layout.targets = {name: self._with_criterion(name, target) for name, target in layout.targets.items()}
        if not layout.targets or not all(
            criterion or "criterion" in layout.columns for _, criterion in layout.targets.values()
        ):
            cause = f"its columns ({listed(source.columns)}) do not say which criterion is answered"
            options = "--column CRITERION=NAME, or --criterion ID where each rater has a column"
            raise source.refusal(
                None, cause, f"Say which column answers which of {listed(context.criteria)} ({options})."
            )
        self._settle_raters()
        self._ask_about_machines()

    def _find_raters_columns(self) -> None:
        layout, criteria = self.layout, self.context.criteria
        if not (criterion := match_criterion(self.context.mapping.criterion, criteria)):
            return
        names = [
            name
            for name in layout.others
            if not is_unnamed(name)
            and mostly_answers([label(unwrapped(cell)) for cell in cells_of(self.sample, name)], criteria[criterion])
        ]
        layout.take({name: Target(name if len(names) > 1 else "", criterion) for name in names})
        if doubtful := [name for name in names if len(names) > 1 and words_of(name) & _NO_RATERS]:
            remedy = f"Set it aside (--column ignore={doubtful[0]})."
            self.source.ask("not-a-rater", None, f"the column {doubtful[0]} would count as a rater", remedy)

    def _find_free_text(self) -> None:
        layout, asked = self.layout, self.context.free_text
        if "criterion" not in layout.columns and match_criterion(layout.columns.get("note", ""), asked):
            layout.release("note")
        layout.take({name: Target("", found) for name in layout.others if (found := match_criterion(name, asked))})

    def _with_criterion(self, column: str, target: Target) -> Target:
        criteria = self.context.criteria
        if not criteria:  # There is no rubric yet, and one may be proposed from the answers.
            return target if target.criterion else Target("", column)
        return target._replace(criterion=target.criterion or (next(iter(criteria)) if len(criteria) == 1 else ""))

    def _settle_raters(self) -> None:
        source, layout, context = self.source, self.layout, self.context
        own, column = [target.who for target in layout.targets.values() if target.who], layout.columns.get("rater")
        if own and column:
            cause = f"{listed(own)} answer one criterion, which makes each a rater, and yet {column} names the raters"
            raise source.refusal(None, cause, "Give each its own criterion (--column CRITERION=NAME).")
        if own:
            source.note(f"Each of these columns was taken as one rater’s: {listed(own, 200)}.")
        if column and context.who:
            source.note(f"The column {column} names the raters. {context.who} stands only where it is empty.")
        if not column and not context.who and len(own) < len(layout.targets):
            if not (context.beside and context.mapping.names("rating")):
                remedy = "Say which column names the rater, or name the rater (--column rater=NAME, or --rater)."
                raise source.refusal(None, "it does not say whose ratings these are", remedy)
            source.note(f"It does not say who rated, so the rater is {UNNAMED_RATER!r}. Name one to keep files apart.")

    def _ask_about_machines(self) -> None:
        layout, context = self.layout, self.context
        signs = [name for name in layout.targets if name not in [*context.mapping.names(), *context.criteria]]
        signs = [name for name in signs if not match_criterion(name, context.criteria) and name.count(" ") < 3]
        signs = [name for name in signs if names_a_machine(name) and not match_criterion(name, context.free_text)]
        if "rater" in layout.columns:
            # People are judges too.
            raters = set(cells_of(self.sample, layout.columns["rater"]))
            signs += sorted(name for name in raters if names_a_machine(name) and "judge" not in words_of(name))
        else:
            signs += match_columns(layout.others, METRIC, {}).values()
        if signs and not self.is_ours:
            cause = f"going by {quoted(signs[0])}, a machine’s answers would be stored as a person’s ratings"
            remedy = "Import those as scores, and leave them out here (--column ignore=NAME, or --drop COLUMN=VALUE)."
            self.source.ask("whose-answers", None, cause, remedy)

    def entry(self, *fields: Any) -> RatingRow:
        return RatingRow(*fields)

    def columns_of(self, values: Values) -> Sequence[Column]:
        layout, context = self.layout, self.context
        self._sift(values)
        named = values.read(lambda cell: read_name(cell, "rater", MAX_ID) or context.who, values.get("rater"))
        criteria = values.targeted("criterion", values.read(label, values.get("criterion")))
        cells, given = self.cells(values, criteria), values.given()
        for at in values.places(map(not_, values.read(label, cells))):
            # Only a row whose whole purpose is this answer lacks something without it.
            if context.beside or values.names[at] != layout.columns.get("value") or label(given[at]) or not named[at]:
                values.left_out.add(at)
        conversations, turns = self.conversations_and_turns(values)
        raters = values.targeted("who", named)
        for at in values.places(map(not_, raters)) if "rater" in layout.columns and not all(raters) else ():
            values.fail(at, Unreadable("the rater is empty", "Say whose rating this is."))
        self.doubt(values, [conversations, turns, raters, criteria], cells)
        raters = raters if all(raters) else [rater or UNNAMED_RATER for rater in raters]
        details = [values.read(label, values.get(name)) for name in RatingRow._fields[6:]]
        return conversations, turns, raters, criteria, cells, values.texts("note"), *details

    def _sift(self, values: Values) -> None:
        if retired := values.places(values.read(lambda cell: label(cell) == RETIRED, values.get("revision"))):
            self.source.note("Answers to a scale that was later replaced were left out.")
            values.left_out.update(retired)
        statuses = values.column("AssignmentStatus") if self._sifts_work else ()
        if rejected := values.places(status == "Rejected" for status in statuses):
            self.source.note("Work whose AssignmentStatus is Rejected was left out.")
            values.left_out.update(rejected)
