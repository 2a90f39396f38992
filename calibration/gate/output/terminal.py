"""The result as a person reads it in a terminal or a CI log."""

import textwrap

import click

from calibration.gate.output.wording import QUESTIONS, counts, covers, listing, notes, one_line, why_unchecked
from calibration.gate.verdict import GateResult, Verdict

COLOURS = {Verdict.PASS: "green", Verdict.INCONCLUSIVE: "yellow", Verdict.FAIL: "red"}
LISTED = 5


def as_text(result: GateResult) -> str:
    lines = [QUESTIONS[result.mode], ""]
    for criterion in result.criteria:
        name = one_line(criterion.threshold.criterion) + " (critical)" * criterion.threshold.critical
        lines.append(f"{_styled(criterion.ruling.verdict)}  {name}: {counts(criterion)}")
        lines += _wrapped(criterion.ruling.reason, indent="    ")
        if criterion.ruling.verdict is not Verdict.PASS:
            lines += [f"    - {line}" for line in listing(criterion, LISTED)]
    for each in result.unchecked:
        mark = _styled(Verdict.INCONCLUSIVE) if each.critical else "NOT CHECKED"
        lines.append(f"{mark}  {one_line(each.criterion)}" + " (critical): not checked" * each.critical)
        lines += _wrapped(why_unchecked(each), indent="    ")
    for note in notes(result):
        lines += ["", *_wrapped(note)]
    return "\n".join([*lines, "", f"Verdict: {_styled(result.verdict)} ({covers(result)})"])


def _styled(verdict: Verdict) -> str:
    return click.style(verdict.upper(), fg=COLOURS[verdict], bold=True)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(one_line(text), 120, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
