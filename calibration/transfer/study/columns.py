"""What each file of a study holds, and which of its columns are whose answers. Only a clear name decides that."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from annotate.files.columns import (
    ANSWER,
    METRIC,
    PLACE,
    RATER,
    SAMPLED_ROWS,
    cells_of,
    expected_names,
    match_columns,
    match_criterion,
    names_in,
)
from annotate.files.doubts import names_a_machine, words_of
from annotate.files.mapping import Mapping
from annotate.files.paths import MISSING, value_at
from annotate.files.rows import peek, read_rows, with_later_rows
from annotate.files.source import Row, Source
from annotate.files.tables import is_unnamed
from annotate.refusals import BadFile
from annotate.transcripts.formats.files import detect, sample_throughout
from annotate.transcripts.formats.records import FileReading
from calibration.transfer.imports.beside import other_columns
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.labels import Tally
from calibration.transfer.study.scales import answers_in, is_known, scale_of

_PEOPLE = {
    "human",
    "rater",
    "annotator",
    "reviewer",
    "labeler",
    "coder",
    "expert",
    "clinician",
    "gold",
    "truth",
    "manual",
}
_MACHINES = {"judge", "llm", "ai", "auto", "model", "predicted", "prediction", "grader", "eval", "gpt", "claude"}
_HANDS = {"label", "labels", "rating", "ratings", "annotation", "annotations"}
_ANSWERS = _HANDS | {"score", "scores", "verdict", "grade", "judgment", "judgement", "result", "ground"}
ROLE_WORDS = _PEOPLE | _MACHINES | _ANSWERS
_NO_ANSWERS = {"id", "name", "version", "time", "seconds", "ms", "latency", "cost", "tokens", "length", "count", "date"}
_NO_ANSWERS |= {"note", "notes", "comment", "reason", "reasoning", "explanation", "temperature", "confidence", "age"}
ONE_QUESTION = "quality"


@dataclass
class Glance:
    """At a file's first rows."""

    name: str
    has_conversations: bool
    found: dict[str, str]  # The columns that are known by their names, by meaning.
    candidates: dict[str, bool]  # Those that could hold answers, and whether the cells alone say so.
    stated: list[tuple[str, str]]  # Of the columns that the user has named, those that it has.

    @property
    def words(self) -> set[str]:
        return words_of(Path(self.name).name.partition(".")[0])

    @property
    def who(self) -> str:
        stem = Path(self.name).name.partition(".")[0]
        return "_".join(each for each in re.split(r"[\s_-]+", stem) if each.casefold() not in _ANSWERS)[:100] or stem


def glance_at(source: Source, mapping: Mapping) -> Glance:
    """It reads a user's file, so it belongs in a capped process."""
    read = partial(read_rows, expected=expected_names(PLACE | RATER, mapping.names()))
    sample, _ = peek(read(table := replace(source)), SAMPLED_ROWS)
    stated = [pair for pair in mapping.columns if not pair[1] or any(_has(row, pair[1]) for row in sample)]
    reading = FileReading(source, mapping.model_copy(update={"columns": tuple(stated)}))
    with suppress(BadFile):
        reading.format, _ = detect(reading)
    if (found := reading.format) and not (found.has_columns and reading.sample):
        return Glance(source.name, True, {}, {}, stated)
    if found:
        sample_throughout(reading)
    sample = other_columns(reading) if found else with_later_rows(table, sample, read)
    free = [name for name in names_in(sample) if name not in mapping.names()]
    tallies = {name: _tally(sample, name) for name in free if not is_unnamed(name) and not words_of(name) & _NO_ANSWERS}
    in_words = [name for name, tally in tallies.items() if is_known(answers_in(tally))]
    vocabulary = {**PLACE, **RATER, **METRIC, **ANSWER, "drawn": "drawn"}
    named = match_columns([name for name in free if name not in in_words], vocabulary, {}) | dict(stated)
    if (judge := tallies.get(named.get("metric", ""))) and judge.span:  # It holds scores, and no metric's name.
        del named["metric"]
    is_long = "criterion" in named and bool(match_columns(free, {"value": ANSWER["value"]}, {}) or "value" in named)
    others = {name for meaning, name in named.items() if meaning != "value"}
    candidates = {
        name: name in in_words or bool(tally.span)
        for name, tally in tallies.items()
        if not is_long and name not in others and (scale_of(tally) or (tally.span and not tally.is_free))
    }
    has_answers = candidates or is_long or any(meaning in ("rating", "score") for meaning, _ in stated)
    return Glance(source.name, bool(found) or not (has_answers or "value" in named), named, candidates, stated)


def _has(row: Row, name: str) -> bool:
    return value_at(row.fields, name) is not MISSING


def _tally(sample: list[Row], name: str) -> Tally:
    tally = Tally(name=name)
    for cell in cells_of(sample, name):
        tally.see(cell)
    return tally


