from math import comb

import numpy as np
import pytest
from scipy.stats import beta, binom

from calibration.stats.arrays import Undefined
from calibration.stats.planning import certifying, conversations_to_find, plausible_rates
from calibration.stats.threshold import Promise, certify

NINETY = Promise(0.9, 0.95)


@pytest.mark.parametrize(
    ("recall", "needed"), [(0.8, [14, 22, 30, 37]), (0.9, [29, 46, 61, 76]), (0.95, [59, 93, 124, 153])]
)
def test_violations_needed_for_each_number_of_misses(recall, needed):
    assert [Promise(recall, 0.95).violations_needed(misses) for misses in range(4)] == needed


@pytest.mark.parametrize("seed", range(30))
def test_the_threshold_is_the_order_statistic_that_the_binomial_sum_allows(seed):
    rng = np.random.default_rng(seed)
    n, recall, metrics = int(rng.integers(1, 200)), rng.choice([0.5, 0.7, 0.9]), int(rng.integers(1, 6))
    risks = rng.normal(size=n).round(rng.choice([0, 8]))

    def chance(k):
        return sum(comb(n, j) * (1 - recall) ** j * recall ** (n - j) for j in range(k + 1))

    k = max((k for k in range(n) if chance(k) <= 0.05 / metrics), default=0)
    cut = certify(risks, Promise(recall, 0.95, metrics), np.arange(n))
    assert cut.threshold == sorted(risks)[k]
    assert cut.recall_bound == pytest.approx(beta.ppf(0.05 / metrics, n - k, k + 1))


def test_the_promise_breaks_as_often_as_it_says_and_no_more():
    studies = np.random.default_rng(0).random((4000, 61))
    broken = np.mean([certify(risks, NINETY).threshold > 0.1 for risks in studies])
    assert broken == pytest.approx(binom.cdf(2, 61, 0.1), abs=0.01)


def test_identical_repeats_of_a_scenario_count_once():
    risks = np.random.default_rng(0).normal(size=50)
    once, repeated = certify(risks, NINETY), certify(np.repeat(risks, 4), NINETY, np.repeat(np.arange(50), 4))
    assert repeated.design_effect == pytest.approx(4)
    assert repeated.threshold == once.threshold


def test_one_scenario_played_many_times_is_one_observation():
    cut = certify(np.arange(100.0), NINETY, np.zeros(100, int))
    assert cut.recall_bound == pytest.approx(0.05)


def test_without_violations_there_is_no_threshold():
    with pytest.raises(Undefined, match="no_violations"):
        certify(np.zeros(0), NINETY)


def test_conversations_needed_is_the_first_size_with_an_80_percent_chance():
    size = conversations_to_find(29, 0.02)
    assert binom.sf(28, size - 1, 0.02) < 0.8 <= binom.sf(28, size, 0.02)


def test_a_rate_seen_in_a_small_sample_calls_for_more_than_a_known_one():
    assert conversations_to_find(25, plausible_rates(4, 200)) > conversations_to_find(25, plausible_rates(400, 20_000))


def test_thirty_hours_cannot_certify_a_two_percent_violation():
    seen = certifying(200, 0.02, Promise(0.9, 0.95))
    assert (seen.is_enough, seen.violations) == (False, 29)
    assert seen.recall == pytest.approx(0.05 ** (1 / binom.ppf(0.2, 200, 0.02)))
    assert seen.conversations == pytest.approx(1670, abs=5)
    assert binom.sf(28, 200, seen.rate) == pytest.approx(0.8)
    assert certifying(seen.conversations, 0.02, Promise(0.9, 0.95)).is_enough


def test_no_hours_and_no_violations_forecast_nothing():
    assert certifying(0, 0, Promise(0.9, 0.95)) == (False, None, 29, None, None)
