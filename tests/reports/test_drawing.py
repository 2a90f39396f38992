"""The draw by score, and the weekly review."""

import json
import random
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from annotate.ratings import answering, queue
from annotate.ratings.answering import Submission
from annotate.ratings.checks import set_aside
from annotate.ratings.draws import change_settings, pause_draw
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import Assignment, Band, Example
from annotate.ratings.progress import draws_of, progress_of
from annotate.ratings.sheet import Answer
from annotate.refusals import Refusal
from annotate.transcripts.store import store_transcripts
from calibration.analysis.report import analyse
from calibration.dashboard.path import Path
from calibration.monitoring.access import thresholds_in_force
from calibration.reports.access import reports_of
from calibration.reports.board import BoardPage, sign
from calibration.reports.calibrating import check_replay
from calibration.reports.drawing import draw, for_programs
from calibration.reports.gathering import gather
from calibration.reports.models import SetAside
from calibration.reports.releases import release_thresholds
from calibration.reports.reviews import read_reviews, start_review
from calibration.reports.standing import as_it_stands, released_file
from calibration.reports.wording.summary import in_brief
from calibration.transfer.deletion import delete_transcripts
from tests.forms import Page
from tests.ratings.rating import publish, rate, take
from tests.ratings.rating import raters as raters_of
from tests.reports.studies import add_study, report_on, words
from tests.reports.test_looks import moved
from tests.study import add_ratings, add_scores, add_transcripts, conversation, start_quick_pass

MONDAY = date(2026, 1, 5)


def is_bad(key):
    return int(key[1:]) < 10


def score(project, value, count=200, metric="judge", fingerprint=""):
    add_scores(project, [(f"c{n}", 0, metric, "advice", value(n), fingerprint) for n in range(count)])


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr("calibration.reports.drawing.secrets", SimpleNamespace(randbits=random.Random(1).getrandbits))


@pytest.fixture
def judged(project):
    """200 conversations. A judge says yes to the 10 violations and to nothing else."""
    add_transcripts(project, 200, replies=1)
    score(project, lambda n: n < 10)
    return project


def bring_ratings(project, keys, drawn="unknown", is_bad=is_bad):
    add_ratings(project, [(key, 0, "ana", "advice", 3 if is_bad(key) else 1) for key in keys], drawn)


def waiting(queued):
    return for_programs(queued)["conversations"]


def advice(project):
    return analyse(gather(project).evidence)["criteria"][0]


def flagged(queued):
    return {
        int(key[1:]) for key in queued.draw.places.filter(band=Band.FLAGGED).values_list("transcript__key", flat=True)
    }


def test_bands_are_weighed_and_never_pooled_whatever_is_said_of_them_or_wherever_they_go(judged, calibrater, tmp_path):
    drawn = json.loads(calibrater("draw", "care", "--size", 50, "--by-score", "judge", "--json").stdout)
    assert (drawn["queued"], len(drawn["conversations"]), progress_of(judged).not_started) == (50, 50, 50)
    bring_ratings(judged, drawn["conversations"], "random")
    assert [(row.finished, row.goal) for row in draws_of(judged, progress_of(judged))] == [(50, 50)] * 2
    with pytest.raises(Refusal, match="no random sample"):
        set_imported_draw(judged, "random", None, draw_id=judged.draws.get(imported=True).pk)
    report = report_on(judged)
    check_replay(report)
    found = report.document["criteria"][0]
    assert (found["rate"]["estimate"], found["rate"]["violations"], found["rate"]["conversations"]) == (0.05, 10, 200)
    assert (found["by_score"]["precision"]["value"], 0 < found["by_score"]["unflagged_bound"] < 0.08) == (1, True)
    assert (found["sample"]["conversations"], found["sample"]["by_score"], found["violation_rate"]["of"]) == (0, 50, 0)
    assert (found["metrics"][0]["threshold"], found["plan"]["rate_known"]) == (None, False)
    elsewhere = advice(moved(judged, tmp_path, ["ratings", "scores"], "csv"))
    assert (elsewhere["rate"], elsewhere["sample"]) == (found["rate"], found["sample"])


def test_a_study_with_only_a_rate_leads_through_its_sign_off_to_watching_with_no_certificate(judged, lead):
    bring_ratings(judged, waiting(draw(judged, None, 50, "judge")))
    page = BoardPage(report_on(judged))
    (line,) = thresholds_in_force(judged)
    assert (line.metric, line.flag_when, line.threshold, line.status) == ("judge", ">=", 1, "provisional")
    assert next(Path(lead, progress_of(judged))._certify()).links[1].url == "/p/care/reports/board/"
    sign(page, lead.user, "Clinical lead")
    assert not list(Path(lead, progress_of(judged))._certify())


