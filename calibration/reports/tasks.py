"""Calibrating, and replaying a report, as jobs."""

from django.db import transaction

from annotate.accounts.models import Project, User, lock_project
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job
from annotate.jobs.work import JobOutcome, Work
from annotate.ratings.draws import catch_up
from annotate.rubrics.versions import require_rubric
from calibration.reports.access import require_report, take_marks
from calibration.reports.models import Report
from calibration.reports.standing import with_current_summaries


@job_kind("calibrate", "Calibration")
def calibrate(work: Work) -> None:
    # These load numpy and scipy, which the server's start should not wait for.
    from calibration.analysis.report import analyse
    from calibration.reports.calibrating import keep_evidence, store_report
    from calibration.reports.coverage import add_coverage
    from calibration.reports.gathering import gather

    work.progress(0, 1, "Reading ratings and scores")
    catch_up(work.project)  # Closes conversations that wait for a rater who has left.
    gathered = gather(work.project)
    findings = analyse(gathered.evidence, lambda done, total, key: work.progress(done + 1, total + 1, f"Fitting {key}"))
    add_coverage(gathered, findings)
    kept = keep_evidence(work.project, gathered.evidence)
    with work.finishing() as outcome:
        report = store_report(gathered, kept, findings, work.by)
        [report] = with_current_summaries([report])
        outcome.update(summary=f"{report}: {report.summary}.", url=report.get_absolute_url(), report=report.number)


@job_kind("replay", "Replay of a report")
def replay(work: Work) -> JobOutcome:
    from calibration.reports.calibrating import check_replay

    report = require_report(work.project, work.arguments["report"])
    check_replay(report, work.progress)
    return {"summary": f"{report} was computed again from its evidence, and every figure is the same."}


def start_replay(report: Report, by: User | None) -> Job:
    return replay.start(report.project, by, title=f"Replay of report {report.number}", report=report.number)


@transaction.atomic
def start_calibration(project: Project, by: User | None) -> tuple[Job, bool]:
    """The job, and whether it is new. One that has read the same data, or has yet to read any, will do."""
    lock_project(project.pk)
    asked_at = take_marks(project) | {"rubric": require_rubric(project).number}
    for job in Job.objects.filter(project=project, kind=calibrate.name, state__in=Job.UNFINISHED):
        if job.state == Job.State.WAITING or job.arguments.get("asked_at") == asked_at:
            return job, False
    return calibrate.start(project, by, asked_at=asked_at), True
