from dataclasses import replace

import numpy as np
import pytest

from calibration.analysis.looks import Looks
from calibration.analysis.splitting import choose_for_learning, violations_needed
from calibration.analysis.study import Study
from harness.studies import metric, rubric, settled_study

POSITION = np.arange(400)
LOTS = np.random.default_rng(0).integers(10**18, size=400)


def after_a_report(violations, missed, **settings):
    """On a judge that gives `missed` of the violations the score of every clean conversation."""
    violation = violations > POSITION
    evidence = settled_study(violation, [metric("judge", (violation & (missed <= POSITION)) * 1.0)])
    earlier = {"harm": [Looks(Study(evidence, "harm")).now]}
    return Study(replace(evidence, earlier=earlier, rubric=rubric(min_alpha=None, **settings)), "harm")


@pytest.mark.parametrize(("violations", "taken"), [(12, 4), (38, 10), (43, 7), (60, 17), (120, 40)])
def test_learning_takes_up_to_a_third_and_leaves_enough_to_certify_if_it_can(violations, taken):
    study = Study(settled_study(violations > POSITION, []), "harm")
    learning = choose_for_learning(study, LOTS, POSITION < 0, needed=36)
    assert study.violations_in(learning) == taken
    assert (choose_for_learning(study, LOTS, learning, needed=36) == learning).all()


@pytest.mark.parametrize(("missed", "needed"), [(19, 77), (20, 36)])
def test_a_report_on_a_hopeless_judge_costs_the_next_one_nothing(missed, needed):
    assert violations_needed(after_a_report(89, missed)) == needed


def test_allowing_more_false_alarms_makes_a_hopeless_look_count():
    assert violations_needed(after_a_report(89, 40, max_false_alarms=1)) > 70


def test_a_report_that_was_stored_before_looks_could_be_hopeless_is_judged_by_the_same_ratings_now():
    evidence = after_a_report(89, 40).evidence
    earlier = {"harm": [Looks(Study(replace(evidence, earlier={}, rules=2), "harm")).now]}
    assert violations_needed(Study(replace(evidence, earlier=earlier), "harm")) == 36
