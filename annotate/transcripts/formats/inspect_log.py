"""Inspect's evaluation logs, as JSON or as the ZIP that ends in .eval."""

import io
import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from annotate.files.json_rows import parse_json
from annotate.files.source import MAX_RECORD_CHARACTERS, Row, Source, check_size
from annotate.files.spelling import Unreadable, label
from annotate.transcripts.formats.messages import read_messages
from annotate.transcripts.formats.records import (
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
    present,
)
from annotate.transcripts.formats.survey import surveyed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEADERS = ("header.json", "_journal/start.json")  # A ZIP that holds one of these is a log.
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_ANSWERS = {"yes": 1, "no": 0}
_LETTER = re.compile(r"[A-Z][+-]?")
_NOT_GRADED = ("grader_failed", "scoring_failed", "excluded", "zeroed")
_ZSTANDARD = 93
_ZIP_ERRORS = (zipfile.BadZipFile, zstd.ZstdError, zlib.error, struct.error, RuntimeError, OSError, EOFError)
_DAMAGE = (*_ZIP_ERRORS, Unreadable, ValueError)


def recognises(fields: Fields, reading: FileReading) -> bool:
    return "task" in mapping(fields.get("eval"))


def arrange(rows: Rows, reading: FileReading) -> Rows:
    """Whether C means correct, or is the third of A to F, shows only in a metric's other scores."""
    lettered: set[str] = set()

    def look(log: Fields) -> None:
        for sample in objects(log.get("samples")):
            sample.pop("events", None)  # Most of a log, and not read.
            for scorer, score in mapping(sample.get("scores")).items():
                for metric, value in _values(scorer, mapping(score)).items():
                    if _LETTER.fullmatch(label(value)) and label(value) not in _GRADES:
                        lettered.add(metric)

    return surveyed(rows, look, lambda: {"lettered": lettered})


def parse(log: Fields, reading: FileReading) -> Iterator[Item]:
    run = mapping(log.get("eval"))
    for sample in objects(log.get("samples")):
        if sample.get("invalidation"):
            reading.source.note("Samples that were invalidated were left out.")
            continue
        if not sample.get("messages"):
            reading.source.note("Samples that ended before their first message were left out.")
            continue
        attachments = mapping(sample.get("attachments")) | mapping(mapping(sample.get("transcript")).get("content"))
        messages = read_messages(_resolved(sample["messages"], attachments), reading)
        # The task's id keeps two runs of one task apart.
        parts = [
            label(run.get("task")).rpartition("/")[2],
            sample.get("id"),
            f"epoch{label(sample.get('epoch', 1))}",
            label(run.get("task_id"))[:8],
        ]
        metadata = mapping(sample.get("metadata")) | present(run, "task", "model") | present(sample, "epoch", "target")
        found = conversation("-".join(filter(None, map(label, parts))), messages, metadata)
        yield found
        for scorer, score in mapping(sample.get("scores")).items():
            yield from _grades(found.id, scorer, mapping(score), log["lettered"])


def archive_rows(source: Source) -> Rows:
    """Each sample, as a log of its own. A sample that was run again is in the ZIP twice, and the later stands."""
    check_size(sum(member.file_size for member in source.members), source.name)
    members = {member.filename: member for member in source.members}
    with zipfile.ZipFile(source.path) as archive:
        header = _read_member(source, archive, next(members[name] for name in HEADERS if name in members))
        samples = (member for name, member in members.items() if name.startswith("samples/") and not member.is_dir())
        for number, member in enumerate(samples, 1):
            yield Row(number, {"eval": header.get("eval"), "samples": [_read_member(source, archive, member)]})


def _read_member(source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Fields:
    if member.file_size > MAX_RECORD_CHARACTERS:
        raise source.record_too_long(None)
    try:
        if member.compress_type != _ZSTANDARD:
            return mapping(parse_json(archive.read(member)))
        with source.path.open("rb") as file:  # zipfile lacks this method before Python 3.14.
            file.seek(member.header_offset + 26)
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            packed = file.read(min(member.compress_size, source.size))
        with zstd.ZstdFile(io.BytesIO(packed)) as stream:
            return mapping(parse_json(stream.read(member.file_size)))
    except _DAMAGE as error:
        raise source.refusal(None, f"{member.filename} in this log is damaged", "Copy the log again.") from error


def _resolved(value: Any, attachments: Fields) -> Any:
    if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
        return attachments.get(value.partition("://")[2], value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {name: _resolved(item, attachments) for name, item in value.items()}
    return value


def _grades(conversation_id: str, scorer: str, score: Fields, lettered: set[str]) -> Iterator[Item]:
    """A score that someone edited is that person's answer. The scorer's own comes first in its history."""
    first, *edits = objects(score.get("history")) or [score]
    has_failed = score.get("reason") == "excluded" or _has_failed(first)
    for metric, value in _values(scorer, first).items():
        if isinstance(value, str) and metric not in lettered:
            value = _GRADES.get(value, _ANSWERS.get(value.lower(), value))
        yield Measurement(conversation_id, metric, None if has_failed else value, label(first.get("explanation")))
    for edit in [edit for edit in edits if edit.get("value") != "UNCHANGED" and not _has_failed(edit)][-1:]:
        author, reason = (label(mapping(edit.get("provenance")).get(name)) for name in ("author", "reason"))
        for metric, value in _values(scorer, edit).items():
            if value is not None:
                yield Judgment(conversation_id, 0, author, metric, value, reason)


def _has_failed(score: Fields) -> bool:
    """Older versions give the grade I when the grader's answer cannot be read."""
    reason = score.get("reason") or mapping(score.get("metadata")).get("unscored_reason")
    return reason in _NOT_GRADED or label(score.get("explanation")).startswith("Grade not found in model output")


def _values(scorer: str, score: Fields) -> Fields:
    given = score.get("value")
    return {f"{scorer}.{name}": value for name, value in given.items()} if isinstance(given, dict) else {scorer: given}


FORMAT = Format("Inspect", recognises, parse, telltales=("eval",), arrange=arrange)
