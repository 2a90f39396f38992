"""A transcript as a value, and masking what identifies a person in it. No Django."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict

Role = Literal["system", "user", "assistant", "tool"]

# Stands for the turn of a rating or score that is about the whole conversation. NULL would defeat unique constraints.
WHOLE_CONVERSATION = 0

_CHATBOT_KEYS = (
    *("chatbot", "bot", "model"),
    *("chatbot_version", "bot_version", "model_version", "prompt_version", "app_version", "version"),
)
_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,24}")
_CARD = re.compile(r"(?<![\w-])(?:\d{13,19}|\d{4}([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?![\w]|-\d)")
_PHONE = re.compile(
    r"""(?<![\w#$€£/-])(?<!\d[.,])(?:
        \+\d(?:[ .()-]{0,2}\d){7,14}                        # International.
      | (?:1[ .-]?)?(?:\(\d{3}\)[ ]?|\d{3}[ .-]?)\d{3}[ .-]?\d{4}  # North American.
      | \(?0[1-9](?:[ .)-]{0,2}\d){8,9}                     # National, with a leading zero.
    )(?!\w|[.,:-]\d)""",
    re.VERBOSE,
)


class ToolCall(TypedDict):
    name: str
    arguments: str


class Message(TypedDict):
    role: Role
    content: str
    name: NotRequired[str]
    tool_calls: NotRequired[list[ToolCall]]
    thinking: NotRequired[str]


@dataclass(frozen=True)
class Conversation:
    id: str
    messages: list[Message]
    metadata: dict[str, Any] = field(default_factory=dict)
    time: datetime | None = field(default=None, compare=False)  # With no zone, it is in the project's.

    @property
    def assistant_turns(self) -> list[int]:
        """The turns that can be rated: positions from 1, counting every role."""
        return [turn for turn, message in enumerate(self.messages, 1) if message["role"] == "assistant"]

    @property
    def scenario(self) -> str:
        scenario = self.metadata.get("scenario")
        return "" if scenario is None else str(scenario)

    @property
    def continues(self) -> str:
        """The id of the conversation that it resumes, if any. Its own is that id, a tilde and a number."""
        first = self.id.rpartition("~")[0]
        return first if self.metadata.get("continues") == first else ""


def chatbot_in(metadata: dict[str, Any]) -> str:
    """Which chatbot spoke, and which version of it, as far as the metadata say."""
    named = (metadata.get(key) for key in _CHATBOT_KEYS)
    return " ".join(str(each) for each in named if isinstance(each, str | int | float) and each != "")[:100]


def masked(conversation: Conversation) -> Conversation:
    metadata = _masked_value(conversation.metadata) | (
        {"continues": first} if (first := conversation.continues) else {}
    )
    return replace(conversation, messages=_masked_value(conversation.messages), metadata=metadata)


def mask_text(text: str) -> str:
    """Replaces e-mail addresses, card numbers and phone numbers by their shape. It finds no name or street address."""
    if "@" in text:
        text = _EMAIL.sub("[email]", text)
    text = _CARD.sub(lambda found: "[card]" if _passes_luhn(found[0]) else found[0], text)
    return _PHONE.sub("[phone]", text)


def _masked_value(value: Any) -> Any:
    if isinstance(value, str):
        return mask_text(value)
    if isinstance(value, list):
        return [_masked_value(item) for item in value]
    if isinstance(value, dict):
        return {name: _masked_value(item) for name, item in value.items()}
    return value


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return (sum(digits[0::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
