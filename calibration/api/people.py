"""Members, invitations, the activity log and jobs."""

from typing import Any, Literal

from django.db import transaction
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from annotate.accounts import logins, members
from annotate.accounts.models import ActivityEntry, Invitation, Membership, Role
from annotate.accounts.navigation import address_of
from annotate.accounts.views import InvitationForm
from annotate.jobs import actions
from annotate.jobs.models import Job
from annotate.refusals import Conflict
from calibration.api.routing import Json, Rows, cleaned, route, shape

shape(Membership, "id role active", username="user.username")
shape(Invitation, "id role label uses_left expires", made_by="made_by.username")
shape(ActivityEntry, "id at actor action summary")


@route("GET members")
def list_members(member: Membership) -> Rows[Membership]:
    """Everyone in the project."""
    return member.project.memberships.select_related("user")


@route("PATCH members/<int:pk>", role=Role.ADMIN)
@transaction.atomic
def change_member(
    member: Membership, pk: int, role: Literal["rater", "lead", "admin"] | None = None, active: bool | None = None
) -> Membership:
    """Change a member's role, or deactivate or reactivate them."""
    target = get_object_or_404(member.project.memberships, pk=pk)
    if role:
        members.change_role(target, role, member.user)
    if active not in (None, target.active):
        (members.reactivate if active else members.deactivate)(target, member.user)
    return member.project.memberships.get(pk=pk)


@route("POST members/<int:pk>/reset", role=Role.ADMIN, status=201)
def offer_reset(member: Membership, request: Request, pk: int) -> Json:
    """Make a `link` by which a member sets a new password."""
    secret = logins.offer_reset(get_object_or_404(member.project.memberships, pk=pk), member.user)
    return {"link": address_of(request, "accounts:reset", secret)}


@route("GET invitations")
def list_invitations(member: Membership) -> Rows[Invitation]:
    """Those that can still be used."""
    return Invitation.objects.live().filter(project=member.project).select_related("made_by")


@route("POST invitations", InvitationForm, status=201)
def invite(member: Membership, request: Request, **sent: Any) -> Json:
    """Make a `link` to join by, which is not shown again. A lead can invite only raters."""
    secret = logins.invite(member, **cleaned(InvitationForm(member, sent)))
    return {"id": logins.find_link(Invitation, secret).pk, "link": address_of(request, "accounts:join", secret)}


@route("DELETE invitations/<int:pk>")
def withdraw_invitation(member: Membership, pk: int) -> None:
    """Make its link stop working."""
    if not logins.withdraw_invitation(get_object_or_404(member.project.invitations, pk=pk), member):
        raise Conflict("That link had already been used or withdrawn. The members show who has joined.")


@route("GET activity")
def list_activity(member: Membership) -> Rows[ActivityEntry]:
    """The activity log, oldest first."""
    return member.project.activity_entries.all()


@route("GET jobs", strict=False)
def list_jobs(member: Membership) -> Rows[Job]:
    """The project's jobs, oldest first."""
    return actions.listed_jobs(member)


@route("GET jobs/<int:job_id>", strict=False, view_has={"follows_deletion": True})
def get_job(member: Membership, job_id: int) -> Job:
    """One job. Ask again until its state is done, failed or cancelled."""
    return actions.job_of(member, job_id)


@route("POST jobs/<int:job_id>/retry", status=200, strict=False, view_has={"follows_deletion": True})
def retry_job(member: Membership, job_id: int) -> Job:
    """Try a failed or cancelled job again."""
    actions.retry_job(get_job(member, job_id), member.user)
    return get_job(member, job_id)


@route("POST jobs/<int:job_id>/cancel", status=200, strict=False)
def cancel_job(member: Membership, job_id: int) -> Job:
    """Stop a job that is waiting or running."""
    actions.cancel_job(get_job(member, job_id), member.user)
    return get_job(member, job_id)
