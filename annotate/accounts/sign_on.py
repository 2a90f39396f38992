"""Single sign-on through OpenID Connect. Authlib runs the protocol and checks the ID token."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

from django.conf import settings
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse

from annotate.accounts.activity import record
from annotate.accounts.logins import accept_invitation
from annotate.accounts.models import Identity, Invitation, Membership, User
from annotate.refusals import Conflict, Refusal

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class SignOnIdentity:
    """Someone for whom the provider has vouched."""

    issuer: str
    subject: str
    suggested_name: str


def provider_name() -> str:
    """What the button calls it. Empty when single sign-on is off."""
    options = settings.SINGLE_SIGN_ON
    return (options["name"] or "single sign-on") if options["issuer"] else ""


def send_to_provider(request: HttpRequest, callback: str) -> HttpResponse:
    with _provider() as client:
        return client.authorize_redirect(request, callback)


def identity_from_provider(request: HttpRequest) -> SignOnIdentity:
    with _provider() as client:
        checks = {
            "iss": {"essential": True, "value": client.load_server_metadata()["issuer"]},
            "aud": {"essential": True, "value": client.client_id},
        }
        claims = client.authorize_access_token(request, claims_options=checks).get("userinfo")
    if not claims or not 0 < len(str(claims["sub"])) <= 255:
        raise Refusal("The sign-on provider did not say who you are. Tell whoever runs this server.")
    name = claims.get("preferred_username") or claims.get("email") or claims.get("name") or ""
    return SignOnIdentity(claims["iss"], str(claims["sub"]), str(name))


def admitted_user(identity: SignOnIdentity) -> User:
    """Only an account that was linked or invited. Signing on never makes one by itself."""
    user = _linked_user(identity)
    if user is None:
        raise Refusal(
            "No account here is linked to that sign-on. Open your invitation link, "
            "or log in with your password and link it on your account page."
        )
    if not user.is_active:
        raise Refusal("Your account was deactivated. Ask your project's admin.")
    return user


@transaction.atomic
def join_by_sign_on(identity: SignOnIdentity, invitation: Invitation) -> Membership:
    member = accept_invitation(invitation, _linked_user(identity) or _new_user(identity.suggested_name))
    link_identity(identity, member.user)
    return member


@transaction.atomic
def link_identity(identity: SignOnIdentity, user: User) -> None:
    stored, is_new = Identity.objects.get_or_create(
        issuer=identity.issuer, subject=identity.subject, defaults={"user": user}
    )
    if stored.user != user:
        raise Conflict("That sign-on is linked to another account here. Log out, and use it to log in.")
    if is_new:
        record(None, user, "identity.link", "Linked single sign-on")


@transaction.atomic
def unlink_identities(user: User) -> None:
    if not user.has_usable_password():
        raise Refusal("You have no password, so single sign-on is your only way in. It stays linked.")
    user.identities.all().delete()
    record(None, user, "identity.unlink", "Unlinked single sign-on")


@contextmanager
def _provider() -> Iterator[Any]:
    options = settings.SINGLE_SIGN_ON
    if not options["issuer"]:
        raise Http404("Single sign-on is off.")
    # Imported here, so that a server without single sign-on does not wait for them at start-up.
    from authlib.common.errors import AuthlibBaseError
    from requests import RequestException

    try:
        yield _client(options["issuer"].rstrip("/"), options["client_id"], options["client_secret"])
    except RequestException as error:
        raise Refusal("The sign-on provider cannot be reached. Try again, or log in with a password.") from error
    except AuthlibBaseError as error:
        raise Refusal("The sign-on was cancelled, took too long or could not be verified. Try again.") from error


@cache
def _client(issuer: str, client_id: str, client_secret: str) -> Any:
    from authlib.integrations.django_client import OAuth

    client = OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=client_secret or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid profile email",
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    if str(client.load_server_metadata().get("issuer")).rstrip("/") != issuer:
        raise Refusal("The sign-on provider calls itself by another address. Check CALIBRATER_OIDC_ISSUER.")
    return client


def _linked_user(identity: SignOnIdentity) -> User | None:
    return User.objects.filter(identities__issuer=identity.issuer, identities__subject=identity.subject).first()


def _new_user(suggested_name: str) -> User:
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(suggested_name))[:140].strip("-") or "user"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    user = User(username=next(name for name in names if not User.objects.filter(username__iexact=name).exists()))
    user.set_unusable_password()
    return user
