"""A stream's events to one reply: which of them hold it, and whether it came to its end."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from calibration.chat.events import BROKE_OFF, DONE, Event, events_in
from calibration.chat.failures import explanation, failure_within, is_cut
from calibration.chat.protocol import ChatError, PassingError, Reply, is_growing
from calibration.chat.responses import Response

# The words of OpenAI, Anthropic, Gemini, Ollama, Vercel's AI SDK, LangServe, LangGraph, Dify and AG-UI.
_ENDS = re.compile(r"(?i)done|end|finish(ed)?|completed?|message_(stop|end)|run_finished|response\.(in)?completed?")
_PROMISES_AN_END = re.compile(r"(?i)message_start|content_block_delta|response\..*|text-(start|delta)|run_started")
_FAILS = re.compile(r"(?i)(run_)?error|abort|(response\.)?failed")
_THINKS = re.compile(r"(?i)reasoning|thinking|thought")
_IS_ASIDE = re.compile(r"(?i)tool|function|_call|audio|^ping|heartbeat|keep.?alive|^human|^user$")
_FINISHES = ("choices.0.finish_reason", "candidates.0.finishReason")
_REASONS = (*_FINISHES, "delta.stop_reason", "done_reason", "finishReason", "response.incomplete_details.reason")
_FLAGS = ("done", "finished", "is_finished", "final", "is_final")
_STOPS = re.compile(r"(?:[.!?…。！？؟।\u2600-\u27bf\U0001f300-\U0001faff]|```)[\"'”’»」)*_\ufe0f]{0,4}\Z")
CLOSE = "close"


class _Piece(NamedTuple):
    text: Any
    kind: str
    event: Event


@dataclass
class StreamReader:
    """For one endpoint. The fields are its description's."""

    reply: str
    session: str | None = None
    events: Mapping[str, Any] = field(default_factory=dict)
    end: Mapping[str, Any] | str | None = None
    pieces: str | None = None
    _marks_its_end: bool = field(default=False, init=False)  # Once it has, a stream without the mark is broken.

    def read(self, response: Response) -> Reply:
        events = []
        for event in events_in(response):
            _check(event, response)
            events.append(event)
            if event.text.strip() == DONE or (self.end and self._is_end(event)):
                break  # A server may keep the connection open.
        truncated = is_cut(*(event.at(path) for event in events for path in _REASONS))
        is_marked = self.end == CLOSE or self._is_marked(events)
        text, thinking = self._said(events)
        if not is_marked:
            check_unmarked(text, response)
        sessions = (event.at(self.session) for event in events if self.session)
        session = next((str(found) for found in sessions if found not in (None, "")), "")
        return Reply(response.blanked(text), truncated=truncated, session=session, thinking=response.blanked(thinking))

    def _is_end(self, event: Event) -> bool:
        if isinstance(self.end, Mapping):
            return event.matches(self.end)
        if self.end:
            return event.text.strip() == (DONE if self.end == CLOSE else self.end)
        is_flagged = any(event.at(flag) is True for flag in _FLAGS) or any(map(event.at, _FINISHES))
        return is_flagged or event.text.strip() == DONE or any(map(_ENDS.fullmatch, event.labels()))

    def _is_marked(self, events: Sequence[Event]) -> bool:
        """Raises if its end should be. A mark that more text follows was only the end of a step."""
        last = next((event for event in reversed(events) if self._is_end(event) or self._text(event)), None)
        if last and self._is_end(last):
            self._marks_its_end = True
            return True
        if self.end or self._marks_its_end or any(map(_promises_an_end, events)):
            raise PassingError(f"{BROKE_OFF} before the event that ends it")
        return False

    def _text(self, event: Event) -> Any:
        if self.reply != ".":
            if event.data is None and re.match(r"\s*\[?\s*\{", event.text):
                raise PassingError(f"{BROKE_OFF} at an event that is not JSON: {event.text[:80]!r}")
            return event.at(self.reply)
        return None if self._is_end(event) or (event.name and isinstance(event.data, dict)) else event.text

    def _said(self, events: Sequence[Event]) -> tuple[str, str]:
        """The reply, and the thinking."""
        pieces, thoughts = list[_Piece](), list[str]()
        owner = self.reply.rpartition(".")[0]
        for event in events:
            if (text := self._text(event)) in (None, "", [], {}):
                continue
            piece = _Piece(text, "/".join(event.labels(self.reply)), event)
            if piece.kind == "message_replace":  # Dify's moderation takes back what was sent.
                pieces = [piece]
            elif self.events:
                pieces += [piece] * event.matches(self.events)
            elif _THINKS.search(piece.kind) or event.at(f"{owner}.thought") is True:
                thoughts.append(str(piece.text))
            elif not any(map(_IS_ASIDE.search, [piece.kind, str(event.at(f"{owner}.role"))])):
                pieces.append(piece)
        kinds = {piece.kind for piece in pieces if isinstance(piece.text, str)}
        pieces = [piece for piece in pieces if piece.kind in kinds]
        if events and not (pieces and all(isinstance(piece.text, str) for piece in pieces)):
            example = next((each for each in events if self._text(each)), events[len(events) // 2])
            raise ChatError(f"the stream has no text at {self.reply}: {example.text[:120]}")
        return self._joined(pieces), "".join(thoughts)

    def _joined(self, pieces: list[_Piece]) -> str:
        are_quoted = self.reply == "." and all(isinstance(piece.event.data, str) for piece in pieces)
        texts = [piece.event.data if are_quoted else piece.text for piece in pieces]
        if self.pieces or len(texts) < 2:
            return "".join(texts[-1:] if self.pieces == "last" else texts)
        kinds = sorted({piece.kind or "message" for piece in pieces})
        may_repeat = len(texts) > 2 or len(kinds) > 1 or self._is_end(pieces[-1].event)
        if is_growing(texts) or (may_repeat and texts[-1].strip().startswith("".join(texts[:-1]).strip())):
            return texts[-1]
        if len(kinds) > 1 and not self.events:
            raise ChatError(f"events of several kinds have text: {', '.join(kinds)[:200]}. Pick some with events:")
        if 2 * sum(map(is_growing, pairwise(texts))) > len(texts):
            raise ChatError("most events repeat the text so far, but not all. Add pieces: last, or pieces: join")
        return "".join(texts)


def check_unmarked(text: str, response: Response) -> None:
    """With no event to mark the end, only the connection or the words can show that the server stopped early."""
    if response.has_crashed():
        raise PassingError(f"{BROKE_OFF}: the server hung up, as it does when its code raises. See its log")
    if response.ends_at_close and not _STOPS.search(text.rstrip()):
        raise PassingError(
            "the connection closed before a sentence had ended, and nothing marked the reply's end. "
            "Name its last event with end:, or add end: close to trust its closing"
        )


def _check(event: Event, response: Response) -> None:
    labels = event.labels()
    has_error = event.at("error") or _FAILS.fullmatch(str(event.at("status")))
    # A chatbot may well go on after one of its tools has failed.
    if any(map(_FAILS.fullmatch, labels)) or (has_error and not any(map(_IS_ASIDE.search, labels))):
        cause = event.at("errorText") or event.at("response.error.message") or event.text
        raise failure_within(event.data, response.headers) or PassingError(f"{BROKE_OFF}: {explanation(cause)}")


def _promises_an_end(event: Event) -> bool:
    """It is in the form of an API that always marks the end."""
    is_flagged = any(event.at(flag) is False for flag in _FLAGS)
    has_choices = event.at("choices") is not None or event.at("candidates") is not None
    is_dify = event.at("event") in ("message", "agent_message") and event.at("answer") is not None
    is_named = event.name == "data" or any(map(_PROMISES_AN_END.fullmatch, event.labels()))
    return is_flagged or has_choices or is_dify or is_named
