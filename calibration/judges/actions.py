"""What the judge's page and the API both do, each a few steps long. What needs SciPy is imported where it is used."""

from typing import TYPE_CHECKING, Any, NamedTuple

from django.db import transaction

from annotate.accounts.models import Project, User
from annotate.jobs.models import Job
from annotate.kit.words import counted
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.judges.editing import EDITED, edit_version
from calibration.judges.models import JudgeVersion
from calibration.judges.tasks import start_try
from calibration.judges.trying import Try
from calibration.judges.using import give_every_criterion_a_judge, use_and_score, use_version
from calibration.judges.versions import current_version
from calibration.scorers.scoring import JUDGES
from calibration.scores.judges import judge_at
from calibration.scores.models import Endpoint
from calibration.scores.tasks import chosen_transcripts, start_scoring

if TYPE_CHECKING:
    from calibration.reports.learning_set import Example


class Outcome(NamedTuple):
    said: str
    job: Job | None
    version: JudgeVersion | None = None


@transaction.atomic
def judge_everything(project: Project, endpoint: Endpoint, by: User) -> Outcome:
    given, is_rated = give_every_criterion_a_judge(project, by), chosen_transcripts(project, only_rated=True).exists()
    job = start_scoring(project, by, endpoint, only_rated=True) if is_rated else None
    said = f"Gave {counted(given, 'criterion', 'criteria')} a judge." if given else "Every criterion has a judge."
    return Outcome(said if job else f"{said} Nothing is rated yet, so nothing was scored.", job)


def save_and_try(old: JudgeVersion, by: User, given: dict[str, Any]) -> Outcome:
    """`given` is a VersionForm's."""
    from calibration.reports.learning_set import set_aside

    project, endpoint, job = old.project, given["endpoint"], None
    found = set_aside(project, old.criterion, by)
    last = JudgeVersion.objects.filter(project=project, criterion=old.criterion).count()
    version = edit_version(old, by, found.examples(), **{name: given[name] for name in EDITED})
    if given["name"]:
        JudgeVersion.objects.filter(pk=version.pk).update(name=given["name"])
    saved = f"Saved as {version}." if version.number > last else f"Those are the words of {version}."
    said = [saved] * (version != old)
    if endpoint:
        tried = Try(version, found.criterion, str(judge_at(endpoint)))
        learning = project.transcripts.filter(pk__in=found.pks[found.members].tolist())
        if calls := tried.cost(learning, tried.scores(learning)).calls:
            try:
                job = start_try(version, endpoint, by, calls)
            except Refusal as refusal:
                said.append(str(refusal))
        elif len(found):
            said.append(f"{endpoint.name} has judged every conversation with these words already, so no call was made.")
    if not len(found):
        said.append("There is nothing to try it on yet.")
    return Outcome(" ".join(said), job, version)


def use(version: JudgeVersion, endpoint: Endpoint | None, by: User) -> Outcome:
    project, job, before = version.project, None, require_rubric(version.project)
    calls_a_judge = version.spec.type in JUDGES
    if (endpoint or not calls_a_judge) and chosen_transcripts(project, only_rated=True).exists():
        job = use_and_score(version, endpoint if calls_a_judge else None, by)
    else:
        use_version(version, by)
    used = current_version(project, version.criterion)
    stands = "was in the rubric already" if require_rubric(project) == before else "is in the rubric"
    scoring = "Scoring has started" if job else "Nothing was scored"
    return Outcome(f"Version {used.number} {stands}. {scoring}.", job, used)


def learning_example(version: JudgeVersion, transcript: int) -> "Example":
    from calibration.reports.learning_set import LearningSet

    for each in LearningSet(version.project, version.criterion).examples():
        if each.transcript.pk == transcript:
            return each
    raise Refusal("That conversation is no longer among those set aside for learning.")
