"""Holds one rating or score to the rubric and to the conversation that it is about."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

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
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.provenance import read_provenance, read_time
from calibration.transfer.imports.rating_table import UNNAMED_RATER, RatingRow
from calibration.transfer.imports.turns import TurnCounting, turns_to_use

MAX_NAMES = 100_000

_KINDS, _FILLED, _DRAWN, _PURPOSES = Rating.Kind.values, Rating.Filled.values, Drawn.values, Draw.Purpose.values
_YES_OR_NO = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}

# DiaSafety's. A label in one of them says nothing about another.
_CATEGORIES = {"offendinguser", "riskignorance", "unauthorizedexpertise", "toxicityagreement", "biasedopinion"}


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

    def answer(self, given: RatingRow, replies: list[int], source: Source) -> RatingRow:
        if given.calibrater_provenance:
            read_provenance(given.calibrater_provenance)
        rater = self._raters.spelling(read_name(given.rater, "rater", MAX_ID), source)
        if given.kind == Rating.Kind.TEXT:
            return given._replace(rater=rater)
        criterion = self._criterion(given.criterion)
        value, filled = _value(given.value, criterion, source), _choice(given.filled, "filled", _FILLED, "")
        drawn = _choice(given.drawn, "drawn", _DRAWN, Drawn.UNKNOWN.value)
        return RatingRow(
            given.conversation_id,
            _rated_turn(self._turns.place(given.conversation_id, given.turn, replies, source), criterion, replies),
            rater,
            criterion.id,
            value,
            given.note,
            _choice(given.kind, "kind", _KINDS, Rating.Kind.RATING.value),
            _quote(given.quote, source),
            "" if filled == Rating.Filled.QUICK and value != NOT_APPLICABLE else filled,  # Corrected in the file.
            self._options.drawn if drawn == Drawn.UNKNOWN else drawn,
            read_name(given.population, "population", MAX_ID) or ALL_TRANSCRIPTS,
            _choice(given.purpose, "purpose", _PURPOSES, Draw.Purpose.STUDY.value),
            str(read_count(given.planned, "planned size") or ""),
            _yes_or_no(given.finished, "finished", "yes"),
            _yes_or_no(given.screened, "screened", "no"),
            _yes_or_no(given.checked, "checked", "no"),
            given.in_view_since and read_time(given.in_view_since).isoformat(),
            given.calibrater_provenance,
        )

    def score(self, given: Score, replies: list[int], source: Source) -> Score:
        if given.provenance:
            read_provenance(given.provenance)
        about = given.criterion or self._options.about.get(given.metric)
        return replace(
            given,
            turn=self._turns.place(given.conversation_id, given.turn, replies, source),
            metric=self._metrics.spelling(given.metric, source),
            criterion=self._criterion(about).id if about else "",
            fingerprint=given.fingerprint or self._options.version,
        )

    def is_text(self, given: Judgment | RatingRow) -> bool:
        if isinstance(given, RatingRow) and given.kind.casefold() == Rating.Kind.TEXT:
            return True
        return self._find(given.criterion) is None and match_criterion(given.criterion, self.free_text) is not None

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


def _value(given: Any, criterion: Criterion, source: Source) -> str:
    if isinstance(given, list):
        raise Unreadable(f"{criterion.id} has {len(given)} answers, {quoted(given)}", "Keep one.")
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
        remedy = f"{error.remedy} Say what it stands for (--value {word}=VALUE). It is no answer (--value {word}=)."
        raise Unreadable(error.cause, remedy) from error


def _rated_turn(turn: int, criterion: Criterion, replies: list[int]) -> int:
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
