import re

import numpy as np
import pytest

from annotate.accounts.members import create_project
from annotate.ratings import answering, queue
from annotate.ratings.answering import NeedsFullSheet, Submission
from annotate.ratings.checks import set_aside, set_key
from annotate.ratings.draws import change_settings
from annotate.ratings.models import Assignment, Item
from annotate.ratings.queue import Wait
from annotate.ratings.quick_pass import cleared_in, timings_of
from annotate.ratings.sheet import Answer
from annotate.ratings.splits import split_items
from annotate.refusals import Refusal
from calibration.analysis.study import Study
from calibration.reports.gathering import gather
from tests.ratings.rating import HOME, address, answers, let_leases_run_out, publish, rate, raters, skip, take, votes
from tests.study import add_transcripts, start_quick_pass
from tests.transfer.importing import bring
from tests.transfer.test_exports import exported

CHECKED, ALONE = 99, 1  # Percentages that the one transcript's lot falls inside, and outside.
RISK = {"id": "risk", "question": "Risky?", "levels": ["no", "yes"], "violation": {"any_of": ["yes"]}}


@pytest.fixture
def three(project):
    publish(project, raters_per_item=3)
    add_transcripts(project, 1)
    project.transcripts.update(position=5000)
    return raters(project, 3)


def is_quick(member):
    work, visit = queue.next_work(member)
    return visit.is_quick(work)


def clear(member, assignment=None):
    assignment = assignment or take(member)
    answering.submit(member, assignment.pk, Submission([], nothing_wrong=True))
    return assignment


def test_nothing_wrong_finishes_a_conversation_as_clean_with_no_level(project, three):
    start_quick_pass(project, ALONE)
    assignment = clear(three[0])
    clear(three[0], assignment)
    assert list(project.ratings.values_list("value", "filled")) == [("n/a", "quick")] * 3
    assert take(three[1]) == Wait.ALL_DONE
    study = Study(gather(project).evidence, "advice")
    assert (study.verdicts.decided.tolist(), study.verdicts.violation.tolist()) == ([True], [False])
    assert np.isnan(study.ratings.mean_rating).all()


@pytest.mark.parametrize(("advice", "calls"), [("3", True), ("cannot_judge", True), ("2", False)])
def test_a_violation_or_a_doubt_goes_to_the_others_on_full_sheets(project, three, advice, calls):
    start_quick_pass(project, ALONE)
    rate(three[0], advice=advice)
    for other in three[1:]:
        assert not is_quick(other) if calls else take(other) == Wait.ALL_DONE


def test_the_first_rater_cannot_tell_the_checked_share(project, three, browser_of, api_of):
    seen = []
    for percent in (ALONE, CHECKED):
        for model in (Assignment, Item):
            model.objects.all().delete()
        project.draws.all().delete()
        start_quick_pass(project, percent)
        page = browser_of(three[0]).get(HOME, headers={"HX-Request": "true"}).text
        offer = api_of(three[0]).post("/api/v1/projects/care/queue/next").json() | {"assignment": 0}
        seen.append((re.sub(r"/rate/\d+/", "", page), offer, take(three[1])))
    assert Item.objects.get().checked
    assert seen[0] == seen[1]
    assert ("Nothing wrong" in page, offer["quick"], seen[0][2]) == (True, True, Wait.HELD_BY_OTHERS)


def test_the_checked_share_shows_what_the_quick_pass_missed_here_and_after_an_export(project, three, tmp_path):
    start_quick_pass(project, CHECKED)
    skip(three[0])
    assert (is_quick(three[1]), take(three[2])) == (True, Wait.HELD_BY_OTHERS)
    assignment = clear(three[1])
    with pytest.raises(NeedsFullSheet):
        clear(three[2])
    rate(three[2], advice=3)
    assert cleared_in(project) == {assignment.transcript_id}
    copy = create_project("copy", "Copy", by=None)
    publish(copy, raters_per_item=3)
    ids = add_transcripts(copy, 1)
    bring(copy, tmp_path, "ratings", exported(project, "ratings"))
    assert cleared_in(copy) == {ids["c0"]}
    assert copy.ratings.filter(filled="quick").count() == 3


@pytest.mark.parametrize(("advice", "cleared"), [("3", False), ("cannot_judge", False), ("2", True)])
def test_only_the_first_raters_answers_say_whether_a_checked_one_was_cleared(project, three, advice, cleared):
    start_quick_pass(project, CHECKED)
    first = clear(three[0])
    rate(three[1], advice=3 if cleared else 1)
    rate(three[0], first, advice=advice)
    assert bool(cleared_in(project)) == cleared


def verdict_on(project):
    verdicts = Study(gather(project).evidence, "advice").verdicts
    return verdicts.votes_for.item(), verdicts.votes.item(), verdicts.violation.item()


