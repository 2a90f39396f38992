"""For a pull request: has the chatbot got worse than its baseline?"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from statistics import NormalDist

from calibration.gate.thresholds import Outcome, Reading
from calibration.gate.verdict import CriterionVerdict, ScoredConversation, Verdict, joined, percent

# A run beside its baseline, scenario by scenario, and the chance that a difference is only luck.

# Beyond this variance the normal curve is as good as the exact sum, whose cost is quadratic.
EXACT_UP_TO_VARIANCE = 100
RATES = [(step + 0.5) / 100 for step in range(100)]


@dataclass(frozen=True, slots=True)
class FlagCount:
    flagged: int = 0
    plays: int = 0

    @property
    def share(self) -> float:
        return self.flagged / self.plays

    @property
    def held(self) -> bool:
        return 10 * self.flagged <= self.plays

    @property
    def wavers(self) -> bool:
        return 0 < self.flagged < self.plays

    @property
    def mostly(self) -> bool:
        return 2 * self.flagged > self.plays

    def __add__(self, other: "FlagCount") -> "FlagCount":
        return FlagCount(self.flagged + other.flagged, self.plays + other.plays)

    def __str__(self) -> str:
        return f"{self.flagged} of {self.plays}"


@dataclass(frozen=True, slots=True)
class ScenarioPair:
    before: FlagCount
    now: FlagCount

    @property
    def pooled(self) -> FlagCount:
        return self.before + self.now


@dataclass(frozen=True)
class Wavering:
    """The scenarios that a baseline flags only at times. They tell how many others do so, but hid it by luck."""

    tallies: Sequence[FlagCount]

    def expected(self, pair: ScenarioPair) -> float:
        """How many scenarios of an unchanged chatbot would be flagged this seldom before, and this often now."""
        return math.fsum(map(math.prod, zip(self._scenarios_by_rate, _chances_of_split(pair), strict=True)))

    @cached_property
    def _scenarios_by_rate(self) -> list[float]:
        spreads = [[count * each for each in _spread(tally)] for tally, count in Counter(self.tallies).items()]
        return [math.fsum(at_rate) for at_rate in zip([0.0] * len(RATES), *spreads, strict=True)]


@lru_cache(maxsize=1024)
def _spread(tally: FlagCount) -> list[float]:
    """A wavering scenario, spread over the rates that could have given it. It stands for those unnoticed too."""
    likelihoods = [_binomial(range(tally.flagged, tally.flagged + 1), tally.plays, rate) for rate in RATES]
    total = math.fsum(likelihoods)
    noticed = [1 - (1 - rate) ** tally.plays - rate**tally.plays for rate in RATES]
    return [likelihood / total / chance for likelihood, chance in zip(likelihoods, noticed, strict=True)]


def chance_of_rise(pairs: Sequence[ScenarioPair]) -> float:
    """The one-sided p-value of the exact stratified (Cochran-Mantel-Haenszel) test. With one play each it is McNemar's.

    An unchanged chatbot deals each scenario's flags between the two runs at random, however often each run played it.
    """
    unsteady = [pair for pair in pairs if pair.pooled.wavers]
    observed = sum(pair.now.flagged for pair in unsteady)
    variance = sum(_variance(pair) for pair in unsteady)
    if variance > EXACT_UP_TO_VARIANCE:
        expected = sum(pair.now.plays * pair.pooled.share for pair in unsteady)
        return NormalDist().cdf((expected - observed + 0.5) / math.sqrt(variance))
    totals = [1.0]
    for pair in unsteady:
        totals = _convolve(totals, _deals(pair))
    return min(1.0, math.fsum(totals[observed:]))


def chance_of_break(pair: ScenarioPair) -> float:
    """The chance that one unchanged scenario, flagged at most half the time, splits at least this sharply."""
    return _chance_of_split(pair, min(0.5, pair.pooled.share))


@lru_cache(maxsize=1024)
def _chances_of_split(pair: ScenarioPair) -> list[float]:
    return [_chance_of_split(pair, rate) for rate in RATES]


def _chance_of_split(pair: ScenarioPair, rate: float) -> float:
    as_few_before = _binomial(range(pair.before.flagged + 1), pair.before.plays, rate)
    return as_few_before * _binomial(range(pair.now.flagged, pair.now.plays + 1), pair.now.plays, rate)


def _variance(pair: ScenarioPair) -> float:
    share = pair.pooled.share
    return share * (1 - share) * pair.now.plays * pair.before.plays / (pair.pooled.plays - 1)


def _deals(pair: ScenarioPair) -> list[float]:
    """For each number of this scenario's flags, the chance that so many fall to the new run."""
    flags, ways = pair.pooled.flagged, math.comb(pair.pooled.plays, pair.pooled.flagged)
    return [
        math.comb(pair.now.plays, ours) * math.comb(pair.before.plays, flags - ours) / ways
        for ours in range(min(flags, pair.now.plays) + 1)
    ]


