"""Bulk writes, which are imports by another door."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, get_args

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from annotate.accounts.idempotency import HEADER, REPLAYED, free_key, once
from annotate.accounts.models import Membership
from annotate.files.documents import MAX_DOCUMENT_BYTES
from annotate.files.mapping import Counting
from annotate.jobs.actions import job_of
from annotate.jobs.blobs import discard_uploads
from annotate.jobs.models import Job
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.api.routing import SHAPES
from calibration.transfer.imports.findings import ImportOptions, Kind
from calibration.transfer.imports.importing import BODY
from calibration.transfer.imports.mappings import mapping_names, options_for
from calibration.transfer.models import Upload
from calibration.transfer.tasks import findings_of, import_upload, preview_upload, receive, start


def _repeated(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), default=list, help_text=help_text)


class ImportParameters(serializers.Serializer):
    dry_run = serializers.BooleanField(default=False, help_text="Check and report, but store nothing.")
    background = serializers.BooleanField(default=False, help_text="Answer 202 with a job. For large files.")
    skip_invalid = serializers.BooleanField(default=False, help_text="Store the rest, and list what is skipped.")
    mask = serializers.BooleanField(default=False, help_text="Hide e-mail addresses, phone and card numbers.")
    rater = serializers.CharField(default="", max_length=100, help_text="Whose ratings, where the rows do not say.")
    drawn = serializers.ChoiceField(
        ["random", "targeted", "unknown"], default="unknown", help_text="How the rated conversations were chosen."
    )
    for_current_rubric = serializers.BooleanField(
        default=False,
        help_text="State that ratings which repeat retired answers do answer the present questions. Logged.",
    )
    metric = serializers.CharField(default="", max_length=100, help_text="Whose scores, where the rows do not say.")
    version = serializers.CharField(default="", max_length=100, help_text="The metric's version.")
    independent = serializers.BooleanField(
        default=False, help_text="State that the metric was made with none of these ratings in view. It is logged."
    )
    mapping = serializers.CharField(default="", max_length=100, help_text="The name of one saved from a preview.")
    column = _repeated("MEANING=NAME: which column, or path, is which.")
    speaker = _repeated("NAME=ROLE: user, assistant, system, tool or ignore.")
    assistant = _repeated("The chatbot's name.")
    criterion = serializers.CharField(default="", help_text="What the answers are about, where the rows do not say.")
    turns = serializers.ChoiceField(get_args(Counting), required=False, help_text="What the turn numbers count.")
    value = _repeated("WORD=VALUE: what a word stands for. No VALUE: no answer.")
    keep = _repeated("COLUMN=VALUE: read only the rows that have this value.")
    drop = _repeated("COLUMN=VALUE: leave out the rows that have this value.")
    accept = _repeated("The kind of a question to which the answer is that this reading is right.")
    encoding = serializers.CharField(default="", max_length=100, help_text="Unset: found from the content.")
    sheet = serializers.CharField(default="", max_length=100, help_text="Which sheet of a workbook to read.")


class CountSerializer(serializers.Serializer):
    found = serializers.IntegerField()
    new = serializers.IntegerField()


class ImportedSerializer(serializers.Serializer):
    format = serializers.CharField()
    transcripts = CountSerializer()
    ratings = CountSerializer()
    scores = CountSerializer()
    skipped = serializers.IntegerField(source="problem_count")
    problems = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=serializers.CharField())


def describe_import(kind: Kind) -> Callable:
    return extend_schema(
        operation_id=f"add_{kind}",
        description=(
            f"Add {kind}: a JSON array, or any file that `calibrater import {kind}` reads, as the body. "
            "With a bad row or an open question nothing is stored. A body that was sent before undoes no later "
            "correction, unless it has a new Idempotency-Key. Leads and admins."
        ),
        parameters=[ImportParameters],
        request={
            "application/json": {"type": "array", "items": {"type": "object"}},
            "application/octet-stream": OpenApiTypes.BINARY,
        },
        responses={200: ImportedSerializer, 202: SHAPES[Job]},
    )


def import_body(request: Request, member: Membership, kind: Kind) -> Response:
    given = query_of(request, ImportParameters)
    dry_run, background = given.pop("dry_run"), given.pop("background")
    if is_sender := getattr(request.auth, "send_only", False):
        if given["mapping"] and given["mapping"] not in mapping_names(member.project):  # The usual refusal lists them.
            raise Refusal("The project has no mapping of that name.")
        if dry_run:
            raise PermissionDenied("This token may only send conversations. A dry run would tell which are stored.")
    options = options_for(
        member.project, kind=kind, only_conversations=is_sender, afresh=HEADER in request.headers, **given
    )
    if kind == "ratings":
        require_rubric(member.project)
    upload = receive(member.project, BODY, _body(request), options, member.user)
    if dry_run:
        return Response(ImportedSerializer(findings_of(start(preview_upload, upload, options, member.user))).data)
    started = _start_once(request, upload, options)
    if background:
        return started
    try:
        findings = findings_of(job_of(member, started.data["id"]))
    except Refusal:
        free_key(request, member.project)
        raise
    return Response(ImportedSerializer(findings).data, headers={REPLAYED: "true"} if REPLAYED in started else {})


def _start_once(request: Request, upload: Upload, options: ImportOptions) -> Response:
    """A key stands for the job, which outlives a crash. So it keeps none of what the answer quotes of the body."""

    def act() -> Response:
        return Response(SHAPES[Job](start(import_upload, upload, options, upload.by)).data, 202)

    try:
        return once(request, upload.project, act, sha256=upload.kept_file().sha256)
    finally:
        if Upload.objects.filter(pk=upload.pk, job=None).delete()[0]:
            discard_uploads(upload.project, upload.blob_id)


@contextmanager
def body_as_file(request: Request) -> Iterator[Path]:
    """So that the API reads a document as the command does."""
    with ScratchFolder() as folder:
        (path := folder / "body").write_bytes(_body(request).read(MAX_DOCUMENT_BYTES + 1))
        yield path


def _body(request: Request) -> IO[bytes]:
    if request.content_type.startswith("multipart/"):
        raise Refusal("Send the file itself as the body, not as a form. With curl, use --data-binary @FILE.")
    if request.stream is None:
        raise Refusal("The request has no body, or no Content-Length. Send the data as the body.")
    return request.stream


def query_of(request: Request, parameters: type[Serializer]) -> dict[str, Any]:
    """The checked query string. A misspelt `dry_run` must not store anything, so an unknown name is refused."""
    given = parameters(data=request.query_params)
    paging = {"cursor", "page_size"} if request.method != "POST" else set()
    if unknown := set(request.query_params) - set(given.fields) - paging:
        raise Refusal(f"{min(unknown)!r} is not a parameter here. Use {', '.join(given.fields)}.")
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)
