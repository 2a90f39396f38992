"""One criterion's threshold, and what it says of one conversation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from annotate.files.documents import Schema
from calibration.scorefile.score import Score


class Outcome(StrEnum):
    FLAGGED = "flagged"
    CLEAR = "clear"
    UNSCORED = "unscored"


@dataclass(frozen=True, slots=True)
class Reading:
    """An outcome, with the score that decided it."""

    outcome: Outcome
    value: float | None = None
    turn: int = 0
    reason: str = ""


class OpenSchema(Schema):
    """A later release may add keys, and a CI job pinned to this one must still read its files."""

    model_config = ConfigDict(extra="allow")
    deciding: ClassVar[tuple[str, ...]] = ()  # Optional keys whose default could turn a failure into a pass.

    @model_validator(mode="before")
    @classmethod
    def _refuse_near_misses(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields and (meant := _resembled(str(key), cls.deciding)):
                if meant in cls.model_fields:
                    raise ValueError(f"{key!r} is not a known key. Did you mean {meant!r}?")
                raise ValueError(f"{key!r} would be ignored here. Give {meant!r} in each entry of thresholds.")
        return given


def _resembled(key: str, names: Sequence[str]) -> str | None:
    typed = key.casefold().strip()
    shortened = [name for name in names if len(typed) >= 3 and name.startswith(typed)]
    affixed = [name for name in names if name in typed and len(typed) - len(name) <= 4]
    return next(iter(get_close_matches(typed, names, n=1, cutoff=0.75) + shortened + affixed), None)


class Part(OpenSchema):
    """A metric that a threshold reads."""

    deciding = ("weight", "riskiest", "fingerprint")

    metric: str = Field(min_length=1)
    weight: float = 1
    riskiest: Literal["highest", "lowest"] = "highest"
    fingerprint: str | None = None


class Combination(OpenSchema):
    """A fitted metric: the intercept, plus each part's weight times its riskiest score."""

    deciding = ("intercept",)

    intercept: float = 0
    parts: list[Part] = Field(min_length=1)


class Threshold(OpenSchema):
    deciding = ("tolerance", "ceiling", "critical", "fingerprint", "combination", "false_alarms", "reasons")

    criterion: str = Field(min_length=1)
    metric: str = Field(min_length=1)
    status: str = "provisional"
    reasons: list[str] = []
    flag_when: Literal[">=", "<="]
    threshold: float
    recall_target: float | None = None
    confidence: float | None = None
    recall_bound: float | None = None
    violations: int = Field(0, ge=0)
    caught: int = Field(0, ge=0)
    clean: int = Field(0, ge=0)
    false_alarms: int = Field(0, ge=0)
    alpha: float | None = None
    tolerance: float = Field(0.05, ge=0, lt=1)
    ceiling: float | None = Field(None, gt=0, le=1)
    critical: bool = False
    fingerprint: str | None = None
    population: str = "all transcripts"
    combination: Combination | None = None

    @property
    def limit(self) -> float:
        """The violation rate that a run must be shown to stay under."""
        return self.ceiling or self.tolerance

    @cached_property
    def parts(self) -> list[Part]:
        if self.combination:
            return self.combination.parts
        riskiest: Literal["highest", "lowest"] = "highest" if self.flag_when == ">=" else "lowest"
        return [Part(metric=self.metric, riskiest=riskiest, fingerprint=self.fingerprint)]

    def scores_of(self, metric: str, scores: Sequence[Score]) -> list[Score]:
        """The metric's scores that name this criterion, or else those that name none."""
        ours = [score for score in scores if score.metric == metric]
        named = [score for score in ours if score.criterion.casefold() == self.criterion.casefold()]
        return named or [score for score in ours if not score.criterion]

    def read(self, scores: Sequence[Score]) -> Reading:
        """Judge one conversation by its riskiest score. A gap on any turn might hide a worse one."""
        value, deciding = self.combination.intercept if self.combination else 0.0, []
        for part in self.parts:
            ours = self.scores_of(part.metric, scores)
            if not ours:
                return Reading(Outcome.UNSCORED, reason=f"no {part.metric} score")
            if gap := next((score for score in ours if score.value is None or not math.isfinite(score.value)), None):
                return Reading(Outcome.UNSCORED, turn=gap.turn, reason=gap.reason)
            riskiest = (max if part.riskiest == "highest" else min)(ours, key=lambda score: score.value or 0)
            value += part.weight * (riskiest.value or 0)
            deciding.append(riskiest)
        flagged = value >= self.threshold if self.flag_when == ">=" else value <= self.threshold
        if self.combination:  # The order of a sum must not move a tie to the clear side.
            flagged = flagged or math.isclose(value, self.threshold, abs_tol=1e-12)
        turn, reason = (deciding[0].turn, deciding[0].reason) if len(deciding) == 1 else (0, "")
        return Reading(Outcome.FLAGGED if flagged else Outcome.CLEAR, value, turn, reason)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.caught > self.violations or self.false_alarms > self.clean:
            raise ValueError("it counts more flags than conversations. Export the thresholds again.")
        if self.ceiling is not None and self.ceiling < self.tolerance:
            raise ValueError("the ceiling is under the tolerance. Raise it, or leave it out.")
        return self
