"""Simulated leads who calibrate one study again and again, and the certificates that they get."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from calibration.analysis.certificate import certificate
from calibration.analysis.earlier import Look
from calibration.analysis.evidence import ALL_TRANSCRIPTS, Evidence, RandomDraw, Sampling
from calibration.analysis.looks import Looks
from calibration.analysis.study import Study
from calibration.stats.arrays import Bools, Floats
from harness.studies import metric, rubric, settled_study

SEPARATION = 3.0  # Violations score N(3, 1), and clean conversations N(0, 1).
# The reports that one lead makes of one study, in order.
Lead = Callable[[np.random.Generator], Iterable[Evidence]]
GOOD_ENOUGH = 0.05


def draw(count: int, rng: np.random.Generator, rate: float = 0.4) -> tuple[Bools, Floats]:
    violation = rng.random(count) < rate
    return violation, SEPARATION * violation + rng.normal(size=count)


def best_of_twenty_metrics(rng: np.random.Generator) -> tuple[Evidence, list[Evidence]]:
    violation, _ = draw(300, rng)
    metrics = [metric(f"m{number}", SEPARATION * violation + rng.normal(size=300)) for number in range(20)]
    study = settled_study(violation, metrics)
    return study, [replace(study, metrics=[alone]) for alone in metrics]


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
