"""What was seen and tried before: each look at the ratings, and each try at a metric, weakens a later promise."""

import json
import math
import re
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet
from pydantic import TypeAdapter

from annotate.accounts.models import Project
from annotate.kit.database import Among
from annotate.ratings.models import Rating
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.models import Transcript
from calibration.analysis.earlier import Look, Target, Trial
from calibration.reports.access import take_marks
from calibration.reports.models import Exposure, ImportedLook, Origin, Report, Seal, SeenAndDeleted, SetAside
from calibration.reports.sealing import first_look_transcripts, like, read_since, share_of
from calibration.scorers.scoring import recipes_of
from calibration.scores.models import MetricVersion, StoredScore

LOOK = TypeAdapter(Look)
NEVER = datetime.max.replace(tzinfo=UTC)
# As our own scorers compute it, from all that decides their scores. A label says nothing of what has changed.
COMPUTED_FINGERPRINT = re.compile(r"[0-9a-f]{16}")
MOST_COPIES = 3  # Of one conversation under other ids. A text that more share is a stock one, and turns up anew.


class History:
    def __init__(self, project: Project) -> None:
        self.project, now = project, time.time()
        # For each version and each criterion that its scores name: when the first and the last were stored.
        self._stored = defaultdict[int, dict[str, tuple[float, float]]](dict)
        self._standing: list[tuple[int, str]] = []  # Those of them that still have a current score.
        self.marks = take_marks(project) | {"at": now, "replaced": self._read_scores()}  # Of the report being made.
        self._earlier: list[dict[str, Any]] = []
        self._unchanged_since = now  # The reports from then on had today's data and rubric.
        looks, shown = defaultdict[str, dict[float, Look]](dict), defaultdict[str, set[float]](set)
        rubric = current_rubric(project)
        self._criteria = set(rubric.criterion_ids if rubric else ())
        for imported in ImportedLook.objects.filter(project=project):
            if imported.look:
                looks[imported.criterion][imported.at] = LOOK.validate_python(imported.look)
            else:
                shown[imported.criterion].add(imported.at)
        reports = Report.objects.filter(project=project, ratings__gt=0).defer("pairs").order_by("number")
        for report in reports.prefetch_related("rubric_version__criteria").iterator(20):
            self._earlier.append(report.marks)
            for criterion, look in _looks_in(report, rubric).items():
                looks[criterion][look.at] = look
            unchanged = report.rubric_version == rubric and report.marks | {"at": now} == self.marks
            self._unchanged_since = min(self._unchanged_since, report.marks["at"]) if unchanged else now
        for criterion, own in looks.items():
            shown[criterion].update(at for at, look in own.items() if look.showed_misses)
        # By criterion id, oldest first: the looks that differ, and each time that a report showed a metric's misses.
        self.looks = {criterion: _without_repeats(own) for criterion, own in sorted(looks.items())}
        self.shown = {criterion: sorted(times) for criterion, times in sorted(shown.items()) if times}

    @property
    def reports_on_new_ratings(self) -> int:
        return len({marks["ratings"]["last"] for marks in [*self._earlier, self.marks]})

    @property
    def earlier_looks(self) -> dict[str, list[Look]]:
        """Less those that this report only repeats, so that equal data give equal evidence."""
        kept = {key: [look for look in own if look.at < self._unchanged_since] for key, own in self.looks.items()}
        return {criterion: looks for criterion, looks in kept.items() if looks}

    @cached_property
    def in_view(self) -> dict[int, float]:
        """`first_in_view` in seconds."""
        return {pk: at.timestamp() for pk, at in first_in_view(self.project).items()}

    @cached_property
    def aside(self) -> list[tuple[str, str, float]]:
        """For each transcript of a learning set: the criterion, its id, and when it was set aside."""
        keys = defaultdict(list)
        if rows := SetAside.objects.filter(project=self.project).order_by("pk"):
            for sha256, key in like(self.project, rows).values_list("sha256", "key").order_by("key"):
                keys[sha256].append(key)
        return [(row.criterion, key, row.at.timestamp()) for row in rows for key in keys[row.sha256][:1]]

    @cached_property
    def read(self) -> set[int]:
        """The transcripts of the first look."""
        return set(first_look_transcripts(self.project).values_list("pk", flat=True) if self._has_learning_set else ())

    def seen_by(self, origin: Origin) -> set[int]:
        """The rated transcripts that were in view at an edit by hand."""
        seen = {pk for pk, at in self.in_view.items() if at < origin.edited_outside}
        if origin.edited_here:
            seen |= {pk for pk, at in self._on_pages.items() if at.timestamp() < origin.edited_here}
        return seen

    def origins(self, version: MetricVersion) -> dict[str, Origin]:
        """By criterion id, where it was made here. Scores that have been overwritten are no longer that version's."""
        if not (self._origins or "origins" in version.elsewhere) or len(self.tries(version)) > 1:
            return {}
        carried = version.elsewhere.get("origins", {}) if self._is_as_exported(version) else {}
        found = {criterion: Origin(edited_outside=at) for criterion, at in carried.items()}
        return found | {each.criterion: each for each in self._origins if each.recipe in version.recipes}

    def learned(self, version: MetricVersion, criterion: str) -> set[int]:
        """The transcripts that whoever made or picked it may have learned from, and those that it quotes."""
        quoted = [key for recipe in version.recipes for key in self._examples.get(recipe, [])]
        found = self._like(self.project.transcripts.filter(key__in=quoted)) if quoted else set()
        if not self._has_learning_set:
            return found
        # A criterion that has been renamed keeps its learning set.
        rows = SetAside.objects.filter(project=self.project).exclude(criterion__in=self._criteria - {criterion})
        scores = version.scores.filter(Q(criterion="") | Q(criterion__iexact=criterion))
        spans = (span for key, span in self._stored[version.pk].items() if key.casefold() in ("", criterion.casefold()))
        stored = min(spans, default=(0.0, 0.0))[0]
        if not COMPUTED_FINGERPRINT.fullmatch(version.fingerprint):  # A label does not say when its judge changed.
            last = scores.filter(transcript__in=like(self.project, rows)).aggregate(at=Max("created"))["at"]
            stored = last.timestamp() if last else stored
        scored = self._as_made(version, stored)
        came = max(self.tries(version)[-1], scored, self.late(version).get(criterion, 0.0))
        return found | self._like(rows.filter(at__lte=datetime.fromtimestamp(came, UTC)))

    def criteria_of(self, version: MetricVersion) -> Collection[str]:
        """As its current scores name them."""
        return [criterion for pk, criterion in self._standing if pk == version.pk]

    def scored_since(self, criterion: str) -> float:
        """From then on, someone could have read a miss. Infinite: not yet."""
        named, versions = ("", criterion.casefold()), MetricVersion.objects.filter(project=self.project)
        scored = [each for each in versions if any(key.casefold() in named for key in self._stored[each.pk])]
        return min([*(self.tries(each)[0] for each in scored), *self.shown.get(criterion, [])], default=math.inf)

    def tries(self, version: MetricVersion) -> list[float]:
        """When it came, and since when its scores were as they are after each overwriting that followed a report.

        That is a new version in all but name, as when a revised judge's scores are imported with no label.
        """
        key, elsewhere = _key(version), version.elsewhere.get("tries", [])
        came = elsewhere or [version.created.timestamp()]
        followed_a_report = any(times[0] < came[0] for times in self.shown.values())
        shown_elsewhere = elsewhere and (version.name, version.fingerprint) in self._shown_elsewhere
        first_shown = {0: 0.0} if followed_a_report or shown_elsewhere else {}
        for marks in [*self._earlier, self.marks]:
            if key in marks["replaced"]:
                first_shown.setdefault(marks["replaced"][key], marks["at"])
        return sorted({*came, *list(first_shown.values())[1:]})

    def late(self, version: MetricVersion) -> dict[str, float]:
        """By criterion id: the last time that it got scores which a report could have shaped.

        Those are its first there, if they followed a report of any metric's misses, and any of a conversation that
        such a report had shown.
        """
        late = dict(version.elsewhere.get("late", {}))
        for criterion in self.shown:
            named = "", criterion.casefold()
            if stored := [span for key, span in self._stored[version.pk].items() if key.casefold() in named]:
                first, followed = self._when_made(version, criterion, min(stored)[0])
                times = [first] if followed > -math.inf else []
                if max(last for _, last in stored) > self.shown[criterion][0]:
                    times += self.scored_once_shown(version, criterion)
                if times:
                    late[criterion] = max(late.get(criterion, 0), *times)
        return dict(sorted(late.items()))

    def scored_once_shown(self, version: MetricVersion, criterion: str, **among: Any) -> Iterable[float]:
        """When it scored each conversation that a report had shown by then. An unchanged scorer learns nothing so."""
        if COMPUTED_FINGERPRINT.fullmatch(version.fingerprint):
            return
        rated = Exists(Rating.objects.filter(transcript=OuterRef("transcript")))
        scores = version.scores.filter(Q(criterion="") | Q(criterion__iexact=criterion), rated, **among)
        for transcript, stored in scores.values_list("transcript").annotate(Max("created")).order_by().iterator():
            made, followed = self._when_made(version, criterion, stored.timestamp())
            if self.in_view.get(transcript, math.inf) < followed:
                yield made

    def last_scored(self, version: MetricVersion) -> float:
        return self._as_made(version, self._last_stored(version))

    def _last_stored(self, version: MetricVersion) -> float:
        return max((last for _, last in self._stored[version.pk].values()), default=0.0)

    def _is_as_exported(self, version: MetricVersion) -> bool:
        return self._last_stored(version) <= version.elsewhere.get("imported", 0)

    def _as_made(self, version: MetricVersion, stored: float) -> float:
        return version.elsewhere["last_scored"] if 0 < stored <= version.elsewhere.get("imported", 0) else stored

    def _like(self, texts: QuerySet) -> set[int]:
        return set(like(self.project, texts).values_list("pk", flat=True))

    @cached_property
    def _has_learning_set(self) -> bool:
        return SetAside.objects.filter(project=self.project).exists()

    @cached_property
    def _examples(self) -> dict[str, list[str]]:
        """By recipe: the ids of the conversations that a judge is shown. A rubric may bring any from anywhere."""
        found = {}
        for stored in self.project.rubric_versions.filter(document__contains='"conversation":'):
            recipes = recipes_of(stored.rubric)
            for criterion in stored.rubric.criteria:
                for spec in (each for each in criterion.scorers if isinstance(each.options.get("examples"), list)):
                    examples = (each for each in spec.options["examples"] if isinstance(each, dict))
                    found[recipes[spec.metric, criterion.id].digest] = [str(e.get("conversation")) for e in examples]
        return found

    @cached_property
    def _on_pages(self) -> dict[int, datetime]:
        return first_in_view(self.project, on_pages=True)

    @cached_property
    def _origins(self) -> list[Origin]:
        return list(Origin.objects.filter(project=self.project).order_by("-pk"))

    def _when_made(self, version: MetricVersion, criterion: str, stored: float) -> tuple[float, float]:
        """When a score was made, at the latest, and the last report of misses that it followed."""
        shown, elsewhere = self.shown[criterion], version.elsewhere
        if stored <= elsewhere.get("imported", 0):
            # It came in an export, whose `late` already answers for the reports that its project knew of.
            stored, known = min(stored, elsewhere["last_scored"]), set(elsewhere["shown"])
            shown = [at for at in shown if at not in known]
        before = bisect_left(shown, stored)
        return stored, shown[before - 1] if before else -math.inf

    def _read_scores(self) -> dict[str, int]:
        """Returns how many of each version's scores have been overwritten."""
        keys = {each.pk: _key(each) for each in MetricVersion.objects.filter(project=self.project)}
        replaced, overwritten = dict.fromkeys(keys.values(), 0), Q(current=False, value__isnull=False)
        groups = StoredScore.objects.filter(metric__in=keys).values_list("metric", "criterion")
        found = groups.annotate(Min("created"), Max("created"), count=Count("pk", filter=overwritten))
        for pk, criterion, first, last, count, left in found.annotate(left=Count("pk", filter=Q(current=True))):
            self._standing += [(pk, criterion)] * bool(left)
            replaced[keys[pk]] += count
            self._stored[pk][criterion] = first.timestamp(), last.timestamp()
        return replaced

    @cached_property
    def _shown_elsewhere(self) -> set[tuple[str, str]]:
        here = {marks["at"] for marks in self._earlier}
        imported = (look for looks in self.looks.values() for look in looks if look.at not in here)
        return {(trial.metric, trial.fingerprint) for look in imported for trial in look.trials}


