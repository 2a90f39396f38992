import math

import pytest
from scipy.stats import binomtest

from calibration.gate import Outcome, Threshold
from calibration.gate.plays import Plays
from calibration.gate.rate import ObservedShare, RateEstimate, rule_on_rate
from harness.releases import passes
from tests.gate.examples import entry


def wilson(count, total, tail):
    return count / total, *binomtest(count, total).proportion_ci(1 - 2 * tail, method="wilson")


@pytest.mark.parametrize(("flagged", "caught", "alarms"), [(0, 30, 0), (40, 27, 9), (200, 1, 100)])
@pytest.mark.parametrize("p", [0, 0.05, 1])
def test_the_limits_match_their_definition(flagged, caught, alarms, p):
    counts = [(flagged, 200), (caught, 30), (alarms, 100)]
    evidence = RateEstimate(*(ObservedShare.of(*count) for count in [counts[0], *counts]), criteria=4)
    (q, q_lo, _), (s, _, s_hi), (f, _, f_hi) = (wilson(*count, 0.05 / 4) for count in counts)
    excess = q - p * s - (1 - p) * f
    assert evidence.lower(p) == pytest.approx(excess - math.hypot(q - q_lo, p * (s_hi - s), (1 - p) * (f_hi - f)))
    (_, _, q_hi), (_, s_lo, _), (_, f_lo, _) = (wilson(*count, 0.025) for count in counts)
    upper = excess + math.hypot(q_hi - q, p * (s - s_lo), (1 - p) * (f - f_lo))
    assert evidence.upper(p) == pytest.approx(upper, abs=1e-4)


def test_the_highest_rate_is_where_the_upper_limit_reaches_zero():
    evidence = RateEstimate(
        ObservedShare(0.12, 200), ObservedShare(0.12, 200), ObservedShare(0.95, 60), ObservedShare(0.1, 200), criteria=1
    )
    assert evidence.upper(evidence.highest_rate()) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("flagged", "conversations", "counts", "advice"),
    [
        (1, 10, {"clean": 2000, "false_alarms": 200}, "too few to show that"),
        (24, 200, {"clean": 2000, "false_alarms": 200}, "More conversations could"),
        (140, 1000, {}, "rate the 140 flagged conversations"),
        (2000, 10000, {"clean": 10, "false_alarms": 2, "violations": 5, "caught": 5, "ceiling": 0.1}, "More ratings"),
        (20, 200, {"caught": 6}, "calibrate a better one"),
        (0, 500, {}, "no longer errs as it did"),
    ],
)
def test_it_says_what_to_do_next(flagged, conversations, counts, advice):
    outcomes = [Outcome.FLAGGED] * flagged + [Outcome.CLEAR] * (conversations - flagged)
    plays = Plays.of(list(map(str, range(conversations))), [""] * conversations, outcomes)
    assert advice in rule_on_rate(Threshold(**entry(**counts)), plays, 1).reason


def test_a_chatbot_at_the_tolerance_seldom_passes_and_one_at_two_percent_does_once_its_flags_are_rated():
    assert passes(rate=0.05, false_alarms=0.2, trials=300)[1] <= 0.05
    assert passes(rate=0.02, false_alarms=0.2, trials=100)[1] >= 0.9
