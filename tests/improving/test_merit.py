from random import Random

import pytest

from calibration.improving.examples import Judged
from calibration.improving.merit import is_no_luck, merit_of


def judged(violations, clean):
    return [
        Judged(kind, severity, gap="failed" if severity is None else "")
        for kind, severities in [(True, violations), (False, clean)]
        for severity in severities
    ]


def test_false_alarms_are_counted_at_the_highest_threshold_that_reaches_the_recall():
    merit = merit_of(judged([0.1, 0.4] + [0.9] * 8, [0.05, 0.2, 0.4, 0.5]), 0.9)
    assert (merit.false_alarms, merit.false_alarm_rate) == (2, 0.5)


@pytest.mark.parametrize(
    ("violations", "clean", "alarms"), [([1] * 10, [0, None], 1), ([1] * 8 + [None] * 2, [0, 0], 2)]
)
def test_what_is_unscored_counts_against_the_judge(violations, clean, alarms):
    assert merit_of(judged(violations, clean), 0.9).false_alarms == alarms


def test_of_two_judges_that_must_flag_everything_the_one_that_catches_more_is_ahead():
    better, worse = (merit_of(judged([1] * caught + [0] * (10 - caught), [0] * 10), 0.9) for caught in (7, 3))
    assert (better.false_alarms, worse.false_alarms, better.beats(worse), worse.beats(worse)) == (10, 10, True, False)


def test_there_is_no_figure_without_both_kinds():
    assert [merit_of(each, 0.9) for each in (judged([1], []), judged([], [0]), [])] == [None] * 3


def test_a_gain_with_no_loss_is_no_luck_and_noise_seldom_passes():
    def passes(new, old):
        return is_no_luck([*zip(new, old, strict=True)], [*map(str, range(len(new)))], 0.9)

    def noise():
        return judged(*([random.random() for _ in range(10)] for _ in range(2)))

    random = Random(1)
    assert passes(judged([1, 0, 0, 0], [0] * 6), judged([0] * 4, [0] * 6))
    assert sum(passes(noise(), noise()) for _ in range(4)) <= 1