def first_in_view(
    project: Project, among: Collection[int] | None = None, *, on_pages: bool = False
) -> dict[int, datetime]:
    """When each transcript was first rated or, if it is under a seal, when that was broken. Until then it is left out.

    A seal that follows a report speaks only for our own pages, where we know that no miss had been read. One that
    came in another project's export may have been in view there before.
    """
    only = [] if among is None else [Q(Among("transcript", among))]
    # With the project named too, SQLite goes through all of its ratings for every page of an export.
    ratings = Rating.objects.filter(*only or [Q(project=project)])
    rated = list(ratings.values_list("transcript", "transcript__key", "transcript__sha256").annotate(Min("created")))
    times = {pk: at for pk, _, _, at in rated}
    for seal in Seal.objects.filter(project=project).order_by("pk"):
        share = share_of(seal) if among is None else share_of(seal).filter(Among("pk", among))
        broken = dict.fromkeys(times.keys() & share.values_list("pk", flat=True), seal.lifted or NEVER)
        for rows in (read_since(seal), seal.openings):
            for pk, at in rows.filter(*only).values_list("transcript", "at"):
                if pk in broken:
                    broken[pk] = min(broken[pk], at or times[pk])
        reported = None if on_pages else seal.reported
        times |= {pk: max(times[pk], at) for pk, at in broken.items() if not reported or times[pk] > reported}
    elsewhere = Exposure.objects.filter(*only or [Q(transcript__project=project)]).values_list("transcript", "at")
    times |= {pk: min(times[pk], at) for pk, at in elsewhere.iterator() if pk in times}
    copies, deleted = defaultdict(list), dict[str, datetime]()
    for pk, _, sha256, _ in rated:
        copies[sha256].append(times[pk])
    gone = SeenAndDeleted.objects.filter(project=project).order_by("-at")
    if among is not None and gone.exists():
        gone = gone.filter(Q(key__in=[row[1] for row in rated]) | Q(sha256__in=list(copies)))
    for key, sha256, at in gone.values_list("key", "sha256", "at"):
        deleted[key] = deleted[sha256] = at
    for pk, key, sha256, _ in rated:
        same = copies[sha256] if among is None and len(copies[sha256]) <= MOST_COPIES else []
        times[pk] = min(times[pk], *same, deleted.get(key, NEVER), deleted.get(sha256, NEVER))
    return {pk: at for pk, at in times.items() if at < NEVER}


