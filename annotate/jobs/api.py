"""Jobs, through the API."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from annotate.jobs.actions import cancel_job, job_of, listed_jobs, retry_job
from annotate.jobs.models import Job


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = ["id", "kind", "title", "state", "stage", "done", "total", "outcome", "cause", "created", "ended"]
        read_only_fields = fields


class JobView(ProjectAPIView):
    serializer_class = JobSerializer

    def show(self, job_id: int) -> Response:
        return Response(JobSerializer(job_of(self.member, job_id)).data)


class Jobs(JobView):
    @extend_schema(operation_id="list_jobs", responses=JobSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The project's jobs, oldest first. Leads and admins."""
        return self.page_of(listed_jobs(self.member))


class OneJob(JobView):
    @extend_schema(operation_id="get_job")
    def get(self, request: Request, slug: str, job_id: int) -> Response:
        """One job. Ask again until its state is done, failed or cancelled."""
        return self.show(job_id)


class Retry(JobView):
    @extend_schema(operation_id="retry_job", request=None)
    def post(self, request: Request, slug: str, job_id: int) -> Response:
        """Try a failed or cancelled job again."""
        retry_job(job_of(self.member, job_id), self.member.user)
        return self.show(job_id)


class Cancel(JobView):
    @extend_schema(operation_id="cancel_job", request=None)
    def post(self, request: Request, slug: str, job_id: int) -> Response:
        """Stop a job that is waiting or running."""
        cancel_job(job_of(self.member, job_id), self.member.user)
        return self.show(job_id)


app_name = "jobs-api"
urlpatterns = [
    path("projects/<slug:slug>/jobs", Jobs.as_view(), name="jobs"),
    path("projects/<slug:slug>/jobs/<int:job_id>", OneJob.as_view(), name="job"),
    path("projects/<slug:slug>/jobs/<int:job_id>/retry", Retry.as_view(), name="retry"),
    path("projects/<slug:slug>/jobs/<int:job_id>/cancel", Cancel.as_view(), name="cancel"),
]
