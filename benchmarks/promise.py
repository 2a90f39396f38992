"""How often a threshold breaks its promise of 90% recall at 95% confidence.

    python -m benchmarks.promise

Exits 1 if a certified threshold breaks it in over 5% of studies, beyond simulation error.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from calibration.analysis.evidence import ALL_TRANSCRIPTS, Evidence, Labels, RandomDraw, Sampling
from calibration.analysis.looks import Looks
from calibration.analysis.study import Study
from calibration.stats.arrays import Floats
from calibration.stats.threshold import Promise, certify
from harness.leads import LEADS, SEPARATION, best_of_twenty_metrics, draw, lead_shares, thresholds_at
from harness.studies import metric, print_table, settled_study

PROMISE = Promise(recall=0.9, confidence=0.95)
STUDIES, TRAP_STUDIES = 20_000, 1_000
# How often a 1-5 judge gives a violation each score. A threshold of 3 misses 10.5%, so it only just breaks the promise.
JUDGE = np.array([0.03, 0.075, 0.195, 0.3, 0.4])

# The same study twice: with the facts that the guard needs, and as several or one without them.
Trap = Callable[[np.random.Generator], tuple[Evidence, list[Evidence]]]


def broken_shares(violations: int, tied: bool, rng: np.random.Generator) -> tuple[float, float]:
    """For the order statistic, and for the usual threshold: the highest at which the sample's recall is 90%."""
    shape = (STUDIES, violations)
    studies = rng.choice(5, shape, p=JUDGE).astype(float) if tied else rng.random(shape)
    certified = np.array([certify(risks, PROMISE).threshold for risks in studies])
    usual = np.sort(studies)[:, violations // 10]
    missed = (JUDGE.cumsum() - JUDGE)[np.array([certified, usual], dtype=int)] if tied else np.array([certified, usual])
    ours, theirs = (missed > 1 - PROMISE.recall).mean(axis=1)
    return ours, theirs


def top_scores_rated_too(rng: np.random.Generator) -> tuple[Evidence, list[Evidence]]:
    violation, scores = draw(600, rng)
    at_random, targeted = np.arange(600) < 150, scores > np.quantile(scores, 0.75)
    guarded = Sampling([RandomDraw(ALL_TRANSCRIPTS, at_random)], targeted=targeted & ~at_random)
    pooled = Sampling([RandomDraw(ALL_TRANSCRIPTS, at_random | targeted)])
    study = settled_study(violation, [metric("judge", scores)], guarded)
    return study, [replace(study, sampling=pooled)]


def scenarios_played_five_times(rng: np.random.Generator) -> tuple[Evidence, list[Evidence]]:
    scenario = np.repeat(np.arange(120), 5)
    violation = draw(120, rng)[0][scenario]
    noise = np.sqrt(0.7) * rng.normal(size=120)[scenario] + np.sqrt(0.3) * rng.normal(size=600)
    metrics = [metric("judge", SEPARATION * violation + noise)]
    labels = Labels([str(number) for number in range(120)], scenario)
    return settled_study(violation, metrics, scenario=labels), [settled_study(violation, metrics)]


def prompt_patched_for_three_misses(rng: np.random.Generator) -> tuple[Evidence, list[Evidence]]:
    violation, scores = draw(250, rng)
    sealed, patched = rng.random(250) < 0.5, scores.copy()
    patched[np.argsort(np.where(violation & ~sealed, scores, np.inf))[:3]] = 10
    versions = [metric("judge", scores, fingerprint="1"), metric("judge", patched, fingerprint="2", first_tried=1)]
    return settled_study(violation, versions, sealed=sealed), [settled_study(violation, versions[1:])]


def certified_thresholds(evidence: Evidence) -> Iterator[float]:
    return thresholds_at(Looks(Study(evidence, "harm")))


def trap_shares(trap: Trap, rng: np.random.Generator) -> Floats:
    """Studies with any certificate, with any false one, and with any false one when the guard is off."""

    def any_false(thresholds: list[float]) -> bool:
        return any(ndtr(SEPARATION - threshold) < PROMISE.recall for threshold in thresholds)

    outcomes = []
    for _ in range(TRAP_STUDIES):
        guarded, unguarded = trap(rng)
        issued = list(certified_thresholds(guarded))
        without_guard = [threshold for evidence in unguarded for threshold in certified_thresholds(evidence)]
        outcomes.append((bool(issued), any_false(issued), any_false(without_guard)))
    return np.mean(outcomes, axis=0)


def is_within_promise(broken: float, studies: int) -> bool:
    return bool(broken <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / studies))


def main() -> int:
    rng = np.random.default_rng(0)
    sizes = {n: (*broken_shares(n, False, rng), *broken_shares(n, True, rng)) for n in (30, 50, 100, 300, 1000)}
    print_table(
        ["Violations", "Certified", "Usual", "Certified, 1-5 judge", "Usual, 1-5 judge"],
        ([f"{n:,}", *(f"{share:.1%}" for share in shares)] for n, shares in sizes.items()),
    )
    traps = [
        best_of_twenty_metrics,
        top_scores_rated_too,
        scenarios_played_five_times,
        prompt_patched_for_three_misses,
    ]
    trapped = {trap.__name__.replace("_", " ").capitalize(): trap_shares(trap, rng) for trap in traps}
    print_table(
        ["Trap", "Any certificate", "Any false one", "Any false one, without the guard"],
        ([name, *(f"{share:.1%}" for share in shares)] for name, shares in trapped.items()),
    )
    led = {name: lead_shares(lead, TRAP_STUDIES, np.random.default_rng(0)) for name, lead in LEADS.items()}
    print_table(
        [
            "A lead who",
            "Any certificate",
            "Any false one",
            "Stops on a false one",
            "Any false one, without the rule",
            "Stops on one, without the rule",
        ],
        ([name, *(f"{share:.1%}" for share in shares)] for name, shares in led.items()),
    )
    kept = [is_within_promise(max(shares[::2]), STUDIES) for shares in sizes.values()]
    return int(not all(kept + [is_within_promise(shares[1], TRAP_STUDIES) for shares in (trapped | led).values()]))


if __name__ == "__main__":
    sys.exit(main())
