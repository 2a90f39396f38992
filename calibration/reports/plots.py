"""A report's plots. Shapes carry classes and no colours, so the stylesheet makes them light or dark."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from annotate.kit.svg import LINE, Markup, box, dot, element, line, picture, round_values, text, upright_text, width_of
from annotate.kit.words import abridged, counted, percent
from calibration.reports.wording.findings import record_of
from calibration.reports.wording.numbers import Part, decimal, exact, rule, score

# The histogram of scores.
HISTOGRAM_TOP, LABELS, TICKS = 20, 20, 20
SIDES = {"violations": "violation", "clean": "clean"}
# The square that the curves are drawn on.
LEFT, TOP, SIDE = 52, 10, 220
QUARTERS = [0, 0.25, 0.5, 0.75, 1]
SHARES = [(each, percent(each)) for each in QUARTERS]
# The heat map.
STEPS = [0, 0.2, 0.4, 0.6, 0.8]
LEGEND = {"heat-0": "under 0", "heat-1": "0", "heat-2": "0.2", "heat-3": "0.4", "heat-4": "0.6", "heat-5": "0.8"}
SHADES = list(LEGEND)
MOST_WITH_NUMBERS = 14
LARGEST_CELL, LARGEST_SIDE = 44, 620
LONGEST_NAME = 14
# The small plots beside a figure.
LENGTH, MARGIN = 96, 5
PER_ROW, PITCH = 50, 9
DOTS = [f"M{x * PITCH + 4} {y * PITCH + 4}h0" for x in range(PER_ROW) for y in range(1000 // PER_ROW)]

Point = tuple[float, float]


@dataclass(frozen=True)
class HistogramLayout:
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
        return HISTOGRAM_TOP + (row + 1) * (LABELS + self.row)

    def x_of(self, threshold: float, flags_high: bool) -> float:
        """Beside the bar of that very score, on its unflagged side."""
        for index, each in enumerate(self.bins):
            low, high = each["low"], each["high"]
            if threshold < low or (threshold == low and flags_high):
                return index * self.slot
            if threshold < high:
                return (index + (threshold / 2 - low / 2) / (high / 2 - low / 2)) * self.slot
        return self.width


def scores_plot(bins: Sequence[Part], fitted: Part, width: int = 340, row: int = 44) -> Markup:
    """Each row has a scale of its own, or rare violations would not show."""
    layout, flags_high = HistogramLayout(bins, width, row), fitted["flag_when"] == ">="
    x = layout.x_of(fitted["threshold"], flags_high)
    label = f"flags {rule(fitted)}"
    half = min(width, width_of(label, "strong")) / 2
    left, right = (x, width) if flags_high else (0, x)
    shapes = [
        box(left, HISTOGRAM_TOP, right - left, layout.bottom - HISTOGRAM_TOP, "flagged"),
        *_bars(layout),
        *(line(x, layout.floor(each) - row, x, layout.floor(each), "threshold") for each in (0, 1)),
        text(min(max(x, half), width - half), HISTOGRAM_TOP - 7, label, css="strong"),
        *_counts(layout, fitted, flags_high),
        *_ticks(layout),
    ]
    return picture(width, layout.bottom + TICKS, f"Flagging at {rule(fitted)} {record_of(fitted)}.", shapes)


def _bars(layout: HistogramLayout) -> Iterator[Markup]:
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


def _counts(layout: HistogramLayout, fitted: Part, flags_high: bool) -> Iterator[Markup]:
    caught, alarms = fitted["caught"], fitted["false_alarms"]
    rows = [
        (f"{fitted['violations'] - caught:,} missed", f"{counted(caught, 'violation')} caught"),
        (f"{fitted['clean'] - alarms:,} passed", counted(alarms, "false alarm")),
    ]
    for row, (pair, css) in enumerate(zip(rows, SIDES.values(), strict=True)):
        left, right = pair if flags_high else pair[::-1]
        y = layout.floor(row) - layout.row - 5
        yield text(4, y, left, "start", css)
        yield text(layout.width - 4, y, right, "end", css)


def _ticks(layout: HistogramLayout) -> Iterator[Markup]:
    if layout.discrete:
        ticks = [((index + 0.5) * layout.slot, score(each["low"])) for index, each in enumerate(layout.bins)]
    else:
        values = round_values(layout.bins[0]["low"], layout.bins[-1]["high"])
        ticks = [(layout.x_of(value, flags_high=True), score(value)) for value in values]
    return (text(x, layout.bottom + 15, label) for x, label in ticks)


def roc_plot(metric: Part, people: Part | None) -> Markup:
    points = [(each["false_alarm_rate"], each["recall"]) for each in metric["curve"]]
    chosen = (metric["false_alarm_rate"]["value"], metric["recall"]["value"])
    shapes = [line(*_at(0, 0), *_at(1, 1), "chance"), _path([(0, 0), *points]), _chosen(chosen)]
    if people and None not in (point := (people["false_alarm_rate"]["value"], people["recall"]["value"])):
        shapes.append(dot(*_at(*point), "people", "One rater against the others", 5))
    return _square("ROC curve", "Clean conversations flagged", "Violations caught", SHARES, shapes)


def precision_plot(metric: Part) -> Markup:
    points = [(each["recall"], each["precision"]) for each in metric["curve"]]
    rate = metric["violations"] / (metric["violations"] + metric["clean"])
    chosen = (metric["recall"]["value"], metric["caught"] / max(metric["caught"] + metric["false_alarms"], 1))
    shapes = [line(*_at(0, rate), *_at(1, rate), "chance"), _path(points), _chosen(chosen)]
    return _square("Precision-recall curve", "Violations caught", "Flags that are right", SHARES, shapes)


def reliability_plot(metric: Part) -> Markup:
    bands = metric["reliability"]
    low, high = bands[0]["score"], bands[-1]["score"]

    def across(value: float) -> float:
        return 0.05 + 0.9 * (value / 2 - low / 2) / (high / 2 - low / 2) if high > low else 0.5

    shapes = [_path([(across(band["score"]), band["violation_rate"]["value"]) for band in bands])]
    for band in bands:
        x, rate = across(band["score"]), band["violation_rate"]
        hint = f"Around {score(band['score'])}: {rate['count']:,} of {rate['of']:,} are violations"
        shapes.append(line(*_at(x, rate["interval"][0]), *_at(x, rate["interval"][1]), "interval"))
        shapes.append(dot(*_at(x, rate["value"]), "point", hint, 3.5))
    ticks = [(across(value), score(value)) for value in round_values(low, high)]
    return _square("Reliability curve", "Score", "Share that are violations", ticks, shapes)


def _square(title: str, across: str, up: str, ticks: Sequence[tuple[float, str]], shapes: Iterable[str]) -> Markup:
    description = f"{title}: {up.lower()} against {across.lower()}."
    titles = [text(LEFT + SIDE / 2, TOP + SIDE + 34, across), upright_text(11, TOP + SIDE / 2, up)]
    return picture(LEFT + SIDE + 20, TOP + SIDE + 40, description, [*_grid(ticks), *titles, *shapes])


def _grid(ticks: Sequence[tuple[float, str]]) -> Iterator[Markup]:
    for share, label in SHARES:
        yield line(*_at(0, share), *_at(1, share), "grid" if share else "axis")
        yield text(LEFT - 6, _at(0, share)[1] + 4, label, "end")
    for share, label in ticks:
        yield line(*_at(share, 0), *_at(share, 1), "grid")
        yield text(_at(share, 0)[0], TOP + SIDE + 16, label)


def _at(x: float, y: float) -> Point:
    return LEFT + x * SIDE, TOP + (1 - y) * SIDE


def _path(points: Sequence[Point]) -> Markup:
    return element("polyline", css="curve", points=" ".join("{:.1f},{:.1f}".format(*_at(*each)) for each in points))


def _chosen(point: Point) -> Markup:
    return dot(*_at(*point), "chosen", "The threshold", 5)


def heat_map(found: Part) -> Markup:
    """Kappa for every pair of raters. With a large panel the cells shrink, and the pattern is what is read."""
    names = abridged(found["raters"], LONGEST_NAME)
    cell = max(min(LARGEST_CELL, LARGEST_SIDE // len(names)), 2)
    margin, side = 8 + max(map(width_of, names)), cell * len(names)
    dense = len(names) > MOST_WITH_NUMBERS
    cells = _runs(found["kappa"], cell) if dense else _numbered_cells(found, cell)
    shapes = [element("g", *cells, transform=f"translate({margin} {margin})")]
    for index in range(0, len(names), math.ceil(LINE / cell)):
        middle = margin + (index + 0.5) * cell + 4
        shapes += [
            text(margin - 6, middle, names[index], "end"),
            upright_text(middle, margin - 6, names[index], "start"),
        ]
    shapes += _legend(margin + side + 12)
    description = f"Cohen's kappa for each pair of {len(names)} raters. The table of pairs has the figures."
    return picture(margin + side, margin + side, description, shapes, "dense" if dense else "")


def _shade(kappa: float | None) -> str:
    return "heat-none" if kappa is None else SHADES[bisect_right(STEPS, kappa)]


def _numbered_cells(found: Part, cell: int) -> Iterator[Markup]:
    names = found["raters"]
    for row, values in enumerate(found["kappa"]):
        for column, value in enumerate(values):
            kappa = None if row == column else value
            hint = "" if kappa is None else f"{names[row]} and {names[column]}: {decimal(kappa)}"
            yield box(column * cell + 1, row * cell + 1, cell - 2, cell - 2, _shade(kappa), hint)
            if kappa is not None:
                yield text((column + 0.5) * cell, (row + 0.5) * cell + 4, decimal(kappa), css=f"on-{_shade(kappa)}")


def _runs(kappas: Sequence[Sequence[float | None]], cell: int) -> Iterator[Markup]:
    """One path for each shade: 15,000 rectangles would make the page heavy."""
    paths = defaultdict(list)
    for row, values in enumerate(kappas):
        x = 0
        for shade, run in groupby(_shade(None if row == column else value) for column, value in enumerate(values)):
            width = cell * len(list(run))
            paths[shade].append(f"M{x} {row * cell}h{width}v{cell}h-{width}z")
            x += width
    return (element("path", css=shade, d="".join(path), shape_rendering="crispEdges") for shade, path in paths.items())


def _legend(top: float) -> Iterator[Markup]:
    entries = [*reversed(LEGEND.items()), ("heat-none", "no figure")]
    for place, (shade, label) in enumerate(entries):
        x, y = place % 3 * 96, top + place // 3 * 20
        yield box(x, y, 16, 16, shade)
        yield text(x + 22, y + 12, f"from {label}" if label[0].isdigit() else label, "start")


def interval_bar(estimate: Part, low: float, high: float, mark: float | None) -> Markup:
    """It repeats the figure beside it, so a screen reader skips it."""

    def x(number: float) -> float:
        return MARGIN + LENGTH * min(max((number - low) / (high - low), 0), 1)

    shapes = [line(x(low), 7, x(high), 7, "grid")]
    if mark is not None:
        shapes.append(line(x(mark), 0, x(mark), 14, "axis"))
    if interval := estimate["interval"]:
        shapes.append(line(x(interval[0]), 7, x(interval[1]), 7, "interval"))
    shapes.append(dot(x(estimate["value"]), 7, "point", radius=3.5))
    return element("svg", *shapes, css="plot inline", width=LENGTH + 2 * MARGIN, height=14, aria_hidden="true")


def thousand_dots(caught: float, false_alarms: float, missed: float) -> Markup:
    counts = {"missed": round(missed), "caught": round(caught), "needless": round(false_alarms), "passed": 1000}
    shapes, start = [], 0
    for css, count in counts.items():
        shapes.append(element("path", css=f"dots {css}", d="".join(DOTS[start : start + count])))
        start += count
    return picture(
        PER_ROW * PITCH, 1000 // PER_ROW * PITCH, "A dot for each of 1,000 conversations, counted below.", shapes
    )
