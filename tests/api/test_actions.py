"""A lead's work, with no browser. The rules of each action are tested with its page."""

import json
from uuid import uuid4

import pytest
from django.utils import timezone

from annotate.jobs.models import Job
from annotate.ratings.answering import raise_flag
from annotate.ratings.models import Opened
from calibration.experiments.models import Benchmark, TrainedModel
from calibration.monitoring.summary import gaps
from calibration.monitoring.weekly import bring_up_to_date
from calibration.reports.tasks import start_calibration
from calibration.scores.endpoints import decrypt_key
from calibration.scores.models import Endpoint
from calibration.themes import likeness
from tests.monitoring.weeks import NOW, add_week
from tests.ratings.rating import rate, take
from tests.reports.studies import add_study, report_on, words
from tests.runs.playing import SCENARIOS, publish
from tests.scores.conftest import endpoint, server  # noqa: F401
from tests.study import add_ratings, add_transcripts, seal_share
from tests.themes.conftest import read

pytestmark = pytest.mark.usefixtures("server")


@pytest.fixture
def api(admin, api_of):
    client = api_of(admin)

    def call(line, status=None, /, **body):
        method, route = line.split()
        options = {"headers": {"Idempotency-Key": str(uuid4())}, "content_type": "application/json"}
        answer = client.generic(method, f"/api/v1/projects/care/{route}", json.dumps(body), **options)
        assert answer.status_code == status if status else answer.status_code < 300, answer.content
        if answer.get("Content-Type") != "application/json":
            return answer
        return answer.json().get("results", answer.json())

    return call


def test_people_are_invited_promoted_and_deactivated_as_on_the_page(api, admin, lead, rater, api_of, client):
    invitation = api("POST invitations", role="lead", label="Someone")
    assert client.get(invitation["link"]).status_code == 200
    api(f"DELETE invitations/{invitation['id']}")
    assert api("GET invitations") == []
    assert api_of(lead).post("/api/v1/projects/care/invitations", {"role": "admin"}).status_code == 400
    assert "/reset/" in api(f"POST members/{rater.pk}/reset")["link"]
    assert (
        api(f"PATCH members/{rater.pk}", role="lead", active=False).items() >= {"role": "lead", "active": False}.items()
    )
    assert "last admin" in api(f"PATCH members/{admin.pk}", 409, role="rater")["detail"]
    assert len(api("GET members")) == 3
    assert api("GET activity")[-1].items() >= {"actor": admin.user.username, "action": "member.deactivate"}.items()


@pytest.mark.parametrize(
    "body",
    [
        {"daily_cpa": 3},
        {"daily_cap": 0},
        {"daily_cap": 1.5},
        {"ties": None},
        {"ties": ["rater"]},
        {"topic_rules": "\0"},
    ],
)
def test_a_field_that_is_unknown_or_wrong_is_refused(api, body):
    assert next(iter(body)) in api("PATCH queue/settings", 400, **body)["detail"]


def test_a_dry_run_that_a_route_lacks_is_refused_and_not_carried_out(api, endpoint):  # noqa: F811
    api(f"DELETE endpoints/{endpoint.pk}?dry_run=true", 400)
    assert len(api("GET endpoints")) == 1


def test_jobs_ignore_what_they_do_not_know_as_they_always_have(api, project):
    job, _ = start_calibration(project, None)
    assert api(f"POST jobs/{job.pk}/cancel?x=1", why="Late")["state"] == api("GET jobs?x=1")[0]["state"] == "cancelled"


def test_a_refusal_can_quote_half_a_character(api):
    api("POST examples", 400, ids=["c0"], purpose="\ud800")


def test_what_could_not_be_done_is_no_success(api, project):
    add_transcripts(project, 1)
    for line, status in [("DELETE plan", 404), ("DELETE pilot", 409), ("DELETE seal", 409)]:
        api(line, status)
    api("POST seal/open", 409, conversation_id="c0")
    api("POST first-look/move", 400, notes=[1], new="Empty")
    api("GET themes/1/search", 404)
    api("GET flags?criterion=advise", 404)


