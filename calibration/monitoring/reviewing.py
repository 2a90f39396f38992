"""The standing review: starting last week's, and keeping what each has found."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.utils import timezone

from annotate.accounts.models import Project
from annotate.ratings.draws import pause_draw
from annotate.rubrics.versions import require_rubric
from calibration.gate import Threshold
from calibration.monitoring.access import WEEK, midnight, monday_of, production, watch_of, weeks_of
from calibration.monitoring.counting import NEARLY_ALL
from calibration.monitoring.models import Week
from calibration.reports.reviews import read_reviews, reviews_of, start_review

DAY = timedelta(days=1)


def review_last_week(project: Project, thresholds: Sequence[Threshold], patience: timedelta) -> None:
    """Once it is all in and scored, or on Wednesday as it is. It takes the place of any review that is unfinished."""
    monday, hours, now = monday_of(project), watch_of(project).review_hours, timezone.now()
    weeks = list(weeks_of(project).filter(start=monday - WEEK, criterion__in=[each.criterion for each in thresholds]))
    if not hours or not weeks or any(week.review for week in weeks):
        return
    since = production(project).filter(time__gte=midnight(project, monday - WEEK))
    population = since.filter(time__lt=midnight(project, monday))
    is_ready = (
        all(week.missing <= (1 - NEARLY_ALL) * week.conversations for week in weeks)
        and since.filter(time__gte=midnight(project, monday - DAY)).exists()
        and not population.filter(created__gt=now - patience).exists()
    )
    if is_ready or now >= midnight(project, monday + 2 * DAY):
        population = population.exclude(pk__in=weeks[0].watched.filter(studied=True).values("transcript"))
        earlier = list(reviews_of(project).filter(paused=False, places__number=None).distinct())
        if start_review(project, monday - WEEK, population, thresholds, hours):
            for draw in earlier:
                pause_draw(project, None, draw, paused=True)


def keep_reviews(project: Project) -> dict[str, dict[date, dict[str, Any]]]:
    """Stores with each week what its review has found. Gives that for every criterion, watched or not."""
    found: dict[str, dict[date, dict[str, Any]]] = defaultdict(dict)
    for start, review in (reviews := read_reviews(project)).items():
        rubric = require_rubric(project).rubric
        for criterion in rubric.criteria:
            own: dict[str, Any] = {
                "size": review.size,
                "finished": review.finished,
                "tolerance": rubric.settings_for(criterion).tolerance,
            }
            if finding := review.criteria.get(criterion.id):
                own |= {"rate": finding.rate, "holds": finding.holds, "over_tolerance": finding.over_tolerance}
            found[criterion.id][start] = own
    for week in Week.objects.filter(project=project, start__in=reviews, criterion__in=found):
        if found[week.criterion][week.start] != week.review:
            Week.objects.filter(pk=week.pk).update(review=found[week.criterion][week.start])
    return found
