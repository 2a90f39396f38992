"""The parts of one message: its text, thinking, tool calls and their results, under each vendor's names."""

from collections.abc import Iterator
from typing import Any

from annotate.files.spelling import key, label
from annotate.transcripts.conversation import Message, Role, ToolCall
from annotate.transcripts.formats.records import Fields, mapping, objects

_THOUGHTS = ("thinking", "reasoning", "redacted_thinking")
_CALL_ENDINGS = ("_call", "tool_use")
_RESULT_ENDINGS = ("tool_result", "_call_output", "_call_response")
# Gemini and Bedrock give a part no type. Its one key says what it is.
_KEYED = {
    **dict.fromkeys(("functioncall", "executablecode", "toolcall", "tooluse"), "tool_call"),
    **dict.fromkeys(("functionresponse", "codeexecutionresult", "toolresponse", "toolresult"), "tool_result"),
    **dict.fromkeys(("inlinedata", "filedata"), "file"),
    **{name: name for name in ("image", "video", "document")},
    "reasoningcontent": "reasoning",
}


def from_parts(role: Role, parts: list[Any]) -> list[Message]:
    """A tool's result arrives as a part of someone's message, and becomes a message of its own."""
    if _is_marked_up(parts):
        return [{"role": role, "content": "".join(_text(_typed(part)) or "" for part in parts)}]
    done: list[Message] = []
    empty: Message = {"role": role, "content": ""}
    message, after_text = empty.copy(), False
    is_cited = any(part.get("citations") for part in objects(parts))
    for given in _steps(parts):
        part = _typed(given)
        kind = label(part.get("type")).replace("-", "_")
        if kind.endswith(_RESULT_ENDINGS):
            if role == "assistant" and message != empty:  # It called the tool itself, and goes on afterwards.
                done.append(message)
                message = empty.copy()
            done.append(_result(part))
        elif kind.endswith(_CALL_ENDINGS):
            message.setdefault("tool_calls", []).append(tool_call(part))
        elif kind in _THOUGHTS:
            message["thinking"] = paragraphs(message.get("thinking"), _thought(part) or "[hidden]")
        elif (text := _text(part)) is None:
            message["content"] = paragraphs(message["content"], _stand_in(part))
        else:
            # Citations cut a sentence into parts, and so does Gemini as it streams.
            is_piece = is_cited or (role == "assistant" and isinstance(given, dict) and not kind)
            starts_anew = message["content"].endswith((".", "!", "?", ":")) and text[:1].isupper()
            runs_on = is_piece and after_text and not starts_anew
            message["content"] = message["content"] + text if runs_on else paragraphs(message["content"], text)
        after_text = kind in ("", "text")
    return done if done and message == empty else [*done, message]


def _steps(parts: list[Any]) -> Iterator[Any]:
    """The AI SDK marks where each step starts, and keeps a call and its result in one part."""
    for part in parts:
        kind, call = label(mapping(part).get("type")), mapping(mapping(part).get("toolInvocation") or part)
        if "toolCallId" in call and "state" in call:
            yield {"toolName": kind.removeprefix("tool-")} | call | {"type": "tool_call"}
            if (result := first_of(call, "output", "result", "errorText")) is not None:
                yield {"type": "tool_result", "output": result}
        elif kind != "step-start":
            yield part


def _is_marked_up(parts: list[Any]) -> bool:
    """Telegram cuts a sentence wherever its style changes: ["It is ", {"type": "bold", "text": "late"}, "."]."""
    styled = objects(parts)
    return 0 < len(styled) < len(parts) and all(
        part.keys() >= {"type", "text"} and not label(part["type"]).endswith(("text", *_THOUGHTS)) for part in styled
    )


def is_beside_the_reply(kind: str) -> bool:
    return kind in _THOUGHTS or kind.endswith(_CALL_ENDINGS + _RESULT_ENDINGS)


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return paragraphs(*(message["content"] for message in from_parts("tool", content)))
    return content if isinstance(content, str) else label(content)


def first_of(fields: Fields, *names: str) -> Any:
    """The value under the first of these names that holds anything."""
    return next((fields[name] for name in names if fields.get(name) not in (None, "", [], {})), None)


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def tool_call(call: Any) -> ToolCall:
    if not isinstance(call, dict):
        return {"name": "tool", "arguments": text_of(call)}
    call = call | mapping(call.get("function"))
    names = (
        "arguments",
        "input",
        "args",
        "inputParameters",
        "params_as_json",
        "parameters",
        "server_tool_call",
        "code",
    )
    arguments = next((call[name] for name in names if name in call), "")
    name = label(first_of(call, "name", "function", "toolName", "tool_name")) or "tool"
    return {"name": name, "arguments": arguments if isinstance(arguments, str) else label(arguments)}


def _typed(part: Any) -> Fields:
    if not isinstance(part, dict):
        return {"text": part if isinstance(part, str) else label(part)}
    if "type" in part:
        return part
    for name, inner in part.items():
        if isinstance(inner, dict) and key(name) in _KEYED:
            return inner | mapping(inner.get("reasoningText")) | {"type": _KEYED[key(name)]}
    if part.get("thought") is True:
        return part | {"type": "thinking"}
    is_only_signed = all(key(name) == "thoughtsignature" for name, value in part.items() if value is not None)
    return {"text": ""} if part and is_only_signed else part


def _result(part: Fields) -> Message:
    names = ("content", "output", "response", "result", "result_value", "server_tool_call_response")
    given = next((part[name] for name in names if part.get(name) is not None), None)
    result: Message = {"role": "tool", "content": text_of(given)}
    if "response" in part and (name := label(part.get("name"))):
        result["name"] = name
    return result


def _thought(part: Fields) -> str:
    """Redacted reasoning is cipher text."""
    names = ("summary",) if part.get("redacted") else ("thinking", "reasoning", "summary", "content", "text")
    return text_of(first_of(part, *names))


def _text(part: Fields) -> str | None:
    if isinstance(text := mapping(part.get("text")).get("value"), str):  # OpenAI's Assistants API.
        return text
    names = ("text", "refusal", "content") if part.get("type") == "text" else ("text", "refusal")
    return next((part[name] for name in names if isinstance(part.get(name), str)), None)


def _stand_in(part: Fields) -> str:
    """What shows in place of a part that is not text."""
    if part.get("type") == "web_search_result":
        return f"{label(part.get('title'))} {label(part.get('url'))}"
    if part.get("type") in ("file", "blob", "uri"):
        medium = label(first_of(part, "modality", "mimeType", "mime_type")).partition("/")[0]
        if medium in ("image", "audio", "video"):
            return f"[{medium}]"
    return f"[{label(part['type'])}]" if part.get("type") else label(part)
