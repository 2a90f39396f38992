"""For a pull request: has the chatbot got worse than its baseline?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

from annotate.kit.words import counted, listed, percent
from calibration.gate.luck import FlagCount, ScenarioPair, Wavering, chance_of_break, chance_of_rise
from calibration.gate.plays import Plays, Tally
from calibration.gate.thresholds import Outcome
from calibration.gate.verdict import CriterionVerdict, Verdict, joined

# A check that runs on every pull request gets switched off if it cries wolf one time in twenty.
LEVEL = 0.02
LEVEL_OF_LUCK = LEVEL / 5  # A scenario can look bad in several ways, and is looked at after each round of replays.
FEWEST_PLAYS = 3
FEWEST_TO_EXCUSE = 18  # In a thinner baseline so many waverers hide that any new break looks like one of them.
MISSING = "in the baseline, but missing from this run"


class NewlyFlagged(NamedTuple):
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
        return chance_of_rise([self.pair]) * max(1, sum(self.wavering.counts.values()))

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

    before: Plays
    now: Plays
    # These two stay out of the test for a rise: replays were chosen by their flags, and the baseline has no verdicts.
    replays: Plays = field(default_factory=Plays)
    verdicts: Mapping[str, bool] = field(default_factory=dict)
    partial: bool = False  # What was left out on purpose is not missing, and still shows how the baseline wavers.

    @cached_property
    def by_scenario(self) -> bool:
        return any(self.before.scenarios) and any(self.now.scenarios)

    @property
    def shares_any(self) -> bool:
        return not self._tally(self.now).played.keys().isdisjoint(self.keys(self.before))

    @cached_property
    def missing(self) -> Plays:
        """As many unscored plays of each as this run would have had."""
        played, keys, gone = self._tally(self.now).played, self.keys(self.before), defaultdict(list)
        if self.partial or not (lacking := {key for key in self._unshared if key not in played}):
            return Plays()
        for at in compress(count(), map(lacking.__contains__, keys)):
            gone[keys[at]].append(at)
        repeats = max(played.values())
        lost = self.before.at([at for places in gone.values() for at in places[:repeats]])
        return Plays.of(lost.ids, lost.scenarios, [Outcome.UNSCORED] * len(lost), MISSING)

    @cached_property
    def plays(self) -> Plays:
        return self.now + self.missing

    @cached_property
    def quiet(self) -> tuple[int, ScenarioPair]:
        """How many scenarios are clear in every play of both runs, and all their plays. They need no pair each."""
        before, now = self._tally(self.before).played, self._tally(self.now).played
        plays = [FlagCount(0, each.total() - sum(each[key] for key in self._telling)) for each in (before, now)]
        return len(now) - sum(map(now.__contains__, self._telling)), ScenarioPair(*plays)

    @cached_property
    def pairs(self) -> dict[str, ScenarioPair]:
        """The rest, at worst: unscored counts as flagged now, but not before, where it would excuse a regression."""
        now, scored = self._tally(self.plays), self.scored_pairs
        return {
            key: ScenarioPair(self._baseline[key], now.at_worst(key)) if key in now.unscored else scored[key]
            for key in filter(self._baseline.__contains__, now.played)
        }

    @cached_property
    def scored_pairs(self) -> dict[str, ScenarioPair]:
        now = self._tally(self.now)
        return {key: ScenarioPair(self._baseline[key], now.scored(key)) for key in now.scored_among(self._baseline)}

    @cached_property
    def worse(self) -> dict[str, bool]:
        return {key: pair.change > 0 for key, pair in self.pairs.items()}

    @cached_property
    def unpaired(self) -> Plays:
        unknown = self._telling.difference(self._baseline)
        return self.now.where(map(unknown.__contains__, self.keys(self.now))) if unknown else Plays()

    @cached_property
    def newly_flagged(self) -> Plays:
        doubtful = self.plays.doubtful
        return doubtful.where(before and before.held for before in map(self._baseline.get, self.keys(doubtful)))

    @cached_property
    def wavering(self) -> Wavering:
        """Of the baseline alone, or new breaks would excuse each other. One play can only waver against the run."""
        once = [pair.pooled for pair in self.scored_pairs.values() if pair.before == (1, 1)]
        return Wavering(Counter(tally for tally in (*self._baseline.values(), *once) if tally.wavers))

    @cached_property
    def suspects(self) -> list[NewlyFlagged]:
        judged = self.plays.as_judged(self.verdicts)
        everything = judged + self.replays.as_judged(self.verdicts)
        first, now, suspects = self._tally(judged), self._tally(everything), []
        confirmed = set(self.keys(self._confirmed(everything)))
        for key in filter(first.doubtful.__contains__, self._baseline):
            before, planned = self._baseline[key], first.played[key]
            if before.held or first.doubtful[key] / planned > before.share:
                pair, unscored = ScenarioPair(before, now.scored(key)), now.unscored.get(key, 0)
                suspects.append(NewlyFlagged(key, pair, self.wavering, planned, unscored, key in confirmed))
        return suspects

    def keys(self, plays: Plays) -> Sequence[str]:
        return plays.names if self.by_scenario else plays.ids

    def _tally(self, plays: Plays) -> Tally:
        return plays.by_name if self.by_scenario else plays.by_id

    def _confirmed(self, plays: Plays) -> Plays:
        return plays.where(map(self.verdicts.get, plays.ids)) if self.verdicts else Plays()

    @cached_property
    def _unshared(self) -> set[str]:
        return self._tally(self.before).played.keys() ^ self._tally(self.now).played.keys()

    @cached_property
    def _telling(self) -> set[str]:
        """All but the quiet ones."""
        doubtful = (self._tally(plays).doubtful for plays in (self.before, self.now))
        return self._unshared.union(*doubtful, self.keys(self._confirmed(self.now)))

    @cached_property
    def _baseline(self) -> dict[str, FlagCount]:
        before = self._tally(self.before)
        return {key: before.scored(key) for key in before.scored_among(self._telling)}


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
    pairs, (quiet, their_plays) = comparison.scored_pairs.values(), comparison.quiet
    if not (paired := quiet + len(pairs)):
        return CriterionVerdict(Verdict.INCONCLUSIVE, "Nothing has a score in both runs.")
    before, now = (FlagCount(*map(sum, zip(*run, strict=True))) for run in zip(their_plays, *pairs, strict=True))
    changes = [pair.change for pair in pairs]
    worse, better = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    chance = chance_of_rise(pairs)
    rose = _is_widespread(worse, paired) and chance <= level
    unit = "scenario" if comparison.by_scenario else "conversation"
    opening = "No significant rise" if chance > level else "A significant rise" if rose else "A rise in one place only"
    odds = "p < 0.0001" if chance < 0.0001 else f"p = {chance:.2g}"
    reason = (
        f"{opening}: {percent(before.share)} flagged before and {percent(now.share)} now "
        f"({odds}; the level is {level:.2g}). Of {paired:,} {unit}s, {worse:,} got worse and {better:,} better."
    )
    if not worse:
        reason = f"No {unit} got worse" + (f", and {better:,} of {paired:,} got better." if better else ".")
    baseline = {"conversations": before.plays, "flagged": before.flagged, "paired_by": unit, "pairs": paired}
    figures = {
        "baseline": baseline | {"worse": worse, "better": better, "missing": len(comparison.missing), "p": chance},
        "newly_flagged": list(dict.fromkeys(comparison.keys(comparison.newly_flagged))),
    }
    unscored = comparison.plays.doubtful.count(Outcome.UNSCORED)
    if not rose and unscored and _rose_at_worst(comparison, level):
        doubt = f"{unscored:,} unscored conversations could hide a rise: score them, or refresh the baseline."
        return CriterionVerdict(Verdict.INCONCLUSIVE, f"{doubt} Among the scored: {reason}", figures)
    return CriterionVerdict(Verdict.FAIL if rose else Verdict.PASS, reason, figures)


def _is_widespread(worse: int, scenarios: int) -> bool:
    # Enough repeats make any one scenario significant. That is for the rulings on single scenarios.
    return worse >= min(2, scenarios)


def _rose_at_worst(comparison: Comparison, level: float) -> bool:
    pairs = comparison.pairs.values()
    return (
        _is_widespread(sum(comparison.worse.values()), comparison.quiet[0] + len(pairs))
        and chance_of_rise(pairs) <= level
    )


def _rule_on_unpaired(comparison: Comparison, critical: bool) -> Iterator[CriterionVerdict]:
    """A baseline cannot excuse flags in what it does not know, nor vouch for what was not played."""
    unpaired, plays = comparison.unpaired, comparison.now
    if gone := dict.fromkeys(name for name in comparison.missing.scenarios if comparison.by_scenario and name):
        reason = f"This run lacks the baseline's {listed(gone, 10)}. If that is meant, make the baseline again."
        yield CriterionVerdict(Verdict.INCONCLUSIVE, reason)
    flagged = unpaired.as_judged(comparison.verdicts).doubtful
    if flagged and 2 * len(unpaired) > len(plays):
        yield CriterionVerdict(
            Verdict.INCONCLUSIVE,
            f"Over half of the conversations have nothing to compare with in the baseline: {len(unpaired):,} of "
            f"{len(plays):,}, with {len(flagged):,} flagged among them. Make the baseline from the same scenarios.",
        )
    elif flagged and critical:
        names = ", ".join(dict.fromkeys(comparison.keys(flagged)))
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
    broken, unknown, unexplained, thin, excused, passed = (list[NewlyFlagged]() for _ in range(6))

    def group_of(suspect: NewlyFlagged) -> list[NewlyFlagged]:
        if standard.is_broken(suspect):
            return broken
        if standard.is_unknown(suspect) and (comparison.by_scenario or suspect.lacks_scores):
            return unknown
        if standard.is_unexplained(suspect):
            return unexplained
        if comparison.by_scenario and standard.lacks_baseline(suspect):
            return thin
        if comparison.by_scenario and suspect.pair.now.flagged and (suspect.pair.before.held or suspect.replays):
            return excused
        return passed

    groups: dict[tuple[object, ...], list[NewlyFlagged]] = {}
    for suspect in comparison.suspects:
        if (alike := suspect[1:]) not in groups:  # Its name has no bearing, and luck is slow to work out.
            groups[alike] = group_of(suspect)
        groups[alike].append(suspect)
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
