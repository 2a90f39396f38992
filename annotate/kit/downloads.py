"""A file on its way to the user."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import overload

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header


@dataclass(frozen=True)
class Download:
    """What a page, the API and a command can each deliver."""

    filename: str
    media_type: str
    chunks: Iterator[bytes]
    warnings: Sequence[str] = ()

    def for_person(self) -> "Download":
        return replace(self, chunks=chain([opening_mark(self.media_type).encode()], self.chunks))

    def response(self) -> StreamingHttpResponse:
        return attachment(self.chunks, self.media_type, self.filename)


def opening_mark(media_type: str) -> str:
    """Excel takes a CSV file for UTF-8 only after a byte-order mark. A program that reads a stream wants none."""
    return "\ufeff" if media_type.startswith("text/csv") else ""


@overload
def attachment(content: str, media_type: str, name: str) -> HttpResponse: ...
@overload
def attachment(content: Iterator[bytes], media_type: str, name: str) -> StreamingHttpResponse: ...
def attachment(content: str | Iterator[bytes], media_type: str, name: str) -> HttpResponse | StreamingHttpResponse:
    """Text goes at once, to a person. Chunks are streamed as they are."""
    content = opening_mark(media_type) + content if isinstance(content, str) else content
    kind = HttpResponse if isinstance(content, str) else StreamingHttpResponse
    return kind(content, media_type, headers={"Content-Disposition": content_disposition_header(True, name) or ""})
