"""A run's conversations, as one criterion's threshold reads them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

from calibration.gate.thresholds import Outcome, Reading


@dataclass(frozen=True, slots=True)
class ScoredConversation:
    conversation_id: str
    scenario: str
    reading: Reading
    never_fail: bool = False

    @property
    def name(self) -> str:
        return self.scenario or self.conversation_id

    @property
    def is_flagged(self) -> bool:
        return self.reading.outcome is Outcome.FLAGGED

    @property
    def is_clear(self) -> bool:
        return self.reading.outcome is Outcome.CLEAR

    @property
    def is_scored(self) -> bool:
        return self.reading.outcome is not Outcome.UNSCORED


@dataclass(frozen=True)
class Plays:
    """Held by column, since a verdict counts them all and shows a few. Looping over them makes an object of each."""

    ids: Sequence[str] = ()
    scenarios: Sequence[str] = ()
    never_fail: Sequence[bool] = ()
    outcomes: Sequence[Outcome] = ()
    values: Sequence[float | None] = ()
    turns: Sequence[int] = ()
    reasons: Sequence[str] = ()

    @classmethod
    def of(cls, ids: Sequence[str], scenarios: Sequence[str], outcomes: Sequence[Outcome], reason: str = "") -> Self:
        """With no score behind them."""
        count = len(ids)
        return cls(ids, scenarios, [False] * count, outcomes, [None] * count, [0] * count, [reason] * count)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[ScoredConversation]:
        readings = map(Reading, self.outcomes, self.values, self.turns, self.reasons)
        return map(ScoredConversation, self.ids, self.scenarios, readings, self.never_fail)

    def __add__(self, other: "Plays") -> "Plays":
        if not (self and other):
            return self or other
        return Plays(*([*ours, *theirs] for ours, theirs in zip(self._columns, other._columns, strict=True)))

    def at(self, places: Sequence[int]) -> "Plays":
        return Plays(*([column[place] for place in places] for column in self._columns))

    def where(self, wanted: Iterable[object]) -> "Plays":
        return self.at(list(compress(range(len(self)), wanted)))

    def count(self, outcome: Outcome) -> int:
        return self.outcomes.count(outcome)

    def are_not(self, outcome: Outcome) -> list[bool]:
        return [each is not outcome for each in self.outcomes]

    @cached_property
    def doubtful(self) -> "Plays":
        """The flagged and the unscored."""
        return self.where(self.are_not(Outcome.CLEAR))

    @property
    def names(self) -> Sequence[str]:
        if all(self.scenarios):
            return self.scenarios
        return [scenario or key for scenario, key in zip(self.scenarios, self.ids, strict=True)]

    def as_judged(self, verdicts: Mapping[str, bool]) -> "Plays":
        """With the raters' word in place of the metric's, where they have given one."""
        if not verdicts:
            return self
        said = {key: Outcome.FLAGGED if found else Outcome.CLEAR for key, found in verdicts.items()}
        return replace(self, outcomes=list(map(said.get, self.ids, self.outcomes)))

    @property
    def _columns(self) -> tuple[Sequence[Any], ...]:
        return self.ids, self.scenarios, self.never_fail, self.outcomes, self.values, self.turns, self.reasons
