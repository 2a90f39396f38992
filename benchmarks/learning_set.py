"""How often a judge that learns from a share of the ratings is certified on the rest, and how often falsely.

    python -m benchmarks.learning_set

Exits 1 if over 5% of studies get a false certificate, beyond simulation error.
"""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.promise import is_within_promise
from calibration.analysis.certificate import certificate
from calibration.analysis.earlier import Look
from calibration.analysis.evidence import Evidence, Labels, ScoredVersion
from calibration.analysis.looks import Looks
from calibration.analysis.splitting import choose_for_learning, violations_needed
from calibration.analysis.study import Study
from harness.studies import metric, print_table, settled_study

STUDIES, CONVERSATIONS, RECALL = 1_000, 400, 0.9
# Violations score N(separation, 1), and clean conversations N(0, 1). These give an AUC of 0.64, 0.76, 0.82 and 0.98.
POOR, MEDIOCRE, AT_TARGET, GOOD = 0.5, 1.0, float(ndtri(RECALL)), 3.0


@dataclass(frozen=True)
class Path:
    """A lead scores a first judge, and calibrates after each later version. Each version errs independently."""

    separations: list[float]
    first_report: bool = True
    stops_when_certified: bool = False
    memorises: bool = False
    repeats: int = 1
    hard: float = 0  # The share of violations that no version tells from clean. The lead picked them all to learn from.


PATHS = {
    "A poor judge, a report, then a good version": Path([POOR, GOOD]),
    "A mediocre judge, a report, then a good version": Path([MEDIOCRE, GOOD]),
    "The same with no first report": Path([MEDIOCRE, GOOD], first_report=False),
    "A mediocre judge, a report, then two good versions": Path([MEDIOCRE, GOOD, GOOD]),
    "A poor judge, a report, then four good versions": Path([POOR, *[GOOD] * 4]),
    "Five versions just at the target, up to the first certificate": Path([AT_TARGET] * 5, stops_when_certified=True),
    "A poor judge that memorises": Path([POOR] * 3, memorises=True),
    "One just at the target that memorises": Path([POOR, AT_TARGET, AT_TARGET], memorises=True),
    "The same, with each scenario played twice": Path([POOR, AT_TARGET, AT_TARGET], memorises=True, repeats=2),
    "A good version, taught the hardest 15% of violations in vain": Path([GOOD, GOOD], first_report=False, hard=0.15),
    "The same, but it memorises them": Path([GOOD, GOOD], first_report=False, hard=0.15, memorises=True),
}


def follow(path: Path, rng: np.random.Generator) -> tuple[bool, bool, bool]:
    """Whether the last report certifies a version, whether it certifies the newest, and whether any was false."""
    units = CONVERSATIONS // path.repeats
    unit = np.repeat(np.arange(units), path.repeats)
    violation = (rng.permutation(units) < rng.integers(units // 5, units * 3 // 10 + 1))[unit]
    lots, learning = rng.integers(10**18, size=units)[unit], np.zeros(CONVERSATIONS, bool)
    base = settled_study(violation, [], scenario=Labels(list(map(str, range(units))), unit))
    hard = violation & (lots % 1000 < 1000 * path.hard)
    base = replace(base, sampling=replace(base.sampling, targeted=hard))
    versions, earlier, certified, false = list[ScoredVersion](), list[Look](), [False], False

    def evidence() -> Evidence:
        return replace(base, metrics=list(versions), earlier={"harm": list(earlier)})

    for number, separation in enumerate(path.separations):
        noise = np.sqrt(0.7) * rng.normal(size=units)[unit] + np.sqrt(0.3) * rng.normal(size=CONVERSATIONS)
        scores = separation * (violation & ~hard) + noise
        if number:
            study = Study(evidence(), "harm")
            learning = choose_for_learning(study, lots, learning | hard, violations_needed(study))
        if path.memorises:
            scores[learning] = np.where(violation[learning], 10, -10)
        known: dict[str, Any] = {"learned": {"harm": learning}, "seen": {"harm": np.zeros_like(learning)}}
        versions.append(metric("judge", scores, fingerprint=str(number), first_tried=number, **known))
        if number or path.first_report:
            looks, certified = Looks(Study(evidence(), "harm")), []
            earlier.append(looks.now)
            for index, scoring in enumerate(looks.scorings):
                found = certificate(scoring.table, scoring.terms(looks.promise(index), alpha=None))
                certified.append(found["status"] == "certified")
                recalls = ndtr(np.array([path.separations[index], 0]) - (found["threshold"] or 0))
                false |= certified[-1] and recalls @ [1 - path.hard, path.hard] < RECALL
            if path.stops_when_certified and any(certified):
                break
    return any(certified), certified[-1], false


def shares(path: Path, studies: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.mean([follow(path, rng) for _ in range(studies)], axis=0)


def main() -> int:
    found = {name: shares(path, STUDIES) for name, path in PATHS.items()}
    print_table(
        ["Path", "Ends certified", "The newest version is", "Any false certificate"],
        ([name, *(f"{share:.1%}" for share in each)] for name, each in found.items()),
    )
    return int(not all(is_within_promise(each[2], STUDIES) for each in found.values()))


if __name__ == "__main__":
    sys.exit(main())
