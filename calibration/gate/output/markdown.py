"""The result as a comment on a pull request."""

import re

from calibration.gate.output.wording import QUESTIONS, counts, covers, listing, notes, one_line, why_unchecked
from calibration.gate.thresholds import Unchecked
from calibration.gate.verdict import CriterionResult, GateResult, Verdict

MARKS = {Verdict.PASS: "✅", Verdict.INCONCLUSIVE: "⚠️", Verdict.FAIL: "❌"}
LISTED_IN_ALL = 150  # GitHub refuses a comment of over 65,536 characters.


def as_markdown(result: GateResult, quote: bool) -> str:
    lines = [
        f"## {MARKS[result.verdict]} calibrater: {result.verdict} ({covers(result)})",
        "",
        QUESTIONS[result.mode],
        "",
        "| Criterion | Verdict | Conversations | Why |",
        "|---|---|---|---|",
        *map(_row, result.criteria),
        *map(_unchecked_row, result.unchecked),
    ]
    with_flags = [criterion for criterion in result.criteria if criterion.flagged]
    for criterion in with_flags:
        # An indented block is literal, so a chatbot's words cannot add a link, an image or a mention.
        listed = [f"    {line}" for line in listing(criterion, max(1, LISTED_IN_ALL // len(with_flags)), quote)]
        lines += ["", f"### Flagged for {_escaped(criterion.threshold.criterion)}", "", *listed]
    for note in [*result.warnings, *notes(result)]:
        lines += ["", f"> {_escaped(note)}"]
    return "\n".join(lines) + "\n"


def _row(result: CriterionResult) -> str:
    name = _escaped(result.threshold.criterion) + " (critical)" * result.threshold.critical
    verdict = result.ruling.verdict
    return f"| {name} | {MARKS[verdict]} {verdict} | {counts(result)} | {_escaped(result.ruling.reason)} |"


def _unchecked_row(unchecked: Unchecked) -> str:
    name = _escaped(unchecked.criterion) + " (critical)" * unchecked.critical
    verdict = f"{MARKS[Verdict.INCONCLUSIVE]} {Verdict.INCONCLUSIVE}" if unchecked.critical else "not checked"
    return f"| {name} | {verdict} | none checked | {_escaped(why_unchecked(unchecked))} |"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", one_line(text)).replace("@", "@\N{ZERO WIDTH SPACE}")
