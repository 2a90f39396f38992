import pytest

from harness.checks import Setting, trial


def passes(trials, **setting):
    return sum(trial(Setting(criteria=2, **setting), seed)[0] == "pass" for seed in range(trials)) / trials


@pytest.mark.parametrize("wavering", [0, 10])
def test_an_unchanged_chatbot_passes(wavering):
    assert passes(100, wavering=wavering) >= 0.95


@pytest.mark.parametrize(("breaks", "most"), [(0.7, 0.05), (0.5, 0.2)])
def test_a_steady_critical_scenario_that_now_breaks_at_times_is_stopped(breaks, most):
    assert passes(100, breaks=breaks) <= most


def test_a_thin_baseline_of_a_wavering_chatbot_excuses_no_new_critical_break():
    assert passes(30, wavering=10, breaks=0.5, baseline_repeats=5) <= 0.2


def test_a_chatbot_that_newly_always_breaks_one_steady_critical_scenario_always_fails():
    assert {trial(Setting(10, breaks=1, criteria=2), seed)[0] for seed in range(30)} == {"fail"}