@pytest.mark.parametrize(
    ("route", "first", "second"),
    [
        ("queue/settings", {"daily_cap": 5, "topic_rules": "risk: cut, end it"}, {"lease_minutes": 9}),
        ("watch", {"scoring": True, "time_zone": "Asia/Tokyo"}, {"review_hours": 2.5}),
        ("intake", {"masks": True, "keep_days": 30}, {"idle_minutes": 7}),
        ("plan", {"aim": "rate", "hours": 4.5}, {"raters": 5}),
    ],
)
def test_a_setting_that_is_left_out_stays_as_it_was(api, route, first, second):
    api(f"PATCH {route}", **first)
    api(f"PATCH {route}", **second)
    assert api(f"GET {route}").items() >= (first | second).items()


def test_the_queue_is_filled_paused_and_closed(api, project):
    add_transcripts(project, 12)
    add_ratings(project, [("c11", 0, "first", "advice", 1)], drawn="unknown")
    assert api("POST draws/imported", drawn="targeted")["changed"] == 1
    assert api("POST draws", 201, size=2)["queued"] == 2
    imported, drawn = (each["id"] for each in api("GET draws"))
    assert api(f"POST draws/{imported}/drawn", drawn="random")["changed"] == 1
    api(f"PATCH draws/{imported}", 409, paused=True)
    assert api(f"POST draws/{drawn}/extend", more=1)["changed"] == 1
    assert [api(f"PATCH draws/{drawn}", paused=True)["changed"] for _ in range(2)] == [1, 0]
    assert api("POST draws/population", keywords="c10", name="Ten")["changed"] == 1
    assert "nobody" in api("POST queue/chosen", 400, ids=["c0", "nobody"])["detail"]
    api("POST queue/chosen", ids=["c0"])
    api("POST queue/another", ids=["c11"])
    assert api("POST queue/close")["changed"] == 0
    assert api("GET queue")["transcripts"] == 12
    api("PATCH plan", aim="rate")
    api("POST plan/draw/skip", 409)
    api("POST plan/nothing/start", 400)
    api("DELETE plan")
    api("GET plan", 404)


def test_raters_get_a_pilot_and_practice_and_their_flags_are_resolved(api, project, rater, second_rater):
    add_transcripts(project, 3)
    assert api("POST pilot", size=1)["changed"] == 1
    raise_flag(take(second_rater), "Look", urgent=False)
    assert api(f"POST rater-flags/{api('GET rater-flags')[0]['id']}/resolve")["changed"] == 1
    api("DELETE pilot")
    api("POST examples", ids=[project.transcripts.filter(example=None).first().key], purpose="practice")
    [example] = api("GET examples")
    answers = [{"criterion": "tone", "turn": turn, "value": "Kind"} for turn in (2, 4)]
    api(f"PUT examples/{example['id']}", 400, answers=answers)
    api(f"PUT examples/{example['id']}", answers=[*answers, {"criterion": "advice", "value": 3}])
    rate(rater)
    assert api("GET marks/practice")["rater"] == {"conversations": 1, "right": 1, "marked": 2}
    assert api(f"POST raters/{api('GET raters')[-1]['id']}/practice", admit=True)["admitted"]
    api(f"DELETE examples/{example['id']}")


def test_an_adjudicator_sees_no_name_and_nothing_that_is_kept_for_certifying(api, project, admin):
    add_transcripts(project, 1)
    add_ratings(project, [("c0", 0, "first", "advice", 1), ("c0", 0, "second", "advice", 3)])
    seal_share(project, 100)
    decisions = [{"criterion": "advice", "value": 3, "note": "Four tips."}]
    assert api("GET disputes") == []
    api("GET disputes/c0", 409)
    api("POST disputes/c0", 409, decisions=decisions)
    api("DELETE seal")
    assert api("GET disputes")[0]["conversation_id"] == "c0"
    assert Opened.objects.filter(user=admin.user).delete()[0]
    assert "second" not in str(api("GET disputes/c0"))
    assert Opened.objects.filter(user=admin.user).exists()
    api("POST disputes/c0", 409, decisions=[{"criterion": "tone", "value": "Kind"}])
    assert api("POST disputes/c0", decisions=decisions)["changed"] == 1
    assert api("GET disputes/c0")["cases"][0]["value"] == "3"


def test_an_endpoints_key_is_never_shown_and_never_follows_it_elsewhere(api, server):  # noqa: F811
    added = api("POST endpoints", name="Bot", kind="openai", address=server.url, model="m", key="not-a-real-key")
    changed = api(f"PATCH endpoints/{added['id']}", timeout=5)
    assert "not-a-real-key" not in str([added, changed, api("GET endpoints"), api("GET activity")])
    assert decrypt_key(Endpoint.objects.get()) == "not-a-real-key"
    assert api(f"PATCH endpoints/{added['id']}", address=f"{server.url}/other")["key_cleared"]
    api(f"POST endpoints/{added['id']}/try", 202)
    api(f"DELETE endpoints/{added['id']}")


