"""Label Studio's JSON export: tasks, each with its data and its annotations."""

import re
from collections.abc import Iterator
from typing import Any

from annotate.files.spelling import Unreadable, label
from annotate.transcripts.conversation import Conversation, Message
from annotate.transcripts.formats import pairs
from annotate.transcripts.formats.chat import messages_key, metadata_of, read_any
from annotate.transcripts.formats.messages import looks_like_messages, read_messages
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    Judgment,
    conversation,
    mapping,
    objects,
)

# A form has fixed slots, so a control is named for its exchange: turn2_tone, or tone_turn_2.
_SLOT = re.compile(r"(?:^|[_ -])turn[_ -]?(\d{1,5})(?:[_ -]|$)", re.IGNORECASE)


def recognises(fields: Fields, reading: FileReading) -> bool:
    is_task = not fields.keys().isdisjoint(("annotations", "predictions", "id"))
    return is_task and isinstance(fields.get("data"), dict) and "messages" not in fields


def parse(task: Fields, reading: FileReading) -> Iterator[Item]:
    data = {name: _unpadded(value) for name, value in mapping(task.get("data")).items()}
    messages, used = _messages(data, reading)
    used |= {name for name, value in data.items() if value == [] or looks_like_messages(value)}
    metadata = metadata_of(data, {*used, reading.columns(data).get("id")})
    found = conversation(reading.get(data, "id") or task.get("id"), messages, metadata)
    yield found
    for annotation in objects(task.get("annotations")):
        if annotation.get("was_cancelled"):
            reading.source.note("Cancelled annotations are skips, and were left out.")
        else:
            yield from _judgments(annotation, found, reading)


def _unpadded(value: Any) -> Any:
    if not looks_like_messages(value):
        return value
    return [item for item in value if not isinstance(item, dict) or any(item.values())]


def _messages(data: Fields, reading: FileReading) -> tuple[list[Message], set[str]]:
    whole = {name: value for name, value in data.items() if not _SLOT.search(name)}
    if name := messages_key(whole, reading):
        return read_any(data[name], reading), {name}
    slots = sorted((int(match[1]), name) for name in data if (match := _SLOT.search(name)))
    if said := [item for _, name in slots if looks_like_messages(data[name]) for item in data[name]]:
        return read_messages(said, reading), set()
    if pairs.recognises(data, reading):
        context, response = (reading.columns(data)[meaning] for meaning in ("context", "response"))
        return pairs.exchange(data[context], data[response], reading), {context, response}
    raise Unreadable("this task's data holds no conversation", 'Give it "messages", or remove the task.')


def _judgments(annotation: Fields, found: Conversation, reading: FileReading) -> Iterator[Judgment]:
    person = annotation.get("completed_by")
    known_as = mapping(person).get("email") or f"annotator {label(mapping(person).get('id', person))}"
    rater = label(known_as) if person is not None else ""
    replies = found.assistant_turns
    for result in objects(annotation.get("result")):
        name, given = label(result.get("from_name")), mapping(result.get("value"))
        value = next((given[kind] for kind in ("choices", "rating", "number") if kind in given), None)
        slot = _SLOT.search(name)
        if value is None:
            reading.source.note(f"Results of the type {label(result.get('type'))} were left out.")
        elif slot and not 1 <= int(slot[1]) <= len(replies):
            reading.source.note("Answers about turns that only pad the form were left out.")
        else:
            turn = replies[int(slot[1]) - 1] if slot else 0
            answer = value[0] if isinstance(value, list) and len(value) == 1 else value
            yield Judgment(found.id, turn, rater, _SLOT.sub("_", name).strip("_"), answer)


FORMAT = Format("Label Studio", recognises, parse, telltales=("data",))
