"""A project's first page: what to do next, and how the study is going."""

from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.words import counted
from annotate.ratings.draws import catch_up
from annotate.ratings.progress import RatingProgress, expected_finish, open_flags, paces, progress_of, queue_of
from annotate.ratings.splits import split_items
from annotate.ratings.views.queue import deal_with_flag
from calibration.dashboard.path import Path
from calibration.packs.catalog import CAVEAT, PACKS, load_pack
from calibration.reports.wording import scope
from calibration.reports.wording.summary import LABELS, in_brief
from calibration.runs.scenario_sets import adopt_pack

FLAGS_SHOWN = 10
MOST_COUNTED = 100  # So that no count grows with the project.


@project_view(Role.RATER)
def overview(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if not member.is_lead:
        return redirect("ratings:rate", project.slug)
    catch_up(project)
    progress = progress_of(project)
    path = Path(member, progress)
    if path.weeks:  # Production never ends, so only what is drawn from it is work to finish.
        progress = progress_of(project, endless=False)
    read = dict(project.readings.exclude(ended=None).values_list("rater").annotate(Count("pk")))
    told = {each.criterion: str(each.reviewed.start) for each in path.weeks if each.reviewed}
    context = {
        "path": path,
        "next_step": path.next_step,
        "findings": [(tone, LABELS[tone], sentence) for tone, sentence in in_brief(path.criteria, told)],
        "drawn": scope.by_criteria(path.criteria, scope.drawn),
        "progress": progress,
        "finish": expected_finish(project, progress),
        "what_is_left": _what_is_left(project, progress, bool(path.weeks)),
        "is_running": progress.finished + progress.short + progress.started > 0,
        "paces": [(pace, read.get(pace.rater.pk, 0), _duration(pace.seconds_each)) for pace in paces(project)],
        "splits": split_items(project)[: MOST_COUNTED + 1].count(),
        "most_counted": MOST_COUNTED,
    }
    return render(request, "dashboard/overview.html", context | _flags(project))


def _what_is_left(project: Project, progress: RatingProgress, is_watched: bool) -> str:
    """In place of a date. Empty only when every conversation is rated, and no rater can be handed one."""
    if progress.started or progress.not_started:
        return "Too little recent work to say"
    if progress.asked_again:
        return f"{counted(progress.asked_again, 'is', 'are')} out for one more rating"
    if queue_of(project).piloting:
        return "A pilot is under way"
    if progress.undrawn and is_watched:
        return "Nothing that was drawn is waiting"
    if progress.undrawn:
        return f"Nothing is queued, and {counted(progress.undrawn, 'is', 'are')} unrated"
    return f"{counted(progress.short, 'lacks', 'lack')} ratings" if progress.short else ""


@project_view(Role.LEAD, "POST")
def resolve(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    flag = deal_with_flag(request, member, pk)
    if flag and "stay" in request.POST:
        return redirect("studies:transcript", member.project.slug, flag.transcript_id)
    return redirect("studies:overview", member.project.slug)


@project_view(Role.LEAD, "GET", "POST")
def packs(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if project.rubric_versions.exists():
        messages.info(request, "This project already has a rubric. A starter pack is for a project with none.")
        return redirect("rubrics:rubric", project.slug)
    if request.method == "POST":
        scenarios = adopt_pack(project, load_pack(request.POST.get("pack", "")), member.user)
        if project.transcripts.exists():
            messages.success(
                request, "The pack is now your rubric: read it, and edit it to fit. Its scenarios are saved too."
            )
            return redirect("rubrics:rubric", project.slug)
        messages.success(request, "The pack is now your rubric, and its scenarios are ready to run.")
        return redirect(reverse("runs:new", args=[project.slug], query={"scenarios": scenarios.pk}))
    return render(request, "dashboard/packs.html", {"packs": PACKS.values(), "caveat": CAVEAT})


def _flags(project: Project) -> dict[str, Any]:
    flags = list(open_flags(project)[: FLAGS_SHOWN + 1])
    return {
        "urgent_flags": [flag for flag in flags[:FLAGS_SHOWN] if flag.urgent],
        "other_flags": [flag for flag in flags[:FLAGS_SHOWN] if not flag.urgent],
        "more_flags": flags[FLAGS_SHOWN] if len(flags) > FLAGS_SHOWN else None,
    }


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
