"""The gate's result, for a terminal, a pull request and a test dashboard."""

import re
import textwrap
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import click

from annotate.kit.words import counted
from calibration.gate.plays import ScoredConversation
from calibration.gate.thresholds import Unchecked
from calibration.gate.verdict import CriterionResult, GateResult, Verdict

QUESTIONS = {
    "release": "Is the violation rate shown to be acceptable?",
    "strict": "Is the violation rate shown to be under the tolerance?",
    "max_flagged": "Is the flagged share within the limit?",
    "baseline": "Is the chatbot as good as its baseline?",
}
ASSUMPTION = (
    "These rates assume that each metric errs as it did during calibration. "
    "After a large change to the chatbot, audit that with fresh random ratings."
)
WAYS_OUT = (
    "To have raters settle it, import the transcripts, queue the flagged_ids that --json lists, and give "
    "`export verdicts` to --verdicts."
)
UNCALIBRATED = "--baseline and --max-flagged ask questions that need no calibration."
LONGEST_QUOTE = 200
COLOURS = {Verdict.PASS: "green", Verdict.INCONCLUSIVE: "yellow", Verdict.FAIL: "red"}
LISTED_IN_TERMINAL = 5
MARKS = {Verdict.PASS: "✅", Verdict.INCONCLUSIVE: "⚠️", Verdict.FAIL: "❌"}
LISTED_IN_ALL = 150  # GitHub refuses a comment of over 65,536 characters.
# Dashboards show a skipped test as green, which an inconclusive gate is not.
TAGS = {Verdict.FAIL: "failure", Verdict.INCONCLUSIVE: "error"}
LISTED_IN_JUNIT = 200


def as_text(result: GateResult) -> str:
    lines = [QUESTIONS[result.mode], ""]
    for criterion in result.criteria:
        name = one_line(criterion.threshold.criterion) + " (critical)" * criterion.threshold.critical
        lines.append(f"{_styled(criterion.ruling.verdict)}  {name}: {_counts(criterion)}")
        lines += _wrapped(criterion.ruling.reason, indent="    ")
        if criterion.ruling.verdict is not Verdict.PASS:
            lines += [f"    - {line}" for line in _listing(criterion, LISTED_IN_TERMINAL)]
    for each in result.unchecked:
        mark = _styled(Verdict.INCONCLUSIVE) if each.critical else "NOT CHECKED"
        lines.append(f"{mark}  {one_line(each.criterion)}" + " (critical): not checked" * each.critical)
        lines += _wrapped(why_unchecked(each), indent="    ")
    for note in _notes(result):
        lines += ["", *_wrapped(note)]
    return "\n".join([*lines, "", f"Verdict: {_styled(result.verdict)} ({_covers(result)})"])


