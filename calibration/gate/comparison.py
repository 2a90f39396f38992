"""One criterion's plays, matched to the baseline's by scenario, or else by conversation id."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from calibration.gate.pairs import Pair, Tally, Wavering, chance_of_break, chance_of_rise
from calibration.gate.run import Play
from calibration.gate.threshold import Outcome, Reading

MISSING = Reading(Outcome.UNSCORED, reason="in the baseline, but missing from this run")


@dataclass(frozen=True)
class Suspect:
    """A scenario that does worse than in the baseline. Its tallies count scored plays, replays included."""

    scenario: str
    pair: Pair
    wavering: Wavering
    planned: int  # Its plays in the run itself.
    unscored: int = 0
    confirmed: bool = False  # Raters found a violation in it.

    @property
    def luck(self) -> float:
        """How many scenarios of an unchanged chatbot would look this bad, going by how the baseline wavers."""
        if self.pair.before.held:
            return self.wavering.expected(self.pair)
        return chance_of_rise([self.pair]) * max(1, len(self.wavering.tallies))

    @property
    def own_luck(self) -> float:
        """The chance that it has always wavered, though the baseline shows no such thing."""
        return chance_of_break(self.pair) if self.pair.before.held else 0.0

    @property
    def lacks_scores(self) -> bool:
        """A scorer may fail on just the bad replies, so a few good ones do not make up for many gaps."""
        return self.pair.now.plays < self.planned or 2 * self.unscored > self.pair.now.plays


@dataclass(frozen=True)
class Comparison:
    before: Sequence[Play]
    now: Sequence[Play]
    replays: Sequence[Play] = ()  # Chosen for having been flagged, so they stay out of the test for a rise.
    # The baseline keeps its false alarms, so verdicts settle single scenarios and stay out of that test too.
    verdicts: Mapping[str, bool] = field(default_factory=dict)

    @cached_property
    def by_scenario(self) -> bool:
        return all(any(play.scenario for play in run) for run in (self.before, self.now))

    @cached_property
    def missing(self) -> list[Play]:
        present = {self.key(play) for play in self.now}
        return [Play(p.conversation_id, p.scenario, MISSING) for p in self.before if self.key(p) not in present]

    @cached_property
    def plays(self) -> list[Play]:
        return [*self.now, *self.missing]

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        """At worst: unscored counts as flagged now, but not before, where it would excuse a regression."""
        return self._paired(_tally(self.plays, self.key))

    @cached_property
    def scored_pairs(self) -> dict[str, Pair]:
        return self._paired(_tally((play for play in self.now if play.is_scored), self.key))

    @cached_property
    def unpaired(self) -> list[Play]:
        return [play for play in self.now if self.key(play) not in self.pairs]

    @cached_property
    def newly_flagged(self) -> list[Play]:
        held = {key for key, pair in self.pairs.items() if pair.before.held}
        return [play for play in self.plays if not play.is_clear and self.key(play) in held]

    @cached_property
    def wavering(self) -> Wavering:
        """Of the baseline alone, or new breaks would excuse each other. One play can only waver against the run."""
        once = [pair.pooled for pair in self.scored_pairs.values() if pair.before == Tally(1, 1)]
        return Wavering([tally for tally in (*self._baseline.values(), *once) if tally.wavers])

    @cached_property
    def suspects(self) -> list[Suspect]:
        judged = [play.as_judged(self.verdicts) for play in self.plays]
        first, everything = _tally(judged, self.key), [*judged, *(p.as_judged(self.verdicts) for p in self.replays)]
        scored = _tally((play for play in everything if play.is_scored), self.key)
        unscored = Counter(self.key(play) for play in everything if not play.is_scored)
        confirmed = {self.key(play) for play in everything if self.verdicts.get(play.conversation_id)}
        return [
            Suspect(
                key,
                Pair(before, scored.get(key, Tally())),
                self.wavering,
                first[key].plays,
                unscored[key],
                key in confirmed,
            )
            for key, before in self._baseline.items()
            if (first[key].flagged if before.held else first[key].mostly and not before.mostly)
        ]

    def key(self, play: Play) -> str:
        return play.scenario if self.by_scenario and play.scenario else play.conversation_id

    @cached_property
    def _baseline(self) -> dict[str, Tally]:
        return _tally((play for play in self.before if play.is_scored), self.key)

    def _paired(self, now: dict[str, Tally]) -> dict[str, Pair]:
        return {key: Pair(self._baseline[key], tally) for key, tally in now.items() if key in self._baseline}


def _tally(plays: Iterable[Play], key: Callable[[Play], str]) -> dict[str, Tally]:
    counts = Counter((key(play), play.is_clear) for play in plays)
    return {name: Tally(counts[name, False], counts[name, False] + counts[name, True]) for name, _ in counts}
