"""Bulk writes, which are imports by another door."""

from collections.abc import Callable

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from pydantic import ValidationError
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.models import Membership
from annotate.jobs.api import JobSerializer
from annotate.refusals import Refusal
from calibration.studies.api.bodies import BODY, body_as_file, query_of
from calibration.studies.imports.actions import File, check_files, import_files, refuse_if_invalid
from calibration.studies.imports.options import Kind, Options
from calibration.studies.imports.uploads import receive
from calibration.studies.tasks import import_upload


class ImportParameters(serializers.Serializer):
    dry_run = serializers.BooleanField(default=False, help_text="Check and report, but store nothing.")
    background = serializers.BooleanField(default=False, help_text="Answer 202 with a job. For large files.")
    skip_invalid = serializers.BooleanField(default=False, help_text="Store the good rows, and list the others.")
    mask = serializers.BooleanField(default=False, help_text="Hide e-mail addresses, phone and card numbers.")
    rater = serializers.CharField(default="", max_length=100, help_text="Whose ratings, where the rows do not say.")
    drawn = serializers.ChoiceField(
        ["random", "targeted", "unknown"], default="unknown", help_text="How the rated conversations were chosen."
    )
    metric = serializers.CharField(default="", max_length=100, help_text="Whose scores, where the rows do not say.")
    version = serializers.CharField(default="", max_length=100, help_text="The metric's version.")
    independent = serializers.BooleanField(
        default=False, help_text="State that the metric was made with none of these ratings in view. It is logged."
    )
    assistant = serializers.ListField(
        child=serializers.CharField(max_length=100), source="assistants", default=list, help_text="The chatbot's name."
    )
    column = serializers.ListField(
        child=serializers.RegexField("^[^=]+=", max_length=100), default=list, help_text="MEANING=NAME, for a table."
    )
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
            "With a bad row nothing is stored. Sending the same body again changes nothing. Leads and admins."
        ),
        parameters=[ImportParameters],
        request={
            "application/json": {"type": "array", "items": {"type": "object"}},
            "application/octet-stream": OpenApiTypes.BINARY,
        },
        responses={200: ImportedSerializer, 202: JobSerializer},
    )


def import_body(request: Request, member: Membership, kind: Kind) -> Response:
    given = query_of(request, ImportParameters)
    dry_run, background = given.pop("dry_run"), given.pop("background")
    columns = dict(pair.split("=", 1) for pair in given.pop("column"))
    try:
        options = Options(kind=kind, columns=columns, **given)
    except ValidationError as error:
        raise Refusal(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from error
    with body_as_file(request) as path:
        if dry_run:
            refuse_if_invalid(found := check_files(member.project, [File(path, BODY)], options), options)
        elif background:
            with path.open("rb") as file:
                upload = receive(member.project, BODY, file, options, member.user)
            upload.job = import_upload.start(member.project, member.user, upload=upload.pk)
            upload.save(update_fields=["job"])
            return Response(JobSerializer(upload.job).data, status=202)
        else:
            found = import_files(member.project, [File(path, BODY)], options, member.user)
    return Response(ImportedSerializer(found[0]).data)
