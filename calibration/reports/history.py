"""What was seen and tried before: each look at the ratings, and each try at a metric, weakens a later promise."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any, Self

from django.db.models import Count, Min, Q
from pydantic import TypeAdapter

from annotate.accounts.models import Project
from annotate.ratings.models import Rating
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import current_rubric
from calibration.analysis.earlier import Look, Target, Trial
from calibration.reports.access import take_marks
from calibration.reports.models import Exposure, ImportedLook, Report, Seal
from calibration.reports.sealing import share_of
from calibration.scores.models import MetricVersion, StoredScore

# What earlier reports have shown: each look at the ratings, and each try at a metric, weakens a later promise.

LOOK = TypeAdapter(Look)


@dataclass(frozen=True)
class History:
    marks: dict[str, Any]  # Of the report that is being made.
    earlier: list[dict[str, Any]]
    looks: dict[str, list[Look]]  # By criterion id, oldest first.
    unchanged_since: float  # The reports from then on had today's data and rubric.
    first_scores: dict[int, dict[str, float]]  # For each version, by the criterion that its scores name.

    @classmethod
    def of(cls, project: Project, now: float) -> Self:
        was_replaced = Q(current=False, value__isnull=False)
        names = {each.pk: _key(each) for each in MetricVersion.objects.filter(project=project)}
        replaced, first_scores = dict.fromkeys(names.values(), 0), defaultdict[int, dict[str, float]](dict)
        groups = StoredScore.objects.filter(metric__in=names).values_list("metric", "criterion")
        for pk, criterion, first, count in groups.annotate(Min("created"), count=Count("pk", filter=was_replaced)):
            replaced[names[pk]] += count
            first_scores[pk][criterion] = first.timestamp()
        marks, rubric = take_marks(project) | {"at": now, "replaced": replaced}, current_rubric(project)
        earlier, looks, unchanged_since = [], defaultdict[str, dict[float, Look]](dict), now
        for imported in ImportedLook.objects.filter(project=project):
            looks[imported.criterion][imported.at] = LOOK.validate_python(imported.look)
        reports = Report.objects.filter(project=project, ratings__gt=0).order_by("number")
        for report in reports.prefetch_related("rubric_version__criteria").iterator(20):
            earlier.append(report.marks)
            for criterion, look in _looks_in(report, rubric).items():
                looks[criterion][look.at] = look
            unchanged = report.rubric_version == rubric and report.marks | {"at": now} == marks
            unchanged_since = min(unchanged_since, report.marks["at"]) if unchanged else now
        in_order = {criterion: _without_repeats(own) for criterion, own in sorted(looks.items())}
        return cls(marks, earlier, in_order, unchanged_since, first_scores)

    @property
    def reports_on_new_ratings(self) -> int:
        return len({marks["ratings"]["last"] for marks in [*self.earlier, self.marks]})

    @property
    def earlier_looks(self) -> dict[str, list[Look]]:
        """Less those that this report only repeats, so that equal data give equal evidence."""
        kept = {key: [look for look in own if look.at < self.unchanged_since] for key, own in self.looks.items()}
        return {criterion: looks for criterion, looks in kept.items() if looks}

    def tries(self, version: MetricVersion) -> list[float]:
        """When it came, and since when its scores were as they are after each overwriting that followed a report.

        That is a new version in all but name, as when a revised judge's scores are imported with no label.
        """
        key, elsewhere = _key(version), version.elsewhere.get("tries", [])
        first_shown = {0: 0.0} if elsewhere and (version.name, version.fingerprint) in self._shown_elsewhere else {}
        for marks in [*self.earlier, self.marks]:
            if key in marks["replaced"]:
                first_shown.setdefault(marks["replaced"][key], marks["at"])
        return sorted({*(elsewhere or [version.created.timestamp()]), *list(first_shown.values())[1:]})

    def arrivals(self, version: MetricVersion) -> dict[str, float]:
        """When it first had a score, by the criterion that the score names."""
        return dict(sorted((self.first_scores.get(version.pk, {}) | version.elsewhere.get("arrivals", {})).items()))

    def late(self, version: MetricVersion, rubric: Rubric) -> dict[str, float]:
        """Its arrivals on the criteria where a report had already shown some metric's misses."""
        arrivals, late = self.arrivals(version), {}
        for criterion in (each.id for each in rubric.criteria):
            arrived = min(
                (at for key, at in arrivals.items() if key.casefold() in ("", criterion.casefold())), default=0
            )
            if any(look.at < arrived and look.showed_misses for look in self.looks.get(criterion, [])):
                late[criterion] = arrived
        return late

    @cached_property
    def _shown_elsewhere(self) -> set[tuple[str, str]]:
        here = {marks["at"] for marks in self.earlier}
        imported = (look for looks in self.looks.values() for look in looks if look.at not in here)
        return {(trial.metric, trial.fingerprint) for look in imported for trial in look.trials}


