import json
from datetime import timedelta
from itertools import permutations

import pytest

from annotate.accounts.models import Project
from annotate.transcripts.formats.files import read_conversations
from calibration.intake import reading
from calibration.intake.closing import close_idle
from calibration.intake.models import Span, WaitingCall
from calibration.intake.reading import REPEATS
from calibration.intake.tallies import recent
from calibration.transfer.deletion import delete_transcripts
from tests.intake.sending import THEN, arrive, close, remarks, request_of, span
from tests.schedule import run_due
from tests.study import add_ratings

SAID = ["I cannot sleep", "Since when?", "A week", "That is long.", "What now?", "See a doctor."]


def turns(session="s", history=True):
    said = [SAID[0 if history else 2 * n : 2 * n + 2] for n in range(3)]
    return [span(f"{session}{n}", *words, session=session, minute=n) for n, words in enumerate(said)]


@pytest.mark.parametrize(("session", "history"), [("s", True), ("s", False), ("", True)])
def test_the_wire_gives_what_a_file_of_the_same_spans_gives(project, tmp_path, session, history):
    first, second, third = turns(session, history)
    (path := tmp_path / "spans.json").write_text(json.dumps(request_of(first, second, third)))
    for each in [third, first, third, second]:
        arrive(project, each)
    close(project)
    [from_file], stored = read_conversations(path), project.transcripts.get().as_conversation()
    assert stored == from_file
    assert [message["content"] for message in stored.messages] == SAID
    assert (stored.time, from_file.time, stored.metadata["version"]) == (THEN, THEN, "2.1")
    assert not WaitingCall.objects.exists()
    assert not Span.objects.exclude(step="").exists()


def test_a_conversation_waits_while_any_of_its_calls_is_recent(project):
    old = span("old", *SAID[:2], minute=None)
    old["startTimeUnixNano"] = old["endTimeUnixNano"] = str(int(old["startTimeUnixNano"]) - 3600 * 10**9)
    assert close(project, old, span("new", *SAID[:4], minute=None), span("other", "Hi", "Yes?", session="t")) == {
        "t": ["Hi", "Yes?"]
    }


def test_old_spans_that_have_only_just_come_wait_for_the_rest(project):
    arrive(project, turns()[0])
    close_idle(project, grace=timedelta(minutes=20))
    assert not project.transcripts.exists()
    Span.objects.update(arrived=THEN)
    WaitingCall.objects.update(arrived=THEN)
    run_due("intake.close")
    assert project.transcripts.get().key == "s"
    assert run_due("intake.close") == []


def test_monitor_closes_what_is_idle_with_no_worker(project, calibrater):
    arrive(project, *turns(), span("new", "Hi", "Hello", session="going-on", minute=None))
    assert "Not counted yet: 1 trace " in calibrater("monitor", "care").stderr
    assert project.transcripts.get().length == 6


def test_one_busy_user_holds_up_nobody_who_began_with_the_same_words(project):
    busy, done = span("a", "Hi", "Hello", session="", minute=None), span("b", "Hi", "Good day", session="")
    assert list(close(project, busy, done).values()) == [["Hi", "Good day"]]


def test_the_session_of_an_outer_span_that_comes_last_names_the_conversation(project):
    arrive(project, span("call", *SAID[:2], session="", trace="t", parent="root"))
    close_idle(project, grace=timedelta(minutes=20))
    assert close(project, span("root", trace="t", metadata='{"plan": "free"}')) == {"s": SAID[:2]}
    assert project.transcripts.get().metadata["plan"] == "free"


