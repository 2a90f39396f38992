"""Where a version of a judge came from, as far as that decides which ratings may certify it.

An origin belongs to a recipe, so it holds under another name or endpoint, and when the version is restored.
"""

import time

from annotate.accounts.models import Project
from annotate.rubrics.schema import Rubric
from calibration.reports.history import History
from calibration.reports.models import Origin
from calibration.scorers.scoring import recipes_of
from calibration.scores.models import MetricVersion


def record_origin(project: Project, criterion_id: str, recipe: str, *, parent: str, by_hand: bool) -> None:
    """Call it when a version is made, before any rubric holds it. The same words keep the origin that they had."""
    history = History(project)
    if _first_known(history, criterion_id, recipe) is None:
        made = origin_now(history, criterion_id, parent, by_hand=by_hand)
        times = {"edited_here": made.edited_here, "edited_outside": made.edited_outside}
        Origin.objects.get_or_create(project=project, criterion=criterion_id, recipe=recipe, defaults=times)


def origin_now(history: History, criterion_id: str, parent: str, *, by_hand: bool) -> Origin:
    """Of a version made now. An edit that came before any metric had scores was made with no miss in view."""
    now, since = time.time(), history.scored_since(criterion_id)
    origin = Origin.objects.filter(project=history.project, criterion=criterion_id, recipe=parent).first()
    if origin is None:
        made = _first_known(history, criterion_id, parent) or now
        origin = Origin(edited_outside=made if made > since else 0)
    edited_here = now if by_hand and now > since else origin.edited_here
    return Origin(edited_here=edited_here, edited_outside=origin.edited_outside)


def _first_known(history: History, criterion_id: str, recipe: str) -> float | None:
    """When a rubric first held it, or when it was first tried, if that was earlier and in another project."""
    project = history.project
    times = [history.tries(each)[0] for each in MetricVersion.objects.filter(project=project, recipes__has_key=recipe)]
    for stored in project.rubric_versions.order_by("number"):
        if recipe in _recipes(stored.rubric, criterion_id):
            return min([stored.created.timestamp(), *times])
    return min(times, default=None)


def _recipes(rubric: Rubric, criterion_id: str) -> set[str]:
    """With the default judge's, which is nothing but the question."""
    recipes = [*recipes_of(rubric).items(), *recipes_of(without_scorers(rubric)).items()]
    return {recipe.digest for (_, criterion), recipe in recipes if criterion == criterion_id}


def without_scorers(rubric: Rubric) -> Rubric:
    return rubric.model_copy(update={"criteria": [each.model_copy(update={"scorers": []}) for each in rubric.criteria]})
