"""How much rating a promise takes. Violations are what counts, so rare ones make a study long."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from calibration.stats.arrays import Floats, Undefined
from calibration.stats.threshold import Promise

GOOD_CHANCE = 0.8
MOST_CONVERSATIONS = 10**8


class Certifying(NamedTuple):
    """What a random sample has a good chance to certify, and what the target would take."""

    is_enough: bool
    recall: float | None  # With no miss. None: it may well hold no violation.
    violations: int
    conversations: int | None  # None: out of reach.
    rate: float | None  # The sample suffices in a population with this many violations.


def certifying(size: int, rate: float, promise: Promise) -> Certifying:
    needed, likely = promise.violations_needed(), count_not_passed(1 - GOOD_CHANCE, size, rate)
    try:
        enough = conversations_to_find(needed, rate)
    except Undefined:
        enough = None
    common = float(betaincinv(needed, size - needed + 1, GOOD_CHANCE)) if size >= needed else None
    return Certifying(likely >= needed, promise.supported_recall(likely) if likely else None, needed, enough, common)


def count_not_passed(chance: float, size: int, rate: float) -> int:
    """A quantile of the violations in a random sample."""
    return bisect_left(range(size), True, key=lambda count: 1 - _chance_to_find(count + 1, size, rate) >= chance)


def _chance_to_find(violations: int, conversations: int, rates: float | Floats) -> float:
    """The binomial tail, averaged over equally plausible rates."""
    if violations <= 0 or conversations < violations:
        return float(violations <= 0)
    return float(np.mean(betainc(violations, conversations - violations + 1, rates)))


def conversations_to_find(violations: int, rates: float | Floats) -> int:
    """The fewest random conversations that have a good chance to hold so many violations."""
    sizes = range(MOST_CONVERSATIONS)
    enough = bisect_left(sizes, True, key=lambda size: _chance_to_find(violations, size, rates) >= GOOD_CHANCE)
    if enough == MOST_CONVERSATIONS:
        raise Undefined("out_of_reach")
    return enough


def plausible_rates(violations: int, conversations: int) -> Floats:
    """Evenly spaced quantiles of Jeffreys' posterior, so that a rate seen in a small sample is not taken as known."""
    return betaincinv(violations + 0.5, conversations - violations + 0.5, (np.arange(100) + 0.5) / 100)
