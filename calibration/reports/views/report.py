import json
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.jobs.leases import has_worker
from annotate.jobs.models import Job
from annotate.rubrics.access import current_rubric
from calibration.reports import tasks
from calibration.reports.access import latest_report, reports_of
from calibration.reports.freshness import served
from calibration.reports.models import Report
from calibration.reports.views.context import report_context, report_numbered, step_link
from calibration.reports.views.downloads import attachment
from calibration.reports.wording import scope
from calibration.reports.wording.findings import is_within_tolerance
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.verdict import Verdict, alerts, overview, statuses, verdict_of


@project_view(Role.LEAD)
def latest(request: HttpRequest, member: Membership) -> HttpResponse:
    if report := latest_report(member.project):
        return render(request, "reports/report.html", _summary(member, report) | _progress(member))
    return render(request, "reports/none.html", _progress(member) | {"rubric": current_rubric(member.project)})


@project_view(Role.LEAD)
def numbered(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    return render(request, "reports/report.html", _summary(member, report_numbered(member, number)))


@project_view(Role.LEAD, "POST")
def calibrate(request: HttpRequest, member: Membership) -> HttpResponse:
    tasks.start_calibration(member.project, member.user)
    return redirect("reports:latest", member.project.slug)


@project_view(Role.LEAD, "POST")
def replay(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    report = report_numbered(member, number)
    return redirect(
        tasks.replay.start(member.project, member.user, title=f"Replay of report {number}", report=report.number)
    )


@project_view(Role.LEAD)
def history(request: HttpRequest, member: Membership) -> HttpResponse:
    reports = reports_of(member.project).defer("text", "marks")
    return render(request, "reports/history.html", {"page": Paginator(reports, 50).get_page(request.GET.get("page"))})


@project_view(Role.LEAD)
def as_json(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    document = json.dumps(served(report_numbered(member, number)), indent=2)
    return attachment(document, "application/json", f"{member.project.slug}-report-{number}.json")


@project_view(Role.LEAD)
def printable(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    styles = Path(str(finders.find("css/calibrater.css"))).read_text(encoding="utf-8")
    report = report_numbered(member, number)
    context = _summary(member, report)
    context |= _for_a_board(context["document"], [verdict for verdict, _ in context["verdicts"]])
    page = render_to_string(
        "reports/printable.html", context | {"project": member.project, "styles": styles, "on_paper": True}
    )
    return attachment(page, "text/html; charset=utf-8", f"{member.project.slug}-report-{number}.html")


def _summary(member: Membership, report: Report) -> dict[str, Any]:
    context = report_context(report)
    criteria = context["document"]["criteria"]
    verdicts = [verdict_of(criterion) for criterion in criteria]
    return context | {
        "overview": overview(criteria),
        "verdicts": [(each, step_link(member, report, position, each)) for position, each in enumerate(verdicts, 1)],
        "drawn": scope.by_criteria(criteria, scope.drawn),
        "whose_ratings": scope.whose_ratings(context["document"]),
    }


def _for_a_board(document: Part, verdicts: list[Verdict]) -> dict[str, Any]:
    criteria = document["criteria"]
    certified = [verdict for verdict in verdicts if verdict.tone in ("certified", "doubted")]
    rated = [verdict for verdict in verdicts if verdict.criterion["violation_rate"]["upper_bound"] is not None]
    return {
        "alerts": alerts(criteria),
        "certified": certified,
        "rates": sorted(rated, key=lambda verdict: is_within_tolerance(verdict.criterion)),
        "not_covered": [
            *scope.by_criteria(criteria, scope.not_covered),
            *(sentence for tone, sentence in statuses(criteria) if tone not in ("certified", "doubted")),
        ],
        # The promises of 0.1.0 did not allow for looking again, and its metrics do not count their looks.
        "looks_unheeded": document["looks"] > 1 and any("looks" not in (each.best or {}) for each in certified),
    }


def _progress(member: Membership) -> dict[str, Any]:
    job = Job.objects.filter(project=member.project, kind=tasks.calibrate.name).order_by("-pk").first()
    if job is None or job.state in (Job.State.DONE, Job.State.CANCELLED):
        return {}
    return {"job": job, "no_worker": job.state == Job.State.WAITING and not has_worker(job.lane)}
