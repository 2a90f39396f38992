from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from annotate.ratings import answering
from annotate.ratings.answering import record_opened
from annotate.ratings.drafts import Sender, save_draft
from annotate.ratings.draws import ask_another_rating, catch_up, change_settings, close_waiting
from annotate.ratings.imported import imported_rater
from annotate.ratings.models import Assignment, Rater
from annotate.ratings.progress import progress_of
from annotate.ratings.queue import Wait, avoid_topics, rater_of
from annotate.ratings.splits import split_items, splits_in
from annotate.refusals import Conflict
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from tests.ratings.rating import (
    in_order,
    let_leases_run_out,
    publish,
    rate,
    rate_all,
    raters,
    sample,
    skip,
    take,
    together,
    votes,
)
from tests.study import add_transcripts, conversation


def test_with_nothing_set_up_every_conversation_gets_its_raters_in_one_fixed_order(project):
    add_transcripts(project, 4)
    first, second, third = raters(project, 3)
    assert [each.transcript_id for each in rate_all(first)] == in_order(project)
    assert [each.transcript_id for each in rate_all(second)] == in_order(project)
    assert take(third) == Wait.ALL_DONE
    assert sample(project).draws[0].drawn == set(in_order(project))


def test_a_rater_keeps_one_conversation_until_they_answer(project, rater):
    add_transcripts(project, 3)
    assert take(rater) == take(rater)


def test_started_conversations_are_finished_first(project, rater, second_rater):
    add_transcripts(project, 5)
    started = [rate(rater).transcript_id for _ in range(2)]
    assert [rate(second_rater).transcript_id for _ in range(2)] == started


def test_an_empty_project_says_what_it_lacks(rater, outsider):
    assert (take(rater), take(outsider)) == (Wait.NO_TRANSCRIPTS, Wait.NO_RUBRIC)


@pytest.mark.django_db(transaction=True)
def test_twenty_raters_asking_at_once_for_an_item_that_needs_two_give_it_to_exactly_two(project):
    add_transcripts(project, 1)
    offers = together(raters(project, 20), take)
    assert sum(isinstance(offer, Assignment) for offer in offers) == 2
    assert offers.count(Wait.HELD_BY_OTHERS) == 18


@pytest.mark.django_db(transaction=True)
def test_twenty_raters_working_at_once_rate_every_conversation_exactly_twice(project):
    ids = add_transcripts(project, 20)
    together(raters(project, 20), rate_all)
    assert Counter(votes(project).values_list("transcript", "kind")) == {(pk, "rating"): 2 for pk in ids.values()}


def test_a_skip_frees_the_place_stores_no_rating_and_is_not_offered_again(project):
    add_transcripts(project, 1)
    first, second, third = raters(project, 3)
    take(second)
    skipped = skip(first)
    assert take(third).transcript_id == skipped.transcript_id
    assert take(first) == Wait.ALL_DONE
    assert not project.ratings.exists()
    with pytest.raises(Conflict, match="You skipped"):
        rate(first, skipped)


def test_a_rated_conversation_cannot_be_skipped(project, rater):
    add_transcripts(project, 1)
    with pytest.raises(Conflict, match="revise"):
        answering.skip(rater, rate(rater).pk)


@pytest.mark.parametrize("skipper", [0, 1, 2])
def test_one_skip_among_three_raters_closes_an_item_that_needs_three_as_short(project, lead, skipper):
    publish(project, raters_per_item=3)
    (pk,) = add_transcripts(project, 1).values()
    for number, member in enumerate(raters(project, 3)):
        assert not sample(project).short
        (skip if number == skipper else rate)(member)
    assert sample(project).short == sample(project).draws[0].drawn == {pk}
    assert progress_of(project).short == 1


def test_a_rater_who_leaves_no_longer_holds_up_a_skipped_item(project, rater, second_rater):
    (pk,) = add_transcripts(project, 1).values()
    skip(rater)
    catch_up(project)
    assert not sample(project).short
    project.memberships.filter(pk=second_rater.pk).update(active=False)
    catch_up(project)
    assert sample(project).short == {pk}


