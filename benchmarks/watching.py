"""How often a steady year raises a false alert, and how often a tripled violation rate is caught within two weeks.

    python -m benchmarks.watching CONVERSATIONS_A_WEEK [YEARS]

The rate is 2% on average, and log-normal from week to week. Its standard deviation, the wobble, is a part of its mean,
also once it has tripled. The judge has recall 0.9, which is just its target, and 5% false alarms. It was calibrated on
1,700 conversations. Each week raters review 200, drawn by score. A steady week also gets 1,000 looks on its way.
"""

import sys
from itertools import islice

import numpy as np
from scipy import stats

from calibration.stats.bands import WEEKLY_RISK, WINDOWS, allocate, weighted_bound
from calibration.stats.weekly import Calibration, Count, findings

RATE, RECALL, FALSE_ALARMS, CALIBRATED_ON, REVIEWED, LOOKS = 0.02, 0.9, 0.05, 1700, 200, 1000
HISTORIES = (0, 4, 12, 52)
Week = tuple[Count, int, int]  # With the violations that were flagged, and those that were not.
dice = np.random.default_rng(0)


def week(size: int, rate: float, wobble: float) -> Week:
    sigma = np.sqrt(np.log1p(wobble**2))
    violations = dice.binomial(size, rate * dice.lognormal(-(sigma**2) / 2, sigma))
    caught = dice.binomial(violations, RECALL)
    return Count(int(caught + dice.binomial(size - violations, FALSE_ALARMS)), size), caught, violations - caught


def calibrated() -> Calibration:
    count, caught, missed = week(CALIBRATED_ON, RATE, 0)
    return Calibration(caught, caught + missed, int(count.flagged) - caught, CALIBRATED_ON - caught - missed)


def rises(counts: list[Count], calibration: Calibration, since: int = 0) -> bool:
    return any(each.has_risen for each in islice(findings(counts, calibration), since, None))


def rises_on_the_way(counts: list[Count], calibration: Calibration) -> bool:
    """To save time, only looks that stand well above the true level are put to the test."""
    level, scored = FALSE_ALARMS + (RECALL - FALSE_ALARMS) * RATE, np.linspace(0, counts[0].scored, LOOKS + 1)[1:]
    for number, count in enumerate(counts):
        flagged = np.searchsorted(np.sort(dice.choice(int(count.scored), int(count.flagged), replace=False)), scored)
        errors = 2 * np.sqrt(scored) * (np.arcsin(np.sqrt(flagged / scored)) - np.arcsin(np.sqrt(level + RATE / 2)))
        look = errors.argmax()
        so_far = Count(int(flagged[look]), int(scored[look]), is_finished=False)
        if errors[look] > 2.8 and rises([*counts[:number], so_far], calibration, number):
            return True
    return False


def is_ever_broken(weeks: list[Week]) -> bool:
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


def best_possible(size: int, wobble: float) -> float:
    """What no test of flag counts beats: Neyman and Pearson's, told every rate, with 5% to spend on 26 fortnights."""
    sigma, edges = np.sqrt(np.log1p(wobble**2)), np.linspace(0, size // 2, 501)
    factors = np.exp(sigma * stats.norm.ppf((np.arange(2000) + 0.5) / 2000) - sigma**2 / 2)[:, None]
    shares = (FALSE_ALARMS + (RECALL - FALSE_ALARMS) * rate * factors for rate in (RATE, 3 * RATE))
    one_week = (np.diff(stats.binom.cdf(edges, size, share).mean(axis=0)) for share in shares)
    steady, tripled = (np.outer(each, each).ravel() for each in one_week)
    order = np.argsort(steady / (tripled + 1e-300))
    return float(np.interp(1 - 0.95 ** (1 / 26), steady[order].cumsum(), tripled[order].cumsum()))


def trial(size: int, wobble: float) -> list[bool]:
    steady, calibration = [week(size, RATE, wobble)[0] for _ in range(52)], calibrated()
    tripled = [week(size, 3 * RATE, wobble)[0] for _ in range(2)]
    caught = [rises(steady[:known] + tripled, calibration, known) for known in HISTORIES]
    return [rises(steady, calibration) or rises_on_the_way(steady, calibration), *caught]


def main(size: int, years: int = 1500) -> None:
    caught_after = " | ".join(f"Caught, after {each} weeks" for each in HISTORIES)
    print(f"| A week | Wobble | Broken | False `rise` | {caught_after} | At best |\n{'|---' * (5 + len(HISTORIES))}|")
    for wobble in (0.1, 0.2, 0.4):
        own = np.mean([trial(size, wobble) for _ in range(years)], axis=0)
        broken = np.mean([is_ever_broken([week(size, RATE, wobble) for _ in range(52)]) for _ in range(years // 5)])
        cells = " | ".join(f"{each:.1%}" for each in [broken, *own, best_possible(size, wobble)])
        print(f"| {size:,} | {wobble:.0%} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
