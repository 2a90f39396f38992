"""The ways to get in: secret links, invitations, the first admin, passwords and API tokens."""

import secrets
from datetime import timedelta
from typing import Any, TypeVar

from axes.utils import reset as forget_failed_logins
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.access import digest_of, obstacle_to_reset, roles_to_offer
from annotate.accounts.activity import record
from annotate.accounts.members import end_logins_and_tokens, lock_user, save_new_user, shut_demo_accounts
from annotate.accounts.models import (
    FirstAdminLink,
    Invitation,
    Membership,
    PasswordReset,
    Role,
    SecretLink,
    Token,
    User,
)
from annotate.refusals import Refusal

Link = TypeVar("Link", bound=SecretLink)

INVITATION_LIFETIME = timedelta(days=7)
SETUP_LIFETIME = timedelta(days=1)
RESET_LIFETIME = timedelta(days=1)
BOTH_LIMITS = "A token that may only read cannot send. Choose one of the two limits."


class DeadLink(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "This link has expired, was used already or was withdrawn. Log in if you used it, or ask for a new one."
        )


@transaction.atomic
def invite(by: Membership, role: str, label: str = "", people: int = 1) -> str:
    """Returns the link's secret."""
    _check_role(by, role)
    invitation, secret = _make_link(
        Invitation, INVITATION_LIFETIME, project=by.project, role=role, label=label, uses_left=people, made_by=by.user
    )
    record(by.project, by.user, "invitation.make", f"Made {invitation}")
    return secret


@transaction.atomic
def withdraw_invitation(invitation: Invitation, by: Membership) -> bool:
    """Returns whether it was still open."""
    _check_role(by, invitation.role)
    if was_open := _live(Invitation).filter(pk=invitation.pk).update(uses_left=0):
        record(by.project, by.user, "invitation.withdraw", f"Withdrew {invitation}")
    return bool(was_open)


@transaction.atomic
def accept_invitation(invitation: Invitation, user: User) -> Membership:
    """Saves the user if they are new. It never lowers a role, and never undoes a deactivation."""
    if user.pk is None:
        save_new_user(user)
    lock_user(user)
    member = Membership.objects.filter(project=invitation.project, user=user).first()
    if not user.is_active or (member and not member.active):
        raise Refusal(f"{user.username} was deactivated. Only an admin can reactivate them, on the People page.")
    is_second_time = invitation.accepted_by.filter(pk=user.pk).exists()
    invitation.accepted_by.add(user)
    if member and member.is_at_least(invitation.role):
        return member
    if member and is_second_time:
        raise DeadLink
    _use_link(invitation)
    member, _ = Membership.objects.update_or_create(
        project=invitation.project, user=user, defaults={"role": invitation.role}
    )
    record(invitation.project, user, "member.join", f"Joined as {member.role}, invited by {invitation.made_by}")
    return member


def _check_role(by: Membership, role: str) -> None:
    if role not in roles_to_offer(by):
        raise Refusal("A lead invites raters only. Ask an admin.")


def first_admin_path() -> str | None:
    """A new installation has no default account. Whoever can read the server's output makes the first."""
    if _an_admin_exists():
        return None
    _, secret = _make_link(FirstAdminLink, SETUP_LIFETIME)
    return reverse("accounts:setup", args=[secret])


def find_first_admin_link(secret: str) -> FirstAdminLink:
    if _an_admin_exists():
        raise DeadLink
    return find_link(FirstAdminLink, secret)


@transaction.atomic
def create_first_admin(link: FirstAdminLink, user: User) -> None:
    # Each start of the server prints a link of its own. Using one ends them all.
    list(FirstAdminLink.objects.select_for_update().order_by("pk"))
    _use_link(link)
    FirstAdminLink.objects.all().delete()
    user.is_superuser = True
    save_new_user(user)
    shut_demo_accounts()
    record(None, user, "server.setup", f"Set up {user.username} as the server's first admin")