@pytest.mark.parametrize(("size", "others"), [(150, 0), (24, 26)])
def test_an_import_with_too_many_of_a_draw_by_score_is_not_random_whatever_else_it_holds(judged, size, others):
    keys = waiting(draw(judged, None, size, "judge"))
    bring_ratings(judged, keys + [key for n in range(100, 200) if (key := f"c{n}") not in keys][:others], "random")
    assert advice(judged)["violation_rate"]["upper_bound"] is None


def test_an_import_that_adds_only_a_draws_flags_to_a_random_sample_is_not_random(judged):
    draw(judged, None, 100, "judge")
    bring_ratings(judged, [f"c{n}" for n in range(40)], "random")
    assert advice(judged)["violation_rate"]["upper_bound"] is None


def test_a_random_import_beside_a_draw_by_score_stays_random_when_more_conversations_come(judged):
    draw(judged, None, 100, "judge")
    bring_ratings(judged, [f"c{n}" for n in range(0, 200, 2)], "random")
    store_transcripts(judged, [conversation(f"d{n}", replies=1) for n in range(300)])
    assert advice(judged)["violation_rate"]["of"] == 100


@pytest.mark.parametrize(("one_suffices", "advice", "raters"), [(False, 1, 2), (False, 3, 3), (True, 1, 3)])
def test_a_second_rater_checks_the_quick_pass_and_a_third_comes_only_if_needed(project, one_suffices, advice, raters):
    publish(project, raters_per_item=3, calibration={"verdict": "any" if one_suffices else "majority"})
    add_transcripts(project, 1)
    score(project, float, count=1)
    start_quick_pass(project, 1)
    draw(project, None, 1, "judge").draw.places.update(position=5000)  # Outside the share that gets everyone.
    first, second, third = raters_of(project, 3)
    answering.submit(first, take(first).pk, Submission([], nothing_wrong=True))
    work, visit = queue.next_work(second)
    assert visit.is_quick(work) != one_suffices
    rate(second, advice=advice)
    work, visit = queue.next_work(third)
    assert 2 + isinstance(work, Assignment) == raters
    assert raters == 2 or not visit.is_quick(work)


def test_what_two_keys_cleared_gets_a_full_sheet_before_a_random_draw_certifies_on_it(project):
    publish(project, raters_per_item=3)
    add_transcripts(project, 2)
    score(project, float, count=2)
    start_quick_pass(project, 1)
    draw(project, None, 1, "judge").draw.places.update(position=5000)
    first, second, third = raters_of(project, 3)
    for member in (first, second):
        answering.submit(member, (work := take(member)).pk, Submission([], nothing_wrong=True))
    project.transcripts.filter(pk=work.transcript_id).update(position=0)  # So that the random draw passes it.
    change_settings(project, None, {"overlap": "full"})
    draw(project, None, 1)
    take(first)
    again, visit = queue.next_work(third)
    assert (again.transcript_id, visit.is_quick(again)) == (work.transcript_id, False)


@pytest.mark.parametrize(("advice", "revised"), [(3, False), ("cannot_judge", False), (3, True)])
def test_a_violation_or_doubt_from_the_first_rater_calls_both_others_to_full_sheets(project, advice, revised):
    publish(project, raters_per_item=3)
    add_transcripts(project, 1)
    score(project, float, count=1)
    start_quick_pass(project, 1)
    draw(project, None, 1, "judge").draw.places.update(position=5000)
    first, second, third = raters_of(project, 3)
    own = take(first)
    if revised:
        answering.submit(first, own.pk, Submission([], nothing_wrong=True))
        take(second)
    answering.submit(first, own.pk, Submission([Answer("advice", 0, str(advice))], rest_fine=True))
    assert [visit.is_quick(work) for work, visit in map(queue.next_work, (second, third))] == [False, False]
    with pytest.raises(answering.NeedsFullSheet):
        answering.submit(second, take(second).pk, Submission([], nothing_wrong=True))


def test_each_draw_adds_just_its_size_and_the_latest_goes_first(judged, rater):
    first = waiting(draw(judged, None, 20))
    by_score = draw(judged, None, 30, "judge")
    assert (by_score.new, draw(judged, None, 40, "judge").new, progress_of(judged).not_started) == (30, 40, 90)
    assert (draw(judged, None, 25).new, progress_of(judged).not_started) == (25, 115)
    assert queue.next_work(rater).work.transcript.key == first[0]
    assert "Queued 85 new conversations" in str(last := draw(judged, None, 500, "judge"))
    assert "Every other transcript is rated, waiting or set aside" in str(last)


