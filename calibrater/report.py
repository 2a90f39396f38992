"""A report, as Python holds it and a notebook shows it."""

import warnings
from html import escape
from typing import Any

from annotate.kit.words import at_least, listed
from annotate.refusals import Refusal
from calibration.gate import Thresholds
from calibration.reports.thresholds import export_of
from calibration.reports.wording import findings, summary
from calibration.reports.wording.numbers import Part, cut, decimal

COLUMNS = ["Criterion", "Status", "Alpha", "Metric", "Flags", "Caught", "False alarms", "Recall at least", "Note"]


class Report(dict[str, Any]):
    """What `calibrate --json` prints."""

    def thresholds(self, allow_provisional: bool = False) -> Thresholds:
        """What `export thresholds` would write, for a report that was made without a server."""
        if "number" in self:
            raise Refusal("Only the server knows what audits have found since this report. Use project.thresholds().")
        try:
            export = export_of(self, allow_provisional)
        except Refusal as refusal:
            raise Refusal(_with_keyword(str(refusal))) from None
        for warning in export.warnings:
            warnings.warn(_with_keyword(warning), stacklevel=2)
        return export.thresholds

    def __repr__(self) -> str:
        statuses = (f"{key}: {summary.LABELS[each['status']].lower()}" for key, each in self["standing"].items())
        return f"<Report on {self['project']}. {'; '.join(statuses)}>"

    def _repr_html_(self) -> str:
        said = [sentence for _, sentence in summary.alerts(self["criteria"])]
        if self.get("stale"):
            said.insert(0, f"It is out of date: {listed(self['stale'])} since.")
        if self.get("simulated"):
            said.insert(0, "These ratings are simulated. No person made them.")
        title = f"Report {self.get('number', '')} on {self['project']}"
        rows = [_cells("td", _row(each, self["standing"][each["id"]])) for each in self["criteria"]]
        table = f"<table><caption>{escape(title)}</caption>{_cells('th', COLUMNS)}{''.join(rows)}</table>"
        return f"<div>{table}{''.join(f'<p>{escape(sentence)}</p>' for sentence in said)}</div>"


def _with_keyword(text: str) -> str:
    return text.replace("--allow-provisional", "allow_provisional=True")


def _cells(tag: str, texts: list[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in texts) + "</tr>"


def _row(criterion: Part, standing: Part) -> list[str]:
    best, alpha = summary.best_metric(criterion), criterion["agreement"]["alpha"]
    opening = [criterion["id"], summary.LABELS[standing["status"]], "undefined" if alpha is None else decimal(alpha)]
    if standing != summary.standing_of(criterion):
        return [*opening, standing["metric"] or "", *[""] * 4, "Newer evidence has changed what this report found."]
    among = f"For {criterion['sample']['population']}."
    note = among if standing["status"] in summary.STANDING else summary.lack(criterion)
    if best is None or best["threshold"] is None:
        return [*opening, *[""] * 5, note]
    return [
        *opening,
        findings.metric_name(criterion, best),
        cut(best["threshold"], best["flag_when"]),
        f"{best['caught']:,} of {best['violations']:,}",
        f"{best['false_alarms']:,} of {best['clean']:,}",
        at_least(best["recall_bound"]) if findings.bound_stands(best) and standing["status"] != "broken" else "",
        note + f" Unscored, which the gate flags: {best.get('unscored', 0):,}." * bool(best.get("unscored")),
    ]
