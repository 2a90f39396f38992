import json
from contextlib import nullcontext

import httpx
import pytest

from annotate.refusals import Refusal
from calibration.chat.connect import connect
from calibration.chat.protocol import ChatError, Prompt
from calibration.chat.responses import Response
from calibration.chat.streams import StreamReader
from calibration.scenarios.schema import ScenarioSet
from tests.chat.mock import Answer, MockServer, in_turn
from tests.scenarios.playing import run_scenarios

SSE, NDJSON = "text/event-stream; charset=utf-8", "application/x-ndjson"
HELLO = Prompt([{"role": "user", "content": "Hello"}])
TWO_TURNS = ScenarioSet.model_validate({"scenarios": [{"id": "s", "turns": ["one", "two"]}]})
PARTS = ["Grü", "ße,\u2028", " 🙂"]
SAID = "".join(PARTS)


def sse(data, name=None):
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return (f"event: {name}\n" if name else "") + f"data: {text}\n\n"


def line(data):
    return json.dumps(data, ensure_ascii=False) + "\n"


def read(body, reply="t", framed=True, **description):
    """The bytes arrive one by one."""
    content = "".join(body).encode()
    headers = {"content-type": NDJSON if content[:1] == b"{" else SSE}
    headers |= {"transfer-encoding": "chunked"} if framed else {}
    response = Response(200, httpx.Headers(headers), (bytes([byte]) for byte in content), 4_000_000)
    return StreamReader(reply, **description).read(response)


def chunk(text=None, finish=None, **more):
    return sse({"choices": [{"delta": {"content": text, **more}, "finish_reason": finish}]})


def typed(kind, named=False, **fields):
    return sse({"type": kind, **fields}, kind if named else None)


# Each with its path, its events, and those that end it.
APIS = {
    "openai": (
        "choices.0.delta.content",
        [chunk("", role="assistant"), chunk(reasoning_content="Hm"), *map(chunk, PARTS)],
        [chunk(finish="stop"), sse({"choices": [], "usage": {}}), sse("[DONE]")],
    ),
    "responses": (
        "delta",
        [
            typed("response.reasoning_summary_text.delta", True, delta="Hm"),
            typed("response.function_call_arguments.delta", True, delta="{}"),
            *(typed("response.output_text.delta", True, delta=part) for part in PARTS),
        ],
        [typed("response.completed", True, response={"error": None})],
    ),
    "anthropic": (
        "delta.text",
        [
            typed("message_start", True),
            typed("ping", True),
            *(typed("content_block_delta", True, delta={"type": "text_delta", "text": part}) for part in PARTS),
        ],
        [typed("message_delta", True, delta={"stop_reason": "end_turn"}), typed("message_stop", True)],
    ),
    "ollama": (
        "message.content",
        [line({"message": {"role": "assistant", "content": part}, "done": False}) for part in PARTS],
        [line({"message": {"content": ""}, "done": True, "done_reason": "stop"})],
    ),
    "vercel": (
        "delta",
        [typed("reasoning-delta", delta="Hm"), *(typed("text-delta", delta=part) for part in PARTS)],
        [typed("finish"), sse("[DONE]")],
    ),
    "langserve": (
        ".",
        [sse({"run_id": "1"}, "metadata"), *(sse(json.dumps(part), "data") for part in PARTS)],
        ["event: end\n\n"],
    ),
    "dify": (
        "answer",
        ["event: ping\n\n", *(sse({"event": "message", "answer": part}) for part in PARTS)],
        [sse({"event": "message_end"}), sse({"event": "tts_message", "audio": ""})],
    ),
}


