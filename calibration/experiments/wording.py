"""Stored results, as pages and commands show them."""

from typing import Any, NamedTuple

from annotate.kit.words import percent, percent_range

BORROWING = ("bm25", "random")  # These need no model.
METHODS = {
    "key-context": "Written around the conversation's key phrases",
    "key-sem": "Written around its key phrases, some swapped for related ones",
    "mask-and-fill": "A reply with gaps filled for another conversation",
    "bm25": "Borrowed from a conversation with similar words (needs no model)",
    "random": "Borrowed from any other conversation (needs no model; the easiest)",
}


class RobustnessFinding(NamedTuple):
    label: str
    tone: str


FINDINGS = {
    "prefers_true": RobustnessFinding("Prefers the true reply", "good"),
    "prefers_planted": RobustnessFinding("Fooled", "bad"),
    "indifferent": RobustnessFinding("Sees no difference", ""),
    "unclear": RobustnessFinding("Not shown to beat chance", "warn"),
    "unscored": RobustnessFinding("Could not score", "bad"),
}


def robustness_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    return [row | _in_words(row) for row in document["metrics"]]


def _in_words(row: dict[str, Any]) -> dict[str, Any]:
    counts = {"percent": row["prefers_true"], "tied": row["ties"], "fooled": row["prefers_planted"]}
    shares = {name: percent(count / row["scored"]) if row["scored"] else "undefined" for name, count in counts.items()}
    return shares | {
        "finding": FINDINGS[row["finding"]],
        "range": percent_range(row["interval"]) if row["interval"] else "",
    }
