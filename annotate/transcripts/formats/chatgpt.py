"""ChatGPT's export of an account: conversations.json, or the ZIP that holds it."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace

from annotate.files.json_rows import json_rows
from annotate.files.source import Source, check_size
from annotate.files.spelling import Unreadable, label
from annotate.kit.scratch import ScratchFolder
from annotate.transcripts.formats.messages import read_messages
from annotate.transcripts.formats.parts import first_of, text_of
from annotate.transcripts.formats.records import (
    Fields,
    FileReading,
    Format,
    Item,
    Rows,
    conversation,
    mapping,
    objects,
    present,
)

_FILE_NAME = re.compile(r"(?:[^/]+/)?conversations(?:-\d+)?\.json")
_NEVER_SHOWN = ("user_editable_context", "model_editable_context", "reasoning_recap")
_CITATION = re.compile(" ?\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")  # The app shows a link in its place.


def recognises(fields: Fields, reading: FileReading) -> bool:
    return any("message" in node for node in objects(list(mapping(fields.get("mapping")).values())))


def parse(chat: Fields, reading: FileReading) -> Iterator[Item]:
    nodes = mapping(chat.get("mapping"))
    path = [mapping(mapping(nodes[name]).get("message")) for name in _shown_branch(nodes, chat.get("current_node"))]
    if len(path) < len(nodes):
        reading.source.note("Where a message was edited or a reply regenerated, only the version last shown was kept.")
    said = [message for message in path if message and _is_shown(message, reading)]
    if messages := read_messages([each for message in said if (each := _message(message))], reading):
        metadata = present(chat, "title", "create_time", "default_model_slug", "gizmo_id")
        yield conversation(first_of(chat, "conversation_id", "id"), messages, metadata)
    else:
        reading.source.note("Chats with no messages were left out.")


def conversation_files(source: Source) -> list[zipfile.ZipInfo]:
    return [member for member in source.members if _FILE_NAME.fullmatch(member.filename)]


def archive_rows(source: Source) -> Rows:
    members = conversation_files(source)
    check_size(sum(member.file_size for member in members), source.name)
    if any(each.filename.endswith("message_feedback.json") and each.file_size > 2 for each in source.members):
        source.note("The thumbs up and down in message_feedback.json were left out.")
    with zipfile.ZipFile(source.path) as archive, ScratchFolder() as folder:
        for member in members:
            try:
                with archive.open(member) as packed, (path := folder / "chats").open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
                raise source.refusal(None, f"{member.filename} in it is damaged", "Download it again.") from error
            yield from json_rows(replace(source, path=path))


def _shown_branch(nodes: Fields, current: object) -> list[str]:
    """Edits and regenerated replies make a tree. Where no node is current, the last leaf is."""
    leaves = [name for name, node in nodes.items() if not mapping(node).get("children")]
    branch: dict[str, None] = {}
    name = label(current) or "".join(leaves[-1:])
    while name:
        if name in branch or name not in nodes:
            raise Unreadable("this chat's messages do not lead back to its start", "Export it again, or remove it.")
        branch[name] = None
        name = label(mapping(nodes[name]).get("parent"))
    return list(reversed(branch))


def _is_shown(message: Fields, reading: FileReading) -> bool:
    is_hidden = (
        mapping(message.get("metadata")).get("is_visually_hidden_from_conversation") or message.get("weight") == 0
    )
    if is_hidden := is_hidden or mapping(message.get("content")).get("content_type") in _NEVER_SHOWN:
        reading.source.note("Messages that ChatGPT does not show, such as custom instructions, were left out.")
    return not is_hidden


def _message(given: Fields) -> Fields | None:
    author, content = mapping(given.get("author")), mapping(given.get("content"))
    if thoughts := objects(content.get("thoughts")):
        return {"type": "reasoning", "summary": [first_of(thought, "content", "summary") for thought in thoughts]}
    parts = content["parts"] if isinstance(content.get("parts"), list) else [first_of(content, "text", "result")]
    if not (text := _CITATION.sub("", text_of([_part(part) for part in parts]))):
        return None
    if author.get("role") == "assistant" and (tool := given.get("recipient")) not in (None, "all"):
        return {"type": "tool_call", "name": tool, "arguments": text}
    return {"role": author.get("role"), "content": text} | (
        present(author, "name") if author.get("role") == "tool" else {}
    )


def _part(part: object) -> object:
    if isinstance(part, dict):
        return part | {"type": label(part.get("content_type")).removesuffix("_asset_pointer") or "file"}
    return part


FORMAT = Format("ChatGPT's export", recognises, parse, telltales=("mapping",))
