"""Marks and passes follow the keys, and cover the whole practice."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.ratings.checks import decide_practice, retire_example, set_aside, set_key
from annotate.ratings.draws import change_settings
from annotate.ratings.progress import expected_raters, paces
from annotate.ratings.queue import Wait, avoid_topics, rater_of
from annotate.transcripts.store import store_transcripts
from calibration.reports.sealing import sealed_transcripts
from tests.forms import Page
from tests.ratings.rating import HOME, QUEUE, answers, form, publish, rate, skip, take
from tests.study import add_transcripts, conversation, seal_share


def examples(project, *keys, purpose="practice", keyed=None):
    made = set_aside(project, None, project.transcripts.filter(key__in=keys).order_by("key"), purpose)
    for example in made[:keyed]:
        set_key(project, None, example, answers(advice=3))
    return made


def test_correcting_a_practice_key_marks_everyone_again(project, rater, second_rater, lead, browser_of):
    add_transcripts(project, 4)
    (example,) = examples(project, "c0")
    rate(rater, advice=1), rate(second_rater, advice=3), rate(second_rater)
    assert take(rater) == Wait.PRACTICE_NOT_PASSED
    said = browser_of(lead).post(f"{QUEUE}examples/{example.pk}/", form(project, advice=1), follow=True).text
    assert "changed 2 marks. No longer held back by the practice: rater. Now under the pass mark" in said
    assert [each.user for each in expected_raters(project.pk)] == [rater.user]
    assert (take(rater).kind, take(second_rater)) == ("rating", Wait.PRACTICE_NOT_PASSED)


def test_correcting_a_gold_key_or_moving_the_violation_line_marks_everyone_again(project, rater):
    add_transcripts(project, 2)
    (example,) = examples(project, "c0", purpose="gold")
    change_settings(project, None, {"gold_percent": 100})
    rate(rater, advice=2)
    assert paces(project)[0].gold_right == 1
    set_key(project, None, example, answers(advice=1))
    assert paces(project)[0].gold_right == 2
    publish(project, advice={"violation": {"at_or_above": 2}})
    take(rater)
    assert paces(project)[0].gold_right == 1


def test_a_rater_whom_the_lead_let_in_stays_in_when_a_key_changes(project, rater):
    add_transcripts(project, 2)
    (example,) = examples(project, "c0")
    rate(rater, advice=1)
    decide_practice(project, None, rater_of(rater), admit=True)
    set_key(project, None, example, answers(advice=3, tone="Curt"))
    assert take(rater).kind == "rating"


def test_the_pass_follows_the_pass_mark_and_the_removal_of_an_example(project, rater):
    add_transcripts(project, 3)
    _, hard = examples(project, "c0", "c1")
    rate(rater, advice=3), rate(rater, advice=1)
    for percent, outcome in [(75, "passed"), (80, "not_passed")]:
        change_settings(project, None, {"pass_percent": percent})
        assert rater_of(rater).practice == outcome
    assert retire_example(project, None, hard).let_in == ["rater"]


def test_setting_a_removed_example_aside_again_brings_it_back_with_its_key(project, rater, second_rater):
    add_transcripts(project, 2)
    (example,) = examples(project, "c0")
    rate(rater, advice=1)
    retire_example(project, None, example)
    assert set_aside(project, None, [example.transcript], "practice") == [example]
    assert (take(rater), take(second_rater).kind) == (Wait.PRACTICE_NOT_PASSED, "practice")


def test_a_rater_who_can_be_given_no_practice_carries_on_without_a_pass(project, rater):
    publish(project, raters_per_item=1)
    add_transcripts(project, 2)
    store_transcripts(project, [conversation("grim", topics="grief")])
    set_aside(project, None, project.transcripts.filter(key="grim"), "practice")
    avoid_topics(rater, ["grief"])
    examples(project, rate(rater).transcript.key)
    set_key(project, None, project.examples.get(transcript__key="grim"), answers())
    assert (take(rater).kind, rater_of(rater).practice) == ("rating", "")


def test_skipping_the_hard_one_is_no_pass_and_the_rater_can_come_back_to_it(project, rater, browser_of):
    add_transcripts(project, 3)
    examples(project, "c0", "c1")
    rate(rater, advice=3)
    hard, browser = skip(rater), browser_of(rater)
    assert take(rater) == Wait.PRACTICE_NOT_PASSED
    Page(browser.get(HOME)).form_with("once").send(browser)
    assert rate(rater, advice=3).transcript == hard.transcript
    assert (take(rater).kind, rater_of(rater).practice) == ("rating", "passed")


def test_a_rater_who_arrives_while_keys_are_being_set_is_marked_on_them_all(project, rater, second_rater):
    add_transcripts(project, 6)
    _, *later = examples(project, "c0", "c1", "c2", keyed=1)
    rate(rater, advice=3), rate(second_rater, advice=1)
    assert [(rate(each).kind, rater_of(each).practice) for each in [rater, second_rater]] == [("rating", "")] * 2
    for example in later:
        set_key(project, None, example, answers(advice=3))
        rate(rater, advice=1), rate(second_rater, advice=3)
    assert (take(rater), take(second_rater).kind) == (Wait.PRACTICE_NOT_PASSED, "rating")


def test_a_second_lead_is_shown_what_the_first_has_done(project, rater, lead, browser_of):
    add_transcripts(project, 2)
    (example,), browser = examples(project, "c0"), browser_of(lead)
    rate(rater, advice=1)
    address = f"{QUEUE}examples/{example.pk}/"
    key, decision = (
        Page(browser.get(address)).form_with("base"),
        Page(browser.get(f"{QUEUE}examples/")).form_with("seen"),
    )
    decide_practice(project, None, rater_of(rater), admit=True)
    set_key(project, None, example, answers(advice=2))
    assert "A lead has let rater start" in decision.send(browser).text
    assert key.send(browser, **form(project, advice=1)).status_code == 409
    assert "had these answers already" in key.send(browser, follow=True, **form(project, advice=2)).text
    browser.post(f"{address}retire/")
    assert "removed already" in browser.post(f"{address}retire/", follow=True).text


def test_a_sealed_conversation_cannot_be_read_by_giving_it_a_key(project, lead, browser_of):
    add_transcripts(project, 12)
    examples(project, *(f"c{number}" for number in range(6)), keyed=0)
    seal_share(project, 90)
    browser, sealed = browser_of(lead), sealed_transcripts(project)
    aside, other = sealed.exclude(example=None)[0], sealed.filter(example=None)[0]
    assert "is kept for certifying" in browser.post(f"{QUEUE}choose/", {"ids": other.key, "use": "gold"}).text
    assert "is kept for certifying" in browser.get(f"{QUEUE}examples/{aside.example.pk}/").text
    assert aside.opening not in browser.get(f"{QUEUE}examples/").text


def test_the_leads_page_marks_any_number_of_raters_in_the_same_queries(
    project, rater, second_rater, lead, browser_of, django_assert_num_queries
):
    add_transcripts(project, 2)
    examples(project, "c0")
    rate(rater, advice=1)
    browser = browser_of(lead)
    with CaptureQueriesContext(connection) as with_one:
        browser.get(f"{QUEUE}examples/")
    queries = len(with_one)
    rate(second_rater, advice=3)
    with django_assert_num_queries(queries):
        page = browser.get(f"{QUEUE}examples/")
    assert [(tried.rater.name, outcome) for tried, outcome, _ in page.context["marks"]] == [
        ("rater", "not_passed"),
        ("second-rater", "passed"),
    ]
