"""An upload's way in: received, previewed in a job, and then imported or discarded."""

from typing import IO

from annotate.accounts.models import Project, User
from annotate.files.spelling import storable
from annotate.jobs.actions import job_kind
from annotate.jobs.blobs import abandoned, blob_as_file, delete_blob, store_blob
from annotate.jobs.models import Blob, Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.progress import Progress, silent
from annotate.refusals import Conflict, Refusal
from calibration.transfer.imports.findings import ImportFindings, ImportOptions
from calibration.transfer.imports.importing import File, check_files, import_files
from calibration.transfer.models import Upload


def receive(project: Project, name: str, file: IO[bytes], options: ImportOptions, by: User | None) -> Upload:
    for upload in abandoned(Upload.objects.filter(imported=False)):
        discard(upload)
    blob = store_blob(project, storable(name), file)
    return Upload.objects.create(project=project, name=blob.name, blob=blob, options=options.model_dump(), by=by)


def set_options(upload: Upload, options: ImportOptions) -> None:
    _blob(upload)
    upload.options = options.model_dump()
    upload.save(update_fields=["options"])


def preview(upload: Upload, progress: Progress = silent) -> None:
    with blob_as_file(_blob(upload)) as path:
        (findings,) = check_files(upload.project, [File(path, upload.name)], ImportOptions(**upload.options), progress)
    Upload.objects.filter(pk=upload.pk, imported=False).update(findings=findings.model_dump())


@job_kind("preview", "Check a file", Lane.LONG)
def preview_upload(work: Work) -> JobOutcome:
    preview(upload := _upload(work), work.progress)
    return {"summary": "Checked. Nothing is imported yet.", "url": upload.get_absolute_url()}


@job_kind("import", "Import a file", Lane.LONG)
def import_upload(work: Work) -> JobOutcome:
    upload = _upload(work)
    if not upload.imported:
        with blob_as_file(_blob(upload)) as path:
            options = ImportOptions(**upload.options)
            (findings,) = import_files(work.project, [File(path, upload.name)], options, work.by, work.progress)
        upload.findings, upload.imported = findings.model_dump(exclude={"examples"}), True
        upload.save(update_fields=["findings", "imported"])
    if upload.blob:
        delete_blob(upload.blob)  # It may hold what masking took out.
    findings = ImportFindings(**upload.findings)
    counts = findings.model_dump(include={"transcripts", "ratings", "scores", "problem_count", "notes"})
    return {"summary": findings.summary(), "url": upload.get_absolute_url(), **counts}


def discard(upload: Upload) -> None:
    if upload.job and upload.job.unfinished:
        raise Conflict("This file is being read. Cancel its job first.")
    if upload.blob:
        delete_blob(upload.blob)
    upload.delete()


def _blob(upload: Upload) -> Blob:
    if upload.imported or upload.blob is None:
        raise Conflict("This file is no longer kept. Upload it again.")
    return upload.blob


def _upload(work: Work) -> Upload:
    if upload := Upload.objects.filter(project=work.project, pk=work.arguments["upload"]).first():
        return upload
    raise Refusal("The uploaded file was discarded. Upload it again.")