def _an_admin_exists() -> bool:
    admins = Membership.objects.filter(role=Role.ADMIN, active=True, project__simulated=False)  # A demo has its own.
    return User.objects.filter(is_superuser=True).exists() or admins.exists()


@transaction.atomic
def offer_reset(member: Membership, by: User) -> str:
    """Returns the link's secret. The old password works until the link is used."""
    if obstacle := obstacle_to_reset(member, by):
        raise Refusal(obstacle)
    _withdraw_resets(member.user)
    _, secret = _make_link(PasswordReset, RESET_LIFETIME, member=member, made_by=by)
    record(member.project, by, "password.offer", f"Made a password reset link for {member.user}")
    return secret


def find_reset(secret: str) -> PasswordReset:
    reset = find_link(PasswordReset, secret)
    _check_still_allowed(reset)
    return reset


def use_reset(reset: PasswordReset, password: str) -> None:
    user, hashed = reset.member.user, make_password(password)  # Slow by design, so it stays out of the transaction.
    with transaction.atomic():
        lock_user(user)
        _check_still_allowed(reset)
        _use_link(reset)
        _start_afresh(user, hashed)
        record(reset.member.project, user, "password.reset", f"Set a new password, by a link from {reset.made_by}")


def replace_password(user: User, password: str) -> None:
    """For the operator, who may reach every account."""
    hashed = make_password(password)
    with transaction.atomic():
        _start_afresh(user, hashed)
        record(None, None, "password.replace", f"Set a new password for {user}")


def change_own_password(user: User, password: str) -> None:
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        _withdraw_resets(user)
        record(None, user, "password.change", "Changed their password")


def _check_still_allowed(reset: PasswordReset) -> None:
    # The account may have joined another project since the link was made.
    if obstacle_to_reset(reset.member, reset.made_by):
        raise DeadLink


def _start_afresh(user: User, hashed_password: str) -> None:
    """Leaves no way in that the account's last holder could have kept."""
    user.password = hashed_password
    user.save(update_fields=["password"])
    end_logins_and_tokens(user)
    user.identities.all().delete()
    _withdraw_resets(user)
    forget_failed_logins(username=user.username)


def _withdraw_resets(user: User) -> None:
    PasswordReset.objects.filter(member__user=user).delete()


@transaction.atomic
def issue_token(user: User, name: str, *, read_only: bool = False, send_only: bool = False) -> str:
    """Returns the secret, which is stored only as its hash."""
    if read_only and send_only:
        raise Refusal(BOTH_LIMITS)
    secret = f"cal_{secrets.token_urlsafe(32)}"
    Token.objects.create(user=user, name=name, digest=digest_of(secret), read_only=read_only, send_only=send_only)
    record(None, user, "token.issue", f"Made the API token {name}")
    return secret


@transaction.atomic
def revoke_token(token: Token) -> None:
    if Token.objects.filter(pk=token.pk, revoked=None).update(revoked=timezone.now()):
        record(None, token.user, "token.revoke", f"Revoked the API token {token.name}")


def find_link(kind: type[Link], secret: str) -> Link:
    if link := _live(kind).filter(digest=digest_of(secret)).first():
        return link
    raise DeadLink


def _make_link(kind: type[Link], lifetime: timedelta, **fields: Any) -> tuple[Link, str]:
    """Returns the link and its secret."""
    secret = secrets.token_urlsafe(24)
    link = kind(digest=digest_of(secret), expires=timezone.now() + lifetime, **fields)
    link.save()
    return link, secret


def _use_link(link: SecretLink) -> None:
    """Call inside the transaction of what the link allows. Of two who race for its last use, one is refused."""
    if not _live(type(link)).filter(pk=link.pk).update(uses_left=F("uses_left") - 1):
        raise DeadLink


def _live(kind: Any) -> QuerySet:
    return kind.objects.live()
