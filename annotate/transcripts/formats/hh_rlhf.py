"""Anthropic's HH-RLHF: two transcripts a row, `chosen` and `rejected`."""

import re
from collections.abc import Iterator

from annotate.files.spelling import Unreadable
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.chat import read_any
from annotate.transcripts.formats.records import Fields, FileReading, Format, Item, conversation

# The labels also occur inside turns, but there with no blank line before them.
_TURN = re.compile(r"(?:\A|\n\n)(Human|Assistant):")
_SIDES = ("chosen", "rejected")


def recognises(fields: Fields, reading: FileReading) -> bool:
    return all(isinstance(text := fields.get(side), list) or _TURN.match(str(text)) for side in _SIDES)


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    for side in _SIDES:
        given = fields.get(side)
        messages = read_any(given, reading) if isinstance(given, list) else _split(str(given), side)
        yield conversation(None, messages, {"preference": side})


def _split(text: str, side: str) -> list[Message]:
    before, *parts = _TURN.split(text)
    if before.strip():
        raise Unreadable(f"{side} does not start with Human: or Assistant:", "Correct it, or remove the row.")
    return [
        {"role": "user" if speaker == "Human" else "assistant", "content": content.strip()}
        for speaker, content in zip(parts[::2], parts[1::2], strict=True)
    ]


FORMAT = Format("HH-RLHF", recognises, parse, telltales=_SIDES)
