"""Statistics of scores against slow, obvious versions, with ties and with one kind of conversation."""

import numpy as np
import pytest
from scipy import optimize, stats

from calibration.stats import clusters, ranking, rates
from calibration.stats.arrays import Undefined
from calibration.stats.correlation import correlation_interval, kendall, pearson, spearman
from calibration.stats.logistic import fit_logistic
from calibration.stats.ranking import Curve, auc_interval
from calibration.stats.rates import prediction_powered_rate

seeds = pytest.mark.parametrize("seed", range(6))


def scored(seed, count=80):
    rng = np.random.default_rng(seed)
    violation = rng.random(count) < 0.3
    return (1.5 * violation + rng.normal(size=count)).round(seed % 2 * 6), violation


@seeds
def test_auc_and_average_precision_follow_their_definitions(seed):
    risks, violation = scored(seed)
    curve = Curve.of(risks, violation)
    wins = [(high > low) + (high == low) / 2 for high in risks[violation] for low in risks[~violation]]
    assert curve.auc() == pytest.approx(np.mean(wins))
    precisions = [violation[risks >= risk].mean() for risk in risks[violation]]
    assert curve.average_precision() == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize(("violation", "reason"), [(True, "no_clean"), (False, "no_violations")])
def test_one_kind_of_conversation_has_no_auc(violation, reason):
    with pytest.raises(Undefined, match=reason):
        Curve.of(np.arange(4.0), np.full(4, violation)).auc()


def test_a_perfect_auc_on_a_small_sample_still_has_an_interval():
    low, high = auc_interval(1.0, 5, 20)
    assert 0.6 < low < 0.9
    assert high == 1


@seeds
def test_correlations_are_scipys(seed):
    first, second = scored(seed)[0], scored(seed)[0] + scored(seed + 2)[0]
    assert pearson(first * 1e200, second) == pytest.approx(stats.pearsonr(first, second).statistic)
    assert spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)


@pytest.mark.parametrize("correlation", [pearson, spearman, kendall])
def test_a_constant_has_no_correlation(correlation):
    with pytest.raises(Undefined, match="no_variation"):
        correlation(np.full(5, 0.1), np.arange(5.0))


@pytest.mark.parametrize("most", [30_000, 500])
def test_the_jackknife_matches_fishers_interval_on_normal_data_however_often_it_is_copied(most, monkeypatch):
    monkeypatch.setattr(clusters, "JACKKNIFE_OBSERVATIONS", most)
    rng = np.random.default_rng(0)
    first, second = np.repeat(rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 1000), 3, axis=0).T
    value, copies = pearson(first, second), np.arange(3000) // 3
    widths = [np.ptp(np.arctanh(correlation_interval(pearson, value, first, second, copies, rng))) for _ in range(20)]
    assert np.mean(widths) == pytest.approx(2 * 1.96 / np.sqrt(997), rel=0.15)


@seeds
@pytest.mark.parametrize(
    ("merit", "slow"),
    [
        (ranking.balance, lambda hit, miss, alarm, clean: hit / (hit + miss) - alarm / clean),
        (ranking.f1, lambda hit, miss, alarm, clean: 2 * hit / (2 * hit + miss + alarm)),
        (ranking.cost(3), lambda hit, miss, alarm, clean: -3 * miss - alarm),
        (ranking.precision(0.4), lambda hit, miss, alarm, clean: (hit >= 0.4 * (hit + alarm), hit, -alarm)),
    ],
)
def test_an_objective_picks_what_trying_every_threshold_picks(seed, merit, slow):
    risks, violation = scored(seed)

    def best(kept):
        bad, good = risks[kept & violation], risks[kept & ~violation]
        return max(
            sorted(risks, reverse=True), key=lambda t: slow(sum(bad >= t), sum(bad < t), sum(good >= t), len(good))
        )

    assert ranking.best_threshold(Curve.of(risks, violation), merit) == best(np.ones(80, bool))


@seeds
def test_a_fold_is_flagged_by_a_threshold_chosen_without_it(seed):
    (risks, violation), folds = scored(seed), np.arange(80) % 4
    [flagged] = ranking.cross_validated_flags(risks, violation, folds, [ranking.f1])
    for fold in range(4):
        threshold = ranking.best_threshold(Curve.of(risks[folds != fold], violation[folds != fold]), ranking.f1)
        assert list(flagged[folds == fold]) == list(risks[folds == fold] >= threshold)


@pytest.mark.parametrize(("count", "of"), [(0, 300), (3, 20), (20, 20)])
def test_exact_limits_and_fishers_test_are_scipys(count, of):
    assert rates.exact_interval(count, of) == pytest.approx(tuple(stats.binomtest(count, of).proportion_ci()))
    fisher = stats.fisher_exact([[count, of - count], [4, 46]], alternative="greater")
    assert rates.chance_of_so_many(count, of, 4, 50) == pytest.approx(fisher.pvalue)


def test_independent_values_have_a_t_interval_and_almost_no_design_effect():
    values = np.random.default_rng(0).normal(size=4000)
    assert clusters.margin_of_mean(values, np.arange(4000)) == pytest.approx(
        stats.t.ppf(0.975, 3999) * stats.sem(values)
    )
    assert clusters.design_effect(values, np.arange(4000) // 4) == pytest.approx(1, abs=0.15)


def test_logistic_weights_minimise_the_penalised_loss():
    (first, violation), second = scored(1), scored(3)[0]
    standard = stats.zscore(np.column_stack([first, second]))

    def loss(weights):
        odds = weights[0] + standard @ weights[1:]
        return np.log1p(np.exp(np.where(violation, -odds, odds))).sum() + weights[1:] @ weights[1:] / 2

    slow = optimize.minimize(loss, np.zeros(3)).x
    features = np.column_stack([first * 100, second + 7, np.full(80, 0.1)])
    weights, intercept = fit_logistic(features, violation)
    assert intercept + features @ weights == pytest.approx(slow[0] + standard @ slow[1:], abs=1e-3)
    assert weights[2] == 0


def test_the_audit_is_prediction_powered_inference_and_beats_the_ratings_alone():
    risks, violation = scored(1, count=300)
    flagged = risks + violation > 1.25
    weight = np.cov(violation, flagged)[0, 1] / np.var(flagged, ddof=1)
    rate, (low, high) = prediction_powered_rate(violation, flagged, 3500, 10_000)
    assert rate == pytest.approx(violation.mean() + weight * (0.35 - flagged.mean()))
    assert high - low < 0.8 * np.ptp(rates.exact_interval(violation.sum(), 300))


def test_the_audit_refuses_a_handful_of_violations():
    with pytest.raises(Undefined, match="too_few"):
        prediction_powered_rate(np.arange(100) < 3, np.arange(100) < 20, 200, 1000)
