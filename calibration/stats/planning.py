"""How much rating a promise takes. Violations are what counts, so rare ones make a study long."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from calibration.stats.arrays import Floats, Undefined
from calibration.stats.rates import upper_bound
from calibration.stats.threshold import Promise

GOOD_CHANCE = 0.8
MOST_CONVERSATIONS = 10**8


@dataclass(frozen=True)
class RatingBudget:
    rater_hours: float  # Of all the raters together.
    minutes_per_conversation: float
    raters_per_item: int

    @property
    def readings(self) -> float:
        return self.rater_hours * 60 / self.minutes_per_conversation


@dataclass(frozen=True)
class Forecast:
    """What a budget will show if violations are as common as guessed, and what would change that."""

    conversations: int
    violations: float  # Expected.
    violations_needed: int
    chance_to_certify: float  # Of finding that many. Agreement and false alarms must pass too.
    supported_recall: float | None  # What the expected violations can certify. None: not even one is expected.
    rate_bound: float | None  # The violation rate will be shown to be under about this.
    conversations_needed: int | None  # For an 80% chance to certify. None: out of reach.
    hours_needed: float | None
    rate_needed: float | None  # The budget suffices in a declared population with this many violations.
    screened_conversations: int  # With one rater first, and all of them on violations and on a random share.
    screened_chance_to_certify: float


def forecast(
    budget: RatingBudget,
    violation_rate: float,
    recall: float = 0.9,
    confidence: float = 0.95,
    metrics: int = 1,
    overlap_share: float = 0.2,
) -> Forecast:
    promise = Promise(recall, confidence, max(metrics, 1))
    needed = promise.violations_needed()
    conversations = math.floor(budget.readings / budget.raters_per_item + 1e-9)
    expected = conversations * violation_rate
    gets_every_rater = overlap_share + (1 - overlap_share) * violation_rate
    screened = math.floor(budget.readings / (1 + (budget.raters_per_item - 1) * gets_every_rater) + 1e-9)
    try:
        enough = conversations_to_find(needed, violation_rate)
    except Undefined:
        enough = None
    return Forecast(
        conversations=conversations,
        violations=expected,
        violations_needed=needed,
        chance_to_certify=_chance_to_find(needed, conversations, violation_rate),
        supported_recall=promise.supported_recall(math.floor(expected)) if expected >= 1 else None,
        rate_bound=upper_bound(expected, conversations, 1 - confidence) if conversations else None,
        conversations_needed=enough,
        hours_needed=enough and enough * budget.raters_per_item * budget.minutes_per_conversation / 60,
        rate_needed=(
            float(betaincinv(needed, conversations - needed + 1, GOOD_CHANCE)) if conversations >= needed else None
        ),
        screened_conversations=screened,
        screened_chance_to_certify=_chance_to_find(needed, screened, violation_rate),
    )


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
