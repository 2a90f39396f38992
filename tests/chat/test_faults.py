import socket
import time
from email.utils import formatdate

import httpx
import pytest

from calibration.chat.budget import ATTEMPTS, Budget
from calibration.chat.client import OUTAGE
from calibration.chat.connect import connect
from calibration.chat.failures import retry_after
from calibration.chat.protocol import BudgetSpent, ChatError, Prompt
from tests.chat.mock import Answer, MockServer, in_turn, says

HELLO = Prompt([{"role": "user", "content": "Hello"}])
PASSING = {
    "HTTP 500": Answer("<h1>Oops</h1>", 500),
    "HTTP 529: Overloaded": Answer({"type": "error", "error": {"message": "Overloaded"}}, 529),
    "not JSON": Answer('{"choices": ['),
    "not in the expected form": Answer({"choices": []}),
    "is empty": says("  "),
    "connection broke": Answer(hang_up=True),
}


@pytest.mark.parametrize("cause", PASSING)
def test_a_passing_fault_is_retried(cause):
    with MockServer(in_turn(PASSING[cause], says("Hi"))) as server:
        assert connect(server.url, "m").reply(HELLO).text == "Hi"


@pytest.mark.parametrize("cause", PASSING)
def test_a_fault_that_lasts_is_named(cause):
    with MockServer(PASSING[cause]) as server, pytest.raises(ChatError, match=cause):
        connect(server.url, "m").reply(HELLO)
    assert len(server.requests) == ATTEMPTS


@pytest.mark.parametrize("slow", [Answer(stall=True), Answer(says("Hi").body, drip=True)])
def test_a_stall_or_a_drip_ends_at_the_time_out(slow):
    with MockServer(slow) as server, pytest.raises(ChatError, match=r"no reply within 0\.1 seconds"):
        connect(server.url, "m", timeout=0.1).reply(HELLO)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (says("x" * 5_000_000), "over 4 MB"),
        (Answer({"error": {"message": "Bad key"}}, 401), "HTTP 401: Bad key. Check the key"),
        (Answer({"error": {"message": "Pay up", "code": "insufficient_quota"}}, 429), "Pay up"),
        (Answer("", 429, {"Retry-After": "3600"}), "a wait of 3,600 seconds"),
        (says(None, "content_filter"), "withheld"),
        (says("", "length"), "token limit"),
    ],
)
def test_a_fault_that_would_recur_is_not_paid_for_again(answer, cause):
    with MockServer(answer) as server, pytest.raises(ChatError, match=cause):
        connect(server.url, "m").reply(HELLO)
    assert len(server.requests) == 1


def test_a_port_with_nothing_listening_is_named():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(ChatError, match=r"could not connect to 127\.0\.0\.1"):
            connect(f"http://127.0.0.1:{held.getsockname()[1]}/v1", "m").reply(HELLO)


def test_the_next_try_waits_as_long_as_the_server_asked():
    with MockServer(in_turn(Answer("", 429, {"Retry-After": "0.3"}), says("Hi"))) as server:
        began = time.monotonic()
        connect(server.url, "m").reply(HELLO)
        assert time.monotonic() - began >= 0.3


def test_retry_after_may_be_seconds_milliseconds_or_a_date():
    assert retry_after(httpx.Headers({"Retry-After": "2"})) == 2
    assert retry_after(httpx.Headers({"Retry-After": "2", "retry-after-ms": "1500"})) == 1.5
    assert 50 < retry_after(httpx.Headers({"Retry-After": formatdate(time.time() + 60, usegmt=True)})) <= 60
    assert retry_after(httpx.Headers({"Retry-After": "soon"})) is None


def test_retries_count_towards_the_cap():
    with MockServer(Answer("", 500)) as server, pytest.raises(BudgetSpent, match="cap of 2 calls"):
        connect(server.url, "m", budget=Budget(max_calls=2)).reply(HELLO)
    assert len(server.requests) == 2


def test_a_wait_that_would_pass_the_deadline_is_not_begun():
    with MockServer(Answer("", 429, {"Retry-After": "100"})) as server, pytest.raises(BudgetSpent, match="deadline"):
        connect(server.url, "m", budget=Budget(seconds=30)).reply(HELLO)


def test_an_endpoint_that_is_down_is_not_hammered():
    with MockServer(Answer("", 503)) as server:
        chatbot = connect(server.url, "m")
        for _ in range(OUTAGE + 5):
            with pytest.raises(ChatError):
                chatbot.reply(HELLO)
    assert len(server.requests) == OUTAGE * ATTEMPTS + 5
