"""The API does what the pages do. A new page that acts fails here until twins.txt names its route."""

from pathlib import Path
from urllib.parse import urljoin

from tests.guards.test_routes import ROUTES

LINES = Path(__file__).with_name("twins.txt").read_text().splitlines()
TWINS = {urljoin("/p/<slug>/", page): said for page, said in (it.split(maxsplit=1) for it in LINES if it[0] != "#")}


def test_every_page_that_acts_names_its_routes_or_why_it_has_none():
    assert set(TWINS) == {page for page, needs in ROUTES.items() if "POST" in needs and not page.startswith("/api/")}


def test_each_route_exists_and_needs_the_role_that_its_page_does():
    wrong = []
    for page, said in TWINS.items():
        for method, route in [] if said[0] == "-" else map(str.split, said.split(",")):
            needs = ROUTES.get(urljoin("/api/v1/projects/<slug>/", route), {}).get(method)
            # Some routes name no project, or one that has yet to be made.
            if needs is None or (needs not in (ROUTES[page]["POST"], "login") and page.startswith("/p/")):
                wrong.append(f"{page}: {method} {route} needs {needs}")
    assert wrong == []
