"""Storing transcripts, by the thousand."""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic_core import PydanticSerializationError, to_json

from annotate.accounts.models import Project, lock_project
from annotate.files.spelling import storable
from annotate.kit.database import Pacer, among, fetch, insert_rows
from annotate.refusals import Conflict
from annotate.transcripts.conversation import Conversation, Message
from annotate.transcripts.index import index_transcripts, terms_in
from annotate.transcripts.models import Expired, Transcript, TranscriptText

_KEY_ORDER = ("role", "content", "name", "tool_calls", "thinking")


class PreparedTranscript(NamedTuple):
    """A conversation as plain column values, made before any write lock is taken. The last three are JSON."""

    key: str
    sha256: str
    position: int
    length: int
    opening: str
    scenario: str
    time: str  # In UTC, as SQLite keeps it. Django has PostgreSQL read it so too.
    continues: str
    assistant_turns: str
    metadata: str
    messages: str


def store_transcripts(project: Project, conversations: Sequence[Conversation]) -> dict[str, int]:
    """Stores those that are new, and returns the primary key for each id. Pass a few hundred at a time."""
    return store_prepared(project, [prepare(project, conversation) for conversation in conversations])


def prepare(project: Project, conversation: Conversation) -> PreparedTranscript:
    messages = _canonical_json(conversation.messages)
    spoken = (message["content"] for message in conversation.messages if message["role"] in ("user", "assistant"))
    time = conversation.time or datetime.now(UTC)
    return PreparedTranscript(
        key=conversation.id,
        sha256=hashlib.sha256(messages).hexdigest(),
        position=position_of(project, conversation.id),
        length=len(conversation.messages),
        opening=storable(next(spoken, "")[:160]),
        scenario=storable(conversation.scenario[:255]),
        time=str(time.replace(tzinfo=time.tzinfo or ZoneInfo(project.time_zone)).astimezone(UTC).replace(tzinfo=None)),
        continues=conversation.continues,
        assistant_turns=str(conversation.assistant_turns),
        metadata=to_json(storable(conversation.metadata)).decode() if conversation.metadata else "{}",
        messages=messages.decode(),
    )


def position_of(project: Project, key: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{project.seed}:{key}".encode()).digest()[:7])


def expired_among(project: Project, keys: Collection[str]) -> set[tuple[int, str]]:
    """The position and hash of each that was deleted for its age."""
    found = Expired.objects.filter(project=project, position__in=[position_of(project, key) for key in keys])
    return set(found.values_list("position", "sha256"))


def sha256_of(messages: list[Message]) -> str:
    return hashlib.sha256(_canonical_json(messages)).hexdigest()


def store_prepared(
    project: Project, prepared: Sequence[PreparedTranscript], pacer: Pacer | None = None
) -> dict[str, int]:
    keys = [each.key for each in prepared]
    # These take as long as the writing does, and need no lock.
    terms = {each.key: terms_in(project.pk, each.key, each.messages, each.metadata) for each in prepared}
    with (pacer or Pacer()).transaction():
        # Two writers of the same new id take turns, so the second finds it stored.
        lock_project(project.pk)
        digests, new = dict(_select(project, keys, '"key", sha256')), []
        for each in prepared:
            if each.key not in digests:
                new.append(each)
            if digests.setdefault(each.key, each.sha256) != each.sha256:
                raise Conflict(f"The transcript {each.key} is stored with other messages. Give this one a new id.")
        insert_rows(Transcript, PreparedTranscript._fields[:-1], (each[:-1] for each in new), project_id=project.pk)
        ids = ids_among(project, keys)
        insert_rows(TranscriptText, ["transcript_id", "messages"], ((ids[each.key], each.messages) for each in new))
        index_transcripts((ids[each.key], terms[each.key]) for each in new)
    return ids


def _canonical_json(messages: list[Message]) -> bytes:
    """The same messages always give the same bytes, whose hash then says whether an id's text has changed."""
    with suppress(PydanticSerializationError):
        as_given = to_json(messages)
        # Most have only a role and then a content. Inside a text, these quotation marks would be escaped.
        if as_given.count(b'{"role":') == len(messages) == sum(map(len, messages)) / 2:
            return as_given
    return to_json(storable(list(map(_in_order, messages))))


def _in_order(message: Message) -> dict[str, object]:
    fields: dict[str, object] = dict(message)
    if calls := message.get("tool_calls"):
        fields["tool_calls"] = [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
    return {name: fields[name] for name in _KEY_ORDER if name == "content" or fields.get(name)}


def stored_among(project: Project, keys: Collection[str]) -> list[tuple[str, int, str, str]]:
    """The key, primary key, hash and assistant turns (as JSON) of those that are stored."""
    return _select(project, keys, '"key", id, sha256, CAST(assistant_turns AS text)')


def ids_among(project: Project, keys: Collection[str]) -> dict[str, int]:
    """The primary keys of those that are stored."""
    return dict(_select(project, keys, '"key", id'))


def _select(project: Project, keys: Collection[str], columns: str) -> list[Any]:
    matches, wanted = among(keys)
    # The subquery hides which project it is. PostgreSQL takes a new one for empty, and would read all its rows.
    statement = f'SELECT {columns} FROM {Transcript._meta.db_table} WHERE project_id = (SELECT %s) AND "key" {matches}'
    return fetch(statement, project.pk, wanted) if keys else []
