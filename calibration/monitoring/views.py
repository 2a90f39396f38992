"""The pages for watching production."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.activity import record
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role, User, lock_project
from annotate.kit.middleware import page_that_sent
from annotate.kit.paging import key_in
from annotate.kit.words import counted
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.alerts.raising import open_alerts
from calibration.monitoring import inbox, plots, scoring
from calibration.monitoring.access import (
    monday_of,
    production,
    thresholds_in_force,
    unwatched,
    watch_of,
    weeks_of,
)
from calibration.monitoring.forms import ViewForm, WatchForm
from calibration.monitoring.models import Watch, Watched, Week
from calibration.monitoring.summary import badges_of, gaps, over_unwatched, slices, summaries
from calibration.monitoring.tasks import keep_up
from calibration.monitoring.weekly import accept_level
from calibration.reports.sealing import sealed_transcripts
from calibration.runs.scenario_forms import ScenarioForm

GONE = "That conversation is no longer flagged. It may have been scored again, or deleted."


@project_view(Role.LEAD)
def weeks(request: HttpRequest, member: Membership) -> HttpResponse:
    project, form = member.project, ViewForm(request.GET)
    thresholds = {each.criterion: each for each in thresholds_in_force(project)}
    latest, field = summaries(project), form.chosen("by")
    shown = summaries(project, form.chosen("week")) or latest
    problems, recent = scoring.problems(project), production(project).order_by("-pk")[:50]
    cards = [
        {
            "summary": each,
            "threshold": threshold,
            "problem": problems.get(each.criterion),
            "share_plot": plots.share_plot(each),
            "rate_plot": plots.rate_plot(each),
            "rows": [(week, each.changes.get(week.start), badges_of(week.findings)) for week in reversed(each.weeks)],
            "slices": slices(each.week, field) if field else [],
        }
        for each in shown
        if (threshold := thresholds.get(each.criterion))
    ]
    context = {
        "cards": cards,
        "latest": shown[0] if shown else None,
        "this_week": monday_of(project),
        "gaps": gaps(project, latest),
        "has_thresholds": bool(thresholds),
        "watch": watch_of(project),
        "over": over_unwatched(project, shown),
        "unwatched": unwatched(project),
        "alerts": open_alerts(project).count(),
        "field": field,
        "fields": sorted({name for metadata in recent.values_list("metadata", flat=True) for name in metadata})[:100],
    }
    return render(request, "monitoring/weeks.html", context)


@project_view(Role.LEAD, "POST")
def update(request: HttpRequest, member: Membership) -> HttpResponse:
    """With a week, it first takes that as the usual level, or no longer."""
    week = Week.objects.filter(project=member.project, pk=key_in(request.POST.get("week", "")) or 0).first()
    if week and not accept_level(week, "accept" in request.POST, member.user):
        messages.info(request, "That had been done already.")
    return redirect(keep_up.start(member.project, member.user))


@project_view(Role.LEAD)
def flags(request: HttpRequest, member: Membership) -> HttpResponse:
    project, week, show = member.project, ViewForm(request.GET).chosen("week"), request.GET.get("show")
    criteria = list(dict.fromkeys([*(each.criterion for each in summaries(project)), *watch_of(project).criteria]))
    criterion = next((each for each in criteria if each == request.GET.get("criterion")), next(iter(criteria), ""))
    own = weeks_of(project).filter(criterion=criterion)
    rows = inbox.flagged(project).filter(week__in=own.filter(start=week) if week else own, studied=False)
    rows, held = rows.filter(done=show == "done"), inbox.held_back(project)
    listed = rows.filter(held if show == "held" else ~held).order_by("-severity", "-transcript")
    # Joined, every flagged conversation would be read for the sorting.
    listed = listed.select_related(None).prefetch_related("week__project", "transcript__text")
    page = Paginator(listed, 20).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "entries": _entries(project, list(page), member),
        "held": 0 if show == "held" else rows.filter(held).count(),
        "criteria": criteria,
        "criterion": criterion,
        "starts": own.reverse().values_list("start", flat=True),
        "week": week,
        "show": show,
    }
    return render(request, "monitoring/flags.html", context)


def _entries(project: Project, flags: list[Watched], member: Membership) -> list[tuple[Watched, Any]]:
    """Each with what decided it, unless it is kept for certifying."""
    pks = [each.transcript_id for each in flags]
    sealed = set(sealed_transcripts(project).filter(pk__in=pks).values_list("pk", flat=True))
    record_opened(member.user, pks)
    return [(each, None if each.transcript_id in sealed else inbox.excerpt(each)) for each in flags]


@project_view(Role.LEAD, "POST")
def act(request: HttpRequest, member: Membership) -> HttpResponse:
    keys = [key_in(each) for each in request.POST.getlist("transcript")[:100]]
    rows = inbox.flagged(member.project).filter(transcript__in=keys, week__criterion=request.POST.get("criterion"))
    try:
        if (first := rows.first()) is None:
            raise Refusal(GONE)
        if "learn" in request.POST:
            messages.success(request, inbox.learn_from(first, member.user))
        else:
            done = "undo" not in request.POST
            said = (
                f"Marked {counted(count, 'conversation')} as {'done' if done else 'not done'}."
                if (count := rows.exclude(done=done).update(done=done))
                else "That had been done already."
            )
            messages.success(request, said)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(page_that_sent(request))


@project_view(Role.LEAD, "GET", "POST")
def scenario(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    """Nothing is copied from the conversation until the lead has saved the draft."""
    project, data = member.project, request.POST if request.method == "POST" else None
    rows = inbox.flagged(project).filter(transcript=pk, week__criterion=request.GET.get("criterion"))
    if (flag := rows.exclude(transcript__in=sealed_transcripts(project)).first()) is None and not data:
        messages.error(request, GONE)
        return redirect("monitoring:flags", project.slug)
    form = ScenarioForm(data, inbox.as_scenario(flag) if flag else None, require_rubric(project).rubric.criteria)
    if form.is_valid():
        try:
            stored = inbox.add_scenario(project, form.scenario(), member.user)
            messages.success(request, f"Added {form.cleaned_data['title']} to {stored.name}.")
            return redirect(stored)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    record_opened(member.user, [pk] if flag else [])
    context = {"form": form, "set_name": inbox.SET_NAME}
    return render(request, "monitoring/scenario.html", context, status=400 if form.errors else 200)


@replaceable("set-up")
def _settings(project: Project) -> str:
    watch, zone = watch_of(project), Project.objects.get(pk=project.pk).time_zone
    state = f"on, with at most {watch.daily_cap:,} calls a day" if watch.scoring else "off"
    return f"Time zone: {zone}. Hours of rating a week: {watch.review_hours:g}. Scoring: {state}."


@project_view(Role.LEAD, "GET", "POST")
def setup(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = WatchForm(request.POST if request.method == "POST" else None, project)
    if not form.is_valid():
        return render(
            request,
            "monitoring/setup.html",
            {"form": form, "scoring": scoring.standing(project)},
            status=400 if form.errors else 200,
        )
    change_watch(project, member.user, **form.cleaned_data)
    messages.success(request, "Saved.")
    return redirect("monitoring:setup", project.slug)


@transaction.atomic
def change_watch(project: Project, by: User, time_zone: str, **settings: Any) -> None:
    lock_project(project.pk)
    Project.objects.filter(pk=project.pk).update(time_zone=time_zone)
    Watch.objects.update_or_create(settings, project=project)
    scoring.look_again(project)
    record(project, by, "watch.settings", f"Changed how production is watched. {_settings(project)}")