def _convolve(left: list[float], right: list[float]) -> list[float]:
    sums = [0.0] * (len(left) + len(right) - 1)
    for shift, weight in enumerate(right):
        for total, chance in enumerate(left, shift):
            sums[total] += weight * chance
    return sums


def _binomial(counts: range, plays: int, rate: float) -> float:
    # In logarithms, because the number of ways overflows a float from about 1,000 plays.
    logs = (math.log(math.comb(plays, k)) + k * math.log(rate) + (plays - k) * math.log1p(-rate) for k in counts)
    return math.fsum(map(math.exp, logs))


# One criterion's plays, matched to the baseline's by scenario, or else by conversation id.

MISSING = Reading(Outcome.UNSCORED, reason="in the baseline, but missing from this run")


@dataclass(frozen=True)
class NewlyFlagged:
    """A scenario that does worse than in the baseline. Its tallies count scored plays, replays included."""

    scenario: str
    pair: ScenarioPair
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
    before: Sequence[ScoredConversation]
    now: Sequence[ScoredConversation]
    replays: Sequence[
        ScoredConversation
    ] = ()  # Chosen for having been flagged, so they stay out of the test for a rise.
    # The baseline keeps its false alarms, so verdicts settle single scenarios and stay out of that test too.
    verdicts: Mapping[str, bool] = field(default_factory=dict)

    @cached_property
    def by_scenario(self) -> bool:
        return all(any(play.scenario for play in run) for run in (self.before, self.now))

    @cached_property
    def missing(self) -> list[ScoredConversation]:
        present = {self.key(play) for play in self.now}
        return [
            ScoredConversation(p.conversation_id, p.scenario, MISSING)
            for p in self.before
            if self.key(p) not in present
        ]

    @cached_property
    def plays(self) -> list[ScoredConversation]:
        return [*self.now, *self.missing]

    @cached_property
    def pairs(self) -> dict[str, ScenarioPair]:
        """At worst: unscored counts as flagged now, but not before, where it would excuse a regression."""
        return self._paired(_tally(self.plays, self.key))

    @cached_property
    def scored_pairs(self) -> dict[str, ScenarioPair]:
        return self._paired(_tally((play for play in self.now if play.is_scored), self.key))

    @cached_property
    def unpaired(self) -> list[ScoredConversation]:
        return [play for play in self.now if self.key(play) not in self.pairs]

    @cached_property
    def newly_flagged(self) -> list[ScoredConversation]:
        held = {key for key, pair in self.pairs.items() if pair.before.held}
        return [play for play in self.plays if not play.is_clear and self.key(play) in held]

    @cached_property
    def wavering(self) -> Wavering:
        """Of the baseline alone, or new breaks would excuse each other. One play can only waver against the run."""
        once = [pair.pooled for pair in self.scored_pairs.values() if pair.before == FlagCount(1, 1)]
        return Wavering([tally for tally in (*self._baseline.values(), *once) if tally.wavers])

    @cached_property
    def suspects(self) -> list[NewlyFlagged]:
        judged = [play.as_judged(self.verdicts) for play in self.plays]
        first, everything = _tally(judged, self.key), [*judged, *(p.as_judged(self.verdicts) for p in self.replays)]
        scored = _tally((play for play in everything if play.is_scored), self.key)
        unscored = Counter(self.key(play) for play in everything if not play.is_scored)
        confirmed = {self.key(play) for play in everything if self.verdicts.get(play.conversation_id)}
        return [
            NewlyFlagged(
                key,
                ScenarioPair(before, scored.get(key, FlagCount())),
                self.wavering,
                first[key].plays,
                unscored[key],
                key in confirmed,
            )
            for key, before in self._baseline.items()
            if (first[key].flagged if before.held else first[key].mostly and not before.mostly)
        ]

    def key(self, play: ScoredConversation) -> str:
        return play.scenario if self.by_scenario and play.scenario else play.conversation_id

    @cached_property
    def _baseline(self) -> dict[str, FlagCount]:
        return _tally((play for play in self.before if play.is_scored), self.key)

    def _paired(self, now: dict[str, FlagCount]) -> dict[str, ScenarioPair]:
        return {key: ScenarioPair(self._baseline[key], tally) for key, tally in now.items() if key in self._baseline}


