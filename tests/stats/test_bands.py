import numpy as np
import pytest

from calibration.stats.arrays import Undefined
from calibration.stats.bands import BandCount, allocate, banded_rate, weighted_bound
from calibration.stats.rates import exact_interval, lower_bound


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("sizes", [(335, 4665, 0), (0, 90, 4), (5, 900, 2), (900, 5, 0), (0, 0, 50), (0, 0, 0)])
@pytest.mark.parametrize("size", [1, 2, 10, 300, 9000])
def test_the_bands_get_just_the_size_and_none_is_passed_over(size, sizes, quick):
    taken = np.array(allocate(size, sizes, quick))
    assert taken.sum() == min(size, sum(sizes))
    assert (taken <= sizes).all()
    assert size < 10 or (taken >= np.minimum(sizes, 3)).all()


def test_one_band_of_endless_size_has_the_exact_interval():
    assert banded_rate([BandCount(200, 200, 6)], finite=False) == pytest.approx((0.03, *exact_interval(6, 200)))


def test_bands_count_by_their_sizes_and_one_with_no_violation_is_not_taken_for_clean():
    rate, _, high = banded_rate([BandCount(300, 100, 30), BandCount(4700, 200, 0)])
    assert (rate, high > rate + 0.016) == (pytest.approx(0.018), True)


def test_a_band_with_no_verdict_may_hold_anything():
    rated = [BandCount(300, 100, 30), BandCount(4600, 200, 0)]
    assert banded_rate([*rated, BandCount(100, 0, 0)])[2] > banded_rate(rated)[2] + 0.019
    with pytest.raises(Undefined):
        banded_rate([*rated, BandCount(1000, 0, 0)])


def test_what_a_quick_pass_misses_where_it_is_checked_stands_for_the_rest():
    assert banded_rate([BandCount(9000, 1000, 15, unchecked=800, checked=200, missed=5)])[0] == pytest.approx(0.035)


def test_violations_that_only_the_second_reader_found_raise_the_upper_limit():
    all_seen, half_missed = (banded_rate([BandCount(9000, 400, 4, checked=400, missed=missed)]) for missed in (0, 2))
    assert half_missed == pytest.approx((*all_seen[:2], 2 * all_seen[2]))


def test_a_quick_pass_that_nothing_has_checked_earns_no_bound():
    assert banded_rate([BandCount(5000, 500, 0, unchecked=500)])[2] == 1


def test_a_quick_pass_that_catches_every_flagged_violation_is_not_trusted_on_the_unflagged():
    flagged = BandCount(300, 100, 30, checked=100)
    _, _, high = banded_rate([flagged, BandCount(4700, 500, 0, unchecked=450, checked=50)])
    assert high >= banded_rate([flagged, BandCount(4700, 50, 0)])[2]


def test_equal_weights_give_the_exact_bound_and_a_heavy_unseen_one_lowers_it():
    caught = np.arange(20) < 17
    assert weighted_bound(np.full(20, 7.0), caught, 7, 0.05) == pytest.approx(lower_bound(17, 20, 0.05))
    assert weighted_bound(np.ones(40), np.ones(40, bool), 30, 0.05) < 0.35
