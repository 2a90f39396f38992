"""Label Studio's JSON export: tasks, each with its data, its annotations and models' predictions."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from annotate.files.mapping import Mapping
from annotate.files.paths import MISSING, value_at
from annotate.files.source import Row
from annotate.files.spelling import Unreadable, label, quoted
from annotate.transcripts.conversation import Conversation, Message
from annotate.transcripts.formats import pairs
from annotate.transcripts.formats.chat import messages_key, metadata_of, read_any
from annotate.transcripts.formats.messages import looks_like_messages, read_messages
from annotate.transcripts.formats.records import (
    OF_RECORDS,
    Fields,
    FileReading,
    Format,
    Item,
    Judgment,
    Measurement,
    Rows,
    conversation,
    mapping,
    objects,
)
from annotate.transcripts.formats.slots import NAMED, Slots
from annotate.transcripts.formats.survey import surveyed

_ANSWER_KINDS = ("choices", "rating", "number", "taxonomy", "paragraphlabels")


def recognises(fields: Fields, reading: FileReading) -> bool:
    task = _task(fields)
    is_task = not task.keys().isdisjoint(("annotations", "predictions", "id"))
    return is_task and isinstance(task.get("data"), dict) and "messages" not in task


def arrange(rows: Rows, reading: FileReading) -> Rows:
    slots = Slots()

    def look(fields: Fields) -> None:
        task = _task(fields)
        is_padded = any(_unpadded(value) != value for value in mapping(task.get("data")).values())
        with suppress(Unreadable):  # It is reported when the task is parsed.
            for work, found in _conversations(task, reading):
                slots.see((name for name, _, _ in _answers(work)), found, is_padded)

    def findings() -> Fields:
        slots.settle(reading)
        return {"slots": slots}

    return surveyed(rows, look, findings)


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    task, shown = _task(fields), set()
    if task.get("drafts"):
        reading.source.note("Drafts were left out.")
    for work, found in _conversations(task, reading):
        if found.id not in shown:
            shown.add(found.id)
            yield found
            yield from _in_columns(fields, found, reading)
        for control, result, value in _answers(work):
            criterion, turn = fields["slots"].place(control, found)
            if turn == 0:
                turn = _turn_of_region(result, work, task, found, reading)
            if value is None:
                reading.source.note(f"Results of the type {label(result.get('type'))} were left out.")
            elif turn is None:
                reading.source.note(f"Answers to {quoted(criterion)} that are not about one reply were left out.")
            elif "predicted_by" in work:
                yield Measurement(found.id, f"{work['predicted_by']}.{criterion}", value, turn=turn)
            else:
                yield Judgment(found.id, turn, _rater(work.get("completed_by")), criterion, value)


def without_controls(stated: Mapping, tasks: list[Row]) -> Mapping:
    """A `rating` that is no path into a task names a control, whose answers are read anyway."""
    names = (name for name in stated.names("rating") if not name.startswith("data."))
    controls = [name for name in names if all(value_at(task.fields, name) is MISSING for task in tasks)]
    return stated.model_copy(update={"columns": tuple(pair for pair in stated.columns if pair[1] not in controls)})


def _in_columns(fields: Fields, found: Conversation, reading: FileReading) -> Iterator[Item]:
    """A task's data may bring answers along, such as a judge's. The mapping says where."""
    for meaning, name in reading.mapping.columns:
        if meaning == "score":
            yield Measurement(found.id, name, fields.get(name))
        elif meaning == "rating" and label(fields.get(name)):
            yield Judgment(found.id, 0, "", name, fields[name])


def _task(fields: Fields) -> Fields:
    """An export to storage has one annotation a file, with its task inside."""
    is_annotation = "result" in fields and isinstance(fields.get("task"), dict)
    return fields["task"] | {"annotations": [fields]} if is_annotation else fields


def _conversations(task: Fields, reading: FileReading) -> Iterator[tuple[Fields, Conversation]]:
    """Each annotation and prediction with what it is about. In a live chat, each annotator has a talk of their own."""
    data = {name: _unpadded(value) for name, value in mapping(task.get("data")).items()}
    annotations = [each for each in objects(task.get("annotations")) if _stands(each, reading)]
    predictions = [
        each | {"predicted_by": label(each.get("model_version")) or "prediction"}
        for each in objects(task.get("predictions"))
    ]
    works = [*annotations, *predictions] or [{}]
    if any(map(_typed, annotations)):  # They hold copies of the messages that were predicted.
        works = [work for work in works if "predicted_by" not in work or any(_answers(work))]
    is_chat = any(map(_typed, works))
    opening, used = _messages(data, reading)
    if not opening and not is_chat:
        if not any(data.get(name) == [] for name in ("chat", "messages")):
            raise Unreadable("this task's data holds no conversation", 'Give it "messages", or remove the task.')
        reading.source.note("Chats in which nobody has written yet were left out.")
        return
    used |= {name for name, value in data.items() if value == [] or looks_like_messages(value)}
    used |= {name.split(".")[1] for name in reading.mapping.names("rating", "score") if name.startswith("data.")}
    metadata = metadata_of(data, {*used, reading.columns(data).get("id")})
    known: list[Conversation] = []
    for work in sorted(works, key=lambda work: not _typed(work)):
        messages = opening + read_messages([result["value"]["chatmessage"] for result in _typed(work)], reading)
        found = next((each for each in known if each.messages == messages or not _typed(work)), None)
        if found is None:
            found = conversation(reading.get(data, "id") or task.get("id"), messages, metadata)
            if known:
                found = replace(found, id=f"{known[0].id}-{label(work.get('id')) or len(known) + 1}")
            known.append(found)
        yield work, found


def _stands(annotation: Fields, reading: FileReading) -> bool:
    last_review = (objects(annotation.get("reviews")) or [{}])[-1]
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        reading.source.note("Cancelled annotations are skips, and were left out.")
    elif annotation.get("last_action") == "rejected" or last_review.get("accepted") is False:
        reading.source.note("Annotations that a reviewer rejected were left out.")
    else:
        return True
    return False


def _unpadded(value: Any) -> Any:
    if not looks_like_messages(value):
        return value
    return [item for item in value if not isinstance(item, dict) or any(item.values())]


def _messages(data: Fields, reading: FileReading) -> tuple[list[Message], set[str]]:
    whole = {name: value for name, value in data.items() if not NAMED.search(name)}
    reply = reading.columns(whole).get("response")
    if name := messages_key(whole, reading):
        messages = read_any(data[name], reading)
        if reply and reply != name and messages and messages[-1]["role"] == "user" and isinstance(data[reply], str):
            return [*messages, {"role": "assistant", "content": data[reply]}], {name, reply}
        return messages, {name}
    slots = sorted((int(match[1]), name) for name in data if (match := NAMED.search(name)))
    if said := [item for _, name in slots if looks_like_messages(data[name]) for item in data[name]]:
        return read_messages(said, reading), set()
    if reply and pairs.recognises(whole, reading):
        context = reading.columns(whole)["context"]
        return pairs.exchange(data[context], data[reply], reading), {context, reply}
    return [], set()


def _typed(work: Fields) -> list[Fields]:
    """The messages of the Chat tag, in their order."""
    results = [each for each in objects(work.get("result")) if each.get("type") == "chatmessage"]
    results = [each for each in results if mapping(mapping(each.get("value")).get("chatmessage"))]
    if all(isinstance(each["value"]["chatmessage"].get("createdAt"), int | float) for each in results):
        results.sort(key=lambda each: each["value"]["chatmessage"]["createdAt"])
    return results


def _answers(work: Fields) -> Iterator[tuple[str, Fields, Any]]:
    """Each control's name, its result, and the answer. None: it is of a kind that is no rating."""
    for result in (each for each in objects(work.get("result")) if each.get("type") != "chatmessage"):
        given = mapping(result.get("value"))
        kinds = [
            kind for kind in (label(result.get("type")), *_ANSWER_KINDS) if kind in _ANSWER_KINDS and kind in given
        ]
        value = given[kinds[0]] if kinds else None
        while isinstance(value, list) and len(value) == 1:
            value = value[0]
        if value != []:
            yield label(result.get("from_name")), result, value