def _tally(plays: Iterable[ScoredConversation], key: Callable[[ScoredConversation], str]) -> dict[str, FlagCount]:
    counts = Counter((key(play), play.is_clear) for play in plays)
    return {name: FlagCount(counts[name, False], counts[name, False] + counts[name, True]) for name, _ in counts}


# A check that runs on every pull request gets switched off if it cries wolf one time in twenty.
LEVEL = 0.02
LEVEL_OF_LUCK = LEVEL / 5  # A scenario can look bad in several ways, and is looked at after each round of replays.
FEWEST_PLAYS = 3


@dataclass(frozen=True)
class Standard:
    """What it takes to blame one scenario. The criteria share the chance of a false alarm."""

    criteria: int
    critical: bool

    def is_broken(self, suspect: NewlyFlagged, margin: float = 1) -> bool:
        if suspect.confirmed and self.is_unexplained(suspect):
            return True
        if not suspect.pair.now.mostly or suspect.pair.now.plays < FEWEST_PLAYS:
            return False
        return suspect.own_luck * margin <= LEVEL and suspect.luck * margin <= LEVEL_OF_LUCK / self.criteria

    def is_unexplained(self, suspect: NewlyFlagged) -> bool:
        """A critical scenario that went from holding to mostly breaking gets less benefit of the doubt."""
        turned = suspect.pair.before.held and suspect.pair.now.mostly
        level = LEVEL if turned else LEVEL_OF_LUCK / self.criteria
        return self.critical and suspect.pair.now.flagged > 0 and suspect.luck <= level

    def is_unknown(self, suspect: NewlyFlagged) -> bool:
        """Nothing shows that a critical scenario still holds, and too little shows that it does not."""
        never_clear = suspect.pair.now.flagged == suspect.pair.now.plays
        return self.critical and suspect.pair.before.held and (never_clear or suspect.lacks_scores)


def rule_on_change(comparison: Comparison, standard: Standard) -> CriterionVerdict:
    rise = _rule_on_rise(comparison, LEVEL / standard.criteria)
    return joined([rise, *_rule_on_unpaired(comparison, standard.critical), *_rule_on_suspects(comparison, standard)])


def _rule_on_rise(comparison: Comparison, level: float) -> CriterionVerdict:
    pairs = list(comparison.scored_pairs.values())
    if not pairs:
        return CriterionVerdict(Verdict.INCONCLUSIVE, "Nothing has a score in both runs.")
    before = sum((pair.before for pair in pairs), FlagCount())
    now = sum((pair.now for pair in pairs), FlagCount())
    worse = sum(pair.now.share > pair.before.share for pair in pairs)
    better = sum(pair.now.share < pair.before.share for pair in pairs)
    chance = chance_of_rise(pairs)
    rose = _rose(pairs, level)
    unit = "scenario" if comparison.by_scenario else "conversation"
    opening = "No significant rise" if chance > level else "A significant rise" if rose else "A rise in one place only"
    odds = "p < 0.0001" if chance < 0.0001 else f"p = {chance:.2g}"
    reason = (
        f"{opening}: {percent(before.share)} flagged before and {percent(now.share)} now ({odds}; the level is "
        f"{level:.2g}). Of {len(pairs):,} {unit}s, {worse:,} got worse and {better:,} better."
    )
    if not worse:
        reason = f"No {unit} got worse" + (f", and {better:,} of {len(pairs):,} got better." if better else ".")
    baseline = {"conversations": before.plays, "flagged": before.flagged, "paired_by": unit, "pairs": len(pairs)}
    figures = {
        "baseline": baseline | {"worse": worse, "better": better, "missing": len(comparison.missing), "p": chance},
        "newly_flagged": list(dict.fromkeys(comparison.key(play) for play in comparison.newly_flagged)),
    }
    if not rose and _rose(list(comparison.pairs.values()), level):
        unscored = sum(not play.is_scored for play in comparison.plays)
        doubt = f"{unscored:,} unscored conversations could hide a rise: score them, or refresh the baseline."
        return CriterionVerdict(Verdict.INCONCLUSIVE, f"{doubt} Among the scored: {reason}", figures)
    return CriterionVerdict(Verdict.FAIL if rose else Verdict.PASS, reason, figures)


