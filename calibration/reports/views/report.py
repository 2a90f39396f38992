"""The report as a whole, and what all of its pages share."""

import json
from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.jobs.models import Job
from annotate.jobs.work import has_worker
from annotate.kit.downloads import attachment
from annotate.kit.words import listed
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from calibration.reports import tasks
from calibration.reports.access import latest_report, reports_of, staleness
from calibration.reports.history import COMPUTED_FINGERPRINT
from calibration.reports.models import Report
from calibration.reports.sealing import can_still_seal, sealed_transcripts
from calibration.reports.standing import as_it_stands, for_programs, with_current_summaries
from calibration.reports.wording import scope
from calibration.reports.wording.given import OwnRecord
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.plain import Answers
from calibration.reports.wording.summary import (
    CriterionSummary,
    alerts,
    statuses,
    verdict_of,
)
from calibration.scorers.scoring import JUDGE

# Where each kind of next step is taken: on a page of the project, of the criterion, or of its best metric.
PROJECT_PLACES = {
    "queue": ("ratings:queue", "Open the queue"),
    "scores": ("scores:metrics", "Open the metrics"),
    "rubric": ("rubrics:rubric", "Open the rubric"),
    "report": ("reports:latest", "Open the latest report"),
    "release": ("reports:releases", "Release thresholds"),
    "board": ("reports:board", "Open the board’s page"),
}
CRITERION_PLACES = {
    "agreement": ("reports:agreement", "See where they disagree"),
    "drawn": ("reports:sample", "Say how"),
    "plan": ("reports:sample", "Plan it"),
    "audits": ("reports:audits", "See the audit"),
}
METRIC_PLACES = {"metric": ("reports:metric", "See its scores"), "explorer": ("reports:explorer", "Read them")}


@project_view(Role.LEAD)
def latest(request: HttpRequest, member: Membership) -> HttpResponse:
    if report := latest_report(member.project):
        return render(request, "reports/report.html", _on_screen(member, report) | _progress(member))
    return render(request, "reports/none.html", _progress(member) | {"rubric": current_rubric(member.project)})


