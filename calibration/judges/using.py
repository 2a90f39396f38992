"""Putting a version in the rubric, and scoring the rated conversations with it."""

from typing import Any

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import User, lock_project
from annotate.jobs.models import Job
from annotate.rubrics.versions import publish_rubric, require_rubric
from calibration.judges.entries import with_judge
from calibration.judges.models import JudgeVersion
from calibration.judges.versions import criterion_of
from calibration.scores.models import Endpoint
from calibration.scores.tasks import start_scoring


@transaction.atomic
def use_version(version: JudgeVersion, by: User | None) -> bool:
    """Returns whether the rubric changed."""
    project = version.project
    lock_project(project.pk)
    before, criterion = require_rubric(project), criterion_of(project, version.criterion)
    if publish_rubric(project, with_judge(before.rubric, criterion, version.spec), by) == before:
        return False
    record(project, by, "judge.use", f"Put {version} of the judge of {criterion.id} in the rubric")
    return True


@transaction.atomic
def use_and_score(version: JudgeVersion, endpoint: Endpoint | None, by: User | None, **arguments: Any) -> Job:
    use_version(version, by)
    return start_scoring(version.project, by, endpoint, only_rated=True, criterion=version.criterion, **arguments)
