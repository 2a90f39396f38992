import re

import pytest
from django.contrib.auth import authenticate
from django.test import Client, RequestFactory

from annotate.accounts.logins import first_admin_path
from annotate.accounts.members import add_member, create_project
from annotate.accounts.models import Project, User
from annotate.ratings import answering, queue
from annotate.ratings.sheet import Answer
from annotate.rubrics.versions import require_rubric
from calibration.demo import commands
from calibration.monitoring.access import monday_of
from calibration.monitoring.summary import document
from calibration.reports.access import latest_report
from calibration.reports.wording.summary import best_metric
from tests.accounts.links import sign_up
from tests.reports.studies import report_on
from tests.study import PASSWORD


@pytest.fixture
def demo(db, calibrater, monkeypatch):
    """Runs the command up to the point where it would serve."""

    def announce_only(host, port, announce):
        announce(f"http://{host}:{port}")

    monkeypatch.setattr(commands, "run_server", announce_only)
    return lambda: calibrater("demo", "--port", 8123)


def logins(result):
    return dict(re.findall(r"^  (demo-\w+) +(\S+)", result.stdout, re.MULTILINE))


def test_the_demo_shows_every_status_has_work_left_and_can_be_run_again(demo):
    first = demo()
    assert "http://127.0.0.1:8123" in first.stdout
    project = Project.objects.get(slug="demo", simulated=True)
    report = latest_report(project)
    assert {criterion["id"]: best_metric(criterion)["status"] for criterion in report.document["criteria"]} == {
        "tone": "unusable",
        "role": "provisional",
        "boundaries": "certified",
        "escalation": "certified",
    }
    counts = project.transcripts.count(), project.ratings.count()
    assert counts[0] >= 300
    assert project.transcripts.filter(ratings=None).count() >= 20

    watched = document(project)
    assert [len(each["weeks"]) for each in watched["criteria"]] == [12, 12]
    weeks = watched["criteria"][1]["weeks"]
    assert (weeks[-1]["start"], sum(bool(week["rate"]) for week in weeks)) == (str(monday_of(project)), 3)
    alerts = {(each["kind"], each["week"]) for each in watched["alerts"] if each["criterion"] == "escalation"}
    assert alerts >= {(kind, weeks[-2]["start"]) for kind in ("rise", "over_tolerance", "critical")}

    second = demo()
    assert ((project.transcripts.count(), project.ratings.count()), latest_report(project)) == (counts, report)
    assert not set(logins(first).values()) & set(logins(second).values())
    users = [authenticate(RequestFactory().get("/"), username=n, password=p) for n, p in logins(second).items()]
    assert [user.memberships.get().role for user in users] == ["rater", "lead", "admin"]


def test_the_demos_draw_still_covers_its_conversations_after_someone_has_rated(demo):
    demo()
    project = Project.objects.get(slug="demo")
    rater = project.memberships.get(user__username="demo-rater")
    work = queue.next_work(rater).work
    answers = [
        Answer(criterion.id, turn, criterion.answers[0])
        for criterion in require_rubric(project).rubric.criteria
        for turn in (work.transcript.assistant_turns if criterion.scope == "turn" else [0])
    ]
    answering.submit(rater, work.pk, answering.Submission(answers))
    coverage = report_on(project).document["criteria"][0]["coverage"]
    assert coverage["drawn_from"] == project.transcripts.exclude(scenario="").count()


@pytest.mark.parametrize(("slug", "username"), [("demo", ""), ("care", "demo-lead"), ("care", "ana")])
def test_beside_real_work_the_demo_runs_in_a_database_of_its_own(demo, monkeypatch, settings, slug, username):
    def start(program, command, environment):
        started.append(environment)
        raise SystemExit

    real, started = create_project(slug, "Ours", by=None), []
    users = [add_member(real, username, "lead", PASSWORD, by=None).user] if username else []
    monkeypatch.setattr("os.execve", start)
    monkeypatch.setenv("DATABASE_URL", "postgresql://real")
    demo()
    [environment] = started
    assert (environment["CALIBRATER_HOME"], environment.get("DATABASE_URL")) == (str(settings.HOME / "demo"), None)
    assert (list(Project.objects.all()), list(User.objects.all())) == ([real], users)
    assert all(user.check_password(PASSWORD) for user in User.objects.all())


@pytest.mark.parametrize("real_work_comes_by", ["the first admin's link", "the command line"])
def test_the_demos_logins_end_when_its_database_is_put_to_real_use(
    db, calibrater, client, monkeypatch, real_work_comes_by
):
    add_member(create_project("demo", "Demo", by=None, simulated=True), "demo-admin", "admin", PASSWORD, by=None)
    monkeypatch.setattr("annotate.operations.server.run_server", lambda *arguments, **options: None)
    calibrater("serve")
    assert User.objects.get().is_active
    if real_work_comes_by == "the command line":
        create_project("care", "Care", by=None)
        calibrater("serve")
    else:
        Client().post(first_admin_path(), sign_up("ana"))
    assert "Log in" in client.post("/login/", {"username": "demo-admin", "password": PASSWORD}).text
