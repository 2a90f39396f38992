"""The pages for releasing thresholds, and for the sealed share."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.kit.downloads import attachment
from annotate.refusals import Refusal
from calibration.gate import Thresholds
from calibration.reports.access import current_release, latest_report, releases_of
from calibration.reports.forms import PickForm, ReleaseForm, SealForm
from calibration.reports.models import Release, Report
from calibration.reports.releases import (
    chosen_file,
    differences,
    go_back_to,
    note_export,
    release_thresholds,
    unchecked_differences,
)
from calibration.reports.sealing import lift_seal, open_sealed, set_seal, standing_seal
from calibration.reports.standing import for_export, released_file
from calibration.reports.thresholds import FORMATS, inconclusive, unchecked_by
from calibration.reports.views.report import cleaned, nth, report_context, report_numbered
from calibration.reports.wording.findings import violation_alpha
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.summary import audit_alerts, judgement

PER_PAGE = 20


@project_view(Role.ADMIN)
def releases(request: HttpRequest, member: Membership) -> HttpResponse:
    return _page(request, member, latest_report(member.project))


@project_view(Role.ADMIN, "GET", "POST")
def from_report(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    """The form names its report, so what is released is what was shown, even if a newer one has come since."""
    report = report_numbered(member, number)
    if request.method == "GET":
        return _page(request, member, report)
    document = for_export(report)
    form = _form(report, document, request.GET, request.POST)
    note, chosen = cleaned(form)["note"], [option.threshold for option in form.chosen()]
    if "HX-Request" in request.headers:
        return render(request, "reports/releases.html#preview", _preview(form, document, _in_force(member)))
    if kind := request.POST.get("download"):
        response = _attachment(chosen_file(report, chosen), kind)
        note_export(member.project, member.user, report)
        return response
    messages.success(request, f"{release_thresholds(report, member.user, chosen, note)} is now in force.")
    return redirect("reports:releases", member.project.slug)


@project_view(Role.ADMIN)
def download(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    release = get_object_or_404(releases_of(member.project), number=number)
    response = _attachment(released_file(release).thresholds, request.GET.get("format", "json"))
    note_export(member.project, member.user, release)
    return response


@project_view(Role.ADMIN, "POST")
def restore(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    release = go_back_to(get_object_or_404(releases_of(member.project), number=number), member.user)
    messages.success(request, f"{release} is now in force, with the thresholds of release {number}.")
    return redirect("reports:releases", member.project.slug)


@project_view(Role.LEAD, "GET", "POST")
def seal(request: HttpRequest, member: Membership) -> HttpResponse:
    form = SealForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        set_seal(member.project, form.cleaned_data["percent"], member.user)
        return redirect("reports:seal", member.project.slug)
    context = {"form": form, "seal": standing_seal(member.project)}
    return render(request, "reports/seal.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "POST")
def lift(request: HttpRequest, member: Membership) -> HttpResponse:
    lift_seal(member.project, member.user)
    return redirect("reports:seal", member.project.slug)


@project_view(Role.LEAD, "POST")
def open_one(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    open_sealed(get_object_or_404(member.project.transcripts, pk=pk), member.user)
    return redirect("studies:transcript", member.project.slug, pk)


def _page(request: HttpRequest, member: Membership, report: Report | None) -> HttpResponse:
    current = _in_force(member)
    listed = releases_of(member.project).select_related("report").defer("report__text", "report__marks")
    page = Paginator(listed, PER_PAGE).get_page(request.GET.get("page"))
    context: dict[str, Any] = {"current": current, "page": page, "history": _with_changes(list(page), member)}
    if current:
        context["current_inconclusive"] = inconclusive(current.unchecked)
    if report:
        document = for_export(report)
        form = _form(report, document, request.GET, None)
        context |= report_context(report, document) | _preview(form, document, current)
        context |= {"form": form, "alerts": audit_alerts(document["criteria"])}
    return render(request, "reports/releases.html", context)


def _attachment(thresholds: Thresholds, kind: str) -> HttpResponse:
    if kind not in FORMATS:
        raise Refusal(f"Thresholds come as {', '.join(FORMATS)}. Ask for one of those.")
    return attachment(FORMATS[kind].render(thresholds), FORMATS[kind].media_type, f"thresholds.{kind}")


def _in_force(member: Membership) -> Thresholds | None:
    release = current_release(member.project)
    return released_file(release).thresholds if release else None


def _with_changes(shown: list[Release], member: Membership) -> list[tuple[Release, Any]]:
    earlier = releases_of(member.project).filter(number__in=[each.number - 1 for each in shown])
    before = {each.number + 1: each.thresholds.thresholds for each in earlier}
    return [(each, differences(before.get(each.number, []), each.thresholds.thresholds)) for each in shown]


def _preview(form: ReleaseForm, document: Part, current: Thresholds | None) -> dict[str, Any]:
    chosen = [option.threshold for option in form.chosen()]
    unchecked = unchecked_by(document, chosen)
    changes = differences(current.thresholds if current else [], chosen)
    return {
        "current": current,
        "chosen": chosen,
        "uncertified": [each.criterion for each in chosen if each.status != "certified"],
        "unchecked": unchecked,
        "inconclusive": inconclusive(unchecked),
        "changes": changes or unchecked_differences(current.unchecked if current else [], unchecked),
    }


def _form(report: Report, document: Part, query: QueryDict, data: QueryDict | None) -> ReleaseForm:
    return ReleaseForm(data, document["criteria"], _hand_picked(report, query) if "threshold" in query else {})


def _hand_picked(report: Report, query: QueryDict) -> dict[str, Part]:
    from calibration.analysis.alternatives import hand_picked
    from calibration.reports.calibrating import evidence_of  # These load scipy.

    pick = cleaned(PickForm(query))
    criterion = nth(report.document["criteria"], pick["criterion"])
    metric = nth(criterion["metrics"], pick["metric"])
    if metric["threshold"] is None:
        raise Http404("This metric has no threshold to move.")
    version, alpha = (metric["metric"], metric["fingerprint"]), violation_alpha(criterion)
    picked = {**metric, **hand_picked(evidence_of(report), criterion["id"], *version, pick["threshold"], alpha)}
    if picked["status"] == "unusable":
        raise Refusal(f"{judgement(criterion, picked)} Pick another threshold, or change the rubric's settings.")
    return {criterion["id"]: picked}
