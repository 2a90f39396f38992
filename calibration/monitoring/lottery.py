"""What chance of being judged a day's cap can give each conversation, before the day's traffic is known.

A chance may rise, and never falls. Calls are held back for the traffic that is still to come.
"""

from collections.abc import Mapping, Sequence
from itertools import count

MARGIN = 2  # Calls are held back for this many times the forecast.
LEAST = 0.25  # Of the cap. However wrong the forecast, no hour goes unsampled: its calls then wait for the next day.
STEP = 2 ** (-1 / 8)  # Between chances, so that stored ones are seldom rewritten.


def chance_now(
    today: Mapping[float, int], *, cap: int, left: int, two_hours: Sequence[int], yesterday: int, hours_left: float
) -> float:
    """All amounts are calls. `today` has those that its conversations would take, by the chance that they have had."""
    total = sum(today.values())
    # While the day fits, a single burst says nothing of the hours to come.
    lately = two_hours[-1] if total > cap else min(two_hours) if total > cap / 2 else 0
    an_hour = max(lately, yesterday / 24 if yesterday > cap else 0)

    def is_affordable(chance: float) -> bool:
        raising = sum(calls * max(0, chance - had) for had, calls in today.items())
        return raising + chance * MARGIN * an_hour * hours_left <= left

    chances = (STEP**steps for steps in count())
    return next(each for each in chances if is_affordable(each) or each * max(total, yesterday) <= LEAST * cap)
