"""What a server's complaint means, wherever in its answer it has put the cause and the wait."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from calibration.chat.protocol import ChatError, PassingError, RateLimited, Rejected

LONGEST_WAIT = 120
SYSTEM_REFUSED = (
    r"system\W{1,3}(role|message|prompt|instruction)|(role|support|got)\W+system|role not supported"
    r"|developer instruction|roles must alternate|only user and assistant roles"
)
_ADVICE = {401: "Check the key", 403: "Check the key", 404: "Check the address and the model's name"}
_SPENT = re.compile(r"insufficient_quota|quotaId\W+\w*PerDay")  # OpenAI's credit, or Gemini's quota for the day.
_WAIT = re.compile(
    r"(?:retryDelay\W+|(?:retry|try again) (?:in|after) )((?:\d[\d.]* ?(?:ms|milli|[smh]))+)", re.IGNORECASE
)
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smh])")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_READ_CHARACTERS = 20_000
# Each server has words of its own for why a reply ended.
_FILTERED = re.compile(r"filter|safety|sensitive|recitation|prohibited|blocklist|guardrail|spii|refusal")
_BROKEN_OFF = re.compile(r"error|abort|insufficient")
_AT_ITS_LIMIT = re.compile(r"length|max_\w*tokens|context_window")


def failure(status: int, headers: httpx.Headers, text: str) -> ChatError:
    if 300 <= status < 400:
        return Rejected(f"HTTP {status}: redirects are not followed. Give the final address", status)
    cause, opening = f"HTTP {status}: {explanation(text)}".rstrip(":. "), text[:_READ_CHARACTERS]
    is_from_template = status == 500 and re.search(SYSTEM_REFUSED, cause.lower())  # As llama.cpp reports it.
    if (status < 500 and status not in (408, 409, 429)) or is_from_template or _SPENT.search(opening):
        return Rejected(f"{cause}. {_ADVICE[status]}" if status in _ADVICE else cause, status)
    wait = retry_after(headers, opening)
    if wait is not None and wait > LONGEST_WAIT:
        return Rejected(f"{cause}. It asks for a wait of {wait:,.0f} seconds", status)
    return (RateLimited if status == 429 else PassingError)(cause, wait)


def failure_within(answer: Any, headers: httpx.Headers) -> ChatError | None:
    """A router has sent its 200 before the model fails, so it reports that in the body, perhaps beside half a reply."""
    choices = answer.get("choices") if isinstance(answer, dict) else None
    for part in [answer, *(choices[:1] if isinstance(choices, list) else [])]:
        if isinstance(part, dict) and isinstance(error := part.get("error"), dict) and error.get("message"):
            code = str(error.get("code"))
            return failure(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, headers, json.dumps(error))
    return None


def is_cut(*reasons: object) -> bool:
    """At a token limit. A filter or a fault, which may stop a reply in mid-sentence too, is an error."""
    ending = ", ".join(dict.fromkeys(str(each).lower() for each in reasons if each))
    if _FILTERED.search(ending):
        raise ChatError("the provider's filter withheld the reply, or part of it")
    if _BROKEN_OFF.search(ending):
        raise PassingError(f"the reply broke off ({ending})")
    return bool(_AT_ITS_LIMIT.search(ending))


def retry_after(headers: httpx.Headers, text: str = "") -> float | None:
    """Seconds to wait, from a header's milliseconds, seconds or date, or else from the body."""
    readers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: max(map(_seconds, _WAIT.findall(text))),  # Gemini gives it twice, once rounded down.
    ]
    for read in readers:
        with suppress(KeyError, ValueError, OverflowError):
            return max(0.0, read())
    return None


def _seconds(span: str) -> float:
    return sum(float(number) * _SECONDS[unit] for number, unit in _SPAN.findall(span.lower()))


def explanation(found: Any, depth: int = 0) -> str:
    """With what the provider behind a router said."""
    if isinstance(found, str):
        if re.match(r"\s*<(!doctype|\?xml|html|head|body|title|h1)\b", found, re.IGNORECASE):
            return "a web page"
        with suppress(ValueError, RecursionError):
            found = json.loads(found)
    found, behind = found[0] if isinstance(found, list) and len(found) == 1 else found, None
    for key in ("error", "detail", "message"):
        if isinstance(found, dict):
            behind = found["metadata"].get("raw") if isinstance(found.get("metadata"), dict) else behind
            found = found.get(key, found)
    said = " ".join(str(found).split())[:300]
    return f"{said}: {explanation(behind, depth + 1)}" if behind and not depth else said
