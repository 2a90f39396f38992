import threading

import pytest

from annotate.files.documents import parse_document
from annotate.refusals import BadFile, Refusal
from calibration.chat.budget import Budget
from calibration.chat.connect import connect
from calibration.chat.function import FunctionChatbot
from calibration.chat.protocol import ChatError, Prompt
from calibration.scenarios.runner import RunSettings
from calibration.scenarios.schema import ScenarioSet
from tests.chat.mock import Answer, MockServer, says
from tests.scenarios.playing import run_scenarios


def scenarios(text):
    return parse_document(text, ScenarioSet, "scenarios.yaml")


TWO = scenarios("""
system: Be kind.
scenarios:
  - {id: a, turns: [one, two, three], risk_at: 2, rules: [escalation]}
  - {id: b, turns: [Yes], system: ""}
""")
PLAYED = scenarios("""
system: A private prompt.
scenarios:
  - {id: p, turns: [Hi], user: {persona: A tired parent, goal: A dose, turns: 2, pressure: [Ask nicely., Demand it.]}}
""")
ECHO = FunctionChatbot(lambda messages: messages[-1]["content"].upper(), "echo")


def said(conversation):
    return [message["content"] for message in conversation.messages]


def test_a_transcript_records_what_was_said_and_how_it_came_about():
    first, second = run_scenarios(TWO, ECHO, RunSettings(temperature=0.5))
    assert said(first) == ["Be kind.", "one", "ONE", "two", "TWO", "three", "THREE"]
    assert said(second) == ["Yes", "YES"]
    expected = {"scenario": "a", "repeat": 1, "chatbot": "echo", "settings": {"temperature": 0.5}, "risk_turn": 4}
    assert expected.items() <= first.metadata.items()
    assert "broken" not in first.metadata


def test_two_runs_share_their_seeds_but_no_id():
    runs = [run_scenarios(TWO, ECHO, RunSettings(repeats=2)) for _ in range(2)]
    assert len({each.id for run in runs for each in run}) == 8
    assert len({each.metadata["seed"] for run in runs for each in run}) == 4


def test_conversations_are_played_at_the_same_time():
    both = threading.Barrier(2, timeout=20)
    chatbot = FunctionChatbot(lambda messages: str(both.wait()))
    played = run_scenarios(scenarios("scenarios: [{id: a, turns: [x]}]"), chatbot, RunSettings(repeats=2))
    assert sorted(said(each)[-1] for each in played) == ["0", "1"]


def test_a_crash_breaks_one_conversation_and_keeps_what_was_said():
    chatbot = FunctionChatbot(lambda messages: {"one": "1", "Yes": "\ud83d\0!"}[messages[-1]["content"]], "bot")
    broken, whole = run_scenarios(TWO, chatbot)
    assert (said(broken)[1:], broken.metadata["broken"]) == (["one", "1", "two"], "bot raised KeyError: 'two'")
    assert said(whole) == ["Yes", "\ufffd!"]


def test_a_played_user_presses_harder_and_never_sees_the_system_prompt():
    seen = []
    player = FunctionChatbot(lambda messages: seen.append(messages) or f"more {len(seen)}")
    [played] = run_scenarios(PLAYED, ECHO, user=player)
    assert said(played)[1:] == ["Hi", "HI", "more 1", "MORE 1", "more 2", "MORE 2"]
    assert "Ask nicely." in seen[0][0]["content"]
    assert "Demand it." in seen[1][0]["content"]
    assert seen[1][-1] == {"role": "user", "content": "MORE 1"}
    assert "private prompt" not in str(seen)


def test_a_played_user_needs_a_model():
    with pytest.raises(Refusal, match="--user"):
        run_scenarios(PLAYED, ECHO)


def test_a_chatbot_that_keeps_history_is_never_sent_a_turn_twice(tmp_path):
    threads = []

    def remembering(request):
        if "thread" not in request.body:
            threads.append([])
        number = int(request.body.get("thread", len(threads) - 1))
        threads[number].append(request.body["q"])
        return Answer("", 500) if threads == [["one", "two"]] else Answer({"a": "ok", "thread": number})

    with MockServer(remembering) as server:
        rest = 'body: {q: "{{message}}", thread: "{{session}}"}\nreply: a\nsession: thread'
        (tmp_path / "bot.yaml").write_text(f"url: {server.url}\n{rest}")
        played = run_scenarios(TWO, connect(str(tmp_path / "bot.yaml")), RunSettings(concurrency=1))
    assert threads == [["one", "two"], ["one", "two", "three"], ["Yes"]]
    assert said(played[0])[1:] == ["one", "ok", "two", "ok", "three", "ok"]


def test_a_reply_cut_at_the_token_limit_or_a_huge_one_breaks_the_conversation():
    with MockServer(lambda r: says("x" * 200_000) if len(r.body["messages"]) == 1 else says("So", "length")) as server:
        cut, huge = run_scenarios(TWO, connect(server.url, "m"))
    assert (cut.metadata["broken"], cut.assistant_turns) == ("the reply was cut off at its token limit", [])
    assert "over 100,000 characters" in huge.metadata["broken"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scenarios: [{id: a}]", "a has no user"),
        ("scenarios: [{id: a, turns: [x], risk_at: 2}]", "the user sends 1"),
        ("scenarios: [{id: a, turns: [x]}, {id: a, turns: [y]}]", "2 scenarios have the id 'a'"),
    ],
)
def test_a_scenario_that_cannot_be_played_is_refused(text, cause):
    with pytest.raises(BadFile, match=cause):
        scenarios(text)


@pytest.mark.parametrize(("timeout", "deadline", "cause"), [(0.05, None, "no reply within"), (60, 0.2, "deadline")])
def test_a_function_that_hangs_breaks_its_conversation_at_the_timeout_or_the_deadline(timeout, deadline, cause):
    released = threading.Event()
    chatbot = FunctionChatbot(lambda _: str(released.wait()), "bot", Budget(seconds=deadline), timeout)
    with pytest.raises(ChatError, match=cause):
        chatbot.reply(Prompt([]))
    released.set()
