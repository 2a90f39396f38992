"""Putting a version in the rubric, and scoring the rated conversations with it."""

from dataclasses import replace
from typing import Any

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.jobs.models import Job
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.improving.cost import Unanswering
from calibration.judges.entries import judge_of, with_judge
from calibration.judges.models import JudgeVersion
from calibration.judges.trying import Try
from calibration.judges.versions import criterion_of, current_version
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import JUDGE, JUDGES, Recipe, RubricScorer
from calibration.scores.judges import judge_at
from calibration.scores.models import Endpoint
from calibration.scores.store import store_scores
from calibration.scores.tasks import chosen_transcripts, start_scoring
from calibration.scores.versions import record_version


@transaction.atomic
def use_version(version: JudgeVersion, by: User | None) -> bool:
    """Returns whether the rubric changed. If the question has been reworded, its words go in as a new version."""
    project = version.project
    lock_project(project.pk)
    version.refresh_from_db(fields=["entry"])  # An example may just have been deleted.
    rubric, criterion = require_rubric(project).rubric, criterion_of(project, version.criterion)
    if judge_of(rubric, criterion) == version.spec:
        return False
    publish_rubric(project, with_judge(rubric, version.spec, criterion), by)
    now = current_version(project, criterion.id)
    record(project, by, "judge.use", f"Put {now} of the judge of {criterion.id} in the rubric")
    return True


@transaction.atomic
def use_and_score(version: JudgeVersion, endpoint: Endpoint | None, by: User | None, **arguments: Any) -> Job:
    use_version(version, by)
    project, used = version.project, current_version(version.project, version.criterion)
    job = start_scoring(project, by, endpoint, only_rated=True, criterion=version.criterion, **arguments)
    if endpoint and used.spec.type in JUDGES:
        _keep_tried(Try(used, criterion_of(project, used.criterion), str(judge_at(endpoint))))
    return job


def _keep_tried(tried: Try) -> None:
    """What its tries have paid for become its scores."""
    project, fingerprint = tried.version.project, tried.metric.fingerprint
    found = tried.scores(project.transcripts.filter(pk__in=tried.tried.values("transcript")))
    whole = [scores for scores in found.values() if all(score.value is not None for score in scores)]
    ids = {scores[0].conversation_id: pk for pk, scores in found.items()}
    recipe = Recipe(tried.version.recipe, is_judge=True)
    record_version(project, tried.metric.spec.metric, fingerprint, tried.metric.scorer.higher_is, recipe)
    store_scores(project, [replace(score, fingerprint=fingerprint) for scores in whole for score in scores], ids)


@transaction.atomic
def give_every_criterion_a_judge(project: Project, by: User | None) -> int:
    """One that is only asked the question. Returns how many had none."""
    lock_project(project.pk)
    rubric = require_rubric(project).rubric
    lacking = _without_a_judge(rubric)
    publish_rubric(project, with_judge(rubric, JUDGE, *lacking), by)
    return len(lacking)


def calls_to_judge_everything(project: Project) -> int | None:
    """On the rated conversations, if none is scored yet. None: the rubric's scorers are wrongly written."""
    rubric = require_rubric(project).rubric
    turns = [*map(len, chosen_transcripts(project, only_rated=True).values_list("assistant_turns", flat=True))]
    asked = {"turn": sum(turns), "conversation": len(turns)}
    try:
        resources = Resources(Unanswering(), trusted_rubric=False)
        judges = RubricScorer(with_judge(rubric, JUDGE, *_without_a_judge(rubric)), resources).judged
    except Refusal:
        return None
    return sum(asked[each.criterion.scope] * each.scorer.calls_a_turn for each in judges)


def _without_a_judge(rubric: Rubric) -> list[Criterion]:
    return [each for each in rubric.criteria if judge_of(rubric, each) is None]
