"""The fixed cast: a project, and the rater, second rater, lead, admin and outsider. Each is a Membership."""

import gc

import pytest
from click.testing import CliRunner
from django.test import Client
from rest_framework.test import APIClient

from annotate.accounts.logins import issue_token
from annotate.accounts.members import add_member, create_project
from annotate.config.cli import main
from annotate.jobs.models import Job
from annotate.jobs.work import execute
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.learning.hub import installed
from tests.study import PASSWORD, RUBRIC


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="Leave out the tests that use no database.")


def pytest_collection_modifyitems(config, items):
    def uses_database(item):
        fixtures = {"db", "transactional_db", "install", "shared_install"}
        return fixtures & set(item.fixturenames) or item.get_closest_marker("django_db")

    if config.getoption("--database-only"):
        config.hook.pytest_deselected(items=[item for item in items if not uses_database(item)])
        items[:] = filter(uses_database, items)
    items.sort(key=lambda item: not item.get_closest_marker("flow"))  # Slowest first, so that workers end together.
    gc.freeze()  # Otherwise a twelfth of the time goes on searching the loaded modules for garbage.
    gc.set_threshold(10_000)


def pytest_make_parametrize_id(val, argname):
    """Packed files hold the time that they were made, and every worker must give a test the same name."""
    if isinstance(val, bytes):
        return argname
    return ascii(val[:60])[1:-1] if isinstance(val, str) and len(val) > 60 else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and not installed("train"):
        pytest.skip("needs the train extra: make .venv/has-torch")


@pytest.fixture
def project(db):
    project = create_project("care", "Care", by=None)
    project.seed = "care"  # So that a test meets the same random order every time.
    project.save()
    publish_rubric(project, Rubric.model_validate(RUBRIC), by=None)
    return project


@pytest.fixture
def rater(project):
    return add_member(project, "rater", "rater", PASSWORD, by=None)


@pytest.fixture
def second_rater(project):
    return add_member(project, "second-rater", "rater", PASSWORD, by=None)


@pytest.fixture
def lead(project):
    return add_member(project, "lead", "lead", PASSWORD, by=None)


@pytest.fixture
def admin(project):
    return add_member(project, "admin", "admin", PASSWORD, by=None)


@pytest.fixture
def outsider(db):
    """The admin of another project."""
    return add_member(create_project("other", "Other", by=None), "outsider", "admin", PASSWORD, by=None)


@pytest.fixture
def browser_of():
    def logged_in(member):
        client = Client()
        client.force_login(member.user, "django.contrib.auth.backends.ModelBackend")
        return client

    return logged_in


@pytest.fixture
def api_of():
    def with_token(member, **options):
        client = APIClient()
        client.default_format = "json"
        client.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(member.user, 'test', **options)}")
        return client

    return with_token


@pytest.fixture
def run_jobs(db):
    """Does what a worker would, here and now, and returns the jobs."""

    def run():
        ran = []
        while job := Job.objects.filter(state=Job.State.WAITING).order_by("pk").first():
            execute(job.pk)
            ran.append(Job.objects.get(pk=job.pk))
        return ran

    return run


@pytest.fixture
def calibrater():
    """Runs the command in this process. One that uses the database needs the `db` fixture too."""

    def run(*arguments, input=None):
        return CliRunner().invoke(main, [str(each) for each in arguments], input=input, catch_exceptions=False)

    return run
