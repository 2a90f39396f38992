"""What every request passes through: guards, and refusals shown as pages."""

import logging
import sys
from collections.abc import Callable
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from annotate.refusals import Conflict, Refusal

log = logging.getLogger(__name__)

UNAVAILABLE = "The database is unavailable or full, so this may not have been saved. Try again in a moment."
Handler = Callable[[HttpRequest], HttpResponse]


def never_store(get_response: Handler) -> Handler:
    """Keeps transcripts out of the cache of a shared browser."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers["Cache-Control"] = "no-store"
        return response

    return middleware


def refuse_nul(get_response: Handler) -> Handler:
    """PostgreSQL raises on a NUL in a query, and no address has a use for one."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            detail = "The address holds a NUL character. Remove it."
            return JsonResponse({"code": "invalid", "detail": detail, "problems": []}, status=400)
        return get_response(request)

    return middleware


class LoginRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Callable) -> HttpResponse:  # type: ignore[override]
        # A redirect would put the login page inside the page that asked, and over whatever was typed there.
        if "HX-Request" in request.headers:
            return _plain("Your login has expired. Log in again.", 401)
        if request.method == "POST":  # Back to the form, where the browser has kept what was typed.
            return redirect_to_login(page_that_sent(request))
        return super().handle_no_permission(request, view_func)


def page_that_sent(request: HttpRequest) -> str:
    """Only the path and query of the Referer are kept, so it leads nowhere else."""
    address = urlsplit(request.headers.get("Referer", ""))
    return "/" + address.path.lstrip("/\\") + (f"?{address.query}" if address.query else "")


class ShowRefusals(MiddlewareMixin):
    """Shows a refusal that its view had no better place for."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, OperationalError):
            log.error("the database is unavailable or full", exc_info=exception)
            return _plain(UNAVAILABLE, 503)
        if not isinstance(exception, Refusal):
            return None
        status = 409 if isinstance(exception, Conflict) else 400
        if "HX-Request" in request.headers:
            return _plain(str(exception), status)
        return render(request, "400.html", {"reason": str(exception)}, status=status)


def server_error(request: HttpRequest) -> HttpResponse:
    """For what fails outside a view, as reading the login does when the database is down."""
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        return _plain(UNAVAILABLE, 503)
    return defaults.server_error(request)


def _plain(text: str, status: int) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain; charset=utf-8")
