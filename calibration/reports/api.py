"""Reports, thresholds and releases, through the API."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from annotate.accounts.models import Project, Role
from annotate.refusals import Refusal
from calibration.reports.access import current_release, latest_report, releases_of, reports_of, unmade_report
from calibration.reports.models import Release, Report
from calibration.reports.releases import CHOICES, go_back_to, hand_picked, latest_file, note_export, release_thresholds
from calibration.reports.standing import for_programs, released_file, with_current_summaries
from calibration.reports.tasks import start_calibration

DOCUMENT = OpenApiTypes.OBJECT


class ReportSerializer(serializers.ModelSerializer):
    class Meta:
        model = Report
        fields = ["number", "created", "summary", "ratings", "evidence_sha256"]


class CalibrationSerializer(serializers.Serializer):
    job = serializers.IntegerField(source="pk")
    state = serializers.CharField()


class ExportSerializer(serializers.Serializer):
    allow_provisional = serializers.BooleanField(default=False)
    report = serializers.IntegerField(default=None, min_value=1, help_text="Its number. Default: the latest.")


class NoteSerializer(serializers.Serializer):
    note = serializers.CharField(default="", max_length=500, allow_blank=True)


class PickSerializer(serializers.Serializer):
    criterion = serializers.CharField()
    metric = serializers.IntegerField(min_value=0, help_text="Its index in the criterion's `metrics` in the report.")
    threshold = serializers.FloatField()


class NewReleaseSerializer(ExportSerializer, NoteSerializer):
    pick = PickSerializer(required=False, help_text="A threshold set by hand. It has no certificate.")
    choices = serializers.DictField(
        child=serializers.ChoiceField(CHOICES),
        default=dict,
        help_text="By criterion. The others keep what is in force.",
    )


class ReleaseSerializer(serializers.ModelSerializer):
    report = serializers.IntegerField(source="report.number")

    class Meta:
        model = Release
        fields = ["number", "created", "released_by", "report", "restores", "note"]


class Reports(ProjectAPIView):
    serializer_class = ReportSerializer

    @extend_schema(operation_id="reports_list", responses=ReportSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Every report, oldest first."""
        page = self.paginate_queryset(reports_of(self.member.project).defer("text", "marks"))
        return self.get_paginated_response(ReportSerializer(with_current_summaries(page or []), many=True).data)

    @extend_schema(operation_id="reports_start", request=None, responses={202: CalibrationSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Start a calibration. When its job is done, `reports/latest` has the result."""
        job, _ = start_calibration(self.member.project, self.member.user)
        return Response(CalibrationSerializer(job).data, 202)


class LatestReport(ProjectAPIView):
    @extend_schema(operation_id="reports_latest", responses=DOCUMENT)
    def get(self, request: Request, slug: str) -> Response:
        """What `calibrate --json` prints. `stale` lists what has changed since."""
        return Response(for_programs(_report(self.member.project)))


class NumberedReport(ProjectAPIView):
    @extend_schema(operation_id="reports_retrieve", responses=DOCUMENT)
    def get(self, request: Request, slug: str, number: int) -> Response:
        """One report, by its number."""
        return Response(for_programs(_report(self.member.project, number)))


class LatestThresholds(ProjectAPIView):
    role = Role.ADMIN

    @extend_schema(operation_id="thresholds_export", parameters=[ExportSerializer], responses=DOCUMENT)
    def get(self, request: Request, slug: str) -> Response:
        """What `export thresholds` writes: the latest report's thresholds."""
        asked = _valid(ExportSerializer(data=request.query_params.dict()))
        report = _report(self.member.project, asked["report"])
        thresholds = latest_file(report, asked["allow_provisional"]).thresholds
        note_export(self.member.project, self.member.user, report)
        return Response(thresholds.as_document())


class Releases(ProjectAPIView):
    role = Role.ADMIN
    serializer_class = ReleaseSerializer

    @extend_schema(operation_id="releases_list", responses=ReleaseSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Every release, oldest first."""
        releases = (
            releases_of(self.member.project).select_related("report").defer("text", "report__text", "report__pairs")
        )
        return self.get_paginated_response(ReleaseSerializer(self.paginate_queryset(releases), many=True).data)

    @extend_schema(operation_id="releases_create", request=NewReleaseSerializer, responses={201: ReleaseSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Release from a report: each criterion's best metric, or what an admin has put in force in its place."""
        asked = _valid(NewReleaseSerializer(data=request.data))
        report = _report(self.member.project, asked["report"])
        picked = _picked(report, **asked["pick"]) if "pick" in asked else {}
        release = release_thresholds(
            report, self.member.user, asked["choices"], asked["note"], asked["allow_provisional"], picked
        )
        return Response(ReleaseSerializer(release).data, 201)


class CurrentRelease(ProjectAPIView):
    role = Role.ADMIN

    @extend_schema(operation_id="releases_current", responses=DOCUMENT)
    def get(self, request: Request, slug: str) -> Response:
        """The thresholds file that is in force."""
        if (release := current_release(self.member.project)) is None:
            raise NotFound("No thresholds have been released yet.")
        return Response(released_file(release).thresholds.as_document())


class NumberedRelease(ProjectAPIView):
    role = Role.ADMIN

    @extend_schema(operation_id="releases_retrieve", responses=DOCUMENT)
    def get(self, request: Request, slug: str, number: int) -> Response:
        """One release's thresholds file."""
        release = get_object_or_404(releases_of(self.member.project), number=number)
        return Response(released_file(release).thresholds.as_document())


class RestoreRelease(ProjectAPIView):
    role = Role.ADMIN

    @extend_schema(operation_id="releases_restore", request=NoteSerializer, responses={201: ReleaseSerializer})
    def post(self, request: Request, slug: str, number: int) -> Response:
        """Go back: make a new release with this one's thresholds."""
        release = get_object_or_404(releases_of(self.member.project), number=number)
        restored = go_back_to(release, self.member.user, **_valid(NoteSerializer(data=request.data)))
        return Response(ReleaseSerializer(restored).data, 201)


def _report(project: Project, number: int | None = None) -> Report:
    if number is not None:
        return get_object_or_404(reports_of(project), number=number)
    if (report := latest_report(project)) is None:
        raise NotFound("This project has no report yet. POST to its reports to make one.")
    if unmade := unmade_report(project):
        raise unmade
    return report


def _picked(report: Report, criterion: str, metric: int, threshold: float) -> dict[str, Any]:
    asked: dict[str, Any] = next(
        (each for each in report.document["criteria"] if each["id"] == criterion), {"metrics": []}
    )
    if metric >= len(asked["metrics"]) or asked["metrics"][metric]["threshold"] is None:
        raise Refusal(f"{report} has no threshold to move for that criterion and metric.")
    return hand_picked(report, asked, asked["metrics"][metric], threshold)


def _valid(serializer: serializers.Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


urlpatterns = [
    path("projects/<slug:slug>/reports", Reports.as_view(), name="api-reports"),
    path("projects/<slug:slug>/reports/latest", LatestReport.as_view(), name="api-latest-report"),
    path("projects/<slug:slug>/reports/<int:number>", NumberedReport.as_view(), name="api-report"),
    path("projects/<slug:slug>/thresholds", LatestThresholds.as_view(), name="api-thresholds"),
    path("projects/<slug:slug>/releases", Releases.as_view(), name="api-releases"),
    path("projects/<slug:slug>/releases/current", CurrentRelease.as_view(), name="api-current-release"),
    path("projects/<slug:slug>/releases/<int:number>", NumberedRelease.as_view(), name="api-release"),
    path("projects/<slug:slug>/releases/<int:number>/restore", RestoreRelease.as_view(), name="api-restore"),
]
