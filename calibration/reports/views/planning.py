"""Deciding from a report what to rate next."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.ratings.draws import MAX_SIZE, extend_sample
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import ALL_TRANSCRIPTS
from annotate.ratings.outcomes import Queued, why_no_more
from annotate.ratings.reach import reach_of, study_draw
from annotate.ratings.views.queue import described, say
from annotate.refusals import Refusal
from calibration.reports.access import unexplained_draws
from calibration.reports.audits import audit_again, start_audit
from calibration.reports.forms import AuditAgainForm, AuditForm, DrawnForm
from calibration.reports.tasks import start_calibration
from calibration.reports.views.report import cleaned, criterion_context
from calibration.reports.wording.numbers import Part


class RateMoreForm(forms.Form):
    population = forms.CharField(widget=forms.HiddenInput, strip=False, max_length=200)
    size_seen = forms.IntegerField(widget=forms.HiddenInput, required=False, min_value=0)
    more = forms.IntegerField(label="Conversations to add", min_value=1, max_value=MAX_SIZE)


@project_view(Role.LEAD)
def sample(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    context |= _against_the_queue(member.project, context["criterion"]) | {
        "drawn_form": DrawnForm() if unexplained_draws(member.project).exists() else None,
        "plan_query": _plan_query(context["criterion"]),
    }
    return render(request, "reports/criterion/sample.html", context)


def _against_the_queue(project: Project, criterion: Part) -> dict[str, Any]:
    """The report's plan, less what has been rated or queued since."""
    plan, rate = criterion["plan"], criterion["violation_rate"]
    if (draw := study_draw(project, plan["population"])) is None:
        return {}
    reach = reach_of(draw)
    drawn = plan.get("drawn", 0 if rate["upper_bound"] is None else rate["of"])  # 0.1.0 did not record it.
    lacking = max(0, drawn + plan["more_conversations"] - reach.size)
    initial = {"population": plan["population"], "size_seen": reach.size, "more": min(lacking, reach.room) or None}
    return {
        "reach": reach,
        "lacking": lacking,
        "shortfall": max(0, lacking - reach.spare) if plan["rate_known"] or reach.fixed or not reach.spare else 0,
        "why_no_more": why_no_more(draw, reach),
        "more_form": RateMoreForm(initial=initial),
    }


def _plan_query(criterion: Part) -> str:
    """Starts the planner from the rate that this study has found."""
    rate = (criterion.get("rate") or {}).get("estimate") or criterion["violation_rate"]["value"]
    return f"rate={100 * rate:.4g}" if rate and rate < 0.99 else ""


@project_view(Role.LEAD, "POST")
def queue_more(request: HttpRequest, member: Membership) -> HttpResponse:
    return _to_the_queue(
        request, member, extend_sample(member.project, member.user, **cleaned(RateMoreForm(request.POST)))
    )


@project_view(Role.LEAD, "GET", "POST")
def audits(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    form = AuditForm(request.POST if request.method == "POST" and "number" not in request.POST else None)
    try:
        if "number" in request.POST:
            again = cleaned(AuditAgainForm(request.POST))
            return _to_the_queue(request, member, audit_again(member.project, member.user, **again))
        if form.is_valid():
            return _to_the_queue(request, member, start_audit(member.project, member.user, **form.cleaned_data))
    except Refusal as refusal:
        if not form.is_bound:
            messages.error(request, str(refusal))
            return redirect(request.path)
        form.add_error(None, str(refusal))
    status = 400 if form.errors else 200
    return render(request, "reports/criterion/audits.html", context | {"form": form}, status=status)


def _to_the_queue(request: HttpRequest, member: Membership, queued: Queued) -> HttpResponse:
    then = " Calibrate again once the raters have finished." * bool(queued.new)
    say(request, f"{queued}{then}", changed=queued.new)
    return redirect("ratings:queue", member.project.slug)


@project_view(Role.LEAD, "POST")
def explain_imports(request: HttpRequest, member: Membership) -> HttpResponse:
    project, given = member.project, cleaned(DrawnForm(request.POST))
    population = given["population"] or ALL_TRANSCRIPTS
    if not (count := set_imported_draw(project, given["drawn"], member.user, population=population)):
        messages.info(request, "Someone has said how they were drawn already, so nothing was saved. It is shown below.")
        return redirect("ratings:queue", project.slug)
    messages.success(request, described(count, given["drawn"]))
    start_calibration(project, member.user)
    return redirect("reports:latest", project.slug)
