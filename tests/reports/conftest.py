import pytest

from calibration.reports.access import latest_report
from calibration.reports.commands import as_text
from calibration.reports.standing import as_it_stands
from tests.reports.studies import words


@pytest.fixture
def read(project, admin, browser_of):
    """What the board's page, the report page, the Overview and the terminal say."""
    browser = browser_of(admin)

    def everywhere(report=None):
        report = report or latest_report(project)
        printed = browser.get(f"/p/care/reports/{report.number}/report.html")
        printed.content = printed.text.split("<body>")[1]
        return {
            "printed": words(printed),
            "page": words(browser.get(report.get_absolute_url())),
            "overview": words(browser.get("/p/care/")),
            "terminal": " ".join(as_text(as_it_stands(report)).split()),
        }

    return everywhere


@pytest.fixture
def panel(rater, second_rater):
    return [rater, second_rater]