def _turn_of_region(
    result: Fields, work: Fields, task: Fields, found: Conversation, reading: FileReading
) -> int | None:
    """0 for an answer about the whole task, and None for one about a region that is not within one reply."""
    typed, value = _typed(work), mapping(result.get("value"))
    if "id" in result and result["id"] in (ids := [each.get("id") for each in typed]):
        later = [each["value"]["chatmessage"] for each in typed[ids.index(result["id"]) + 1 :]]
        turns = [len(found.messages) - len(read_messages(later, reading))]
    elif "start" not in value and "chatmessage" not in value:
        return 0
    elif "startOffset" in value and (first := label(value.get("start"))).isdecimal() and len(first) < 6:
        whole = {name: each for name, each in task["data"].items() if not NAMED.search(name)}
        paragraphs = objects(whole.get(messages_key(whole, reading) or ""))
        last = int(end) if (end := label(value.get("end"))).isdecimal() and len(end) < 6 else int(first)
        before, through = (len(read_messages(_unpadded(paragraphs[:n]), reading)) for n in (int(first), last + 1))
        turns = list(range(before + 1, through + 1))
    else:
        return None
    replies = set(turns).intersection(found.assistant_turns)
    return replies.pop() if len(replies) == 1 else None


def _rater(person: Any) -> str:
    known_as = mapping(person).get("email") or f"annotator {label(mapping(person).get('id', person))}"
    return label(known_as) if person is not None else ""


FORMAT = Format("Label Studio", recognises, parse, telltales=("data", "task"), meanings=OF_RECORDS, arrange=arrange)
