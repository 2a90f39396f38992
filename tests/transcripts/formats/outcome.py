from dataclasses import dataclass
from pathlib import Path

from annotate.files.mapping import Mapping
from annotate.files.source import Source
from annotate.refusals import Problem
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats.files import stream_items
from annotate.transcripts.formats.records import FileReading, Judgment, Measurement

MADE = Path(__file__).parent / "made"


@dataclass
class Outcome:
    """All that a file gives, in forms that are short to write."""

    messages: dict
    texts: dict
    ratings: list
    scores: list
    problems: list
    notes: str
    questions: set


def outcome(path, **choices):
    source = Source(path, path.name)
    entries = list(stream_items(FileReading(source, Mapping(**choices))))
    items = [entry[1] for entry in entries if not isinstance(entry, Problem)]
    messages = {item.id: item.messages for item in items if isinstance(item, Conversation)}
    return Outcome(
        messages,
        {name: [message["content"] for message in each] for name, each in messages.items()},
        [item[:5] for item in items if isinstance(item, Judgment)],
        [(item.conversation_id, item.turn, item.metric, item.value) for item in items if isinstance(item, Measurement)],
        [entry.cause for entry in entries if isinstance(entry, Problem)],
        " ".join(source.notes),
        set(source.questions),
    )
