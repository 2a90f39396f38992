"""Messages and their speakers, as OpenAI, Anthropic, Gemini, ShareGPT, LangChain and Inspect write them."""

from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.mapping import SpeakerRole
from annotate.files.spelling import Unreadable, key, label, quoted
from annotate.transcripts.conversation import Message, Role
from annotate.transcripts.formats.parts import first_of, from_parts, is_beside_the_reply, paragraphs, text_of, tool_call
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
_CONTENT_KEYS = ("content", "value", "text", "message", "utterance", "parts", "body", "blocks")
_DETAIL_KEYS = ("tool_calls", "function_call", "refusal", "audio")
_NOT_SAID = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "item_reference", "compaction")


def read_messages(given: Any, reading: FileReading) -> list[Message]:
    if not isinstance(given, list):
        raise Unreadable(f"the messages are {quoted(given)}, not a list", "Give a list of {role, content} objects.")
    if not reading.mapping.speakers and _are_plain(given):
        if not reading.speakers:
            reading.speakers |= {item["role"]: item["role"] for item in given}
        return given
    messages: list[Message] = []
    errors, is_thinking = [], False
    for position, item in enumerate(given, 1):
        if not isinstance(item, dict):
            raise Unreadable(f"turn {position} is {quoted(item)}", "Give it as a {role, content} object.")
        try:
            read = _read_message(item, position, reading)
        except Unreadable as error:
            errors.append(error)  # Reading goes on, so that the user can be offered every speaker to choose from.
            continue
        if is_thinking and read and read[0]["role"] == "assistant":  # It was listed ahead of the reply that it led to.
            read[0]["thinking"] = paragraphs(messages.pop()["thinking"], read[0].get("thinking"))
        messages += read
        is_thinking = bool(read) and "thinking" not in item and _is_only_thinking(read[-1])
    if errors:
        raise errors[0]
    return messages


def looks_like_messages(value: Any) -> bool:
    return any(
        not item.keys().isdisjoint(_SPEAKER_KEYS) and not item.keys().isdisjoint((*_CONTENT_KEYS, "tool_calls"))
        for item in map(unwrapped, objects(value)[:5])
    )


def unwrapped(item: Fields) -> Fields:
    """A message out of LangChain's serialised forms."""
    if (kind := item.get("type")) == "constructor":
        kind = path[-1] if isinstance(path := item.get("id"), list) and path else ""
        item = {"type": kind} | mapping(item.get("kwargs"))
    elif kind and "content" in mapping(item.get("data")):
        item = {"type": kind, **item["data"]}
    if isinstance(kind := item.get("type"), str) and kind.endswith(("Message", "MessageChunk")):
        return item | {"type": kind.partition("Message")[0]}
    return item


def role_of(speaker: str, reading: FileReading) -> SpeakerRole:
    # "Action" is not among the known names, since "Action:" also starts lines inside a reply.
    assumed: Role | None = "tool" if key(speaker) == "action" else "user" if reading.assistants else None
    role = known_role(speaker, reading) or assumed
    if len(reading.speakers) < MAX_SPEAKERS:
        reading.speakers[speaker] = role
    if role is None:
        remedy = (
            "Say who that is: user, assistant, system or tool, or ignore to leave it out "
            f"(--speaker {speaker[:40]}=ROLE, or --assistant NAME for the chatbot)."
        )
        raise Unreadable(f"it is not clear whether {quoted(speaker)} is the user or the assistant", remedy)
    return role


def known_role(speaker: str, reading: FileReading) -> SpeakerRole | None:
    if stated := reading.mapping.role_of(speaker):
        return stated
    role = _ROLES.get(name := key(speaker))
    # Once the user has said who the chatbot is, an "Agent" or a "Therapist" is somebody else.
    return "user" if role == "assistant" and reading.assistants and name != "assistant" else role


def _are_plain(given: list[Any]) -> bool:
    """Whether they are in our own form already, as those of most large files are."""
    try:
        return all(len(item) == 2 and item["role"] in _PLAIN_ROLES and type(item["content"]) is str for item in given)
    except (TypeError, KeyError):
        return False


def _is_only_thinking(message: Message) -> bool:
    return message.keys() == {"role", "content", "thinking"} and not message["content"]


def speaker_of(item: Fields) -> str:
    """A chat tool gives the author as an object."""
    given = first_of(item, *_SPEAKER_KEYS)
    return label(first_of(mapping(given), "role", "type", "name", "username") or given)


def content_of(item: Fields) -> Any:
    return next((item[name] for name in _CONTENT_KEYS if name in item), None)


def _read_message(item: Fields, position: int, reading: FileReading) -> list[Message]:
    item = unwrapped(item)
    speaker, content = speaker_of(item), content_of(item)
    if key(speaker) == "functioncall" and "from" in item:
        return [{"role": "assistant", "content": "", "tool_calls": [tool_call(decoded(content))]}]
    if "role" not in item and speaker == item.get("type"):  # The Responses API lists these beside the messages.
        if is_beside_the_reply(speaker):
            return from_parts("assistant", [item])
        if speaker in _NOT_SAID:
            return []
    if not speaker:
        path = "In a list, say where it is (--column messages=NAME --column role=NAME.0.KEY)."
        raise Unreadable(f"turn {position} has no role", f"Give it one: user, assistant, system or tool. {path}")
    if (role := role_of(speaker, reading)) == "ignore":
        return []
    if item.keys().isdisjoint((*_CONTENT_KEYS, *_DETAIL_KEYS)):
        raise Unreadable(f"turn {position} has no content", 'Add "content", even if it is empty.')
    messages = from_parts(role, content if isinstance(content, list) else [content])
    _add_details(messages[-1], mapping(item.get("additional_kwargs")) | item)
    if results := [each | {"type": "tool_result"} for each in objects(item.get("tool_results"))]:
        return [each for each in messages if each["content"] or len(each) > 2] + from_parts("tool", results)
    return messages


def _add_details(message: Message, item: Fields) -> None:
    added = [text_of(item.get("refusal"))]
    if audio := mapping(item.get("audio")):
        added.append(text_of(audio.get("transcript")) or "[audio]")
    if message["role"] == "tool" and (error := text_of(mapping(item.get("error")).get("message"))):
        added.append(f"Error: {error}")
    message["content"] = paragraphs(message["content"], *added)
    if name := label(item.get("name") or item.get("function")):
        message["name"] = name
    calls = objects(decoded(item.get("tool_calls"))) or objects([item.get("function_call")])
    if calls and "tool_calls" not in message:
        message["tool_calls"] = [tool_call(call) for call in calls]
    if thinking := text_of(item.get("thinking") or item.get("reasoning_content") or item.get("reasoning")):
        message["thinking"] = thinking
