"""Deciding what to rate: before a study, and from its report."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.ratings.draws import extend_draw, queue_random
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn
from annotate.ratings.progress import counted, queue_of, seconds_per_conversation
from annotate.refusals import Refusal
from annotate.rubrics.schema import CalibrationSettings
from annotate.rubrics.versions import current_rubric
from calibration.reports.forms import BudgetForm, DrawnForm, RateMoreForm
from calibration.reports.tasks import start_calibration
from calibration.reports.views.report import cleaned

USUAL_SECONDS = 180


@project_view(Role.LEAD)
def plan(request: HttpRequest, member: Membership) -> HttpResponse:
    from calibration.reports.wording.forecast import StudyGoals, chance, outlook  # These load scipy.
    from calibration.stats.planning import RatingBudget

    form = BudgetForm(_first_guess(member.project) | request.GET.dict())
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        given = form.cleaned_data
        budget = RatingBudget(given["raters"] * given["hours"], given["minutes"], given["raters_per_item"])
        goals = StudyGoals(
            budget, given["rate"] / 100, given["recall"] / 100, given["confidence"] / 100, given["metrics"]
        )
        found = outlook(goals, counted(queue_of(member.project)).transcripts)
        context |= {"outlook": found, "chance": chance(found.forecast.chance_to_certify)}
    return render(request, "reports/plan.html" + ("#outlook" if "HX-Request" in request.headers else ""), context)


@project_view(Role.LEAD, "POST")
def queue_more(request: HttpRequest, member: Membership) -> HttpResponse:
    project, given = member.project, cleaned(RateMoreForm(request.POST))
    draws = Draw.objects.filter(project=project, imported=False, drawn=Drawn.RANDOM, purpose=Draw.Purpose.STUDY)
    if draw := draws.filter(population=given["population"]).first():
        extend_draw(project, member.user, draw, given["more"])
    elif given["population"] == ALL_TRANSCRIPTS:
        queue_random(project, member.user, more=given["more"])
    else:
        raise Refusal(f"“{given['population']}” was drawn outside calibrater. Declare it on the Queue page first.")
    messages.success(request, "They are queued. Calibrate again once the raters have finished them all.")
    return redirect("ratings:queue", project.slug)


@project_view(Role.LEAD, "POST")
def explain_imports(request: HttpRequest, member: Membership) -> HttpResponse:
    given = cleaned(DrawnForm(request.POST))
    set_imported_draw(member.project, given["drawn"], member.user, population=given["population"] or ALL_TRANSCRIPTS)
    start_calibration(member.project, member.user)
    return redirect("reports:latest", member.project.slug)


def _first_guess(project: Project) -> dict[str, Any]:
    version = current_rubric(project)
    settings = version.rubric.calibration if version else CalibrationSettings()
    per_item = version.rubric.raters_per_item if version else 3
    return {
        "raters": max(project.memberships.filter(role=Role.RATER, active=True).count(), per_item),
        "hours": 10,
        "minutes": f"{max((seconds_per_conversation(project) or USUAL_SECONDS) / 60, 0.1):.2g}",
        "raters_per_item": per_item,
        "rate": 5,
        "metrics": 1,
        "recall": f"{settings.recall * 100:g}",
        "confidence": f"{settings.confidence * 100:g}",
    }
