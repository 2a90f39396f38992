"""The stored weeks, as programs get them and in plain sentences. A board reads these too."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from math import sqrt
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.db.models.fields.json import KeyTextTransform
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.kit.words import at_most, counted, percent, percent_range, setting
from calibration.alerts.models import Alert
from calibration.alerts.raising import open_alerts
from calibration.monitoring.access import WEEK, monday_of, production, unwatched, watch_of, weeks_of
from calibration.monitoring.arrivals import held_back
from calibration.monitoring.models import Watched, Week
from calibration.reports.access import older_report_note

FORMAT = "calibrater.monitor/1"
COUNTS = ("conversations", "flagged", "unscored", "left_out", "resumed", "studied")
NEW_JUDGE = "New judge or threshold"
BEHIND = timedelta(minutes=15)  # A server counts each minute.
Kind = Alert.Kind
# The worst first.
LABELS = {
    Kind.OVER_TOLERANCE: ("bad", "Over tolerance"),
    Kind.THRESHOLD_BROKEN: ("bad", "The check misses too much"),
    Kind.RISE: ("bad", "More flags than usual"),
    Kind.SILENT: ("warn", "The check has gone quiet"),
    Kind.UNSCORED: ("warn", "Not all checked"),
}
HEALTH = {
    "holds": "the reviews show that it still catches as many violations as promised.",
    "undecided": "the reviews cannot say yet whether it catches as many violations as promised.",
    "broken": "the reviews show that it misses too many violations. Improve it, and calibrate again.",
}


def weeks_by_criterion(project: Project) -> dict[str, list[Week]]:
    """Those that were watched at the last count, in the order of their thresholds."""
    found = defaultdict(list)
    for week in weeks_of(project):
        found[week.criterion].append(week)
    return {criterion: found[criterion] for criterion in watch_of(project).criteria}


def document(project: Project) -> dict[str, Any]:
    def figures(week: Week) -> dict[str, Any]:
        counts = {name: getattr(week, name) for name in COUNTS}
        review = {key: (week.review or {}).get(key) for key in ("rate", "holds")}
        return {"start": str(week.start), **counts, "share": week.share, "usual": week.usual, **review}

    return {
        "format": FORMAT,
        "criteria": [{"id": key, "weeks": list(map(figures, own))} for key, own in weeks_by_criterion(project).items()],
        "alerts": [
            {"kind": each.kind, "criterion": each.criterion or None, "week": str(each.week), "detail": each.detail}
            for each in open_alerts(project)
        ],
    }


def badges_of(findings: dict[str, str]) -> list[tuple[str, str]]:
    return [label for kind, label in LABELS.items() if kind in findings]


@dataclass
class Summary:
    """One criterion, as of one week."""

    criterion: str
    weeks: list[Week]
    week: Week
    is_finished: bool

    @property
    def reviewed(self) -> Week | None:
        """The latest up to this one that raters have given a rate."""
        return next(
            (w for w in reversed(self.weeks) if w.start <= self.week.start and (w.review or {}).get("rate")), None
        )

    @property
    def findings(self) -> dict[str, str]:
        """What a review found stands until the next."""
        standing = self.reviewed.findings if self.reviewed else {}
        of_review = {kind: standing[kind] for kind in (Kind.OVER_TOLERANCE, Kind.THRESHOLD_BROKEN) if kind in standing}
        return of_review | self.week.findings

    @property
    def is_high(self) -> bool:
        """Short of a rise, but few steady weeks stand as high. A rise often begins so."""
        week = self.week
        if not week.usual or week.share is None or Kind.RISE in week.findings:
            return False
        return week.share - week.usual > max(2.5 * sqrt(week.usual / week.compared), week.usual / 4, 4 / week.compared)

    @property
    def badges(self) -> list[tuple[str, str]]:
        return badges_of(self.findings)

    @property
    def flags(self) -> str:
        week = self.week
        if week.share is None:
            return "None of this week’s conversations has been checked."
        said = f"The judge flagged {week.hits:,} of {counted(week.checked, 'conversation')}"
        said += f" ({percent(week.share)})"
        if week.usual is None:
            why = "A lead has taken that as the usual level" if week.accepted else "No week is known to be usual yet"
            return f"{said}. {why}."
        return f"{said}{'' if self.is_finished else ' so far'}, where {percent(week.usual)} is usual."

    @property
    def rate(self) -> str:
        if self.reviewed is None or not (review := self.reviewed.review):
            return "Flags include false alarms. Raters have not yet said how many are violations."
        (low, high), limit = review["rate"]["interval"], review["tolerance"]
        verdict = "over" if low > limit else "within" if high <= limit else "too uncertain to place against"
        when = "" if self.reviewed == self.week else f" of the week of {day(self.reviewed.start)}"
        found = f"at most {at_most(high)} are violations"
        if estimate := review["rate"]["estimate"]:
            found = f"about {percent(estimate, beside=limit)} are violations (from {percent_range([low, high])})"
        return f"By raters’ reading of a sample{when}, {found}. That is {verdict} the tolerance of {setting(limit)}."

    @property
    def health(self) -> str:
        if not self.reviewed or not (review := self.reviewed.review) or self.reviewed.threshold != self.week.threshold:
            return "no review has tested it yet."
        return HEALTH[review["holds"]]

    @property
    def cautions(self) -> Iterator[str]:
        week, told = self.week, (Kind.THRESHOLD_BROKEN, Kind.SILENT, Kind.UNSCORED)
        yield from (self.findings[kind] for kind in told if kind in self.findings)
        if self.is_high:
            yield "That is high. It may still be chance, so the next week will tell."
        for last in (each for each in self.weeks if not self.is_finished and each.start == week.start - WEEK):
            yield from (f"The week before: {said}" for said in last.findings.values())
        if week.missing and Kind.UNSCORED not in week.findings:
            yield f"{counted(week.missing, 'more conversation')} had no score, and may hold anything."
        if (review := week.review) and review["finished"] < review["size"]:
            yield f"Raters have finished {review['finished']:,} of the {review['size']:,} drawn for review."
        unscored, waiting = week.watched.filter(flagged=None), 0
        if week.left_out:
            waiting = unscored.filter(transcript__in=held_back(week.project).values("transcript")).count()
        if waiting:
            yield f"{counted(waiting, 'more conversation')} will be checked if today stays under the daily cap."
        if (left_out := week.left_out - waiting) > 0:
            yield f"Because of the daily cap, a random share was checked, and {left_out:,} were left out."

    @cached_property
    def changes(self) -> dict[date, str]:
        found = {}
        for before, week in zip(self.weeks, self.weeks[1:], strict=False):
            said = [NEW_JUDGE] * (week.threshold != before.threshold)
            said += [f"Chatbot: {week.chatbot}"] * bool(before.chatbot and week.chatbot not in ("", before.chatbot))
            if said:
                found[week.start] = ". ".join(said)
        return found


def summaries(project: Project, start: date | None = None) -> list[Summary]:
    """The worst first. By default of the last whole week, unless the one under way has news, or is the only one."""
    this_week, by_criterion = monday_of(project), weeks_by_criterion(project)
    live = {key: [week for week in own if week.conversations > week.studied] for key, own in by_criterion.items()}
    so_far = [week for own in live.values() for week in own if week.start <= this_week]
    leading = [week for week in so_far if week.start < this_week or week.findings] or so_far
    start = start or max((week.start for week in leading), default=None)
    found = [Summary(key, own, w, w.start < this_week) for key, own in live.items() for w in own if w.start == start]
    return sorted(found, key=lambda each: [kind not in each.findings for kind in LABELS])


def gaps(project: Project, latest: list[Summary]) -> list[str]:
    """Why the latest week that was counted may not be how things stand. Acknowledging an alert ends none of these."""
    stopped = Alert.objects.filter(project=project, kind=Kind.SILENT, criterion="", lapsed=False)
    said, watch = list(stopped.values_list("detail", flat=True)), watch_of(project)
    if latest and latest[0].week.start < monday_of(project) - WEEK:
        said.append("Nothing is known of last week.")
    if (counted_to := watch.counted.get("transcripts")) is not None:
        waiting = production(project).filter(pk__gt=counted_to, created__lt=timezone.now() - BEHIND)
        said += ["Newer conversations have not been counted. Is a worker running?"] * waiting.exists()
    if not watch.criteria and weeks_of(project).filter(compared__gt=0).exists():
        said.append("Watching has stopped, since no threshold is certified or released any more.")
    if watch.criteria and (note := older_report_note(project)):
        said.append(note)
    return said


def over_unwatched(project: Project, shown: list[Summary]) -> dict[str, date]:
    """Criteria with no judge that the standing review found over the tolerance, each with the review's week."""
    if not shown:
        return {}
    span = min((each.reviewed or each.week).start for each in shown), shown[0].week.start
    found = Alert.objects.filter(project=project, kind=Kind.OVER_TOLERANCE, lapsed=False, week__range=span)
    return dict(found.filter(criterion__in=unwatched(project)).order_by("week").values_list("criterion", "week"))


def slices(week: Week, field: str, most: int = 20) -> list[dict[str, Any]]:
    """By the commonest values of a metadata field: this week's counts, and those of the four weeks before it."""
    with suppress(ValueError):
        int(field)  # The database would take it for a place in a list.
        return []
    same = Week.objects.filter(project=week.project_id, criterion=week.criterion)
    span = [w for w in same.filter(start__range=(week.start - 4 * WEEK, week.start)) if w.threshold == week.threshold]
    rows = Watched.objects.filter(week__in=span, studied=False, flagged__isnull=False)
    now, hit = Q(week=week), Q(flagged=True)
    sums = {"scored": now, "hits": now & hit, "scored_before": ~now, "hits_before": ~now & hit}
    by_value = rows.values(value=KeyTextTransform(field, "transcript__metadata"))
    found: QuerySet[Any] = by_value.annotate(**{name: Count("pk", filter=which) for name, which in sums.items()})
    return [
        row
        | {
            "share": row["hits"] / row["scored"],
            "before": row["hits_before"] / row["scored_before"] if row["scored_before"] else None,
        }
        for row in found.filter(scored__gt=0).order_by("-scored", "-hits")[:most]
    ]


def day(start: date) -> str:
    return f"{start.day} {start:%b}"
