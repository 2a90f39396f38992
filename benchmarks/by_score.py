"""How often a draw by score covers the true rate, and how often weekly reviews call a threshold broken.

    python -m benchmarks.by_score [STUDIES [YEARS]]

A study draws from 5,000 conversations, 2% of them violations. Where it has a quick pass, that is checked on a fifth.
A year has 52 weeks, whose rate wobbles about 2%, and a target of 90% recall. False alarms are 5%.
"""

import sys

import numpy as np

from calibration.stats.bands import WEEKLY_RISK, WINDOWS, BandCount, allocate, banded_rate, weighted_bound

RNG = np.random.default_rng(0)
RATE, FALSE_ALARMS, CHECKED, TARGET = 0.02, 0.05, 0.2, 0.9
# The size, the judge's recall, and the share of violations that the quick pass catches when flagged and when not.
STUDIES = {
    "A good judge": (300, 0.9, None),
    "A useless judge": (300, FALSE_ALARMS, None),
    "A judge with recall 0.5": (300, 0.5, None),
    "The same, and a quick pass that catches 90% of flagged and 30% of other violations": (660, 0.5, (0.9, 0.3)),
    "The same, and more drawn": (2500, 0.5, (0.9, 0.3)),
}


def drawn(population: int, violations: int, recall: float, size: int) -> list[BandCount]:
    caught = RNG.binomial(violations, recall)
    flagged = caught + RNG.binomial(population - violations, FALSE_ALARMS)
    sizes = [flagged, population - flagged]
    bands = zip(sizes, [caught, violations - caught], allocate(size, sizes), strict=True)
    return [BandCount(whole, taken, RNG.hypergeometric(bad, whole - bad, taken)) for whole, bad, taken in bands]


def passed_quickly(band: BandCount, catches: float) -> BandCount:
    bad, clean = (RNG.binomial(int(count), CHECKED) for count in (band.violations, band.rated - band.violations))
    found = bad + RNG.binomial(int(band.violations) - bad, catches)
    return BandCount(
        band.size, band.rated, found, band.rated - bad - clean, bad + clean, RNG.binomial(bad, 1 - catches)
    )


def study(size: int, recall: float, catches: tuple[float, float] | None) -> tuple[float, float, float]:
    bands = drawn(5000, int(5000 * RATE), recall, size)
    return banded_rate(list(map(passed_quickly, bands, catches)) if catches else bands)


def week_of_break(population: int, size: int, recalls: list[float]) -> int:
    """From 1, or 0."""
    weeks: list[list[BandCount]] = []
    for recall in recalls:
        weeks.append(drawn(population, RNG.binomial(population, RATE * RNG.lognormal(0, 0.2)), recall, size))
        found = np.array([[(band.size / band.rated, band.violations) for band in week] for week in weeks])
        for window in (found[-length:] for length in {min(length, len(weeks)) for length in WINDOWS}):
            weights, counts = window[..., 0].ravel(), window[..., 1].ravel().astype(int)
            missed = np.repeat(np.tile([False, True], len(window)), counts)
            if weighted_bound(np.repeat(weights, counts), missed, window[:, 0, 0].max(), WEEKLY_RISK) > 1 - TARGET:
                return len(weeks)
    return 0


def main(studies: int = 2000, years: int = 500) -> None:
    print("| Study | Drawn | Mean estimate | Coverage | Median upper limit |\n|---|---|---|---|---|")
    for name, case in STUDIES.items():
        rate, low, high = np.array([study(*case) for _ in range(studies)]).T
        covered = np.mean((low <= RATE) & (high >= RATE))
        print(f"| {name} | {case[0]} | {rate.mean():.1%} | {covered:.1%} | {np.median(high):.1%} |")
    print("\n| Reviewed a week | Years with a false break | Median weeks to a true one |\n|---|---|---|")
    for population, size in ((1000, 60), (1000, 200), (100_000, 60), (100_000, 1000)):
        false = np.mean([week_of_break(population, size, [TARGET] * 52) > 0 for _ in range(years)])
        true = [week_of_break(population, size, [0.95] * 10 + [0.5] * 60) or 71 for _ in range(years // 5)]
        print(f"| {size:,} of {population:,} | {false:.1%} | {np.median(true) - 10:.0f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
