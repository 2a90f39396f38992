"""Counting each week's conversations by the gate's own rule. Only what has changed is read again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import chain
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Max, Q, QuerySet

from annotate.accounts.models import ActivityEntry, Project, lock_project
from annotate.kit.batches import batches
from annotate.kit.database import Among, Pacer, insert_rows, snapshot
from annotate.kit.paging import pages
from annotate.kit.progress import Progress, silent
from annotate.ratings.models import Draw, Drawn, Place
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.conversation import chatbot_in
from annotate.transcripts.models import Transcript
from calibration.gate import Outcome, Threshold
from calibration.gate.index import ScoreIndex
from calibration.monitoring.access import WEEK, deciding, monday_of, production, thresholds_in_force, watch_of
from calibration.monitoring.arrivals import chances
from calibration.monitoring.models import Watch, Watched, Week
from calibration.scorefile import Score, ScoreColumns
from calibration.scores.models import StoredScore

Rules = Mapping[str, dict[str, Any] | None]  # For each criterion, what decides a flag.

BATCH = 500
NEARLY_ALL = 0.9
SMALLEST_STUDY = 10
_READ = ("week_id", "flagged", "severity", "turn", "chatbot", "resumed")
_COMPARED = Q(flagged__isnull=False, studied=False)
_SUMS = {
    "conversations": None,
    "flagged": Q(flagged=True),
    "unscored": Q(flagged=None),
    "missing": Q(flagged=None, studied=False),
    "hits": Q(flagged=True, studied=False),
    "studied": Q(studied=True),
    "resumed": Q(resumed=True),
    "compared": _COMPARED,
    "compared_flagged": _COMPARED & Q(flagged=True),
}


def count_weeks(project: Project, thresholds: Sequence[Threshold], progress: Progress = silent) -> None:
    rules, pacer = {each.criterion: deciding(each) for each in thresholds}, Pacer()
    with transaction.atomic():
        # Writers hold this lock too, so none of the project's rows under these marks is still to be committed.
        project = lock_project(project.pk)
        before, now = watch_of(project).counted, _marks(project, rules)
    weeks, anew = Week.objects.filter(project=project), {"transcripts": 0, "scores": now["scores"]}
    is_anew = before.get("by") != now["by"]
    since = anew if is_anew else before
    scores = StoredScore.objects.filter(pk__gt=since["scores"], pk__lte=now["scores"], metric__project=project)
    rescored = scores.filter(transcript__lte=since["transcripts"]).values_list("transcript", flat=True)
    behind = [week for week in weeks.filter(criterion__in=rules) if week.threshold != rules[week.criterion]]
    if behind and not is_anew:
        touched = set(Watched.objects.filter(transcript__in=rescored).values_list("week", flat=True).distinct())
        behind = [week for week in behind if week.pk in touched]
    if _take_up(project, rules, behind):
        since, rescored = anew, rescored.none()
    new = production(project).filter(pk__gt=since["transcripts"], pk__lte=now["transcripts"])
    again = sorted(rescored.distinct())
    done, total = 0, len(again) + new.count()
    for pks in chain(batches(again, BATCH), ([pk for (pk,) in page] for page in pages(new, "id", size=BATCH))):
        progress(done, total, "Counting the weeks")
        done += len(pks)
        with pacer.transaction():
            _read(lock_project(project.pk), rules, pks)
    if since.get("studies") != now["studies"]:
        _mark_studies(project)
    if since.get("deleted") != now["deleted"]:
        weeks.update(changes=F("changes") + 1)
    # What the cap leaves out is settled with no new score.
    for week in weeks.filter(Q(changes__gt=0) | Q(start__gte=monday_of(project) - WEEK, unscored__gt=0)):
        _add_up(week)
    Watch.objects.update_or_create({"counted": now}, project=project)


@transaction.atomic
def keep_counts(project: Project, pks: Sequence[int]) -> None:
    """Call it in the transaction that deletes these or makes them survivors. Their weeks keep them as they stand."""
    project, version = lock_project(project.pk), current_rubric(project)
    # Those with no threshold too, or once they had one, the few conversations that stay would pass for the week.
    rules: Rules = dict.fromkeys(version.criterion_ids if version else ())
    _read(project, {**rules, **{each.criterion: deciding(each) for each in thresholds_in_force(project)}}, pks)
    rows = Watched.objects.filter(transcript__in=pks)
    for week in Week.objects.filter(pk__in=rows.values("week")):
        week.kept = _sums(week, rows.filter(week=week))
        week.save(update_fields=["kept"])
    rows.delete()


def _marks(project: Project, rules: Rules) -> dict[str, Any]:
    """When `by` changes, everything is read again."""

    def last(action: str) -> str:
        return str(ActivityEntry.objects.filter(project=project, action=action).aggregate(at=Max("at"))["at"])

    # These take rows back, or bring them under other keys, and leave no newer row to be noticed by.
    undone = project.jobs.filter(kind__in=["undo_import", "remove_metric"]).aggregate(at=Max("ended"))["at"]
    imported = Draw.objects.filter(project=project, imported=True).order_by("pk").values_list("drawn", "reached")
    return {
        "criteria": list(rules),
        "by": [rules, project.time_zone, last("project.import"), str(undone)],
        "transcripts": Transcript.objects.aggregate(last=Max("pk"))["last"] or 0,
        "scores": StoredScore.objects.aggregate(last=Max("pk"))["last"] or 0,
        "studies": list(map(list, imported)),
        "deleted": last("transcript.delete"),
    }


def _take_up(project: Project, rules: Rules, behind: Sequence[Week]) -> bool:
    """Gives weeks the threshold in force, and says if any took it. A past week waits until that can score it."""

    def can_take(week: Week) -> bool:
        threshold, had = Threshold.model_validate(rules[week.criterion]), week.conversations - week.unscored
        scores = scores_for(project, threshold).filter(
            transcript__in=week.watched.values("transcript"), value__isnull=False
        )
        counts = [scores.filter(metric__name=part.metric).values("transcript").distinct() for part in threshold.parts]
        return week.start >= monday_of(project) or all(each.count() >= NEARLY_ALL * had for each in counts)

    if not (taking := list(filter(can_take, behind))):
        return False
    with transaction.atomic():
        lock_project(project.pk)
        for week in Week.objects.filter(pk__in=[each.pk for each in taking]):
            week.threshold = rules[week.criterion]
            if gone := week.kept.get("conversations"):  # It cannot read those.
                week.kept = {"conversations": gone, "unscored": gone, "missing": gone, "resumed": week.kept["resumed"]}
            week.save(update_fields=["threshold", "kept"])
        Watch.objects.filter(project=project).update(counted={"criteria": list(rules)})  # Should this be cut short.
    return True


def _read(project: Project, rules: Rules, pks: Collection[int]) -> None:
    """Under the project's lock. Each conversation is read by its week's threshold."""
    by_start: dict[Any, dict[int, tuple[str, bool]]] = defaultdict(dict)
    facts = production(project).filter(Among("pk", pks), survivor=None)
    for pk, time, continues, metadata in facts.values_list("pk", "time", "continues", "metadata"):
        by_start[monday_of(project, time)][pk] = chatbot_in(metadata), bool(continues)
    for criterion, rule in rules.items():
        rows: dict[int, tuple[Any, ...]] = {}
        for start, about in by_start.items():
            week, _ = Week.objects.get_or_create({"threshold": rule}, project=project, criterion=criterion, start=start)
            readings = _readings(project, week, about)
            rows |= {pk: (week.pk, *readings.get(pk, (None, None, 0)), *about[pk]) for pk in about}
        stored = Watched.objects.filter(Among("transcript", pks), week__criterion=criterion)
        earlier = {pk: rest for pk, *rest in stored.values_list("transcript", "studied", "done", *_READ)}
        changed = {pk: row for pk, row in rows.items() if list(row) != earlier.get(pk, [])[2:]}
        left = {earlier[pk][2] for pk in changed if pk in earlier}
        Week.objects.filter(pk__in=left | {row[0] for row in changed.values()}).update(changes=F("changes") + 1)
        if replaced := changed.keys() & earlier.keys():
            stored.filter(Among("transcript", replaced)).delete()
        new = ((pk, *earlier.get(pk, (False, False))[:2], *row) for pk, row in changed.items())
        insert_rows(Watched, ["transcript_id", "studied", "done", *_READ], new)


def _readings(project: Project, week: Week, pks: Collection[int]) -> dict[int, tuple[bool, float, int]]:
    """For each that is scored: whether it is flagged, how far beyond the threshold, and at which turn."""
    if week.threshold is None:
        return {}
    threshold = Threshold.model_validate(week.threshold)
    stored = scores_for(project, threshold).filter(Among("transcript", pks)).order_by("turn")
    rows: Iterable[tuple] = stored.values_list("transcript", "turn", "metric__name", "criterion", "value")
    run = ScoreIndex(ScoreColumns.of(Score(str(pk), *rest) for pk, *rest in rows))
    sign, (outcomes, values, turns, _) = 1 if threshold.flag_when == ">=" else -1, threshold.read_all(run)
    return {
        int(pk): (outcome is Outcome.FLAGGED, sign * (value - threshold.threshold), turn)
        for pk, outcome, value, turn in zip(run.ids, outcomes, values, turns, strict=True)
        if value is not None
    }


def scores_for(project: Project, threshold: Threshold) -> QuerySet[StoredScore]:
    """Of the very versions that it was fitted to. Another's say nothing, as in the gate."""
    versions = Q()
    for part in threshold.parts:
        versions |= Q(metric__name=part.metric, metric__fingerprint=part.fingerprint or "")
    named = Q(criterion__iexact=threshold.criterion) | Q(criterion="")
    return StoredScore.objects.filter(versions, named, metric__project=project, current=True)


