# ruff: noqa: F811
import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from annotate.jobs.actions import sweep
from annotate.jobs.models import Job
from annotate.jobs.schedule import SCHEDULES
from annotate.jobs.work import execute
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.gate import Threshold
from calibration.monitoring import scoring
from calibration.monitoring.arrivals import LOTS, chances
from calibration.monitoring.lottery import chance_now
from calibration.monitoring.models import Arrival, Watch
from calibration.scores.endpoints import delete_endpoint, project_scorers, save_endpoint
from calibration.scores.models import Endpoint, StoredScore
from calibration.transfer.archive import export_archive, import_archive
from tests.chat.mock import Answer, says
from tests.schedule import run_due
from tests.scores.conftest import endpoint, quick_retries, server  # noqa: F401
from tests.study import RUBRIC, conversation


def publish(project, word="Reply", question="How much advice?"):
    rules = [{"type": "patterns", "name": "words", "forbid": [word]}, {"type": "judge"}]
    advice = RUBRIC["criteria"][0] | {"question": question, "scorers": rules}
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": [advice]}), by=None)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [datetime(2031, 3, 12, 12, tzinfo=UTC)]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return now


@pytest.fixture
def in_force(project, endpoint, monkeypatch):
    """A rule's threshold and a judge's, with scoring turned on."""
    publish(project)
    thresholds = [
        Threshold(criterion="advice", metric=metric, fingerprint=fingerprint, flag_when=">=", threshold=1)
        for (metric, _), fingerprint in project_scorers(project, endpoint).fingerprints.items()
    ]
    monkeypatch.setattr(scoring, "thresholds_in_force", lambda project: thresholds)
    Watch.objects.create(project=project, scoring=True, daily_cap=100)
    return thresholds


def arrive(project, number, days_ago=0):
    time, before = timezone.now() - timedelta(days=days_ago), project.transcripts.count()
    new = [replace(conversation(f"c{before + each}", 1), time=time) for each in range(number)]
    pks = sorted(store_transcripts(project, new).values())
    project.transcripts.filter(pk__in=pks).update(created=timezone.now())
    return pks


def score():
    return run_due("monitor.score")


def scored(threshold):
    rows = StoredScore.objects.filter(metric__fingerprint=threshold.fingerprint, value__isnull=False)
    return sorted(rows.values_list("transcript", flat=True))


def test_each_is_scored_once_by_the_versions_in_force_though_the_rubric_has_moved_on(project, in_force, server):
    publish(project, word="other", question="A newer wording?")
    pks = arrive(project, 3)
    score()
    assert score() == []
    pks += arrive(project, 2)
    score()
    assert scored(in_force[0]) == scored(in_force[1]) == pks
    assert StoredScore.objects.count() == 10
    assert ["How much advice?" in str(each.body) for each in server.requests] == [True] * 5


