"""One conversation a record, as a list of messages or as text with speakers' names. Our own format is one of these."""

from collections.abc import Iterator
from typing import Any

from annotate.files.json_rows import decoded
from annotate.files.spelling import Unreadable
from annotate.files.tables import is_unnamed
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.messages import looks_like_messages, read_messages
from annotate.transcripts.formats.parts import text_of
from annotate.transcripts.formats.prefixed import looks_prefixed, read_prefixed
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    attached_items,
    attached_keys,
    conversation,
    mapping,
    objects,
)

_SYSTEM_KEYS = ("system", "instructions", "system_prompt")


def _is_listed(fields: Fields, reading: FileReading) -> bool:
    return (name := messages_key(fields, reading)) is not None and isinstance(decoded(fields[name]), list)


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    columns = reading.columns(fields)
    # Every row keeps it in the same place, even one whose other cells look more like a conversation.
    name = reading.messages_column if reading.messages_column in fields else messages_key(fields, reading)
    if (name := name or columns.get("messages")) is None:
        raise Unreadable("this record holds no conversation", 'Give it "messages", or remove it.')
    reading.messages_column = name
    messages = read_any(fields[name], reading)
    used = {name, columns.get("id")}
    if fields.keys() <= used:
        yield conversation(reading.get(fields, "id"), messages)
        return
    used |= _add_surroundings(messages, fields, name, reading)
    found = conversation(reading.get(fields, "id"), messages, metadata_of(fields, used | attached_keys(fields)))
    yield found
    yield from attached_items(fields, found, reading.mapping)


def _add_surroundings(messages: list[Message], fields: Fields, name: str, reading: FileReading) -> set[str]:
    """A logged request keeps its system prompt and its reply outside the list. Returns the keys that were used."""
    used = set()
    system = next((key for key in _SYSTEM_KEYS if isinstance(fields.get(key), str | list) and fields[key]), None)
    if system and messages:
        messages.insert(0, {"role": "system", "content": text_of(fields[system])})
        used.add(system)
    if choices := objects(fields.get("choices") or mapping(fields.get("response")).get("choices")):
        messages += read_messages(objects([choices[0].get("message")]), reading)
        return used | {"choices", "response"}
    reply = reading.columns(fields).get("response")
    if reply and reply != name and messages and messages[-1]["role"] != "assistant":
        if isinstance(fields[reply], str) and fields[reply]:
            messages.append({"role": "assistant", "content": fields[reply]})
            used.add(reply)
        elif given := objects(fields[reply]) or objects([fields[reply]] if "role" in mapping(fields[reply]) else []):
            messages += read_messages(given, reading)
            used.add(reply)
    return used


def messages_key(fields: Fields, reading: FileReading) -> str | None:
    """The key that holds the conversation, whatever its name."""
    named = reading.columns(fields).get("messages")
    if "messages" in reading.stated_columns or (named == "messages" and isinstance(fields[named], list)):
        return named
    names = [name for name in [named, *fields] if name and name not in reading.spoken_for]
    listed = next((name for name in names if looks_like_messages(decoded(fields[name]))), None)
    return listed or next((name for name in names if looks_prefixed(fields[name], reading)), None)


def read_any(value: Any, reading: FileReading) -> list[Message]:
    inner = decoded(value)
    if isinstance(inner, list) and inner and all(isinstance(line, str) for line in inner):
        inner = "\n".join(inner)
    return read_prefixed(inner, reading) if isinstance(inner, str) else read_messages(inner, reading)


def metadata_of(fields: Fields, used: set[str | None]) -> Fields:
    """The record's own metadata, and whatever else it holds."""
    own = decoded(fields.get("metadata"))
    used = used | {"metadata"} if isinstance(own, dict) or not own else used
    others = {name: value for name, value in fields.items() if name not in used and not is_unnamed(name)}
    return {name: value for name, value in others.items() if value not in ("", None)} | mapping(own)


FORMAT = Format("Lists of messages", _is_listed, parse, has_columns=True)
PREFIXED = Format(
    "Text with speakers' names", lambda fields, reading: bool(messages_key(fields, reading)), parse, has_columns=True
)
