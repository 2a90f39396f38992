import json
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.ratings.models import Draw, Flag, Opened, Rater
from calibration.alerts.models import Alert
from calibration.gate import Combination, Part
from calibration.monitoring import counting
from calibration.monitoring.access import unwatched
from calibration.monitoring.models import Arrival, Scoring, Watch, Week
from calibration.monitoring.summary import document
from calibration.monitoring.tags import latest_week
from calibration.monitoring.weekly import accept_level, bring_up_to_date
from calibration.reports.access import older_report_note, staleness
from calibration.reports.reviews import start_review
from calibration.reports.sealing import learning_transcripts
from calibration.runs.models import StoredScenarios
from calibration.transfer.archive import export_archive, import_archive
from calibration.transfer.deletion import delete_transcripts
from tests.forms import Page
from tests.monitoring.weeks import NOW, add_week, score, threshold
from tests.reports.studies import add_study, rate_in_the_queue, report_on, words
from tests.study import add_ratings, add_scores


@pytest.fixture
def clock(monkeypatch):
    now = [NOW]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return now


@pytest.fixture
def in_force(monkeypatch, clock):
    thresholds = [threshold()]
    for module in ("weekly", "counting", "views"):
        monkeypatch.setattr(f"calibration.monitoring.{module}.thresholds_in_force", lambda project: thresholds)
    return thresholds


def for_a_board(project):
    return render_to_string("monitoring/latest.html", latest_week(project, links=False))


def watched(project, **options):
    """Each week's conversations, flagged and unscored; and the open alerts."""
    bring_up_to_date(project, **options)
    found = document(project)
    weeks = [(week["conversations"], week["flagged"], week["unscored"]) for week in found["criteria"][0]["weeks"]]
    return weeks, [(alert["kind"], alert["week"]) for alert in found["alerts"]]


def test_the_command_needs_only_a_certified_threshold_and_changes_nothing_the_second_time(project, calibrater):
    assert json.loads(calibrater("monitor", "care", "--json").stdout)["criteria"] == []
    add_study(project)
    report_on(project)
    for ago, flagged in [(3, 3), (2, 2), (1, 25)]:
        add_week(project, ago, flagged=flagged)
    first = calibrater("monitor", "care", "--json")
    found = json.loads(first.stdout)
    [criterion] = found["criteria"]
    assert (found["format"], criterion["id"]) == ("calibrater.monitor/1", "advice")
    assert "not watched" in first.stderr
    assert "tone" in first.stderr
    week = {"start": "2024-03-04", "conversations": 50, "flagged": 25, "unscored": 0, "rate": None}
    assert criterion["weeks"][2].items() >= week.items()
    assert criterion["weeks"][3].items() >= {"conversations": 80, "studied": 80, "share": None}.items()
    assert [(each["kind"], each["criterion"], each["week"]) for each in found["alerts"]] == [
        ("rise", "advice", "2024-03-04")
    ]
    assert calibrater("monitor", "care", "--json").stdout == first.stdout
    assert "More flags than usual" in calibrater("monitor", "care").stdout


def test_flags_are_the_gates_by_turn_direction_combination_and_version(project, in_force):
    add_week(project, 1, 4, fingerprint=None)
    rows = [(0, 2, 0.9), (0, 4, 0.1), (1, 2, 0.9), (1, 4, None), (2, 2, 0.9)]
    add_scores(project, [(f"w1-{n}", turn, "judge", "", value) for n, turn, value in rows])
    add_scores(project, [("w1-3", 0, "judge", "advice", 0.1, "another")])
    in_force[:] = [threshold(flag_when="<=")]
    assert watched(project)[0] == [(4, 1, 2)]
    in_force[:] = [
        threshold(metric="both", combination=Combination(intercept=-1, parts=[Part(metric="judge", weight=2)]))
    ]
    assert watched(project)[0] == [(4, 2, 2)]


def test_late_scores_and_conversations_correct_their_week_and_only_they_are_read(project, in_force, monkeypatch):
    add_week(project, 3)
    late = add_week(project, 2, fingerprint=None)
    assert watched(project) == ([(50, 3, 0), (50, 0, 50)], [("unscored", "2024-02-26")])
    read, reader = [], counting._read
    monkeypatch.setattr(counting, "_read", lambda *given: (read.extend(given[2]), reader(*given)))
    score(project, list(late), 4)
    late |= add_week(project, 2, 2, 1, name="late")
    assert watched(project) == ([(50, 3, 0), (52, 5, 0)], [])
    assert sorted(read) == sorted(late.values())


