"""What 30 expert hours show of 5,000 conversations: all at random with three raters, and by the planner's study.

    python -m benchmarks.expert_hours [STUDIES]

The plan, the sharing among bands and the interval are the product's own. Each study has a population of its own, and
its raters stop when the hours are spent. The truth is what the full panel would say of every conversation.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from calibration.stats.bands import BandCount, allocate, banded_rate
from calibration.stats.budget import CHECKED, Pace, expected_bands, preparation, size_by_score
from calibration.stats.rates import exact_interval, upper_bound

CONVERSATIONS, GUESS, PEOPLE, GOAL, RISK = 5000, 0.02, 3, 0.035, 0.05


@dataclass(frozen=True)
class World:
    """The planner is told the minutes, which a project measures, and nothing else of this."""

    pace: Pace = Pace(reading=2, quick=1, full=3, panel=3, to_clear=2)  # noqa: RUF009
    minutes: float = 30 * 60
    rate: float = GUESS
    recall: float = 0.9
    false_alarms: float = 0.05
    misses: float = 0.1  # The flagged violations that one rater's quick pass clears,
    misses_unflagged: float = 0.1  # and the unflagged ones.
    alike: float = 0  # The chance that the second rater clears one just because it is as hard for them.
    doubts: float = 0.02  # The clean conversations that it sends to everyone.


Result = tuple[int, float, float, float]  # The violations found, the bound that a report states, and the interval.


def violations_of(world: World, dice: np.random.Generator) -> np.ndarray:
    return dice.permutation(CONVERSATIONS) < round(world.rate * CONVERSATIONS)


def at_random(world: World, dice: np.random.Generator) -> Result:
    rated = violations_of(world, dice)[: int(world.minutes / world.pace.by_panel)]
    return int(rated.sum()), upper_bound(rated.sum(), len(rated), RISK), *exact_interval(rated.sum(), len(rated))


def as_planned(world: World, dice: np.random.Generator) -> Result:
    pace, violation = world.pace, violations_of(world, dice)
    flagged = dice.random(CONVERSATIONS) < np.where(violation, world.recall, world.false_alarms)
    bands = [np.flatnonzero(flagged), np.flatnonzero(~flagged)]
    sizes, before = [*map(len, bands), 0], preparation(world.minutes, PEOPLE, pace, CONVERSATIONS)
    left = world.minutes - sum(stage.minutes for stage in before.values())
    taken = allocate(size_by_score(left, pace, expected_bands(CONVERSATIONS, GUESS, sizes)), sizes, quick=True)
    drawn = dice.permutation(np.concatenate([band[:count] for band, count in zip(bands, taken, strict=False)]))

    violation, flagged = violation[drawn], flagged[drawn]
    misses = np.where(flagged, world.misses, world.misses_unflagged)
    cleared = dice.random(len(drawn)) < np.where(violation, misses, 1 - world.doubts)
    again = dice.random(len(drawn)) < np.where(violation, world.alike + (1 - world.alike) * misses, 1 - world.doubts)
    twice = cleared & again & (dice.random(len(drawn)) >= CHECKED)
    violation &= ~twice
    minutes = np.select([twice, cleared], [2 * pace.quick, pace.quick + 2 * pace.full], pace.by_panel)
    in_time = minutes.cumsum() <= left

    counts = [
        BandCount(size, band.sum(), (band & violation).sum(), missed=(band & violation & cleared).sum())
        for size, band in zip(sizes, (in_time & flagged, in_time & ~flagged), strict=False)
    ]
    return int((violation & in_time).sum()), banded_rate(counts, RISK)[2], *banded_rate(counts)[1:]


def summary(way: Callable[[World, np.random.Generator], Result], world: World, studies: int) -> dict[str, float]:
    dice = np.random.default_rng(1)
    found, bound, low, high = np.array([way(world, dice) for _ in range(studies)]).T
    return {
        "found": found.mean(),
        "bound": np.median(bound),
        "under": (bound < GOAL).mean(),
        "holds": (bound >= world.rate).mean(),
        "interval_under": (high < GOAL).mean(),
        "covered": ((low <= world.rate) & (high >= world.rate)).mean(),
    }


def main(studies: int) -> None:
    usual = World()
    subtle = replace(usual, rate=GOAL, recall=0.5, misses_unflagged=0.5)
    rows = {
        "All at random, three raters each": (at_random, usual),
        "The plan": (as_planned, usual),
        "A quick pass takes 1.5 minutes": (as_planned, replace(usual, pace=Pace(2, 1.5, 3, 3, 2))),
        "Everything takes twice as long": (as_planned, replace(usual, pace=Pace(4, 2, 6, 3, 2))),
        "Raters miss the same violations half the time": (as_planned, replace(usual, alike=0.5)),
        "At 3.5%, each rater missing 30%": (as_planned, replace(usual, rate=GOAL, misses=0.3, misses_unflagged=0.3)),
        "At 3.5%, the judge missing half, and each rater half of those": (as_planned, subtle),
        "The same, and each rater 70% of those": (as_planned, replace(subtle, misses_unflagged=0.7)),
    }
    print("| Study | Violations found | Median bound | Under 3.5% | It holds | Interval under 3.5% | It covers |")
    print("|---" * 7 + "|")
    for name, (way, world) in rows.items():
        found, *shares = summary(way, world, studies).values()
        print(f"| {name} | {found:.1f} |", *(f"{each:.1%} |" for each in shares), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
