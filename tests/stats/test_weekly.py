import pytest

from calibration.stats.weekly import Calibration, Count, findings

STEADY = [64, 71, 66, 59, 73, 68, 62, 70]
CALIBRATION = Calibration(caught=31, violations=34, false_alarms=83, clean=1666)


def risen(flags, size=1000, calibration=CALIBRATION, **last):
    weeks = [Count(each, size) for each in flags[:-1]] + [Count(flags[-1], size, **last)]
    return [number for number, found in enumerate(findings(weeks, calibration)) if found.has_risen]


def test_a_tripled_rate_is_caught_in_its_second_week_and_a_larger_rise_in_its_first():
    assert (risen([*STEADY, 67]), risen([*STEADY, 99, 101]), risen([*STEADY, 130])) == ([], [9], [8])


def test_a_regression_never_becomes_the_usual_level_and_its_end_is_no_rise():
    assert risen([*STEADY, *[130] * 30, 70, 66]) == list(range(8, 38))


def test_a_small_rise_that_lasts_adds_up():
    assert risen([*STEADY * 2, *[88] * 8])


@pytest.mark.parametrize("flags", [[6700] * 8 + [7500] * 4, [6000, 8000, 5500, 7800, 6100, 8200, 5800, 8600]])
def test_at_large_volumes_neither_a_trivial_change_nor_the_usual_wobble_is_a_rise(flags):
    assert risen(flags, 100_000) == []


def test_with_no_history_a_week_is_held_against_the_calibration_and_with_neither_against_nothing():
    assert (risen([150]), risen([150], calibration=None), risen([67, 70, 150], calibration=None)) == ([0], [], [2])


def test_a_first_week_that_was_rich_in_violations_hides_no_later_rise():
    assert risen([400, 66, 70, 64, 140], calibration=Calibration(72, 80, 6, 120)) == [4]


def test_a_week_of_an_outage_hides_no_later_rise():
    assert risen([*STEADY[:4], 15, *STEADY[4:], 99, 101]) == [10]


def test_a_tripled_rate_stands_out_under_many_false_alarms_once_there_are_enough_conversations():
    assert risen([21_400] * 8 + [24_200], 100_000, Calibration(31, 34, 333, 1666)) == [8]


def test_a_calibration_that_was_rich_in_violations_is_not_called_usual():
    assert [each.usual for each in findings([Count(67, 1000)] * 2, Calibration(72, 80, 6, 120))] == [None, 0.067]


def test_where_few_flags_are_due_several_weeks_with_none_are_silence():
    found = findings([Count(flags, 200, 2) for flags in [3, 3, 4, 3, 0, 0, 0, 0, 0, 3]])
    assert [number for number, each in enumerate(found) if each.is_silent] == [7, 8]


def test_a_week_that_is_under_way_needs_more_to_show_a_rise():
    assert (risen([*STEADY, 90, 94]), risen([*STEADY, 90, 94], is_finished=False)) == ([9], [])


def test_the_first_flags_after_a_bad_week_are_no_new_rise():
    weeks = [Count(each, 1000) for each in [*STEADY, 200]]
    assert not list(findings([*weeks, Count(2, 3, is_finished=False)], CALIBRATION))[-1].has_risen
    assert list(findings([*weeks, Count(20, 100, is_finished=False)], CALIBRATION))[-1].has_risen


def test_silence_is_no_flag_or_one_score_where_many_were_due_and_its_end_is_no_rise():
    usual = [Count(each, 1000, 500) for each in STEADY]
    later = [Count(0, 20, 20), Count(0, 1000, 400), Count(50, 50, 1), Count(67, 1000, 500)]
    found = list(findings(usual + later, CALIBRATION))[8:]
    assert [each.is_silent for each in found] == [False, True, True, False]
    assert not any(each.has_risen for each in found)


def test_a_verdict_that_never_flagged_is_not_silent():
    assert not any(each.is_silent for each in findings([Count(0, 1000, 1)] * 5, Calibration(40, 40, 0, 360)))
