"""A file on its way to the user."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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

    def response(self) -> StreamingHttpResponse:
        return attachment(self.chunks, self.media_type, self.filename)


@overload
def attachment(content: str, media_type: str, name: str) -> HttpResponse: ...
@overload
def attachment(content: Iterator[bytes], media_type: str, name: str) -> StreamingHttpResponse: ...
def attachment(content: str | Iterator[bytes], media_type: str, name: str) -> HttpResponse | StreamingHttpResponse:
    """Text goes at once, and chunks are streamed."""
    kind = HttpResponse if isinstance(content, str) else StreamingHttpResponse
    return kind(content, media_type, headers={"Content-Disposition": content_disposition_header(True, name) or ""})
