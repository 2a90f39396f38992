"""Where a project's alerts go. A webhook's address is as secret as its key, since it lets anyone post."""

import base64
import json
import secrets
from itertools import chain, count

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet
from django.views.decorators.debug import sensitive_variables
from nacl.encoding import Base64Encoder
from nacl.exceptions import CryptoError

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.refusals import Conflict, Refusal
from calibration.alerts.models import Destination
from calibration.scores.endpoints import check_address, cipher

MOST = 20
LONGEST_ADDRESS = 2000
NO_MAIL = "This server sends no e-mail. Its operator can set CALIBRATER_EMAIL_URL."
_PURPOSE = "calibrater.webhook/1"


def destinations_of(project: Project) -> QuerySet[Destination]:
    return Destination.objects.filter(project=project).order_by("pk")


@sensitive_variables()
def add_destination(project: Project, address: str, server: str, by: User) -> tuple[Destination, str]:
    """Takes an e-mail address or a webhook's. The secret that signs a webhook is given this once."""
    new, secret = Destination(project=project, server=server), ""
    if len(address := address.strip()) > LONGEST_ADDRESS:
        raise Refusal(f"An address has up to {LONGEST_ADDRESS:,} characters.")
    if "://" in address:
        host, secret = check_address(address), "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        # Some services put the secret in the host's name.
        new.name = host if host[-1].isdigit() else ".".join(host.split(".")[-2:])[-100:]
        sealed = cipher(_PURPOSE).encrypt(json.dumps([address, secret]).encode(), encoder=Base64Encoder)
        new.encrypted_webhook = sealed.decode()
    else:
        new.name = _email(address)
    with transaction.atomic():
        present = destinations_of(lock_project(project.pk))
        if any(_address_of(each).casefold() == address.casefold() for each in present):
            raise Conflict(f"Alerts already go to {new}.")
        if len(present) >= MOST:
            raise Refusal(f"Alerts go to at most {MOST} places. Remove one, or use a mailing list.")
        names = chain([new.name], (f"{new.name} ({number})" for number in count(2)))
        new.name = next(name for name in names if name not in {each.name for each in present})
        new.save()
        record(project, by, "alert.destination", f"Had alerts sent to {new}")
    return new, secret


@transaction.atomic
def remove_destination(project: Project, pk: int, by: User) -> Destination | None:
    if found := destinations_of(lock_project(project.pk)).filter(pk=pk).first():
        record(project, by, "alert.destination", f"Stopped sending alerts to {found}")
        found.delete()
    return found


def webhook_of(destination: Destination) -> list[str]:
    """Its address and its secret."""
    try:
        return json.loads(cipher(_PURPOSE).decrypt(destination.encrypted_webhook.encode(), encoder=Base64Encoder))
    except CryptoError as error:
        raise Refusal("Its address cannot be read, since the server's secret key has changed. Add it again.") from error


def _address_of(destination: Destination) -> str:
    try:
        return webhook_of(destination)[0] if destination.encrypted_webhook else destination.name
    except Refusal:
        return ""


def _email(address: str) -> str:
    try:
        validate_email(address)
    except ValidationError:
        raise Refusal("That is neither one e-mail address nor a webhook's, which begins with https://.") from None
    if not settings.EMAIL_HOST:
        raise Refusal(NO_MAIL)
    return address
