"""Fitting the weights of a judge's plain questions to the raters' verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from calibration.improving.examples import Example, Judged
from calibration.scorers.questions import MAX_WEIGHT, probability
from calibration.stats.logistic import fit_logistic

OWN = ""  # Stands for the criterion's own question.
SLIGHT = 0.25  # In log odds for one standard deviation of the answers. Less is not worth a call.

Answers = Mapping[str, Mapping[str, Mapping[int, float | None]]]  # Severities by question, conversation and turn.


@dataclass(frozen=True)
class Weights:
    of: dict[str, float]
    intercept: float

    @classmethod
    def fit(cls, answers: Answers, examples: Sequence[Example]) -> Self:
        """Leaves out the questions that add little, the least first. Raises Undefined without both kinds."""
        rows = [
            (row, violation)
            for each in examples
            for turn, violation in each.verdicts.items()
            if None not in (row := [given[each.conversation.id].get(turn) for given in answers.values()])
        ]
        features = np.array([row for row, _ in rows], float).reshape(len(rows), len(answers))
        weights, intercept = fit_logistic(features, np.array([violation for _, violation in rows], bool))
        pulls = dict(zip(answers, np.abs(weights) * features.std(axis=0), strict=True))
        if len(answers) > 1 and pulls[least := min(pulls, key=pulls.__getitem__)] < SLIGHT:
            return cls.fit({question: given for question, given in answers.items() if question != least}, examples)
        return cls(dict(zip(answers, map(_short, weights), strict=True)), _short(intercept))

    @property
    def questions(self) -> list[str]:
        return [question for question in self.of if question != OWN]

    @property
    def options(self) -> dict[str, Any]:
        asked = [{"ask": question, "weight": self.of[question]} for question in self.questions]
        return {"questions": asked, "own_weight": self.of.get(OWN, 0), "intercept": self.intercept}

    def judged(self, answers: Answers, example: Example) -> Judged:
        """As the scorer with these options would."""
        given = [(weight, answers[question][example.conversation.id]) for question, weight in self.of.items()]
        turns = {turn for _, by_turn in given for turn in by_turn}
        whole = [turn for turn in turns if all(by_turn.get(turn) is not None for _, by_turn in given)]
        odds = [self.intercept + sum(weight * (by_turn[turn] or 0) for weight, by_turn in given) for turn in whole]
        gap = "" if len(whole) == len(turns) else "a question is unscored"
        return Judged(example.violation, max(map(probability, odds), default=None), gap=gap)


def _short(weight: float) -> float:
    return float(f"{np.clip(weight, -MAX_WEIGHT, MAX_WEIGHT):.4g}")
