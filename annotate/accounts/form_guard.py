"""What every form is held to: sent twice it is carried out once, and it never overwrites what its sender has not seen.

A form takes part by holding `{% form_guard %}`. static/js/forms.js is the browser's half, which keeps typed work.
"""

import json
import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django import template
from django.contrib import messages
from django.core import signing
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from django_htmx.http import HttpResponseClientRedirect

from annotate.accounts.models import Membership, Submission, lock_project
from annotate.kit.middleware import page_that_sent
from annotate.refusals import Conflict

ONCE, SEEN, CSRF = "once", "seen", "csrfmiddlewaretoken"
SECRET = "key"  # The name of a field that is never sent back to the browser.
SENT_COOKIE = "form_sent"  # Tells the browser that it need keep that form's typed work no longer.
REMEMBERED_FOR = timedelta(days=1)
SECONDS_TO_WAIT = 60
AGAIN = "That had been sent already, so it was not done a second time."
UNANSWERED = "That had been sent already, and has not been answered yet. Look whether it was done before you repeat it."

Reader = Callable[..., str]
register = template.Library()
_readers: dict[str, Reader] = {}


def replaceable(name: str) -> Callable[[Reader], Reader]:
    """Declares something that a form overwrites: reader(project, *arguments) says in words how it stands now.

    `{% form_guard "name" argument %}` then holds the form to those words. They are shown, so they hold no secret.
    """

    def declare(reader: Reader) -> Reader:
        if _readers.setdefault(name, reader) is not reader:
            raise ValueError(f"Something else is already replaceable as {name!r}.")
        return reader

    return declare


@register.simple_tag(takes_context=True)
def form_guard(context: template.Context, replaces: str = "", *arguments: Any) -> SafeString:
    fields = {CSRF: context["csrf_token"], ONCE: secrets.token_urlsafe(16)}
    if replaces:
        member = context["member"]
        fields[SEEN] = _seal(member, replaces, list(arguments), _readers[replaces](member.project, *arguments))
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', fields.items())


# Twice is once.


def carried_out(response: HttpResponse, repeat_goes_to: str) -> HttpResponse:
    """For a view that acts and then shows a page itself. A redirect says as much without it."""
    response.repeat_goes_to = repeat_goes_to  # type: ignore[attr-defined]
    return response


class OnlyOnce(MiddlewareMixin):
    """Answers a repeated submission as the first was answered. One that was turned down may be sent again."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if request.method != "POST" or request.path.startswith("/api/") or ONCE not in request.POST:
            return None
        key, deadline = _key_of(request), time.monotonic() + SECONDS_TO_WAIT
        while not _claim(key):
            if led_to := Submission.objects.filter(key=key).values_list("led_to", flat=True).first():
                messages.info(request, AGAIN)
                return _as_sent(request, _go_to(request, led_to))
            if time.monotonic() > deadline:
                return render(request, "400.html", {"reason": UNANSWERED}, status=409)
            time.sleep(0.05)
        request.submission = key  # type: ignore[attr-defined]
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if not (key := getattr(request, "submission", None)):
            return response
        led_to = getattr(response, "repeat_goes_to", None) or response.get("Location") or response.get("HX-Redirect")
        if led_to and not _was_turned_down(request):
            Submission.objects.filter(key=key).update(led_to=led_to)
            return _as_sent(request, response)
        Submission.objects.filter(key=key).delete()
        return response


def _key_of(request: HttpRequest) -> str:
    """The same form with other contents, or sent by another of its buttons, is another submission."""
    fields = sorted((name, values) for name, values in request.POST.lists() if name != CSRF)
    files = sorted((name, file.name, file.size) for name, files in request.FILES.lists() for file in files)
    return salted_hmac("submission", json.dumps([request.path, fields, files]), algorithm="sha256").hexdigest()


def _claim(key: str) -> bool:
    try:
        with transaction.atomic():
            Submission.objects.filter(sent__lt=timezone.now() - REMEMBERED_FOR).delete()
            Submission.objects.create(key=key)
    except IntegrityError:
        return False
    return True


def _was_turned_down(request: HttpRequest) -> bool:
    said: Any = messages.get_messages(request)
    turned_down = any(message.level >= messages.ERROR for message in said)
    said.used = False
    return turned_down


def _go_to(request: HttpRequest, address: str) -> HttpResponse:
    return (HttpResponseClientRedirect if "HX-Request" in request.headers else HttpResponseRedirect)(address)


def _as_sent(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    response.set_cookie(SENT_COOKIE, request.POST[ONCE][:32], max_age=600, samesite="Lax")
    return response


# A stale form is noticed.


def unless_stale(request: HttpRequest, member: Membership, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Calls the view only if what its form replaces still stands as the form showed it."""
    if SEEN not in request.POST:
        return view()
    try:
        name, arguments, _ = _signer(member).unsign_object(request.POST[SEEN])
    except signing.BadSignature:
        raise Conflict("Your role has changed since this page was opened, so nothing was saved. Reload it.") from None
    with transaction.atomic():
        # Held until the view has written, so that of two who saw the same, only one replaces it.
        lock_project(member.project.pk)
        now = _readers[name](member.project, *arguments)
        if (seal := _seal(member, name, arguments, now)) == request.POST[SEEN]:
            return view()
    if "HX-Request" in request.headers:
        raise Conflict(f"Someone has changed this {name} since you opened it. Reload the page.")
    fields = [(key, each) for key, values in request.POST.lists() if key not in (CSRF, SEEN) for each in values]
    context = {
        "name": name,
        "now": now,
        "fields": [*(field for field in fields if field[0] != SECRET), (SEEN, seal)],
        "secret": request.POST.get(SECRET) and SECRET,
        "back": page_that_sent(request),
    }
    return render(request, "accounts/stale.html", context, status=409)


def _seal(member: Membership, name: str, arguments: list[Any], words: str) -> str:
    return _signer(member).sign_object([name, arguments, salted_hmac("seen", words).hexdigest()])


def _signer(member: Membership) -> signing.Signer:
    # With the role in it, an old form cannot read what its holder may no longer see.
    return signing.Signer(salt=f"seen {member.project.pk} {member.role}")