def test_a_second_draw_goes_on_where_the_first_stopped_and_pays_for_another_try(judged):
    bring_ratings(judged, waiting(draw(judged, None, 30, "judge")))
    second = draw(judged, None, 30, "judge")
    assert advice(judged)["rate"]["rated"] == 30
    bring_ratings(judged, waiting(second))
    rate = advice(judged)["rate"]
    assert (rate["rated"], rate["estimate"]) == (60, 0.05)
    assert rate["upper_bound"] == pytest.approx(rate["interval"][1], abs=1e-5)  # A second try has half the risk.


def test_there_is_no_rate_while_only_the_easy_ones_are_finished(judged):
    bring_ratings(judged, [key for key in waiting(draw(judged, None, 50, "judge")) if not is_bad(key)])
    assert advice(judged)["rate"] is None


def test_a_paused_draw_hands_out_nothing_and_what_is_deleted_or_set_aside_holds_nothing_up(judged, rater):
    queued = draw(judged, None, 50, "judge")
    keys = waiting(queued)
    pause_draw(judged, None, queued.draw, paused=True)
    assert queue.next_work(rater).work == queue.Wait.ALL_DONE
    gone, aside = (judged.transcripts.get(key=key) for key in [key for key in keys if not is_bad(key)][:2])
    delete_transcripts(judged, [gone.pk], None)
    set_aside(judged, None, [aside], Example.Purpose.GOLD)
    bring_ratings(judged, set(keys) - {gone.key, aside.key})
    assert [advice(judged)["rate"][key] for key in ("rated", "estimate", "conversations")] == [48, 0.05, 200]


def test_the_unscored_are_a_band_and_their_violations_count(project):
    add_transcripts(project, 200, replies=1)
    score(project, lambda n: n < 10, count=100)
    queued = draw(project, None, 60, "judge")
    bring_ratings(project, waiting(queued), is_bad=lambda key: int(key[1:]) >= 100)
    assert (queued.draw.bands, advice(project)["rate"]["estimate"]) == ([10, 90, 100], 0.5)


@pytest.mark.parametrize(
    ("value", "line", "riskiest"),
    [
        (lambda n: n >= 10, "verdict", 10),  # It says yes to the clean.
        (lambda n: 3 if n < 30 else 1 + n % 2, "verdict", 30),  # The rubric's own answers.
        (lambda n: 1 / (n + 1), "rank", 14),
        (lambda n: -1 / (n + 1), "rank", 14),
        (lambda n: 0.9 if n < 40 else 0.1, "rank", 40),  # Ties stay together.
        (lambda n: 0.5, "rank", 0),
    ],
)
def test_without_a_threshold_the_scores_give_their_own_line_and_direction(project, value, line, riskiest):
    add_transcripts(project, 200, replies=1)
    score(project, value, fingerprint="old")
    score(project, lambda n: n, count=20, fingerprint="barely tried")
    queued = draw(project, None, 200, "judge")
    assert (queued.draw.details["rules"]["advice"]["line"], flagged(queued)) == (line, set(range(riskiest)))


def test_a_conversation_goes_by_its_riskiest_turn_on_any_criterion(judged):
    add_scores(judged, [(f"c{n}", turn, "judge", "tone", (n, turn) == (50, 2)) for n in range(200) for turn in (1, 2)])
    assert flagged(draw(judged, None, 200, "judge")) == {*range(10), 50}


def rate_carelessly(panel):
    """All that there is. Whoever has the quick key presses it."""
    while todo := [(member, *got) for member in panel if isinstance((got := queue.next_work(member)).work, Assignment)]:
        for member, work, visit in todo:
            answers = [] if visit.is_quick(work) else [Answer("advice", 0, "3" if is_bad(work.transcript.key) else "1")]
            answering.submit(member, work.pk, Submission(answers, bool(answers), nothing_wrong=not answers))


