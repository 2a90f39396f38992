"""Importing, for the command, the upload page and the API alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.db.models import Max, QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.source import open_source
from annotate.kit.database import Pacer, insert_rows
from annotate.kit.progress import Progress, silent
from annotate.kit.words import listed
from annotate.ratings.answering import store_ratings
from annotate.ratings.imported import imported_rater, record_imported_draw
from annotate.ratings.items import lock, recount
from annotate.ratings.models import Rating
from annotate.refusals import BadFile, Conflict
from annotate.rubrics.models import RubricVersion
from annotate.transcripts.store import PreparedTranscript, store_prepared, stored_among
from calibration.scorefile import Score
from calibration.scores.models import MetricVersion, StoredScore
from calibration.scores.store import declare_independent, store_scores
from calibration.transfer.imports.checking import Checker, open_checker
from calibration.transfer.imports.findings import ImportFindings, ImportOptions, refusal_for
from calibration.transfer.imports.masking import mask_earlier_copies
from calibration.transfer.imports.provenance import ProvenanceStore
from calibration.transfer.imports.rating_table import RatingRow
from calibration.transfer.imports.record import remembered
from calibration.transfer.imports.retired import count_retired, refusal_of
from calibration.transfer.models import ImportedFile

BODY = "the request's body"

_TAKEN_FOR_A_RETRY = (
    "This body was imported before, so it was taken for a retry, and later corrections stand. "
    "To put its values back, send it with a new Idempotency-Key."
)
_SUBJECT = ["transcript_id", "rater_id", "criterion_id", "turn", "kind"]
_COLUMNS = [*_SUBJECT, "project_id", "rubric_version_id", "value", "note", "quote", "filled"]
_IN_THE_STUDY = (*Rating.VOTES, Rating.Kind.REPEAT, Rating.Kind.ADJUDICATION)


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
    if checker.version and (retired := count_retired(checker.version, checker.staging.batches("ratings", number))):
        findings.retired = retired.total()
        if not options.for_current_rubric:
            findings.stop_at(refusal_of(file.name, retired))
    findings.seen_before = ImportedFile.objects.filter(project=checker.project, digest=digest, finished=True).exists()
    return findings, digest


def _store(checker: Checker, number: int, findings: ImportFindings, digest: str, by: User | None) -> None:
    project, pacer = checker.project, Pacer()
    done, total = 0, findings.transcripts.new + findings.ratings.found + findings.scores.found

    def staged(table: str) -> Iterator[list[tuple]]:
        nonlocal done
        for rows in checker.staging.batches(table, number):
            checker.progress(done, total, f"Storing {findings.name}")
            yield rows
            done += len(rows)

    for rows in staged("transcripts"):
        with pacer.transaction():
            store_prepared(project, list(map(PreparedTranscript._make, rows)))
    if digest:
        if checker.options.mask:
            findings.notes += mask_earlier_copies(checker, number, by)
        memory, _ = ImportedFile.objects.get_or_create(project=project, digest=digest)
        store = _AnswerStore(project, checker.version, memory, pacer, by, checker.options.afresh)
        stated = store.stated()
        findings.ratings.new = sum(map(store.ratings, staged("ratings")))
        findings.scores.new = sum(map(store.scores, staged("scores")))
        store.provenance.finish()
        if store.afresh and findings.seen_before and findings.ratings.new + findings.scores.new:
            findings.notes.append("This body was imported before, and what it says now stands again.")
        if not store.afresh and findings.seen_before and findings.name == BODY:
            findings.notes.append(_TAKEN_FOR_A_RETRY)
        if checker.options.independent:
            findings.notes += map(store.state_independence, store.metrics())
        for version in sorted(stated - store.stated(), key=str):
            findings.notes.append(f"The statement that {version} is independent has lapsed: it was about other scores.")
        ImportedFile.objects.filter(pk=memory.pk).update(finished=True)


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

    def ratings(self, rows: list[tuple]) -> int:
        answers = [RatingRow._make(row[1:]) for row in rows]
        ids = self._transcript_ids(rows)
        ratings = [self._columns(answer, ids) for answer in answers]
        nearby = Rating.objects.filter(transcript__in=ids.values())
        if self.afresh and self.memory.finished:  # Its own revisions are on record already.
            ratings = list({_subject(rating): rating for rating in ratings}.values())
        if passed := self._passed(rows, self.memory.ratings_stored):
            answered = set(nearby.filter(pk__lte=self._last_rating).values_list(*_SUBJECT))
            ratings[:passed] = [rating for rating in ratings[:passed] if _subject(rating) not in answered]
        with self.pacer.transaction():
            self._advance("ratings_stored", rows)
            lock(self.project)
            new = _append(ratings, nearby)
            self.provenance.ratings(answers, ids)
            self._record_draws([answer for answer in answers if answer.kind in _IN_THE_STUDY], ids)
        return new

    def scores(self, rows: list[tuple]) -> int:
        scores, ids = [Score(*row[1:]) for row in rows], self._transcript_ids(rows)
        self._metrics |= {(score.metric, score.fingerprint) for score in scores}
        given = list(scores)
        if passed := self._passed(rows, self.memory.scores_stored):
            earlier = StoredScore.objects.filter(transcript__in=ids.values(), pk__lte=self._last_score, current=True)
            fields = "metric__name", "metric__fingerprint", "transcript__key", "turn", "criterion", "value"
            stored = {row[:-1]: row[-1] for row in earlier.values_list(*fields)}
            own = {(s.metric, s.fingerprint, s.conversation_id, s.turn, s.criterion): s for s in scores[:passed]}
            self._overwritten |= {key[:2] for key, score in own.items() if stored.get(key, score.value) != score.value}
            scores[:passed] = [score for key, score in own.items() if key not in stored]
        with self.pacer.transaction():
            self._advance("scores_stored", rows)
            self.provenance.scores(given)
            new = store_scores(self.project, scores, ids)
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

    def _record_draws(self, answers: list[RatingRow], ids: dict[str, int]) -> None:
        draws = defaultdict(set)
        for each in answers:
            draws[each.drawn, each.population, each.purpose, each.planned, each.finished].add(ids[each.conversation_id])
        screened = {ids[each.conversation_id] for each in answers if each.screened == "yes"}
        checked = {ids[each.conversation_id] for each in answers if each.checked == "yes"}
        for (drawn, population, purpose, planned, finished), pks in draws.items():
            record_imported_draw(
                self.project,
                sorted(pks),
                drawn,
                population,
                purpose,
                finished=finished == "yes",
                screened=screened,
                checked=checked,
                planned=int(planned) if planned else None,
            )

    def _passed(self, rows: list[tuple], stored: int) -> int:
        if self.afresh:
            return 0
        return len(rows) if self.memory.finished else sum(row[0] <= stored for row in rows)

    def _advance(self, counter: str, rows: list[tuple]) -> None:
        before = getattr(self.memory, counter)
        setattr(self.memory, counter, after := max(before, rows[-1][0]))
        if not ImportedFile.objects.filter(pk=self.memory.pk, **{counter: before}).update(**{counter: after}):
            raise Conflict("Another import of the same file is under way. Let that one finish.")

    def _transcript_ids(self, rows: list[tuple]) -> dict[str, int]:
        keys = {row[1] for row in rows}
        ids = {key: pk for key, pk, _, _ in stored_among(self.project, keys)}
        if gone := keys - ids.keys():
            raise Conflict(f"The transcript {min(gone)} was deleted during the import. Import the file again.")
        return ids

    def _columns(self, answer: RatingRow, ids: dict[str, int]) -> tuple:
        assert self.version is not None  # No answer passes the check without a rubric.
        pools = self.version.text_ids if answer.kind == Rating.Kind.TEXT else self.version.criterion_ids
        criterion = pools[answer.criterion]
        subject = ids[answer.conversation_id], self._rater_id(answer.rater), criterion, answer.turn, answer.kind
        return *subject, self.project.pk, self.version.pk, answer.value, answer.note, answer.quote, answer.filled


def _subject(rating: tuple) -> tuple:
    return rating[: len(_SUBJECT)]


def _append(ratings: list[tuple], nearby: QuerySet[Rating]) -> int:
    """Revising is `store_ratings`' work. A batch that revises nothing builds no models, which halves an import."""
    subjects = set(map(_subject, ratings))
    # Without `current`, SQLite goes through all that these raters have ever rated, for every batch.
    standing = nearby.filter(current=True, rater__in={rating[1] for rating in ratings})
    if len(subjects) < len(ratings) or not subjects.isdisjoint(standing.values_list(*_SUBJECT)):
        return store_ratings([Rating(**dict(zip(_COLUMNS, rating, strict=True))) for rating in ratings])
    insert_rows(Rating, _COLUMNS, ratings)
    return len(ratings)
