"""The page for a board: on screen, where it is completed and signed, and as a file that stands alone."""

import hashlib
import json
from pathlib import Path
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.staticfiles import finders
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.downloads import attachment
from annotate.kit.words import listed
from calibration.reports import board
from calibration.reports.access import latest_report
from calibration.reports.models import BoardText, Report
from calibration.reports.views.report import cleaned, report_context, report_numbered
from calibration.reports.wording import findings, scope
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.plain import Answers
from calibration.reports.wording.summary import STANDING, best_metric, verdict_of
from calibration.scores.judges import judges_by_fingerprint


class TextForm(forms.ModelForm):
    class Meta:
        model, fields = BoardText, board.FIELDS
        widgets = {name: forms.Textarea({"rows": 3, "dir": "auto"}) for name in ("qualifications", "actions")}


class SignForm(forms.Form):
    name = forms.CharField(label="Your name and position", max_length=200)


@replaceable("page for the board")
def _typed(project: Project, number: int) -> str:
    rows = BoardText.objects.filter(report__project=project, report__number=number).values_list(*board.FIELDS)
    return "\n\n".join(rows.first() or ["Nothing is written."])


@project_view(Role.LEAD)
def latest(request: HttpRequest, member: Membership) -> HttpResponse:
    if (report := latest_report(member.project)) is None:
        return redirect("reports:latest", member.project.slug)
    page = board.BoardPage(report)
    text_form = TextForm(initial=model_to_dict(page.last_typed) if page.last_typed else {})
    controls = {"text_form": text_form, "sign_form": SignForm(), "read": _digest(page)}
    return render(request, "reports/board.html", _context(page) | controls)


@project_view(Role.LEAD)
def printable(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    return printable_page(report_numbered(member, number))


def printable_page(report: Report) -> HttpResponse:
    styles = Path(str(finders.find("css/calibrater.css"))).read_text(encoding="utf-8")
    context = _context(board.BoardPage(report)) | {"project": report.project, "styles": styles}
    page = render_to_string("reports/printable.html", context)
    return attachment(page, "text/html; charset=utf-8", f"{report.project.slug}-report-{report.number}.html")


@project_view(Role.LEAD, "POST")
def write(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    board.write(report_numbered(member, number), member.user, cleaned(TextForm(request.POST)))
    messages.success(request, f"Saved the text for report {number}.")
    return redirect("reports:board", member.project.slug)


@project_view(Role.LEAD, "POST")
def sign(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    page, name = board.BoardPage(report_numbered(member, number)), cleaned(SignForm(request.POST))["name"]
    if request.POST.get("read") != _digest(page) or page.report != latest_report(member.project):
        messages.error(request, "Nothing was signed, since the page has changed since you opened it. Read it again.")
    elif board.sign(page, member.user, name):
        messages.success(request, f"Signed report {number}.")
    else:
        messages.info(request, "You had signed this already.")
    return redirect("reports:board", member.project.slug)


def _digest(page: board.BoardPage) -> str:
    return hashlib.sha256(json.dumps(page.substance).encode()).hexdigest()


def _judge(criterion: Part, models: dict[str, str]) -> str:
    """The versions that speak for it, each with its language model if that is known."""
    if not (best := best_metric(criterion)):
        return ""

    def named(metric: Part) -> str:
        version = findings.version_name(criterion, metric) if metric["fingerprint"] else "version not stated"
        model = models.get(metric["fingerprint"], "")
        return f"{metric['metric']} ({version}{f', {model}' * (model not in version)})"

    drew = [found] if (found := criterion.get("by_score")) and found["metric"] else []
    parts = drew if drew and findings.is_rate_only(criterion) else best.get("weights", [best]) + drew
    read = {(part["metric"], part["fingerprint"]) for part in parts}
    return listed(named(each) for each in criterion["metrics"] if (each["metric"], each["fingerprint"]) in read) + "."


def _context(page: board.BoardPage) -> dict[str, Any]:
    criteria = page.document["criteria"]
    answers = {each["id"]: Answers(verdict_of(each)) for each in criteria}
    models = judges_by_fingerprint(page.report.project, page.report.rubric_version.rubric)
    certified = [each.verdict.best or {} for each in answers.values() if each.verdict.tone in STANDING]
    return report_context(page.report, page.document) | {
        "board": page,
        "answers": sorted(answers.values(), key=lambda each: (not each.bad_news, each.rate[0] != "bad")),
        "period": scope.period(criteria),
        "chatbots": scope.chatbots(criteria),
        "checks": scope.by_criteria(criteria, lambda each: _judge(each, models)),
        "whose_ratings": scope.whose_ratings(page.document),
        "drawn": scope.by_criteria(criteria, scope.drawn),
        "not_covered": scope.by_criteria(criteria, scope.not_covered),
        "limits": scope.by_criteria(criteria, lambda each: answers[each["id"]].limits),
        "agreement": scope.by_criteria(criteria, findings.agreement_in_words),
        # The promises of 0.1.0 did not allow for looking again, and its metrics do not count their looks.
        "looks_unheeded": page.document["looks"] > 1 and any("looks" not in each for each in certified),
    }