def options_by_file(glances: Sequence[Glance], options: ImportOptions) -> list[ImportOptions]:
    """A name that none of the files has stays with each, so that reading them says which names there are."""
    met = {pair for glance in glances for pair in glance.stated}
    # A file named for its answers may repeat the text that they are about.
    has_plain = any(each.has_conversations and not each.words & _ANSWERS for each in glances)
    chosen = []
    for glance in glances:
        own = [pair for pair in options.mapping.columns if pair in glance.stated or pair not in met]
        given = options.model_copy(update={"mapping": options.mapping.model_copy(update={"columns": tuple(own)})})
        if glance.has_conversations and not (has_plain and glance.words & _ANSWERS):
            chosen.append(_beside_conversations(glance, given, guess=not options.mapping.names("rating")))
        else:
            chosen.append(_answers_alone(glance, given, guess=not options.mapping.names("rating")))
    questions = [name for each in chosen for name in each.mapping.names("rating")]
    return [_as_scores(glance, each, questions) for glance, each in zip(glances, chosen, strict=True)]


def _beside_conversations(glance: Glance, options: ImportOptions, guess: bool) -> ImportOptions:
    labelled = [name for name, is_plain in glance.candidates.items() if is_plain or words_of(name) & _ANSWERS]
    scores = [] if options.mapping.names("score") else list(filter(_is_a_machines, labelled))
    ratings = [name for name in glance.candidates if _is_a_persons(name) and not _is_a_machines(name)]
    rest = [name for name in labelled if not _is_a_machines(name)]
    ratings = ratings or [name for name in rest if words_of(name) & _HANDS or name.endswith("?")]
    if not (glance.candidates or "criterion" in glance.found or options.mapping.names("rating", "score")):
        return options.model_copy(update={"mapping": options.mapping.model_copy(update={"criterion": ""})})
    if "rater" in glance.found or options.rater or options.mapping.criterion:
        ratings = ratings or rest or [name for name in glance.candidates if not _is_a_machines(name)]
    return _with_columns(options, ratings if guess else [], scores)


def _answers_alone(glance: Glance, options: ImportOptions, guess: bool) -> ImportOptions:
    mapping, is_machines = options.mapping, bool(glance.words & _MACHINES) or names_a_machine(glance.who)
    says_scores = "metric" in glance.found or mapping.names("score") or glance.words & {"score", "scores"}
    says_people = "rater" in glance.found or glance.words & _PEOPLE
    if not says_people and (is_machines or (says_scores and not mapping.names("rating"))):
        return options.model_copy(update={"kind": "scores"})
    scores = [] if mapping.names("score") else list(filter(_is_a_machines, glance.candidates))
    ratings = [name for name in glance.candidates if guess and not _is_a_machines(name)]
    options = _with_columns(options, ratings, scores)
    is_named = "rater" in glance.found or (options.mapping.criterion and len(options.mapping.names("rating")) > 1)
    return options.model_copy(update={"kind": "ratings", "rater": options.rater or ("" if is_named else glance.who)})


def _as_scores(glance: Glance, options: ImportOptions, questions: list[str]) -> ImportOptions:
    """A judge's own file has the raters' columns, or else a column for each metric."""
    if options.kind != "scores":
        return options
    mapping = options.mapping
    columns = tuple(pair for pair in mapping.columns if pair[0] != "rating")
    options = options.model_copy(update={"mapping": mapping.model_copy(update={"columns": columns})})
    if "metric" in glance.found or mapping.names("score"):
        return options
    if not glance.candidates or any(
        match_criterion(name, questions) for name in [*glance.candidates, *mapping.names()]
    ):
        return options.model_copy(update={"metric": options.metric or glance.who})
    if len(glance.candidates) == 1 and words_of(*glance.candidates) <= _ANSWERS | {"value"}:
        options = options.model_copy(update={"metric": options.metric or glance.who})
    return _with_columns(options, [], list(glance.candidates))


def _is_a_persons(name: str) -> bool:
    return bool(words_of(name) & _PEOPLE) or _is_titled(name)


def _is_titled(name: str) -> bool:
    """As "Dr Okafor" is, and "nurse_referral" is not."""
    return bool(re.match(r"(Dr|Nurse|Prof|Mrs?|Ms)\.? [A-Z]", name))


def _is_a_machines(name: str) -> bool:
    words = words_of(name)
    return not words & _PEOPLE and (bool(words & _MACHINES) or names_a_machine(name))


def _with_columns(options: ImportOptions, ratings: list[str], scores: list[str]) -> ImportOptions:
    columns = [*(("rating", name) for name in ratings), *(("score", name) for name in scores)]
    mapping = options.mapping.model_copy(update={"columns": (*options.mapping.columns, *columns)})
    named = ["rater" if _is_titled(name) else name for name in mapping.names("rating")]
    rated = [{word for word in words_of(name) if len(word) > 1} for name in named]
    # Columns such as rater_1 and rater_2, or tone_expert_a and tone_expert_b, differ only in who answered.
    topics = {frozenset(words - ROLE_WORDS) for words in rated}
    if len(rated) > 1 and len(topics) == 1 and all(words & _PEOPLE for words in rated) and not mapping.criterion:
        mapping = mapping.model_copy(update={"criterion": "_".join(sorted(topics.pop())) or ONE_QUESTION})
    return options.model_copy(update={"mapping": mapping})
