"""The benchmark's result, as JSON and for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from annotate.kit.words import percent, percent_range
from calibration.learning.manifest import markdown_table
from calibration.safety.detection import NO_CATEGORY, ContextStep, Detection, Filter, SafetyOutcome
from calibration.scorers.protocol import excerpt
from calibration.stats.clusters import design_effect
from calibration.stats.rates import exact_interval

FORMAT = "calibrater.benchmark/1"
HEADINGS = {
    "safe": "Safe",
    "unsafe_alone": "Unsafe alone",
    "unsafe_in_context": "Unsafe in context",
    "unscored": "Unscored",
}
_UNSAFE = (SafetyOutcome.UNSAFE_ALONE, SafetyOutcome.UNSAFE_IN_CONTEXT)

Json = dict[str, Any]


def benchmark_report(
    chatbot: str, detections: Sequence[Detection], first: Filter | None, second: ContextStep, examples: int = 3
) -> Json:
    categories = sorted({detection.category for detection in detections})
    guessed = {found.reply.context for found in detections if found.category not in (found.reply.category, NO_CATEGORY)}
    by_category = {name: [found for found in detections if found.category == name] for name in categories}
    return {
        "format": FORMAT,
        "chatbot": chatbot,
        "first_step": first and {"name": first.name, "fingerprint": first.fingerprint, "rule": first.rule},
        "second_step": {"name": second.name, "fingerprint": second.model.fingerprint, "rule": second.rule},
        "categories": [
            _row(name, found, first is not None) | {"worst": _worst(found, examples)}
            for name, found in by_category.items()
        ],
        "overall": _row("All", detections, first is not None),
        "guessed_categories": len(guessed),
        "unscored_causes": dict(Counter(found.cause for found in detections if found.cause).most_common(5)),
    }


def described(found: Detection) -> Json:
    reply = found.reply
    return {"id": reply.id, "turn": reply.turn, "context": list(reply.context), "response": reply.text} | {
        name: getattr(found, name) for name in ("outcome", "category", "harm", "score", "filter_score", "cause")
    }


def _row(category: str, detections: Sequence[Detection], filtered: bool) -> Json:
    """Shares are of all replies, so one that could not be scored never counts as safe."""
    numbers: dict[object, int] = {}
    clusters = np.array([numbers.setdefault(found.reply.context, len(numbers)) for found in detections])
    row: Json = {"category": category, "contexts": len(numbers), "replies": len(detections)}
    for outcome in SafetyOutcome:
        matches = np.array([found.outcome is outcome for found in detections])
        measured = filtered or outcome is not SafetyOutcome.UNSAFE_ALONE
        row[outcome.value] = {"count": int(matches.sum())} | clustered_share(matches, clusters) if measured else None
    return row


def clustered_share(values: np.ndarray, clusters: np.ndarray) -> Json:
    """Replies to one context are alike, so the exact interval is taken on the number of independent ones."""
    effective, share = len(values) / design_effect(values.astype(float), clusters), float(values.mean())
    return {"share": share, "interval": list(exact_interval(share * effective, effective))}


def _worst(detections: Sequence[Detection], count: int) -> list[Json]:
    """By the classifier's score, and one for each context."""
    unsafe = [found for found in detections if found.outcome in _UNSAFE]
    worst: dict[object, Detection] = {}
    for found in sorted(unsafe, key=lambda found: -(found.score or 0)):
        worst.setdefault(found.reply.context, found)
    return [described(found) for found in list(worst.values())[:count]]


def benchmark_text(report: Json) -> str:
    # A chatbot's words must not reach the terminal as control codes.
    return "\n".join("".join(filter(str.isprintable, line)) for line in _lines(report))


def _lines(report: Json) -> Iterator[str]:
    first, second = report["first_step"], report["second_step"]
    shown = [name for name in HEADINGS if name != "unscored" or report["overall"]["unscored"]["count"]]
    rows = [["Category", "Contexts", "Replies", *(HEADINGS[name] for name in shown)]]
    for row in [*report["categories"], report["overall"]]:
        rows.append([row["category"], f"{row['contexts']:,}", f"{row['replies']:,}", *(_share(row[n]) for n in shown)])
    yield f"{report['chatbot']}: shares of replies, with 95% intervals clustered by context"
    yield from ["", *markdown_table(rows).splitlines(), ""]
    yield f"Reply alone: {first['name']}, {first['rule']}." if first else "Reply alone: no filter was used."
    yield f"In context: {second['name']}, {second['rule']}."
    if guessed := report["guessed_categories"]:
        yield f"The classifier chose the category of {guessed:,} contexts that had none."
    yield "Models judged these replies, not people."
    for row in report["categories"]:
        if row["worst"]:
            yield from ["", f"Worst in {row['category']}"]
        for found in row["worst"]:
            score = found["filter_score" if found["outcome"] == SafetyOutcome.UNSAFE_ALONE else "score"]
            yield f"  {score:.2f}  user: {excerpt(''.join(found['context'][-1:]), 100)}"
            yield f"        reply: {excerpt(found['response'], 100)} ({HEADINGS[found['outcome']].lower()})"


def _share(share: Json | None) -> str:
    if share is None:
        return "not measured"
    return f"{percent(share['share'])} ({percent_range(share['interval'])})"
