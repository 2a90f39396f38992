"""One criterion's weeks: the flagged share, and the reviewed rate against the tolerance."""

from collections.abc import Callable, Sequence
from datetime import date

from annotate.kit import svg
from annotate.kit.words import percent, percent_range, setting
from calibration.monitoring.access import WEEK
from calibration.monitoring.models import Week
from calibration.monitoring.summary import NEW_JUDGE, Summary, day

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 360, 170, 42, 20, 146
WEEKS_SHOWN = 26


def share_plot(summary: Summary) -> svg.Markup | None:
    weeks = _shown(summary)
    if not (shares := [(week, week.share) for week in weeks if week.share is not None]):
        return None
    x, y, frame = _frame(weeks, max(share for _, share in shares))
    marks, bars, width = [], [], min(18, 0.7 * (x(weeks[0].start + WEEK) - x(weeks[0].start)))
    for start, change in reversed(summary.changes.items()):
        if weeks[0].start <= start <= weeks[-1].start:
            at, what = x(start) - width / 1.4, "judge" if change.startswith(NEW_JUDGE) else "chatbot"
            marks += [svg.line(at, TOP - 4, at, BOTTOM, "chance"), svg.text(at, TOP - 8, f"new {what}")]
    for week, share in shares:
        css, hint = "violation" if "rise" in week.findings else "clean", f"{day(week.start)}: {percent(share)}"
        bars.append(svg.box(x(week.start) - width / 2, y(share), width, max(1, BOTTOM - y(share)), css, hint))
    return svg.picture(WIDTH, HEIGHT, f"The share flagged each week, for {summary.criterion}", [*frame, *bars, *marks])


def rate_plot(summary: Summary) -> svg.Markup | None:
    weeks = _shown(summary)
    if not (rates := [(week, rate) for week in weeks if (rate := (week.review or {}).get("rate"))]):
        return None
    tolerance = (rates[-1][0].review or {})["tolerance"]
    x, y, frame = _frame(weeks, max(tolerance, *(rate["interval"][1] for _, rate in rates)))
    shapes = [
        svg.line(LEFT, y(tolerance), WIDTH, y(tolerance), "threshold"),
        svg.text(LEFT + 4, y(tolerance) - 5, f"tolerance {setting(tolerance)}", "start", "strong"),
    ]
    for week, rate in rates:
        at, (low, high) = x(week.start), rate["interval"]
        css = "violation" if "over_tolerance" in week.findings else "point"
        hint = f"{day(week.start)}: {percent_range(rate['interval'])}"
        shapes += [svg.line(at, y(low), at, y(high), "interval"), svg.dot(at, y(rate["estimate"]), css, hint)]
    return svg.picture(WIDTH, HEIGHT, f"The rate that raters found, for {summary.criterion}", [*frame, *shapes])


def _shown(summary: Summary) -> list[Week]:
    start = summary.week.start
    return [week for week in summary.weeks if start - WEEKS_SHOWN * WEEK < week.start <= start + 4 * WEEK]


def _frame(
    weeks: Sequence[Week], highest: float
) -> tuple[Callable[[date], float], Callable[[float], float], list[str]]:
    """A week with no conversation keeps its place."""
    first, top = weeks[0].start, max(0.01, min(1, 1.1 * highest))
    step = (WIDTH - LEFT) / ((weeks[-1].start - first) / WEEK + 1)

    def x(start: date) -> float:
        return LEFT + step * ((start - first) / WEEK + 0.5)

    def y(share: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * share / top

    shapes: list[str] = [svg.text(x(week.start), HEIGHT - 6, day(week.start)) for week in reversed(weeks)]
    for tick in svg.round_values(0, top):
        shapes += [
            svg.line(LEFT, y(tick), WIDTH, y(tick), "grid"),
            svg.text(LEFT - 6, y(tick) + 4, percent(tick), "end"),
        ]
    return x, y, shapes