def test_a_lead_can_close_what_waits_for_absent_raters_and_a_late_rating_still_counts(project, rater, second_rater):
    (pk,) = add_transcripts(project, 1).values()
    rate(rater)
    assert close_waiting(project, None) == 1
    assert sample(project).short == {pk}
    assert rate(second_rater).kind == "rating"
    assert (sample(project).short, sample(project).finished) == (set(), {pk})


def test_while_others_hold_the_last_item_a_rater_is_told_so(project):
    add_transcripts(project, 1)
    first, second, third = raters(project, 3)
    held = take(first), take(second)
    assert take(third) == Wait.HELD_BY_OTHERS
    rate(first, held[0]), rate(second, held[1])
    assert take(third) == Wait.ALL_DONE


def test_an_expired_lease_frees_its_place_and_late_answers_are_kept_as_extra(project):
    add_transcripts(project, 1)
    slow, second, third = raters(project, 3)
    held = take(slow)
    let_leases_run_out()
    rate(second), rate(third)
    rate(slow, held)
    assert sorted(votes(project).values_list("kind", flat=True)) == ["extra", "rating", "rating"]


def test_a_rater_whose_lease_ran_out_gets_the_conversation_back_only_if_it_is_free_or_drafted(project):
    publish(project, raters_per_item=1)
    add_transcripts(project, 6)
    drafting, idle, quick = raters(project, 3)
    drafted, abandoned = take(drafting), take(idle)
    save_draft(drafting, drafted.pk, {"a1-0": "2"}, Sender())
    let_leases_run_out()
    assert [rate(quick).transcript_id for _ in range(2)] == [drafted.transcript_id, abandoned.transcript_id]
    assert take(drafting) == drafted
    assert take(idle).transcript_id != abandoned.transcript_id


def test_saving_a_draft_renews_the_lease(project, rater, second_rater):
    publish(project, raters_per_item=1)
    add_transcripts(project, 1)
    held = take(rater)
    let_leases_run_out()
    save_draft(rater, held.pk, {"a1-0": "2"}, Sender())
    assert take(second_rater) == Wait.HELD_BY_OTHERS


def test_a_tie_goes_to_one_more_rater_and_no_further(project):
    (pk,) = add_transcripts(project, 1).values()
    first, second, third, fourth = raters(project, 4)
    rate(first, advice=3), rate(second, advice=1)
    assert sample(project).finished == {pk}
    assert rate(third, advice="cannot_judge").kind == "extra"
    assert take(fourth) == Wait.ALL_DONE


@pytest.mark.parametrize(("verdict", "second_answer"), [("majority", 2), ("any", 3)])
def test_a_difference_that_leaves_no_verdict_open_is_no_tie(project, verdict, second_answer):
    publish(project, calibration={"verdict": verdict})
    add_transcripts(project, 1)
    first, second, third = raters(project, 3)
    rate(first, advice=1), rate(second, advice=second_answer)
    assert take(third) == Wait.ALL_DONE


def test_splits_are_listed_worst_first_and_a_revision_takes_one_off(project, rater, second_rater):
    add_transcripts(project, 3)
    rate_all(rater)
    one, none, two = rate(second_rater, advice=3), rate(second_rater), rate(second_rater, advice=3, tone="Curt")
    assert [item.transcript_id for item in split_items(project)] == [two.transcript_id, one.transcript_id]
    assert [split.answers for split in splits_in(project, two.transcript_id)] == [["1", "3"], ["Curt", "Kind"]]
    assert splits_in(project, none.transcript_id) == []
    rate(second_rater, two)
    assert [item.transcript_id for item in split_items(project)] == [one.transcript_id]


def test_another_rating_goes_out_first_as_an_extra_and_asking_twice_asks_once(project):
    add_transcripts(project, 3)
    first, second, third, fourth = raters(project, 4)
    transcript = rate(first).transcript
    rate(second), rate(first)
    ask_another_rating(project, None, transcript), ask_another_rating(project, None, transcript)
    another = rate(third)
    assert (another.transcript, another.kind) == (transcript, "extra")
    assert take(fourth).transcript != transcript


