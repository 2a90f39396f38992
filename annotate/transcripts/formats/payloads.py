"""The messages in what a traced function or a model's API was given, or gave back."""

import re
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.spelling import Unreadable, key, label
from annotate.transcripts.conversation import Message, Role
from annotate.transcripts.formats.messages import known_role, looks_like_messages, read_messages, unwrapped
from annotate.transcripts.formats.parts import first_of, from_parts, is_beside_the_reply, text_of
from annotate.transcripts.formats.prefixed import read_prefixed
from annotate.transcripts.formats.records import Fields, FileReading, mapping, objects

SYSTEM_KEYS = ("system", "instructions", "system_prompt", "systemInstruction", "system_instruction")
_HISTORY_KEYS = {"user": ("messages", "contents", "chat_history", "history"), "assistant": ("messages",)}
_TEXT_KEYS = {
    "user": "input question query user_message user_input message prompt text content",
    "assistant": "output answer response reply final_output result completion message text content",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_OPENS_MESSAGES = re.compile(r'(\{\s*"messages":)?\s*\[\s*\{\s*"(role|parts)":')
_MAX_DEPTH = 8


def plainly_said(given: Any, role: Role, reading: FileReading, depth: int = 0) -> list[Message]:
    """Nothing, where it is not clear which part of the value was said."""
    value = _unquoted(decoded(given))
    if not value or depth > _MAX_DEPTH:
        return []
    if isinstance(value, dict):
        return _in_object(value, role, reading, depth + 1)
    if isinstance(value, list):
        return _in_list(value, role, reading)
    if isinstance(value, str) and _OPENS_MESSAGES.match(value):
        raise Unreadable("its list of messages is cut short", "Raise the tracer’s limit on the length of a value.")
    return [{"role": role, "content": text_of(value)}]


def somehow_said(given: Any, role: Role, reading: FileReading) -> list[Message]:
    """For a value that is all that there is to go by."""
    if (messages := plainly_said(given, role, reading)) or not (value := decoded(given)):
        return messages
    if isinstance(value, dict) and value.keys() <= {"args", "kwargs"}:
        positional = value["args"] if isinstance(value.get("args"), list) else []
        arguments = [*positional, *mapping(value.get("kwargs")).values()]
        readable = [each for each in arguments if each and isinstance(each, str | list | dict)]
        if len(readable) <= 1:
            return somehow_said(readable[0], role, reading) if readable else []
    return [{"role": role, "content": text_of(given)}]


def system_prompt(request: Fields) -> list[Message]:
    given = first_of(request, *SYSTEM_KEYS) or first_of(mapping(request.get("config")), *SYSTEM_KEYS)
    text = text_of(given.get("parts", [given]) if isinstance(given, dict) else given)
    return [{"role": "system", "content": text}] if text else []


def _unquoted(value: Any) -> Any:
    if isinstance(value, str) and value.startswith('"') and isinstance(inner := decoded(f"[{value}]"), list):
        return inner[0] if len(inner) == 1 else value
    return value


def _in_list(value: list[Any], role: Role, reading: FileReading) -> list[Message]:
    if len(value) == 1 and objects(value[0]):  # LangChain's batch of one.
        value = value[0]
    items = [_as_message(item, role, reading) for item in value]
    if any(item.get("type") in _TEXT_PARTS and "role" not in item for item in items):
        return from_parts(role, value)
    if not any(_is_message(item, reading) for item in items):
        return []
    # Langfuse lists the tools that a model may use among its messages.
    return read_messages([item for item in items if mapping(item.get("content")).get("type") != "function"], reading)


def _as_message(item: Any, role: Role, reading: FileReading) -> Fields:
    if isinstance(item, list) and len(item) == 2 and known_role(label(item[0]), reading):
        return {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return {"role": role, "content": item, "is_bare": True}
    return item | {"role": role} if "parts" in item and not item.get("role") else unwrapped(item)


def _is_message(item: Fields, reading: FileReading) -> bool:
    if "type" in item and "role" not in item:
        return is_beside_the_reply(kind := label(item["type"])) or known_role(kind, reading) is not None
    return "is_bare" not in item and (looks_like_messages([item]) or ("role" in item and "function_call" in item))


def _in_object(value: Fields, role: Role, reading: FileReading, depth: int) -> list[Message]:
    def inside(inner: Any) -> list[Message]:
        return plainly_said(inner, role, reading, depth)

    if "messages" not in value and (message := _in_list([value], role, reading)):
        return message
    if alternatives := first_of(value, "choices", "candidates", "generations"):
        while isinstance(alternatives, list) and alternatives:
            alternatives = alternatives[0]
        if reply := first_of(mapping(alternatives), "message", "content", "text"):
            return inside(reply)
    if isinstance(prompts := value.get("prompts"), list) and len(prompts) == 1:  # LangChain's, for a model of text.
        is_dialogue = label(prompts[0]).startswith(("System: ", "Human: "))
        return read_prefixed(prompts[0], reading) if is_dialogue else inside(prompts[0])
    messages = inside(first_of(value, *_HISTORY_KEYS[role]))
    if not messages or messages[-1]["role"] != role:
        messages += next(filter(None, (inside(value.get(name)) for name in _TEXT_KEYS[role].split())), [])
    if messages:
        return system_prompt(value) + messages if role == "user" and messages[0]["role"] != "system" else messages
    if named := mapping(value.get("kwargs")):
        return inside({name: named.get(name) for name in (*_HISTORY_KEYS[role], *_TEXT_KEYS[role].split())})
    (name, only), *others = value.items()
    return [] if others or key(name).endswith("id") else inside(only)
