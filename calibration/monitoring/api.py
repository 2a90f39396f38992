"""Weeks, flagged conversations and raters' flags, through the API."""

from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from calibration.monitoring.inbox import flagged
from calibration.monitoring.summary import document
from calibration.reports.sealing import left_out_of_exports


class FlaggedSerializer(serializers.Serializer):
    conversation_id = serializers.CharField(source="transcript.key")
    time = serializers.DateTimeField(source="transcript.time")
    criterion = serializers.CharField(source="week.criterion")
    week = serializers.DateField(source="week.start")
    turn = serializers.IntegerField(help_text="0: the whole conversation.")
    severity = serializers.FloatField(help_text="How far its score is beyond the threshold.")
    done = serializers.BooleanField(help_text="A lead has taken it out of the inbox.")


class FlaggedFilter(serializers.Serializer):
    criterion = serializers.CharField(required=False, source="week__criterion")
    week = serializers.DateField(required=False, source="week__start", help_text="Its Monday.")


class RaterFlagSerializer(serializers.Serializer):
    conversation_id = serializers.CharField(source="transcript.key")
    rater = serializers.CharField(source="rater.name")
    note = serializers.CharField()
    urgent = serializers.BooleanField()
    created = serializers.DateTimeField()
    resolved = serializers.DateTimeField(allow_null=True)


class Weeks(ProjectAPIView):
    @extend_schema(operation_id="list_weeks", responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, slug: str) -> Response:
        """What `calibrater monitor --json` prints, as of the last count. A watched project is counted each minute."""
        return Response(document(self.member.project))


class Flagged(ProjectAPIView):
    serializer_class = FlaggedSerializer

    @extend_schema(operation_id="list_flags", parameters=[FlaggedFilter], responses=FlaggedSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The conversations that the thresholds have flagged, once for each criterion, in the order counted."""
        (query := FlaggedFilter(data=request.query_params)).is_valid(raise_exception=True)
        rows = flagged(self.member.project).exclude(transcript__in=left_out_of_exports(self.member.project))
        return self.page_of(rows.filter(**query.validated_data))


class RaterFlags(ProjectAPIView):
    serializer_class = RaterFlagSerializer

    @extend_schema(operation_id="list_rater_flags", responses=RaterFlagSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The conversations that raters have asked a lead to look at, oldest first."""
        return self.page_of(self.member.project.flags.select_related("transcript", "rater"))


urlpatterns = [
    path("projects/<slug:slug>/weeks", Weeks.as_view()),
    path("projects/<slug:slug>/flags", Flagged.as_view()),
    path("projects/<slug:slug>/rater-flags", RaterFlags.as_view()),
]
