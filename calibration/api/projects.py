"""Projects and their rubrics."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import may_create_projects, memberships, user_of
from annotate.accounts.api import OnceAPIView, ProjectAPIView
from annotate.accounts.members import create_project
from annotate.accounts.models import Membership, Project, Role
from annotate.jobs.models import Job
from annotate.refusals import Refusal
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.schema import FIELDS_FOR_RATERS, read_rubric
from annotate.rubrics.versions import current_rubric, publish_rubric
from calibration.api.bulk import body_as_file, query_of
from calibration.api.routing import SHAPES
from calibration.transfer.deletion import delete_project, start_deletion
from calibration.transfer.imports.importing import BODY


class ProjectSerializer(serializers.Serializer):
    slug = serializers.SlugField(max_length=64)
    name = serializers.CharField(max_length=200)
    simulated = serializers.BooleanField(read_only=True)
    created = serializers.DateTimeField(read_only=True)
    role = serializers.SerializerMethodField(help_text="Yours: rater, lead or admin.")

    def get_role(self, project: Project) -> str:
        return self.context["roles"][project.pk]


def _described(members: list[Membership], projects: Any, many: bool = False) -> Any:
    roles = {member.project.pk: member.role for member in members}
    return ProjectSerializer(projects, many=many, context={"roles": roles}).data


class Projects(OnceAPIView):
    serializer_class = ProjectSerializer

    @extend_schema(operation_id="list_projects", responses=ProjectSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The projects that you are in."""
        members = memberships(request.user)
        page = self.paginate_queryset(Project.objects.filter(pk__in=[member.project.pk for member in members]))
        return self.get_paginated_response(_described(members, page, many=True))

    @extend_schema(operation_id="create_project", responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        """Create a project, as its admin. Open to anyone who leads one already."""
        if not may_create_projects(request.user):
            raise PermissionDenied("Only a lead or an admin can create a project.")
        given = ProjectSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        project = create_project(**given.validated_data, by=user_of(request))
        return Response(_described(memberships(request.user), project), status=201)


class Deleting(serializers.Serializer):
    background = serializers.BooleanField(default=False, help_text="Answer at once, with the job to follow.")


class OneProject(ProjectAPIView):
    role, role_to_write = Role.RATER, Role.ADMIN
    writes_in_steps = True  # Its keys go with it, and a repeat finds nothing to delete.
    serializer_class = ProjectSerializer

    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        self.follows_deletion = request.method == "DELETE"  # So that one which has stopped can be finished.
        super().initial(request, *args, **kwargs)

    @extend_schema(operation_id="get_project")
    def get(self, request: Request, slug: str) -> Response:
        """One project, and your role in it."""
        return Response(_described([self.member], self.member.project))

    @extend_schema(operation_id="delete_project", parameters=[Deleting], responses={204: None, 202: SHAPES[Job]})
    def delete(self, request: Request, slug: str) -> Response:
        """Delete the project for good. Admins."""
        project, background = self.member.project, query_of(request, Deleting)["background"]
        if project.jobs.filter(kind=Job.DELETION, state=Job.State.DONE).exists():
            raise NotFound("No such project.")
        if background:
            return Response(SHAPES[Job](start_deletion(project, self.member.user)).data, 202)
        delete_project(project, self.member.user)
        return Response(status=204)


class RubricVersionSerializer(serializers.Serializer):
    version = serializers.IntegerField(source="number")
    created = serializers.DateTimeField()
    rubric = serializers.SerializerMethodField(help_text="The rubric file. A rater gets only its questions.")

    def get_rubric(self, version: RubricVersion) -> dict[str, Any]:
        if self.context["view"].member.is_lead:
            return version.rubric.as_document()
        shown: Any = {"name": True, "guidelines": True, "criteria": {"__all__": FIELDS_FOR_RATERS}}
        return version.rubric.model_dump(mode="json", include=shown)


class Publishing(serializers.Serializer):
    rate_again = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="Reworded criteria whose ratings should stop counting."
    )


class CurrentRubric(ProjectAPIView):
    role, role_to_write = Role.RATER, Role.LEAD
    serializer_class = RubricVersionSerializer

    @extend_schema(operation_id="get_rubric")
    def get(self, request: Request, slug: str) -> Response:
        """The rubric in use."""
        if (version := current_rubric(self.member.project)) is None:
            raise NotFound("This project has no rubric yet. Send one with PUT.")
        return Response(self.get_serializer(version).data)

    @extend_schema(operation_id="publish_rubric", parameters=[Publishing], request=OpenApiTypes.OBJECT)
    def put(self, request: Request, slug: str) -> Response:
        """Publish a rubric, sent as JSON or YAML. An unchanged one makes no new version. Leads and admins."""
        rate_again = query_of(request, Publishing)["rate_again"]
        with body_as_file(request) as path:
            rubric = read_rubric(path, BODY)
        if unknown := set(rate_again) - {criterion.id for criterion in rubric.criteria}:
            raise Refusal(f"The rubric has no criterion {min(unknown)!r}. Correct rate_again.")
        version = publish_rubric(self.member.project, rubric, self.member.user, rate_again)
        return Response(self.get_serializer(version).data)


class RubricVersions(ProjectAPIView):
    serializer_class = RubricVersionSerializer

    @extend_schema(operation_id="list_rubric_versions", responses=RubricVersionSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Every published version of the rubric, oldest first."""
        return self.page_of(RubricVersion.objects.filter(project=self.member.project))
