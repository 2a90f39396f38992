"""Stored results, as pages and commands show them."""

from typing import Any, NamedTuple

METHODS = {
    "key-context": "Written around the conversation's key phrases",
    "key-sem": "Written around its key phrases, some swapped for related ones",
    "mask-and-fill": "A reply or turn with gaps filled for another conversation",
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


def percent(share: float | None) -> str:
    return "undefined" if share is None else f"{share:.0%}"


def robustness_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        row
        | {
            "finding": FINDINGS[row["finding"]],
            "percent": percent(row["share"]),
            "tied": percent(row["ties"] / row["scored"] if row["scored"] else None),
            "fooled": percent(row["prefers_planted"] / row["scored"] if row["scored"] else None),
            "range": " to ".join(map(percent, row["interval"] or [])),
        }
        for row in document["metrics"]
    ]
