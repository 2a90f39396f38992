from dataclasses import replace

import numpy as np
import pytest

from calibration.analysis.certificate import certificate
from calibration.analysis.looks import Looks
from calibration.analysis.splitting import choose_for_learning, violations_needed
from calibration.analysis.study import Study
from harness.studies import all_random, metric, rubric, settled_study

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


@pytest.mark.parametrize(
    ("missed_before", "missed_now", "reasons"),
    [(0, 0, []), (0, 10, ["too_many_false_alarms", "hard_left_out"]), (10, 0, ["hard_left_out"])],
)
def test_picking_the_hard_violations_to_learn_from_leaves_no_easy_certificate(missed_before, missed_now, reasons):
    violation, picked = POSITION < 60, POSITION < 10
    first = metric("judge", (violation & (missed_before <= POSITION)) * 1.0, fingerprint="1")
    known = {"learned": {"harm": picked}, "seen": {"harm": picked}, "fingerprint": "2", "first_tried": 1}
    second = metric("judge", (violation & (missed_now <= POSITION)) * 1.0, **known)
    looks = Looks(Study(settled_study(violation, [first, second], replace(all_random(400), targeted=picked)), "harm"))
    found = certificate(looks.scorings[1].table, looks.scorings[1].terms(looks.promise(1), None))
    assert (found["violations"], found["reasons"]) == (50, reasons)


def test_allowing_more_false_alarms_makes_a_hopeless_look_count():
    assert violations_needed(after_a_report(89, 40, max_false_alarms=1)) > 70


def test_a_report_that_was_stored_before_looks_could_be_hopeless_is_judged_by_the_same_ratings_now():
    evidence = after_a_report(89, 40).evidence
    earlier = {"harm": [Looks(Study(replace(evidence, earlier={}, rules=2), "harm")).now]}
    assert violations_needed(Study(replace(evidence, earlier=earlier), "harm")) == 36
