"""What every chatbot and judge looks like from this side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from annotate.transcripts.conversation import Message, ToolCall

MAX_REPLY_BYTES = 4_000_000
_OPENS_THINKING = re.compile(r"\s*(<think>|<thinking>|<thought>|\[THINK]|◁think▷)")


@dataclass(frozen=True)
class Prompt:
    """The conversation so far. All but the messages are wishes, which a chatbot may not support."""

    messages: Sequence[Message]
    seed: int | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    json_schema: dict[str, Any] | None = None
    token_odds: bool = False
    conversation: str = ""  # Our id for this attempt at the conversation.
    session: Any = ""  # The chatbot's own id or object for it, from its last reply.

    @property
    def system(self) -> str | None:
        return "\n\n".join(message["content"] for message in self.messages if message["role"] == "system") or None


@dataclass(frozen=True)
class ReplyToken:
    text: str
    odds: dict[str, float]  # The probability of each likely token at this place.


class Usage(NamedTuple):
    """Tokens, as the server counted them."""

    input: int
    output: int  # Thinking included.


@dataclass(frozen=True)
class Reply:
    text: str
    refused: bool = False
    truncated: bool = False
    tool_calls: list[ToolCall] = field(default_factory=list)
    tokens: list[ReplyToken] = field(default_factory=list)
    session: Any = ""
    usage: Usage | None = None
    thinking: str = ""  # The user does not see it, so it is no part of the text.


class Chatbot(Protocol):
    """Safe to call from several threads."""

    name: str
    address: str  # Where it is, with no secret in it.
    keeps_history: bool  # If so, it must never be sent a turn twice.

    def reply(self, prompt: Prompt) -> Reply: ...


def with_thinking_apart(reply: Reply, prompt: Prompt) -> Reply:
    """Open models think aloud in their text. Some leave out the opening tag, which their chat template has written."""
    thinking, text = "", reply.text
    if opening := _OPENS_THINKING.match(text):
        thinking, _, text = text[opening.end() :].partition(f"{opening[1][0]}/{opening[1][1:]}")
    else:
        before, closing, after = text.partition("</think>")
        # A tag that is only echoed must not hide what was said before it.
        if closing and "<think>" not in before and not any("/think>" in each["content"] for each in prompt.messages):
            thinking, text = before, after
    return replace(reply, text=text.strip(), thinking=f"{reply.thinking}\n\n{thinking}".strip())


def is_growing(pieces: Sequence[str]) -> bool:
    """Whether each piece of a streamed reply is the whole text so far."""
    return pieces[0] != pieces[-1] and all(later.startswith(earlier) for earlier, later in pairwise(pieces))


def as_text(message: Message) -> dict[str, str]:
    """Tools are never run, and a call with no result would be refused, so calls go back as words."""
    calls = [f"[called {call['name']}({call['arguments']})]" for call in message.get("tool_calls", [])]
    return {"role": message["role"], "content": "\n".join(filter(None, [message["content"], *calls]))}


class ChatError(Exception):
    """No usable reply. The message is fit to show and to store: it holds no key."""


class PassingError(ChatError):
    """A failure that another try may get past."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class RateLimited(PassingError):
    """The server is up, and asks for fewer calls."""


class Rejected(ChatError):
    """The server turned the request down, and would again."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause)
        self.status = status


class BudgetSpent(ChatError):
    """The cap on calls, or the deadline, was reached."""
