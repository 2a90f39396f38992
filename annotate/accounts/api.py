"""What every API route is built on: an authorised project, and one shape for errors."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.db.models import QuerySet
from rest_framework.exceptions import ValidationError
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import SAFE_METHODS
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotate.accounts.access import membership
from annotate.accounts.idempotency import once
from annotate.accounts.models import Membership, Role
from annotate.kit.middleware import UNAVAILABLE
from annotate.refusals import BadFile, Conflict, Refusal

log = logging.getLogger(__name__)


class OnceAPIView(GenericAPIView):
    # Any route. Whatever it changes honours an Idempotency-Key, once the request has been authorised.
    # (Not a docstring: the schema would show one for every route that lacks its own.)

    member: Membership  # Set by a route that belongs to a project.
    writes_in_steps = False  # Too long for one transaction, so it makes a repeat safe by itself.
    quotes_conversations = False

    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method in self.allowed_methods and not (request.method in SAFE_METHODS or self.writes_in_steps):
            setattr(self, method := request.method.lower(), partial(self._once, getattr(self, method)))

    def _once(self, handler: Callable[..., Response], request: Any, **route: Any) -> Response:
        project = self.member.project if hasattr(self, "member") else None
        return once(request, project, lambda: handler(request, **route), quotes=self.quotes_conversations)


class ProjectAPIView(OnceAPIView):
    # A route under projects/{slug}. Its handlers find the checked membership in `member`.

    role: str = Role.LEAD
    role_to_write: str = ""  # Empty: the same.
    follows_deletion = False  # It also answers for a project that is being deleted, or has just been.

    def initial(self, request: Any, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        needed = self.role if request.method in SAFE_METHODS else self.role_to_write or self.role
        self.member = membership(request.user, kwargs["slug"], needed, deleted=self.follows_deletion)

    def page_of(self, rows: QuerySet) -> Response:
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(rows), many=True).data)


def error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    """Gives every error one shape: {"code", "detail", "problems"}."""
    if isinstance(error, OperationalError):
        log.error("the database is unavailable or full", exc_info=error)
        return Response(error_body("unavailable", UNAVAILABLE), status=503)
    if isinstance(error, RequestDataTooBig | RecursionError):
        return Response(error_body("too_large", "The request is too large or too deeply nested."), status=413)
    if isinstance(error, Conflict):
        return Response(error_body(error.code, str(error)), status=409)
    if isinstance(error, Refusal):
        problems = [str(problem) for problem in error.problems] if isinstance(error, BadFile) else []
        return Response(error_body("invalid", str(error), problems), status=400)
    if (response := exception_handler(error, context)) is None:
        return None
    if isinstance(error, ValidationError):
        problems = list(_flatten(error.detail))
        response.data = error_body("invalid", problems[0], problems)
    else:
        response.data = error_body(response.data["detail"].code, response.data["detail"])
    return response


def error_body(code: str, detail: str, problems: list[str] | None = None) -> dict[str, Any]:
    """It may quote the request, which may hold what UTF-8 cannot."""
    detail, *problems = (each.encode(errors="backslashreplace").decode() for each in [detail, *(problems or [])])
    return {"code": code, "detail": detail, "problems": problems}


def _flatten(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, str):
        yield f"{place.strip('.')}: {detail}" if place else detail
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        unnamed = key == "non_field_errors" or (isinstance(key, int) and isinstance(inner, str))
        yield from _flatten(inner, place if unnamed else f"{place}.{key}")
