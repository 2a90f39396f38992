"""A logged request with its response: to Gemini, to OpenAI's Responses API, or in a batch's file."""

from collections.abc import Iterator

from annotate.files.json_rows import decoded
from annotate.transcripts.formats import chat
from annotate.transcripts.formats.parts import first_of
from annotate.transcripts.formats.payloads import SYSTEM_KEYS, plainly_said
from annotate.transcripts.formats.records import Fields, FileReading, Format, Item, mapping, objects, present

_ASKED = ("contents", "input", "messages")
_ANSWERED = ("candidates", "output", "choices")
_RESPONSES_ITEMS = ("message", "reasoning", "function_call")


def recognises(fields: Fields, reading: FileReading) -> bool:
    if "messages" in fields or reading.stated_columns.keys() - {"id"}:
        return False
    request, response = _halves(fields)
    is_gemini = any("parts" in content for content in objects(decoded(request.get("contents"))))
    is_responses = any(item.get("type") in _RESPONSES_ITEMS for item in objects(decoded(response.get("output"))))
    is_answered = is_responses or bool(objects(response.get("candidates")))
    return is_gemini or "messages" in request or (is_answered and not request.keys().isdisjoint(_ASKED))


def parse(fields: Fields, reading: FileReading) -> Iterator[Item]:
    if not recognises(fields, reading):
        return chat.parse(fields, reading)
    request, response = _halves(fields)
    if request.get("previous_response_id") or response.get("previous_response_id"):
        cause = "some responses continue an earlier one, and each would be stored without the messages before it"
        reading.source.ask("missing-history", None, cause, "Log each call with the whole conversation as its input.")
    messages = plainly_said(present(request, *_ASKED, *SYSTEM_KEYS, "config"), "user", reading)
    reply = present(response, *_ANSWERED) or ({} if response is fields else response) or fields.get("response")
    if not messages or messages[-1]["role"] != "assistant":
        messages += plainly_said(reply, "assistant", reading)
    used = (*_ASKED, *_ANSWERED, *SYSTEM_KEYS, "request", "body", "response")
    others = {name: value for name, value in fields.items() if name not in used}
    return chat.parse(others | {"messages": messages}, reading)


def _halves(fields: Fields) -> tuple[Fields, Fields]:
    """A batch's file wraps each of them."""
    request = mapping(decoded(first_of(fields, "request", "body")))
    response = mapping(decoded(fields.get("response")))
    return mapping(request.get("body")) or request or fields, mapping(response.get("body")) or response or fields


FORMAT = Format("Logged calls to a model", recognises, parse, has_columns=True, meanings=("id",))
