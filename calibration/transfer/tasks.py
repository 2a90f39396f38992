"""An upload's way in: received, previewed in a job, and then imported or discarded."""

from dataclasses import asdict, replace
from typing import IO, Any

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.spelling import storable
from annotate.jobs.actions import JobKind, job_kind, wait_for
from annotate.jobs.blobs import PREFIX, blob_as_file, discard_uploads, store_blob
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work, held
from annotate.refusals import BadFile, Conflict, Question, Refusal
from calibration.reports.tasks import start_calibration
from calibration.transfer import archive, deletion, undo  # noqa: F401  (Their jobs are found through this module.)
from calibration.transfer.drafts import empty_draft, finish_draft
from calibration.transfer.imports.findings import KEPT_PROBLEMS, ImportFindings, ImportOptions, refusal_for
from calibration.transfer.imports.importing import File, check_files, import_files
from calibration.transfer.models import Upload
from calibration.transfer.study.importing import import_study, survey

QUICK_BYTES = 2_000_000  # A file up to this size never waits behind hours of scoring.


def receive(project: Project, name: str, file: IO[bytes], options: ImportOptions, by: User | None) -> Upload:
    name = storable(name)[:255]
    blob = store_blob(project, PREFIX + name, file)
    return Upload.objects.create(project=project, name=name, blob=blob, options=options.model_dump(), by=by)


@transaction.atomic
def start(kind: JobKind, upload: Upload, options: ImportOptions, by: User | None) -> Job:
    """Previews or imports it. Raises Conflict if someone else has got there first."""
    upload = _waiting(upload)
    title = f"{'Import' if kind is import_upload else 'Check'} {upload.name}"
    job = _in_its_lane(kind, upload).start(upload.project, by, title=title, upload=upload.pk, blob=upload.blob_id)
    _row(upload).update(options=options.model_dump(), job=job)
    return job


def findings_of(job: Job) -> ImportFindings:
    """Waits for a job that `start` gave, and keeps no file whatever comes of it."""
    upload, blob, failure = Upload.objects.get(pk=job.arguments["upload"]), job.arguments["blob"], ""
    dry_run = job.kind == preview_upload.name
    try:
        wait_for(job)
    except Refusal as refusal:
        failure = str(refusal)
    upload.refresh_from_db()
    _row(upload).update(dropped="It was sent for a dry run." if dry_run else "Its import through the API failed.")
    discard_uploads(upload.project, blob)
    if not upload.findings:
        raise Conflict(failure or "The upload was dropped before it was imported. Send it again.")
    findings = ImportFindings(**upload.findings)
    if stopped := refusal_for([findings], ImportOptions(**upload.options)):
        raise stopped
    if failure:
        raise BadFile(findings.problems, findings.problem_count)
    return findings


def discard(upload: Upload, by: User | None) -> Upload:
    """Returns it as it then stands. Raises Conflict if someone else has got there first."""
    with transaction.atomic():
        blob = (upload := _waiting(upload)).blob_id
        _row(upload).update(blob=None, findings={}, dropped=f"It was discarded by {by}.")
        upload.forget_quotes()
    discard_uploads(upload.project, blob)
    return _row(upload).get()


@job_kind("preview", "Check a file", Lane.LONG)
def preview_upload(work: Work) -> JobOutcome:
    upload = _upload(work)
    with blob_as_file(upload.kept_file()) as path:
        options, files = ImportOptions(**upload.options), [File(path, upload.name)]
        if work.project.draft:
            surveyed = survey(work.project, files, options, work.progress)
            (findings,), options = surveyed.found, surveyed.files[0].options or options
        else:
            (findings,) = check_files(work.project, files, options, work.progress)
    with work.finishing() as outcome:
        _row(upload).filter(blob__isnull=False).update(findings=findings.model_dump(), options=options.model_dump())
        outcome.update(summary="Checked.", url=upload.get_absolute_url())
    return outcome


@job_kind("import", "Import a file", Lane.LONG)
def import_upload(work: Work) -> JobOutcome:
    upload, project = _upload(work), work.project
    is_study = project.draft and bool(ImportFindings(**upload.findings).labels.ratings)
    first_page = reverse("reports:latest" if is_study else "studies:overview", args=[project.slug])
    url = first_page if project.draft else upload.get_absolute_url()
    if not upload.imported:
        upload.findings = _import(upload, work, is_study).to_keep(masked=upload.options["mask"] or project.masks)
        with transaction.atomic():
            _row(upload).update(findings=upload.findings, imported=True)
            if project.draft:
                work.progress(1, 1, "Making the project")  # A cancelled job stops here.
                made = finish_draft(project, work.by, f"Made the project from {upload.name}")
                if is_study:
                    start_calibration(made, work.by)
    discard_uploads(work.project, upload.blob_id)  # It may hold what masking took out.
    findings = ImportFindings(**upload.findings)
    counts = findings.model_dump(include={"transcripts", "ratings", "scores", "problem_count", "notes"})
    return {"summary": findings.summary(), "url": url, **counts}


def _import(upload: Upload, work: Work, is_study: bool) -> ImportFindings:
    storing = False

    def progress(done: int, total: int, stage: str) -> None:
        nonlocal storing
        work.progress(done, total, stage)
        if stage.startswith("Storing") and not storing and not work.project.draft:
            storing = bool(_row(upload).update(begun=True))
            held(work.job).update(outcome={"begun": True})  # For if it is stopped.

    try:
        with blob_as_file(upload.kept_file()) as path:
            options = ImportOptions(**upload.options)
            if work.project.draft and not is_study:
                empty_draft(work.project)
            importing = import_study if is_study else import_files
            return importing(work.project, [File(path, upload.name)], options, work.by, progress)[0]
    except BadFile as refusal:
        asked = [asdict(each) for each in refusal.problems if isinstance(each, Question)]
        problems = [asdict(each) for each in refusal.problems[len(asked) :][:KEPT_PROBLEMS]]
        found: dict[str, Any] = {"name": upload.name, "questions": asked, "problems": problems}
        found["problem_count"] = refusal.total - len(asked)
        _row(upload).filter(blob__isnull=False).update(findings=upload.findings | found)
        raise
    except Exception:
        if storing:
            record(work.project, work.by, "data.import", f"Imported a part of {upload.name}, and was stopped")
        raise


def _in_its_lane(kind: JobKind, upload: Upload) -> JobKind:
    return replace(kind, lane=Lane.QUICK) if upload.kept_file().size <= QUICK_BYTES else kind


def _row(upload: Upload) -> QuerySet[Upload]:
    return Upload.objects.filter(pk=upload.pk)


def _waiting(upload: Upload) -> Upload:
    """Locks it, so that of two people only one starts a job on it or discards it."""
    upload = _row(upload).select_for_update().get()
    if reason := upload.why_not_waiting:
        raise Conflict(reason)
    return upload


def _upload(work: Work) -> Upload:
    rows = Upload.objects.filter(project=work.project, pk=work.arguments["upload"])
    rows.filter(job=None).update(job=work.job)
    if (upload := rows.first()) is None:
        raise Refusal("The uploaded file was discarded. Upload it again.")
    if upload.job_id != work.job.pk:  # Retried from the list of jobs, it would act on choices that it never had.
        raise Refusal(f"A later job has taken {upload.name} over. Go on from its line under Import.")
    return upload
