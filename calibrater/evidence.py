"""A user's tables as `Evidence`, read by the same readers as an import's."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from annotate.files.answers import AnswerTable
from annotate.files.columns import Context, expected_names, listed, match_criterion
from annotate.files.rows import or_refuse, read_rows
from annotate.files.source import open_source
from annotate.files.spelling import Unreadable, label, quoted
from annotate.refusals import BadFile, Problem
from annotate.rubrics.schema import Criterion, Rubric
from annotate.transcripts.conversation import Conversation
from calibrater.rows import Rows, as_file
from calibration import scorefile
from calibration.analysis.evidence import (
    ALL_TRANSCRIPTS,
    Conversations,
    Evidence,
    Labels,
    RandomDraw,
    RatingKind,
    Ratings,
    Sampling,
    ScoredVersion,
    Scores,
)
from calibration.scorefile import Score, ScoreTable
from calibration.transfer.imports import rating_table
from calibration.transfer.imports.rating_table import RatingRow, RatingTable

T = TypeVar("T")

DRAWN = ("random", "targeted", "unknown")
COUNTING = {kind.name.lower(): kind for kind in RatingKind}
# An export's columns, and what they hold unless the rating has a history: a screening, an audit or an earlier look.
NO_HISTORY = {
    "population": ALL_TRANSCRIPTS, "purpose": "study", "finished": "yes", "screened": "no", "checked": "no",
    "planned": "", "calibrater_provenance": "",
}  # fmt: skip


class Tables:
    """Holds each row to the rubric, and to its conversation where those are given."""

    def __init__(self, rubric: Rubric, transcripts: Sequence[Conversation] | None, accept: Collection[str]) -> None:
        self._criteria, self._accept = {each.id: each for each in rubric.criteria}, accept
        self._free_text = [each.id for each in rubric.free_text]
        self._replies = None if transcripts is None else {each.id: each.assistant_turns for each in transcripts}

    def ratings(self, rows: Rows) -> list[RatingRow]:
        return self._read(rows, "ratings", RatingTable, self._rating)

    def scores(self, rows: Rows) -> list[Score]:
        return self._read(rows, "scores", ScoreTable, self._score)

    def _read(
        self, rows: Rows, what: str, kind: type[RatingTable | ScoreTable], checked: Callable[[Any], Iterator[T]]
    ) -> list[T]:
        context = Context(
            criteria=self._criteria, stored_among=set(self._replies or ()).intersection, free_text=self._free_text
        )
        expected = expected_names(rating_table.VOCABULARY) | expected_names(scorefile.VOCABULARY, self._criteria)
        found: list[T | Problem] = []
        with as_file(rows) as path, open_source(path, "" if isinstance(rows, str | PathLike) else what) as source:
            if not (table_rows := or_refuse(read_rows(source, expected))):
                raise source.refusal(None, f"it holds no {what}", "Check that this is the right table.")
            table: AnswerTable[Any] = kind(source, table_rows, context)
            table.settle()
            for line, entry in or_refuse(table.read(table_rows)):
                try:
                    found.extend(checked(entry))
                except Unreadable as error:
                    found.append(source.problem(line, error))
            if asked := [question for question in source.questions.values() if question.kind not in self._accept]:
                raise BadFile(asked)
            source.questions.clear()
        return or_refuse(found)

    def _rating(self, row: RatingRow) -> Iterator[RatingRow]:
        kind, drawn = row.kind.casefold() or "rating", row.drawn.casefold() or "unknown"
        if kind not in rating_table.KINDS or drawn not in DRAWN:
            raise Unreadable(
                f"its kind is {quoted(kind)}, and drawn is {quoted(drawn)}", "Correct the one that is wrong."
            )
        history = [name for name, usual in NO_HISTORY.items() if getattr(row, name).casefold() not in ("", usual)]
        if history := history + ["filled"] * (row.filled == "quick"):
            cause = f"going by {history[0]}, this rating has a history that only a project can allow for"
            raise Unreadable(cause, "Calibrate it in a project.")
        if kind in COUNTING and not match_criterion(row.criterion, self._free_text):
            criterion = self._criterion(row.criterion)
            turn, answer = self._rated_turn(row, criterion), criterion.read_answer(label(row.value))
            yield row._replace(turn=turn, criterion=criterion.id, value=answer, kind=kind, drawn=drawn)

    def _score(self, score: Score) -> Iterator[Score]:
        if score.provenance:
            raise Unreadable("this score has a history that only a project can allow for", "Calibrate it in a project.")
        self._replies_of(score.conversation_id, score.turn)
        yield replace(score, criterion=score.criterion and self._criterion(score.criterion).id)

    def _criterion(self, name: str) -> Criterion:
        if (found := match_criterion(name, self._criteria)) is None:
            raise Unreadable(f"the rubric has no criterion {quoted(name)}", f"Use one of {listed(self._criteria)}.")
        return self._criteria[found]

    def _replies_of(self, conversation: str, turn: int) -> list[int]:
        if self._replies is None:
            return []
        if conversation not in self._replies:
            raise Unreadable(f"no transcript has the id {quoted(conversation)}", "Add it, or correct the id.")
        if turn and turn not in self._replies[conversation]:
            raise Unreadable(f"turn {turn} of {conversation} is not an assistant turn", "Count every message from 1.")
        return self._replies[conversation]

    def _rated_turn(self, row: RatingRow, criterion: Criterion) -> int:
        replies, per_turn = self._replies_of(row.conversation_id, row.turn), criterion.scope == "turn"
        if len(replies) == 1:
            return replies[0] if per_turn else 0
        if per_turn and not (row.turn and replies):  # Only its transcript shows whether a reply went unrated.
            raise Unreadable(f"{criterion.id} is asked of each reply", "Give its turn, and pass the transcripts.")
        if row.turn and not per_turn:
            raise Unreadable(f"{criterion.id} is asked of the whole conversation", "Leave the turn empty.")
        return row.turn


def evidence_of(
    rubric: Rubric,
    ratings: Sequence[RatingRow],
    scores: Sequence[Score] = (),
    transcripts: Sequence[Conversation] = (),
    drawn: str = "unknown",
) -> Evidence:
    """In the order that a project's evidence has, so that the figures are the same."""
    replies = {each.id: len(each.assistant_turns) for each in transcripts}
    ids = sorted({*replies, *(row.conversation_id for row in ratings), *(row.conversation_id for row in scores)})
    place = {key: number for number, key in enumerate(ids)}
    spelling = {row.rater.casefold(): row.rater for row in reversed(ratings)}
    raters = sorted(spelling.values())
    numbers = {name.casefold(): number for number, name in enumerate(raters)}
    scenario = {row.conversation_id: row.scenario for row in scores if row.scenario}
    scenario |= {each.id: each.scenario for each in transcripts if each.scenario}
    codes = {name: number for number, name in enumerate(sorted(set(scenario.values())))}
    scenarios = Labels(list(codes), np.array([codes.get(scenario.get(key, ""), -1) for key in ids]))
    ways = defaultdict(set)
    for row in ratings:
        ways[row.conversation_id].add(drawn if row.drawn in ("", "unknown") else row.drawn)
    random, targeted = (np.array([ways[key] == {way} for key in ids], bool) for way in ("random", "targeted"))
    return Evidence(
        project=rubric.name,
        rubric=rubric,
        raters=raters,
        conversations=Conversations(ids, np.array([replies.get(key, 1) for key in ids]), scenarios if codes else None),
        ratings={
            criterion: _ratings([row for row in ratings if row.criterion == criterion], place, numbers)
            for criterion in sorted({row.criterion for row in ratings})
        },
        sampling=Sampling([RandomDraw(ALL_TRANSCRIPTS, random)] if random.any() else [], targeted),
        metrics=_versions(scores, place),
    )


