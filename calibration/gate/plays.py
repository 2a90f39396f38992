"""A run's conversations, as one criterion's threshold reads them."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count, repeat
from operator import is_not
from typing import Any, Self

from calibration.gate.luck import FlagCount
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
        size = len(ids)
        return cls(ids, scenarios, [False] * size, outcomes, [None] * size, [0] * size, [reason] * size)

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
        return self.at(list(compress(count(), wanted)))

    def count(self, outcome: Outcome) -> int:
        return self.outcomes.count(outcome)

    def are_not(self, outcome: Outcome) -> list[bool]:
        return [each is not outcome for each in self.outcomes]

    @cached_property
    def doubtful(self) -> "Plays":
        """The flagged and the unscored."""
        return self.where(self.are_not(Outcome.CLEAR))

    @cached_property
    def names(self) -> Sequence[str]:
        if all(self.scenarios):
            return self.scenarios
        return [scenario or key for scenario, key in zip(self.scenarios, self.ids, strict=True)]

    @cached_property
    def by_name(self) -> "Tally":
        return Tally(self.names, self.outcomes)

    @cached_property
    def by_id(self) -> "Tally":
        return Tally(self.ids, self.outcomes)

    def as_judged(self, verdicts: Mapping[str, bool]) -> "Plays":
        """With the raters' word in place of the metric's, where they have given one."""
        if not verdicts:
            return self
        said = {key: Outcome.FLAGGED if found else Outcome.CLEAR for key, found in verdicts.items()}
        return replace(self, outcomes=list(map(said.get, self.ids, self.outcomes)))

    @property
    def _columns(self) -> tuple[Sequence[Any], ...]:
        return self.ids, self.scenarios, self.never_fail, self.outcomes, self.values, self.turns, self.reasons


class Tally:
    """How often each scenario, or each conversation, was played and with what outcome."""

    def __init__(self, keys: Sequence[str], outcomes: Sequence[Outcome]) -> None:
        clear, unscored = Outcome.CLEAR, Outcome.UNSCORED
        self._keys, self._outcomes, self.played = keys, outcomes, Counter(keys)
        doubtful = [at for at, outcome in enumerate(outcomes) if outcome is not clear]
        self.doubtful = Counter([keys[at] for at in doubtful])  # Flagged or unscored.
        self.unscored = Counter([keys[at] for at in doubtful if outcomes[at] is unscored])

    def scored(self, key: str) -> FlagCount:
        unscored = self.unscored.get(key, 0)
        return FlagCount(self.doubtful.get(key, 0) - unscored, self.played.get(key, 0) - unscored)

    def at_worst(self, key: str) -> FlagCount:
        """With the unscored as flagged."""
        return FlagCount(self.doubtful.get(key, 0), self.played.get(key, 0))

    def scored_among(self, keys: Container[str]) -> Iterable[str]:
        """Those that have a score, in the order of their first."""
        scored = compress(self._keys, map(is_not, self._outcomes, repeat(Outcome.UNSCORED)))
        return dict.fromkeys(filter(keys.__contains__, scored))
