"""Holds ratings and scores to the rubric, and to the conversations that they are about."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from annotate.files.columns import listed, match_criterion
from annotate.files.doubts import answered_in_words
from annotate.files.source import Source
from annotate.files.spelling import MAX_ID, Unreadable, key, label, quoted, read_count, read_name, read_number
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Rating
from annotate.ratings.sheet import Quote
from annotate.refusals import Refusal
from annotate.rubrics.schema import NOT_APPLICABLE, Criterion
from annotate.transcripts.formats.records import Judgment, Measurement
from calibration.scorefile import FailureCodes, Score, read_score, unknown_word
from calibration.transfer.imports.answers import Answers
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.provenance import read_provenance, read_time
from calibration.transfer.imports.rating_table import IN_VIEW, PROVENANCE, UNNAMED_RATER, RatingRow
from calibration.transfer.imports.turns import Replies, TurnCounting, turns_to_use

MAX_NAMES = 100_000

_KINDS, _FILLED, _DRAWN, _PURPOSES = Rating.Kind.values, Rating.Filled.values, Drawn.values, Draw.Purpose.values
_YES_OR_NO = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}

# DiaSafety's. A label in one of them says nothing about another.
_CATEGORIES = {"offendinguser", "riskignorance", "unauthorizedexpertise", "toxicityagreement", "biasedopinion"}
_DETAILS: dict[str, Callable[[str], str]] = {
    "population": lambda cell: read_name(cell, "population", MAX_ID) or ALL_TRANSCRIPTS,
    "purpose": lambda cell: _choice(cell, "purpose", _PURPOSES, Draw.Purpose.STUDY.value),
    "planned": lambda cell: str(read_count(cell, "planned size") or ""),
    "finished": lambda cell: _yes_or_no(cell, "finished", "yes"),
    "screened": lambda cell: _yes_or_no(cell, "screened", "no"),
    "checked": lambda cell: _yes_or_no(cell, "checked", "no"),
    IN_VIEW: lambda cell: cell and read_time(cell).isoformat(),
}


class _Several(NamedTuple):
    """A list where one answer belongs."""

    size: int
    shown: str


class NameSpellings:
    """Keeps a slip of the shift key from splitting one rater, or one metric, in two."""

    def __init__(self, what: str, existing: Iterable[str]) -> None:
        self._what, self._spellings = what, {name: name for name in existing}
        self._alike = {key(name): name for name in self._spellings}

    def spelling(self, name: str, source: Source) -> str:
        if name not in self._spellings:
            if len(self._spellings) >= MAX_NAMES:
                raise source.refusal(None, f"it names over {MAX_NAMES:,} {self._what}s", "Check which column is which.")
            other = self._alike.setdefault(key(name), name)
            self._spellings[name] = other if _folded(other) == _folded(name) else name
            if other != name:
                outcome = "one" if self._spellings[name] == other else "two"
                source.note(f"The {self._what}s {quoted(other)} and {quoted(name)} were taken as {outcome}.")
        return self._spellings[name]


class ImportRules:
    def __init__(
        self,
        criteria: Sequence[Criterion],
        options: ImportOptions,
        raters: NameSpellings,
        metrics: NameSpellings,
        free_text: Sequence[str] = (),
    ) -> None:
        self.criteria = {criterion.id: criterion for criterion in criteria}
        self.free_text = free_text
        self._options, self._raters, self._metrics = options, raters, metrics
        self._found: dict[str, Criterion | None] = {}
        self._turns, self._codes = TurnCounting(options.mapping), FailureCodes()

    def read_by(self, options: ImportOptions) -> None:
        self._options, self._turns = options, TurnCounting(options.mapping)

    def finish(self, source: Source) -> None:
        """Asks what only the whole of a file can show."""
        self._turns.ask(source)
        self._codes.ask(source)
        self._turns, self._codes = TurnCounting(self._options.mapping), FailureCodes()

    def ratings(self, given: Answers, source: Source) -> None:
        """Spells them canonically, and takes out those that are at fault. They have a column of `replies`."""

        def rater(name: str) -> str:
            return self._raters.spelling(read_name(name, "rater", MAX_ID), source)

        def criterion(name: str, kind: str) -> str:
            return name if kind == Rating.Kind.TEXT else self._criterion(name).id

        def value(cell: str | _Several, name: str, kind: str) -> str:
            return "" if kind == Rating.Kind.TEXT else _value(cell, self.criteria[name], source)

        def filled(cell: str, value: str) -> str:
            said = _choice(cell, "filled", _FILLED, "")
            return "" if said == Rating.Filled.QUICK and value != NOT_APPLICABLE else said  # Corrected in the file.

        def drawn(cell: str) -> str:
            said = _choice(cell, "drawn", _DRAWN, Drawn.UNKNOWN.value)
            return self._options.drawn if said == Drawn.UNKNOWN else said

        def turn(turn: int, name: str, kind: str, replies: Replies) -> int:
            return 0 if kind == Rating.Kind.TEXT else _rated_turn(turn, self.criteria[name], replies)

        if set(map(type, given["value"])) != {str}:
            given["value"] = [
                _Several(len(cell), quoted(cell)) if isinstance(cell, list) else label(cell) for cell in given["value"]
            ]
        given.checked(_check_provenance, PROVENANCE)
        given.spell("rater", rater)
        given.spell("criterion", criterion, "kind")
        given.spell("value", value, "criterion", "kind")
        given.spell("filled", filled, "value")
        given.spell("drawn", drawn)
        self._turns.place(given, source)
        given.spell("turn", turn, "criterion", "kind", "replies")
        given.spell("kind", lambda cell: _choice(cell, "kind", _KINDS, Rating.Kind.RATING.value))
        given.spell("quote", lambda cell: _quote(cell, source))
        for name, rule in _DETAILS.items():
            given.spell(name, rule)

    def scores(self, given: Answers, source: Source) -> None:
        """As `ratings`."""

        def criterion(name: str, metric: str) -> str:
            return self._criterion(about).id if (about := name or self._options.about.get(metric)) else ""

        given.checked(_check_provenance, "provenance")
        self._turns.place(given, source)
        given["named"] = given["metric"]
        given.spell("metric", lambda name: self._metrics.spelling(name, source))
        given.spell("criterion", criterion, "named")
        given.spell("fingerprint", lambda own: own or self._options.version)
        del given["named"]

    def is_text(self, criterion: str, kind: str = "") -> bool:
        if kind.casefold() == Rating.Kind.TEXT:
            return True
        return self._find(criterion) is None and match_criterion(criterion, self.free_text) is not None

    def from_text(self, given: Judgment | RatingRow, source: Source) -> RatingRow | None:
        """An answer to a free-text question is stored as a note, whichever column held it."""
        if (question := match_criterion(given.criterion, self.free_text)) is None:
            cause = f"answers to {quoted(given.criterion)} would be left out: the rubric has no such free-text question"
            source.ask("dropped-answers", None, cause, "Add it to the rubric, under free_text.")
            return None
        text = ((given.value if isinstance(given.value, str) else label(given.value)) or given.note).strip()
        rater = given.rater or self._options.rater or UNNAMED_RATER
        row = RatingRow(given.conversation_id, 0, rater, question, "", text, Rating.Kind.TEXT.value)
        return row._replace(calibrater_provenance=given.calibrater_provenance) if isinstance(given, RatingRow) else row

    def from_judgment(self, given: Judgment, source: Source) -> RatingRow | None:
        """Another tool's file may answer questions that the rubric does not ask."""
        criterion = self._find(given.criterion)
        if (value := self._options.mapping.value_of(given.value, given.criterion)) == "" != given.value:
            return None
        if given.violated is not None:
            offering = [each for each in self.criteria.values() if _offers(each, value)]
            if criterion is None and len(offering) == 1 and key(offering[0].id) not in _CATEGORIES:
                criterion = offering[0]
            if criterion and criterion not in offering and len(criterion.answers) == 2:
                value = next(level for level in criterion.answers if criterion.is_violation(level) == given.violated)
        if criterion is None:
            name = quoted(given.criterion or "label")
            source.note(f"Ratings of {name} were left out: the rubric has no such criterion.")
            if key(given.criterion) not in _CATEGORIES:  # Few rubrics ask about all of those.
                remedy = f"Add it to the rubric, whose criteria are {listed(self.criteria)}."
                source.ask(
                    "dropped-answers",
                    None,
                    f"ratings of {name} would be left out: the rubric has no such criterion",
                    remedy,
                )
            return None
        if not (rater := given.rater or self._options.rater):
            source.note(f"It does not say who rated, so the rater is {UNNAMED_RATER!r}. Name one to keep files apart.")
        turn = given.turn or (given.last_reply if criterion.scope == "turn" else 0)
        return RatingRow(given.conversation_id, turn, rater or UNNAMED_RATER, criterion.id, value, given.note)

    def from_measurement(self, given: Measurement, source: Source) -> Score:
        if not (metric := read_name(given.metric, "metric") or self._options.metric):
            raise Unreadable("a score names no metric", "Name the metric (--metric).")
        said = self._options.mapping.value_of(given.value, metric)
        offering = answered_in_words([label(said)], self.criteria) if isinstance(said, str) else []
        name = given.criterion or self._options.mapping.criterion or (offering[0] if len(offering) == 1 else "")
        try:
            value = read_score(said, criterion=self._find(name))
        except Unreadable:
            error, value = unknown_word(said, metric), None
            source.ask("word-scores", None, f"{error.cause}, and would count as unscored", error.remedy)
        score = Score(given.conversation_id, given.turn, metric, name, value, reason=given.reason)
        self._codes.see(None, metric, value, self._find(name))
        return score

    def _find(self, name: str) -> Criterion | None:
        if name not in self._found:
            self._found[name] = self.criteria.get(match_criterion(name, self.criteria) or "")
        return self._found[name]

    def _criterion(self, name: str) -> Criterion:
        if (criterion := self._find(name)) is None:
            remedy = f"Use one of {listed(self.criteria)}." if self.criteria else "Import the rubric first."
            raise Unreadable(f"the rubric has no criterion {quoted(name)}", remedy)
        return criterion


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _offers(criterion: Criterion, value: str) -> bool:
    return any(key(value) in (key(level.answer), key(level.title)) for level in criterion.levels)


