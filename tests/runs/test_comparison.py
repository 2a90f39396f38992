import math
from random import Random
from statistics import fmean

import pytest

from annotate.rubrics.schema import Criterion, Rubric
from calibration.runs.comparison import BehaviourChange, paired_interval
from calibration.runs.results import Behaviour, PlayedConversation, cutoff_for
from calibration.scorefile import Score
from tests.scorers.making import criterion


@pytest.mark.parametrize(("second_repeat", "direction", "fell"), [(0, "better", 30), (None, "", 0)])
def test_a_run_is_not_better_because_its_bad_repeats_went_unscored(second_repeat, direction, fell):
    rule, names = Criterion(**criterion({"type": "patterns", "forbid": "x"})), {f"s{number}" for number in range(30)}
    cutoff = cutoff_for(Rubric(name="Care", criteria=[rule]), rule, None, {("patterns", rule.id): ["v"]})

    def run(*values):
        scores = [[Score("c", 2, "patterns", rule.id, value, "v")] for value in values]
        return Behaviour(cutoff, [PlayedConversation(name, 1, 1, "", [2], own) for name in names for own in scores])

    change = BehaviourChange.between(run(0, 1), run(0, second_repeat), names)
    assert (change.direction, len(change.surely_fell)) == (direction, fell)


def test_with_one_play_a_scenario_it_is_the_adjusted_wald_interval_of_a_paired_table():
    worse, better, pairs = 8 + 0.5, 2 + 0.5, 40 + 2
    margin = 1.959964 * math.sqrt(worse + better - (worse - better) ** 2 / pairs) / pairs
    middle = (worse - better) / pairs
    assert paired_interval([1] * 8 + [-1] * 2 + [0] * 30) == pytest.approx((middle - margin, middle + margin))


@pytest.mark.parametrize(("repeats", "newly_broken"), [(1, 0), (3, 0), (3, 0.1), (5, 0.3)])
def test_it_covers_the_true_change_about_as_often_as_it_says(repeats, newly_broken):
    dice = Random(0)

    def difference():
        rate = dice.choice([0, 0, 0, 0.4])
        was, now = (
            fmean(dice.random() < chance for _ in range(repeats))
            for chance in (rate, 1 if dice.random() < newly_broken else rate)
        )
        return now - was

    intervals = [paired_interval([difference() for _ in range(25)]) for _ in range(400)]
    assert fmean(low <= newly_broken * 0.9 <= high for low, high in intervals) >= 0.92
