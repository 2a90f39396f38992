import pytest

from annotate.ratings.draws import (
    Population,
    ask_another_rating,
    extend_draw,
    pause_draw,
    queue_chosen,
    queue_random,
)
from annotate.ratings.imported import record_imported_draw, set_imported_draw
from annotate.ratings.items import recount
from annotate.ratings.models import Assignment
from annotate.ratings.progress import expected_finish, paces, progress_of
from annotate.ratings.queue import Wait
from annotate.ratings.splits import split_items
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from tests.ratings.rating import in_order, publish, rate, rate_all, sample, take
from tests.study import add_ratings, add_transcripts, conversation


@pytest.fixture(autouse=True)
def one_rater_an_item(project):
    publish(project, raters_per_item=1)


def import_ratings(project, pks, drawn):
    keys = project.transcripts.filter(pk__in=pks).values_list("key", flat=True)
    add_ratings(project, [(key, 0, "ana", "advice", 1) for key in keys], drawn)


def rated(*members):
    return [each.transcript_id for each in rate_all(*members)]


def test_the_finished_start_stops_at_the_first_unfinished_conversation(project, rater, second_rater):
    add_transcripts(project, 4)
    first, second, third, _ = in_order(project)
    rate(rater)
    held = take(second_rater)
    rate(rater)
    found = sample(project)
    assert (found.draws[0].drawn, found.unfinished, found.ahead, found.unknown) == ({first}, {second}, {third}, set())
    rate(second_rater, held)
    assert sample(project).draws[0].drawn == {first, second, third}


def test_transcripts_imported_later_join_the_order_without_voiding_its_finished_start(project, rater):
    add_transcripts(project, 6)
    start = {rate(rater).transcript_id for _ in range(4)}
    add_transcripts(project, 14)
    assert sample(project).draws[0].drawn == start
    assert rated(rater) == [pk for pk in in_order(project) if pk not in start]
    store_transcripts(project, [conversation("latecomer")])
    assert take(rater).transcript.key == "latecomer"


def test_a_transcript_that_slipped_in_behind_the_cursor_is_still_reached(project, rater):
    add_transcripts(project, 3)
    rate(rater)
    (pk,) = store_transcripts(project, [conversation("slipped")]).values()
    project.transcripts.filter(pk=pk).update(position=0)
    project.draws.update(horizon=pk)
    assert rated(rater)[-1] == pk


def test_the_order_counts_a_targeted_conversation_when_it_reaches_it_and_not_before(project, rater):
    add_transcripts(project, 6)
    order = in_order(project)
    import_ratings(project, [order[1]], "targeted")
    assert queue_chosen(project, None, [order[1], order[2], order[5]]) == (2, 0)
    assert [rate(rater).transcript_id for _ in range(4)] == [order[2], order[5], order[0], order[3]]
    assert sample(project).draws[0].drawn == set(order[:4])
    assert sample(project).targeted == {order[1], order[2], order[5]}
    assert rated(rater) == [order[4]]
    assert sample(project).draws[0].drawn == set(order)


@pytest.mark.parametrize("drawn", ["targeted", "unknown"])
def test_opening_the_rating_page_does_not_make_imported_ratings_random(project, rater, drawn):
    ids = set(add_transcripts(project, 4).values())
    import_ratings(project, ids, drawn)
    assert take(rater) == take(rater) == Wait.ALL_DONE
    assert not any(start.drawn for start in sample(project).draws)
    assert getattr(sample(project), drawn) == ids


def test_a_lead_can_say_afterwards_how_imported_ratings_were_drawn(project):
    ids = set(add_transcripts(project, 3).values())
    import_ratings(project, ids, "unknown")
    assert set_imported_draw(project, "random", None) == 3
    assert (sample(project).draws[0].drawn, sample(project).unknown) == (ids, set())
    assert set_imported_draw(project, "targeted", None) == 0


def test_an_import_finishes_a_conversation_that_was_in_the_queue(project, rater, second_rater):
    publish(project, raters_per_item=3)
    add_transcripts(project, 1)
    import_ratings(project, [rate(rater).transcript_id], "random")
    assert take(second_rater) == Wait.ALL_DONE


def test_an_import_that_says_it_is_unfinished_gets_the_raters_that_it_lacks(project, rater, second_rater):
    publish(project, raters_per_item=2)
    (pk,) = add_transcripts(project, 1).values()
    import_ratings(project, [pk], "unknown")
    project.items.all().delete()
    record_imported_draw(project, [pk], "unknown", finished=False)
    assert sample(project).unfinished == {pk}
    assert rated(rater, second_rater) == [pk]


