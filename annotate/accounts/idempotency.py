"""The Idempotency-Key header, after the IETF's draft: a request that is sent twice is carried out once."""

import hashlib
import json
import re
from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac
from nacl.secret import SecretBox
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder

from annotate.accounts.models import KeyedRequest, Project
from annotate.refusals import Refusal

HEADER, REPLAYED = "Idempotency-Key", "Idempotent-Replayed"
KEPT_FOR = timedelta(days=1)


class KeyReused(APIException):
    status_code, default_code = 422, "key_reused"
    default_detail = f"This {HEADER} came with another request before, so nothing was done. Give each its own."


def once(
    request: Request, project: Project | None, act: Callable[[], Response], *, sha256: str = "", quotes: bool = False
) -> Response:
    """The key commits with the action, so a crash or a refusal leaves neither, and a twin waits at the unique index.

    `sha256` is of a body that was too large to hold. `quotes`: the answer may hold a conversation.
    """
    if HEADER not in request.headers:
        return act()
    key = _key_of(request, project)
    asked = [request.method, request.get_full_path(), sha256 or hashlib.sha256(request.body).hexdigest()]
    fingerprint = _digest("request", key, *asked).hex()
    # An answer may hold a secret, such as an invitation. Only the key opens it, and the key is not stored.
    box = SecretBox(_digest("answer", key))
    with transaction.atomic():
        _expired().filter(key=(digest := _digest("key", key).hex())).delete()
        kept, is_new = KeyedRequest.objects.get_or_create(
            {"project": project, "fingerprint": fingerprint, "quotes": quotes}, key=digest
        )
        if is_new:
            response = act()
            headers = {name: value for name, value in response.items() if name.startswith("Calibrater-")}
            answer = json.dumps([response.data, response.status_code, headers], cls=JSONEncoder)
            KeyedRequest.objects.filter(pk=kept.pk).update(answer=box.encrypt(answer.encode()))
            return response
    if kept.fingerprint != fingerprint:
        raise KeyReused
    data, status, headers = json.loads(box.decrypt(bytes(kept.answer)))
    return Response(data, status, headers=headers | {REPLAYED: "true"})


def free_key(request: Request, project: Project) -> None:
    """For a request that was refused by the job that it had started."""
    if HEADER in request.headers:
        KeyedRequest.objects.filter(key=_digest("key", _key_of(request, project)).hex()).delete()


def expire_keys() -> None:
    if _expired().exists():  # Or every sweep would take SQLite's write lock.
        _expired().delete()


def _expired() -> QuerySet[KeyedRequest]:
    return KeyedRequest.objects.filter(sent__lt=timezone.now() - KEPT_FOR)


def _key_of(request: Request, project: Project | None) -> str:
    # The draft puts it in quotes, and most clients leave them out.
    if not re.fullmatch("[ -~]{1,255}", given := request.headers[HEADER].strip().strip('"')):
        raise Refusal(f"An {HEADER} has 1 to 255 printable ASCII characters. A UUID will do.")
    return f"{request.user.pk} {project and project.pk} {given}"


def _digest(purpose: str, *parts: object) -> bytes:
    return salted_hmac(f"calibrater.idempotency.{purpose}", json.dumps(parts), algorithm="sha256").digest()