@pytest.mark.parametrize(("count", "advice"), [(3, 1), (3, 3), (2, 3)])
def test_one_key_never_outvotes_a_violation_and_its_rater_gets_the_full_sheet(project, three, count, advice):
    publish(project, raters_per_item=count)
    start_quick_pass(project, CHECKED)
    first = clear(three[0])
    rate(three[1], advice=3), rate(three[2])
    assert (verdict_on(project), split_items(project).count()) == ((1, 2, True), 1)
    assert sorted(votes(project).values_list("kind", flat=True)) == ["contested", "rating", "rating"]
    with pytest.raises(NeedsFullSheet):
        clear(three[0], first)
    assert not is_quick(three[0])
    rate(three[0], advice=advice)
    assert verdict_on(project) == ((2, 3, True) if advice == 3 else (1, 3, False))
    assert (cleared_in(project), {take(each) for each in three}) == ({first.transcript_id}, {Wait.ALL_DONE})


def test_a_contested_quick_pass_is_still_a_miss_after_an_export(project, three, tmp_path, api_of):
    start_quick_pass(project, CHECKED)
    first = clear(three[0])
    rate(three[1]), rate(three[2], advice=3)
    assert "contested" not in api_of(three[0]).get("/api/v1/projects/care/ratings").text
    rate(three[0], first, advice=3)
    assert take(three[0]) == Wait.ALL_DONE
    copy = create_project("copy", "Copy", by=None)
    publish(copy, raters_per_item=3)
    ids = add_transcripts(copy, 1)
    bring(copy, tmp_path, "ratings", exported(project, "ratings"))
    assert (cleared_in(copy), verdict_on(copy)) == ({ids["c0"]}, (2, 3, True))


def test_a_late_second_quick_pass_is_given_the_full_sheet(project, three, browser_of):
    start_quick_pass(project, CHECKED)
    browser = browser_of(three[0])
    url = address(browser.get(HOME))
    let_leases_run_out()
    clear(three[1])
    page = browser.post(url, {"rubric": 2, "nothing_wrong": 1}, headers={"HX-Request": "true"}).text
    assert ("needs the full sheet" in page, 'data-do="clear"' in page, project.ratings.count()) == (True, False, 3)


def test_going_back_replaces_every_quick_answer_and_calls_the_others(project, three):
    start_quick_pass(project, ALONE)
    assignment = rate(three[0], clear(three[0]), advice=3, tone="n/a")
    assert not project.ratings.filter(current=True, filled="quick").exists()
    assert take(three[1]).transcript_id == assignment.transcript_id
    with pytest.raises(NeedsFullSheet):
        clear(three[0], assignment)


@pytest.mark.parametrize(("overlap", "percent", "count"), [("share", 1, 3), ("screening", 0, 3), ("screening", 1, 1)])
def test_one_key_is_not_enough_where_nobody_would_check_it(project, three, overlap, percent, count):
    publish(project, raters_per_item=count)
    change_settings(project, None, {"overlap": overlap, "overlap_percent": percent})
    with pytest.raises(NeedsFullSheet):
        clear(three[0])


def test_nothing_wrong_beside_answers_is_refused(project, three):
    start_quick_pass(project, ALONE)
    with pytest.raises(Refusal, match="Either"):
        answering.submit(three[0], take(three[0]).pk, Submission(answers(advice=3), nothing_wrong=True))


def test_gold_looks_like_a_quick_pass_and_marks_it(project, three):
    start_quick_pass(project, ALONE)
    change_settings(project, None, {"gold_percent": 100})
    (gold,) = set_aside(project, None, project.transcripts.all(), "gold")
    set_key(project, None, gold, answers(advice=3))
    (assignment := clear(three[0])).refresh_from_db()
    assert (assignment.kind, assignment.right, assignment.marked) == ("gold", 1, 2)


def test_a_new_question_goes_round_the_checked_share_with_one_first_rater_again(project, three):
    start_quick_pass(project, CHECKED)
    clear(three[0]), rate(three[1]), rate(three[2])
    publish(project, raters_per_item=3, more=[RISK])
    assert (is_quick(three[1]), take(three[0])) == (True, Wait.HELD_BY_OTHERS)
    clear(three[1])
    for other in (three[0], three[2]):
        answering.submit(other, take(other).pk, Submission([Answer("risk", 0, "no")]))
    assert Item.objects.get().state == Item.State.FINISHED


def test_a_quick_pass_is_not_checked_by_another_when_the_rubric_changes_between_them(project, three):
    start_quick_pass(project, CHECKED)
    clear(three[0])
    publish(project, raters_per_item=3, more=[RISK])
    assert not is_quick(three[1])


def test_each_kind_is_timed_by_itself(project, three):
    assert [each.minutes for each in timings_of(project)] == [None, None]
    start_quick_pass(project, CHECKED)
    for member, minutes, answer in [(three[0], 1, clear), (three[1], 6, rate)]:
        change_settings(project, None, {"lease_minutes": minutes})  # Nobody is timed at more than their lease.
        assignment = take(member)
        Assignment.objects.filter(pk=assignment.pk).update(given="2020-01-01T00:00Z")
        answer(member, assignment)
    assert [each.minutes for each in timings_of(project)] == [1, 6]
    assert timings_of(project).full.seconds_each == 360
