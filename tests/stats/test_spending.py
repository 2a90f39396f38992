from itertools import product

import numpy as np
import pytest

from calibration.stats.spending import ErrorBudget, SeriesAtLook
from calibration.stats.threshold import Promise, certify
from calibration.stats.walk import Walk
from harness.leads import at_each_further_miss, lead_shares

LOOKS = [30, 46, 61, 76, 90, 104, 116, 142]


def allowed(purse, violations, recall=0.9, effect=1.0):
    promise = purse.look({recall: SeriesAtLook(recall, violations, effect)}, 1)[recall]
    return promise.misses_allowed(violations, effect)


def chance_of_any(stops, recall=0.9):
    walk = Walk(recall)
    for stop in stops:
        walk = walk.after(*stop)
    return walk.spent


@pytest.mark.parametrize("stops", [[(4, 0), (7, 1), (10, 3)], [(9, 2), (5, 1), (10, 1)], [(6, 1), (6, 2)]])
def test_the_walk_gives_the_sum_over_every_run_of_misses(stops):
    runs = [run for run in product([0, 1], repeat=10) if any(sum(run[:n]) <= k for n, k in stops)]
    assert chance_of_any(stops, 0.7) == pytest.approx(sum(0.3 ** sum(run) * 0.7 ** (10 - sum(run)) for run in runs))


def test_later_looks_allow_fewer_misses_and_stay_under_five_percent_together():
    purse = ErrorBudget(0.95)
    misses = [allowed(purse, violations) for violations in LOOKS]
    assert misses == [0, 0, 0, 1, 2, 3, 3, 5]
    assert chance_of_any(zip(LOOKS, misses, strict=True)) < 0.05
    assert chance_of_any((n, Promise(0.9, 0.95).misses_allowed(n)) for n in LOOKS) > 0.13


@pytest.mark.parametrize("step", [1, 7, 50, 500])
def test_no_pace_of_looking_passes_five_percent_or_loses_the_certificate(step):
    purse, sizes = ErrorBudget(0.95), range(29, 29 + 60 * step, step)
    misses = [allowed(purse, violations) for violations in sizes]
    assert misses == sorted(misses)
    assert misses[-1] > 0
    assert chance_of_any(zip(sizes, misses, strict=True)) <= 0.05 + 1e-9


def test_looks_that_could_not_certify_and_repeats_cost_nothing():
    purse = ErrorBudget(0.95)
    assert [allowed(purse, violations) for violations in (5, 20, 28, 100, 100, 100)] == [None] * 3 + [4] * 3


@pytest.mark.parametrize(("metrics", "effect"), [(1, 1.0), (3, 1.0), (2, 1.7)])
def test_a_first_look_is_held_to_the_plain_promise(metrics, effect):
    promises = ErrorBudget(0.95).look(dict.fromkeys(range(metrics), SeriesAtLook(0.9, 200, effect)), metrics)
    assert {each.chance_to_break for each in promises.values()} == {Promise(0.9, 0.95, metrics).chance_to_break}


def test_metrics_that_come_one_at_a_time_share_one_chance():
    purse = ErrorBudget(0.95)
    newest = [purse.look(dict.fromkeys(range(m), SeriesAtLook(0.9, 100)), m)[m - 1] for m in range(1, 12)]
    misses = [promise.misses_allowed(100) for promise in newest]
    assert misses[:2] == [4, 4]
    assert sum(chance_of_any([(100, k)]) for k in misses if k is not None) <= 0.05


def test_targets_share_one_chance():
    purse, targets = ErrorBudget(0.95), [0.95, 0.9, 0.85, 0.8, 0.75]
    assert sum(chance_of_any([(100, allowed(purse, 100, recall))], recall) for recall in targets) <= 0.05


def test_repeated_scenarios_spend_as_fewer_violations_do():
    plain, repeated = ErrorBudget(0.95), ErrorBudget(0.95)
    assert [allowed(repeated, 2 * n, effect=2.0) for n in LOOKS] == [2 * allowed(plain, n) for n in LOOKS]


@pytest.mark.parametrize("violations", [10, 45, 47, 76, 300])
def test_the_bound_and_the_violations_needed_agree_with_a_later_look(violations):
    purse = ErrorBudget(0.95)
    allowed(purse, 46)
    promise = purse.look({0.9: SeriesAtLook(0.9, violations)}, 1)[0.9]
    enough = promise.misses_allowed(violations) is not None
    assert enough == (violations > 10) == (violations >= promise.violations_needed())
    assert enough == (certify(np.arange(float(violations)), promise).recall_bound >= 0.9)


def test_a_lead_who_stops_at_the_first_good_result_is_seldom_wrong():
    certified, any_false, stopped, unguarded, _ = lead_shares(at_each_further_miss, 150, np.random.default_rng(0))
    assert certified == 1
    assert stopped <= any_false < 0.085 < unguarded  # 5%, and two standard errors.
