"""A response as the Test button shows it: bounded, and without a key."""

import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import parse_qsl

from calibration.chat.responses import SHORTEST_SECRET, Response, blanked

SHOWN = 6000  # Characters from each end of a long text. A stream's end says whether it is whole.
_TYPED_KEY = re.compile(r"(?i)(?:authorization|key|token|secret|password)\W{1,4}(?:bearer |basic )?([\w.~+/=-]{8,})")
_VALUE = re.compile(r'"(\w+)"\s*:\s*"((?:[^"\\\n]|\\.)*+)"|^data: ?"?([^{\r\n]*?)"?\r?$', re.MULTILINE)


def secrets_in(address: str, description: str) -> list[str]:
    """Keys that were typed into the query or the description, where a lead cannot read them."""
    in_query = [value for _, value in parse_qsl(address.partition("?")[2]) if len(value) >= SHORTEST_SECRET]
    return [*in_query, *_TYPED_KEY.findall(description)]


def as_received(response: Response, secrets: Sequence[str]) -> str:
    body = blanked(response.received.decode("utf-8-sig", errors="replace"), secrets)
    by_field = defaultdict(list)
    for name, value, plain in _VALUE.findall(body):
        by_field[name].append(value or plain)
    if any(blanked(joined, secrets) != joined for joined in map("".join, by_field.values())):
        body = "Not shown, since its pieces spell the key."
    return shortened(f"HTTP {response.status}, {blanked(response.media_type, secrets) or 'of no type'}\n\n{body}")


def shortened(text: str) -> str:
    if (left_out := len(text) - 2 * SHOWN) <= 0:
        return text
    return f"{text[:SHOWN]}\n\n[{left_out:,} characters left out]\n\n{text[-SHOWN:]}"
