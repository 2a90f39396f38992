"""Starting to score, through the API."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from annotate.jobs.api import JobSerializer
from annotate.refusals import Refusal
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS, USUAL_CALLS, start_scoring


class ScoringSerializer(serializers.Serializer):
    judge = serializers.CharField(required=False, help_text="An endpoint's name. With none, no judge is called.")
    only_rated = serializers.BooleanField(default=False)
    max_calls = serializers.IntegerField(min_value=1, max_value=MAX_CALLS, default=USUAL_CALLS)


class StartScoring(ProjectAPIView):
    serializer_class = ScoringSerializer

    @extend_schema(operation_id="start_scoring", responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Score with the rubric's scorers whatever they have not scored. Follow the job."""
        (given := ScoringSerializer(data=request.data)).is_valid(raise_exception=True)
        project, arguments = self.member.project, dict(given.validated_data)
        judge = Endpoint.objects.filter(project=project, name=(name := arguments.pop("judge", None))).first()
        if name and not judge:
            raise Refusal(f"The project has no endpoint named {name!r}. An admin can add one.")
        return Response(JobSerializer(start_scoring(project, self.member.user, judge, **arguments)).data, status=202)


app_name = "scores-api"
urlpatterns = [path("projects/<slug:slug>/scoring", StartScoring.as_view(), name="scoring")]