def test_scores_that_may_be_on_their_way_raise_no_alert(project, in_force):
    add_week(project, 1, fingerprint=None)
    project.transcripts.update(created=NOW - timedelta(minutes=30))
    assert watched(project, patience=timedelta(hours=1))[1] == []
    assert watched(project, patience=timedelta(minutes=10))[1] == [("unscored", "2024-03-04")]


def test_a_new_judge_starts_comparisons_again_and_takes_over_the_past_only_where_it_has_scored(project, in_force):
    add_week(project, 3)
    earlier = add_week(project, 2)
    watched(project)
    in_force[:] = [threshold(fingerprint="new", false_alarms=400)]
    add_week(project, 1, flagged=22, fingerprint="new")
    assert watched(project) == ([(50, 3, 0), (50, 3, 0), (50, 22, 0)], [])
    score(project, list(earlier), 20, "new")
    assert watched(project) == ([(50, 3, 0), (50, 20, 0), (50, 22, 0)], [])


def test_weeks_follow_the_time_zone(project, in_force):
    add_week(project, 1, 5, 1, hours=2)
    watched(project)
    Project.objects.update(time_zone=ZoneInfo("America/New_York").key)
    project.refresh_from_db()
    watched(project)
    assert [week["start"] for week in document(project)["criteria"][0]["weeks"]] == ["2024-02-26"]


def test_plays_are_not_production_and_a_hand_picked_study_is_counted_but_not_compared(project, in_force):
    add_week(project, 1, 20, 20, name="play", scenario="s", repeat=1, run="r", setup="x")
    add_week(project, 1, 2, 2, name="negative", format="calibrater.negative/1")
    picked, own = add_week(project, 1, 20, 15, name="picked"), add_week(project, 1)
    project.transcripts.filter(pk__in=picked.values()).update(created=NOW)
    add_ratings(project, [(key, 0, "ana", "advice", 3) for key in [*picked, *list(own)[:3]]], "targeted")
    assert watched(project) == ([(70, 18, 0)], [])
    assert Week.objects.get().share == 3 / 50


