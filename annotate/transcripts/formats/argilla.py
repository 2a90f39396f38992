"""Argilla's records with their responses and suggestions: nested, as in its JSON, or flat, as on a dataset hub."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from annotate.files.json_rows import decoded
from annotate.files.spelling import Unreadable, label, quoted
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import chat, pairs
from annotate.transcripts.formats.records import (
    OF_RECORDS,
    Fields,
    FileReading,
    Format,
    Item,
    Judgment,
    Measurement,
    conversation,
    mapping,
    objects,
    present,
)

_FLAT = re.compile(r"(.+)(?:\.responses|([.-]suggestion))([.-](?:users|status|score|agent|metadata))?")
_BOOKKEEPING = ("status", "_server_id", "inserted_at", "updated_at", "external_id", "vectors")


class Response(NamedTuple):
    question: str
    value: Any
    user: Any
    status: Any


def recognises(fields: Fields, reading: FileReading) -> bool:
    is_nested = isinstance(fields.get("fields"), dict) and not fields.keys().isdisjoint(("responses", "suggestions"))
    return is_nested or any(
        name.endswith((".responses.users", ".suggestion.agent", "-suggestion-metadata")) for name in fields
    )


def parse(record: Fields, reading: FileReading) -> Iterator[Item]:
    responses = list(_responses(record))
    yield (found := _conversation(record, {each.question for each in responses}, reading))
    for question, value, user, status in responses:
        if status not in (None, "submitted"):
            reading.source.note("Drafts and discarded responses were left out.")
        elif (answer := _answer(question, value, reading)) is not None:
            if status is None:
                _doubt(record, reading)
            yield Judgment(found.id, 0, label(user), question, answer)
    for question, value, agent in _suggestions(record):
        if (answer := _answer(question, value, reading)) is not None:
            yield Measurement(found.id, f"{label(agent) or 'suggestion'}.{question}", answer)


def _conversation(record: Fields, questions: set[str], reading: FileReading) -> Conversation:
    if isinstance(record.get("fields"), dict):
        own = record["fields"] | present(record, "id", "metadata", *reading.stated_columns.values())
    else:
        own = {name: value for name, value in record.items() if not (_FLAT.fullmatch(name) or name in questions)}
    own = {name: value for name, value in own.items() if name not in _BOOKKEEPING}
    own = own | {"id": record["external_id"]} if record.get("external_id") else own
    if chat.messages_key(own, reading):
        return next(item for item in chat.parse(own, reading) if isinstance(item, Conversation))
    if not pairs.recognises(own, reading):
        remedy = "Say which fields hold it (--column messages=NAME, or context=NAME and response=NAME)."
        raise Unreadable("no conversation was found among this record's fields", remedy)
    messages = pairs.exchange(reading.get(own, "context"), reading.get(own, "response"), reading)
    used = {reading.columns(own).get(meaning) for meaning in ("id", "context", "response")}
    return conversation(reading.get(own, "id"), messages, chat.metadata_of(own, used))


def _responses(record: Fields) -> Iterator[Response]:
    for person in objects(record.get("responses")):  # By person, as its server and version 1 have them.
        for question, given in mapping(person.get("values")).items():
            yield Response(question, mapping(given).get("value"), person.get("user_id"), person.get("status"))
    by_question = {name: record[name] for name in record if f"{name}-suggestion" in record}
    for question, given in (by_question | mapping(record.get("responses"))).items():
        for each in objects(decoded(given)):
            yield Response(question, each.get("value"), each.get("user_id"), each.get("status"))
    for name in (name for name in record if name.endswith(".responses")):
        columns = (decoded(record.get(f"{name}{ending}")) for ending in ("", ".users", ".status"))
        for value, user, status in zip_longest(*(each if isinstance(each, list) else [] for each in columns)):
            yield Response(name.removesuffix(".responses"), value, user, status)


def _suggestions(record: Fields) -> Iterator[tuple[str, Any, Any]]:
    listed = {label(each.get("question_name")): each for each in objects(record.get("suggestions"))}
    for question, each in (listed | mapping(record.get("suggestions"))).items():
        yield question, mapping(each).get("value"), mapping(each).get("agent")
    for name, value in record.items():
        if (match := _FLAT.fullmatch(name)) and match[2] and not match[3]:
            agent = record.get(f"{name}.agent") or mapping(decoded(record.get(f"{name}-metadata"))).get("agent")
            yield match[1], decoded(value), agent


def _answer(question: str, value: Any, reading: FileReading) -> Any:
    if isinstance(value, dict) or objects(value):
        reading.source.note(f"Answers to {quoted(question)} are spans or rankings, and were left out.")
        return None
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    return None if value in ("", []) else value


def _doubt(record: Fields, reading: FileReading) -> None:
    """`to_json` writes drafts just as it writes submitted responses."""
    remedy = "Export with to_list(flatten=True) or to_datasets(), which say which are drafts."
    reading.source.note(f"It does not say which responses were submitted, so all were taken. {remedy}")
    if record.get("status") != "completed":
        cause = "some records are not completed, and their responses, which may be drafts, would be stored as ratings"
        reading.source.ask("drafts", None, cause, remedy)


FORMAT = Format("Argilla", recognises, parse, meanings=OF_RECORDS)
