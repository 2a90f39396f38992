"""No page's work in the database grows with the square of the project. It is counted in SQLite's steps, not timed."""

import re

import pytest
from django.db import connection

from calibration.reports.tasks import calibrate
from tests.guards.test_routes import ROUTES
from tests.study import add_ratings, add_scores, add_transcripts

SMALL, TIMES = 150, 4
SLACK = 20  # In hundreds of steps.


def grow(project, before, after):
    """Half are rated, and the raters split on a third of those."""
    add_transcripts(project, after)
    numbers = range(before, after)
    answers = [
        (f"c{n}", 0, who, "advice", 3 if n % 3 == odd else 1) for n in numbers[::2] for odd, who in enumerate("ab")
    ]
    add_ratings(project, answers)
    add_scores(project, [(f"c{n}", 0, "judge", "advice", n % 7) for n in numbers])
    calibrate.run(project, None)


def steps_of_pages(project, browser, api):
    report, steps, counted = project.jobs.filter(kind="calibrate").count(), {}, []
    for route in (route for route, needs in ROUTES.items() if "<slug>" in route and "GET" in needs):
        address = route.replace("<slug>", project.slug).replace("<number>", str(report)).replace("<what>", "ratings")
        counted.clear()
        connection.connection.set_progress_handler(lambda: counted.append(1), 100)
        try:
            response = (api if route.startswith("/api/") else browser).get(re.sub(r"<\w+>", "1", address))
            b"".join(response)
        finally:
            connection.connection.set_progress_handler(None, 0)
        if response.status_code == 200:
            steps[route] = len(counted)
    return steps


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite plans a small project as it would a large one.")
def test_four_times_the_conversations_take_about_four_times_the_steps_at_most(project, admin, browser_of, api_of):
    clients = browser_of(admin), api_of(admin)
    grow(project, 0, SMALL)
    small = steps_of_pages(project, *clients)
    grow(project, SMALL, SMALL * TIMES)
    large = steps_of_pages(project, *clients)
    assert len(both := small.keys() & large.keys()) > 80
    assert {each: (small[each], large[each]) for each in both if large[each] > 1.5 * TIMES * small[each] + SLACK} == {}
