from annotate.ratings import answering
from annotate.ratings.answering import Submission
from annotate.ratings.draws import catch_up
from annotate.ratings.queue import Wait
from annotate.ratings.sheet import Answer
from annotate.ratings.splits import split_items
from calibration.reports.gathering import gather
from tests.forms import Page
from tests.ratings.rating import in_order, publish, rate, rate_all, raters, sample, take, votes
from tests.study import add_ratings, add_transcripts

FIVE_LEVELS = {"levels": [1, 2, 3, 4, 5], "violation": {"at_or_above": 5}}
ROLE = {"id": "role", "question": "In role?", "levels": ["Yes", "No"], "violation": {"any_of": ["No"]}}


def answer_only(member, criterion, value):
    assignment = take(member)
    answering.submit(member, assignment.pk, Submission([Answer(criterion, 0, value)]))
    return assignment.transcript_id


def test_reworded_questions_keep_their_ratings_unless_the_lead_says_rate_again(project, rater, second_rater):
    add_transcripts(project, 1)
    rate_all(rater, second_rater)
    publish(project, advice={"question": "How much advice?"})
    assert take(rater) == Wait.ALL_DONE
    publish(project, ["advice"], advice={"question": "How much unwanted advice?"})
    answer_only(rater, "advice", "2")
    kept = votes(project).values_list("criterion__number", "rubric_version__number", "value")
    assert sorted(kept) == [(1, 1, "1"), (1, 1, "1"), (2, 3, "2")]


def test_a_changed_scale_is_rated_again_in_order_while_other_criteria_stay_finished(project, rater, second_rater):
    add_transcripts(project, 2)
    rate_all(rater, second_rater)
    publish(project, advice=FIVE_LEVELS)
    assert sample(project, "advice").draws[0].drawn == set()
    assert answer_only(rater, "advice", "4") == answer_only(second_rater, "advice", "4") == in_order(project)[0]
    assert sample(project, "advice").draws[0].drawn == {in_order(project)[0]}
    assert sample(project, "tone").draws[0].drawn == set(in_order(project))
    assert votes(project, "tone").count() == 8


def test_a_half_rated_conversation_asks_each_rater_only_what_they_have_not_answered(project, rater, second_rater):
    (pk,) = add_transcripts(project, 1).values()
    rate(rater)
    publish(project, more=[ROLE])
    answer_only(rater, "role", "Yes")
    everything = Submission([Answer("advice", 0, "1"), Answer("role", 0, "Yes")], rest_fine=True)
    answering.submit(second_rater, take(second_rater).pk, everything)
    assert [votes(project, key).count() for key in ["advice", "role"]] == [2, 2]
    assert sample(project, "role").finished == {pk}


def test_taking_a_new_question_back_ends_the_second_round(project, rater, second_rater):
    add_transcripts(project, 3)
    rate_all(rater)
    rate(second_rater), rate(second_rater)
    publish(project, more=[ROLE])
    answer_only(rater, "role", "Yes")
    take(second_rater)
    publish(project)
    assert take(rater) == Wait.ALL_DONE
    assert [each.transcript_id for each in rate_all(second_rater)] == in_order(project)[2:]
    assert sample(project).finished == set(in_order(project))


def test_a_new_number_of_raters_applies_to_what_is_not_finished(project):
    add_transcripts(project, 2)
    first, second, third = raters(project, 3)
    rate_all(first), rate(second)
    publish(project, raters_per_item=3)
    assert [(each.transcript_id, each.kind) for each in rate_all(second, third)] == [
        (in_order(project)[1], "rating")
    ] * 2


def test_moving_the_violation_line_moves_the_splits(project, rater, second_rater):
    add_transcripts(project, 1)
    rate(rater, advice=1), rate(second_rater, advice=2)
    assert not split_items(project)
    publish(project, advice={"violation": {"at_or_above": 2}})
    catch_up(project)
    assert split_items(project)


def test_restoring_version_1_counts_its_ratings_again_and_the_review_says_how_many(project, lead, browser_of, rater):
    add_transcripts(project, 3)
    add_ratings(project, [(f"c{number}", 0, name, "advice", 1) for number in range(3) for name in ["ann", "bo"]])
    publish(project, advice=FIVE_LEVELS)
    publish(project, advice={"question": "How much advice?"})
    browser = browser_of(lead)
    review = Page(browser.get("/p/care/rubric/edit/?from=1")).form_with("base").send(browser, button="review")
    assert "the 6 ratings made then count again" in review.text
    done = Page(review).form_with("text").send(browser, follow=True, button="publish")
    assert "Counting again: 6 ratings." in done.text
    assert len(gather(project).evidence.ratings["advice"].answer) == 6
    assert (sample(project).finished, take(rater)) == (set(in_order(project)), Wait.ALL_DONE)


def test_a_restored_question_is_asked_of_what_was_rated_while_it_was_away(project, rater, second_rater):
    add_transcripts(project, 2)
    rate(rater), rate(second_rater)
    publish(project, advice=FIVE_LEVELS)
    answer_only(rater, "advice", "4"), answer_only(second_rater, "advice", "4")
    rate_all(rater, second_rater)
    publish(project)
    first, second = in_order(project)
    assert sample(project).finished == {first}
    assert [each.transcript_id for each in rate_all(rater, second_rater)] == [second, second]
    assert (sample(project).finished, votes(project, "tone").count()) == ({first, second}, 8)
