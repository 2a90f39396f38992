"""Every route, method and role. A new route fails here until routes.txt says who may use it."""

import re
from copy import deepcopy
from pathlib import Path

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver

from annotate.jobs.models import Lane
from annotate.jobs.work import beat

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
MAY = {
    "anyone": {"stranger", "outsider", "rater", "lead", "admin"},
    "login": {"outsider", "rater", "lead", "admin"},
    "leader": {"outsider", "lead", "admin"},
    "rater": {"rater", "lead", "admin"},
    "lead": {"lead", "admin"},
    "admin": {"admin"},
    "superuser": set(),
}
LINES = [line.split() for line in Path(__file__).with_name("routes.txt").read_text().splitlines() if line[0] != "#"]
ROUTES = {route: dict(need.split("=") for need in needs) for route, *needs in LINES}


def routes_in(patterns, prefix="/"):
    for each in patterns:
        route = prefix + re.sub(r"<\w+:", "<", str(each.pattern).lstrip("^"))
        yield from routes_in(each.url_patterns, route) if hasattr(each, "url_patterns") else [route]


def test_every_route_is_listed():
    assert set(routes_in(get_resolver().url_patterns)) == set(ROUTES)


def refusal(route, who):
    if who == "stranger":
        return 401 if route.startswith("/api/") else 302
    return 404 if who == "outsider" and "<slug>" in route else 403


def ask(client, method, route):
    address = re.sub(r"<\w+>", "1", route.replace("<slug>", "care").replace("<what>", "rubric"))
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        response = client.generic(method, address)
        transaction.set_rollback(True)
    client.cookies = cookies  # One of the routes logs out.
    return response


@pytest.mark.parametrize("who", sorted(MAY["anyone"]))
def test_each_route_admits_exactly_those_listed(request, project, browser_of, api_of, who):
    member = None if who == "stranger" else request.getfixturevalue(who)
    browser, api = (browser_of(member), api_of(member)) if member else (Client(), Client())
    for lane in Lane.values:
        beat(lane)  # Or /readyz answers 503.
    wrong = []
    for route, needs in ROUTES.items():
        # A method that neither the admin nor a stranger can use is open to nobody in between.
        for method in METHODS if who in ("admin", "stranger") else needs:
            response = ask(api if route.startswith("/api/") else browser, method, route)
            status, to_login = response.status_code, response.get("Location", "").startswith("/login/?next=")
            if method not in needs:
                right = status in (405, refusal(route, who))
            elif who in MAY[needs[method]]:
                right = status not in (401, 403, 405) and status < 500 and not to_login
            else:
                right = status == refusal(route, who) and (status != 302 or to_login)
            if not right:
                wrong.append(f"{method} {route}: {status}")
    assert wrong == []
