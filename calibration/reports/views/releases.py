"""The pages for releasing thresholds."""

import hashlib
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import urlencode

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.downloads import attachment
from annotate.refusals import Refusal
from calibration.gate import Thresholds
from calibration.reports.access import current_release, latest_report, releases_of, unmade_report
from calibration.reports.forms import ChoicesForm, PickForm, ReleaseForm
from calibration.reports.models import Release, Report
from calibration.reports.offers import offers_of
from calibration.reports.releases import (
    chosen_file,
    differences,
    hand_picked,
    note_export,
    put_in_force,
    unchecked_differences,
)
from calibration.reports.standing import for_export, released_file
from calibration.reports.thresholds import FORMATS, inconclusive
from calibration.reports.views.report import cleaned, nth, report_context, report_numbered
from calibration.reports.wording.numbers import Part, cut
from calibration.reports.wording.summary import audit_alerts

NOT_AS_PREVIEWED = "That is no longer what the preview showed, so nothing was released. Read it again below."
PER_PAGE = 20


@replaceable("release")
def _stands(project: Project) -> str:
    if (release := current_release(project)) is None:
        return "Nothing is released."
    entries = (
        f"{each.criterion}: {each.metric} {cut(each.threshold, each.flag_when)}"
        for each in release.thresholds.thresholds
    )
    return "\n".join([f"{release}, by {release.released_by or 'the command line'}. {release.note}", *entries])


@project_view(Role.ADMIN)
def releases(request: HttpRequest, member: Membership) -> HttpResponse:
    report, release = latest_report(member.project), current_release(member.project)
    choosing = _choosing(request, report, release) | {"unmade": unmade_report(member.project)} if report else {}
    return _page(request, member, release, choosing)


@project_view(Role.ADMIN, "GET", "POST")
def from_report(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    """The address names its report, so what is released is what was shown, even if a newer one has come since."""
    report, release = report_numbered(member, number), current_release(member.project)
    context = _choosing(request, report, release)
    if kind := request.GET.get("download"):
        response = _attachment(chosen_file(context["document"], context["form"].chosen()), kind)
        note_export(member.project, member.user, report)
        return response
    if "HX-Request" in request.headers:
        return render(request, "reports/releases.html#preview", context)
    if _confirm(request, context, lambda note: put_in_force(report, context["file"], member.user, release, note)):
        return redirect("reports:releases", member.project.slug)
    return _page(request, member, release, context)


@project_view(Role.ADMIN)
def download(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    release = get_object_or_404(releases_of(member.project), number=number)
    response = _attachment(released_file(release).thresholds, request.GET.get("format", "json"))
    note_export(member.project, member.user, release)
    return response


@project_view(Role.ADMIN, "GET", "POST")
def restore(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    old, release = get_object_or_404(releases_of(member.project), number=number), current_release(member.project)
    file = released_file(old).thresholds
    context = _preview(request, file, release) | {"old": old}
    if _confirm(request, context, lambda note: put_in_force(old.report, file, member.user, release, note, number)):
        return redirect("reports:releases", member.project.slug)
    return render(request, "reports/restore.html", context, status=_status(request))


def _confirm(request: HttpRequest, preview: dict[str, Any], release: Callable[[str], Release]) -> bool:
    """Releases the file only if the form's preview showed this very one. An audit, say, may have come between."""
    if request.method != "POST" or not preview["note_form"].is_valid():
        return False
    if not preview["file"] or request.POST.get("previewed") != preview["previewed"]:
        messages.error(request, NOT_AS_PREVIEWED)
        return False
    try:
        made = release(preview["note_form"].cleaned_data["note"])
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return False
    whose = f", with the thresholds of release {made.restores}" if made.restores else ""
    messages.success(request, f"{made} is now in force{whose}.")
    return True


def _status(request: HttpRequest) -> int:
    return 400 if request.method == "POST" else 200


def _page(request: HttpRequest, member: Membership, release: Release | None, choosing: dict[str, Any]) -> HttpResponse:
    unread = ["report__text", "report__pairs", "report__marks"]
    listed = releases_of(member.project).select_related("report").defer(*unread)
    page = Paginator(listed, PER_PAGE).get_page(request.GET.get("page"))
    context: dict[str, Any] = choosing | {"page": page, "history": _with_changes(list(page), member)}
    if release:  # So there is a report too.
        context["current_inconclusive"] = inconclusive(context["current"].unchecked)
    if choosing:
        context |= report_context(context["report"], context["document"])
        context["alerts"] = audit_alerts(context["document"]["criteria"])
    return render(request, "reports/releases.html", context, status=_status(request))


def _attachment(thresholds: Thresholds, kind: str) -> HttpResponse:
    if kind not in FORMATS:
        raise Refusal(f"Thresholds come as {', '.join(FORMATS)}. Ask for one of those.")
    return attachment(FORMATS[kind].render(thresholds), FORMATS[kind].media_type, f"thresholds.{kind}")


def _with_changes(shown: list[Release], member: Membership) -> list[tuple[Release, Any]]:
    earlier = releases_of(member.project).filter(number__in=[each.number - 1 for each in shown])
    before = {each.number + 1: each.thresholds.thresholds for each in earlier}
    return [(each, differences(before.get(each.number, []), each.thresholds.thresholds)) for each in shown]


def _choosing(request: HttpRequest, report: Report, release: Release | None) -> dict[str, Any]:
    """The choices are in the address, and the preview hands the same ones to the Release button."""
    document, given = for_export(report), request.POST if request.method == "POST" else request.GET
    pick = cleaned(PickForm(given)) if "threshold" in given else {}
    form = ChoicesForm(given, offers_of(report, document, release, _hand_picked(report, **pick) if pick else {}))
    chosen, state = form.chosen(), {**pick, **form.initial}
    context = {"report": report, "document": document, "form": form, "pick": pick.items(), "state": state.items()}
    file = chosen_file(document, chosen) if chosen else None
    return context | {"query": urlencode(state)} | _preview(request, file, release)


def _preview(request: HttpRequest, file: Thresholds | None, release: Release | None) -> dict[str, Any]:
    current = released_file(release).thresholds if release else None
    note_form = ReleaseForm(request.POST if request.method == "POST" else None)
    context = {"current": current, "file": file, "note_form": note_form}
    if file is None:
        return context
    changes = differences(current.thresholds if current else [], file.thresholds)
    changed = {each.criterion for each in changes}
    return context | {
        "changes": changes or unchecked_differences(current.unchecked if current else [], file.unchecked),
        "unchanged": [each.criterion for each in file.thresholds if each.criterion not in changed],
        "uncertified": [each.criterion for each in file.thresholds if each.status != "certified"],
        "inconclusive": inconclusive(file.unchecked),
        "previewed": hashlib.sha256(file.model_dump_json(exclude={"created"}).encode()).hexdigest(),
    }


def _hand_picked(report: Report, criterion: int, metric: int, threshold: float) -> dict[str, Part]:
    asked = nth(report.document["criteria"], criterion)
    if (fitted := nth(asked["metrics"], metric))["threshold"] is None:
        raise Http404("This metric has no threshold to move.")
    return hand_picked(report, asked, fitted, threshold)
