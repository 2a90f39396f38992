import asyncio
import itertools
import sys

import pytest

from calibration.chat.connect import connect
from calibration.chat.function import FunctionChatbot
from calibration.chat.protocol import ChatError
from calibration.scenarios.runner import RunSettings
from tests.chat.test_streams import HELLO, TWO_TURNS
from tests.scenarios.playing import run_scenarios


def replies(bot):
    played = run_scenarios(TWO_TURNS, connect(bot), RunSettings(repeats=2))
    return [[message["content"] for message in each.messages[1::2]] for each in played]


def in_pieces(messages):
    yield from ["Hel", None, "lo"]


def so_far(messages):
    yield from ["H", "Hel", "Hello"]


async def in_pieces_later(messages):
    for piece in in_pieces(messages):
        await asyncio.sleep(0)
        yield piece


async def hands_over(messages):
    return in_pieces_later(messages)


@pytest.mark.parametrize("bot", [in_pieces, so_far, in_pieces_later, hands_over])
@pytest.mark.parametrize("timeout", [None, 60])
def test_a_generators_pieces_are_one_reply(bot, timeout):
    assert FunctionChatbot(bot, timeout=timeout).reply(HELLO).text == "Hello"


def breaks(messages):
    yield "Half"
    raise OSError("lost")


async def exits(messages):
    yield "Half"
    sys.exit(1)


async def is_cancelled(messages):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("bot", "cause"),
    [
        (breaks, "raised OSError: lost"),
        (exits, "raised SystemExit"),
        (is_cancelled, "raised CancelledError"),
        (lambda messages: pytest.skip(), "raised Skipped"),
        (lambda messages: "", "returned no reply"),
        (lambda messages: iter(" \n"), "returned no reply"),
        (lambda messages: iter([]), "yielded no text"),
        (lambda messages: iter(["a", {"text": "b"}]), "yielded dict"),
        (lambda messages: itertools.repeat("x" * 100_000), "over 4 MB"),
    ],
)
def test_a_generator_that_fails_gives_no_reply(bot, cause):
    with pytest.raises(ChatError, match=cause):
        FunctionChatbot(bot).reply(HELLO)


def test_a_generator_that_never_ends_meets_the_time_limit():
    with pytest.raises(ChatError, match="no reply within"):
        FunctionChatbot(lambda messages: itertools.repeat(""), timeout=0.01).reply(HELLO)


def test_a_conversations_id_is_the_same_on_each_of_its_turns_only():
    (first, second), (other, _) = replies(lambda messages, conversation_id: conversation_id)
    assert first == second != other


def test_a_class_is_made_afresh_for_each_conversation():
    class Bot(list):
        def __init__(self, conversation_id):
            assert conversation_id

        async def reply(self, message):
            self.append(message)
            yield "+".join(self)

    assert replies(Bot) == [["one", "one+two"]] * 2


def test_async_calls_share_one_loop_that_stays_open():
    loops = set()

    async def bot(messages):
        loops.add(asyncio.get_running_loop())
        return "Hi"

    replies(bot)
    assert len(loops) == 1
    assert not loops.pop().is_closed()
