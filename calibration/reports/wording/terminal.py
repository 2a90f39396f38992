"""The report as text."""

import textwrap
from collections.abc import Iterator

from calibration.reports.wording import scope
from calibration.reports.wording.findings import bound_stands, metric_name
from calibration.reports.wording.numbers import Part, at_least, cut, decimal
from calibration.reports.wording.reasons import BRIEFLY, telling
from calibration.reports.wording.verdict import overview, verdict_of

WIDTH = 100
COLUMNS = ["metric", "status", "flags", "caught", "false alarms", "recall bound", "AUC", ""]


def as_text(document: Part) -> str:
    lines = [f"Report {document['number']} on {document['project']}", ""]
    if document["simulated"]:
        lines.append("These ratings are simulated. No person made them.")
    lines += [_wrapped(sentence, "") for _, sentence in overview(document["criteria"])]
    about = [*scope.by_criteria(document["criteria"], scope.drawn), scope.whose_ratings(document)]
    lines += ["", *(_wrapped(sentence, "") for sentence in about)]
    for criterion in document["criteria"]:
        lines += ["", *_criterion(criterion)]
    # Names come from users' files, and must not be able to steer the terminal.
    return "".join(each if each.isprintable() or each == "\n" else " " for each in "\n".join(lines))


def _criterion(criterion: Part) -> Iterator[str]:
    verdict = verdict_of(criterion)
    yield f"{criterion['id']}: {verdict.label.lower()}"
    sentences = [
        *(sentence for tone, sentence in verdict.news if not tone),  # Bad news has come first.
        verdict.headline,
        verdict.reservation,
        verdict.effect,
        *verdict.warnings,
        *verdict.disclosures,
        verdict.agreement,
        verdict.violation_rate,
    ]
    yield from (_wrapped(sentence) for sentence in [*sentences, f"Next: {verdict.next_step}"] if sentence)
    if rows := [_row(criterion, metric) for metric in criterion["metrics"] if metric["threshold"] is not None]:
        widths = [max(map(len, column)) for column in zip(COLUMNS, *rows, strict=True)]
        yield ""
        yield from ("    " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in [COLUMNS, *rows])


def _row(criterion: Part, metric: Part) -> list[str]:
    unscored = [f"{metric['unscored']:,} unscored, which the gate flags"] if metric["unscored"] else []
    return [
        metric_name(criterion, metric),
        metric["status"],
        cut(metric["threshold"], metric["flag_when"]),
        f"{metric['caught']}/{metric['violations']}",
        f"{metric['false_alarms']}/{metric['clean']}",
        at_least(metric["recall_bound"]) if bound_stands(metric) else "-",
        "-" if metric["auc"] is None else decimal(metric["auc"]),
        ", ".join([*(BRIEFLY.get(reason, reason) for reason in telling(metric)), *unscored]),
    ]


def _wrapped(sentence: str, indent: str = "  ") -> str:
    return textwrap.fill(sentence, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
