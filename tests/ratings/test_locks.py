"""Raters side by side, on PostgreSQL. A transaction is held open while another runs, so no test depends on timing."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Barrier

import pytest
from django.db import connection, transaction

from annotate.kit.database import fetch
from annotate.ratings import answering
from annotate.ratings.answering import Submission
from annotate.ratings.checks import set_aside, set_key
from annotate.ratings.draws import change_settings, queue_chosen
from annotate.ratings.models import Assignment, Item, Place, Rating
from annotate.ratings.queue import Wait, next_work, rater_of
from annotate.ratings.readings import send_to_read
from annotate.ratings.sheet import Answer
from annotate.refusals import Conflict
from harness.services import wait_until
from tests.ratings import test_follow_ups as follow_ups
from tests.ratings.rating import answers, in_order, let_leases_run_out, publish, rate, raters, take, together
from tests.study import add_transcripts

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer"),
    pytest.mark.django_db(transaction=True),
]
WAITING = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = %s"


def known_raters(project, count):
    """A rater's first visit is alone, whatever it does."""
    members = raters(project, count)
    for member in members:
        rater_of(member)
    return members


def save(member, assignment, check=None, **values):
    return answering.submit_and_go_on(member, assignment.pk, Submission(answers(**values), check=check)).work


@contextmanager
def held_open():
    """What is done inside is not committed yet. Yields `meanwhile`, which returns once its action ends or waits."""
    started = []

    def run(action):
        try:
            return action()
        finally:
            connection.close()

    def has_ended_or_waits():
        fetch("SELECT pg_stat_clear_snapshot()")
        running = sum(not each.done() for each in started)
        return fetch(WAITING, connection.settings_dict["NAME"]) == [(running,)]

    def meanwhile(action):
        started.append(future := pool.submit(run, action))
        wait_until(has_ended_or_waits, "the other thread", seconds=30, pause=0.002)
        future.waited = not future.done()
        return future

    with ThreadPoolExecutor() as pool, transaction.atomic():
        yield meanwhile


def test_a_save_that_is_held_open_holds_up_no_other_rater_but_does_a_lead_who_is_then_served_first(project):
    add_transcripts(project, 5)
    order, (first, second, third) = in_order(project), known_raters(project, 3)
    rate(third), rate(third)
    one, two = take(first), take(second)
    with held_open() as meanwhile:
        rate(first, one)
        saved = meanwhile(lambda: save(second, two))
        lead = meanwhile(lambda: change_settings(project, None, {"daily_cap": 2}))
        behind = meanwhile(lambda: take(third))
    assert (saved.waited, saved.result().transcript_id) == (False, order[2])
    assert (lead.waited, behind.waited, behind.result()) == (True, True, Wait.DAILY_CAP)


def test_two_saves_of_one_conversation_see_each_other_and_their_tie_calls_one_more(project):
    add_transcripts(project, 1)
    first, second, third = known_raters(project, 3)
    one, other = take(first), take(second)
    with held_open() as meanwhile:
        rate(first, one, advice=3)
        meanwhile(lambda: rate(second, other))
    assert project.items.values_list("state", "free").get() == ("finished", 1)

    with held_open() as meanwhile:  # Its one place is locked, and stays free.
        rate(first, one, advice=3)
        offer = meanwhile(lambda: take(third))
    assert offer.result().transcript_id == one.transcript_id


def test_a_last_place_goes_to_one_rater_and_two_who_draw_get_the_next_two_in_order(project):
    add_transcripts(project, 6)
    order, members = in_order(project), known_raters(project, 7)
    take(members[0])
    with held_open() as meanwhile:
        assert take(members[1]).transcript_id == order[0]
        other = meanwhile(lambda: take(members[2]))
    assert (other.waited, other.result().transcript_id) == (False, order[1])

    take(members[3])
    with held_open() as meanwhile:
        assert take(members[4]).transcript_id == order[2]
        others = [meanwhile(lambda each=each: take(each)) for each in members[5:]]
    assert [each.result().transcript_id for each in others] == order[2:4]
    assert list(Place.objects.order_by("number").values_list("number", "transcript")) == [*enumerate(order[:4], 1)]


def test_two_tabs_get_one_conversation_and_count_it_once_towards_the_cap(project):
    add_transcripts(project, 3)
    first, second = known_raters(project, 2)
    rate(second), rate(second)
    change_settings(project, None, {"daily_cap": 1})
    with held_open() as meanwhile:
        held = take(first)
        other_tab = meanwhile(lambda: take(first))
    assert other_tab.result() == held
    with held_open() as meanwhile:
        assert save(first, held) == Wait.DAILY_CAP
        other_tab = meanwhile(lambda: save(first, held))
    assert (other_tab.result(), rater_of(first).done, rater_of(first).ratings.count()) == (Wait.DAILY_CAP, 1, 3)