def test_nothing_is_sent_to_a_judge_for_an_old_log_an_archive_or_until_a_lead_says_so(
    project, in_force, server, tmp_path
):
    old = arrive(project, 2, days_ago=15)
    score()
    assert scored(in_force[0]) == old
    arrive(project, 1)
    (path := tmp_path / "archive.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    Watch.objects.all().delete()
    Watch.objects.create(project=project)
    assert not Watch.objects.get(project=import_archive("copy", path, None)).scoring
    assert score() == []
    assert not server.requests


def test_a_version_that_cannot_be_run_is_said_and_no_namesake_stands_in(project, in_force, endpoint, server):
    delete_endpoint(endpoint, None)
    save_endpoint(Endpoint(project=project, name="Namesake", address=server.url + "/other", model="m"), None)
    pks = arrive(project, 2)
    score()
    assert "cannot be run here" in scoring.problems(project)["advice"]
    assert scored(in_force[0]) == pks
    assert not server.requests
    save_endpoint(Endpoint(project=project, name="Back", address=server.url, model="m"), None)
    scoring.catch_up(project)
    assert scored(in_force[1]) == pks
    assert not scoring.problems(project)


def test_over_the_cap_a_random_share_is_judged_with_known_chances(project, in_force, server, clock):
    Watch.objects.update(daily_cap=20)
    first = arrive(project, 40)
    scoring.Scoring.objects.create(project=project, looked=clock[0] - scoring.BETWEEN_LOOKS)
    score()
    clock[0] += timedelta(hours=11)
    scoring.Scoring.objects.update(looked=clock[0] - scoring.BETWEEN_LOOKS)
    later = arrive(project, 40)
    score()
    clock[0] += timedelta(minutes=59)
    score()
    judged, given = scored(in_force[1]), chances(project, in_force[1], first + later)
    assert 12 <= len(judged) == len(server.requests) <= 20
    assert set(judged) & set(first)
    assert set(judged) & set(later)
    assert sorted(pk for pk, chance in given.items() if chance) == judged
    assert scored(in_force[0]) == first + later
    assert not chances(project, in_force[0], first)
    assert scoring.standing(project)["left_out"] == 80 - len(judged)


def test_a_burst_under_the_cap_is_judged_at_once(project, in_force, server):
    Watch.objects.update(daily_cap=12)
    arrive(project, 1)
    score()
    arrive(project, 10)
    score()
    assert len(server.requests) == 11


def test_one_run_a_day_holds_no_calls_back(project, in_force, server, clock):
    Watch.objects.update(daily_cap=12)
    arrive(project, 40)
    scoring.catch_up(project)
    assert len(server.requests) <= 12
    assert min(Arrival.objects.values_list("chance", flat=True)) > 0.27
    clock[0] += timedelta(days=1)
    Arrival.objects.update(due=None)
    pks = arrive(project, 12)
    scoring.catch_up(project)
    assert scored(in_force[1])[-12:] == pks


def test_what_is_held_back_on_a_day_under_the_cap_is_said_to_wait_and_is_judged_by_the_next_run(
    project, in_force, server, clock
):
    Watch.objects.update(daily_cap=12)
    pks = arrive(project, 5)
    score()
    clock[0] += timedelta(minutes=90)
    pks += arrive(project, 6)
    project.transcripts.update(position=LOTS - 1)  # The last to be drawn.
    score()
    page = render_to_string("monitoring/scoring.html", {"scoring": scoring.standing(project)})
    assert len(server.requests) == 5
    assert "Waiting to be scored: 6." in page
    assert "left out" not in page
    clock[0] += timedelta(days=2)
    scoring.catch_up(project)
    assert scored(in_force[1]) == pks


def test_what_the_cap_cuts_off_waits_for_the_next_day(project, in_force, server, clock):
    arrive(project, 1)
    score()
    scoring.Scoring.objects.update(calls=99)
    arrive(project, 3)
    score()
    assert len(server.requests) == 2
    assert Arrival.objects.filter(due__isnull=False, tries=0).count() == 2
    clock[0] += timedelta(hours=12)
    score()
    assert len(scored(in_force[1])) == 4


def test_a_failing_judge_is_tried_again_within_bounds(project, in_force, server, clock):
    server.answer = lambda request: Answer("no", 400) if "of c0" in str(request.body) else says("unreadable")
    arrive(project, 2)
    for _ in range(scoring.TRIES + 1):
        score()
        clock[0] += timedelta(hours=7)
    assert list(Arrival.objects.order_by("transcript").values_list("tries", "due")) == [
        (scoring.TRIES, None),
        (1, None),
    ]


def test_two_workers_share_a_round_and_one_may_die(project, in_force, server, clock, monkeypatch):
    pks, usual, calls = arrive(project, 30), scoring.Round.score, count()

    def dying(self, share, tell):
        if (turn := next(calls)) == 0:
            execute(Job.objects.get(kind="monitor.help").pk)
        tally = usual(self, share, tell)
        if turn == 0:
            raise SystemExit
        return tally

    monkeypatch.setattr(scoring.Round, "score", dying)
    [job] = SCHEDULES["monitor.score"].claim()
    with pytest.raises(SystemExit):
        execute(job.pk)
    clock[0] += timedelta(minutes=1)
    sweep()
    execute(job.pk)
    assert scored(in_force[1]) == pks
    assert len(server.requests) == 30
    assert list(Job.objects.values_list("state", flat=True)) == ["done"]


def simulated_day(hours, cap, yesterday, chooser):
    """Rows of hour, lot and chance, and the calls that they took."""
    rows = []
    for hour, number in enumerate(hours):
        rows += [[hour, chooser.random(), 0] for _ in range(number)]
        left, had = cap - sum(lot < chance for _, lot, chance in rows), Counter(row[2] for row in rows)
        two_hours = [0, *hours][hour : hour + 2]
        now = chance_now(had, cap=cap, left=left, two_hours=two_hours, yesterday=yesterday, hours_left=23 - hour)
        for row in rows:
            row[2] = max(row[2], now)
    return [row for row in rows if row[1] < row[2]]


@pytest.mark.parametrize("yesterday", [0, 1200])
def test_weighted_by_its_chance_the_evening_counts_for_what_it_was(yesterday):
    chooser = random.Random(0)
    days = [simulated_day([20] * 18 + [140] * 6, 200, yesterday, chooser) for _ in range(12)]
    evening = sum(1 / chance for day in days for hour, _, chance in day if hour >= 18) / len(days)
    assert evening == pytest.approx(840, rel=0.12)
    assert 180 <= sum(map(len, days)) / len(days) <= 220


def test_a_day_under_the_cap_is_judged_whole():
    assert len(simulated_day([4] * 24, 100, 1000, random.Random(0))) == 96


def test_the_api_starts_scoring(lead, endpoint, api_of, run_jobs):
    arrive(lead.project, 1)
    api, route = api_of(lead), "/api/v1/projects/care/scoring"
    assert [api.post(route, {"judge": name}).status_code for name in ("Other", "Mock", "Mock")] == [400, 202, 409]
    assert run_jobs()[0].state == "done"
    assert StoredScore.objects.exists()
