"""A judge's numbered versions. Whatever a rubric has held is one, however it came there."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Rubric, ScorerSpec
from annotate.rubrics.versions import require_rubric
from calibration.judges.entries import as_judge, judge_of, question_in_words, recipe_of
from calibration.judges.models import JudgeVersion
from calibration.reports.origins import record_origin
from calibration.scorers.protocol import Resources
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import JUDGE

Source = JudgeVersion.Source


def criterion_of(project: Project, criterion_id: str) -> Criterion:
    rubric = require_rubric(project).rubric
    if (criterion := rubric.criterion(criterion_id)) is None:
        raise Refusal(f"The rubric has no criterion {criterion_id[:100]!r}. It may have been removed or renamed.")
    return criterion


def versions_of(project: Project, criterion_id: str) -> QuerySet[JudgeVersion]:
    """Oldest first. Those that only the rubric's history holds get their numbers now."""
    versions = JudgeVersion.objects.filter(project=project, criterion=criterion_id).order_by("number")
    known, before = {each.recipe: each for each in versions.all()}, None
    for stored in project.rubric_versions.order_by("number"):
        criterion = stored.rubric.criterion(criterion_id)
        if criterion and criterion.id == criterion_id and (spec := judge_of(stored.rubric, criterion)):
            if (recipe := recipe_of(criterion, spec)) not in known:
                known[recipe] = _numbered(project, criterion, spec, parent=before, created=stored.created)[0]
            before = known[recipe]
    return versions


def current_version(project: Project, criterion_id: str) -> JudgeVersion:
    """The one in the rubric. Of a criterion that has no judge, the one that is only asked the question."""
    criterion = criterion_of(project, criterion_id)
    spec = judge_of(require_rubric(project).rubric, criterion) or JUDGE
    found = versions_of(project, criterion.id).filter(recipe=recipe_of(criterion, spec)).first()
    return found or _numbered(project, criterion, spec)[0]


def current_versions(project: Project, rubric: Rubric, criteria: Sequence[Criterion]) -> list[JudgeVersion]:
    """For a list. Those that have their numbers already take one query between them."""
    wanted = [(each.id, recipe_of(each, judge_of(rubric, each) or JUDGE)) for each in criteria]
    stored = JudgeVersion.objects.filter(project=project, recipe__in=[recipe for _, recipe in wanted])
    known = {(each.criterion, each.recipe): each for each in stored.select_related("project")}
    return [known.get(each) or current_version(project, each[0]) for each in wanted]


def is_current_wording(version: JudgeVersion, criterion: Criterion) -> bool:
    """False once the question has changed or an example has gone, since it could no longer be asked as it was."""
    return recipe_of(criterion, version.spec) == version.recipe


@transaction.atomic
def add_version(
    project: Project,
    criterion_id: str,
    spec: ScorerSpec,
    by: User | None,
    *,
    parent: JudgeVersion | None,
    source: str = Source.JOB,
    name: str = "",
) -> JudgeVersion:
    """The same words make no second version. The rubric is left as it is."""
    lock_project(project.pk)
    criterion = criterion_of(project, current_version(project, criterion_id).criterion)
    spec = as_judge(spec, require_rubric(project).rubric, criterion)
    build_scorer(spec, criterion, Resources(trusted_rubric=False))  # Refuses options that are wrong.
    version, is_new = _numbered(project, criterion, spec, parent=parent, source=source, name=name[:100], by=by)
    if is_new:
        # A question that was reworded since is an edit in the rubric, and so is whatever is made for it.
        if parent and is_current_wording(parent, criterion):
            record_origin(project, criterion.id, version.recipe, parent=parent.recipe, by_hand=source == Source.HAND)
        record(project, by, "judge.version", f"Added {version} of the judge of {criterion.id}")
    return version


@transaction.atomic
def _numbered(project: Project, criterion: Criterion, spec: ScorerSpec, **fields: object) -> tuple[JudgeVersion, bool]:
    lock_project(project.pk)
    own = {"project": project, "criterion": criterion.id}
    made = {
        "number": JudgeVersion.objects.filter(**own).count() + 1,
        "entry": spec.model_dump(mode="json", exclude_unset=True),
        "question": question_in_words(criterion),
        "source": Source.RUBRIC,
    }
    return JudgeVersion.objects.get_or_create(**own, recipe=recipe_of(criterion, spec), defaults=made | fields)