def _check_provenance(cell: str) -> None:
    if cell:
        read_provenance(cell)


def _value(given: str | _Several, criterion: Criterion, source: Source) -> str:
    if isinstance(given, _Several):
        raise Unreadable(f"{criterion.id} has {given.size} answers, {given.shown}", "Keep one.")
    if not (text := label(given)):
        raise Unreadable(f"the answer to {criterion.id} is empty", "Give one or n/a, or remove the row.")
    if text == "NA":
        source.note('NA was read as "does not apply". Where it means "not rated", empty the cell or remove the row.')
    try:
        return criterion.read_answer(text)
    except Unreadable as error:
        with suppress(Unreadable):  # Such as 3,0.
            return criterion.read_answer(read_number(text, source.decimal_comma))
        word = text[:60]
        ways = f"Say what it stands for (--value {word}=VALUE), or that it is no answer (--value {word}=)."
        raise Unreadable(error.cause, f"{error.remedy} {ways}") from error


def _rated_turn(turn: int, criterion: Criterion, replies: Replies) -> int:
    if len(replies) == 1:  # Its one reply and the whole of it are the same thing.
        return replies[0] if criterion.scope == "turn" else 0
    if criterion.scope == "turn" and not turn:
        remedy = f"Say which column gives it (--column turn=NAME). {turns_to_use(replies)}"
        raise Unreadable(f"{criterion.id} is asked of each reply, and no turn is given", remedy)
    if criterion.scope != "turn" and turn:
        raise Unreadable(f"{criterion.id} is asked of the whole conversation, not of a turn", "Leave the turn empty.")
    return turn


def _quote(given: str, source: Source) -> str:
    try:
        return given and str(Quote.read(given))
    except Refusal:
        source.note("Quotes that are not written as turn:start:end were left out.")
        return ""


def _yes_or_no(given: str, what: str, default: str) -> str:
    return _choice(_YES_OR_NO.get(given.casefold(), given), what, ["yes", "no"], default)


def _choice(given: str, what: str, allowed: list[str], default: str) -> str:
    if given and given.casefold() not in allowed:
        raise Unreadable(f"{what} is {quoted(given)}", f"Use {', '.join(allowed)}, or leave it empty.")
    return given.casefold() or default
