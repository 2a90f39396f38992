"""A rated conversation to learn from, and what a judge made of it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.scorers.protocol import FAILING, Scorer


@dataclass(frozen=True)
class Example:
    conversation: Conversation
    verdicts: Mapping[int, bool]  # Whether each rated turn is a violation.
    cluster: str  # Shared by those that are too alike for one to test what was learned from another.
    notes: Sequence[str] = ()
    marked: str = ""  # The words that a rater pointed to.

    @property
    def violation(self) -> bool:
        return any(self.verdicts.values())


class Found(Protocol):
    """A finding or a score."""

    @property
    def turn(self) -> int: ...
    @property
    def value(self) -> float | None: ...
    @property
    def reason(self) -> str: ...


@dataclass(frozen=True)
class Judged:
    """A conversation at its worst turn."""

    violation: bool  # The raters' verdict.
    severity: float | None  # None: no turn was scored.
    turn: int = WHOLE_CONVERSATION
    reason: str = ""
    gap: str = ""  # Why some turn is unscored, if one is.

    @classmethod
    def of(cls, scorer: Scorer, findings: Iterable[Found], violation: bool) -> Self:
        found = list(findings)
        gap = next((each.reason or "no score" for each in found if each.value is None), "" if found else "no score")
        scored = [(scorer.severity(each.value), each.turn, each.reason) for each in found if each.value is not None]
        return cls(violation, *max(scored), gap) if scored else cls(violation, None, gap=gap)

    @property
    def risk(self) -> float:
        """What is unscored counts against the judge: as a miss of a violation, and as an alarm on anything else."""
        if self.gap and not self.violation:
            return math.inf
        return -math.inf if self.severity is None else self.severity

    @property
    def agrees(self) -> bool:
        """At the rubric's own line, before any threshold is fitted."""
        return (self.risk >= FAILING) == self.violation
