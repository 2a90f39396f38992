"""A project's reports and releases, and whether its data have moved on since."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from annotate.accounts.models import ActivityEntry, Project
from annotate.jobs.models import Job
from annotate.ratings.models import Draw, Drawn, Item, Place, Rating
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.models import Transcript
from calibration.reports.models import Release, Report
from calibration.scores.models import MetricVersion, StoredScore

# PostgreSQL may commit keys out of order, so a mark counts the newest rows and does not just name the last.
RECENT_ROWS = 200
FAIR_SAMPLE = 2000
NO_ROWS = {"from": 0, "rows": 0, "last": 0}
CHANGES = {
    "ratings": "ratings were added or revised",
    "scores": "scores were added or replaced",
    "transcripts": "transcripts were added",
    "deletions": "data were deleted",
    "seal": "conversations that were kept for certifying were opened",
    "statements": "a statement of independence was made or withdrawn",
    "choices": "another version of a metric became current",
}
_UNMADE: dict[str, str] = {Job.State.FAILED: "failed", Job.State.CANCELLED: "was cancelled"}


def reports_of(project: Project) -> QuerySet[Report]:
    """Newest first."""
    return Report.objects.filter(project=project).select_related("project").defer("pairs").order_by("-number")


def latest_report(project: Project) -> Report | None:
    return reports_of(project).first()


class NoReportYet(Conflict):
    """The last calibration has made no report, so the latest is not the one that was asked for."""

    def __init__(self, job: Job) -> None:
        self.code = "calibration_running" if job.unfinished else "calibration_failed"
        self.clause = f"a calibration {_UNMADE.get(job.state, 'was started, and has not ended')}"
        remedy = "Wait for it." if job.unfinished else f"{job.cause} Calibrate again.".strip()
        super().__init__(f"Since the latest report, {self.clause}. {remedy}")


def unmade_report(project: Project) -> NoReportYet | None:
    job = project.jobs.filter(kind="calibrate").order_by("pk").last()
    return NoReportYet(job) if job and job.state != Job.State.DONE else None


def older_report_note(project: Project) -> str:
    """For what goes by the latest report, where that is not the one that was last asked for."""
    unmade = None if current_release(project) else unmade_report(project)
    if unmade and unmade.code == "calibration_failed" and (report := latest_report(project)):
        return f"This goes by report {report.number}, though {unmade.clause} since."
    return ""


def require_report(project: Project, number: int | None = None) -> Report:
    if (latest := latest_report(project)) is None:
        raise Refusal(f"The project {project.slug} has no report yet. Make one: calibrater calibrate {project.slug}")
    if number is None:
        return latest
    if number > latest.number or (report := reports_of(project).filter(number=number).first()) is None:
        raise Refusal(f"There is no report {number}. The latest is {latest.number}.")
    return report


def releases_of(project: Project) -> QuerySet[Release]:
    """Newest first."""
    return Release.objects.filter(project=project).order_by("-number")


def current_release(project: Project) -> Release | None:
    return releases_of(project).first()


def require_release(project: Project, number: int | None = None) -> Release:
    if (current := current_release(project)) is None:
        raise Refusal("No thresholds have been released yet. An admin can release them on the Thresholds page.")
    if number is None:
        return current
    if number > current.number or (release := releases_of(project).filter(number=number).first()) is None:
        raise Refusal(f"There is no release {number}. The latest is {current.number}.")
    return release


def unexplained_draws(project: Project) -> QuerySet[Draw]:
    return Draw.objects.filter(project=project, imported=True, drawn=Drawn.UNKNOWN, purpose=Draw.Purpose.STUDY)


def fair_sample(transcripts: QuerySet[Transcript]) -> list[int]:
    """All of them, or the start of their random order. For what need not be exact, and must not grow with them."""
    return list(transcripts.order_by("position").values_list("pk", flat=True)[:FAIR_SAMPLE])


def take_marks(project: Project) -> dict[str, Any]:
    return {name: _mark(rows) for name, rows in _watched(project).items()} | {"draws": _draws(project)}


def staleness(report: Report) -> list[str]:
    """What has happened since, as clauses. Empty when the report is current. It takes a few indexed queries."""
    project, marks = report.project, report.marks
    growth = {name: _growth(rows, marks.get(name, NO_ROWS)) for name, rows in _watched(project).items()}
    if is_watched := import_string(settings.IS_WATCHED)(project):
        growth |= _beyond_routine(project, marks, growth)
    changes = [CHANGES[name] for name, rows in growth.items() if rows > 0]
    if min(growth.values()) < 0 and growth["deletions"] <= 0:
        changes.append("data were removed or moved")
    (imported, planned, short), then = _draws(project), marks["draws"]
    if is_watched:  # A weekly review too may be rated elsewhere, or end short of raters.
        imported, short = imported[: len(then[0])], then[-1]
    if not changes and [imported, planned, short] != then:
        changes.append("the sample changed")
    if (rubric := current_rubric(project)) and rubric.pk != report.rubric_version_id:
        changes.append("the rubric changed")
    if unmade := unmade_report(project):
        changes.append(unmade.clause)
    return changes


def served(report: Report) -> dict[str, Any]:
    """The document as programs get it. Its dates stand apart, so that equal data give equal `criteria`."""
    document = report.whole_document()
    dates = {
        each["id"]: _take_dates(each, "period") | {"audits": [_take_dates(audit) for audit in each["audits"]]}
        for each in document["criteria"]
    }
    return document | {"dates": dates, "stale": staleness(report)}


def _take_dates(part: dict[str, Any], *more: str) -> dict[str, Any]:
    return {name: part.get("coverage", {}).pop(name, None) for name in ("arrived", "rated", "imported", *more)}


def _watched(project: Project) -> dict[str, QuerySet]:
    entries = ActivityEntry.objects.filter(project=project)
    return {
        "ratings": Rating.objects.filter(project=project),
        "scores": StoredScore.objects.filter(metric__in=MetricVersion.objects.filter(project=project)),
        "transcripts": Transcript.objects.filter(project=project),
        "deletions": entries.filter(action__contains="delete"),
        "seal": entries.filter(action__startswith="seal."),
        "statements": entries.filter(action__in=["metric.independent", "metric.withdraw"]),
        "choices": entries.filter(action="metric.choose"),
    }


def _beyond_routine(project: Project, marks: dict[str, Any], growth: dict[str, int]) -> dict[str, int]:
    """Production comes, is scored, is reviewed and expires all the time. That is for the weeks to tell."""
    reviewed = Place.objects.filter(draw__project=project, draw__details__has_key="week").values("transcript")
    study = Rating.objects.filter(project=project).exclude(transcript__in=reviewed)
    new_ratings = study.filter(pk__gt=marks["ratings"]["last"])
    new_scores = StoredScore.objects.filter(transcript__in=study.values("transcript"), pk__gt=marks["scores"]["last"])
    return {
        "transcripts": 0,
        "scores": new_scores.exists(),
        "ratings": new_ratings.exists() or min(growth["ratings"], 0),
    }


def _mark(rows: QuerySet) -> dict[str, int]:
    recent = list(rows.order_by("-pk").values_list("pk", flat=True)[:RECENT_ROWS])
    return {"from": recent[-1] if recent else 0, "rows": len(recent), "last": recent[0] if recent else 0}


def _growth(rows: QuerySet, mark: dict[str, int]) -> int:
    return rows.filter(pk__gte=mark["from"])[: mark["rows"] + 1].count() - mark["rows"]


def _draws(project: Project) -> list[Any]:
    """The queue's own draws move with every rater who asks for work, which by itself changes no result."""
    draws = Draw.objects.filter(project=project).order_by("pk")
    imported = [[draw.pk, draw.drawn, draw.population, draw.reached] for draw in draws if draw.imported]
    planned = [[draw.pk, draw.planned] for draw in draws if draw.planned]
    return [imported, planned, Item.objects.filter(project=project, state=Item.State.SHORT).count()]
