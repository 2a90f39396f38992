"""Messages and their speakers, as OpenAI, Anthropic, Gemini, ShareGPT, LangChain and Inspect write them."""

from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.spelling import Unreadable, key, label, quoted
from annotate.transcripts.conversation import Message, Role, ToolCall
from annotate.transcripts.formats.records import Fields, FileReading, mapping, objects

MAX_SPEAKERS = 50
# The names that speakers of each role go by.
_NAMES: dict[Role, str] = {
    "user": "user human customer client seeker helpseeker patient visitor caller prompter usr person member student",
    "assistant": "assistant ai gpt chatgpt bot chatbot model agent supporter support helper counselor counsellor "
    "therapist listener advisor tutor lamda claude bard gemini",
    "system": "system developer",
    "tool": "tool function observation ipython toolresult functionresponse",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_PLAIN_ROLES = ("user", "assistant", "system", "tool")
_SPEAKER_KEYS = ("role", "from", "speaker", "sender", "author", "type")
_CONTENT_KEYS = ("content", "value", "text", "message", "utterance", "parts", "body")
_CALLS = ("tool_use", "server_tool_use", "function_call", "tool_call", "custom_tool_call")
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")


def read_messages(given: Any, reading: FileReading) -> list[Message]:
    if not isinstance(given, list):
        raise Unreadable(f"the messages are {quoted(given)}, not a list", "Give a list of {role, content} objects.")
    if not reading.assistants and _are_plain(given):
        return given
    messages: list[Message] = []
    errors = []
    for position, item in enumerate(given, 1):
        if not isinstance(item, dict):
            raise Unreadable(f"message {position} is {quoted(item)}", "Give it as a {role, content} object.")
        try:
            messages += _read_message(item, position, reading)
        except Unreadable as error:
            errors.append(error)  # Reading goes on, so that the user can be offered every speaker to choose from.
    if errors:
        raise errors[0]
    return messages


def looks_like_messages(value: Any) -> bool:
    return any(
        not item.keys().isdisjoint(_SPEAKER_KEYS) and not item.keys().isdisjoint((*_CONTENT_KEYS, "tool_calls"))
        for item in objects(value)[:5]
    )


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return _from_parts("tool", content)[-1]["content"] if content else ""
    return content if isinstance(content, str) else label(content)


def role_of(speaker: str, reading: FileReading) -> Role:
    role = known_role(speaker, reading) or ("user" if reading.assistants else None)
    if len(reading.speakers) < MAX_SPEAKERS:
        reading.speakers[speaker] = role
    if role is None:
        remedy = "Say which speaker is the chatbot (--assistant), or use the roles user, assistant, system and tool."
        raise Unreadable(f"it is not clear whether {quoted(speaker)} is the user or the assistant", remedy)
    return role


def known_role(speaker: str, reading: FileReading) -> Role | None:
    name = key(speaker)
    if name in map(key, reading.assistants):
        return "assistant"
    role = _ROLES.get(name)
    # Once the user has said who the chatbot is, an "Agent" or a "Therapist" is somebody else.
    return "user" if role == "assistant" and reading.assistants and name != "assistant" else role


def _are_plain(given: list[Any]) -> bool:
    """Whether they are in our own form already, as those of most large files are."""
    try:
        return all(len(item) == 2 and item["role"] in _PLAIN_ROLES and type(item["content"]) is str for item in given)
    except (TypeError, KeyError):
        return False


def _read_message(item: Fields, position: int, reading: FileReading) -> list[Message]:
    if item.get("type") == "constructor":  # LangChain's serialised form.
        item = mapping(item.get("kwargs"))
    elif "type" in item and "content" in mapping(item.get("data")):
        item = {"type": item["type"], **item["data"]}
    speaker = next((label(item[name]) for name in _SPEAKER_KEYS if item.get(name)), "")
    content = next((item[name] for name in _CONTENT_KEYS if name in item), None)
    if key(speaker) == "functioncall" and "from" in item:
        return [{"role": "assistant", "content": "", "tool_calls": [_tool_call(decoded(content))]}]
    if "role" not in item and (speaker in (*_CALLS, *_RESULTS, "reasoning") or speaker.endswith("_call")):
        return _from_parts("assistant", [item])  # The Responses API lists these beside the messages.
    if not speaker:
        raise Unreadable(f"message {position} has no role", "Give it one: user, assistant, system or tool.")
    if item.keys().isdisjoint((*_CONTENT_KEYS, "tool_calls", "function_call", "refusal", "audio")):
        raise Unreadable(f"message {position} has no content", 'Add "content", even if it is empty.')
    role = role_of(speaker, reading)
    messages = _from_parts(role, content if isinstance(content, list) else [content])
    _add_details(messages[-1], mapping(item.get("additional_kwargs")) | item)
    return messages


def _add_details(message: Message, item: Fields) -> None:
    if refusal := text_of(item.get("refusal")):
        _append_text(message, refusal)
    if audio := mapping(item.get("audio")):
        _append_text(message, text_of(audio.get("transcript")) or "[audio]")
    if name := label(item.get("name") or item.get("function")):
        message["name"] = name
    calls = objects(decoded(item.get("tool_calls"))) or objects([item.get("function_call")])
    if calls and "tool_calls" not in message:
        message["tool_calls"] = [_tool_call(call) for call in calls]
    if thinking := text_of(item.get("thinking") or item.get("reasoning_content") or item.get("reasoning")):
        message["thinking"] = thinking


def _from_parts(role: Role, parts: list[Any]) -> list[Message]:
    """A tool's result arrives as a part of the user's message, and becomes a message of its own."""
    results: list[Message] = []
    message: Message = {"role": role, "content": ""}
    for part in parts:
        kind = mapping(part).get("type")
        if kind in _RESULTS and role != "tool":
            results.append({"role": "tool", "content": text_of(part.get("content", part.get("output")))})
        elif kind in _CALLS:
            message.setdefault("tool_calls", []).append(_tool_call(part))
        elif kind in ("thinking", "reasoning", "redacted_thinking"):
            thought = text_of(part.get("thinking") or part.get("reasoning") or part.get("summary"))
            message["thinking"] = "\n\n".join(filter(None, [message.get("thinking"), thought or "[hidden]"]))
        else:
            _append_text(message, _part_text(part))
    said_nothing = message == {"role": role, "content": ""}
    return results if results and said_nothing else [*results, message]


def _part_text(part: Any) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else label(part)
    for name in ("text", "refusal"):
        if isinstance(part.get(name), str):
            return part[name]
    return f"[{label(part['type'])}]" if part.get("type") else label(part)


def _append_text(message: Message, text: str) -> None:
    message["content"] += f"\n\n{text}" if message["content"] and text else text


def _tool_call(call: Any) -> ToolCall:
    if not isinstance(call, dict):
        return {"name": "tool", "arguments": text_of(call)}
    call = call | mapping(call.get("function"))
    arguments = next((call[name] for name in ("arguments", "input", "args", "inputParameters") if name in call), "")
    name = label(call.get("name") or call.get("function")) or "tool"
    return {"name": name, "arguments": arguments if isinstance(arguments, str) else label(arguments)}
