"""A Python function as a chatbot."""

import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from copy import deepcopy

from calibration.chat.budget import Budget
from calibration.chat.protocol import ChatError, Prompt, Reply, with_thinking_apart


class FunctionChatbot:
    """Calls `function(messages)`, with `seed` too if it takes one, and expects text."""

    keeps_history = False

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
        self._function = function
        self._takes_seed = "seed" in inspect.signature(function).parameters
        self._budget = budget or Budget()
        self._timeout = timeout

    def reply(self, prompt: Prompt) -> Reply:
        self._budget.spend()
        outcome: Future[object] = Future()
        if self._timeout is None:
            self._settle(outcome, prompt)
        else:
            # Python cannot stop a function, so one that hangs is left behind on a thread that exit does not wait for.
            threading.Thread(target=self._settle, args=(outcome, prompt), daemon=True).start()
            if not wait([outcome], min(self._timeout, self._budget.seconds_left)).done:
                self._budget.check_time()
                raise ChatError(f"{self.name} gave no reply within {self._timeout:g} seconds")
        if error := outcome.exception():
            raise ChatError(f"{self.name} raised {type(error).__name__}: {error}") from error
        if not isinstance(text := outcome.result(), str):
            raise ChatError(f"{self.name} returned {type(text).__name__}, not text")
        reply = with_thinking_apart(Reply(text), prompt)
        if reply.thinking and not reply.text:
            raise ChatError(f"{self.name} returned its thinking, and no reply")
        return reply

    def _settle(self, outcome: Future[object], prompt: Prompt) -> None:
        try:
            outcome.set_result(self._call(prompt))
        except (Exception, SystemExit) as error:  # noqa: BLE001 - The user's own code breaks one conversation only.
            outcome.set_exception(error)

    def _call(self, prompt: Prompt) -> object:
        seed = {"seed": prompt.seed} if self._takes_seed else {}
        result = self._function(deepcopy(list(prompt.messages)), **seed)
        if inspect.iscoroutine(result):
            import asyncio

            return asyncio.run(result)
        return result
