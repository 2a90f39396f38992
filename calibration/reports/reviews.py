"""The weekly review: an audit of each week's conversations, which is read without a report and spends no look."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from annotate.accounts.models import Project, User
from annotate.ratings.draws import catch_up
from annotate.ratings.items import lock
from annotate.ratings.models import Draw, Item, Overlap
from annotate.ratings.outcomes import Queued
from annotate.ratings.progress import queue_of
from annotate.ratings.quick_pass import FULL_MINUTES, QUICK_MINUTES, timings_of
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.models import Transcript
from calibration.gate import Threshold
from calibration.reports.access import take_marks
from calibration.reports.drawing import bands_under, drawable, queue_bands, rules_of
from calibration.reports.standing import audits_of
from calibration.reports.wording.audits import is_over

WEEKLY = "weekly"  # The population that all reviews share.
VIOLATIONS = 0.1  # Of a draw by score. They go to every rater.


@dataclass(frozen=True)
class Finding:
    """Of one review, on one criterion."""

    result: dict[str, Any]  # An `AuditResult`.
    over_tolerance: bool

    @property
    def rate(self) -> dict[str, Any] | None:
        rate = self.result["violation_rate"]
        return None if rate["value"] is None else {"estimate": rate["value"], "interval": rate["interval"]}

    @property
    def holds(self) -> str:
        return self.result["holds"]


@dataclass(frozen=True)
class Review:
    draw: Draw
    size: int
    finished: int
    criteria: dict[str, Finding]


def reviews_of(project: Project) -> QuerySet[Draw]:
    return audits_of(project).filter(details__has_key="week")


def start_review(
    project: Project,
    week: date,
    transcripts: QuerySet[Transcript],
    thresholds: Sequence[Threshold],
    hours: float,
    by: User | None = None,
) -> Queued | None:
    """Of the week that starts on that day. None: it has one already, or there is nothing to draw."""
    started = reviews_of(project).filter(details__week=week.isoformat())
    if started.exists() or not (thresholds and hours > 0 and (members := drawable(transcripts))):
        return None
    bands = bands_under(project, rules := rules_of(thresholds), transcripts, members)
    size = conversations_in(project, hours)
    details = {"population_id": WEEKLY, "week": week.isoformat()}
    review = Draw(project=project, purpose=Draw.Purpose.AUDIT, population=f"the week of {week}", details=details)
    with transaction.atomic():
        lock(project)  # So that of two servers, the second sees the first's.
        return None if started.exists() else queue_bands(project, by, bands, rules, size, review)


def conversations_in(project: Project, hours: float) -> int:
    """How many all the raters together get through in a draw by score. At least one."""
    from calibration.stats.budget import Pace  # It loads numpy, as do the imports below.

    queue, timings, rubric = queue_of(project), timings_of(project), require_rubric(project).rubric
    quick, full = timings.quick.minutes or QUICK_MINUTES, timings.full.minutes or FULL_MINUTES
    pace = Pace(0, quick, full, rubric.raters_per_item, rubric.raters_to_clear)
    everyone = 1.0 if queue.overlap == Overlap.FULL else queue.overlap_percent / 100
    if queue.is_quick(pace.panel):
        return max(1, int(hours * 60 / pace.with_quick_pass(VIOLATIONS, everyone)))
    return max(1, int(hours * 60 / (full + everyone * (pace.by_panel - full))))


def read_reviews(project: Project) -> dict[date, Review]:
    """By week. What they show is stored, since reports and releases answer to it."""
    if not reviews_of(project).exists():
        return {}
    catch_up(project)  # Closes conversations that wait for a rater who has left.
    marks, rubric = take_marks(project), require_rubric(project)
    as_of = [marks["ratings"], marks["deletions"], marks["draws"], rubric.number]
    if any(each.findings.get("as_of") != as_of for each in reviews_of(project)):
        _store_findings(project, as_of)
    finished = Q(places__transcript__item__state__in=[Item.State.FINISHED, Item.State.SHORT])
    tolerance = {each.id: rubric.rubric.settings_for(each).tolerance for each in rubric.rubric.criteria}
    return {
        date.fromisoformat(each.details["week"]): Review(
            each,
            each.taken,
            each.finished,
            {
                key: Finding(result, is_over(result, tolerance[key]))
                for key, result in each.findings.get("criteria", {}).items()
                if key in tolerance
            },
        )
        for each in reviews_of(project).annotate(taken=Count("places"), finished=Count("places", filter=finished))
    }


def _store_findings(project: Project, as_of: list[Any]) -> None:
    from calibration.analysis.audits import describe_audits
    from calibration.analysis.certificate import MetricScores
    from calibration.analysis.study import Study
    from calibration.reports.gathering import gather_among

    draws, found = list(audits_of(project)), {}
    evidence, _ = gather_among(project, project.transcripts.filter(item__isnull=False))
    for study in (Study(evidence, criterion.id) for criterion in evidence.rubric.criteria):
        scorings = [MetricScores(study, version) for version in study.versions]
        found[study.criterion_id] = describe_audits(study, scorings, None, None)
    with transaction.atomic():
        for index, draw in enumerate(draws):
            if "week" in draw.details:
                before = draw.findings.get("criteria", {})
                now = {key: _kept(before.get(key), results[: index + 1]) for key, results in found.items()}
                Draw.objects.filter(pk=draw.pk).update(findings={"as_of": as_of, "criteria": now})


def _kept(before: dict[str, Any] | None, results: Sequence[Any]) -> dict[str, Any]:
    """For the last of these audits. A break stands on the same verdicts, even if their scores are overwritten."""
    verdicts = [sum(each["rated"][key] for each in results if each["week"]) for key in ("count", "of")]
    if before and before["holds"] == "broken" and before["verdicts"] == verdicts:
        return before
    return results[-1] | {"verdicts": verdicts}