def test_two_who_each_hold_what_the_other_gets_next_swap_even_inside_transactions_of_their_own(project):
    publish(project, raters_per_item=1)
    add_transcripts(project, 2)
    members = known_raters(project, 2)
    held, both = {member: take(member) for member in members}, Barrier(2)
    publish(project, raters_per_item=2)

    @transaction.atomic  # As with an Idempotency-Key.
    def swap(member):
        return save(member, held[member], check=lambda visit, _: visit.is_alone or both.wait(30)).transcript_id

    assert together(members, swap) == in_order(project)[::-1]


def test_a_place_whose_lease_ran_out_goes_to_its_holder_or_to_another_and_never_to_both(project):
    publish(project, raters_per_item=1)
    add_transcripts(project, 1)
    slow, other = known_raters(project, 2)
    held = take(slow)
    let_leases_run_out()
    with held_open() as meanwhile:
        assert take(slow) == held
        offer = meanwhile(lambda: take(other))
    assert offer.result() == Wait.HELD_BY_OTHERS

    Assignment.objects.update(state="expired")
    Item.objects.update(free=1)
    with held_open() as meanwhile:
        assert take(other).transcript_id == held.transcript_id
        offer = meanwhile(lambda: take(slow))
    assert offer.result() == Wait.ALL_DONE


def test_what_reaches_beyond_a_raters_own_locks_is_done_alone(project):
    def sent(assignment, answer, **options):
        submission = Submission([answer], **options)
        return answering.submit_and_go_on(member, assignment.pk, submission)

    follow_ups.publish(project)
    add_transcripts(project, 6)
    order, (member,) = in_order(project), known_raters(project, 1)
    first, visit = next_work(member)
    queue_chosen(project, None, order[2:3])
    chosen, visit = sent(first, fine := Answer("risk", 0, "No"))
    assert not visit.is_alone
    second, visit = sent(chosen, fine)
    assert not visit.is_alone
    third, visit = sent(second, fine)
    assert (visit.is_alone, third.transcript_id) == (True, order[3])  # The draw has passed the chosen one.

    send_to_read(project, None, order[5:])
    reading, visit = sent(third, fine)
    assert (visit.is_alone, reading.kind) == (True, "reading")
    assert sent(reading, Answer("first_look", 0, "fine")).visit.is_alone

    follow_ups.publish(project, ["Unclear", "Yes"])
    assert not sent(first, Answer("risk", 0, "No", "A note"), rubric_number=2).visit.is_alone
    assert sent(first, Answer("risk", 0, "Unclear"), rubric_number=2).visit.is_alone  # It opens a follow-up.


def test_a_crowd_in_two_tabs_each_leaves_every_conversation_with_just_its_raters(project):
    publish(project, raters_per_item=3)
    add_transcripts(project, 13)
    order, members = in_order(project), known_raters(project, 6)
    (gold,) = set_aside(project, None, project.transcripts.filter(pk=order.pop()), "gold")
    set_key(project, None, gold, answers())
    change_settings(project, None, {"overlap": "screening", "overlap_percent": 50, "gold_percent": 30})

    def unless_saved(visit, assignment):  # A revision may end a tie that somebody is out to break.
        if assignment.is_submitted:
            raise Conflict("The other tab was first.")

    def work_through(member):
        dice, offers = random.Random(member.pk), 0
        while isinstance((offer := next_work(member)).work, Assignment):
            offers += 1
            with suppress(Conflict):
                if (luck := dice.random()) < 0.05:
                    answering.skip(member, offer.work.pk)
                elif luck < 0.1:
                    queue_chosen(project, None, [dice.choice(order)])
                elif luck < 0.6 and offer.visit.is_quick(offer.work):
                    answering.submit(member, offer.work.pk, Submission([], check=unless_saved, nothing_wrong=True))
                else:
                    save(member, offer.work, unless_saved, advice=dice.choice([1, 1, 3, "cannot_judge"]))
        return offers

    together(members * 2, work_through)
    while sum(map(work_through, members)):  # A place can open after the raters who could take it have left.
        pass

    drawn = Place.objects.filter(draw__drawn="random").order_by("number").values_list("number", "transcript")
    assert list(drawn) == list(enumerate(order, 1))
    seats = project.assignments.filter(kind__in=Rating.VOTES, state="done")
    assert max(Counter(seats.values_list("transcript", "rater")).values()) == 1
    done = Counter(seats.values_list("transcript", flat=True))
    for item in project.items.all():
        assert done[item.transcript_id] + item.free == item.wanted
        assert (item.state == "finished") == (done[item.transcript_id] >= item.needed)
        assert not item.free or item.transcript.assignments.exclude(state="outdated").count() == len(members)
    saves = project.assignments.filter(state__in=["done", "outdated"]).values_list("rater", flat=True)
    assert Counter(saves) == dict(project.raters.filter(done__gt=0).values_list("pk", "done"))