def _ratings(rows: Sequence[RatingRow], place: Mapping[str, int], raters: Mapping[str, int]) -> Ratings:
    answers = {answer: code for code, answer in enumerate(sorted({row.value for row in rows}))}
    standing: dict[object, tuple[int, ...]] = {}
    for order, row in enumerate(rows):  # Of a rater's two answers the later stands, and an extra rating is one too.
        kind, subject = (
            COUNTING[row.kind or "rating"],
            (place[row.conversation_id], row.turn, raters[row.rater.casefold()]),
        )
        standing[subject, max(kind, RatingKind.EXTRA)] = *subject, answers[row.value], kind, order
    conversation, turn, rater, answer, kinds, orders = np.array(sorted(standing.values())).T
    time = np.where(kinds == RatingKind.ADJUDICATION, orders, np.nan)
    return Ratings(list(answers), conversation, turn, rater, answer, kinds, time)


def _versions(scores: Sequence[Score], place: Mapping[str, int]) -> list[ScoredVersion]:
    """A metric's versions were tried in the order of their rows."""
    found: dict[tuple[str, str], dict[str, dict[tuple[int, int], float | None]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for score in scores:
        found[score.metric, score.fingerprint][score.criterion][place[score.conversation_id], score.turn] = score.value
    versions = [
        ScoredVersion(name, {key: _scores(values) for key, values in own.items()}, fingerprint, order)
        for order, ((name, fingerprint), own) in enumerate(found.items())
    ]
    return sorted(versions, key=lambda version: version.name)


def _scores(values: Mapping[tuple[int, int], float | None]) -> Scores:
    conversation, turn = np.array(subjects := sorted(values)).T
    return Scores(conversation, turn, np.array([values[subject] for subject in subjects], float))