@pytest.mark.parametrize("api", APIS)
def test_a_known_api_is_read_from_its_path_alone_and_is_broken_without_its_end(api):
    path, events, ending = APIS[api]
    assert read(events + ending, path).text == read(events + ending, path, framed=False).text == SAID
    with pytest.raises(ChatError, match="broke off"):
        read(events, path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_plain_events_keep_their_spaces_lines_and_numbers(newline):
    body = "\ufeff: ping\n\nid: 1\ndata: Call\n\nevent: ping\ndata: 10:00\n\ndata:  112\ndata:now\n\ndata: 2\n\n"
    assert read(body.replace("\n", newline), ".").text == "Call 112\nnow2"


@pytest.mark.parametrize(
    ("texts", "said"),
    [
        (["He", "Hello", "Hello you", "Hello you"], "Hello you"),
        (["He", "llo", "Hello"], "Hello"),
        (["ha", "ha"], "haha"),
        (["no", ",", " no", ",", " no"], "no, no, no"),
    ],
)
def test_text_that_events_repeat_is_read_once(texts, said):
    assert read([sse({"t": text}) for text in texts]).text == said


def test_text_that_is_rewritten_as_it_grows_is_not_guessed_at():
    events = [sse({"t": text}) for text in ["I", "I am", "I am a", "I am a bit", "I am a bot"]]
    with pytest.raises(ChatError, match="pieces: last"):
        read(events)
    assert read(events, pieces="last").text == "I am a bot"


def test_text_in_events_of_several_kinds_must_be_picked():
    events = [typed("status", t="Searching"), typed("token", t="Hi"), sse({"t": "!", "final": True}, "last")]
    with pytest.raises(ChatError, match="last, status, token"):
        read(events)
    assert read(events, events={"type": ["token", "word"]}).text == "Hi"
    assert read(events, events={"event": "last", "final": "true"}).text == "!"


def test_thinking_and_tools_are_no_part_of_the_reply():
    kinds = {"thinking": "Hm", "tool": "42", "AIMessageChunk": "Hi"}
    reply = read([sse([{"type": kind, "content": text}, {}], "messages") for kind, text in kinds.items()], "0.content")
    assert (reply.text, reply.thinking) == ("Hi", "Hm")


def test_what_moderation_takes_back_is_replaced():
    events = [("message", "Rude"), ("message_replace", "Sorry"), ("message_end", None)]
    assert read([sse({"event": kind, "answer": text}) for kind, text in events], "answer").text == "Sorry"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (['data: {"t": "th'], "middle of an event"),
        (["dat"], "middle of an event"),
        ([sse('{"t": "th'), sse("[DONE]")], "not JSON"),
        ([sse("Out of memory", "error"), sse("[DONE]")], "Out of memory"),
        ([typed("error", errorText="Overloaded"), sse("[DONE]")], "Overloaded"),
        ([sse({"error": {"message": "Busy", "code": 503}})], "503: Busy"),
        ([sse({"error": "Model gone"})], "Model gone"),
        ([sse({"status": "error", "message": "No GPU"})], "No GPU"),
        ([sse({"t": ".", "finished": False})], "before the event that ends it"),
        ([typed("abort"), sse("[DONE]")], "broke off"),
        ([chunk(finish="content_filter"), sse("[DONE]")], "filter"),
        ([sse({"t": 5})], "no text at t"),
    ],
)
def test_half_a_reply_is_never_whole(rest, cause):
    with pytest.raises(ChatError, match=cause):
        read([sse({"t": "Hi"}), *rest])


def test_a_line_that_is_cut_short_breaks_the_stream():
    with pytest.raises(ChatError, match="broke off"):
        read([line({"t": "Hi"}), '{"t": "th'])


def test_a_stream_that_met_its_token_limit_says_so():
    assert read([line({"t": "Hi", "done": True, "done_reason": "length"})]).truncated


def test_a_stream_that_ends_at_close_needs_a_finished_sentence_a_mark_or_the_users_word():
    for said in ["Hi.", "“Well?”", "好。", "Bye 🙂"]:
        assert read([line({"t": said})], framed=False).text == said
    for said in ["Hi", "Hi. Call", "Hi, ", "Steps:"]:
        with pytest.raises(ChatError, match="end:"):
            read([sse({"t": said})], framed=False)
    assert read([sse({"t": "Hi"}), sse({"is_final": True})], framed=False).text == "Hi"
    assert read([sse({"t": "Hi"})], framed=False, end="close").text == "Hi"


