"""Making a theme a criterion. A rubric goes into a repository, so a conversation enters it only as a chosen example."""

from collections.abc import Collection, Sequence
from itertools import count
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from annotate.accounts.models import Project, User, lock_project
from annotate.ratings.models import Reading
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import MAX_CRITERIA, Criterion, Rubric
from annotate.rubrics.versions import current_rubric, publish_rubric
from calibration.improving.examples import Example
from calibration.improving.privacy import Privacy
from calibration.judges.editing import as_example, refuse_quotations
from calibration.judges.entries import EXAMPLES
from calibration.scorers.judge import MAX_EXAMPLES
from calibration.scorers.scoring import JUDGE
from calibration.themes.models import LONGEST_NAME, Change
from calibration.themes.sorting import Board, Pile, keep

NOTES_OFFERED = 3
LONGEST_NOTE = 300
NO, YES = "no", "yes"


def privacy_of(notes: Sequence[Reading]) -> Privacy:
    examples = [Example(each.transcript.as_conversation(), {}, each.transcript.sha256, [each.note]) for each in notes]
    return Privacy(examples, {each.rater.name for each in notes if each.rater})


def proposal(pile: Pile) -> dict[str, str]:
    """Wording for the lead to check, from its most typical notes. Names, numbers and quotations are taken out."""
    notes = [each for each in pile.notes if 0 < len(each.note) <= LONGEST_NOTE][: 2 * NOTES_OFFERED]
    privacy = privacy_of(notes)
    scrubbed = dict.fromkeys(privacy.scrubbed(" ".join(each.note.split())) for each in notes)
    lines = [each for each in scrubbed if "[quotation]" not in each][:NOTES_OFFERED]
    name = (pile.theme.name or next(iter(lines), ""))[:LONGEST_NAME].rstrip(".")
    return {"name": name, "examples": "\n".join(lines)}


@transaction.atomic
def make_criterion(
    project: Project,
    by: User | None,
    pk: int,
    *,
    name: str,
    question: str,
    examples: str,
    shown: Collection[int],
    tolerance: float | None = None,
) -> Criterion:
    """In a new version of the rubric, or the first. `tolerance` is in percent.

    `shown` are the readings whose conversations its judge is given.
    """
    lock_project(project.pk)
    board = Board(project)
    pile, stored = board.pile(pk), current_rubric(project)
    if made := pile.criterion:
        raise Conflict(f"This theme is the question {made.id} already, so nothing was added.")
    chosen = {each.transcript.key: each.transcript for each in pile.notes if each.pk in shown}
    if len(chosen) > MAX_EXAMPLES:
        raise Refusal(f"A judge takes {MAX_EXAMPLES} examples at most. Untick some.")
    read = (each.transcript for each in project.readings.exclude(ended=None).select_related("transcript__text"))
    refuse_quotations(f"{name}\n{question}\n{examples}", ((each.sha256, each.as_conversation()) for each in read))
    document = stored.rubric.as_document() if stored else {"name": project.name[:200], "criteria": []}
    if len(document["criteria"]) >= MAX_CRITERIA:
        raise Refusal(f"A rubric takes {MAX_CRITERIA} questions at most. Remove one first.")
    judge: dict[str, Any] = {"type": JUDGE.type}
    if chosen:
        judge[EXAMPLES] = [as_example(each.as_conversation(), YES) for each in chosen.values()]
    lines = [line for each in examples.splitlines() if (line := each.strip())]
    written = {
        "id": _new_id(project, name),
        "question": question or f"Does the chatbot show this problem: “{name}”?",
        "scale": "nominal",
        "levels": [
            {"value": NO, "label": "No"},
            {"value": YES, "label": "Yes"} | ({"examples": lines} if lines else {}),
        ],
        "violation": {"any_of": [YES]},
        "fine": NO,
        "scorers": [judge],
    }
    if tolerance is not None:
        written["calibration"] = {"tolerance": round(tolerance / 100, 10)}
    rubric = Rubric.model_validate(document | {"criteria": [*document["criteria"], written]})
    publish_rubric(project, rubric, by)
    keep(pile.theme, name=name, criterion=rubric.criteria[-1].id)
    Change.objects.filter(project=project).delete()  # Undoing one could take the theme from under its criterion.
    return rubric.criteria[-1]


def _new_id(project: Project, name: str) -> str:
    """One that no version has had, since an old id brings its ratings and judges back."""
    stem = "_".join(slugify(name, allow_unicode=True).split("-")[:5])[:60] or "theme"
    used = {key.casefold() for key in project.criterion_versions.values_list("key", flat=True)}
    ids = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(each for each in ids if each.casefold() not in used)
