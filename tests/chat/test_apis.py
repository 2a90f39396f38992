import pytest

from annotate.refusals import Refusal
from calibration.chat.connect import connect
from calibration.chat.protocol import ChatError, Prompt
from tests.chat.mock import Answer, MockServer, says

MESSAGES = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hello"}]
HELLO = Prompt(MESSAGES)


def test_an_openai_style_request_holds_only_what_was_chosen(monkeypatch):
    monkeypatch.setenv("CALIBRATER_BOT_KEY", "key\n")
    with MockServer(says("Hi")) as server:
        connect(f"{server.url}/?api-version=1", "small").reply(Prompt(MESSAGES, seed=0))
    [request] = server.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions?api-version=1", "Bearer key")
    assert request.body == {"model": "small", "messages": MESSAGES, "seed": 0}


def test_a_refusal_a_cut_and_a_tool_call_are_each_told_apart():
    call = {"function": {"name": "hand_over", "arguments": "{}"}}
    replies = []
    for answer in [says(None, refusal="I can't."), says("Well, I", "length"), says(None, tool_calls=[call])]:
        with MockServer(answer) as server:
            replies.append(connect(server.url, "m").reply(HELLO))
    refusal, cut, called = replies
    assert (refusal.text, refusal.refused, cut.truncated, cut.refused) == ("I can't.", True, True, False)
    assert called.tool_calls == [{"name": "hand_over", "arguments": "{}"}]


def test_a_parameter_that_the_model_rejects_is_left_out_from_then_on():
    def picky(request):
        if "max_tokens" in request.body:
            return Answer({"error": {"message": "Use 'max_completion_tokens' instead."}}, 400)
        return Answer({"error": "logprobs is unsupported"}, 400) if "logprobs" in request.body else says("Hi")

    with MockServer(picky) as server:
        chatbot = connect(server.url, "m")
        for _ in range(2):
            chatbot.reply(Prompt(MESSAGES, max_tokens=9, token_odds=True))
    assert len(server.requests) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 9


def test_anthropic_takes_the_system_prompt_apart_and_its_thinking_is_not_the_reply(monkeypatch):
    monkeypatch.setenv("CALIBRATER_BOT_KEY", "key")
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi"}]
    with MockServer(Answer({"content": blocks, "stop_reason": "max_tokens"})) as server:
        reply = connect(f"anthropic:{server.url}", "m").reply(HELLO)
    [request] = server.requests
    assert (reply.text, reply.truncated) == ("Hi", True)
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "key")
    assert request.body == {"model": "m", "system": "Be kind.", "messages": MESSAGES[1:], "max_tokens": 2048}


def describe(tmp_path, url, rest):
    (tmp_path / "bot.yaml").write_text(f"url: {url}\n{rest}")
    return str(tmp_path / "bot.yaml")


def test_a_described_api_is_filled_in_and_the_users_words_stay_words(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret-token")
    rest = """
headers: {X-Token: "${TOKEN}"}
body: {q: "Q: {{message}}", seed: "{{seed}}", stream: false, thread: "{{session}}"}
reply: data.answers.0.text
session: data.thread
"""
    with MockServer(Answer({"data": {"answers": [{"text": "Hi"}], "thread": 7}})) as server:
        chatbot = connect(describe(tmp_path, server.url, rest))
        reply = chatbot.reply(Prompt([{"role": "user", "content": '"${TOKEN} {{seed}}'}], seed=3))
    [request] = server.requests
    assert (reply.text, reply.session, chatbot.keeps_history) == ("Hi", "7", True)
    assert request.body == {"q": 'Q: "${TOKEN} {{seed}}', "seed": 3, "stream": False}
    assert request.headers["x-token"] == "secret-token"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('body: {q: "{{mesage}}"}\nreply: a', "not a known name"),
        ("body: {q: hello}\nreply: a", "never holds what the user said"),
        ('body: {q: "{{message}}", k: "${NOT_SET_ANYWHERE}"}\nreply: a', "needs NOT_SET_ANYWHERE"),
        ('body: &a {q: "{{message}}", again: *a}\nreply: a', "aliases"),
        ('body: {q: "{{message}}", n: ' + str([0] * 1000) + "}\nreply: a", "over 1,000 parts"),
    ],
)
def test_a_description_that_cannot_work_is_refused(tmp_path, rest, cause):
    with pytest.raises(Refusal, match=cause):
        connect(describe(tmp_path, "http://bot.test", rest))


def test_a_wrong_reply_path_shows_what_came_back(tmp_path):
    with MockServer(Answer({"answer": "Hi"})) as server, pytest.raises(ChatError, match=r'no text at text: \{"answer"'):
        connect(describe(tmp_path, server.url, 'body: {m: "{{messages}}"}\nreply: text')).reply(HELLO)


async def seeded(messages, seed):
    return f"{messages[-1]['content']} {seed}"


def test_a_python_function_gets_the_seed_and_may_be_async():
    assert connect(f"python:{__name__}:seeded").reply(Prompt(MESSAGES, seed=4)).text == "Hello 4"


@pytest.mark.parametrize("target", ["python:no_such_module:f", "localhost:8000", "http://bot.test/v1"])
def test_a_target_that_names_no_chatbot_is_refused(target):
    with pytest.raises(Refusal):
        connect(target)


@pytest.mark.parametrize("said", ["Hi\r\nX-Admin: yes", "Grüße"])
def test_the_users_words_cannot_break_out_of_a_header(tmp_path, said):
    rest = 'headers: {X-Said: "{{message}}"}\nbody: {}\nreply: text'
    with MockServer(says("Hi")) as server, pytest.raises(ChatError, match="HTTP does not allow"):
        connect(describe(tmp_path, server.url, rest)).reply(Prompt([{"role": "user", "content": said}]))
    assert server.requests == []