def test_a_week_keeps_what_went_for_its_age_also_in_an_archive_and_loses_what_was_deleted(project, in_force, tmp_path):
    pks = list(add_week(project, 3, 12).values())
    counting.keep_counts(project, pks[1:8])
    project.transcripts.filter(pk__in=pks[1:8]).delete()
    assert watched(project)[0] == [(12, 3, 0)]
    delete_transcripts(project, pks[:1], None)
    assert watched(project)[0] == [(11, 2, 0)]
    (archive := tmp_path / "care.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("calibration.transfer.archive.read_capped", lambda *given, **options: None)
        assert watched(import_archive("copy", archive, None))[0] == [(11, 2, 0)]


def test_under_a_cap_the_scored_stand_for_the_left_out_which_raise_no_alert(project, in_force):
    in_force[:] = [threshold(fingerprint="f")]
    Scoring.objects.create(project=project, judged=["f"])
    add_week(project, 1, 10, 0, "f")
    drawn, left = add_week(project, 1, 5, 1, "f", name="drawn"), add_week(project, 1, 5, fingerprint=None, name="left")
    for pks, left_out in [(drawn, False), (left, True)]:
        Arrival.objects.bulk_create(
            Arrival(project=project, transcript_id=pk, chance=0.5, left_out=left_out) for pk in pks.values()
        )
    assert watched(project) == ([(20, 1, 5)], [])
    assert Week.objects.get().share == pytest.approx(2 / 20)


def test_hits_on_a_critical_criterion_make_one_alert_and_a_level_can_be_taken_as_usual(project, in_force):
    in_force[:] = [threshold(critical=True)]
    add_week(project, 2, flagged=25)
    add_week(project, 1, flagged=25)
    assert sorted(kind for kind, _ in watched(project)[1]) == ["critical", "critical", "rise", "rise"]
    accept_level(Week.objects.earliest("start"), True, None)
    assert [kind for kind, _ in watched(project)[1]] == ["critical", "critical"]
    assert Alert.objects.count() == 4


def test_old_logs_raise_one_alert_of_hits_and_one_of_missing_scores(project, in_force):
    in_force[:] = [threshold(critical=True)]
    for ago in (1, 5, 6, 7):
        add_week(project, ago, 10, 1)
    for ago in (8, 9):
        add_week(project, ago, 2, fingerprint=None)
    expected = [("critical", "2024-02-05"), ("critical", "2024-03-04"), ("unscored", "2024-01-15")]
    assert sorted(watched(project)[1]) == sorted(watched(project)[1]) == expected
    assert Alert.objects.get(hits=3).detail == "1 conversation flagged in that week. 2 more in 2 earlier weeks."


def test_the_overview_shows_a_bad_review_with_no_judge_and_counts_no_production_as_work(
    project, in_force, lead, browser_of
):
    add_week(project, 1, 10, 0)
    watched(project)
    other, browser = unwatched(project)[0], browser_of(lead)
    Alert.objects.create(project=project, kind="over_tolerance", criterion=other, week="2024-03-04", acknowledged=NOW)
    assert f"{other} Over tolerance" in words(browser.get("/p/care/watch/"))
    overview = browser.get("/p/care/")
    assert f"{other} Over tolerance" in words(overview)
    assert not overview.context["path"].stations[-1].is_done
    assert overview.context["progress"].total == 0


def test_after_a_failed_calibration_what_goes_by_the_report_says_so(project):
    add_study(project)
    report_on(project)
    assert older_report_note(project) == ""
    project.jobs.create(kind="calibrate", state="failed")
    said = render_to_string("reports/parts/older_report.html", {"project": project})
    assert "This goes by report 1, though a calibration failed since." in said


def test_traffic_that_stops_is_missed_by_its_own_rhythm(project, in_force, clock):
    for day in range(4):
        pks = add_week(project, 0, 1, 0, name=f"day{day}-", hours=24 * day)
        project.transcripts.filter(pk__in=pks.values()).update(created=NOW + timedelta(day))
        watched(project)
    clock[0] = NOW + timedelta(6)
    assert watched(project)[1] == []
    clock[0] = NOW + timedelta(7)
    assert watched(project)[1] == [("silent", "2024-03-11")]
    Alert.objects.update(acknowledged=NOW)
    assert "No conversation has come since 2024-03-14" in for_a_board(project)


def test_a_week_that_is_high_but_short_of_a_rise_says_so(project, in_force):
    add_week(project, 2)
    add_week(project, 1, flagged=8)
    assert watched(project)[1] == []
    assert "That is high" in for_a_board(project)


def test_weeks_that_are_behind_or_no_longer_watched_never_look_well(project, in_force, clock):
    add_week(project, 1, flagged=25)
    watched(project)
    add_week(project, 0, 5, fingerprint=None, hours=1)
    project.transcripts.update(created=NOW - timedelta(hours=1))
    assert "Newer conversations have not been counted" in for_a_board(project)
    watched(project)
    assert "have not been counted" not in for_a_board(project)
    assert "The week before: 50% of conversations were flagged" in for_a_board(project)
    in_force.clear()
    bring_up_to_date(project)
    assert "Watching has stopped" in for_a_board(project)
    found = [(each["kind"], each["week"]) for each in document(project)["alerts"]]
    assert found == [("rise", "2024-03-04"), ("unscored", "2024-03-04")]


def test_production_and_its_review_leave_a_report_current_and_more_of_the_study_does_not(project, rater, second_rater):
    add_study(project)
    report = report_on(project)
    bring_up_to_date(project)
    pks = add_week(project, 1, 10)
    week = project.transcripts.filter(pk__in=list(pks.values())[:8])
    start_review(project, NOW.date(), week, [threshold()], hours=0.2)
    rate_in_the_queue([rater, second_rater], 1, lambda key: False)
    assert staleness(report) == []
    add_ratings(project, [("w1-9", 0, "ana", "advice", 3)], "targeted")
    assert "ratings were added or revised" in staleness(report)


def test_each_week_is_reviewed_once_and_an_unfinished_review_gives_way(
    project, in_force, clock, lead, rater, second_rater, browser_of
):
    Watch.objects.create(project=project, review_hours=1)
    add_week(project, 1, 30, 15)
    project.transcripts.update(created=NOW - timedelta(1))
    watched(project), watched(project)
    [first] = Draw.objects.filter(purpose="audit")
    inbox = browser_of(lead).get("/p/care/watch/flagged/")
    assert inbox.context["held"] == first.places.filter(band=0).count() > 0
    assert not Opened.objects.filter(transcript__places__draw=first).exists()
    rate_in_the_queue([rater, second_rater], 10, lambda key: int(key[3:]) < 15)
    assert ("over_tolerance", "2024-03-04") in watched(project)[1]
    assert document(project)["criteria"][0]["weeks"][0]["rate"]["estimate"] == 0.5
    assert "That is over the tolerance of 5%" in words(browser_of(lead).get("/p/care/watch/"))

    for later in (1, 2):
        add_week(project, 1 - later, 30)
        project.transcripts.update(created=NOW)
        clock[0] = NOW + timedelta(weeks=later)
        watched(project)
    paused = Draw.objects.filter(purpose="audit").order_by("pk").values_list("paused", flat=True)
    assert list(paused) == [False, True, False]


def test_the_page_leads_with_last_week_marks_a_new_chatbot_and_slices(project, in_force, lead, browser_of):
    add_week(project, 2, version="1", channel="web")
    add_week(project, 1, 30, 20, version="<2>", channel="app")
    add_week(project, 1, 20, 1, name="web", version="<2>", channel="web")
    add_week(project, 0, 3, 0, hours=1)
    watched(project)
    page = browser_of(lead).get("/p/care/watch/?by=channel")
    for said in [
        "The week of 4 March 2024",
        "21 of 50 conversations (42%), where 6% is usual",
        "Chatbot: <2>",
        "app 30 20 67% web 20 1 5% 6%",
    ]:
        assert said in words(page)
    for query in ["week=x", "week=0001-01-01", "by=0", "by=%22%27%25s%5C", "by=-1"]:
        assert browser_of(lead).get(f"/p/care/watch/?{query}").status_code == 200


@pytest.mark.parametrize("key", ["model_version", "prompt_version"])
def test_a_new_chatbot_is_marked_by_every_name_that_a_report_knows_it_by(project, in_force, lead, browser_of, key):
    add_week(project, 2, **{key: "old"})
    add_week(project, 1, **{key: "new"})
    watched(project)
    assert "Chatbot: new" in words(browser_of(lead).get("/p/care/watch/"))


def test_a_lead_works_through_the_inbox_worst_first(project, in_force, lead, browser_of, api_of):
    pks, browser = add_week(project, 1, 6), browser_of(lead)
    watched(project)
    inbox = browser.get("/p/care/watch/flagged/")
    assert [flag.transcript.key for flag in inbox.context["page"]] == ["w1-0", "w1-1", "w1-2"]
    assert Opened.objects.filter(user=lead.user).count() == 3
    form = Page(inbox).form_with("transcript")
    form.send(browser, learn="yes")
    assert [each.key for each in learning_transcripts(project, "advice")] == ["w1-0"]
    assert project.items.get().transcript.key == "w1-0"
    form.send(browser)
    assert len(browser.get("/p/care/watch/flagged/").context["page"]) == 2

    draft = browser.get(f"/p/care/watch/flagged/{pks['w1-1']}/scenario/?criterion=advice&page=2")
    assert 'flagged/?criterion=advice&amp;page=2" data-discard>Cancel' in draft.text
    assert not StoredScenarios.objects.exists()
    Page(draft).form_with("turn_1").send(browser, turn_1="Edited")
    [scenario] = StoredScenarios.objects.get().parsed.scenarios
    assert (scenario.turns, scenario.rules) == (["Edited", "Question 2 of w1-1"], ["advice"])

    rater = Rater.objects.create(project=project, name="ana")
    Flag.objects.create(project=project, transcript_id=pks["w1-5"], rater=rater, note="Look")
    api, address = api_of(lead), "/api/v1/projects/care"
    assert [row["done"] for row in api.get(f"{address}/flags?week=2024-03-04").json()["results"]].count(True) == 1
    assert api.get(f"{address}/flags?week=x").status_code == 400
    assert api.get(f"{address}/rater-flags").json()["results"][0]["conversation_id"] == "w1-5"
    assert api.get(f"{address}/weeks").json() == document(project)
