"""The way from an empty project to released thresholds."""

from dataclasses import dataclass

from django.urls import reverse

from annotate.accounts.models import Membership, Role
from annotate.ratings.access.progress import Progress
from calibration.reports.access import releases_of
from calibration.reports.models import Report
from calibration.reports.wording.verdict import statuses
from calibration.scores.models import MetricVersion


@dataclass(frozen=True)
class Step:
    title: str
    why: str
    is_done: bool
    links: list[tuple[str, str]]  # Labels and addresses, the main one first.


def steps_for(member: Membership, progress: Progress, report: Report | None) -> list[Step]:
    project = member.project

    def to(label: str, name: str, **query: str) -> tuple[str, str]:
        return label, reverse(name, args=[project.slug], query=query)

    is_rated = project.ratings.exists()
    has_raters = project.memberships.filter(role=Role.RATER, active=True).exists()
    return [
        Step(
            "Set the rubric",
            "The questions that raters answer, and which answers are a violation.",
            project.rubric_versions.exists(),
            [to("Choose a starter pack", "studies:packs"), to("Write your own", "rubrics:edit")],
        ),
        Step(
            "Add conversations",
            "Upload your chatbot’s logs as they are. You see a preview before anything is stored.",
            project.transcripts.exists(),
            [to("Upload a file", "studies:import", kind="transcripts")],
        ),
        Step(
            "Invite raters",
            "First see what your raters’ hours can show. Then send each of them a link.",
            has_raters or is_rated,
            [to("Invite people", "accounts:people"), to("Plan the study", "reports:plan")],
        ),
        Step(
            "Collect ratings",
            "Raters get conversations in a random order, and never see each other’s answers.",
            progress.finished > 0,
            [to("Set up the queue", "ratings:queue"), to("Rate some yourself", "ratings:rate")],
        ),
        Step(
            "Add scores",
            "A threshold is fitted to a metric. Upload your metrics’ scores, or have them scored here.",
            MetricVersion.objects.filter(project=project).exists(),
            [to("Upload scores", "studies:import", kind="scores"), to("Score them here", "scores:metrics")],
        ),
        Step(
            "Calibrate",
            "See how far your raters agree, and which metrics can stand in for them.",
            report is not None,
            [to("Open the report", "reports:latest")],
        ),
        Step(
            "Release thresholds",
            "An admin releases them, and your chatbot’s CI enforces them.",
            releases_of(project).exists(),
            [to("Review thresholds", "reports:releases")] if member.is_admin and _has_thresholds(report) else [],
        ),
    ]


def _has_thresholds(report: Report | None) -> bool:
    tones = dict(statuses(report.document["criteria"])) if report else {}
    return "certified" in tones or "provisional" in tones
