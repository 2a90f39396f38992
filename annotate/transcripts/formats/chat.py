"""One conversation a record, as a list of messages or as text with speakers' names. Our own format is one of these."""

from collections.abc import Iterator
from typing import Any

from annotate.files.columns import match_columns
from annotate.files.doubts import words_of
from annotate.files.json_rows import decoded
from annotate.files.paths import value_at
from annotate.files.spelling import Unreadable
from annotate.files.tables import is_unnamed
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.messages import known_role, looks_like_messages, read_messages
from annotate.transcripts.formats.ordering import in_order, oldest_first
from annotate.transcripts.formats.parts import text_of
from annotate.transcripts.formats.prefixed import looks_prefixed, read_prefixed
from annotate.transcripts.formats.records import (
    OF_RECORDS,
    VOCABULARY,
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
from annotate.transcripts.formats.unread import ask_about_marks, ask_about_owners

_SYSTEM_KEYS = ("system", "instructions", "system_prompt")
_OF_AN_EXCHANGE = {
    "system": "system",
    "user": VOCABULARY["context"].removeprefix("context"),
    "assistant": VOCABULARY["response"],
}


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
    request = mapping(decoded(value_at(fields, name.rpartition(".")[0]))) | fields if "." in name else fields
    system = next((each for each in _SYSTEM_KEYS if isinstance(request.get(each), str | list) and request[each]), None)
    if system and messages:
        messages.insert(0, {"role": "system", "content": text_of(request[system])})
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


def history_key(fields: Fields, reading: FileReading) -> str | None:
    """The key that holds what came before the record's own exchange."""
    if not {"context", "response"} <= reading.columns(fields).keys():
        return None
    names = (name for name in fields if "history" in name.casefold() and name not in reading.mapping.names())
    return next((name for name in names if words_of(name) <= {"history", "chat", "conversation", "message"}), None)


def messages_key(fields: Fields, reading: FileReading) -> str | None:
    """The key that holds the conversation, whatever its name."""
    named = reading.columns(fields).get("messages")
    if "messages" in reading.stated_columns or (named == "messages" and isinstance(fields[named], list)):
        return named
    taken = {history_key(fields, reading), *reading.spoken_for}
    names = [name for name in [named, *fields] if name and name not in taken]
    listed = next((name for name in names if looks_like_messages(decoded(fields[name]))), None)
    return listed or next((name for name in names if looks_prefixed(fields[name], reading)), None)


def read_any(value: Any, reading: FileReading) -> list[Message]:
    inner = decoded(value)
    if isinstance(inner, list) and inner and all(isinstance(line, str) for line in inner):
        inner = "\n".join(inner)
    if isinstance(inner, str):
        return read_prefixed(inner, reading)
    if isinstance(inner, list) and inner and not looks_like_messages(inner[:1]):
        inner = [message for item in inner for message in _sides(item, reading)]
    if isinstance(inner, list) and sum(map(len, objects(inner))) > 2 * len(inner) and mapping(inner[0]):
        ask_about_owners(inner, reading)
        ask_about_marks(objects(inner), reading)
        is_ordered = reading.stated_columns.get("order") in inner[0]
        inner = in_order(inner, reading) if is_ordered else oldest_first(inner, reading)
    return read_messages(inner, reading)


def _sides(item: Any, reading: FileReading) -> list[Any]:
    """An item of a conversation may be a speaker with a text, or a whole exchange."""
    if isinstance(item, list | tuple) and len(item) == 2 and all(isinstance(text, str) for text in item):
        if known_role(item[0], reading):
            return [{"role": item[0], "content": item[1]}]
        return [{"role": "user", "content": item[0]}, {"role": "assistant", "content": item[1]}]
    columns = match_columns(mapping(item), _OF_AN_EXCHANGE, {})
    if not {"user", "assistant"} <= columns.keys() or not item.keys().isdisjoint(("role", "type")):
        return [item]
    return [{"role": role, "content": item[name]} for role, name in columns.items() if item[name]]


def metadata_of(fields: Fields, used: set[str | None]) -> Fields:
    """The record's own metadata, and whatever else it holds."""
    own = decoded(fields.get("metadata"))
    used = used | {"metadata"} if isinstance(own, dict) or not own else used
    others = {name: value for name, value in fields.items() if name not in used and not is_unnamed(name)}
    return {name: value for name, value in others.items() if value not in ("", None)} | mapping(own)


FORMAT = Format("Lists of messages", _is_listed, parse, has_columns=True, meanings=OF_RECORDS)
PREFIXED = Format(
    "Text with speakers' names",
    lambda fields, reading: bool(messages_key(fields, reading)),
    parse,
    has_columns=True,
    meanings=OF_RECORDS,
)