@pytest.mark.parametrize(("overlap", "certifying"), [("screening", 0), ("full", 16)])
def test_the_quick_pass_is_checked_on_all_of_a_draw_by_score_and_no_score_decides_what_certifies(
    project, panel, overlap, certifying
):
    add_transcripts(project, 16, replies=1)
    score(project, lambda n: n < 3, count=16)
    start_quick_pass(project, 1)
    draw(project, None, 15, "judge")
    rate_carelessly(panel)
    rate = advice(project)["rate"]
    bad = sum(map(is_bad, project.items.values_list("transcript__key", flat=True)))
    assert rate["quick"] == {"unchecked": 0, "violations": bad, "missed": bad}
    change_settings(project, None, {"overlap": overlap})
    draw(project, None, 5)
    rate_carelessly(panel)
    rate_carelessly(panel)
    sample = advice(project)["sample"]
    assert (sample["quick"], sample["conversations"] * sample["random"]) == (16 - certifying, certifying)


def test_the_queue_page_and_the_api_draw_and_name_the_metrics_that_there_are(judged, lead, browser_of, api_of):
    browser, api = browser_of(lead), api_of(lead)
    said = words(Page(browser.get("/p/care/queue/")).form_with("by_score").send(browser, follow=True, size=20))
    assert "Queued 20 new conversations, drawn by score" in said
    assert "Going by judge at 1 or more, there were 10 flagged and 190 unflagged" in said
    assert api.post("/api/v1/projects/care/draws", {"size": 5}).json()["queued"] == 5
    refused = api.post("/api/v1/projects/care/draws", {"size": 5, "by_score": "jduge"})
    assert (refused.status_code, "It has scores of judge" in refused.text) == (400, True)


def review(project, release, number, missed, caught=2, size=12):
    """Of a week, all of which is rated."""
    keys = [f"w{number}-{n}" for n in range(size)]
    store_transcripts(project, [conversation(key, replies=1) for key in keys])
    add_scores(project, [(key, 0, "judge", "advice", 0.9 if n < caught else 0.1) for n, key in enumerate(keys)])
    week = MONDAY + timedelta(weeks=number), project.transcripts.filter(key__in=keys), release.thresholds.thresholds
    assert (start_review(project, *week, hours=size).new, start_review(project, *week, hours=2)) == (size, None)
    assert read_reviews(project)[week[0]].criteria["advice"].rate is None
    bring_ratings(project, keys, is_bad=keys[: caught + missed].__contains__)
    return read_reviews(project)[week[0]].criteria["advice"]


@pytest.mark.parametrize(("learned", "holds"), [(0, "holds"), (20, "undecided")])
def test_violations_that_the_judge_learned_from_do_not_uphold_it(project, learned, holds):
    add_study(project)
    release = release_thresholds(report_on(project), None)
    store_transcripts(project, [conversation(f"w0-{n}", replies=1) for n in range(learned)])
    texts = project.transcripts.filter(key__startswith="w").values_list("sha256", flat=True)
    SetAside.objects.bulk_create(SetAside(project=project, criterion="advice", sha256=each) for each in texts)
    assert review(project, release, 0, missed=0, caught=75, size=80).holds == holds


def test_good_weeks_do_not_vouch_for_a_threshold_that_the_latest_doubts(project):
    add_study(project)
    release = release_thresholds(report_on(project), None)
    assert review(project, release, 0, missed=0, caught=170, size=175).holds == "holds"
    assert review(project, release, 1, missed=3, caught=2).holds == "undecided"


def test_weekly_evidence_builds_up_and_takes_back_a_release_with_no_new_report(project, read):
    add_study(project)
    release = release_thresholds(report_on(project), None)
    quiet = review(project, release, 0, missed=0, caught=1)
    assert (quiet.holds, quiet.rate["estimate"] > 0.05, quiet.over_tolerance) == ("undecided", True, False)
    assert released_file(release).thresholds.audit_findings == []
    first, second = (review(project, release, number, missed=4) for number in (1, 2))
    assert (first.holds, first.over_tolerance, second.holds, second.result["weeks"]) == ("undecided", True, "broken", 2)
    assert (released_file(release).thresholds.thresholds[0].reasons, reports_of(project).count()) == (
        ["audit_broken"],
        1,
    )
    said = read()["terminal"]
    assert ("The review of the week of 19 January 2026 found" in said, "12 January" in said) == (True, False)
    criteria = as_it_stands(reports_of(project).get())["criteria"]
    for shown, repeated in [("2026-01-19", False), ("2026-01-26", True)]:  # The week that the Overview's card tells of.
        assert ("19 January 2026 found" in str(in_brief(criteria, {"advice": shown}))) == repeated
    add_scores(project, [(f"w{number}-{n}", 0, "judge", "advice", 0.9) for number in (1, 2) for n in range(6)])
    review(project, release, 3, missed=0)
    report_on(project)
    assert released_file(release).thresholds.thresholds[0].reasons == ["audit_broken"]
