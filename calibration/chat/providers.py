"""The OpenAI-style and Anthropic APIs."""

import json
import math
import re
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from annotate.refusals import Refusal
from annotate.transcripts.conversation import ToolCall
from calibration.chat.addresses import parse_address, without_secrets
from calibration.chat.client import MAX_BYTES_WITH_ODDS, Client
from calibration.chat.failures import SYSTEM_REFUSED, is_cut
from calibration.chat.protocol import (
    MAX_REPLY_BYTES,
    ChatError,
    PassingError,
    Prompt,
    Rejected,
    Reply,
    ReplyToken,
    Usage,
    as_text,
    with_thinking_apart,
)

LIKELY_TOKENS = 5  # Azure's cap. Asking every server for the same number keeps their scores alike.
DEFAULT_MAX_TOKENS = 2048  # Anthropic's API demands a limit.


class _Provider(ABC):
    keeps_history = False
    PATH: ClassVar[str]
    USAGE: ClassVar[tuple[str, str]]
    # The parts of a prompt that can be done without, each with the pattern by which a server's complaint names it.
    OPTIONAL: ClassVar[dict[str, str]]

    def __init__(self, address: str, model: str, key: str, client: Client) -> None:
        base = parse_address(address)
        if not (key.isascii() and key.isprintable()):
            raise Refusal("The key holds a character that cannot be sent. Copy it again.")
        self.name = self._model = model
        self.address = without_secrets(base).rstrip("/")
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(self.PATH) + self.PATH)
        self._key = key
        self._client = client
        self._unsupported: frozenset[str] = frozenset()

    def reply(self, prompt: Prompt) -> Reply:
        """Models differ in the parameters that they take, and say so only by refusing. Learn that once."""
        left_out = self._unsupported
        while True:
            try:
                reply = self._ask(prompt, left_out)
            except Rejected as error:
                named = {part for part, pattern in self.OPTIONAL.items() if re.search(pattern, str(error).lower())}
                if error.status not in (400, 403, 422, 500) or named <= left_out:
                    raise
                left_out |= named
            else:
                self._unsupported |= left_out  # Only now, since a complaint may name a part that is not at fault.
                return reply

    def _ask(self, prompt: Prompt, left_out: frozenset[str]) -> Reply:
        body = {name: value for name, value in self._body(prompt, left_out).items() if value is not None}
        most = MAX_BYTES_WITH_ODDS if "logprobs" in body else MAX_REPLY_BYTES
        return self._client.retrying(
            lambda: self._checked(self._client.post(self._url, self._headers(), body, [self._key], most), prompt)
        )

    def _checked(self, answer: Any, prompt: Prompt) -> Reply:
        try:
            usage = self._usage(answer)
            reply = with_thinking_apart(replace(self._read(answer), usage=usage), prompt)
        except (LookupError, TypeError, AttributeError) as error:
            raise PassingError(f"the reply is not in the expected form: {str(answer)[:120]}") from error
        if reply.text or reply.tool_calls:
            return reply
        if reply.truncated:
            raise ChatError("the token limit was reached before the reply began")
        raise PassingError("the reply is empty")

    def _usage(self, answer: Any) -> Usage | None:
        counts: list[Any] = [(answer.get("usage") or {}).get(name) for name in self.USAGE]
        if not all(type(count) is int for count in counts):
            return None
        self._client.budget.count(usage := Usage(*counts))
        return usage

    @abstractmethod
    def _headers(self) -> dict[str, str]: ...

    @abstractmethod
    def _body(self, prompt: Prompt, left_out: frozenset[str]) -> dict[str, Any]: ...

    @abstractmethod
    def _read(self, answer: Any) -> Reply: ...


class OpenAIChatbot(_Provider):
    """The chat completions API, as OpenAI and most model servers offer it."""

    PATH = "/chat/completions"
    USAGE = "prompt_tokens", "completion_tokens"
    OPTIONAL = {
        "odds": "logprobs",
        "schema": "response_format|json_schema|json mode",
        "temperature": "temperature",
        "seed": "seed",
        "max_tokens": "max_completion_tokens",
        "system": SYSTEM_REFUSED,
    }

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def _body(self, prompt: Prompt, left_out: frozenset[str]) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "messages": _without_system(prompt) if "system" in left_out else list(map(as_text, prompt.messages)),
            "temperature": None if "temperature" in left_out else prompt.temperature,
            "seed": None if "seed" in left_out else prompt.seed,
            "max_completion_tokens" if "max_tokens" in left_out else "max_tokens": prompt.max_tokens,
        }
        if prompt.token_odds and "odds" not in left_out:
            body |= {"logprobs": True, "top_logprobs": LIKELY_TOKENS}
        if prompt.json_schema and "schema" not in left_out:
            schema = {"name": "answer", "strict": True, "schema": prompt.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _read(self, answer: Any) -> Reply:
        choice = answer["choices"][0]
        truncated = is_cut(choice.get("finish_reason"), choice.get("native_finish_reason"))  # A router gives both.
        message = choice["message"]
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        calls = [call["function"] for call in message.get("tool_calls") or []]
        return Reply(
            text=content or message.get("refusal") or "",
            refused=bool(message.get("refusal")),
            truncated=truncated,
            thinking=str(message.get("reasoning_content") or message.get("reasoning") or ""),
            tool_calls=[ToolCall(name=str(call["name"]), arguments=str(call.get("arguments", ""))) for call in calls],
            tokens=[_token(place) for place in (choice.get("logprobs") or {}).get("content") or []],
        )


class AnthropicChatbot(_Provider):
    PATH = "/messages"
    USAGE = "input_tokens", "output_tokens"
    OPTIONAL = {"temperature": "temperature", "schema": "output_config|output format|json_schema"}

    def _headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self._key} if self._key else {})

    def _body(self, prompt: Prompt, left_out: frozenset[str]) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "system": prompt.system,
            "messages": [as_text(message) for message in prompt.messages if message["role"] != "system"],
            "max_tokens": prompt.max_tokens or DEFAULT_MAX_TOKENS,
            "temperature": None if "temperature" in left_out else prompt.temperature,
        }
        if prompt.json_schema and "schema" not in left_out:
            body["output_config"] = {"format": {"type": "json_schema", "schema": _without_lengths(prompt.json_schema)}}
        return body

    def _read(self, answer: Any) -> Reply:
        truncated, blocks = is_cut(answer.get("stop_reason")), answer["content"]
        return Reply(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            thinking="".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
            truncated=truncated,
            tool_calls=[
                ToolCall(name=str(block["name"]), arguments=json.dumps(block["input"]))
                for block in blocks
                if block["type"] == "tool_use"
            ],
        )


def _without_system(prompt: Prompt) -> list[dict[str, str]]:
    """The system prompt opens the user's first message instead."""
    messages = [as_text(message) for message in prompt.messages if message["role"] != "system"]
    if not prompt.system:
        return messages
    said = [messages.pop(0)["content"]] if messages and messages[0]["role"] == "user" else []
    return [{"role": "user", "content": "\n\n".join([prompt.system, *said])}, *messages]


def _token(place: dict[str, Any]) -> ReplyToken:
    likely = (each for each in place.get("top_logprobs") or [] if each["logprob"] is not None)
    odds = {str(each["token"]): math.exp(min(each["logprob"], 0)) for each in likely}
    return ReplyToken(str(place["token"]), odds)


def _without_lengths(schema: Any) -> Any:
    """The API refuses a schema that limits a string's length."""
    if not isinstance(schema, dict):
        return schema
    return {key: _without_lengths(part) for key, part in schema.items() if key != "maxLength"}
