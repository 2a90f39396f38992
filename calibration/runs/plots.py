"""Where the marks of a run's plots go. Templates draw them as SVG."""

import math
from dataclasses import dataclass

from calibration.runs.results import Behaviour

LEFT, RIGHT, TOP, BOTTOM = 44, 308, 12, 88
MOST_LABELS = 12
LEAST_RANGE = 0.2  # So that one slip in a hundred does not look like a mountain.


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    reply: int
    mean: float
    first_failures: int
    labelled: bool


@dataclass(frozen=True)
class TurnPlot:
    metric: str
    points: list[Point]
    lowest: str
    highest: str

    @property
    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)


def turn_plots(behaviour: Behaviour) -> list[TurnPlot]:
    return [_plot(metric, means, behaviour) for metric, means in behaviour.means_by_reply.items()]


def _plot(metric: str, means: dict[int, float], behaviour: Behaviour) -> TurnPlot:
    lowest, highest = min(0, math.floor(min(means.values()))), _round_up(max(LEAST_RANGE, *means.values()))
    replies = max(means)
    every = math.ceil(replies / MOST_LABELS)
    points = [
        Point(
            x=round(LEFT + (RIGHT - LEFT) * (reply - 0.5) / replies, 1),
            y=round(BOTTOM - (BOTTOM - TOP) * (mean - lowest) / (highest - lowest), 1),
            reply=reply,
            mean=mean,
            first_failures=behaviour.first_failures[reply],
            labelled=(reply - 1) % every == 0,
        )
        for reply, mean in means.items()
    ]
    return TurnPlot(metric, points, f"{lowest:g}", f"{highest:g}")


def _round_up(value: float) -> float:
    power = 10 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value)


def whisker(difference: float, interval: tuple[float, float], widest: float) -> dict[str, float]:
    """A difference with its interval, as percentages of a plot's width. No change is at 50."""
    marks = {"low": interval[0], "middle": difference, "high": interval[1]}
    return {name: round(50 + 46 * value / widest, 1) for name, value in marks.items()}