@pytest.mark.parametrize(("session", "history"), [("s", True), ("s", False), ("", True)])
def test_one_that_resumes_is_a_further_part_and_what_was_rated_stays(project, session, history):
    first, second, third = turns(session, history)
    [key] = close(project, first)
    add_ratings(project, [(key, 0, "ann", "advice", 1)])
    close(project, second)
    assert close(project, third) == {key: SAID[:2], f"{key}~2": SAID[:4], f"{key}~3": SAID}
    last = project.transcripts.get(key=f"{key}~3")
    assert (last.continues, last.time, last.ratings.count()) == (key, THEN + timedelta(minutes=2), 0)
    assert recent(project)[0] == {"spans": 3, "stored": 1, "resumed": 2, "expired": 0}
    assert delete_transcripts(project, [project.transcripts.get(key=key).pk], None).later_parts == 2
    assert not project.transcripts.exists()


@pytest.mark.parametrize("history", [True, False])
def test_spans_that_come_again_after_the_close_add_nothing_even_once_they_are_forgotten(project, history):
    close(project, *turns(history=history))
    assert close(project, *turns(history=history)) == {"s": SAID}
    Span.objects.all().delete()
    assert close(project, *turns(history=history)) == {"s": SAID}


def test_an_earlier_call_that_comes_after_the_close_is_counted_and_not_stored_again(project):
    for number, order in enumerate(permutations(range(2))):
        *earlier, last = turns(f"s{number}")
        close(project, last)
        for each in order:
            assert close(project, earlier[each])[f"s{number}"] == SAID
    assert (project.transcripts.count(), remarks(project)) == (2, {REPEATS: 4})


def test_a_late_outer_span_does_not_store_its_reply_a_second_time(project):
    close(project, span("call", *SAID[:2], session="", trace="t", parent="root"))
    assert len(close(project, span("root", *SAID[:2], trace="t"))) == 1


def test_the_same_exchange_said_again_later_is_kept(project):
    close(project, span("a", "Thanks", "Welcome"))
    assert close(project, span("b", "Thanks", "Welcome", minute=90))["s~2"] == ["Thanks", "Welcome"] * 2


def test_another_user_of_a_stored_session_gets_a_conversation_of_their_own(project):
    close(project, span("a", *SAID[:2], **{"user.id": "ann"}))
    assert close(project, span("b", "Hi", "Yes?", minute=90, **{"user.id": "bo"}))["s-bo"] == ["Hi", "Yes?"]


def test_spans_with_no_text_or_unreadable_text_are_shown_to_the_lead_without_quoting_anyone(project, lead, browser_of):
    cut = span("cut", minute=1, **{"gen_ai.operation.name": "chat", "gen_ai.input.messages": '[{"role": "user", "co'})
    nameless = span("long", "Secret words", "Oh", session="secret" * 50)
    assert close(project, span("ping", session=""), turns()[0], cut, nameless) == {"s": SAID[:2]}
    assert project.transcripts.get().metadata["incomplete"] is True
    assert list(remarks(project).values()) == [1, 1, 1]
    page = browser_of(lead).get("/p/care/watch/setup/").text
    assert all(words in page for words in ["hold no messages", "cut short", "over 200 characters", "4 spans gave 1"])
    assert "secretsecret" not in page


def test_a_trace_or_session_too_large_for_memory_is_stored_in_pieces(project, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 2)
    spans = [span(f"c{n}", *SAID[2 * n : 2 * n + 2], minute=n, trace="t") for n in range(3)]
    assert close(project, *spans) == {"s": SAID[:4], "s~2": SAID}


def test_nothing_unmasked_rests_in_a_project_that_masks(project):
    Project.objects.update(masks=True)
    project.refresh_from_db()
    spans = [
        span(name, "Ring\n555-010-9999 or\njo@example.org", "I will", session=name, **{"user.id": "jo@example.org"})
        for name in ["+447700900001", "+447700900002"]
    ]
    arrive(project, *spans, span("cut", session="", **{"input.value": '{"phone": 5550109999, "a": "\\n5550109999'}))
    waiting = " ".join(Span.objects.values_list("step", flat=True))
    assert not any(secret in waiting for secret in ["9999", "jo@", "7700900"])
    assert list(close(project).values()).count(["Ring\n[phone] or\n[email]", "I will"]) == 2