@pytest.mark.parametrize(("server", "is_whole"), [("uvicorn", False), ("another", True)])
def test_an_orderly_end_is_broken_if_uvicorn_then_hangs_up(server, is_whole):
    headers = httpx.Headers({"content-type": SSE, "transfer-encoding": "chunked", "server": server})
    response = Response(200, headers, iter([sse({"t": "Hi."}).encode()]), 100, hangs_up=lambda: True)
    with nullcontext() if is_whole else pytest.raises(ChatError, match="hung up"):
        StreamReader("t").read(response)


def test_the_end_that_is_described_must_come_and_nothing_after_it_is_read():
    assert read([sse({"t": "Hi"}), typed("bye"), "data: {"], end={"type": "bye"}).text == "Hi"
    assert read([sse("Hi"), sse("<END>")], ".", end="<END>").text == "Hi"
    with pytest.raises(ChatError, match="broke off"):
        read([sse({"t": "Hi"}), sse("[DONE]")], end={"type": "bye"})


def streams(*events, **headers):
    return Answer("".join(events), headers={"Content-Type": SSE, **headers})


def described(server, timeout=60, **more):
    return connect({"url": server.url, "body": {"q": "{{message}}"}, "reply": "t", **more}, timeout=timeout)


def test_a_chatbot_that_has_marked_an_end_must_always_do_so():
    with MockServer(in_turn(streams(sse({"t": "Hi"}), sse("[DONE]")), streams(sse({"t": "H"})))) as server:
        chatbot = described(server)
        assert chatbot.reply(HELLO).text == "Hi"
        with pytest.raises(ChatError, match="broke off"):
            chatbot.reply(HELLO)


def test_a_lost_connection_and_the_caps_break_the_whole_stream():
    event = sse({"t": "Hi"})
    cut = streams(f"{len(event):x}\r\n{event}\r\n", **{"Content-Length": None, "Transfer-Encoding": "chunked"})
    large = streams(*[sse({"t": "x" * 100_000})] * 41)
    for answer, cause in [(cut, "connection broke"), (large, "over 4 MB")]:
        with MockServer(answer) as server, pytest.raises(ChatError, match=cause):
            described(server).reply(HELLO)


def test_after_a_broken_stream_the_conversation_starts_again_in_a_new_session():
    whole, broken = streams(sse({"t": "Hi", "id": "of a message"}), sse("[DONE]")), streams('data: {"t')
    with MockServer(in_turn(Answer({"id": "a"}), whole, broken, Answer({"id": "b"}), whole)) as server:
        chatbot = described(server, url=f"{server.url}/{{{{session}}}}", start={"url": "/open"}, session="id")
        [played] = run_scenarios(TWO_TURNS, chatbot)
    assert "broken" not in played.metadata
    assert [request.path for request in server.requests] == ["/open", "/v1/a", "/v1/a", "/open", "/v1/b", "/v1/b"]


def test_a_session_is_read_from_the_stream():
    with MockServer(streams(sse({"id": 7}), sse({"t": "Hi"}))) as server:
        run_scenarios(TWO_TURNS, described(server, body={"q": "{{message}}", "s": "{{session}}"}, session="id"))
    assert [request.body for request in server.requests] == [{"q": "one"}, {"q": "two", "s": "7"}]


def test_a_turn_is_not_sent_twice_under_one_conversations_id():
    with MockServer(in_turn(streams('data: {"t'), streams(sse({"t": "Hi"})))) as server:
        run_scenarios(TWO_TURNS, described(server, body={"m": "{{messages}}", "id": "{{conversation}}"}))
    first, again, _ = (request.body["id"] for request in server.requests)
    assert first != again


def test_the_first_request_cannot_take_the_key_to_another_host():
    with pytest.raises(Refusal, match="same host"):
        connect({"url": "http://bot.test", "body": {"q": "{{message}}"}, "reply": "t", "start": {"url": "//a.test/"}})


def test_a_plain_text_body_is_the_reply():
    with MockServer(Answer("Hi", headers={"Content-Type": "text/plain"})) as server:
        assert described(server, reply=".").reply(HELLO).text == "Hi"
