"""Who may do what. Fetching and authorising are one step, so no view holds an unchecked project."""

import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.views.decorators.http import require_http_methods

from annotate.accounts.form_guard import unless_stale
from annotate.accounts.models import Membership, Project, Role, Token, User
from annotate.refusals import Refusal

View = Callable[..., HttpResponseBase]

# Every request asks this, and the ORM would take far longer to build it than the database to answer.
_WITH_ROLE = """
    SELECT project.*, own.id AS member, own.role FROM accounts_project project
    LEFT JOIN accounts_membership own ON own.project_id = project.id AND own.user_id = %s AND own.active
    WHERE project.slug = %s
"""


def project_view(role: str, *methods: str, drafts: bool = False, deleted: bool = False) -> Callable[[View], View]:
    """Calls view(request, member, ...) for a route with a <slug>. With no methods named, it answers GET.

    Only the pages that make a project from a file open its draft, and only those that follow a deletion what it leaves.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            request.member = member = membership(request.user, slug, role, drafts, deleted)  # type: ignore[attr-defined]
            return unless_stale(request, member, lambda: view(request, member, **arguments))

        return require_http_methods(list(methods or ["GET", "HEAD"]))(checked)

    return decorate


def membership(user: Any, slug: str, role: str, drafts: bool = False, deleted: bool = False) -> Membership:
    """An outsider gets 404, and so learns nothing. A member with too low a role gets 403."""
    project: Any = next(iter(Project.objects.raw(_WITH_ROLE, [user.pk, slug])), None)
    if project is None or not (project.role or user.is_superuser):
        raise Http404("No such project.")
    pk, held = (None, Role.ADMIN) if user.is_superuser else (project.member, project.role)
    member = Membership(pk=pk, project=project, user=user, role=held)
    if not _unless_hidden(member, drafts, deleted).is_at_least(role):
        raise PermissionDenied(f"This needs the {role} role, and yours is {member.role}.")
    return member


def _unless_hidden(member: Membership, drafts: bool, deleted: bool) -> Membership:
    if member.project.draft and not (deleted and member.is_admin if member.project.deleted else drafts):
        raise Http404("No such project.")
    return member


def memberships(user: Any, drafts: bool = False) -> list[Membership]:
    if user.is_superuser:
        projects = Project.objects.filter(draft=drafts).order_by("name")
        return [Membership(project=project, user=user, role=Role.ADMIN) for project in projects]
    own = Membership.objects.filter(user=user, active=True, project__draft=drafts)
    return list(own.select_related("project").order_by("project__name"))


def may_create_projects(user: Any) -> bool:
    return user.is_superuser or any(member.is_lead for member in memberships(user))


def user_of(request: HttpRequest) -> User:
    """For a view behind the login."""
    assert isinstance(request.user, User)
    return request.user


def project_named(slug: str) -> Project:
    """For the command line, whose operator may reach every project."""
    projects = Project.objects.filter(draft=False)
    if project := projects.filter(slug=slug).first():
        return project
    known = ", ".join(projects.order_by("slug").values_list("slug", flat=True)[:20])
    remedy = f"The projects are: {known}." if known else f"Create it with: calibrater import rubric {slug} FILE"
    raise Refusal(f"There is no project named {slug!r}. {remedy}")


def user_named(username: str) -> User:
    if user := User.objects.filter(username=username).first():
        return user
    raise Refusal(f"There is no user named {username!r}. Add them with: calibrater user add")


def digest_of(secret: str) -> str:
    # The secrets are long and random, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


def live_token(secret: str) -> Token | None:
    tokens = Token.objects.select_related("user")
    return tokens.filter(digest=digest_of(secret), revoked=None, user__is_active=True).first()


def roles_to_offer(member: Membership) -> list[str]:
    return Role.values if member.is_admin else [Role.RATER.value]


def obstacle_to_reset(target: Membership, by: User) -> str:
    """Why `by` may not set this member's password, or nothing. Whoever sets it can log in as them, everywhere."""
    name = target.user.username
    if not target.active:
        return f"{name} is deactivated. Reactivate them first."
    elsewhere = Membership.objects.filter(user=target.user).exclude(project=target.project)
    if target.user.is_superuser or (elsewhere.exists() and not by.is_superuser):
        return (
            f"{name} also has access outside this project, so its admins cannot reset their password. "
            f"Whoever runs the server can, with: calibrater user password {name}"
        )
    return ""
