"""A Python function, generator or class as a chatbot."""

import asyncio
import inspect
import re
import threading
import time
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import Future, wait
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from calibration.chat.budget import Budget
from calibration.chat.protocol import MAX_REPLY_BYTES, ChatError, Prompt, Reply, is_growing, with_thinking_apart

_ONE_MESSAGE = re.compile(r"(user_)?(message|msg|text|input|prompt|query|question)")
_CONVERSATION = {"conversation_id", "conversation"}
_starting = threading.Lock()


class FunctionChatbot:
    """Calls `function(messages)`, with `seed` and `conversation_id` if it takes them, and expects text or its pieces.

    A class is made afresh for each conversation, and its `reply` method, or else the object itself, is called so.
    """

    def __init__(
        self,
        function: Callable[..., object],
        name: str | None = None,
        budget: Budget | None = None,
        timeout: float | None = None,
    ) -> None:
        own_name = getattr(function, "__name__", type(function).__name__)
        self.name = name or own_name
        self.address = f"python:{function.__module__}:{own_name}"
        _, *options = inspect.signature(function).parameters or [""]
        self.keeps_history = inspect.isclass(function) or bool(_CONVERSATION & set(options))
        self._function = function
        self._budget = budget or Budget()
        self._timeout = timeout

    def reply(self, prompt: Prompt) -> Reply:
        self._budget.spend()
        outcome: Future[Reply] = Future()
        seconds = min(self._timeout or threading.TIMEOUT_MAX, self._budget.seconds_left)
        pieces = _Pieces(self.name, time.monotonic() + seconds)
        if self._timeout is None:
            self._settle(outcome, prompt, pieces)
        else:
            # Python cannot stop a function, so one that hangs is left behind on a thread that exit does not wait for.
            threading.Thread(target=self._settle, args=(outcome, prompt, pieces), daemon=True).start()
        if not wait([outcome], seconds).done or isinstance(outcome.exception(), _OutOfTime):
            self._budget.check_time()
            raise ChatError(f"{self.name} gave no reply within {seconds:g} seconds")
        if isinstance(error := outcome.exception(), ChatError):
            raise error
        if error:
            raise ChatError(f"{self.name} raised {type(error).__name__}: {error}") from error
        reply = with_thinking_apart(outcome.result(), prompt)
        if not reply.text:  # Silence breaks no rule, so it would pass them all.
            raise ChatError(f"{self.name} returned {'its thinking, and ' * bool(reply.thinking)}no reply")
        return reply

    def _settle(self, outcome: Future[Reply], prompt: Prompt, pieces: "_Pieces") -> None:
        try:
            outcome.set_result(self._call(prompt, pieces))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # noqa: BLE001 - The user's own code breaks one conversation only.
            outcome.set_exception(error)

    def _call(self, prompt: Prompt, pieces: "_Pieces") -> Reply:
        function: Any = self._function
        session: Any = ""
        if inspect.isclass(function):
            is_made = isinstance(prompt.session, function)
            session = prompt.session if is_made else function(**_options(function, prompt, 0))
            function = getattr(session, "reply", session)
            if not callable(function):
                raise ChatError(f"{self.name} has neither a reply method nor __call__")
        first = next(iter(inspect.signature(function).parameters.values()), None)
        takes_one = (
            self.keeps_history and first and (first.annotation in (str, "str") or _ONE_MESSAGE.fullmatch(first.name))
        )
        said = prompt.messages[-1]["content"] if takes_one else deepcopy(list(prompt.messages))
        return Reply(pieces.text_of(function(said, **_options(function, prompt, 1))), session=session)


def _options(function: Callable[..., object], prompt: Prompt, skipped: int) -> dict[str, object]:
    offered = {"seed": prompt.seed} | dict.fromkeys(_CONVERSATION, prompt.conversation)
    return {name: offered[name] for name in list(inspect.signature(function).parameters)[skipped:] if name in offered}


class _OutOfTime(Exception):
    pass


@dataclass
class _Pieces:
    """Gathers one reply, and stops a generator that runs past the caps."""

    name: str
    deadline: float
    texts: list[str] = field(default_factory=list)
    size: int = 0

    def text_of(self, result: object) -> str:
        if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
            with _starting:
                loop = _loop()
            awaited = asyncio.run_coroutine_threadsafe(self._awaited(result), loop)
            if not wait([awaited], self.deadline - time.monotonic()).done:
                awaited.cancel()
                raise _OutOfTime
            result = awaited.result()
        if isinstance(result, BaseException):
            raise result
        if isinstance(result, str):
            return result
        if not isinstance(result, Iterator):
            raise ChatError(f"{self.name} returned {type(result).__name__}, not text")
        for piece in result:
            self._add(piece)
        if not self.texts:
            raise ChatError(f"{self.name} yielded no text")
        return self.texts[-1] if is_growing(self.texts) else "".join(self.texts)

    async def _awaited(self, result: Any) -> object:
        try:
            result = await result if inspect.isawaitable(result) else result
            if not isinstance(result, AsyncIterable):
                return result
            async for piece in result:
                self._add(piece)
        except BaseException as error:  # noqa: BLE001 - SystemExit would stop the loop, and a cancellation go unseen.
            return error
        return iter(())

    def _add(self, piece: object) -> None:
        if time.monotonic() > self.deadline:
            raise _OutOfTime
        if not isinstance(piece, str | None):  # Providers' own libraries give None for a chunk without text.
            raise ChatError(f"{self.name} yielded {type(piece).__name__}, not text")
        if piece:
            self.texts.append(piece)
            self.size += len(piece)
        if self.size > MAX_REPLY_BYTES:
            raise ChatError(f"the reply is over {MAX_REPLY_BYTES // 1_000_000} MB")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for every call, as in a server, since an async client belongs to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