def _mark_studies(project: Project) -> None:
    """A study's conversations may have been picked for their faults, or bear only the day of their import.

    They are known by having come in a batch that was mostly rated elsewhere. Those that a lead picks out of
    production are a small part of their batch, and so go on being compared.
    """
    drawn_here = Place.objects.filter(draw__project=project, draw__purpose=Draw.Purpose.AUDIT, draw__imported=False)
    rated = Place.objects.filter(draw__project=project, draw__imported=True).exclude(
        transcript__in=drawn_here.values("transcript")
    )
    untimed = Q(transcript__time__gt=F("transcript__created") - timedelta(hours=1))
    doubtful = dict(
        rated.filter(untimed | ~Q(draw__drawn=Drawn.RANDOM)).values_list("transcript", "transcript__created")
    )
    counts = Counter(doubtful.values())
    large = project.transcripts.filter(created__in=[batch for batch in counts if counts[batch] >= SMALLEST_STUDY])
    mostly = {batch for batch, size in large.values_list("created").annotate(Count("pk")) if 2 * counts[batch] > size}
    studied = {pk for pk, batch in doubtful.items() if batch in mostly}
    marked = set(Watched.objects.filter(week__project=project, studied=True).values_list("transcript", flat=True))
    for value, pks in ((True, studied), (False, marked - studied)):
        for batch in batches(pks, BATCH):
            rows = Watched.objects.filter(Among("transcript", batch), studied=not value)
            with transaction.atomic():
                lock_project(project.pk)
                Week.objects.filter(pk__in=rows.values("week")).update(changes=F("changes") + 1)
                rows.update(studied=value)


