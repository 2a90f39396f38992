"""One conversation a record, as a list of messages or as text with speakers' names. Our own format is one of these."""

from collections.abc import Iterator
from typing import Any

from annotate.files.columns import ID_NAMES
from annotate.files.json_rows import decoded
from annotate.files.spelling import Unreadable, key, label, quoted
from annotate.files.tables import is_unnamed
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.messages import content_of, looks_like_messages, read_messages
from annotate.transcripts.formats.ordering import oldest_first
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
_OWNERS = set(map(key, ID_NAMES.split())) - {"sessionid"}
_PARENTS = {"parent", "parentid", "parentmessageid", "parentmessageuuid"}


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
    if (opening := reading.stated_columns.get("context")) and (given := fields.get(opening)):
        messages[:0] = read_messages(
            [given if isinstance(given, dict) else {"role": "user", "content": given}], reading
        )
        used.add(opening)
    for other, value in fields.items():
        if isinstance(value, dict) and ("author" in value or "sender" in value) and other not in reading.spoken_for:
            _ask_about_stray(other, text_of(content_of(value)), messages, reading)
    system = next((each for each in _SYSTEM_KEYS if isinstance(fields.get(each), str | list) and fields[each]), None)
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
        elif said := objects(fields[reply]) or objects([fields[reply]] if "role" in mapping(fields[reply]) else []):
            messages += read_messages(said, reading)
            used.add(reply)
    return used


def _ask_about_stray(name: str, text: str, messages: list[Message], reading: FileReading) -> None:
    """A help desk keeps the first message apart from the rest."""
    if text and all(text != message["content"] for message in messages):
        cause = f"the message in {name}, {quoted(text)}, would be no part of its conversation"
        remedy = f"It comes first (--column context={name} --column messages={reading.messages_column})."
        reading.source.ask("stray-message", None, cause, remedy)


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
    if isinstance(inner, str):
        return read_prefixed(inner, reading)
    if isinstance(inner, list) and inner and len(mapping(inner[0])) > 2:
        _ask_about_links(objects(inner), reading)
        inner = oldest_first(inner, reading)
    return read_messages(inner, reading)


def splitting_key(messages: list[Fields]) -> str | None:
    """The one by which a list's messages belong to several conversations."""
    names = (name for first in messages[:1] for name in first if key(str(name)) in _OWNERS)
    return next((name for name in names if len({label(each.get(name)) for each in messages} - {""}) > 1), None)


def _ask_about_links(messages: list[Fields], reading: FileReading) -> None:
    if name := splitting_key(messages):
        cause = f"messages would become one conversation, though their {name} tells them apart"
        remedy = f"Read each as a row, by its own keys (--column messages= --column id={name} --column role=NAME)."
        reading.source.ask("one-conversation", None, cause, remedy)
    for name in (name for name in messages[0] if key(str(name)) in _PARENTS):
        parents = [label(each[name]) for each in messages if each.get(name) and each.get("role") != "tool"]
        if 1 < len(set(parents)) < len(parents):
            cause = f"going by {name}, a conversation has several branches, and they would follow one another"
            reading.source.ask("rival-replies", None, cause, "Export only the branch that the user was shown.")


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
