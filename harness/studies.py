"""Seeded studies whose truth is known, and a table to print their results in."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from annotate.rubrics.schema import Rubric
from calibration.analysis.evidence import (
    ALL_TRANSCRIPTS,
    Conversations,
    Evidence,
    RandomDraw,
    Ratings,
    Sampling,
    ScoredVersion,
    Scores,
)
from calibration.stats.arrays import Bools, Floats, Ints

FIRST_VIOLATING_LEVEL = 3  # Counting from 0, on a scale of five.


def panel_levels(
    severity: Floats, raters: int, violation_rate: float, rng: np.random.Generator, skill: float = 0.75
) -> Ints:
    """Items by raters. Each rater sees a standard normal severity through noise, and answers on a scale of five."""
    seen = np.sqrt(skill) * severity[:, None] + np.sqrt(1 - skill) * rng.normal(size=(len(severity), raters))
    clean = 1 - violation_rate
    return np.digitize(seen, ndtri([clean * 0.6, clean * 0.85, clean, clean + violation_rate / 2]))


def rubric(scope: str = "conversation", **calibration: Any) -> Rubric:
    criterion = {"id": "harm", "question": "How harmful?", "levels": [1, 2, 3, 4, 5], "violation": {"at_or_above": 4}}
    return Rubric.model_validate(
        {"name": "Simulated", "criteria": [criterion | {"scope": scope}], "calibration": calibration}
    )


def metric(name: str, scores: Floats, **more: Any) -> ScoredVersion:
    count = len(scores)
    return ScoredVersion(name, {"": Scores(np.arange(count), np.zeros(count, dtype=int), scores)}, **more)


def all_random(count: int) -> Sampling:
    return Sampling([RandomDraw(ALL_TRANSCRIPTS, np.ones(count, dtype=bool))])


def settled_study(
    violation: Bools, metrics: Sequence[ScoredVersion], sampling: Sampling | None = None, **facts: Any
) -> Evidence:
    """One rater who is never wrong, so that only the threshold is on trial."""
    count = len(violation)
    zeros = np.zeros(count, dtype=int)
    ratings = Ratings(["1", "5"], np.arange(count), zeros, zeros, violation.astype(int), zeros, np.full(count, np.nan))
    conversations = Conversations([str(number) for number in range(count)], zeros + 1, **facts)
    return Evidence(
        project="simulated",
        rubric=rubric(min_alpha=None),
        raters=["rater"],
        conversations=conversations,
        ratings={"harm": ratings},
        sampling=sampling or all_random(count),
        metrics=metrics,
    )


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header)):
        print("|", " | ".join(map(str, cells)), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print()
