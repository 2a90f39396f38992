"""A stream's bytes to its events: server-sent events, or JSON lines.

The libraries for the first drop an unfinished last event in silence, and here that is the sign of a broken stream.
"""

import codecs
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from calibration.chat.protocol import PassingError
from calibration.chat.responses import SERVER_SENT_EVENTS, Response, find

DONE = "[DONE]"
BROKE_OFF = "the stream broke off"


@dataclass(frozen=True)
class Event:
    text: str
    name: str = ""

    @cached_property
    def data(self) -> Any:
        """None if it is not JSON."""
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return None

    def at(self, path: str) -> Any:
        found = find(self.data, path)
        return self.name if path == "event" and found is None else found

    def matches(self, wanted: Mapping[str, Any]) -> bool:
        return all(
            _spelt(self.at(path)) in map(_spelt, values if isinstance(values, list) else [values])
            for path, values in wanted.items()
        )

    def labels(self, path: str = "") -> list[str]:
        """What the event, and each object on the way to `path`, says that it is."""
        steps = path.split(".")
        places = [".".join([*steps[:depth], key]) for depth in range(len(steps)) for key in ("event", "type")]
        found = [self.name, *(find(self.data, place) for place in places)]
        return list(dict.fromkeys(label for label in found if label and isinstance(label, str)))


def _spelt(value: Any) -> str:
    """A description's `true` is read as text."""
    return value if isinstance(value, str) else json.dumps(value)


def events_in(response: Response) -> Iterator[Event]:
    lines = map(response.blanked, _lines(response))
    if response.media_type == SERVER_SENT_EVENTS:
        yield from _server_sent(lines)
        return
    for line in filter(None, map(str.strip, lines)):
        if (event := Event(line)).data is None and line != DONE:
            raise PassingError(f"{BROKE_OFF} at a line that is not JSON: {line[:80]!r}")
        yield event


def _server_sent(lines: Iterator[str]) -> Iterator[Event]:
    name, data, line = "", list[str](), "\n"
    for line in lines:
        field, _, value = line.removesuffix("\n").partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = "" if value.strip() == "message" else value.strip()  # As an event with no name is called.
        elif line == "\n" and (data or name):
            yield Event("\n".join(data), name)
            name, data = "", []
    last = Event("\n".join(data), name)
    if last.text.strip() == DONE or isinstance(last.data, dict | list):
        yield last  # Only its blank line is missing.
    elif data or name or not line.endswith("\n"):
        raise PassingError(f"{BROKE_OFF} in the middle of an event")


def _lines(response: Response) -> Iterator[str]:
    """Each with its newline. A chunk may end within a character, or between CR and LF."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True)
    begun = ""
    for chunk in response.chunks():
        *ended, rest = decoder.decode(chunk).split("\n")
        for line in ended:
            yield f"{begun}{line}\n"
            begun = ""
        begun += rest
    yield from io.StringIO(begun + decoder.decode(b"", final=True))
