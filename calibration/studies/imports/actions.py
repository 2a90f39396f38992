"""Importing, for the command, the upload page and the API alike."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.files.source import open_source
from annotate.ratings.actions.counts import recount
from annotate.refusals import BadFile
from annotate.transcripts.actions import Prepared, store_prepared
from calibration.scores.actions.store import declare_independent
from calibration.studies.imports.checking import Checker, Progress
from calibration.studies.imports.findings import Findings
from calibration.studies.imports.options import Options
from calibration.studies.imports.staging import open_staging
from calibration.studies.imports.storing import AnswerStore
from calibration.studies.models import ImportedFile
from calibration.studies.pacing import Pacer


class File(NamedTuple):
    path: Path
    name: str  # What messages call it.


def silent(done: int, total: int, stage: str) -> None:
    pass


def check_files(
    project: Project, files: Sequence[File], options: Options, progress: Progress = silent
) -> list[Findings]:
    """What an import would find, problems included. It stores nothing."""
    with open_staging() as staging:
        checker = Checker(project, options, staging, progress)
        return [_check(checker, file, number)[0] for number, file in enumerate(files)]


def import_files(
    project: Project, files: Sequence[File], options: Options, by: User | None, progress: Progress = silent
) -> list[Findings]:
    """Raises BadFile, and stores nothing, unless every file passes. Safe to repeat. Call it outside a transaction."""
    with open_staging() as staging:
        checker = Checker(project, options, staging, progress)
        checked = [_check(checker, file, number) for number, file in enumerate(files)]
        refuse_if_invalid([findings for findings, _ in checked], options)
        for number, (findings, digest) in enumerate(checked):
            _store(checker, number, findings, digest, by)
            if any(count.new for count in findings.counts.values()):
                record(project, by, "data.import", f"Imported {findings.summary()}")
        if any(findings.transcripts.new for findings, _ in checked):
            recount(project)
        return [findings for findings, _ in checked]


def refuse_if_invalid(found: Sequence[Findings], options: Options) -> None:
    if bad := [each for each in found if each.unreadable or (each.problem_count and not options.skip_invalid)]:
        raise BadFile((problem for each in bad for problem in each.problems), sum(each.problem_count for each in bad))


def _check(checker: Checker, file: File, number: int) -> tuple[Findings, str]:
    options = checker.options
    try:
        with open_source(file.path, file.name, encoding=options.encoding, sheet=options.sheet) as source:
            findings = checker.check(source, number)
            if not (findings.ratings.found or findings.scores.found):
                return findings, ""  # Transcripts never change, so there is nothing to remember.
            digest = options.digest(source.sha256)
    except BadFile as refusal:
        return Findings(name=file.name, problems=refusal.problems, problem_count=refusal.total, unreadable=True), ""
    findings.seen_before = ImportedFile.objects.filter(project=checker.project, digest=digest, finished=True).exists()
    return findings, digest


def _store(checker: Checker, number: int, findings: Findings, digest: str, by: User | None) -> None:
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
            store_prepared(project, list(map(Prepared._make, rows)))
    if digest:
        memory, _ = ImportedFile.objects.get_or_create(project=project, digest=digest)
        store = AnswerStore(project, checker.version, memory, pacer, by)
        findings.ratings.new = sum(map(store.ratings, staged("ratings")))
        findings.scores.new = sum(map(store.scores, staged("scores")))
        if checker.options.independent:
            declare_independent(store.metrics(), by)
        ImportedFile.objects.filter(pk=memory.pk).update(finished=True)
