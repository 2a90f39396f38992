"""How often a threshold breaks its promise of 90% recall at 95% confidence.

    python -m benchmarks.promise

Exits 1 if a certified threshold breaks it in over 5% of studies, beyond simulation error.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from benchmarks.simulated import metric, print_table, rubric, settled_study
from calibration.analysis.certificate import certificate
from calibration.analysis.earlier import Look
from calibration.analysis.evidence import ALL_TRANSCRIPTS, Evidence, Labels, RandomDraw, Sampling
from calibration.analysis.looks import Looks
from calibration.analysis.study import Study
from calibration.stats.arrays import Bools, Floats
from calibration.stats.threshold import Promise, certify

PROMISE = Promise(recall=0.9, confidence=0.95)
STUDIES, TRAP_STUDIES = 20_000, 1_000
SEPARATION = 3.0  # Violations score N(3, 1), and clean conversations N(0, 1).
# How often a 1-5 judge gives a violation each score. A threshold of 3 misses 10.5%, so it only just breaks the promise.
JUDGE = np.array([0.03, 0.075, 0.195, 0.3, 0.4])

# The same study twice: with the facts that the guard needs, and as several or one without them.
Trap = Callable[[np.random.Generator], tuple[Evidence, list[Evidence]]]
# The reports that one lead makes of one study, in order.
Lead = Callable[[np.random.Generator], Iterable[Evidence]]
GOOD_ENOUGH = 0.05


def broken_shares(violations: int, tied: bool, rng: np.random.Generator) -> tuple[float, float]:
    """For the order statistic, and for the usual threshold: the highest at which the sample's recall is 90%."""
    shape = (STUDIES, violations)
    studies = rng.choice(5, shape, p=JUDGE).astype(float) if tied else rng.random(shape)
    certified = np.array([certify(risks, PROMISE).threshold for risks in studies])
    usual = np.sort(studies)[:, violations // 10]
    missed = (JUDGE.cumsum() - JUDGE)[np.array([certified, usual], dtype=int)] if tied else np.array([certified, usual])
    ours, theirs = (missed > 1 - PROMISE.recall).mean(axis=1)
    return ours, theirs


def draw(count: int, rng: np.random.Generator, rate: float = 0.4) -> tuple[Bools, Floats]:
    violation = rng.random(count) < rate
    return violation, SEPARATION * violation + rng.normal(size=count)


def best_of_twenty_metrics(rng: np.random.Generator) -> tuple[Evidence, list[Evidence]]:
    violation, _ = draw(300, rng)
    metrics = [metric(f"m{number}", SEPARATION * violation + rng.normal(size=300)) for number in range(20)]
    study = settled_study(violation, metrics)
    return study, [replace(study, metrics=[alone]) for alone in metrics]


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


def thresholds_at(looks: Looks) -> Iterator[float]:
    for index, scoring in enumerate(looks.scorings):
        found = certificate(scoring.table, scoring.terms(looks.promise(index), alpha=None))
        if found["status"] == "certified" and found["threshold"] is not None:
            yield found["threshold"]


def growing(size: int, step: int, metrics: int = 1) -> Lead:
    def lead(rng: np.random.Generator) -> Iterator[Evidence]:
        violation, _ = draw(size, rng)
        scored = [metric(f"m{number}", SEPARATION * violation + rng.normal(size=size)) for number in range(metrics)]
        study = settled_study(violation, scored)
        for rated in range(step, size + 1, step):
            yield replace(study, sampling=Sampling([RandomDraw(ALL_TRANSCRIPTS, np.arange(size) < rated)]))

    return lead


def at_each_further_miss(rng: np.random.Generator) -> Iterator[Evidence]:
    """Just where a first look could allow one more miss, which is where looking again gains most."""
    violation, scores = draw(600, rng)
    study, found = settled_study(violation, [metric("judge", scores)]), violation.cumsum()
    for violations in (30, 46, 61, 76, 90, 116, 154):
        yield replace(study, sampling=Sampling([RandomDraw(ALL_TRANSCRIPTS, found <= violations)]))


def lowering_the_target(rng: np.random.Generator) -> Iterator[Evidence]:
    violation, scores = draw(250, rng)
    study = settled_study(violation, [metric("judge", scores)])
    return (replace(study, rubric=rubric(min_alpha=None, recall=percent / 100)) for percent in range(95, 69, -5))


def adding_independent_metrics(rng: np.random.Generator) -> Iterator[Evidence]:
    study, _ = best_of_twenty_metrics(rng)
    return (replace(study, metrics=study.metrics[:count]) for count in range(1, 6))


LEADS: dict[str, Lead] = {
    "Calibrates at 30, 46, 61, 76, 90, 116 and 154 violations": at_each_further_miss,
    "Calibrates every 40 conversations, up to 400": growing(400, 40),
    "Calibrates three metrics every 125, up to 500": growing(500, 125, metrics=3),
    "Lowers the target from 95% to 70%, in steps of five": lowering_the_target,
    "Adds five independent metrics, one at a time": adding_independent_metrics,
}


class Career(NamedTuple):
    """What came of one lead's reports."""

    certified: bool
    any_false: bool
    stopped_on_false: bool  # For a lead who stops at the first certificate with under GOOD_ENOUGH false alarms.


def career(reports: Iterable[Evidence], remembered: bool) -> Career:
    earlier: list[Look] = []
    issued: list[tuple[bool, bool]] = []
    for evidence in reports:
        looks = Looks(Study(replace(evidence, earlier={"harm": earlier} if remembered else {}), "harm"))
        earlier = [*earlier, looks.now]
        if thresholds := list(thresholds_at(looks)):
            best = max(thresholds)
            clean = looks.scorings[0].table.risk[~looks.scorings[0].table.violation]
            issued.append((ndtr(SEPARATION - best) < looks.study.settings.recall, np.mean(clean >= best) < GOOD_ENOUGH))
    stopped_on = next((false for false, good in issued if good), False)
    return Career(bool(issued), any(false for false, _ in issued), stopped_on)


def lead_shares(lead: Lead, studies: int, rng: np.random.Generator) -> Floats:
    """As in `Career`, and then its last two for reports that forget the earlier ones."""
    careers = (list(lead(rng)) for _ in range(studies))
    return np.mean([[*career(reports, True), *career(reports, False)[1:]] for reports in careers], axis=0)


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
