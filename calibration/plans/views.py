"""The planner's page, and the buttons that move a plan on."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.ratings.progress import expected_raters
from annotate.ratings.quick_pass import FULL_MINUTES, QUICK_MINUTES
from annotate.ratings.views.queue import say
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from calibration.plans import actions
from calibration.plans.models import Plan
from calibration.plans.stages import TITLES, USUAL_PANEL, Timetable, measured_minutes, plan_of, scores_by_metric
from calibration.reports.views.report import cleaned


class PlanForm(forms.Form):
    raters = forms.IntegerField(label="People", min_value=1, max_value=1000)
    hours = forms.FloatField(label="Hours from each", min_value=0.1, max_value=10_000)
    rate = forms.FloatField(label="Violations, your guess (%)", min_value=0.001, max_value=99)
    minutes = forms.FloatField(label="Minutes for a full sheet", min_value=0.05, max_value=600)
    quick_minutes = forms.FloatField(label="Minutes for “nothing wrong”", min_value=0.05, max_value=600)
    metric = forms.ChoiceField(label="Judge to draw by", required=False)

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data)
        metrics, measured = scores_by_metric(project), measured_minutes(project)
        self.fields["metric"].choices = [("", "The one with most scores"), *((name, name) for name in metrics)]  # type: ignore[attr-defined]
        self.panel = version.rubric.raters_per_item if (version := current_rubric(project)) else 1
        needless = {"metric": len(metrics) < 2, "minutes": "full" in measured, "quick_minutes": "quick" in measured}
        for name in filter(needless.__getitem__, needless):
            self.fields[name].widget = forms.HiddenInput()

    def clean_raters(self) -> int:
        if (raters := self.cleaned_data["raters"]) < self.panel:
            raise forms.ValidationError(f"The rubric gives each conversation {self.panel} raters. Lower that first.")
        return raters


class SetUpForm(PlanForm):
    aim = forms.ChoiceField(choices=Plan.Aim.choices)


class StageForm(forms.Form):
    stage = forms.ChoiceField(choices=TITLES.items())


@replaceable("plan")
def _as_it_stands(project: Project) -> str:
    return str(plan_of(project) or "There is no plan.")


@project_view(Role.LEAD, "GET", "POST")
def planner(request: HttpRequest, member: Membership) -> HttpResponse:
    project, saved = member.project, plan_of(member.project)
    if request.method == "POST":
        given = cleaned(SetUpForm(request.POST, project))
        return _act(
            request, member, lambda: actions.set_up(project, member.user, given), "That plan is set up already."
        )
    form = PlanForm(first_guess(project, saved) | request.GET.dict(), project)
    context: dict[str, Any] = {"form": form, "saved": saved, "timetable": saved and Timetable(saved)}
    if form.is_valid():
        context |= _proposed(plan_of(project) or Plan(project=project), form.cleaned_data)
    return render(request, "plans/plan.html" + ("#proposal" if "HX-Request" in request.headers else ""), context)


def first_guess(project: Project, saved: Plan | None) -> dict[str, Any]:
    if saved:
        stored = model_to_dict(saved, list(PlanForm.base_fields))
        metric = saved.metric if saved.metric in scores_by_metric(project) else ""
        return {name: str(value).removesuffix(".0") for name, value in stored.items()} | {"metric": metric}
    panel = version.rubric.raters_per_item if (version := current_rubric(project)) else USUAL_PANEL
    raters = max(expected_raters(project.pk).count(), panel)
    return {"raters": raters, "hours": 10, "rate": 2, "minutes": FULL_MINUTES, "quick_minutes": QUICK_MINUTES}


def _proposed(plan: Plan, given: dict[str, Any]) -> dict[str, Any]:
    from calibration.plans.proposal import Proposal  # It loads scipy.

    is_same = bool(plan.pk) and all(getattr(plan, name) == value for name, value in given.items())
    for name, value in given.items():
        setattr(plan, name, value)
    timetable = Timetable(plan)
    proposal = Proposal(timetable)
    rows = [(stage, timetable.portions.get(stage.name)) for stage in timetable.stages]
    return {"proposal": proposal, "rows": rows, "chosen": plan.aim if is_same else ""}


@project_view(Role.LEAD, "POST")
def start(request: HttpRequest, member: Membership) -> HttpResponse:
    return _act(request, member, lambda: actions.start(member.project, member.user, _stage(request)))


@project_view(Role.LEAD, "POST")
def skip(request: HttpRequest, member: Membership) -> HttpResponse:
    return _act(request, member, lambda: actions.skip(member.project, member.user, _stage(request)))


@project_view(Role.LEAD, "POST")
def cancel(request: HttpRequest, member: Membership) -> HttpResponse:
    cancelling = partial(actions.cancel, member.project, member.user, request.POST.get("plan"))
    return _act(request, member, cancelling, "The plan was cancelled already.")


def _stage(request: HttpRequest) -> str:
    return cleaned(StageForm(request.POST))["stage"]


def _act(request: HttpRequest, member: Membership, action: Callable[[], str], already: str = "") -> HttpResponse:
    try:
        said = action()
        say(request, said or already, changed=said)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("studies:overview", member.project.slug)