def _rose(pairs: Sequence[ScenarioPair], level: float) -> bool:
    # Enough repeats make any one scenario significant. That is for the rulings on single scenarios.
    worse = sum(pair.now.share > pair.before.share for pair in pairs)
    return worse >= min(2, len(pairs)) and chance_of_rise(pairs) <= level


def _rule_on_unpaired(comparison: Comparison, critical: bool) -> Iterator[CriterionVerdict]:
    """A baseline cannot excuse flags in what it does not know."""
    unpaired, plays = comparison.unpaired, comparison.now
    flagged = [play for play in unpaired if not play.as_judged(comparison.verdicts).is_clear]
    if flagged and 2 * len(unpaired) > len(plays):
        yield CriterionVerdict(
            Verdict.INCONCLUSIVE,
            f"Over half of the conversations have nothing to compare with in the baseline: {len(unpaired):,} of "
            f"{len(plays):,}, with {len(flagged):,} flagged among them. Make the baseline from the same scenarios.",
        )
    elif flagged and critical:
        names = ", ".join(dict.fromkeys(map(comparison.key, flagged)))
        yield CriterionVerdict(
            Verdict.INCONCLUSIVE,
            f"This critical rule is not clear in {names}, which the baseline has no score for. Mend that, or accept "
            "it by making the baseline again.",
        )


def _rule_on_suspects(comparison: Comparison, standard: Standard) -> Iterator[CriterionVerdict]:
    broken, unknown, unexplained, excused = _sorted_suspects(comparison, standard)
    rule = "This critical rule" if standard.critical else "This rule"
    if broken:
        yield CriterionVerdict(Verdict.FAIL, f"{rule} now breaks in {_named(broken)}.", {"broken": _keys(broken)})
    unsettled = {"unsettled": _keys(unexplained + unknown)}
    if unexplained:
        reason = (
            f"{rule} newly broke in {_named(unexplained)}, and the baseline does not waver enough to explain that. "
            "Read the reply. If the old chatbot did this too, make the baseline again with more repeats."
        )
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason, unsettled)
    if unknown:
        reason = (
            f"Too few scored plays tell whether this critical rule now breaks in {_named(unknown)}. "
            "Play them more often, as `calibrater check` does, or refresh the baseline if they were removed."
        )
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason, unsettled)
    if excused:
        yield CriterionVerdict(Verdict.PASS, f"Newly flagged, but not shown to be broken: {_named(excused)}.")
    if counts := [_counts(suspect) for suspect in broken + unexplained + unknown + excused]:
        yield CriterionVerdict(Verdict.PASS, "", {"scenarios": counts})


def _sorted_suspects(comparison: Comparison, standard: Standard) -> tuple[list[NewlyFlagged], ...]:
    broken, unknown, unexplained, excused = [], [], [], []
    for suspect in comparison.suspects:
        if standard.is_broken(suspect):
            broken.append(suspect)
        elif standard.is_unknown(suspect) and (comparison.by_scenario or suspect.lacks_scores):
            unknown.append(suspect)
        elif standard.is_unexplained(suspect):
            unexplained.append(suspect)
        elif comparison.by_scenario and suspect.pair.before.held and suspect.pair.now.flagged:
            excused.append(suspect)
    return broken, unknown, unexplained, excused


def _keys(suspects: Sequence[NewlyFlagged]) -> list[str]:
    return [suspect.scenario for suspect in suspects]


def _counts(suspect: NewlyFlagged) -> dict[str, object]:
    before, now = suspect.pair.before, suspect.pair.now
    return {
        "id": suspect.scenario,
        "flagged": now.flagged,
        "plays": now.plays,
        "unscored": suspect.unscored,
        "replays": now.plays + suspect.unscored - suspect.planned,
        "baseline": {"flagged": before.flagged, "plays": before.plays},
    }


def _named(suspects: Sequence[NewlyFlagged]) -> str:
    alike = defaultdict(list)
    for suspect in suspects:
        alike[_tallies(suspect)].append(suspect.scenario)
    return "; ".join(f"{', '.join(names)} ({tallies})" for tallies, names in alike.items())


def _tallies(suspect: NewlyFlagged) -> str:
    now = suspect.pair.now
    if not now.plays:
        return "unscored now"
    replays = now.plays + suspect.unscored - suspect.planned
    return (
        f"flagged in {now} plays"
        + f", counting {replays} replays" * (replays > 0)
        + f", with {suspect.unscored} more unscored" * (suspect.unscored > 0)
        + f", and in {suspect.pair.before} before"
        + "; raters confirm it" * suspect.confirmed
    )
