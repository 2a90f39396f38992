"""Taking a metric or an import back.

Scores that may have been seen only stop being current, as when they are overwritten, and ratings leave the time when
they came into view. So later reports still count both as tried and seen, whatever is imported in their place.
"""

import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from annotate.accounts.activity import record
from annotate.accounts.models import Project, lock_project
from annotate.jobs.actions import job_kind
from annotate.jobs.blobs import leave_no_copy, withdraw_exports
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.batches import batches
from annotate.kit.database import Pacer
from annotate.kit.words import counted, listed
from annotate.ratings.access import find_questionnaire
from annotate.ratings.draws import keeping_fixed_sizes
from annotate.ratings.items import lock, recount, store_splits
from annotate.ratings.models import Assignment, Draw, Item, Opened, Place, Rating
from annotate.refusals import Conflict
from annotate.transcripts.models import Transcript
from calibration.judges.models import JudgeVersion
from calibration.reports.access import current_release, latest_report, releases_of, reports_of
from calibration.reports.history import first_in_view
from calibration.reports.models import Exposure
from calibration.reports.sealing import sealed_transcripts
from calibration.reports.tasks import calibrate
from calibration.scores.models import MetricVersion, StoredScore
from calibration.transfer.deletion import lock_conversations, take_out
from calibration.transfer.imports.record import REST_OF, imports_of, last_keys, rows_of
from calibration.transfer.models import ImportedFile, ImportRecord
from calibration.transfer.ownership import work_on_it

_SUBJECTS = {
    "ratings": ("transcript", "rater", "criterion", "turn", "kind"),
    "scores": ("transcript", "metric", "criterion", "turn"),
}


@dataclass
class MetricRemoval:
    """Of every version, since one that outlived the versions before it would pass for a first try."""

    project: Project
    name: str

    @property
    def question(self) -> str:
        return f"Remove the metric {self.name}?"

    @property
    def versions(self) -> QuerySet[MetricVersion]:
        return MetricVersion.objects.filter(project=self.project, name=self.name)

    @property
    def scores(self) -> QuerySet[StoredScore]:
        return StoredScore.objects.filter(metric__in=self.versions, current=True)

    def obstacle(self, job: Job | None = None) -> str:
        if not self.scores.exists():
            return f"The project has no scores of {self.name}. It may have been removed already."
        return _in_use(self.project, {self.name}) or _busy(self.project, job)

    def effects(self) -> list[str]:
        versions = counted(self.scores.values("metric").distinct().count(), "version")
        return [
            f"Its {counted(self.scores.count(), 'score')}, in {versions}, leave the pages, exports and new reports.",
            "Earlier reports stay. If one of them showed it, it still counts as tried, and scores that come later "
            "under its name count as a revised version.",
        ]


@job_kind("remove_metric", "Remove a metric", Lane.LONG)
def remove_metric(work: Work) -> JobOutcome:
    removal = MetricRemoval(project := work.project, work.arguments["name"])
    with transaction.atomic():
        lock_project(project.pk)
        if obstacle := removal.obstacle(work.job):
            raise Conflict(obstacle)
        said = f"the metric {removal.name} and its {counted(removal.scores.count(), 'score')}"
        removal.versions.update(independent=False)  # The statement was about these scores.
        spans, keys = {"scores": [0, last_keys()["scores"]]}, list(removal.versions.values_list("pk", flat=True))
        ImportRecord.objects.create(project=project, name=removal.name, spans=spans, metrics=keys, undone="hidden")
        record(project, work.by, "metric.delete", f"Removed {said}")
    pacer = Pacer()
    for pks in _keys(removal.scores, 2000):
        with pacer.transaction():
            StoredScore.objects.filter(pk__in=pks).update(current=False)
    summary = f"Removed {said}.{_report_again(work) if latest_report(project) else ''}"
    return {"summary": summary, "url": reverse("scores:metrics", args=[project.slug])}


