"""The fast agreement code against slow, obvious versions, on seeded tables with gaps."""

from itertools import combinations, permutations

import krippendorff
import numpy as np
import pytest

from calibration.stats import clusters
from calibration.stats.alpha import alpha, alpha_interval, alpha_without
from calibration.stats.arrays import Undefined
from calibration.stats.kappa import fleiss_kappa, kappa, pairwise_kappa, raw_agreement
from calibration.stats.scales import IntervalScale, LevelScale

SCALES = {"nominal": LevelScale(5, False), "ordinal": LevelScale(5, True), "interval": IntervalScale(0, 4)}
seeds = pytest.mark.parametrize("seed", range(6))
levels = pytest.mark.parametrize("level", SCALES)


def ratings_table(seed, items=40, raters=4, gaps=0.3):
    """Items by raters. Nobody uses level 3, which must still count as a step of the scale."""
    rng = np.random.default_rng(seed)
    table = np.array([0.0, 1, 2, 4])[
        np.digitize(rng.normal(size=(items, 1)) + rng.normal(size=(items, raters)), [-1, 0, 1])
    ]
    return np.where(rng.random(table.shape) < gaps, np.nan, table)


def rows_of(table, scale):
    item, rater = np.nonzero(~np.isnan(table))
    return scale.rows(item, table[item, rater], len(table))


def package_alpha(table, level):
    return krippendorff.alpha(table.T, value_domain=range(5), level_of_measurement=level)


def slow_kappa(first, second, ordered):
    def distance(a, b):
        return (a - b) ** 2 if ordered else float(a != b)

    observed = np.mean([distance(a, b) for a, b in zip(first, second, strict=True)])
    return 1 - observed / np.mean([distance(a, b) for a in first for b in second])


@seeds
@levels
def test_alpha_from_totals_is_the_packages(seed, level):
    table, scale = ratings_table(seed), SCALES[level]
    rows = rows_of(table, scale)
    assert scale.alpha(scale.totals(rows))[0] == pytest.approx(package_alpha(table, level))
    assert alpha(scale, rows) == pytest.approx(package_alpha(table, level))


def test_alpha_on_a_scale_far_from_zero_loses_no_digits():
    table, scale = ratings_table(0), IntervalScale(1e9, 1e9 + 4)
    assert alpha(scale, rows_of(table + 1e9, scale)) == pytest.approx(package_alpha(table, "interval"))


def test_hundreds_of_raters_do_not_overflow_the_counts():
    table, scale = ratings_table(0, raters=600, gaps=0), SCALES["ordinal"]
    item = np.repeat(np.arange(40, dtype=np.uint8), 600)
    assert alpha(scale, scale.rows(item, table.ravel(), 40)) == pytest.approx(package_alpha(table, "ordinal"))


@seeds
@levels
def test_subtracting_a_rater_equals_starting_again_without_them(seed, level):
    table, scale = ratings_table(seed), SCALES[level]
    rows, theirs = rows_of(table, scale), np.flatnonzero(~np.isnan(table[:, 0]))
    without = alpha_without(scale, rows, scale.totals(rows), theirs, table[theirs, 0])
    assert without == pytest.approx(package_alpha(table[:, 1:], level))


@levels
@pytest.mark.parametrize(
    ("table", "reason"), [([[1, 2], [0, 0]], "no_overlap"), ([[1, 2, 2], [0, 2, 2]], "no_variation")]
)
def test_alpha_without_a_rater_can_be_undefined(level, table, reason):
    table, scale = np.array(table, float), SCALES[level]
    rows = rows_of(table, scale)
    with pytest.raises(Undefined, match=reason):
        alpha_without(scale, rows, scale.totals(rows), np.arange(2), table[:, 0])


@pytest.mark.parametrize(("level", "most_groups"), [("ordinal", 500), ("interval", 500), ("nominal", 100)])
def test_the_interval_is_near_a_plain_bootstrap_of_whole_conversations(level, most_groups, monkeypatch):
    monkeypatch.setattr(clusters, "MAX_GROUPS", most_groups)
    rng, scale = np.random.default_rng(0), SCALES[level]
    conversations = np.repeat(ratings_table(1, items=600, gaps=0), 3, axis=0).reshape(600, 3, 4)
    plain = [package_alpha(conversations[rng.integers(600, size=600)].reshape(-1, 4), level) for _ in range(150)]
    low, high = alpha_interval(scale, rows_of(conversations.reshape(-1, 4), scale), np.arange(1800) // 3, rng)
    assert high - low == pytest.approx(2 * 1.96 * np.std(plain), rel=0.2)
    assert (low + high) / 2 == pytest.approx(np.mean(plain), abs=0.01)


def test_merging_equal_conversations_keeps_the_totals():
    scale = SCALES["ordinal"]
    rows = rows_of(ratings_table(2, items=900, raters=2, gaps=0), scale)
    totals, copies = clusters.group_totals(rows, np.arange(900) // 2, scale.totals, np.random.default_rng(0))
    assert len(copies) < 60
    assert copies @ totals == pytest.approx(scale.totals(rows))


def test_one_agreed_violation_in_thirty_gives_a_wide_interval():
    rows = np.array([[3.0, 0]] * 29 + [[0, 3]])
    low, high = alpha_interval(LevelScale(2, False), rows, np.arange(30), np.random.default_rng(0))
    assert low < 0.4
    assert high == 1


def test_raters_who_answer_at_random_are_not_shown_to_agree():
    rng, scale = np.random.default_rng(0), SCALES["ordinal"]
    tables = rng.choice(5, size=(60, 30, 20), p=[0.6, 0.25, 0.1, 0.03, 0.02]).astype(float)
    lows = [alpha_interval(scale, rows_of(table, scale), np.arange(30), rng, 250)[0] for table in tables]
    assert np.mean(np.array(lows) > 0) < 0.1


@seeds
@pytest.mark.parametrize("ordered", [False, True])
def test_every_pairs_kappa_is_the_definitions(seed, ordered):
    table = ratings_table(seed)
    item, rater = np.nonzero(~np.isnan(table))
    shared, kappas = pairwise_kappa(item, rater, table[item, rater], 4, ordered)
    for first, second in combinations(range(4), 2):
        both = table[:, [first, second]]
        both = both[~np.isnan(both).any(axis=1)]
        assert shared[first, second] == len(both)
        assert kappas[first, second] == pytest.approx(slow_kappa(*both.T, ordered))
        assert kappa(*both.T, ordered) == pytest.approx(kappas[first, second])


@pytest.mark.parametrize("ordered", [False, True])
def test_two_raters_who_only_ever_give_one_answer_have_no_kappa(ordered):
    item, rater = np.repeat(np.arange(7), 3), np.tile(np.arange(3), 7)
    _, kappas = pairwise_kappa(item, rater, np.where(rater == 2, item / 30, 0.7), 3, ordered)
    assert np.isnan(kappas[0, 1])
    assert kappas[0, 2] == pytest.approx(0)


@seeds
def test_raw_agreement_counts_pairs_within_each_item(seed):
    table = ratings_table(seed)
    items = [ratings[~np.isnan(ratings)] for ratings in table]
    slow = np.mean([np.mean([a == b for a, b in permutations(each, 2)]) for each in items if len(each) > 1])
    assert raw_agreement(rows_of(table, SCALES["nominal"])) == pytest.approx(slow)


def test_fleiss_kappa_refuses_unequal_panels():
    with pytest.raises(Undefined, match="unequal_raters"):
        fleiss_kappa(np.array([[2.0, 0], [1, 2]]))