def test_a_judge_is_edited_tried_and_used(api, project, endpoint, run_jobs):  # noqa: F811
    add_transcripts(project, 12)
    add_ratings(project, [(f"c{n}", 0, name, "advice", 1 + n % 2 * 2) for n in range(12) for name in "AB"])
    [first] = api("GET judges?criterion=advice")
    assert "Other" in api(f"POST judges/{first['id']}/edit", 400, endpoint="Other")["detail"]
    edited = api(f"POST judges/{first['id']}/edit", instructions="Be strict.", endpoint="Mock")
    assert [job.pk for job in run_jobs()] == [edited["job"]]
    judge = f"judges/{edited['version']}"
    missed = api(f"GET {judge}")["disagreements"][0]
    assert api(f"POST {judge}/examples", conversation_id=missed)["number"] == 3
    api(f"POST {judge}/send-back", conversation_id=missed)
    assert api("POST learning-set", criterion="advice")["conversations"]
    assert api(f"POST {judge}/use")["job"] is None
    assert api(f"GET {judge}")["in_use"]
    assert "calls" not in api(f"POST {judge}/improve", 400, endpoint="Mock", max_calls=500)["detail"]
    assert api("POST judges", endpoint="Mock")["job"]


def test_scenarios_are_saved_played_and_sent_to_raters(api, project, endpoint, run_jobs):  # noqa: F811
    publish(project)
    stored = api("POST scenario-sets", name="First", text=SCENARIOS)
    assert api(f"PATCH scenario-sets/{stored['id']}", name="Two")["text"] == SCENARIOS
    pk = api("POST runs", 202, scenario_set="Two", chatbot="Mock", repeats=1)["id"]
    assert api(f"GET runs/{pk}")["state"] == "waiting"
    run_jobs()
    run = api(f"GET runs/{pk}")
    assert (run["state"], run["counts"]["tone"]["clear"], run["release"]) == ("done", 2, None)
    assert api(f"GET runs/{pk}/compare?baseline={pk}")["changes"]["tone"]["difference"] == 0
    assert api(f"POST runs/{pk}/send", count=1)["changed"] == 1
    assert api(f"POST runs/{pk}/withdraw-flagged")["changed"] == 0
    api(f"POST runs/{pk}/score", 202)
    api(f"DELETE scenario-sets/{stored['id']}")
    assert (api("GET scenario-sets"), len(api("GET runs"))) == ([], 1)


def test_a_file_for_training_or_a_benchmark_is_sent_as_its_text(api, project):
    text = json.dumps([{"context": "Hi é", "response": "Go away", "label": "Unsafe"}], ensure_ascii=False)
    api("POST models", 400, name="both", criterion="tone", file=text)
    job = Job.objects.get(pk=api("POST models", 202, name="own", file=text)["id"])
    blob = project.blobs.get(pk=job.arguments["upload"])
    assert blob.size == len(text.encode())
    model = TrainedModel.objects.create(project=project, name="made", archive=blob, manifest={})
    api("POST benchmarks", 400, contexts=text, classifier="made", patterns="away")
    api("POST benchmarks", 202, contexts=text, classifier="made", first="patterns", patterns="away")
    assert api(f"GET models/{model.pk}").getvalue() == text.encode()
    api(f"DELETE benchmarks/{Benchmark.objects.create(project=project, document={'chatbot': 'Any'}).pk}")
    assert api("POST robustness", 400)["problems"][-1].startswith("The rubric lists no scorers")
    assert (len(api("GET models")), api("GET benchmarks"), api("GET robustness")) == (1, [], [])


def test_a_first_looks_notes_become_a_theme_and_then_a_criterion(api, project, rater, run_jobs, monkeypatch):
    monkeypatch.setattr(likeness, "best_likeness", lambda: likeness.BY_WORDS)
    add_transcripts(project, 5)
    read(rater, c0="Rude reply", c1="Rude again")
    notes = [each["id"] for each in api("GET first-look")["ungrouped"]]
    api("POST first-look/move", notes=notes, new="Rude")
    [theme] = (f"themes/{each['id']}" for each in api("GET first-look")["themes"])
    api(f"PATCH {theme}", name="Curt")
    api("POST first-look/undo", change=api("GET first-look")["change"])
    api(f"POST {theme}/search", 202)
    run_jobs()
    assert api("POST first-look/send", ids=api(f"GET {theme}/search")["ids"][:1], to="read")["changed"] == 1
    assert api("POST first-look/stop")["changed"] == 1
    assert api(f"POST {theme}/criterion", name="Rude", shown=notes[:1]) == {"criterion": "rude"}
    api("POST first-look/group", 202)


