"""A project's first page: what to do next, and how the study is going."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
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
from annotate.rubrics.versions import publish_rubric
from calibration.packs.catalog import CAVEAT, PACKS, load_pack
from calibration.reports.access import latest_report, releases_of, staleness
from calibration.reports.models import Report
from calibration.reports.standing import as_it_stands
from calibration.reports.wording import scope
from calibration.reports.wording.summary import LABELS, STANDING, statuses
from calibration.reports.wording.summary import in_brief as report_in_brief
from calibration.scores.models import StoredScore

FLAGS_SHOWN = 10
MOST_COUNTED = 100  # So that no count grows with the project.


@project_view(Role.RATER)
def overview(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if not member.is_lead:
        return redirect("ratings:rate", project.slug)
    catch_up(project)
    progress, report = progress_of(project), latest_report(project)
    steps = _setup_steps(member, progress, report)
    context = {
        "steps": steps,
        "next_step": next((step for step in steps if not step.is_done), None),
        "progress": progress,
        "finish": expected_finish(project, progress),
        "what_is_left": _what_is_left(project, progress),
        "is_running": progress.finished + progress.short + progress.started > 0,
        "paces": [(pace, _duration(pace.seconds_each)) for pace in paces(project)],
        "splits": split_items(project)[: MOST_COUNTED + 1].count(),
        "most_counted": MOST_COUNTED,
    }
    return render(request, "dashboard/overview.html", context | _flags(project) | _results(report))


def _what_is_left(project: Project, progress: RatingProgress) -> str:
    """In place of a date. Empty only when every conversation is rated, and no rater can be handed one."""
    if progress.started or progress.not_started:
        return "Too little recent work to say"
    if progress.asked_again:
        return f"{counted(progress.asked_again, 'is', 'are')} out for one more rating"
    if queue_of(project).piloting:
        return "A pilot is under way"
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
        publish_rubric(project, load_pack(request.POST.get("pack", "")).rubric(), member.user, after=0)
        messages.success(request, "The starter pack is now your rubric. Read it through, and edit it to fit.")
        return redirect("rubrics:rubric", project.slug)
    return render(request, "dashboard/packs.html", {"packs": PACKS.values(), "caveat": CAVEAT})


@dataclass(frozen=True)
class SetupStep:
    title: str
    why: str
    is_done: bool
    links: list[tuple[str, str]]  # Labels and addresses, the main one first.


def _setup_steps(member: Membership, progress: RatingProgress, report: Report | None) -> list[SetupStep]:
    """The way from an empty project to released thresholds."""
    project = member.project

    def to(label: str, name: str, **query: str) -> tuple[str, str]:
        return label, reverse(name, args=[project.slug], query=query)

    is_rated = project.ratings.exists()
    has_raters = project.memberships.filter(role=Role.RATER, active=True).exists()
    return [
        SetupStep(
            "Set the rubric",
            "The questions that raters answer, and which answers are a violation.",
            project.rubric_versions.exists(),
            [to("Choose a starter pack", "studies:packs"), to("Write your own", "rubrics:edit")],
        ),
        SetupStep(
            "Add conversations",
            "Upload your chatbot’s logs as they are. You see a preview before anything is stored.",
            project.transcripts.exists(),
            [to("Upload a file", "studies:import", kind="transcripts")],
        ),
        SetupStep(
            "Invite raters",
            "First see what your raters’ hours can show. Then send each of them a link.",
            has_raters or is_rated,
            [to("Invite people", "accounts:people"), to("Plan the study", "reports:plan")],
        ),
        SetupStep(
            "Collect ratings",
            "Raters get conversations in a random order, and never see each other’s answers.",
            progress.finished > 0,
            [to("Set up the queue", "ratings:queue"), to("Rate some yourself", "ratings:rate")],
        ),
        SetupStep(
            "Add scores",
            "A threshold is fitted to a metric. Upload your metrics’ scores, or have them scored here.",
            StoredScore.objects.filter(metric__project=project, current=True).exists(),
            [to("Upload scores", "studies:import", kind="scores"), to("Score them here", "scores:metrics")],
        ),
        SetupStep(
            "Calibrate",
            "See how far your raters agree, and which metrics can stand in for them.",
            report is not None,
            [to("Open the report", "reports:latest")],
        ),
        SetupStep(
            "Release thresholds",
            "An admin releases them, and your chatbot’s CI enforces them.",
            releases_of(project).exists(),
            [to("Review thresholds", "reports:releases")] if member.is_admin and _has_thresholds(report) else [],
        ),
    ]


def _has_thresholds(report: Report | None) -> bool:
    tones = dict(statuses(as_it_stands(report)["criteria"])) if report else {}
    return not tones.keys().isdisjoint([*STANDING, "provisional"])


def _flags(project: Project) -> dict[str, Any]:
    flags = list(open_flags(project)[: FLAGS_SHOWN + 1])
    return {
        "urgent_flags": [flag for flag in flags[:FLAGS_SHOWN] if flag.urgent],
        "other_flags": [flag for flag in flags[:FLAGS_SHOWN] if not flag.urgent],
        "more_flags": flags[FLAGS_SHOWN] if len(flags) > FLAGS_SHOWN else None,
    }


def _results(report: Report | None) -> dict[str, Any]:
    if report is None:
        return {}
    criteria = as_it_stands(report)["criteria"]
    return {
        "report": report,
        "findings": [(tone, LABELS[tone], sentence) for tone, sentence in report_in_brief(criteria)],
        "drawn": scope.by_criteria(criteria, scope.drawn),
        "stale": staleness(report),
    }


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
