from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import SECRET, carried_out
from annotate.accounts.models import Membership, Role
from annotate.accounts.navigation import address_of
from annotate.kit.words import counted
from annotate.refusals import Refusal
from calibration.alerts import destinations, raising
from calibration.alerts.tasks import send_test


@project_view(Role.LEAD)
def alerts(request: HttpRequest, member: Membership) -> HttpResponse:
    rows = raising.alerts_of(member.project).order_by(
        F("is_open").desc(), F("flag").desc(nulls_last=True), "-week", "-pk"
    )
    context = {
        "page": Paginator(rows.prefetch_related("deliveries__destination"), 50).get_page(request.GET.get("page")),
        "last_open": raising.open_alerts(member.project).aggregate(last=Max("pk"))["last"],
        "has_destinations": destinations.destinations_of(member.project).exists(),
    }
    return render(request, "alerts/list.html", context)


@project_view(Role.LEAD, "POST")
def acknowledge(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    """With `all`, up to that one, so that none is acknowledged which came after the page was shown."""
    chosen = raising.open_alerts(member.project).filter(**{"pk__lte" if "all" in request.POST else "pk": pk})
    if count := raising.acknowledge(member.project, chosen, member.user):
        messages.success(request, f"Acknowledged {counted(count, 'alert')}.")
    else:
        messages.info(request, "Someone had already dealt with that.")
    return redirect("alerts:list", member.project.slug)


@sensitive_post_parameters(SECRET)
@project_view(Role.LEAD, "POST")
def add_destination(request: HttpRequest, member: Membership) -> HttpResponse:
    address, server = (
        request.POST.get(SECRET) or request.POST.get("email", ""),
        address_of(request, "accounts:home")[:-1],
    )
    try:
        added, secret = destinations.add_destination(member.project, address, server, member.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(_set_up(member))
    if secret:
        page = render(request, "alerts/secret.html", {"destination": added, "secret": secret, "back": _set_up(member)})
        return carried_out(page, _set_up(member))
    messages.success(request, f"New alerts will go to {added}.")
    return redirect(_set_up(member))


@project_view(Role.LEAD, "POST")
def remove_destination(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    removed = destinations.remove_destination(member.project, pk, member.user)
    messages.info(request, f"Alerts no longer go to {removed}." if removed else "That had already been removed.")
    return redirect(_set_up(member))


@project_view(Role.LEAD, "POST")
def try_destination(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if destinations.destinations_of(member.project).filter(pk=pk).exists():
        return redirect(send_test.start(member.project, member.user, destination=pk))
    messages.error(request, "That has been removed, so no test was sent.")
    return redirect(_set_up(member))


def _set_up(member: Membership) -> str:
    return reverse("monitoring:setup", args=[member.project.slug])
