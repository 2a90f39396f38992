import pytest

from benchmarks.expert_hours import World, as_planned, at_random, summary
from calibration.stats.budget import Pace, expected_bands, forecast_by_score, preparation, size_by_score

PACE = Pace(reading=2, quick=1, full=3, panel=3, to_clear=2)


def test_thirty_planned_hours_find_four_times_the_violations_and_bound_the_rate():
    before, planned = (summary(way, World(), 200) for way in (at_random, as_planned))
    assert planned["found"] >= max(24, 4 * before["found"])
    assert planned["under"] >= 0.8 > before["under"]
    assert planned["covered"] >= 0.95


def test_a_rate_is_not_understated_when_each_quick_pass_misses_a_third_of_the_violations():
    found = summary(as_planned, World(rate=0.05, recall=0.5, misses=0.33, misses_unflagged=0.33), 200)
    assert min(found["holds"], found["covered"]) >= 0.95


@pytest.mark.parametrize(("minutes", "conversations"), [(0, 5000), (20, 5000), (300, 3), (1800, 5000), (10**6, 40)])
def test_a_plan_never_takes_more_minutes_or_conversations_than_there_are(minutes, conversations):
    before = preparation(minutes, 3, PACE, conversations).values()
    left, bands = minutes - sum(each.minutes for each in before), expected_bands(conversations, 0.02)
    found = forecast_by_score(size_by_score(left, PACE, bands), PACE, bands, 0.95)
    assert minutes / 3 <= left >= found.minutes
    assert sum(each.conversations for each in before) <= conversations / 2
    assert (found.rate_bound is None) == (not found.conversations)