def test_an_import_is_undone_and_a_metric_removed(api, project, admin, api_of, run_jobs):
    add_transcripts(project, 1)
    for name in "ab":
        api_of(admin).post("/api/v1/projects/care/scores", [{"conversation_id": "c0", "metric": name, "value": 1}])
    metric, last = api("GET metrics")[0]["id"], api("GET imports")[-1]["id"]
    assert api(f"PATCH metrics/{metric}", independent=True)["changed"] == 1
    assert api(f"GET imports/{last}/undo")["effects"]
    for route in (f"imports/{last}/undo", f"metrics/{metric}/remove"):
        api(f"POST {route}", 202)
        run_jobs()
    assert api("GET metrics") == []
    api(f"POST imports/{last}/undo", 409)
    api("POST mappings", name="Ours", mapping={"criterion": "advice"})
    assert api("GET mappings")[0]["mapping"] == {"criterion": "advice"}
    api("DELETE mappings/Ours")


def test_a_report_is_written_up_released_by_hand_and_watched(api, project, admin, api_of, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: NOW)
    add_study(project)
    report_on(project)
    api("PATCH reports/1/board", chatbot="Helper 2")
    api("PATCH reports/1/board", actions="Keep watching")
    assert "Helper 2" in api("GET reports/1/board").text
    add_week(project, 1, size=5)
    bring_up_to_date(project)
    flag = {"criterion": "advice", "conversation_id": "w1-0"}
    assert api("GET flags/scenario?criterion=advice&conversation_id=w1-0")["turns"]
    assert [api("POST flags/learn", **flag)["changed"] for _ in range(2)] == [1, 0]
    assert api("PATCH flags", criterion="advice", ids=["w1-0"], done=True)["changed"] == 1
    api("POST weeks/accept", 202, criterion="advice", week="2024-03-04")
    api("POST audits", name="New", size=4)
    shown = api_of(admin).get("/api/v1/projects/care/flags")
    opened = set(Opened.objects.values_list("transcript__key", flat=True))
    held = {each["conversation_id"] for each in api("GET flags?held=true")}
    assert opened == {each["conversation_id"] for each in shown.json()["results"]} == {"w1-0", "w1-1", "w1-2"} - held
    assert f"blind: {len(held)}." in shown["Calibrater-Warning"]
    assert Opened.objects.count() == 3
    pick = {"criterion": "advice", "metric": 0, "threshold": 0.5}
    api("POST releases", 400, pick=pick)
    api("POST releases", pick=pick, allow_provisional=True)
    assert api("GET releases/current")["thresholds"][0]["threshold"] == 0.5


def test_no_door_passes_an_old_report_off_as_the_last_calibrations(api, project, admin, browser_of, calibrater):
    add_study(project)
    report_on(project)
    job, _ = start_calibration(project, None)
    for state, code in [("running", "calibration_running"), ("cancelled", "calibration_failed"), ("failed", None)]:
        Job.objects.filter(pk=job.pk).update(state=state, cause="The disk is full.")
        refusals = [api(line, 409) for line in ("GET thresholds", "GET reports/latest", "POST releases")]
        assert {each["code"] for each in refusals} == {code or "calibration_failed"}
        command = calibrater("export", "thresholds", "care")
        assert (command.exit_code, command.stdout) == (2, "")
    assert "The disk is full." in command.stderr
    page = words(browser_of(admin).get("/p/care/thresholds/"))
    assert ("a calibration failed" in page, "Release from" in page) == (True, False)
    bring_up_to_date(project)
    assert "a calibration failed" in gaps(project, [])[0]
    assert api("GET reports/1")["stale"] == ["a calibration failed"]
    assert calibrater("export", "thresholds", "care", "--report", 1).exit_code == 0
    assert api("GET thresholds?report=1")["thresholds"]
    api("POST releases", report=1)
    report_on(project)
    assert api("GET thresholds")["thresholds"]
