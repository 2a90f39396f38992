"""Importing, for the command, the upload page and the API alike."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from django.db.models import Max

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.source import open_source
from annotate.kit.database import Among, Pacer
from annotate.kit.progress import Progress, silent
from annotate.kit.words import listed
from annotate.ratings.imported import SAID, SUBJECT, append_ratings, imported_rater, record_imported_draw
from annotate.ratings.items import lock, recount
from annotate.ratings.models import Rating
from annotate.refusals import BadFile, Conflict
from annotate.rubrics.models import RubricVersion
from annotate.transcripts.store import ids_among, store_prepared
from calibration.scores.models import MetricVersion, StoredScore
from calibration.scores.store import append_scores, declare_independent
from calibration.transfer.imports.answers import Answers
from calibration.transfer.imports.checking import Checker, open_checker
from calibration.transfer.imports.findings import ImportFindings, ImportOptions, refusal_for
from calibration.transfer.imports.masking import mask_earlier_copies
from calibration.transfer.imports.provenance import ProvenanceStore
from calibration.transfer.imports.record import remembered
from calibration.transfer.imports.retired import count_retired, refusal_of
from calibration.transfer.models import ImportedFile

BODY = "the request's body"

_TAKEN_FOR_A_RETRY = (
    "This body was imported before, so it was taken for a retry, and later corrections stand. "
    "To put its values back, send it with a new Idempotency-Key."
)
_IN_THE_STUDY = {*Rating.VOTES, Rating.Kind.REPEAT, Rating.Kind.ADJUDICATION}
_OF_A_DRAW = ("drawn", "population", "purpose", "planned", "finished")


class File(NamedTuple):
    path: Path
    name: str  # What messages call it.
    options: ImportOptions | None = None  # In a study, each file has its own.


def import_files(
    project: Project,
    files: Sequence[File],
    options: ImportOptions,
    by: User | None,
    progress: Progress = silent,
    dry_run: bool = False,
) -> list[ImportFindings]:
    """Raises BadFile, and stores nothing, unless every file passes. Safe to repeat. Call it outside a transaction."""
    with open_checker(project, options, progress) as checker:
        checked = [_check(checker, file, number) for number, file in enumerate(files)]
        found = [findings for findings, _ in checked]
        if refusal := refusal_for(found, options):
            raise refusal
        if dry_run:
            return found
        for number, (findings, digest) in enumerate(checked):
            checker.read_by(files[number].options or options)
            with remembered(project, findings, digest, by):
                _store(checker, number, findings, digest, by)
            if any(count.new for count in findings.counts.values()):
                stated = ", stating that its ratings answer the present questions" if findings.retired else ""
                accepted = listed(question.kind for question in findings.questions)
                stated += accepted and f", accepting {accepted}"
                record(project, by, "data.import", f"Imported {findings.summary()}{stated}")
    if any(findings.transcripts.new for findings in found):
        recount(project)
    return found


def check_files(
    project: Project,
    files: Sequence[File],
    options: ImportOptions,
    progress: Progress = silent,
    surveying: bool = False,
) -> list[ImportFindings]:
    """What an import would find, problems included. It stores nothing."""
    with open_checker(project, options, progress, previewing=True, surveying=surveying) as checker:
        return [_check(checker, file, number)[0] for number, file in enumerate(files)]


def _check(checker: Checker, file: File, number: int) -> tuple[ImportFindings, str]:
    checker.read_by(options := file.options or checker.options)
    try:
        with open_source(file.path, file.name, encoding=options.encoding, sheet=options.sheet) as source:
            source.is_piped |= file.name == BODY  # So that no conversation is named after it.
            findings = checker.check(source, number)
            if not (findings.ratings.found or findings.scores.found):
                return findings, ""  # Transcripts never change, so there is nothing to remember.
            digest = options.digest(source.sha256)
    except BadFile as refusal:
        findings = ImportFindings(name=file.name)
        findings.stop_at(refusal)
        return findings, ""
    if checker.version and (retired := count_retired(checker.version, checker.staging.answers("ratings", number))):
        findings.retired = retired.total()
        if not options.for_current_rubric:
            findings.stop_at(refusal_of(file.name, retired))
    findings.seen_before = ImportedFile.objects.filter(project=checker.project, digest=digest, finished=True).exists()
    return findings, digest


def _store(checker: Checker, number: int, findings: ImportFindings, digest: str, by: User | None) -> None:
    project, pacer = checker.project, Pacer()
    done, total = 0, findings.transcripts.new + findings.ratings.found + findings.scores.found

    def tell(count: int) -> None:
        nonlocal done
        checker.progress(done, total, f"Storing {findings.name}")
        done += count

    def staged(table: str) -> Iterator[Answers]:
        for answers in checker.staging.answers(table, number):
            tell(answers.size)
            yield answers

    for prepared in checker.staging.transcripts(number):
        tell(len(prepared))
        store_prepared(project, prepared, pacer)
    if digest:
        if checker.options.mask:
            findings.notes += mask_earlier_copies(checker, number, by)
        memory, _ = ImportedFile.objects.get_or_create(project=project, digest=digest)
        store = _AnswerStore(project, checker.version, memory, pacer, by, checker.options.afresh)
        stated = store.stated()
        findings.ratings.new = sum(map(store.ratings, staged("ratings")))
        findings.scores.new = sum(map(store.scores, staged("scores")))
        store.provenance.finish()
        findings.notes += _conclude(store, findings, checker.options, stated)
        ImportedFile.objects.filter(pk=memory.pk).update(finished=True)


def _conclude(
    store: "_AnswerStore", findings: ImportFindings, options: ImportOptions, stated: set[MetricVersion]
) -> Iterator[str]:
    """Records the statement of independence, and gives the last notes. `stated`: those that stood before."""
    if store.afresh and findings.seen_before and findings.ratings.new + findings.scores.new:
        yield "This body was imported before, and what it says now stands again."
    if not store.afresh and findings.seen_before and findings.name == BODY:
        yield _TAKEN_FOR_A_RETRY
    if options.independent:
        yield from map(store.state_independence, store.metrics())
    for version in sorted(stated - store.stated(), key=str):
        yield f"The statement that {version} is independent has lapsed: it was about other scores."


@dataclass
class _AnswerStore:
    """Moves staged ratings and scores into the project: a batch a call, which returns how many rows were new.

    A row that an earlier import of this file has passed may only fill a gap. So it never undoes a correction, and yet
    it is stored if it was skipped then and is valid now. After a crash, a second run completes the import.
    """

    project: Project
    version: RubricVersion | None
    memory: ImportedFile
    pacer: Pacer
    by: User | None
    afresh: bool

    def __post_init__(self) -> None:
        self._rater_id = cache(lambda name: imported_rater(self.project, name).pk)
        self._metrics: set[tuple[str, str]] = set()
        self._last_rating = Rating.objects.aggregate(last=Max("pk"))["last"] or 0
        self._last_score = StoredScore.objects.aggregate(last=Max("pk"))["last"] or 0
        self._overwritten: set[tuple[str, str]] = set()  # Since an earlier import of this file.
        self.provenance = ProvenanceStore(self.project, self.by, self._last_score)

    def ratings(self, answers: Answers) -> int:
        version = self.version
        assert version is not None  # No answer passes the check without a rubric.

        def pool(criterion: str, kind: str) -> int:
            return (version.text_ids if kind == Rating.Kind.TEXT else version.criterion_ids)[criterion]

        ids, size = self._transcript_ids(answers), len(SUBJECT)
        answers["rater_id"] = answers.checked(self._rater_id, "rater")
        answers["criterion_id"] = answers.checked(pool, "criterion", "kind")
        rows = list(answers.rows(*SUBJECT, *SAID))
        if self.afresh and self.memory.finished:  # Its own revisions are on record already.
            rows = list({row[:size]: row for row in rows}.values())
        if passed := self._passed(answers, self.memory.ratings_stored):
            earlier = Rating.objects.filter(Among("transcript", ids.values()), pk__lte=self._last_rating)
            answered = set(earlier.values_list(*SUBJECT))
            rows[:passed] = [row for row in rows[:passed] if row[:size] not in answered]
        draws = _draws_of(answers)
        with self.pacer.transaction():
            self._advance("ratings_stored", answers)
            lock(self.project)
            new = append_ratings(version, rows)
            self.provenance.ratings(answers, ids)
            for draw in draws:
                record_imported_draw(self.project, **draw)
        return new

    def scores(self, answers: Answers) -> int:
        ids = self._transcript_ids(answers)
        self._metrics.update(answers.distinct("metric", "fingerprint"))
        rows = list(answers.rows("metric", "fingerprint", "transcript_id", "criterion", "turn", "value", "reason"))
        if passed := self._passed(answers, self.memory.scores_stored):
            earlier = StoredScore.objects.filter(
                Among("transcript", ids.values()), pk__lte=self._last_score, current=True
            )
            fields = "metric__name", "metric__fingerprint", "transcript", "criterion", "turn", "value"
            stored = {row[:5]: row[5] for row in earlier.values_list(*fields)}
            own = {row[:5]: row for row in rows[:passed]}
            self._overwritten |= {key[:2] for key, row in own.items() if stored.get(key, row[5]) != row[5]}
            rows[:passed] = [row for key, row in own.items() if key not in stored]
        with self.pacer.transaction():
            self._advance("scores_stored", answers)
            self.provenance.scores(answers)
            new = append_scores(self.project, rows)
            self.provenance.lapse_statements(ids.values())
        return new

    def metrics(self) -> list[MetricVersion]:
        """Those that the file has scores of, new or not."""
        versions = MetricVersion.objects.filter(project=self.project).order_by("pk")
        return [each for each in versions if (each.name, each.fingerprint) in self._metrics]

    def stated(self) -> set[MetricVersion]:
        return set(MetricVersion.objects.filter(project=self.project, independent=True))

    def state_independence(self, version: MetricVersion) -> str:
        if (version.name, version.fingerprint) in self._overwritten:
            return f"No statement was recorded for {version}: this file's scores have been overwritten since."
        declare_independent([version], self.by)
        return f"It is on record that {version} was made with none of the ratings in view."

    def _passed(self, answers: Answers, stored: int) -> int:
        if self.afresh:
            return 0
        return answers.size if self.memory.finished else bisect_right(answers["ordinal"], stored)

    def _advance(self, counter: str, answers: Answers) -> None:
        before = getattr(self.memory, counter)
        setattr(self.memory, counter, after := max(before, answers["ordinal"][-1]))
        if not ImportedFile.objects.filter(pk=self.memory.pk, **{counter: before}).update(**{counter: after}):
            raise Conflict("Another import of the same file is under way. Let that one finish.")

    def _transcript_ids(self, answers: Answers) -> dict[str, int]:
        """The answers gain them as a column."""
        keys = set(answers["conversation_id"])
        ids = ids_among(self.project, keys)
        if gone := keys - ids.keys():
            raise Conflict(f"The transcript {min(gone)} was deleted during the import. Import the file again.")
        answers["transcript_id"] = list(map(ids.__getitem__, answers["conversation_id"]))
        return ids


def _draws_of(answers: Answers) -> list[dict[str, Any]]:
    """What `record_imported_draw` is to be told of each."""
    if not _IN_THE_STUDY.issuperset(answers["kind"]):
        answers = answers.where([kind in _IN_THE_STUDY for kind in answers["kind"]])
    pks, draws = answers["transcript_id"], defaultdict(list)
    marked = {name: set(compress(pks, map("yes".__eq__, answers[name]))) for name in ("screened", "checked")}
    for how, pk in dict.fromkeys(zip(answers.checked(lambda *cells: cells, *_OF_A_DRAW), pks, strict=True)):
        draws[how].append(pk)
    return [
        {"transcript_ids": sorted(own), "drawn": drawn, "population": population, "purpose": purpose, **marked}
        | {"planned": int(planned) if planned else None, "finished": finished == "yes"}
        for (drawn, population, purpose, planned, finished), own in draws.items()
    ]
