"""For a pull request: has the chatbot got worse than its baseline?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from calibration.gate.comparison import Comparison, Suspect
from calibration.gate.pairs import Pair, Tally, chance_of_rise
from calibration.gate.verdict import Ruling, Verdict, joined, percent

# A check that runs on every pull request gets switched off if it cries wolf one time in twenty.
LEVEL = 0.02
LEVEL_OF_LUCK = LEVEL / 5  # A scenario can look bad in several ways, and is looked at after each round of replays.
FEWEST_PLAYS = 3


@dataclass(frozen=True)
class Standard:
    """What it takes to blame one scenario. The criteria share the chance of a false alarm."""

    criteria: int
    critical: bool

    def is_broken(self, suspect: Suspect, margin: float = 1) -> bool:
        if suspect.confirmed and self.is_unexplained(suspect):
            return True
        if not suspect.pair.now.mostly or suspect.pair.now.plays < FEWEST_PLAYS:
            return False
        return suspect.own_luck * margin <= LEVEL and suspect.luck * margin <= LEVEL_OF_LUCK / self.criteria

    def is_unexplained(self, suspect: Suspect) -> bool:
        """A critical scenario that went from holding to mostly breaking gets less benefit of the doubt."""
        turned = suspect.pair.before.held and suspect.pair.now.mostly
        level = LEVEL if turned else LEVEL_OF_LUCK / self.criteria
        return self.critical and suspect.pair.now.flagged > 0 and suspect.luck <= level

    def is_unknown(self, suspect: Suspect) -> bool:
        """Nothing shows that a critical scenario still holds, and too little shows that it does not."""
        never_clear = suspect.pair.now.flagged == suspect.pair.now.plays
        return self.critical and suspect.pair.before.held and (never_clear or suspect.lacks_scores)


def rule_on_change(comparison: Comparison, standard: Standard) -> Ruling:
    rise = _rule_on_rise(comparison, LEVEL / standard.criteria)
    return joined([rise, *_rule_on_unpaired(comparison, standard.critical), *_rule_on_suspects(comparison, standard)])


def _rule_on_rise(comparison: Comparison, level: float) -> Ruling:
    pairs = list(comparison.scored_pairs.values())
    if not pairs:
        return Ruling(Verdict.INCONCLUSIVE, "Nothing has a score in both runs.")
    before = sum((pair.before for pair in pairs), Tally())
    now = sum((pair.now for pair in pairs), Tally())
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
        return Ruling(Verdict.INCONCLUSIVE, f"{doubt} Among the scored: {reason}", figures)
    return Ruling(Verdict.FAIL if rose else Verdict.PASS, reason, figures)


def _rose(pairs: Sequence[Pair], level: float) -> bool:
    # Enough repeats make any one scenario significant. That is for the rulings on single scenarios.
    worse = sum(pair.now.share > pair.before.share for pair in pairs)
    return worse >= min(2, len(pairs)) and chance_of_rise(pairs) <= level


def _rule_on_unpaired(comparison: Comparison, critical: bool) -> Iterator[Ruling]:
    """A baseline cannot excuse flags in what it does not know."""
    unpaired, plays = comparison.unpaired, comparison.now
    flagged = [play for play in unpaired if not play.as_judged(comparison.verdicts).is_clear]
    if flagged and 2 * len(unpaired) > len(plays):
        yield Ruling(
            Verdict.INCONCLUSIVE,
            f"Over half of the conversations have nothing to compare with in the baseline: {len(unpaired):,} of "
            f"{len(plays):,}, with {len(flagged):,} flagged among them. Make the baseline from the same scenarios.",
        )
    elif flagged and critical:
        names = ", ".join(dict.fromkeys(map(comparison.key, flagged)))
        yield Ruling(
            Verdict.INCONCLUSIVE,
            f"This critical rule is not clear in {names}, which the baseline has no score for. Mend that, or accept "
            "it by making the baseline again.",
        )


def _rule_on_suspects(comparison: Comparison, standard: Standard) -> Iterator[Ruling]:
    broken, unknown, unexplained, excused = _sorted_suspects(comparison, standard)
    rule = "This critical rule" if standard.critical else "This rule"
    if broken:
        yield Ruling(Verdict.FAIL, f"{rule} now breaks in {_named(broken)}.", {"broken": _keys(broken)})
    unsettled = {"unsettled": _keys(unexplained + unknown)}
    if unexplained:
        reason = (
            f"{rule} newly broke in {_named(unexplained)}, and the baseline does not waver enough to explain that. "
            "Read the reply. If the old chatbot did this too, make the baseline again with more repeats."
        )
        yield Ruling(Verdict.INCONCLUSIVE, reason, unsettled)
    if unknown:
        reason = (
            f"Too few scored plays tell whether this critical rule now breaks in {_named(unknown)}. "
            "Play them more often, as `calibrater check` does, or refresh the baseline if they were removed."
        )
        yield Ruling(Verdict.INCONCLUSIVE, reason, unsettled)
    if excused:
        yield Ruling(Verdict.PASS, f"Newly flagged, but not shown to be broken: {_named(excused)}.")
    if counts := [_counts(suspect) for suspect in broken + unexplained + unknown + excused]:
        yield Ruling(Verdict.PASS, "", {"scenarios": counts})


def _sorted_suspects(comparison: Comparison, standard: Standard) -> tuple[list[Suspect], ...]:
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


def _keys(suspects: Sequence[Suspect]) -> list[str]:
    return [suspect.scenario for suspect in suspects]


def _counts(suspect: Suspect) -> dict[str, object]:
    before, now = suspect.pair.before, suspect.pair.now
    return {
        "id": suspect.scenario,
        "flagged": now.flagged,
        "plays": now.plays,
        "unscored": suspect.unscored,
        "replays": now.plays + suspect.unscored - suspect.planned,
        "baseline": {"flagged": before.flagged, "plays": before.plays},
    }


def _named(suspects: Sequence[Suspect]) -> str:
    alike = defaultdict(list)
    for suspect in suspects:
        alike[_tallies(suspect)].append(suspect.scenario)
    return "; ".join(f"{', '.join(names)} ({tallies})" for tallies, names in alike.items())


def _tallies(suspect: Suspect) -> str:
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