def remember_seen(transcript: Transcript) -> None:
    """Before it is deleted. With no scores and no learning set, nobody can have tuned a metric to it."""
    project, pk = transcript.project, transcript.pk
    if any(model.objects.filter(project=project).exists() for model in (MetricVersion, SetAside, ImportedLook)):
        undone = Exposure.objects.filter(transcript=pk).values_list("at", flat=True).first()
        if at := first_in_view(project, [pk]).get(pk, undone):
            SeenAndDeleted.objects.create(project=project, key=transcript.key, sha256=transcript.sha256, at=at)


def _key(version: MetricVersion) -> str:
    """Not its primary key, which changes when a project moves to another installation."""
    return json.dumps([version.name, version.fingerprint])


def _without_repeats(by_time: Mapping[float, Look]) -> list[Look]:
    runs = groupby((by_time[at] for at in sorted(by_time)), key=lambda look: replace(look, at=0.0))
    return [next(run) for _, run in runs]


def _looks_in(report: Report, now: RubricVersion | None) -> dict[str, Look]:
    """Ratings that a new scale has set aside take their looks with them. A question under a new id keeps them."""
    if now is None:
        return {}
    then = report.rubric_version
    standing = {each.key: each.key for each in then.criteria.all() if now.criterion_ids.get(each.key) == each.pk}
    added = {each.question: each.id for each in now.rubric.criteria if not then.rubric.criterion(each.id)}
    gone = [each for each in then.rubric.criteria if each.id not in now.criterion_ids]
    standing |= {each.id: added[each.question] for each in gone if each.question in added}
    return {
        standing[found["id"]]: _look(found, Target.of(asked, then.rubric.settings_for(asked)), report.marks["at"])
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
        fresh_since=fitted.get("fresh_since") or 0.0,
        hopeless=fitted.get("hopeless", False),
    )
