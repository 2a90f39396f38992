"""A report's figures, sentences and plots, for its templates."""

from collections.abc import Callable
from typing import Any

from django import template
from django.utils.html import format_html

from annotate.kit import words
from calibration.reports import plots
from calibration.reports.access import older_report_note
from calibration.reports.wording import audits, findings, numbers, summary
from calibration.reports.wording.glossary import GLOSSARY, UNDEFINED
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.scope import disclosures

register = template.Library()

MOST_ANSWERS_LISTED = 6
BRIEFLY = findings.BRIEFLY | {summary.AUDIT_BROKEN: "broken by an audit"}
STYLES: dict[str, Callable[[float], str]] = {
    "percent": words.percent,
    "decimal": numbers.decimal,
    "amount": numbers.amount,
    "points": words.points,
}
FILTERS: list[Callable[..., Any]] = [
    *(numbers.in_words, numbers.rule, words.listed, words.counted),
    *(audits.rate_found, audits.is_over, findings.rate_of),
    *(findings.bound_stands, findings.is_flattered, findings.metric_name, summary.judgement, disclosures),
]
PLOTS: list[Callable[..., str]] = [
    *(plots.scores_plot, plots.heat_map, plots.thousand_dots),
    *(plots.roc_plot, plots.precision_plot, plots.reliability_plot),
]
register.filters |= (
    STYLES
    | {each.__name__: each for each in FILTERS}
    | {"cut_off": numbers.cut, "score": numbers.exact, "rounded": numbers.score}
)
for plot in PLOTS:
    register.simple_tag(plot)
register.simple_tag(older_report_note)


@register.filter
def figure(estimate: Part, style: str = "decimal") -> str:
    """A value with its interval, or why there is none."""
    if estimate["value"] is None:
        reason = estimate["undefined"]
        return format_html('<span class="report-undefined">{}</span>', UNDEFINED.get(reason, reason.replace("_", " ")))
    write, interval = STYLES[style], estimate["interval"]
    if not interval:
        return write(estimate["value"])
    span = words.percent_range(interval) if style == "percent" else " to ".join(map(write, interval))
    return format_html("{} <small>{}</small>", write(estimate["value"]), span)


@register.filter
def association(metric: Part, name: str) -> Part:
    """A metric keeps these figures flat, as the JSON promises. This gives one the shape of the others."""
    return {
        "value": metric.get(name),  # An older report may lack it.
        "interval": metric["intervals"].get(name),
        "undefined": metric["undefined"].get(name),
    }


@register.filter
def brief_reasons(fitted: Part) -> str:
    return ", ".join(BRIEFLY.get(reason, reason) for reason in findings.telling(fitted))


@register.filter
def tallied(answers: Part) -> list[str]:
    """Each rating's answer or, with many raters, each answer's count."""
    if sum(answers.values()) <= MOST_ANSWERS_LISTED:
        return [answer for answer, count in answers.items() for _ in range(count)]
    return [f"{answer}: {count:,}" for answer, count in answers.items()]


@register.filter
def shade(share: float | None) -> str:
    return "heat-none" if not share else f"heat-{min(int(share * 5) + 1, 5)}"


@register.simple_tag
def bar(estimate: Part, low: float = 0, high: float = 1, mark: float | None = None) -> str:
    return "" if estimate["value"] is None else plots.interval_bar(estimate, low, high, mark)


@register.simple_tag
def term(key: str, label: str = "") -> str:
    """A word that explains itself when pressed."""
    label = label or GLOSSARY[key][0]
    return format_html('<button type="button" class="report-term" popovertarget="term-{}">{}</button>', key, label)


@register.simple_tag
def glossary() -> list[tuple[Any, ...]]:
    return [(key, *entry) for key, entry in GLOSSARY.items()]
