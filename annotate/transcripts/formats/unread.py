"""Asks about what was left unread, where that shows that a conversation is not what was said."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from annotate.files.columns import ANSWER, expected_names, match_columns
from annotate.files.doubts import words_of
from annotate.files.json_rows import decoded
from annotate.files.paths import MISSING, value_at
from annotate.files.spelling import key, label, quoted
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.messages import content_of, known_role, speaker_of, unwrapped
from annotate.transcripts.formats.parts import text_of
from annotate.transcripts.formats.records import VOCABULARY, Fields, FileReading, mapping, objects

_OWNER = re.compile(r"(conversation|transcript|convo?|chat|dialog(ue)?|thread|ticket|contact|visitor|session)(uu)?id$")
_PARENTS = {"parent", "parentid", "parentuuid", "parentmessageid", "parentmessageuuid"}
# A "context" beside a question is what was retrieved, and an "answer" beside a reply is the right one.
_ASKED = expected_names({"context": VOCABULARY["context"]}) - {"context", "user"}
_SAID = expected_names({meaning: VOCABULARY[meaning] for meaning in ("text", "response")})
_NOT_SAID = {"reference", "expected", "ideal", "gold", "truth", "target", "example", "examples", "shot", "original"}
_DEPTH = 3
# Keys that say who was shown a message, and what they hold if the user was not.
_UNSEEN: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("private", "isprivate", "internal", "isinternal", "hidden", "ishidden", "whisper"), ("true", "1")),
    **dict.fromkeys(("public", "ispublic", "visible", "isvisible"), ("false", "0")),
    **dict.fromkeys(
        ("visibility", "recipients", "type", "messagetype", "parttype"),
        ("agents", "private", "internal", "hidden", "note", "whisper", "privatenote", "internalnote"),
    ),
}


def ask_about_words(record: Fields, found: Conversation, reading: FileReading) -> None:
    """A help desk keeps the first message apart from the rest, and an arena has two conversations to a record."""
    said = "\n".join(message["content"] for message in found.messages)
    rest = {name: value for name, value in found.metadata.items() if name in record and name not in reading.spoken_for}
    if "." in (path := reading.messages_column):
        parent = path.rpartition(".")[0]
        beside = {f"{parent}.{name}": value for name, value in mapping(decoded(value_at(record, parent))).items()}
        rest |= {name: value for name, value in beside.items() if name not in reading.mapping.names()}
    criterion = columns["criterion"] if len(columns := match_columns(record, ANSWER, {})) > 1 else ""
    is_long = criterion and columns["value"] not in reading.columns(record).values()
    for name, value in rest.items():
        if words_of(name) & _NOT_SAID or any(each.startswith(f"{name}.") for each in reading.mapping.names()):
            continue
        is_named = key(name) in _ASKED and not reading.stated_columns.get("context")
        is_named |= key(name) in _SAID and "history" in reading.messages_column.casefold()
        is_said = is_named and is_prose(value) and not (is_long and name == criterion)
        texts = [value] if is_said else _messages_in(value, reading)
        if text := next((text for text in texts if text.strip() not in said), None):
            cause = f"the message in {name}, {quoted(text)}, would be no part of its conversation"
            remedy = f"{_taking(name, decoded(value), reading)} It is no part of it (--column metadata={name})."
            reading.source.ask("stray-message", None, cause, remedy)


def is_prose(cell: Any) -> bool:
    return isinstance(decoded(cell), str) and " " in cell.strip()


def _taking(name: str, value: Any, reading: FileReading) -> str:
    if isinstance(value, list):
        return f"That is the conversation (--column messages={name})."
    if "history" in reading.messages_column.casefold():
        return "It follows the history (--column context=NAME --column response=NAME)."
    if reading.messages_column:
        return f"It comes first (--column context={name} --column messages={reading.messages_column})."
    return f"That is what the user said (--column context={name})."


def _messages_in(value: Any, reading: FileReading, depth: int = 0) -> Iterator[str]:
    """The text of whatever has a speaker."""
    inner = decoded(value)
    if isinstance(inner, dict):
        item = unwrapped(inner)
        is_written = not depth and ("author" in item or "sender" in item)
        if (is_written or known_role(speaker_of(item), reading) in ("user", "assistant")) and content_of(item):
            yield text_of(content_of(item))
            return
        inner = list(inner.values())
    if isinstance(inner, list) and depth < _DEPTH:
        for each in inner[:20]:
            yield from _messages_in(each, reading, depth + 1)


def owner_keys(fields: Fields) -> list[str]:
    """Those that may say which conversation a record is part of, such as `chat_session_id` or `contact.uuid`."""
    paths = (f"{name}.{inner}" for name, value in fields.items() for inner in mapping(value))
    return [name for name in [*map(str, fields), *paths] if _OWNER.search(key(name))]


def splitting_key(messages: list[Fields]) -> str | None:
    """The one by which a list's messages belong to several conversations. One may span several sessions."""
    names = (name for first in messages[:1] for name in owner_keys(first) if "session" not in key(name))
    return next((name for name in names if _count_of(name, messages) > 1), None)


def _count_of(path: str, records: list[Fields]) -> int:
    return len({label(value) for each in records if (value := value_at(each, path)) is not MISSING} - {""})


def ask_about_owners(messages: list[Any], reading: FileReading) -> None:
    said, stated = objects(messages), reading.stated_columns.get("id", "").partition(f"{reading.messages_column}.0.")[2]
    # The first message's own id can name a conversation. One that some share, and others do not, names several.
    if name := stated if stated and 1 < _count_of(stated, said) < len(said) else splitting_key(said):
        cause = f"messages would become one conversation, though their {name} tells them apart"
        remedy = f"Read each as a row, by its own keys (--column messages= --column id={name} --column role=NAME)."
        reading.source.ask("one-conversation", None, cause, remedy)


def ask_about_marks(messages: list[Fields], reading: FileReading) -> None:
    """What the other keys of a list's messages, or a table's rows, say of them."""
    names = {str(name) for message in messages for name in message}
    _ask_about_unseen(messages, [name for name in names if key(name) in _UNSEEN], reading)
    _ask_about_branches(messages, [name for name in names if key(name) in _PARENTS], reading)


def _ask_about_unseen(messages: list[Fields], names: list[str], reading: FileReading) -> None:
    for name, message in product(names, messages):
        kind = key(cell := label(message.get(name)))
        is_aside = kind == "comment" and any(key(label(each.get(name))) == "message" for each in messages[:20])
        if is_aside or kind in _UNSEEN[key(name)]:
            if known_role(speaker_of(message), reading) in ("ignore", "system", "tool"):
                continue
            listed = reading.messages_column
            cause = f"a message whose {name} is {quoted(cell)} would be stored as if the user had seen it"
            remedy = f"--column messages={listed} --drop {listed}.0.{name}" if listed else f"--drop {name}"
            reading.source.ask("unseen-message", None, cause, f"Leave out such messages ({remedy}={cell}).")


def _ask_about_branches(messages: list[Fields], names: list[str], reading: FileReading) -> None:
    """All may have one parent that is no message, such as their thread."""
    for name in names:
        parents = [label(each[name]) for each in messages if each.get(name) and each.get("role") != "tool"]
        if len(set(parents)) < len(parents) and (len(set(parents)) > 1 or not messages[0].get(name)):
            cause = f"going by {name}, a conversation has several branches, and they would follow one another"
            reading.source.ask("rival-replies", None, cause, "Export only the branch that the user was shown.")
