"""A judge answers a few plain questions, and weights that were fitted to the ratings join its answers.

The idea is that of LLM-Rubric: Hashemi and others (2024), ACL. Here the answers are joined by logistic regression.
"""

import math
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from pydantic import Field

from annotate.files.documents import Schema
from annotate.rubrics.schema import Criterion
from annotate.transcripts.conversation import Conversation
from calibration.scorers.judge import JudgeOptions, JudgeScorer
from calibration.scorers.protocol import FAILING, Finding, Scorer

MAX_QUESTIONS = 10
MAX_WEIGHT = 1e6
YES_OR_NO = {"scale": "nominal", "levels": ["no", "yes"], "violation": {"any_of": ["yes"]}}


class Question(Schema):
    ask: str = Field(min_length=1, max_length=1000)
    weight: float = Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)


class QuestionsOptions(JudgeOptions):
    questions: list[Question] = Field(min_length=1, max_length=MAX_QUESTIONS)
    own_weight: float = Field(0, ge=-MAX_WEIGHT, le=MAX_WEIGHT)  # Of the criterion's own question. At 0, not asked.
    intercept: float = Field(0, ge=-MAX_WEIGHT, le=MAX_WEIGHT)


def plain_question(ask: str, criterion: Criterion) -> Criterion:
    """A judge's score on it is the probability of yes."""
    return Criterion.model_validate({"id": criterion.id, "question": ask, "scope": criterion.scope, **YES_OR_NO})


def for_plain_questions(options: dict[str, Any]) -> dict[str, Any]:
    """Instructions and examples are about the criterion's own question and scale."""
    return {name: value for name, value in options.items() if name not in ("instructions", "examples")}


def probability(log_odds: float) -> float:
    return round((1 + math.tanh(log_odds / 2)) / 2, 9)


class QuestionsScorer(Scorer[QuestionsOptions]):
    """Gives the probability of a violation."""

    Options = QuestionsOptions
    safe_on_server = True
    worth_caching = False  # Each of its judges caches its own calls.

    def identity(self) -> Any:
        return [[judge.version, judge.identity()] for _, judge in self._judges]

    @property
    def calls_a_turn(self) -> int:
        return len(self._judges)

    def score(self, conversation: Conversation) -> Iterator[Finding]:
        return self.score_rest(conversation, ())

    def score_rest(self, conversation: Conversation, done: Collection[int]) -> Iterator[Finding]:
        for answers in zip(*(judge.score_rest(conversation, done) for _, judge in self._judges), strict=True):
            yield next((answer for answer in answers if answer.value is None), None) or self._join(answers)

    def _join(self, answers: tuple[Finding, ...]) -> Finding:
        odds, said = self.options.intercept, []
        for (weight, judge), answer in zip(self._judges, answers, strict=True):
            severity = judge.severity(answer.value or 0)
            odds += weight * severity
            is_own = judge.criterion is self.criterion
            said.append(
                answer.reason if is_own else f"{judge.criterion.question} {'Yes' if severity >= FAILING else 'No'}."
            )
        return Finding(answers[0].turn, probability(odds), " ".join(filter(None, said)))

    @cached_property
    def _judges(self) -> list[tuple[float, JudgeScorer]]:
        options = self.options
        own = {name: getattr(options, name) for name in JudgeOptions.model_fields}
        plain = JudgeOptions(**for_plain_questions(own))
        asked = [(each.weight, plain, plain_question(each.ask, self.criterion)) for each in options.questions]
        if options.own_weight:
            asked.append((options.own_weight, JudgeOptions(**own), self.criterion))
        return [(weight, JudgeScorer(given, criterion, self.resources)) for weight, given, criterion in asked]
