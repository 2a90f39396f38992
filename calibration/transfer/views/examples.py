"""A preview's first ratings and scores, in the rubric's words and beside the text that they would be about."""

from collections.abc import Iterator, Sequence
from typing import Any

from annotate.accounts.models import Project
from annotate.ratings.models import Rating
from annotate.rubrics.schema import Criterion
from calibration.transfer.imports.findings import ImportFindings


def answers_shown(
    project: Project, findings: ImportFindings, criteria: Sequence[Criterion]
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    by_id = {criterion.id: criterion for criterion in criteria}
    messages = {example["id"]: example["messages"] for example in findings.examples.get("transcripts", [])}
    for kind in ("ratings", "scores"):
        if rows := findings.examples.get(kind):
            stored = project.transcripts.filter(key__in=[row["conversation_id"] for row in rows if row["turn"]])
            messages |= {each.key: each.messages for each in stored.select_related("text")}
            yield kind, [_described(row, by_id.get(row["criterion"]), messages) for row in rows]


def _described(row: dict[str, Any], criterion: Criterion | None, messages: dict[str, list]) -> dict[str, Any]:
    turn, value = row["turn"], row["value"]
    if row.get("kind") == Rating.Kind.TEXT:
        return row | {"reply": "", "question": row["criterion"], "value": row["note"], "note": ""}
    reply = next((each["content"] for each in messages.get(row["conversation_id"], [])[turn - 1 : turn]), "")
    shown = row | {"reply": reply, "question": criterion.question if criterion else row["criterion"]}
    if criterion and "rater" in row:
        is_on_the_scale = value in criterion.answers  # The rubric may have changed since the check.
        shown |= {"value": criterion.title_of(value), "violation": is_on_the_scale and criterion.is_violation(value)}
    return shown
