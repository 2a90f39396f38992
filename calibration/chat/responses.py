"""An endpoint's response, read as it arrives and within a size."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from calibration.chat.protocol import ChatError

SHORTEST_SECRET = 8  # Blanking a shorter one, such as "none", would mangle replies.
SERVER_SENT_EVENTS = "text/event-stream"
_JSON_LINES = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/jsonlines")


@dataclass
class Response:
    status: int
    headers: httpx.Headers
    arriving: Iterator[bytes]
    most: int
    hangs_up: Callable[[], bool] = lambda: False  # Once the body has been read.
    secrets: list[str] = field(default_factory=list, repr=False)
    received: bytearray = field(default_factory=bytearray, repr=False)

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_stream(self) -> bool:
        return self.media_type in (SERVER_SENT_EVENTS, *_JSON_LINES)

    @property
    def ends_at_close(self) -> bool:
        """If so, HTTP cannot tell its end from a lost connection."""
        return "content-length" not in self.headers and "transfer-encoding" not in self.headers

    def has_crashed(self) -> bool:
        """FastAPI can end a stream in good order when its code raises. The only sign is that uvicorn then hangs up."""
        is_kept_open = "transfer-encoding" in self.headers and self.headers.get("connection") != "close"
        return self.headers.get("server") == "uvicorn" and is_kept_open and self.hangs_up()

    def chunks(self) -> Iterator[bytes]:
        for chunk in self.arriving:
            self.received += chunk
            if len(self.received) > self.most:
                raise ChatError(f"the reply is over {self.most // 1_000_000} MB")
            yield chunk

    def text(self) -> str:
        return self.blanked(b"".join(self.chunks()).decode("utf-8-sig", errors="replace"))

    def blanked(self, text: str) -> str:
        """Whatever the server echoes of the secrets is blanked before anything else reads it."""
        return blanked(text, [secret for secret in self.secrets if len(secret) >= SHORTEST_SECRET])


def blanked(text: str, secrets: Iterable[str]) -> str:
    for secret in filter(None, secrets):
        escaped = json.dumps(secret)[1:-1]
        for spelling in dict.fromkeys([secret, escaped, escaped.replace("/", r"\/"), quote(secret, safe="")]):
            text = text.replace(spelling, "[key]")
    return text


def find(answer: Any, path: str) -> Any:
    """What is at a path such as data.answers.0.text, or None. The path "." is the whole."""
    try:
        for step in filter(None, path.split(".")):
            answer = answer[int(step)] if isinstance(answer, list) else answer[step]
    except (LookupError, TypeError, ValueError):
        return None
    return answer
