"""Bringing the weeks up to date: counting, the review, what each week is found to show, and its alerts."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.progress import Progress, silent
from annotate.kit.words import counted, percent, percent_range, setting
from calibration.alerts.models import Alert
from calibration.alerts.raising import raise_alert
from calibration.gate import Threshold
from calibration.monitoring.access import (
    deciding,
    midnight,
    monday_of,
    production,
    thresholds_in_force,
    unwatched,
    watch_of,
    weeks_of,
)
from calibration.monitoring.arrivals import today_in
from calibration.monitoring.counting import NEARLY_ALL, count_weeks
from calibration.monitoring.models import Watch, Week
from calibration.monitoring.reviewing import keep_reviews, review_last_week
from calibration.stats.weekly import Calibration, Count, findings

Kind = Alert.Kind
Due = dict[tuple[str, date], tuple[str, int]]  # By kind and week: what to say, and the hits so far.
ARRIVALS_KEPT = 21


def bring_up_to_date(project: Project, progress: Progress = silent, patience: timedelta = timedelta()) -> None:
    """For `patience` after a conversation has come, its scores may be on their way."""
    if thresholds := thresholds_in_force(project):
        count_weeks(project, thresholds, progress)
        review_last_week(project, thresholds, patience)
    else:
        Watch.objects.filter(project=project).update(counted={})
    reviews = keep_reviews(project)
    for threshold in thresholds:
        weeks = list(weeks_of(project).filter(criterion=threshold.criterion))
        stored = [(week.usual, week.findings) for week in weeks]
        _assess(project, weeks, threshold, patience)
        changed = [week for week, was in zip(weeks, stored, strict=True) if was != (week.usual, week.findings)]
        Week.objects.bulk_update(changed, ["usual", "findings"])
        _alert(project, threshold, weeks)
    for criterion in unwatched(project):
        _alert_unwatched(project, criterion, reviews.get(criterion, {}))
    _notice_a_stop(project)


@transaction.atomic
def accept_level(week: Week, accepted: bool, by: User | None) -> bool:
    """Later weeks are compared with this one on, and no longer with those before. False: it was so already."""
    if changed := bool(Week.objects.filter(pk=week.pk, accepted=not accepted).update(accepted=accepted)):
        record(
            week.project, by, "watch.accept", f"{'Took' if accepted else 'No longer took'} {week} as the usual level"
        )
    return changed


def _assess(project: Project, weeks: Sequence[Week], threshold: Threshold, patience: timedelta) -> None:
    runs: list[list[Week]] = []  # Comparisons start again with each threshold.
    for week in weeks:
        week.usual, week.findings = None, _of_scoring(week, patience) | _of_review(week.review or {})
        if week.compared and runs and runs[-1][-1].threshold == week.threshold and not week.accepted:
            runs[-1].append(week)
        elif week.compared:
            runs.append([week])
    rated = Calibration(threshold.caught, threshold.violations, threshold.false_alarms, threshold.clean)
    for run in runs:
        is_known = run[0].threshold == deciding(threshold) and not run[0].accepted and threshold.clean
        counts = [Count(w.compared_flagged, w.compared, w.values, w.start < monday_of(project)) for w in run]
        found = findings(counts, rated if is_known else None)
        for week, count, (usual, has_risen, is_silent) in zip(run, counts, found, strict=True):
            week.usual = usual
            against = "unlike in the calibration" if usual is None else f"where {percent(usual)} is usual"
            said = f"{percent(count.share)} of conversations were flagged, {against}."
            if has_risen:
                week.findings[Kind.RISE] = said
            elif is_silent:
                week.findings[Kind.SILENT] = (
                    f"{said} {'All got the same score. ' * (week.values == 1)}The check may be broken."
                )


def _of_scoring(week: Week, patience: timedelta) -> dict[str, str]:
    due, missing = week.conversations - week.studied - week.left_out, week.missing
    if missing and patience and Kind.UNSCORED not in week.findings:
        missing -= week.watched.filter(flagged=None, transcript__created__gt=timezone.now() - patience).count()
    if missing <= (1 - NEARLY_ALL) * due:
        return {}
    return {Kind.UNSCORED: f"{week.missing:,} of {counted(due, 'conversation')} could not be checked."}


def _of_review(review: dict[str, Any]) -> dict[str, str]:
    found: dict[str, str] = {}
    if review.get("over_tolerance"):
        rate = percent_range(review["rate"]["interval"])
        found[Kind.OVER_TOLERANCE] = (
            f"Raters find a violation in {rate}. The tolerance is {setting(review['tolerance'])}."
        )
    if review.get("holds") == "broken":
        found[Kind.THRESHOLD_BROKEN] = "Raters have found that the judge misses more violations than it may."
    return found


def _alert(project: Project, threshold: Threshold, weeks: Sequence[Week]) -> None:
    due = {(kind, week.start): (detail, 0) for week in weeks for kind, detail in week.findings.items()}
    for week in weeks if threshold.critical else ():
        if hits := week.hits:
            due[Kind.CRITICAL, week.start] = f"{counted(hits, 'conversation')} flagged in that week.", hits
    _settle(project, threshold.criterion, due)


def _alert_unwatched(project: Project, criterion: str, reviews: dict[date, dict[str, Any]]) -> None:
    """Raters answer it all the same. If it was watched once, what was found then stands, and the end is news."""
    weeks = list(weeks_of(project).filter(criterion=criterion, compared__gt=0))
    found = {week.start: week.findings for week in weeks}
    found |= {start: found.get(start, {}) | _of_review(review) for start, review in reviews.items()}
    due: Due = {(kind, start): (said, 0) for start in found for kind, said in found[start].items()}
    if weeks:
        due[Kind.UNSCORED, weeks[-1].start] = "It is no longer watched: its threshold is not certified or released.", 0
    _settle(project, criterion, due)


def _settle(project: Project, criterion: str, due: Due) -> None:
    """Raises what is news. What late scores have taken back lapses, and is not sent again if it returns."""
    earlier = Alert.objects.filter(project=project, criterion=criterion, flag=None).order_by("pk")
    told, due = {}, _gathered(due, {(alert.kind, alert.week) for alert in earlier if not alert.is_old})
    for alert in earlier:
        told[key := (alert.kind, alert.week)] = alert.hits
        if alert.lapsed == (key in due):
            earlier.filter(pk=alert.pk).update(lapsed=not alert.lapsed)
    for (kind, start), (detail, hits) in due.items():
        if hits > told.get((kind, start), -1):
            raise_alert(project, kind, criterion, start, detail, hits)


def _gathered(due: Due, told_in_time: set[tuple[str, date]]) -> Due:
    """Old logs may have these in every week. The latest of those weeks stands for all, so that news is not buried."""
    due, now = dict(due), timezone.now()
    for kind in (Kind.CRITICAL, Kind.UNSCORED):
        untold = (key for key in due.keys() - told_in_time if key[0] == kind)
        old = sorted(key for key in untold if Alert(kind=kind, week=key[1], created=now).is_old)
        if before := [due.pop(key)[1] for key in old[:-1]]:
            detail, hits = due[old[-1]]
            more = f"{sum(before):,} more" if hits else "Scores are also missing"
            due[old[-1]] = f"{detail} {more} in {counted(len(before), 'earlier week')}.", hits + sum(before)
    return due


def _notice_a_stop(project: Project) -> None:
    """By the project's own rhythm: a stream is missed after days, a weekly file after weeks, and one old log never."""
    watch, last = watch_of(project), production(project).order_by("pk").values_list("created", flat=True).last()
    day = last and last.astimezone(ZoneInfo(project.time_zone)).toordinal()
    days = sorted({*watch.arrived, day})[-ARRIVALS_KEPT:] if day else watch.arrived
    if days != watch.arrived:
        Watch.objects.filter(project=project).update(arrived=days)
    gaps = [later - earlier for earlier, later in pairwise(days)]
    due: Due = {}
    if len(gaps) >= 3 and today_in(project).toordinal() - days[-1] > 2 * max(gaps) + 1:
        since = date.fromordinal(days[-1])
        due[Kind.SILENT, monday_of(project, midnight(project, since))] = f"No conversation has come since {since}.", 0
    _settle(project, "", due)
