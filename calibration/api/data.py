"""Transcripts, ratings, scores and exports."""

from collections.abc import Sequence

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from annotate.accounts.models import Membership, Role
from annotate.ratings.api import RatingsView
from annotate.ratings.models import Rating
from annotate.transcripts.models import Transcript
from calibration.api.bulk import describe_import, import_body, query_of
from calibration.reports.sealing import left_out_of_exports, record_listing
from calibration.scores.models import StoredScore
from calibration.transfer.deletion import delete_transcripts
from calibration.transfer.exports.exporting import FORMATS, export_data, warning_about_ratings

_LOOKUPS = {"metric": "metric__name", "conversation_id": "transcript__key", "criterion": "criterion"}


class TranscriptSerializer(serializers.Serializer):
    id = serializers.CharField(source="key")
    messages = serializers.ListField(child=serializers.DictField())
    metadata = serializers.DictField()
    time = serializers.DateTimeField(help_text="When it took place, or else when it was stored.")
    created = serializers.DateTimeField()


class TranscriptFilter(serializers.Serializer):
    scenario = serializers.CharField(required=False)


def _transcripts(member: Membership) -> QuerySet[Transcript]:
    return Transcript.objects.filter(project=member.project).select_related("text")


class Transcripts(ProjectAPIView):
    takes_conversations = writes_in_steps = True
    serializer_class = TranscriptSerializer

    @extend_schema(
        operation_id="list_transcripts", parameters=[TranscriptFilter], responses=TranscriptSerializer(many=True)
    )
    def get(self, request: Request, slug: str) -> Response:
        """The transcripts, oldest first. Leads and admins."""
        return self.page_of(_transcripts(self.member).filter(**query_of(request, TranscriptFilter)))

    @describe_import("transcripts")
    def post(self, request: Request, slug: str) -> Response:
        return import_body(request, self.member, "transcripts")


class OneTranscript(ProjectAPIView):
    role_to_write = Role.ADMIN
    serializer_class = TranscriptSerializer

    @extend_schema(operation_id="get_transcript")
    def get(self, request: Request, slug: str, key: str) -> Response:
        """One transcript, by the id that you gave it. Leads and admins."""
        return Response(TranscriptSerializer(get_object_or_404(_transcripts(self.member), key=key)).data)

    @extend_schema(operation_id="delete_transcript", responses={204: None})
    def delete(self, request: Request, slug: str, key: str) -> Response:
        """Delete a transcript for good, with its ratings and scores. Admins."""
        transcript = get_object_or_404(self.member.project.transcripts, key=key)
        warning = delete_transcripts(self.member.project, [transcript.pk], self.member.user).effects()
        return Response(status=204, headers={"Calibrater-Warning": warning} if warning else {})


class ProjectRatings(RatingsView):
    """A rater gets their own. A lead gets what an export holds, on the same terms."""

    role_to_write, writes_in_steps = Role.LEAD, True

    def visible(self) -> QuerySet[Rating]:
        if not self.member.is_lead:
            return super().visible()
        return super().visible().exclude(transcript__in=left_out_of_exports(self.member.project))

    def page_of_ratings(self, ratings: Sequence[Rating]) -> Response:
        response, project = super().page_of_ratings(ratings), self.member.project
        if self.member.is_lead:
            record_listing(project, self.member.user, {rating.transcript_id for rating in ratings})
            if warning := warning_about_ratings(project):
                response["Calibrater-Warning"] = warning
        return response

    @describe_import("ratings")
    def post(self, request: Request, slug: str) -> Response:
        return import_body(request, self.member, "ratings")


class ScoreSerializer(serializers.Serializer):
    conversation_id = serializers.CharField(source="transcript.key")
    turn = serializers.SerializerMethodField(help_text="Null: the whole conversation.")
    metric = serializers.CharField(source="metric.name")
    criterion = serializers.CharField(help_text="Empty: tried on every criterion.")
    value = serializers.FloatField(allow_null=True, help_text="Null: could not be scored.")
    fingerprint = serializers.CharField(source="metric.fingerprint")
    reason = serializers.CharField()

    def get_turn(self, score: StoredScore) -> int | None:
        return score.turn or None


class ScoreFilter(serializers.Serializer):
    metric = serializers.CharField(required=False)
    conversation_id = serializers.CharField(required=False)
    criterion = serializers.CharField(required=False)


class ProjectScores(ProjectAPIView):
    serializer_class, writes_in_steps = ScoreSerializer, True

    @extend_schema(operation_id="list_scores", parameters=[ScoreFilter], responses=ScoreSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The current scores, oldest first. Leads and admins."""
        wanted = {_LOOKUPS[name]: value for name, value in query_of(request, ScoreFilter).items()}
        scores = StoredScore.objects.filter(metric__project=self.member.project, current=True, **wanted)
        return self.page_of(scores.select_related("metric", "transcript"))

    @describe_import("scores")
    def post(self, request: Request, slug: str) -> Response:
        return import_body(request, self.member, "scores")


class ExportParameters(serializers.Serializer):
    format = serializers.CharField(default="", help_text="csv, jsonl or xlsx; for the rubric, yaml or json.")
    history = serializers.BooleanField(default=False, help_text="Ratings: every revision too.")
    pseudonyms = serializers.BooleanField(default=False, help_text="Ratings: hide the raters' names.")


class ProjectExport(ProjectAPIView):
    @extend_schema(
        operation_id="export",
        parameters=[ExportParameters, OpenApiParameter("what", location="path", enum=list(FORMATS))],
        responses={(200, "*/*"): OpenApiTypes.ANY},
    )
    def get(self, request: Request, slug: str, what: str) -> StreamingHttpResponse:
        """The file that `calibrater export` writes, streamed. Leads and admins."""
        if what not in FORMATS:
            raise NotFound(f"There is no such export. Choose from {', '.join(FORMATS)}.")
        download = export_data(self.member.project, what, self.member.user, **query_of(request, ExportParameters))
        response = download.response()
        if download.warnings:
            response["Calibrater-Warning"] = " ".join(download.warnings)
        return response
