"""Which version of a judge gave a metric's scores, so that pages can say its number."""

from collections import Counter
from collections.abc import Iterator

from annotate.accounts.models import Project
from annotate.rubrics.schema import Criterion, ScorerSpec
from calibration.judges.entries import judge_of, recipe_of, rubric_of
from calibration.judges.models import JudgeVersion
from calibration.judges.versions import versions_of
from calibration.scores.judges import judges_by_fingerprint
from calibration.scores.models import MetricVersion

Scored = tuple[str, str, str]  # A criterion, a metric and a fingerprint.


def version_names(project: Project) -> dict[Scored, str]:
    """With the model too, where a version has judged with several."""
    found, models = versions_behind(project), dict[str, str]()
    uses = Counter(found.values())
    if len(uses) < len(found):
        for stored in project.rubric_versions.all():
            models |= judges_by_fingerprint(project, stored.rubric)
    return {
        scored: f"{version}, {models[scored[2]]}" if uses[version] > 1 and scored[2] in models else str(version)
        for scored, version in found.items()
    }


def versions_behind(project: Project, criterion_id: str | None = None) -> dict[Scored, JudgeVersion]:
    """Of one criterion, or of all."""
    if not (metrics := list(MetricVersion.objects.filter(project=project).exclude(fingerprint=""))):
        return {}
    stored = JudgeVersion.objects.filter(project=project).select_related("project").order_by("pk")
    versions = {(each.criterion, each.recipe): each for each in stored}
    held = {(each.id, recipe_of(each, spec)): (each, spec) for each, spec in _judges_held(project, criterion_id)}
    found = {}
    for key, recipe in versions | held:
        own = [each for each in metrics if recipe in each.recipes]
        if (key, recipe) in held:
            own += _imported(project, metrics, *held[key, recipe])
        for metric in own:
            version = versions.get((key, recipe)) or versions_of(project, key).get(recipe=recipe)
            found[key, metric.name, metric.fingerprint] = version
    return found


def _judges_held(project: Project, criterion_id: str | None) -> Iterator[tuple[Criterion, ScorerSpec]]:
    for stored in project.rubric_versions.order_by("number"):
        for criterion in stored.rubric.criteria:
            if criterion_id in (None, criterion.id) and (spec := judge_of(stored.rubric, criterion)):
                yield criterion, spec


def _imported(
    project: Project, metrics: list[MetricVersion], asked: Criterion, spec: ScorerSpec
) -> list[MetricVersion]:
    """Scores that were imported, or stored by 0.1.0, name no recipe."""
    namesakes = [each for each in metrics if each.name == spec.metric and not each.recipes]
    given = judges_by_fingerprint(project, rubric_of(asked, spec)) if namesakes else {}
    return [each for each in namesakes if each.fingerprint in given]
