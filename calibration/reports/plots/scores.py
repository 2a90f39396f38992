"""The scores of violating and of clean conversations, around a threshold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from calibration.reports.plots.svg import Markup, box, line, picture, round_values, text
from calibration.reports.wording.findings import record_of
from calibration.reports.wording.numbers import Part, counted, exact, rule, score

TOP, LABELS, TICKS = 20, 20, 20
WIDTH_OF_A_DIGIT = 8
SIDES = {"violations": "violation", "clean": "clean"}


@dataclass(frozen=True)
class Layout:
    bins: Sequence[Part]
    width: int
    row: int  # The height of the tallest bar.

    @property
    def slot(self) -> float:
        return self.width / len(self.bins)

    @property
    def bottom(self) -> int:
        return self.floor(1)

    @property
    def discrete(self) -> bool:
        return all(each["low"] == each["high"] for each in self.bins)

    def floor(self, row: int) -> int:
        return TOP + (row + 1) * (LABELS + self.row)

    def x_of(self, threshold: float, flags_high: bool) -> float:
        """Beside the bar of that very score, on its unflagged side."""
        for index, each in enumerate(self.bins):
            low, high = each["low"], each["high"]
            if threshold < low or (threshold == low and flags_high):
                return index * self.slot
            if threshold < high:
                return (index + (threshold / 2 - low / 2) / (high / 2 - low / 2)) * self.slot
        return self.width


def scores_plot(bins: Sequence[Part], fitted: Part, width: int = 420, row: int = 44) -> Markup:
    """Each row has a scale of its own, or rare violations would not show."""
    layout, flags_high = Layout(bins, width, row), fitted["flag_when"] == ">="
    x = layout.x_of(fitted["threshold"], flags_high)
    label = f"flags {rule(fitted)}"
    half = max(80, min(width / 2, len(label) * WIDTH_OF_A_DIGIT / 2))
    shapes = [
        box(x if flags_high else 0, TOP, width - x if flags_high else x, layout.bottom - TOP, "flagged"),
        *_bars(layout),
        *(line(x, layout.floor(each) - row, x, layout.floor(each), "threshold") for each in (0, 1)),
        text(min(max(x, half), width - half), TOP - 7, label, css="strong"),
        *_counts(layout, fitted, flags_high),
        *_ticks(layout),
    ]
    return picture(width, layout.bottom + TICKS, f"Flagging at {rule(fitted)} {record_of(fitted)}.", shapes)


def _bars(layout: Layout) -> Iterator[Markup]:
    gap = min(layout.slot * 0.18, 24) if layout.discrete else 1
    for row, (side, css) in enumerate(SIDES.items()):
        floor, tallest = layout.floor(row), max(each[side] for each in layout.bins)
        for index, each in enumerate(layout.bins):
            if each[side]:
                height = max(layout.row * each[side] / tallest, 1.5)
                scores = " to ".join(dict.fromkeys([exact(each["low"]), exact(each["high"])]))
                hint = f"{scores}: {counted(each[side], 'violation' if row == 0 else 'clean conversation')}"
                yield box(index * layout.slot + gap, floor - height, layout.slot - 2 * gap, height, css, hint)
        yield line(0, floor, layout.width, floor, "axis")


def _counts(layout: Layout, fitted: Part, flags_high: bool) -> Iterator[Markup]:
    caught, alarms = fitted["caught"], fitted["false_alarms"]
    rows = [
        (f"{fitted['violations'] - caught:,} missed", f"{counted(caught, 'violation')} caught"),
        (f"{fitted['clean'] - alarms:,} clean, passed", counted(alarms, "false alarm")),
    ]
    for row, (pair, css) in enumerate(zip(rows, SIDES.values(), strict=True)):
        left, right = pair if flags_high else pair[::-1]
        y = layout.floor(row) - layout.row - 5
        yield text(4, y, left, "start", css)
        yield text(layout.width - 4, y, right, "end", css)


def _ticks(layout: Layout) -> Iterator[Markup]:
    if layout.discrete:
        labels = [exact(each["low"]) for each in layout.bins]
        every = math.ceil(WIDTH_OF_A_DIGIT * (max(map(len, labels)) + 1) / layout.slot)
        ticks = [((index + 0.5) * layout.slot, labels[index]) for index in range(0, len(labels), every)]
    else:
        values = round_values(layout.bins[0]["low"], layout.bins[-1]["high"])
        ticks = [(layout.x_of(value, flags_high=True), score(value)) for value in values]
    return (text(x, layout.bottom + 15, label) for x, label in ticks)