@project_view(Role.LEAD)
def numbered(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    return render(request, "reports/report.html", _on_screen(member, report_numbered(member, number)))


@project_view(Role.LEAD, "POST")
def calibrate(request: HttpRequest, member: Membership) -> HttpResponse:
    newest = latest_report(member.project)
    if newest and request.POST.get("after", str(newest.number)) != str(newest.number) and not staleness(newest):
        messages.info(request, f"{newest} was made meanwhile and is up to date, so no other was started.")
    elif not tasks.start_calibration(member.project, member.user)[1]:
        messages.info(request, "A calibration was under way already, so no other was started.")
    return redirect("reports:latest", member.project.slug)


@project_view(Role.LEAD, "POST")
def replay(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    return redirect(tasks.start_replay(report_numbered(member, number), member.user))


@project_view(Role.LEAD)
def history(request: HttpRequest, member: Membership) -> HttpResponse:
    page = Paginator(reports_of(member.project).defer("text", "marks"), 50).get_page(request.GET.get("page"))
    return render(request, "reports/history.html", {"page": page, "reports": with_current_summaries(page)})


@project_view(Role.LEAD)
def as_json(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    document = json.dumps(for_programs(report_numbered(member, number)), indent=2)
    return attachment(document, "application/json", f"{member.project.slug}-report-{number}.json")


def report_numbered(member: Membership, number: int) -> Report:
    if (report := reports_of(member.project).filter(number=number).first()) is None:
        raise Http404("No such report.")
    return report


def nth(parts: Sequence[Part], number: int) -> Part:
    if not 1 <= number <= len(parts):
        raise Http404("The report has no such part.")
    return parts[number - 1]


def report_context(report: Report, document: Part | None = None) -> dict[str, Any]:
    newest = reports_of(report.project).values_list("number", flat=True).first()
    superseded = newest != report.number
    return {
        "report": report,
        "document": document or as_it_stands(report),
        "superseded": superseded,
        "stale": "" if superseded else listed(staleness(report)),
    }


def criterion_context(member: Membership, number: int, position: int) -> dict[str, Any]:
    report = report_numbered(member, number)
    context = report_context(report)
    criterion = nth(context["document"]["criteria"], position)
    return context | {"criterion": criterion, "position": position, "verdict": verdict_of(criterion)}


def first_screen(member: Membership, report: Report, position: int, verdict: CriterionSummary) -> tuple[Any, ...]:
    """Its answers, the link to its next step, and where a judge's own verdicts are not the raters'."""
    mistakes = disagreements(member, report, position, next(iter(verdict.own), None))
    return Answers(verdict), _step_link(member, report, position, verdict), mistakes


def _step_link(member: Membership, report: Report, position: int, verdict: CriterionSummary) -> dict[str, str] | None:
    place, arguments = verdict.step.place, [member.project.slug, report.number, position]
    if place == "release" and not member.is_admin:
        return None
    if place == "judge":
        url = reverse("judges:judges", args=arguments[:1], query={"criterion": verdict.criterion["id"]})
        return {"url": url, "label": "Improve the judge"}
    if place == "violations":
        url = reverse("studies:transcripts", args=arguments[:1], query={"violation": verdict.criterion["id"]})
        return {"url": url, "label": "Read them"}
    if place in PROJECT_PLACES:
        (name, label), arguments = PROJECT_PLACES[place], arguments[:1]
    elif place in CRITERION_PLACES:
        name, label = CRITERION_PLACES[place]
    else:
        (name, label), arguments = METRIC_PLACES[place], [*arguments, verdict.criterion["best"]["index"] + 1]
    return {"url": reverse(name, args=arguments), "label": label}


def with_transcripts(member: Membership, rows: Sequence[Part], *, ratings_only: bool = False) -> list[Part]:
    """Gives each row its transcript, and drops those that have been deleted or sealed since the report."""
    named = member.project.transcripts.filter(key__in=[row["conversation"] for row in rows]).defer("metadata")
    sealed = sealed_transcripts(member.project).filter(pk__in=[each.pk for each in named])
    hidden = set(sealed.values_list("pk", flat=True))
    by_key = {each.key: each for each in named if each.pk not in hidden}
    record_opened(member.user, [each.pk for each in by_key.values()], ratings_only=ratings_only)
    return [{**row, "transcript": by_key[row["conversation"]]} for row in rows if row["conversation"] in by_key]


def disagreements(member: Membership, report: Report, position: int, own: OwnRecord | None) -> list[dict[str, Any]]:
    """The first few conversations of each kind on which a judge's own verdict is not the raters'."""
    if own is None:
        return []
    # Listing them would put every rating in view, and no edit by hand could then be certified on any.
    is_held_back = _is_our_judge(own.metric) and can_still_seal(member.project)
    given, place = own.metric["given"], [member.project.slug, report.number, position, own.index]
    kinds = [
        ("Violations that it missed", "missed", own.missed, given["missed"]),
        ("Its false alarms", "false-alarms", own.false_alarms, given["false_alarms"]),
    ]
    can_explore = None not in (given["threshold"], own.metric["threshold"])
    return [
        {
            "title": title,
            "count": count,
            "is_held_back": is_held_back,
            "rows": [] if is_held_back else with_transcripts(member, [{"conversation": each} for each in ids]),
            "url": can_explore
            and reverse("reports:explorer", args=place, query={"threshold": given["threshold"], "list": listing}),
        }
        for title, listing, count, ids in kinds
        if count
    ]


def _is_our_judge(metric: Part) -> bool:
    is_computed = COMPUTED_FINGERPRINT.fullmatch(metric["fingerprint"] or "")
    return bool(metric.get("label") or (metric["metric"] == JUDGE.metric and is_computed))


def cleaned(form: BaseForm) -> dict[str, Any]:
    """For a small form that the browser has checked already."""
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise Refusal(f"{form[name].label}: {errors[0]}" if name in form.fields else str(errors[0]))
    return form.cleaned_data


def _on_screen(member: Membership, report: Report) -> dict[str, Any]:
    context = report_context(report)
    criteria = context["document"]["criteria"]
    uncovered = [("uncovered", each) for each in scope.by_criteria(criteria, scope.not_covered)]
    return context | {
        "warnings": [*alerts(criteria), *uncovered],
        "statuses": statuses(criteria),
        "criteria": [first_screen(member, report, *each) for each in enumerate(map(verdict_of, criteria), 1)],
        "drawn": scope.by_criteria(criteria, scope.drawn),
        "whose_ratings": scope.whose_ratings(context["document"]),
    }


def _progress(member: Membership) -> dict[str, Any]:
    job = Job.objects.filter(project=member.project, kind=tasks.calibrate.name).order_by("-pk").first()
    if job is None or job.state in (Job.State.DONE, Job.State.CANCELLED):
        return {}
    return {"job": job, "no_worker": job.state == Job.State.WAITING and not has_worker(job.lane)}
