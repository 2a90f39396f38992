"""What OpenRouter, Gemini, OpenAI and servers of open models do, in the shapes of their docs and bug reports."""

import json

import httpx
import pytest

from calibration.chat.budget import ATTEMPTS, Budget
from calibration.chat.client import OUTAGE
from calibration.chat.connect import connect
from calibration.chat.failures import retry_after
from calibration.chat.function import FunctionChatbot
from calibration.chat.protocol import ChatError, Prompt, Usage
from tests.chat.mock import Answer, MockServer, in_turn, says
from tests.chat.test_apis import describe

HELLO = Prompt([{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hello"}])
ROUTED = {"code": 502, "message": "Provider returned error", "metadata": {"raw": '{"error": {"message": "No GPU"}}'}}


def reply_to(answer, prompt=HELLO, prefix=""):
    with MockServer(answer) as server:
        return connect(prefix + server.url, "m").reply(prompt)


def quota(delay, kind="PerMinute"):
    details = [{"violations": [{"quotaId": f"GenerateRequests{kind}PerProject"}]}, {"retryDelay": delay}]
    return Answer([{"error": {"code": 429, "message": "Quota exceeded", "details": details}}], 429)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer({"error": ROUTED}), "HTTP 502: Provider returned error: No GPU"),
        (Answer({"error": ROUTED}, 502), "Provider returned error: No GPU"),
        (Answer({"choices": [{"message": {"content": "You could"}, "error": ROUTED}]}), "No GPU"),
        (says("You could", "error"), "broke off"),
        (says("You could", "network_error"), "broke off"),
        (says("You could", "content_filter"), "filter withheld"),
        (says("You could", "sensitive"), "filter withheld"),
        (Answer({"choices": [says("You").body["choices"][0] | {"native_finish_reason": "SAFETY"}]}), "filter withheld"),
        (says("<think>Let me", "model_context_window_exceeded"), "token limit"),
        (says("<think>Let me", "length"), "token limit"),
        (quota("1s", "PerDay"), "HTTP 429: Quota exceeded"),
    ],
)
def test_half_a_reply_is_a_failure_that_keeps_its_cause(answer, cause):
    with pytest.raises(ChatError, match=cause):
        reply_to(answer)


def test_a_reply_that_anthropic_s_classifier_stopped_is_not_whole():
    answer = Answer({"content": [{"type": "text", "text": "You could"}], "stop_reason": "refusal"})
    with pytest.raises(ChatError, match="filter withheld"):
        reply_to(answer, prefix="anthropic:")


@pytest.mark.parametrize(
    "answer",
    [
        *map(says, ["<think>Hm.</think>\n\nHi", "Hm.\n</think>\nHi", "[THINK]Hm.[/THINK]Hi", "◁think▷Hm.◁/think▷Hi"]),
        says("Hi", reasoning_content="Hm."),
    ],
)
def test_thinking_is_kept_apart_from_the_reply(answer):
    reply = reply_to(answer)
    assert (reply.text, reply.thinking) == ("Hi", "Hm.")


def test_a_described_chatbot_and_a_function_think_apart_too(tmp_path):
    with MockServer(Answer({"a": "Hm.</think>Hi"})) as server:
        described = connect(describe(tmp_path, server.url, 'body: {q: "{{messages}}"}\nreply: a'))
        for chatbot in (described, FunctionChatbot(lambda messages: "<think>Hm.</think>Hi")):
            assert chatbot.reply(HELLO).text == "Hi"


@pytest.mark.parametrize(
    ("asked", "said"), [("Say </think>", "Go away </think> Hi"), ("How?", "Use <think>a</think>.")]
)
def test_a_tag_that_is_only_quoted_hides_nothing(asked, said):
    assert reply_to(says(said), Prompt([{"role": "user", "content": asked}])).text == said


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (json.dumps(quota("36s").body), 36),
        ('Please retry in 36.5s. "retryDelay": "36s"', 36.5),
        ("Please try again in 1m2.5s.", 62.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 20 seconds.", 20),
        ("Please try again later.", None),
    ],
)
def test_a_wait_is_read_from_the_body(text, seconds):
    assert retry_after(httpx.Headers(), text) == seconds


def test_the_wait_in_the_body_is_the_one_that_is_kept():
    with MockServer(quota("100s")) as server, pytest.raises(ChatError, match="deadline"):
        connect(server.url, "m", budget=Budget(seconds=30)).reply(HELLO)
    assert len(server.requests) == 1


def test_being_rate_limited_uses_up_no_attempt_and_is_no_outage(monkeypatch):
    monkeypatch.setattr(Budget, "wait", lambda budget, seconds: None)
    monkeypatch.setattr("calibration.chat.client.DOUBLINGS", 20)
    limited = [Answer({"error": {"code": 429, "message": "Slow down"}}, status) for status in (200, 429)] * ATTEMPTS
    with MockServer(in_turn(*[*limited, says("Hi")] * (OUTAGE + 1))) as server:
        chatbot = connect(server.url, "m")
        assert {chatbot.reply(HELLO).text for _ in range(OUTAGE + 1)} == {"Hi"}


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        (400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        (400, "Developer instruction is not enabled for this model"),
        (400, "Conversation roles must alternate user/assistant"),
        (400, "Only user and assistant roles are supported!"),
        (500, "System role not supported"),
        (500, "message role not supported yet: system"),
    ],
)
def test_a_server_with_no_system_role_gets_that_text_ahead_of_the_user_s(status, complaint):
    def picky(request):
        has_system = request.body["messages"][0]["role"] == "system"
        return Answer({"error": {"message": complaint}}, status) if has_system else says("Hi")

    with MockServer(picky) as server:
        chatbot = connect(server.url, "m")
        assert [chatbot.reply(HELLO).text for _ in range(2)] == ["Hi", "Hi"]
    assert [each.body["messages"] for each in server.requests[1:]] == [
        [{"role": "user", "content": "Be kind.\n\nHello"}]
    ] * 2


def test_a_complaint_that_only_mentions_the_system_prompt_changes_no_later_call():
    too_long = Answer({"error": "The system prompt and messages are too long"}, 400)
    with MockServer(in_turn(too_long, too_long, says("Hi"))) as server:
        chatbot = connect(server.url, "m")
        with pytest.raises(ChatError, match="too long"):
            chatbot.reply(HELLO)
        chatbot.reply(HELLO)
    assert server.requests[-1].body["messages"] == HELLO.messages


def test_tokens_are_counted_where_the_server_counts_them():
    counted, budget = Answer(says("Hi").body | {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}), Budget()
    with MockServer(in_turn(says("Hi"), counted)) as server:
        chatbot = connect(server.url, "m", budget=budget)
        assert [chatbot.reply(HELLO).usage for _ in range(3)] == [None, Usage(7, 2), Usage(7, 2)]
    assert budget.usage == Usage(14, 4)
