"""Starting Improve. From the page it only adds versions. The command also puts the winner to use."""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.models import Project, User, lock_project
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.progress import Progress, silent
from annotate.refusals import Conflict, Refusal
from calibration.judges.kept import Callees
from calibration.scores.endpoints import endpoint_of, pinned
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS


def calls_to_improve(project: Project, criterion_id: str, judge: Endpoint) -> tuple[int, int]:
    """From the page, at least and at most."""
    from calibration.improving.search import calls_needed
    from calibration.judges.searching import foreseen

    return calls_needed(foreseen(project, criterion_id, Callees.at(judge, None), finishes=False))


def start_improving(
    project: Project,
    criterion_id: str,
    by: User | None,
    judge: Endpoint,
    writer: Endpoint | None,
    max_calls: int | None,
) -> Job:
    arguments = _arguments(project, criterion_id, Callees.at(judge, writer), max_calls, finishes=False)
    with transaction.atomic():
        _require_none_under_way(project, arguments["criterion"])
        return improve.start(project, by, judge=pinned(judge), writer=pinned(writer), **arguments)


def improve_here(
    project: Project, criterion_id: str, callees: Callees, max_calls: int | None, progress: Progress
) -> JobOutcome:
    """For the command, whose addresses and keys never leave its process. It takes over from an earlier command."""
    arguments = _arguments(project, criterion_id, callees, max_calls, finishes=True)
    with transaction.atomic():
        # A command that was killed holds its lease for a while, and cannot be told from one that lives.
        earlier = _under_way(project, arguments["criterion"]).exclude(arguments__has_key="judge")
        earlier.update(state=Job.State.CANCELLED, ended=timezone.now())
        _require_none_under_way(project, arguments["criterion"])
    return improve.run_here(project, partial(_run, callees, True, progress), **arguments).outcome


@job_kind("improve", "Improving a judge", Lane.LONG)
def improve(work: Work) -> None:
    """Arguments: criterion, judge, writer and max_calls."""
    if (judge := endpoint_of(work.project, work.arguments.get("judge"))) is None:
        raise Refusal("Only the command that started this knows its judge. Run `calibrater improve` again.")
    _run(Callees.at(judge, endpoint_of(work.project, work.arguments["writer"])), False, silent, work)


def _run(callees: Callees, finishes: bool, progress: Progress, work: Work) -> None:
    from calibration.judges.searching import run_search  # SciPy is kept out of the server's start.

    run_search(callees, finishes, progress, work)


def _arguments(
    project: Project, criterion_id: str, callees: Callees, max_calls: int | None, finishes: bool
) -> dict[str, Any]:
    from calibration.improving.search import calls_needed
    from calibration.judges.searching import foreseen

    contest, cap = foreseen(project, criterion_id, callees, finishes), max_calls or MAX_CALLS
    least, most = calls_needed(contest)
    if cap < least:
        raise Refusal(
            f"Improving this judge needs at least {least} calls, and the cap is {cap}, so none was made. "
            f"With {most}, everything can be tried."
        )
    criterion = contest.bench.criterion.id
    return {"title": f"Improving the judge of {criterion}", "criterion": criterion, "max_calls": cap}


def _under_way(project: Project, criterion_id: str) -> QuerySet[Job]:
    lock_project(project.pk)
    unfinished = project.jobs.filter(kind=improve.name, state__in=Job.UNFINISHED)
    return unfinished.filter(pk__in=[job.pk for job in unfinished if job.arguments["criterion"] == criterion_id])


def _require_none_under_way(project: Project, criterion_id: str) -> None:
    if _under_way(project, criterion_id).exists():
        raise Conflict("This judge is being improved already, so no more was started. Wait for that, or cancel it.")