def _sums(week: Week, rows: QuerySet[Watched]) -> dict[str, float]:
    """Of these rows and what the week has kept. Under a cap, each of the scored stands for those that it left out."""
    found = rows.aggregate(**{f"_{name}": Count("pk", filter=which) for name, which in _SUMS.items()})
    sums = {name: found[f"_{name}"] for name in _SUMS} | {"left_out": 0}
    pks = rows.values_list("transcript", flat=True)
    if week.threshold and (chance := chances(week.project, Threshold(**week.threshold), pks)):
        weights: dict[bool, list[float]] = {True: [], False: []}
        for pk, flagged in rows.filter(studied=False).values_list("transcript", "flagged"):
            if flagged is not None:
                weights[flagged].append(1 / (chance.get(pk) or 1))
            sums["left_out"] += flagged is None and chance.get(pk) == 0
        every = weights[True] + weights[False]
        scale = sum(every) / sum(weight**2 for weight in every) if every else 0  # To Kish's effective count.
        sums |= {"compared": scale * sum(every), "compared_flagged": scale * sum(weights[True])}
        sums["missing"] -= sums["left_out"]
    return {name: value + week.kept.get(name, 0) for name, value in sums.items()}


def _add_up(week: Week) -> None:
    """It takes no lock, since a large week is slow to add up. What changes meanwhile is left for the next time."""
    with snapshot():
        week.refresh_from_db()
        rows, figures = week.watched.all(), dict[str, Any]()
        if not (week.kept and week.chatbot):  # Those that stay are too few to tell.
            named = rows.exclude(chatbot="").values_list("chatbot").annotate(count=Count("pk"))
            figures["chatbot"], _ = named.order_by("-count", "chatbot").first() or ("", 0)
        if not week.kept.get("compared"):
            figures["values"] = rows.filter(_COMPARED).values("severity").distinct().count()
        figures |= _sums(week, rows)
    Week.objects.filter(pk=week.pk, changes=week.changes).update(**figures, changes=0)
