"""How often a steady year raises a false alert, and how often a tripled violation rate is caught within two weeks.

    python -m benchmarks.watching CONVERSATIONS_A_WEEK [YEARS]

The rate is 2% on average, and log-normal from week to week. Its standard deviation, the wobble, is a part of its mean,
also once it has tripled. The judge has recall 0.9, which is just its target, and 5% false alarms. It was calibrated on
1,700 conversations. Each week raters review 200, drawn by score. Weeks are judged once they are finished.
"""

import sys

import numpy as np

from calibration.stats.bands import WEEKLY_RISK, WINDOWS, allocate, weighted_bound
from calibration.stats.weekly import Count, findings

RATE, RECALL, FALSE_ALARMS, CALIBRATED_ON, REVIEWED = 0.02, 0.9, 0.05, 1700, 200
HISTORIES = (0, 4, 12, 26, 52)
dice = np.random.default_rng(0)


def week(size: int, rate: float, wobble: float) -> tuple[Count, int, int]:
    """With the violations that were flagged, and those that were not."""
    sigma = np.sqrt(np.log1p(wobble**2))
    violations = dice.binomial(size, rate * dice.lognormal(-(sigma**2) / 2, sigma))
    caught = dice.binomial(violations, RECALL)
    return Count(int(caught + dice.binomial(size - violations, FALSE_ALARMS)), size), caught, violations - caught


def rises(weeks: list[tuple[Count, int, int]]) -> list[bool]:
    calibration, caught, missed = week(CALIBRATED_ON, RATE, 0)
    false_alarms = (calibration.flagged - caught) / (CALIBRATED_ON - caught - missed)
    return [each.has_risen for each in findings([count for count, *_ in weeks], calibration, false_alarms)]


def is_ever_broken(weeks: list[tuple[Count, int, int]]) -> bool:
    reviews = []  # For each violation that raters find: its weight, and whether the judge missed it.
    for count, *violations in weeks:
        sizes = np.array([count.flagged, count.scored - count.flagged], int)
        rated = np.array(allocate(REVIEWED, [*sizes, 0])[:2])
        found = dice.hypergeometric(violations, sizes - violations, rated)
        reviews.append((np.repeat(sizes / rated, found), np.repeat([False, True], found), sizes[0] / rated[0]))
        for length in {min(each, len(reviews)) for each in WINDOWS}:
            weights, missed, flagged_weights = zip(*reviews[-length:], strict=True)
            least = weighted_bound(np.concatenate(weights), np.concatenate(missed), max(flagged_weights), WEEKLY_RISK)
            if 1 - least < RECALL:
                return True
    return False


def main(size: int, years: int = 700) -> None:
    caught_after = " | ".join(f"Caught, after {each} weeks" for each in HISTORIES)
    print(f"| A week | Wobble | False `rise` | Either false alert | {caught_after} |\n{'|---' * (4 + len(HISTORIES))}|")
    for wobble in (0.1, 0.2, 0.4):
        steady = [[week(size, RATE, wobble) for _ in range(52)] for _ in range(years)]
        false = np.array([(any(rises(year)), is_ever_broken(year)) for year in steady])
        tripled = [[week(size, 3 * RATE, wobble) for _ in range(2)] for _ in range(years)]
        caught = [
            np.mean([any(rises(year[:known] + then)[known:]) for year, then in zip(steady, tripled, strict=True)])
            for known in HISTORIES
        ]
        cells = " | ".join(f"{each:.1%}" for each in [false[:, 0].mean(), false.any(axis=1).mean(), *caught])
        print(f"| {size:,} | {wobble:.0%} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
