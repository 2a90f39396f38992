"""Users, projects, and who belongs to which."""

import re
from itertools import count

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.text import slugify

from annotate.accounts.access import roles_to_offer
from annotate.accounts.activity import record
from annotate.accounts.models import Invitation, Membership, PasswordReset, Project, Role, Token, User, lock_project
from annotate.refusals import Conflict, Refusal

DEMO_USERS = {role: f"demo-{role}" for role in Role.values}


def save_new_user(user: User) -> None:
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError as error:
        raise Conflict(f"Someone has just taken the name {user.username}. Choose another.") from error


def lock_user(user: User) -> None:
    """Makes a reset or a deactivation take turns with the user's joining another project."""
    user.refresh_from_db(from_queryset=User.objects.select_for_update(no_key=True))


def end_logins_and_tokens(user: User) -> None:
    User.objects.filter(pk=user.pk).update(logins_ended=F("logins_ended") + 1)
    user.refresh_from_db(fields=["logins_ended"])
    Token.objects.filter(user=user, revoked=None).update(revoked=timezone.now())


def create_project(slug: str, name: str, by: User | None, *, simulated: bool = False, draft: bool = False) -> Project:
    """Whoever creates a project is its first admin. A draft has no claim to its slug, and moves aside."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", slug):
        raise Refusal(f"{slug!r} cannot name a project. Use up to 64 letters, digits, hyphens and underscores.")
    try:
        with transaction.atomic():
            if _holding_their_slugs().filter(slug=slug, deleted__isnull=False).exists():
                raise Conflict(f"The project {slug} is not wholly deleted yet. Finish that, or choose another name.")
            Project.objects.filter(slug=slug, draft=True).update(slug=free_slug(f"{slug[:50]}-draft", unused=True))
            project = Project.objects.create(slug=slug, name=name, simulated=simulated, draft=draft)
            if by is not None:
                Membership.objects.create(project=project, user=by, role=Role.ADMIN)
            if not draft:
                record(project, by, "project.create", f"Created the project {name}")
    except IntegrityError as error:
        raise Conflict(f"There is already a project named {slug}. Choose another name.") from error
    return project


def ensure_project(slug: str, name: str = "") -> Project:
    """For the command line, where no command needs another before it."""
    return Project.objects.filter(slug=slug, draft=False).first() or create_project(slug, name or slug, by=None)


def _holding_their_slugs() -> QuerySet[Project]:
    """One that is half deleted keeps its slug, or whoever deletes it again would delete another."""
    emptied = Project.objects.filter(jobs__binding=True, jobs__state="done")
    return Project.objects.exclude(pk__in=emptied.values("pk"))


def free_slug(name: str, *, unused: bool = False) -> str:
    """That of a deleted project is free, though not `unused`."""
    taken = Project.objects.all() if unused else _holding_their_slugs()
    stem = slugify(name)[:56].strip("-_") or "project"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in candidates if not taken.filter(slug=slug).exists())


def add_member(project: Project, username: str, role: str, password: str | None, by: User | None) -> Membership:
    """Gives a user a role, creating the user if they are new. With no password, an existing one stays."""
    user = User.objects.filter(username=username).first() or User(username=username)
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError as error:
        raise Refusal(f"{username!r} cannot be a user's name. Use letters, digits and @ . + - _ only.") from error
    if password is not None or user.pk is None:
        user.set_password(password)  # Slow by design, so it stays out of the transaction.
    user.is_active = True
    with transaction.atomic():
        user.save()
        member, _ = Membership.objects.update_or_create(
            project=project, user=user, defaults={"role": role, "active": True}
        )
        _withdraw_links_beyond_role(member)
        record(project, by, "member.add", f"Added {username} as {role}")
    return member


@transaction.atomic
def change_role(member: Membership, role: str, by: User) -> int:
    """Returns how many invitation links that withdrew."""
    if role not in Role.values:
        raise Refusal(f"Choose one of these roles: {', '.join(Role.values)}.")
    if role != Role.ADMIN:
        _check_may_lose_power(member)
    before, member.role = member.role, role
    member.save(update_fields=["role"])
    if role != before:
        record(member.project, by, "member.role", f"Changed {member.user} from {before} to {role}")
    return _withdraw_links_beyond_role(member)


@transaction.atomic
def deactivate(member: Membership, by: User) -> int:
    """Their ratings stay. Their logins and tokens end, unless another project needs them. Returns as change_role."""
    _check_may_lose_power(member)
    lock_user(member.user)
    member.active = False
    member.save(update_fields=["active"])
    PasswordReset.objects.filter(member=member).delete()
    if not member.user.memberships.filter(active=True).exists():
        User.objects.filter(pk=member.user_id).update(is_active=False)
        end_logins_and_tokens(member.user)
    record(member.project, by, "member.deactivate", f"Deactivated {member.user}")
    return _withdraw_links_beyond_role(member)


@transaction.atomic
def reactivate(member: Membership, by: User) -> None:
    if Membership.objects.filter(pk=member.pk, active=False).update(active=True):
        User.objects.filter(pk=member.user_id).update(is_active=True)
        record(member.project, by, "member.reactivate", f"Reactivated {member.user}")


def _check_may_lose_power(member: Membership) -> None:
    if member.user.is_superuser:
        raise Refusal(f"{member.user} runs this server, and so is an admin of every project.")
    # The lock stops two admins from each removing the other at once.
    lock_project(member.project_id)
    admins = Membership.objects.filter(project=member.project, role=Role.ADMIN, active=True)
    if list(admins.values_list("pk", flat=True)) == [member.pk]:
        raise Conflict(f"{member.user} is this project's last admin. Make someone else an admin first.")


def _withdraw_links_beyond_role(member: Membership) -> int:
    """A link that they made or came by must not be a way back to lost power, under their own name or a new one."""
    may_offer = roles_to_offer(member) if member.active and member.is_lead else []
    holds = [role for role in Role.values if member.active and member.is_at_least(role)]
    made, used = Q(made_by=member.user) & ~Q(role__in=may_offer), Q(accepted_by=member.user) & ~Q(role__in=holds)
    if not (member.active and member.is_admin):
        PasswordReset.objects.filter(member__project=member.project, made_by=member.user).delete()
    return Invitation.objects.live().filter(made | used, project=member.project).update(uses_left=0)


def holds_real_work() -> bool:
    """Whether this database has a user or a project that did not come from the demo."""
    visitors = User.objects.filter(memberships__project__simulated=True, is_superuser=False)
    others = Project.objects.filter(simulated=False).exclude(memberships__user__in=visitors)
    return others.exists() or User.objects.exclude(pk__in=visitors).exists()


def shut_demo_accounts() -> None:
    """Their passwords were printed, and a lead can make projects and users. Whoever joined a real project stays."""
    accounts = User.objects.filter(username__in=DEMO_USERS.values(), memberships__project__simulated=True)
    for user in accounts.filter(is_active=True, is_superuser=False).exclude(memberships__project__simulated=False):
        User.objects.filter(pk=user.pk).update(is_active=False)
        user.memberships.update(active=False)
        end_logins_and_tokens(user)
        record(None, None, "member.deactivate", f"Deactivated {user}, since this server holds more than the demo")