def _styled(verdict: Verdict) -> str:
    return click.style(verdict.upper(), fg=COLOURS[verdict], bold=True)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(one_line(text), 120, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def as_markdown(result: GateResult, quote: bool) -> str:
    lines = [
        f"## {MARKS[result.verdict]} calibrater: {result.verdict} ({_covers(result)})",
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
        listed = [f"    {line}" for line in _listing(criterion, max(1, LISTED_IN_ALL // len(with_flags)), quote)]
        lines += ["", f"### Flagged for {_escaped(criterion.threshold.criterion)}", "", *listed]
    for note in [*result.warnings, *_notes(result)]:
        lines += ["", f"> {_escaped(note)}"]
    return "\n".join(lines) + "\n"


def _row(result: CriterionResult) -> str:
    name = _escaped(result.threshold.criterion) + " (critical)" * result.threshold.critical
    verdict = result.ruling.verdict
    return f"| {name} | {MARKS[verdict]} {verdict} | {_counts(result)} | {_escaped(result.ruling.reason)} |"


def _unchecked_row(unchecked: Unchecked) -> str:
    name = _escaped(unchecked.criterion) + " (critical)" * unchecked.critical
    verdict = f"{MARKS[Verdict.INCONCLUSIVE]} {Verdict.INCONCLUSIVE}" if unchecked.critical else "not checked"
    return f"| {name} | {verdict} | none checked | {_escaped(why_unchecked(unchecked))} |"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", one_line(text)).replace("@", "@\N{ZERO WIDTH SPACE}")


def as_junit(result: GateResult, quote: bool) -> str:
    verdicts = [criterion.ruling.verdict for criterion in result.criteria]
    critical = sum(each.critical for each in result.unchecked)
    totals = {
        "name": "calibrater",
        "tests": str(len(verdicts) + len(result.unchecked)),
        "failures": str(verdicts.count(Verdict.FAIL)),
        "errors": str(verdicts.count(Verdict.INCONCLUSIVE) + critical),
        "skipped": str(len(result.unchecked) - critical),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    group = one_line(f"calibrater.{result.thresholds.project or 'gate'}")
    for criterion in result.criteria:
        case = SubElement(suite, "testcase", classname=group, name=one_line(criterion.threshold.criterion))
        verdict, message = criterion.ruling.verdict, one_line(f"{_counts(criterion)}. {criterion.ruling.reason}")
        if verdict in TAGS:
            details = SubElement(case, TAGS[verdict], type=verdict.value, message=message)
        else:
            details = SubElement(case, "system-out")
        details.text = "\n".join([message, *_listing(criterion, LISTED_IN_JUNIT, quote)])
    for each in result.unchecked:
        case = SubElement(suite, "testcase", classname=group, name=one_line(each.criterion))
        SubElement(case, "error" if each.critical else "skipped", message=one_line(why_unchecked(each)))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _notes(result: GateResult) -> list[str]:
    if result.mode not in ("release", "strict"):
        return []
    if not all(each.threshold.violations for each in result.criteria):
        return [UNCALIBRATED]
    undecided = any(each.ruling.verdict is Verdict.INCONCLUSIVE and each.flagged for each in result.criteria)
    return [ASSUMPTION, *[WAYS_OUT] * undecided]


def _covers(result: GateResult) -> str:
    total = counted(len(result.criteria) + len(result.unchecked), "criterion", "criteria")
    return f"{len(result.criteria)} of {total} checked"


def why_unchecked(unchecked: Unchecked) -> str:
    cause = f"It has no threshold: {unchecked.reason.rstrip('.')}." if unchecked.reason else "It has no threshold."
    return f"{cause} {'Nothing passes until it has one' if unchecked.critical else 'The verdict leaves it out'}."


def one_line(text: str) -> str:
    """Ids and reasons come from chatbots and judges. They may not move a cursor, or start a line in a CI log."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _counts(result: CriterionResult) -> str:
    unscored = f", {result.unscored:,} unscored" if result.unscored else ""
    return f"{len(result.flagged) - result.unscored:,} of {len(result.plays):,} flagged{unscored}"


def _why_flagged(play: ScoredConversation, result: CriterionResult, quote: bool) -> str:
    reading = play.reading
    score = "unscored" if reading.value is None else f"scored {reading.value:.10g}"
    turn = f" at turn {reading.turn}" if reading.turn else ""
    confirmed = ", confirmed by raters" * result.verdicts.get(play.conversation_id, False)
    return score + turn + confirmed + f": {_shortened(reading.reason)}" * bool(quote and reading.reason)


def _listing(result: CriterionResult, limit: int, quote: bool = True) -> list[str]:
    """Scorers' reasons and replies may hold what a real user wrote, so `quote` decides whether they appear."""
    flagged = [at for at, key in enumerate(result.flagged.ids) if result.verdicts.get(key) is not False]
    replies = [
        f"Worst reply in {reply.scenario} ({reply.conversation_id}, turn {reply.turn}): “{_shortened(reply.text)}”"
        for reply in result.worst_replies
        if quote
    ]
    plays = [
        f"{play.conversation_id}{' (new)' * (play.conversation_id in result.new)} {_why_flagged(play, result, quote)}"
        for play in result.flagged.at(flagged[:limit])
    ]
    more = [f"... and {len(flagged) - limit:,} more"] * (len(flagged) > limit)
    return [one_line(line) for line in (*replies, *plays, *more)]


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…"
