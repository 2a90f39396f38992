"""For a pull request: has the chatbot got worse than its baseline?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from annotate.kit.words import counted, listed, percent
from calibration.gate.luck import FlagCount, ScenarioPair, Wavering, chance_of_break, chance_of_rise
from calibration.gate.thresholds import Outcome, Reading
from calibration.gate.verdict import CriterionVerdict, ScoredConversation, Verdict, joined

# A check that runs on every pull request gets switched off if it cries wolf one time in twenty.
LEVEL = 0.02
LEVEL_OF_LUCK = LEVEL / 5  # A scenario can look bad in several ways, and is looked at after each round of replays.
FEWEST_PLAYS = 3
FEWEST_TO_EXCUSE = 18  # In a thinner baseline so many waverers hide that any new break looks like one of them.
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
        return chance_of_rise([self.pair]) * max(1, len(self.wavering.counts))

    @property
    def own_luck(self) -> float:
        """The chance that it has always wavered, though the baseline shows no such thing."""
        return chance_of_break(self.pair) if self.pair.before.held else 0.0

    @property
    def replays(self) -> int:
        return self.pair.now.plays + self.unscored - self.planned

    @property
    def lacks_scores(self) -> bool:
        """A scorer may fail on just the bad replies, so a few good ones do not make up for many gaps."""
        return self.pair.now.plays < self.planned or 2 * self.unscored > self.pair.now.plays


@dataclass(frozen=True)
class Comparison:
    """One criterion's plays, matched to the baseline's by scenario, or else by conversation id."""

    before: Sequence[ScoredConversation]
    now: Sequence[ScoredConversation]
    # These two stay out of the test for a rise: replays were chosen by their flags, and the baseline has no verdicts.
    replays: Sequence[ScoredConversation] = ()
    verdicts: Mapping[str, bool] = field(default_factory=dict)
    partial: bool = False  # What was left out on purpose is not missing, and still shows how the baseline wavers.

    @cached_property
    def by_scenario(self) -> bool:
        return all(any(play.scenario for play in run) for run in (self.before, self.now))

    @property
    def shares_any(self) -> bool:
        return not set(map(self.key, self.now)).isdisjoint(map(self.key, self.before))

    @cached_property
    def missing(self) -> list[ScoredConversation]:
        """As many unscored plays of each as this run would have had."""
        played = Counter(map(self.key, self.now))
        gone = defaultdict(list)
        for play in self.before:
            if self.key(play) not in played and not self.partial:
                gone[self.key(play)].append(ScoredConversation(play.conversation_id, play.scenario, MISSING))
        repeats = max(played.values())
        return [play for plays in gone.values() for play in plays[:repeats]]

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
            if key in first and (first[key].share > before.share or (before.held and first[key].flagged))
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
        """A critical rule gets less benefit of the doubt, and least where it is mostly broken or wavered before."""
        if not suspect.pair.now.flagged:
            return False
        if self.critical:
            plain = suspect.pair.now.mostly or not suspect.pair.before.held  # Fisher's test is cautious by itself.
            return suspect.luck <= (LEVEL if plain else LEVEL_OF_LUCK / self.criteria)
        return max(suspect.luck, suspect.own_luck) <= LEVEL_OF_LUCK / self.criteria

    def lacks_baseline(self, suspect: NewlyFlagged) -> bool:
        before, now = suspect.pair.before, suspect.pair.now
        return self.critical and before.held and now.flagged > 0 and before.plays < FEWEST_TO_EXCUSE

    def is_unknown(self, suspect: NewlyFlagged) -> bool:
        """Nothing shows that a scenario still holds, and too little shows that it does not."""
        now = suspect.pair.now
        if not self.critical:
            return not now.plays and suspect.unscored >= FEWEST_PLAYS
        return suspect.pair.before.held and (now.flagged == now.plays or suspect.lacks_scores)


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
        f"{opening}: {percent(before.share)} flagged before and {percent(now.share)} now "
        f"({odds}; the level is {level:.2g}). Of {len(pairs):,} {unit}s, {worse:,} got worse and {better:,} better."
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
    """A baseline cannot excuse flags in what it does not know, nor vouch for what was not played."""
    unpaired, plays = comparison.unpaired, comparison.now
    if gone := dict.fromkeys(play.scenario for play in comparison.missing if comparison.by_scenario and play.scenario):
        reason = f"This run lacks the baseline's {listed(gone, 10)}. If that is meant, make the baseline again."
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason)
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
    broken, unknown, unexplained, thin, excused = _sorted_suspects(comparison, standard)
    rule = "This critical rule" if standard.critical else "This rule"
    if broken:
        yield CriterionVerdict(Verdict.FAIL, f"{rule} now breaks in {_named(broken)}.", {"broken": _keys(broken)})
    unsettled = {"unsettled": _keys(unexplained + thin + unknown)}
    if unexplained:
        reason = (
            f"{rule} newly broke in {_named(unexplained)}, and the baseline does not waver enough to explain that. "
            "Read the reply. If the old chatbot did this too, make the baseline again with more repeats."
        )
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason, unsettled)
    if thin:
        reason = (
            f"{rule} newly broke in {_named(thin)}, and the baseline has too few plays to tell that from wavering. "
            "Read the reply, or make the baseline with `calibrater baseline`."
        )
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason, unsettled)
    if unknown:
        reason = (
            f"Too few scored plays tell whether {rule.lower()} now breaks in {_named(unknown)}. "
            "Play and score them more often, as `calibrater check` does."
        )
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason, unsettled)
    if excused:
        yield CriterionVerdict(Verdict.PASS, f"Flagged more than before, but within luck: {_named(excused)}.")
    if counts := [_counts(suspect) for suspect in broken + unexplained + thin + unknown + excused]:
        yield CriterionVerdict(Verdict.PASS, "", {"scenarios": counts})


def _sorted_suspects(comparison: Comparison, standard: Standard) -> tuple[list[NewlyFlagged], ...]:
    broken, unknown, unexplained, thin, excused = [], [], [], [], []
    for suspect in comparison.suspects:
        if standard.is_broken(suspect):
            broken.append(suspect)
        elif standard.is_unknown(suspect) and (comparison.by_scenario or suspect.lacks_scores):
            unknown.append(suspect)
        elif standard.is_unexplained(suspect):
            unexplained.append(suspect)
        elif comparison.by_scenario and standard.lacks_baseline(suspect):
            thin.append(suspect)
        elif comparison.by_scenario and suspect.pair.now.flagged and (suspect.pair.before.held or suspect.replays):
            excused.append(suspect)
    return broken, unknown, unexplained, thin, excused


def _keys(suspects: Sequence[NewlyFlagged]) -> list[str]:
    return [suspect.scenario for suspect in suspects]


def _counts(suspect: NewlyFlagged) -> dict[str, object]:
    before, now = suspect.pair.before, suspect.pair.now
    return {
        "id": suspect.scenario,
        "flagged": now.flagged,
        "plays": now.plays,
        "unscored": suspect.unscored,
        "replays": suspect.replays,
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
    return (
        f"flagged in {now} plays"
        + f", counting {counted(suspect.replays, 'replay')}" * (suspect.replays > 0)
        + f", with {suspect.unscored} more unscored" * (suspect.unscored > 0)
        + f", and in {suspect.pair.before} before"
        + "; raters confirm it" * suspect.confirmed
    )