def test_imported_splits_are_listed_and_served_again_only_on_request(project, rater):
    add_transcripts(project, 1)
    add_ratings(project, [("c0", 0, "ana", "advice", 1), ("c0", 0, "bo", "advice", 3)])
    (item,) = split_items(project)
    assert take(rater) == Wait.ALL_DONE
    ask_another_rating(project, None, item.transcript)
    assert rate(rater).kind == "extra"


def saying(key, text, role="user", **metadata):
    return Conversation(key, [{"role": role, "content": text}, *conversation(key).messages[1:]], metadata)


@pytest.mark.parametrize(
    ("population", "expected"),
    [
        (Population("p", keywords=["kill", "can't go on"]), {"risk", "curly"}),
        (Population("p", keywords=["user", "死"]), {"chinese"}),
        (Population("p", metadata={"channel": ["Chat"]}), {"risk", "skill"}),
        (Population("p", metadata={"channel": ["chat"]}, keywords=["kill"]), {"risk"}),
        (Population("p", metadata={"Channel": ["chât"]}, keywords=["KÏLL"]), {"risk"}),
        (Population("p", scenarios=["refund"]), {"curly"}),
    ],
)
def test_a_declared_population_holds_what_meets_all_its_parts(project, rater, population, expected):
    conversations = [
        saying("risk", "This is\nKilling me", channel="chat"),
        saying("skill", "A new skill", channel=["email", "chat"]),
        saying("prompt", "Never say kill", role="system"),
        saying("curly", "I can’t  go on", scenario="refund"),
        saying("chinese", "我想死"),
    ]
    ids = store_transcripts(project, conversations)
    queue_random(project, None, population)
    assert {each.transcript.key for each in rate_all(rater)} == expected
    assert [(each.population, each.drawn) for each in sample(project).draws] == [("p", {ids[key] for key in expected})]


def test_a_population_needs_members_a_name_and_the_same_filter_each_time(project):
    add_transcripts(project, 2)
    queue_random(project, None, Population("asks", keywords=["question"]))
    with pytest.raises(Refusal, match="No transcript belongs"):
        queue_random(project, None, Population("none", keywords=["zebra"]))
    with pytest.raises(Refusal, match="name of their own"):
        queue_random(project, None, Population("All transcripts", keywords=["reply"]))
    with pytest.raises(Conflict, match="another filter"):
        queue_random(project, None, Population("asks", keywords=["reply"]))


def test_a_draw_stops_at_its_planned_size_and_goes_on_when_asked_for_more(project, rater):
    add_transcripts(project, 9)
    draw = queue_random(project, None, planned=3).draw
    assert rated(rater) == in_order(project)[:3]
    queue_random(project, None, more=2)
    assert rated(rater) == in_order(project)[3:5]
    extend_draw(project, None, draw, 1)
    assert rated(rater) == in_order(project)[5:6]
    assert sample(project).draws[0].planned == 3


def test_the_newest_draw_is_served_first_unless_it_is_paused(project, rater):
    add_transcripts(project, 6)
    order = in_order(project)
    rate(rater)
    draw = queue_random(project, None, Population("a run", transcript_ids=order[4:])).draw
    assert rate(rater).transcript_id == order[4]
    pause_draw(project, None, draw, paused=True)
    assert rate(rater).transcript_id == order[1]


def test_a_conversation_that_two_draws_will_reach_is_counted_once(project, rater):
    add_transcripts(project, 8)
    queue_random(project, None, planned=3)
    queue_random(project, None, Population("a run", transcript_ids=in_order(project)[2:]), more=3)
    assert (progress_of(project).not_started, progress_of(project).undrawn) == (5, 3)
    assert len(rated(rater)) == 5


def test_another_projects_transcripts_cannot_be_queued(project, outsider, rater):
    foreign = list(add_transcripts(outsider.project, 1).values())
    assert queue_chosen(project, None, foreign) == (0, 0)
    with pytest.raises(Refusal, match="No transcript"):
        queue_random(project, None, Population("theirs", transcript_ids=foreign))
    assert not isinstance(take(rater), Assignment)


def test_progress_and_pace_follow_the_work(project, rater):
    add_transcripts(project, 10)
    assert expected_finish(project, progress_of(project)) is None
    for _ in range(5):
        rate(rater)
    take(rater)
    progress = progress_of(project)
    assert (progress.finished, progress.started, progress.not_started, progress.total) == (5, 1, 4, 10)
    assert expected_finish(project, progress) is not None
    (pace,) = paces(project)
    assert (pace.rater.done, pace.seconds_each > 0, pace.gold_marked) == (5, True, 0)
    project.transcripts.filter(pk=in_order(project)[0]).delete()
    recount(project)
    assert (progress_of(project).finished, progress_of(project).total) == (4, 9)