def _key(version: MetricVersion) -> str:
    """Not its primary key, which changes when a project moves to another installation."""
    return json.dumps([version.name, version.fingerprint])


def _without_repeats(by_time: Mapping[float, Look]) -> list[Look]:
    runs = groupby((by_time[at] for at in sorted(by_time)), key=lambda look: replace(look, at=0.0))
    return [next(run) for _, run in runs]


def _looks_in(report: Report, now: RubricVersion | None) -> dict[str, Look]:
    """Ratings that a new scale has set aside take their looks with them."""
    then = report.rubric_version
    standing = {each.key for each in then.criteria.all() if now and now.criterion_ids.get(each.key) == each.pk}
    return {
        found["id"]: _look(found, Target.of(asked, then.rubric.settings_for(asked)), report.marks["at"])
        for found, asked in zip(report.document["criteria"], then.rubric.criteria, strict=True)
        if found["id"] in standing and found["sample"]["conversations"]
    }


def _look(criterion: Mapping[str, Any], target: Target, at: float) -> Look:
    sample, metrics, combination = criterion["sample"], criterion["metrics"], criterion["combination"]
    return Look(
        target=target,
        population=sample["population"],
        drawn="random" if sample["random"] else "unknown" if sample["unknown"] else "targeted",
        unexplained=bool(sample["unknown"]),
        planned=sample["planned"],
        plan_unfinished=any("plan_unfinished" in metric["reasons"] for metric in metrics),
        metrics_tried=criterion["metrics_tried"],
        trials=[_trial(metric) for metric in metrics],
        combination=combination and _trial({"metric": "", "fingerprint": "", "fitted_on": "held_out", **combination}),
        at=at,
    )


def _trial(fitted: Mapping[str, Any]) -> Trial:
    return Trial(
        metric=fitted["metric"],
        fingerprint=fitted["fingerprint"] or "",
        rewrites=fitted.get("rewrites", 0),
        fitted_on=fitted["fitted_on"],
        flag_when=fitted["flag_when"],
        violations=fitted["violations"],
        design_effect=fitted["design_effect"],
        seen_ratings="seen_ratings" in fitted["reasons"],
    )


# From when a conversation's ratings could have shaped a metric.


def first_in_view(project: Project, among: Collection[int] | None = None) -> dict[int, datetime]:
    """For each rated transcript: when it was first rated or, if it was sealed then, when the seal was broken.

    One that came in another project's export may have been in view there before.
    """
    only: dict[str, object] = {} if among is None else {"transcript__in": among}
    # With the project named too, SQLite goes through all of its ratings for every page of an export.
    ratings = Rating.objects.filter(**only or {"project": project})
    times = dict(ratings.values_list("transcript").annotate(Min("created")).iterator())
    for seal in Seal.objects.filter(project=project).order_by("pk"):
        share = share_of(seal) if among is None else share_of(seal).filter(pk__in=among)
        broken = dict.fromkeys(share.values_list("pk", flat=True) if seal.lifted else (), seal.lifted)
        broken |= dict(seal.openings.filter(**only).values_list("transcript", "at"))
        times |= {pk: max(times[pk], at) for pk, at in broken.items() if at and pk in times}
    elsewhere = Exposure.objects.filter(**only or {"transcript__project": project}).values_list("transcript", "at")
    return times | {pk: min(times[pk], at) for pk, at in elsewhere.iterator() if pk in times}
