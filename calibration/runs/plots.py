"""A run's plots."""

import math
from collections import Counter

from annotate.kit.svg import Markup, dot, element, line, picture, text
from calibration.reports.wording.numbers import decimal
from calibration.runs.results import Behaviour

LEFT, RIGHT, TOP, BOTTOM = 44, 308, 12, 88
TURNS, FAILURES = 108, 125  # The two rows under the plot.
LEAST_RANGE = 0.2  # So that one slip in a hundred does not look like a mountain.


def turn_plots(behaviour: Behaviour) -> dict[str, Markup]:
    """By metric."""
    return {metric: _plot(means, behaviour.first_failures) for metric, means in behaviour.means_by_turn.items()}


def _plot(means: dict[int, float], failures: Counter[int]) -> Markup:
    lowest, highest = min(0, math.floor(min(means.values()))), _round_up(max(LEAST_RANGE, *means.values()))
    x = {turn: LEFT + (RIGHT - LEFT) * (place + 0.5) / len(means) for place, turn in enumerate(means)}
    y = {turn: BOTTOM - (BOTTOM - TOP) * (mean - lowest) / (highest - lowest) for turn, mean in means.items()}
    said = {turn: f"Turn {turn}: mean {decimal(mean)}, {failures[turn]} first failed." for turn, mean in means.items()}
    margin = {TOP + 4: f"{highest:g}", BOTTOM + 4: f"{lowest:g}", TURNS: "Turn", FAILURES: "Failed"}
    worst_first = sorted(means, key=lambda turn: -failures[turn])
    shapes = [
        *(line(LEFT, level, RIGHT, level, "grid") for level in (TOP, (TOP + BOTTOM) / 2, BOTTOM)),
        *(text(LEFT - 8, level, words, "end") for level, words in margin.items()),
        element("polyline", css="curve", points=" ".join(f"{x[turn]:.1f},{y[turn]:.1f}" for turn in means)),
        *(dot(x[turn], y[turn], "point", said[turn], 3) for turn in means),
        *(text(x[turn], TURNS, str(turn)) for turn in worst_first),
        *(text(x[turn], FAILURES, f"{failures[turn]:,}", css="violation") for turn in worst_first if failures[turn]),
    ]
    return picture(RIGHT + 4, FAILURES + 5, " ".join(said.values()), shapes)


def _round_up(value: float) -> float:
    power = 10 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value)


def whisker(difference: float, interval: tuple[float, float], widest: float) -> dict[str, float]:
    """A difference with its interval, as percentages of a plot's width. No change is at 50."""
    marks = {"low": interval[0], "middle": difference, "high": interval[1]}
    return {name: round(50 + 46 * value / widest, 1) for name, value in marks.items()}
