"""Rasa's trackers: what the user and the bot said, among a conversation's other events."""

from collections.abc import Iterator
from dataclasses import replace

from annotate.files.json_rows import decoded
from annotate.transcripts.conversation import Message
from annotate.transcripts.formats.parts import paragraphs, text_of
from annotate.transcripts.formats.records import Fields, FileReading, Format, Item, conversation, mapping, objects
from annotate.transcripts.formats.timing import from_seconds


def recognises(fields: Fields, reading: FileReading) -> bool:
    return "messages" not in fields and any("event" in event for event in objects(decoded(fields.get("events"))))


def parse(tracker: Fields, reading: FileReading) -> Iterator[Item]:
    events = objects(decoded(tracker.get("events")))
    if messages := [_message(event) for event in events if event.get("event") in ("user", "bot")]:
        start = next((event["timestamp"] for event in events if isinstance(event.get("timestamp"), int | float)), 0)
        yield replace(conversation(tracker.get("sender_id"), messages), time=from_seconds(start))
    else:
        reading.source.note("Trackers in which nobody said anything were left out.")


def _message(event: Fields) -> Message:
    data = mapping(event.get("data"))
    buttons = " ".join(f"[{text_of(button.get('title'))}]" for button in objects(data.get("buttons")))
    shown = [f"[{name}]" for name in ("image", "attachment", "elements", "custom") if data.get(name)]
    content = paragraphs(text_of(event.get("text")), buttons, *shown)
    return {"role": "user" if event["event"] == "user" else "assistant", "content": content}


FORMAT = Format("Rasa", recognises, parse, telltales=("sender_id",))
