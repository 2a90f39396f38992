"""A chatbot behind any JSON or streaming API, described in a small file. Its templates only substitute names."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self
from urllib.parse import quote, urljoin

import httpx
from pydantic import Field, model_validator

from annotate.files.documents import Schema
from annotate.refusals import Refusal
from calibration.chat.addresses import parse_address, without_secrets
from calibration.chat.client import Client, json_in
from calibration.chat.protocol import ChatError, PassingError, Prompt, Reply, as_text, with_thinking_apart
from calibration.chat.responses import Response, find
from calibration.chat.streams import CLOSE, StreamReader, check_unmarked

NAMES = ("message", "messages", "system", "session", "conversation", "model", "seed", "temperature", "max_tokens")
MAX_BODY_PARTS = 1000
_PLACEHOLDER = re.compile(r"\{\{\s*(?P<name>\w+)\s*\}\}|\$\{(?P<secret>\w+)\}")
_BOOLEANS = {"true": True, "false": False}


class FirstRequest(Schema):
    url: str = Field(min_length=1, description="Whole, or relative to the chatbot's own.")
    body: dict[str, Any] = {}


class ApiShape(Schema):
    headers: dict[str, str] = {}
    body: dict[str, Any]
    reply: str = Field(min_length=1, description="Where the reply's text is, such as data.answers.0.text.")
    session: str | None = Field(None, description="Where the chatbot's id for the conversation is.")
    start: FirstRequest | None = Field(None, description="Opens each conversation. Its response has the session.")
    events: dict[str, Any] = Field({}, description="The values of those events of a stream that hold the reply.")
    end: dict[str, Any] | str | None = Field(None, min_length=1, description="A stream's last event, or close.")
    pieces: Literal["join", "last"] | None = None

    def placeholders(self, kind: Literal["name", "secret"], but: str = "") -> set[str]:
        return {match[kind] for match in _PLACEHOLDER.finditer(self.model_dump_json(exclude={but})) if match[kind]}

    @model_validator(mode="after")
    def _can_be_filled(self) -> Self:
        _check_size([self.body, self.start and self.start.body])
        names = self.placeholders("name")
        if unknown := names - set(NAMES):
            raise ValueError(f"{{{{{min(unknown)}}}}} is not a known name. Use {', '.join(NAMES)}.")
        if not self.placeholders("name", but="start") & {"message", "messages"}:
            raise ValueError('the body never holds what the user said. Put "{{message}}" or "{{messages}}" in it.')
        if "session" in names and self.session is None:
            raise ValueError("{{session}} is used but never read. Add session: with its place in the response.")
        return self


class ApiDescription(ApiShape):
    format: Literal["calibrater.chatbot/1"] = "calibrater.chatbot/1"
    name: str = ""
    url: str


class DescribedChatbot:
    def __init__(self, api: ApiDescription, model: str, environment: Mapping[str, str], client: Client) -> None:
        if missing := {name for name in api.placeholders("secret") if not environment.get(name)}:
            raise Refusal(f"The chatbot's description needs {', '.join(sorted(missing))}. Set it.")
        self._secrets = {name: environment[name].strip() for name in api.placeholders("secret")}
        self._api = api
        self._model = model
        self._client = client
        self._streams = StreamReader(api.reply, api.session, api.events, api.end, api.pieces)
        url = self._url({})
        if api.start:
            self._start_url(api.start, {})
        self.address = api.url.partition("?")[0] if _PLACEHOLDER.search(api.url) else without_secrets(url)
        self.name = model or api.name or self.address
        names = api.placeholders("name")
        self.keeps_history = "messages" not in names or bool(names & {"session", "conversation"} or api.start)

    def reply(self, prompt: Prompt) -> Reply:
        return self._ask(prompt) if self.keeps_history else self._client.retrying(lambda: self._ask(prompt))

    def _ask(self, prompt: Prompt) -> Reply:
        if self._api.start and not any(message["role"] == "assistant" for message in prompt.messages):
            prompt = replace(prompt, session=self._open(self._api.start, self._values(prompt)))
        values = self._values(prompt)
        body = self._fill(self._api.body, values)
        with self._client.posting(self._url(values), self._headers(values), body, self._secrets.values()) as response:
            reply = with_thinking_apart(self._read(response), prompt)
        if not reply.text and not reply.truncated:
            raise PassingError("the reply is empty")
        return replace(reply, session=prompt.session if self._api.start else reply.session or prompt.session)

    def _read(self, response: Response) -> Reply:
        if response.is_stream:
            return self._streams.read(response)
        if self._api.reply == "." and response.media_type == "text/plain":
            whole = response.text()
            if self._api.end != CLOSE:
                check_unmarked(whole, response)
            return Reply(whole)
        answer = json_in(response)
        if not isinstance(text := find(answer, self._api.reply), str):
            raise ChatError(f"the response has no text at {self._api.reply}: {json.dumps(answer)[:120]}")
        return Reply(text, session=self._session_in(answer))

    def _open(self, start: FirstRequest, values: dict[str, Any]) -> str:
        url, body = self._start_url(start, values), self._fill(start.body, values)
        with self._client.posting(url, self._headers(values), body, self._secrets.values()) as response:
            if not self._api.session:
                return ""
            answer = json_in(response)
        if session := self._session_in(answer):
            return session
        raise ChatError(f"the first response has no session id at {self._api.session}: {json.dumps(answer)[:120]}")

    def _session_in(self, answer: Any) -> str:
        found = find(answer, self._api.session) if self._api.session else None
        return "" if found is None else str(found)

    def _url(self, values: dict[str, Any]) -> httpx.URL:
        return parse_address(self._fill_text(self._api.url, values, in_url=True))

    def _start_url(self, start: FirstRequest, values: dict[str, Any]) -> httpx.URL:
        own = self._url(values)
        url = parse_address(urljoin(str(own), self._fill_text(start.url, values, in_url=True)))
        if (url.scheme, url.netloc) != (own.scheme, own.netloc):
            raise Refusal(
                "The first request gets the chatbot's key, so it must go to the same host. Give only its path."
            )
        return url

    def _headers(self, values: dict[str, Any]) -> dict[str, str]:
        return {name: text for name, value in self._api.headers.items() if (text := self._fill_text(value, values))}

    def _values(self, prompt: Prompt) -> dict[str, Any]:
        if self._api.session and not prompt.session and any(m["role"] == "assistant" for m in prompt.messages):
            raise ChatError(f"the response had no session id at {self._api.session}")
        return {
            "message": prompt.messages[-1]["content"],
            "messages": [as_text(message) for message in prompt.messages],
            "system": prompt.system,
            "session": prompt.session or None,
            "conversation": prompt.conversation,
            "model": self._model or None,
            "seed": prompt.seed,
            "temperature": prompt.temperature,
            "max_tokens": prompt.max_tokens,
        }

    def _fill(self, template: Any, values: dict[str, Any]) -> Any:
        """A placeholder that stands alone keeps its type, and takes its key away when it has no value."""
        if isinstance(template, dict):
            filled = {key: self._fill(part, values) for key, part in template.items()}
            return {key: part for key, part in filled.items() if part is not None or template[key] is None}
        if isinstance(template, list):
            return [self._fill(part, values) for part in template]
        if not isinstance(template, str):
            return template
        if (alone := _PLACEHOLDER.fullmatch(template)) and alone["name"]:
            return values[alone["name"]]
        return _BOOLEANS[template] if template in _BOOLEANS else self._fill_text(template, values)

    def _fill_text(self, template: str, values: dict[str, Any], in_url: bool = False) -> str:
        def value_of(match: re.Match[str]) -> str:
            if match["secret"]:
                return self._secrets[match["secret"]]
            value = values.get(match["name"])
            text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
            return quote(text, safe="") if in_url else text

        # One pass, so that a placeholder typed by the user stays text.
        return _PLACEHOLDER.sub(value_of, template)


def _check_size(body: Any) -> None:
    """YAML's aliases let a few lines stand for millions of parts."""
    waiting = [body]
    for _ in range(MAX_BODY_PARTS):
        if not waiting:
            return
        part = waiting.pop()
        waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
    raise ValueError(f"the body has over {MAX_BODY_PARTS:,} parts. Shorten it.")
