import pytest


def where(response):
    [section] = [section for section in response.context["sections"] if section.current]
    return section.label, next(tab.label for tab in section.tabs if tab.current)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("", ("Overview", "Overview")),
        ("queue/draw/", ("Ratings", "Queue")),
        ("queue/pilot/", ("Ratings", "Pilot")),
        ("runs/scenarios/new/", ("Conversations", "Scenarios")),
        ("metrics/endpoints/", ("Judges", "Endpoints")),
    ],
)
def test_a_page_lies_under_the_tab_whose_address_is_nearest(lead, browser_of, path, expected):
    assert where(browser_of(lead).get(f"/p/care/{path}")) == expected


def test_a_tab_is_shown_only_to_those_who_may_open_it(lead, rater, browser_of):
    assert "/p/care/thresholds/" not in browser_of(lead).get("/p/care/reports/").text
    assert "/p/care/queue/" not in browser_of(rater).get("/p/care/rate/history/").text
