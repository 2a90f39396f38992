import pytest
from playwright.sync_api import sync_playwright

from harness.install import Install
from harness.services import missing
from tests.flows.browsing import QUIET, find_chromium


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """The database that tests copy, since migrating takes seconds."""
    installation = Install(tmp_path_factory.mktemp("migrated"))
    installation.python("")
    yield installation
    installation.close()


@pytest.fixture
def install(tmp_path, migrated):
    installation = Install(tmp_path, like=migrated)
    yield installation
    installation.close()


@pytest.fixture
def sqlite_install(tmp_path):
    """It has never been started."""
    installation = Install(tmp_path / "sqlite", server="")
    yield installation
    installation.close()


@pytest.fixture(scope="module")
def shared_install(tmp_path_factory, migrated):
    """One installation for a whole file of tests, since starting a server takes seconds."""
    installation = Install(tmp_path_factory.mktemp("install"), like=migrated)
    yield installation
    installation.close()


# Not for the whole run: while Playwright's event loop is up, Django refuses queries from this thread.
@pytest.fixture(scope="module")
def chromium():
    program = find_chromium() or missing("Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium):
    """Opens pages that share no login. A script error or a breach of the CSP on any of them fails the test."""
    contexts, errors = [], []

    def open_page():
        contexts.append(chromium.new_context(viewport={"width": 1366, "height": 768}))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