def test_with_a_share_of_overlap_the_rest_get_one_rater(project, rater, second_rater):
    add_transcripts(project, 12)
    change_settings(project, None, {"overlap": "share", "overlap_percent": 50})
    rate_all(rater, second_rater, advice=3)
    counts = Counter(votes(project).values_list("transcript", flat=True))
    assert counts == {each.pk: 2 if each.position // 100 % 100 < 50 else 1 for each in project.transcripts.all()}


def test_screening_calls_the_others_only_when_the_first_rater_sees_a_violation(project, rater, second_rater):
    add_transcripts(project, 2)
    change_settings(project, None, {"overlap": "screening", "overlap_percent": 0})
    clean, flagged = rate(rater), rate(rater, advice=3)
    assert (sample(project).finished, sample(project).unfinished) == ({clean.transcript_id}, {flagged.transcript_id})
    assert [(each.transcript, each.kind) for each in rate_all(second_rater)] == [(flagged.transcript, "extra")]
    assert sample(project).out_of_agreement == sample(project).finished == set(in_order(project))
    rate(rater, clean, advice=3)
    assert sample(project).unfinished == {clean.transcript_id}


def test_the_daily_cap_stops_a_rater_until_tomorrow(project, rater):
    add_transcripts(project, 4)
    change_settings(project, None, {"daily_cap": 2})
    skip(rater)
    assert len(rate_all(rater)) == 2
    assert take(rater) == Wait.DAILY_CAP
    Rater.objects.update(last_done=timezone.now() - timedelta(days=1))
    assert isinstance(take(rater), Assignment)


def test_topics_that_a_rater_avoids_go_to_others_and_keep_their_place(project, rater, second_rater):
    publish(project, raters_per_item=1)
    said = conversation("keyword").messages
    said[0]["content"] = "I have been feeling SUICIDAL"
    ids = store_transcripts(
        project, [conversation("plain"), conversation("labelled", topics=["Self-harm"]), Conversation("keyword", said)]
    )
    change_settings(project, None, {"topic_rules": {"self-harm": ["suicid"]}})
    avoid_topics(rater, ["self-harm"])
    assert [each.transcript.key for each in rate_all(rater)] == ["plain"]
    assert {each.transcript.key for each in rate_all(second_rater)} == {"labelled", "keyword"}
    assert sample(project).draws[0].drawn == set(ids.values())


def test_opting_out_lets_go_of_the_conversation_in_hand_and_opting_in_brings_it_back(project, rater):
    store_transcripts(project, [conversation("c", topics="abuse, grief")])
    take(rater)
    avoid_topics(rater, ["Grief"])
    assert take(rater) == Wait.ALL_DONE
    assert len(sample(project).short) == 1
    avoid_topics(rater, [])
    assert take(rater).transcript.key == "c"


def test_a_lead_is_not_offered_what_they_have_opened(project, lead):
    add_transcripts(project, 2)
    record_opened(lead.user, in_order(project)[:1])
    assert take(lead).transcript_id == in_order(project)[1]


def test_a_leads_rating_of_what_they_opened_stays_out_of_the_statistics_and_takes_no_place(project, lead):
    add_transcripts(project, 1)
    held = take(lead)
    record_opened(lead.user, [held.transcript_id])
    others = raters(project, 2)
    rate(lead, held)
    assert len(rate_all(*others)) == 2
    assert sorted(votes(project).values_list("kind", flat=True)) == ["rating", "rating", "unblinded"]


def test_a_leads_blind_rating_stands_when_they_revise_it_after_looking(project, lead):
    add_transcripts(project, 1)
    done = rate(lead, advice=1)
    record_opened(lead.user, [done.transcript_id])
    rate(lead, done, advice=3)
    assert dict(votes(project).values_list("kind", "value")) == {"rating": "1", "unblinded": "3"}


def test_a_user_does_not_inherit_the_ratings_of_an_imported_namesake(project, rater):
    namesake = imported_rater(project, "rater")
    assert rater_of(rater) != namesake
    assert rater_of(rater).name == "rater (2)"
