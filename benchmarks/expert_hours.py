"""What 30 expert hours show of 5,000 conversations: all at random with three raters, and by the planner's study.

    python -m benchmarks.expert_hours [STUDIES]

The plan, the sharing among bands and the interval are the product's own. Each study has a population of its own, and
its raters stop when the hours are spent. The truth is what the full panel would say of every conversation.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from calibration.stats.bands import BandCount, allocate, banded_rate
from calibration.stats.budget import CHECKED, Pace, expected_bands, preparation, size_by_score
from calibration.stats.rates import exact_interval

CONVERSATIONS, RATE, PEOPLE, MINUTES, GOAL = 5000, 0.02, 3, 30 * 60, 0.035


@dataclass(frozen=True)
class World:
    """The planner is told the minutes, which a project measures, and nothing else of this."""

    pace: Pace = Pace(reading=2, quick=1, full=3, panel=3)  # noqa: RUF009
    recall: float = 0.9
    false_alarms: float = 0.05
    misses: float = 0.1  # The violations that the quick pass clears,
    misses_unflagged: float = 0.1  # and those among the unflagged.
    doubts: float = 0.02  # The clean conversations that it sends to everyone.


Result = tuple[int, float, float]  # The violations that the draw found, and the rate's interval.


def violations_of(dice: np.random.Generator) -> np.ndarray:
    return dice.permutation(CONVERSATIONS) < RATE * CONVERSATIONS


def at_random(world: World, dice: np.random.Generator) -> Result:
    rated = violations_of(dice)[: int(MINUTES / world.pace.by_panel)]
    return int(rated.sum()), *exact_interval(rated.sum(), len(rated))


def as_planned(world: World, dice: np.random.Generator) -> Result:
    pace, violation = world.pace, violations_of(dice)
    flagged = dice.random(CONVERSATIONS) < np.where(violation, world.recall, world.false_alarms)
    bands = [np.flatnonzero(flagged), np.flatnonzero(~flagged)]
    sizes = [*map(len, bands), 0]
    left = MINUTES - sum(stage.minutes for stage in preparation(MINUTES, PEOPLE, pace, CONVERSATIONS).values())
    taken = allocate(size_by_score(left, pace, expected_bands(CONVERSATIONS, RATE, sizes)), sizes, quick=True)
    drawn = dice.permutation(np.concatenate([band[:count] for band, count in zip(bands, taken, strict=False)]))

    violation, flagged = violation[drawn], flagged[drawn]
    misses = np.where(flagged, world.misses, world.misses_unflagged)
    cleared = dice.random(len(drawn)) < np.where(violation, misses, 1 - world.doubts)
    checked = flagged | (dice.random(len(drawn)) < CHECKED)
    minutes = np.where(cleared, pace.quick + checked * (pace.by_panel - pace.full), pace.by_panel)
    in_time, found = minutes.cumsum() <= left, violation & (checked | ~cleared)

    kinds = in_time, found, ~checked, checked & violation, checked & violation & cleared
    counts = [
        BandCount(size, *(int((kind & band & in_time).sum()) for kind in kinds))
        for size, band in zip(sizes, (flagged, ~flagged), strict=False)
    ]
    return int((found & in_time).sum()), *banded_rate(counts)[1:]


def summary(results: list[Result]) -> dict[str, float]:
    found, low, high = np.array(results).T
    covered = (low <= RATE) & (high >= RATE)
    return {"found": found.mean(), "upper": np.median(high), "under": (high < GOAL).mean(), "covered": covered.mean()}


def main(studies: int) -> None:
    usual = World()
    rows = {
        "All at random, three raters each": (at_random, usual),
        "The plan": (as_planned, usual),
        "A quick pass takes 1.5 minutes": (as_planned, replace(usual, pace=Pace(2, 1.5, 3, 3))),
        "Everything takes twice as long": (as_planned, replace(usual, pace=Pace(4, 2, 6, 3))),
        "The quick pass misses 30%": (as_planned, replace(usual, misses=0.3, misses_unflagged=0.3)),
        "It misses 50% of those that the judge misses": (as_planned, replace(usual, misses_unflagged=0.5)),
        "The same, and the judge catches 60%": (as_planned, replace(usual, misses_unflagged=0.5, recall=0.6)),
    }
    print("| Study | Violations found | Median upper limit | Under 3.5% | Coverage |\n|---|---|---|---|---|")
    for name, (way, world) in rows.items():
        dice = np.random.default_rng(1)
        figures = summary([way(world, dice) for _ in range(studies)])
        print("| {} | {found:.1f} | {upper:.1%} | {under:.1%} | {covered:.1%} |".format(name, **figures), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
