import math
import re

import pytest

from annotate.kit.svg import picture, text, upright_text
from annotate.kit.words import abridged, at_least, at_most, percent, percent_range, points


def test_a_share_has_at_most_one_decimal_and_only_none_and_all_are_0_and_100():
    shares = [0, 1e-9, 0.0004, 0.024, 0.097, 0.104, 0.996, 0.99988, 1]
    shown = ["0%", "under 0.1%", "under 0.1%", "2.4%", "9.7%", "10%", "99.6%", "over 99.9%", "100%"]
    assert list(map(percent, shares)) == shown
    assert [points(each) for each in (0, 0.004, -0.004, 0.25)] == ["0", "+0.4", "−0.4", "+25"]


def test_a_bound_is_rounded_towards_the_weaker_claim():
    assert [at_least(0.8999), at_least(0.29), at_least(0.99988)] == ["89%", "29%", "99.9%"]
    assert [at_most(0.0501), at_most(0.07), at_most(1e-6)] == ["5.1%", "7%", "0.1%"]
    assert percent_range([0.00041, 0.99959]) == "under 0.1% to over 99.9%"


@pytest.mark.parametrize(
    ("share", "limit", "shown"),
    [
        (0.104, 0.1, "just over 10%"),
        (0.123, 0.122, "just over 12.2%"),
        (0.0499, 0.05, "just under 5%"),
        (0.1, 0.1, "10%"),
    ],
)
def test_rounding_never_carries_a_share_to_or_past_its_limit(share, limit, shown):
    assert percent(share, beside=limit) == shown


def test_short_names_keep_what_tells_them_apart():
    ends = [f"clinician-of-the-north-{n}" for n in (17, 18)]
    middles = [f"clinician-{ward}-of-the-northern-hospital" for ward in "ab"]
    twice = [f"night-team-{a}-of-the-hospital-{b}-in-the-far-north" for a in "12" for b in "12"]
    short = abridged(["ana", *ends, *middles, *twice], 14)
    assert short[:5] == ["ana", "clin…-north-17", "clin…-north-18", "clin…an-a-of-…", "clin…an-b-of-…"]
    assert len(set(short)) == 9


def test_a_picture_keeps_the_earlier_of_two_labels_that_meet_and_holds_those_past_its_edge():
    labels = [
        text(50, 20, "first"),
        text(60, 25, "second"),
        upright_text(50, 30, "third"),
        text(100, 60, "a long last"),
    ]
    drawn = picture(100, 100, "", labels)
    assert re.findall(r">([^<]+)</text>", drawn) == ["first", "a long last"]
    assert math.floor(float(re.search(r'viewBox="0 0 (\S+)', drawn)[1])) > 130