@dataclass
class Undoing:
    record: ImportRecord

    def __post_init__(self) -> None:
        self.project = self.record.project

    @property
    def question(self) -> str:
        return f"Undo the import of {self.record.name}?"

    def own(self, table: str) -> QuerySet:
        after, last = self.record.spans[table]
        return rows_of(self.project, table).filter(pk__gt=after, pk__lte=last)

    def later(self, table: str) -> QuerySet:
        return rows_of(self.project, table).filter(pk__gt=self.record.spans[table][1])

    @cached_property
    def reported(self) -> bool:
        return reports_of(self.project).filter(created__gt=self.record.created).exists()

    @cached_property
    def seen(self) -> bool:
        """Whether what it brought may have shaped a metric. Once the undoing has begun, that is settled."""
        if self.record.undone:
            return self.record.undone == "hidden"
        judges = JudgeVersion.objects.filter(project=self.project, created__gt=self.record.created)
        judges = judges.exclude(source=JudgeVersion.Source.RUBRIC, parent=None)  # Opening a page numbers the first.
        return self.reported or self.later("scores").exists() or judges.exists()

    @property
    def transcripts(self) -> QuerySet[Transcript]:
        """Those that go. When its ratings were first in view is known only as long as a conversation stays."""
        own = self.own("transcripts")
        rated = Q(pk__in=self.own("ratings").values("transcript")) | Q(pk__in=Exposure.objects.values("transcript"))
        return own.exclude(rated) if self.seen else own

    @cached_property
    def metrics(self) -> set[str]:
        return set(self.own("scores").values_list("metric__name", flat=True).distinct())

    def replaced(self, table: str) -> QuerySet:
        """The rows that it took over from."""
        earlier = rows_of(self.project, table).filter(pk__lte=self.record.spans[table][0], current=False)
        same = {field: OuterRef(field) for field in _SUBJECTS[table]}
        found = earlier.filter(Exists(self.own(table).filter(current=True, **same)))
        found = found.exclude(Exists(earlier.filter(pk__gt=OuterRef("pk"), **same)))
        for each in ImportRecord.objects.filter(project=self.project, undone="hidden") if table == "scores" else []:
            after, last = each.spans[table]  # These were out of use before it came.
            found = found.exclude(Q(pk__gt=after, pk__lte=last) & (Q(metric__in=each.metrics) if each.metrics else Q()))
        return found

    def obstacle(self, job: Job | None = None) -> str:
        if self.record.undone:
            return f"The import of {self.record.name} has been undone already."
        return next(self._obstacles(), "") or _busy(self.project, job)

    def _obstacles(self) -> Iterator[str]:
        if any(self.own(table).count() > count for table, count in self.record.new.items()):
            yield "Other data were stored while it ran, and cannot be told apart from its own."
        if release := releases_of(self.project).filter(report__created__gt=self.record.created).first():
            yield f"{release} rests on a report that was made after it."
        if self.seen and (use := _in_use(self.project, self.metrics)):
            yield use
        if self.reported and self.own("places").filter(draw__purpose=Draw.Purpose.AUDIT).exists():
            yield "A report has counted its ratings in an audit, and what an audit has found must stay."
        yield from self._work_on_its_conversations()
        if newer := self.later("scores").filter(current=True, metric__name__in=self.metrics).first():
            yield f"{newer.metric.name} has been given more scores since. Undo that first, or remove the metric."
        if self.seen and self.replaced("scores").exists():
            yield "It replaced earlier scores, and its own have been used since. Import the right values over them."

    def _work_on_its_conversations(self) -> Iterator[str]:
        going = Q(transcript__in=self.transcripts)
        touched = going | Q(transcript__in=self.own("ratings").values("transcript"))
        if rating := self.later("ratings").filter(touched, current=True).first():
            yield f"{rating.rater} has rated {rating.transcript.key} since, here or in a later import."
        if score := self.later("scores").filter(going, current=True).first():
            yield f"{score.metric.name} has scored its conversations since. Remove that metric first."
        queued = [Assignment.objects.filter(touched), Place.objects.filter(touched, draw__imported=False)]
        if any(rows.exists() for rows in queued):
            yield "Some of its conversations have been drawn for raters here."
        for work in work_on_it(Rating, Place, Item, Opened, Exposure):  # These may have come with the import.
            if used := self.transcripts.filter(work).first():
                yield f"{used.key} has been used since: flagged, set aside, or learned from."

    def what_goes(self) -> str:
        counts = {"conversation": self.transcripts.count()}
        counts |= {table[:-1]: self.own(table).filter(current=True).count() for table in _SUBJECTS}
        return listed(counted(count, noun) for noun, count in counts.items() if count) or "nothing"

    def effects(self) -> list[str]:
        said = [f"This takes out {self.what_goes()}. The rubric stays, and the file can be imported again."]
        if self.record.name.startswith(REST_OF):
            said.append("It leaves what an earlier try had stored before it was stopped. That part cannot be undone.")
        for table in _SUBJECTS:
            if count := self.replaced(table).count():
                said.append(f"It puts back {counted(count, f'earlier {table[:-1]}')} that the import replaced.")
        if self.seen and (staying := self.own("transcripts").count() - self.transcripts.count()):
            said.append(f"It leaves {counted(staying, 'conversation')}, whose ratings still count as seen.")
        if self.reported and self.record.new["ratings"]:
            said.append("A report has shown its ratings, so today's metrics can be certified only on new ones.")
        elif self.seen and self.metrics:
            said.append(f"Later scores of {listed(sorted(self.metrics), 5)} may count as a revised version.")
        return said


@job_kind("undo_import", "Undo an import", Lane.LONG)
def undo_import(work: Work) -> JobOutcome:
    project, found = work.project, imports_of(work.project).filter(pk=work.arguments["record"])
    with transaction.atomic():
        lock_conversations(project)
        undoing = Undoing(found.get())
        said = f"the import of {undoing.record.name}"
        if not undoing.record.undone:  # Otherwise an earlier attempt was cut short.
            if obstacle := undoing.obstacle(work.job):
                raise Conflict(obstacle)
            said += f", with its {undoing.what_goes()}"
            _put_on_record(undoing)
            record(project, work.by, "import.delete", f"Undid {said}")
    _take_out(undoing)
    summary = f"Undid {said}.{_report_again(work) if undoing.reported else ''}"
    return {"summary": summary, "url": reverse("studies:past_imports", args=[project.slug])}


def _report_again(work: Work) -> str:
    """Or the latest report would go on offering thresholds that rest on what has been taken back."""
    return f" Report {calibrate.run(work.project, work.by).outcome['report']} was made without it."


def _put_on_record(undoing: Undoing) -> None:
    project, versions = undoing.project, MetricVersion.objects.filter(project=undoing.project)
    ImportRecord.objects.filter(pk=undoing.record.pk).update(undone="hidden" if undoing.seen else "deleted")
    ImportedFile.objects.filter(project=project, digest=undoing.record.digest).delete()
    versions.filter(pk__in=undoing.own("scores").values("metric")).update(independent=False)
    # Ratings that come back without a metric's misses would flatter it, just as if it had been tuned to them.
    criteria = undoing.own("ratings").values_list("criterion__key", flat=True).distinct()
    if undoing.reported and (late := dict.fromkeys(criteria, time.time())):
        for version in versions:
            elsewhere = version.elsewhere | {"late": version.elsewhere.get("late", {}) | late}
            versions.filter(pk=version.pk).update(elsewhere=elsewhere, independent=False)


def _take_out(undoing: Undoing) -> None:
    project, pacer = undoing.project, Pacer()
    for pks in _keys(undoing.transcripts, 200):
        with pacer.transaction():
            lock_conversations(project)  # A rater may have been handed one this moment.
            untouched = Transcript.objects.filter(pk__in=pks, assignments=None)
            take_out(project, list(untouched.values_list("pk", flat=True)))
    touched = Q(pk__in=undoing.own("ratings").values("transcript")) | Q(
        pk__in=undoing.own("scores").values("transcript")
    )
    questionnaire = find_questionnaire(project)
    for pks in _keys(project.transcripts.filter(touched)):
        with pacer.transaction():
            lock(project)
            _withdraw_answers(undoing, pks)
            if questionnaire:
                store_splits(questionnaire, pks)
    with transaction.atomic():
        lock_conversations(project)
        withdraw_exports(project)  # They hold its ratings' notes.
        with keeping_fixed_sizes(project):
            undoing.own("places").filter(draw__imported=True).delete()
            project.items.filter(imported=True, transcript__places=None).delete()
            recount(project)
        if not reports_of(project).exists():  # A report knows the imported draws by their order.
            project.draws.filter(imported=True, places=None).delete()
        project.raters.filter(user=None, ratings=None, assignments=None, flags=None).delete()
    leave_no_copy()


def _withdraw_answers(undoing: Undoing, transcripts: Sequence[int]) -> None:
    ratings, scores = (undoing.own(table).filter(transcript__in=transcripts) for table in _SUBJECTS)
    back = [list(undoing.replaced(table).filter(transcript__in=transcripts)) for table in _SUBJECTS]
    if undoing.seen:
        in_view = ratings.exclude(transcript__in=sealed_transcripts(undoing.project))
        times = first_in_view(undoing.project, set(in_view.values_list("transcript", flat=True)))
        Exposure.objects.bulk_create([Exposure(transcript_id=pk, at=times[pk]) for pk in times], ignore_conflicts=True)
        scores.update(current=False)
    else:
        scores.delete()
    rated = set(ratings.values_list("transcript", flat=True))
    ratings.delete()
    Place.objects.filter(transcript__in=rated, transcript__ratings=None, draw__imported=True).delete()
    for model, rows in zip((Rating, StoredScore), back, strict=True):
        model._default_manager.filter(pk__in=[row.pk for row in rows]).update(current=True)


def _in_use(project: Project, names: set[str]) -> str:
    """Why these metrics' scores must stay. Without them, no report could take back what was promised of them."""
    if release := current_release(project):
        parts = (part.metric for threshold in release.thresholds.thresholds for part in threshold.parts)
        if used := names.intersection(parts):
            return f"{release} is in force, and holds a threshold for {min(used)}. Release others in its place first."
    report = latest_report(project)
    for criterion in report.document["criteria"] if report else []:
        for audit in criterion["audits"]:
            tested = [audit, *audit.get("limits", []), *(criterion["combination"] or {}).get("weights", [])]
            if audit["rated"]["of"] and (used := names.intersection(each["metric"] for each in tested)):
                return f"The audit “{audit['name']}” has tested {min(used)}, and what it found must stay."
    return ""


def _busy(project: Project, own: Job | None) -> str:
    other = (
        project.jobs.filter(state__in=Job.UNFINISHED, scheduled=False).exclude(pk__in=[own.pk] if own else []).first()
    )
    return f"The job “{other}” is under way. Let it finish first." if other else ""


def _keys(rows: QuerySet, size: int = 100) -> Iterable[Sequence[int]]:
    return batches(array("q", rows.values_list("pk", flat=True).iterator()), size)
