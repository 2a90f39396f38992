"""A chatbot from what its operator typed on the command line. The server never calls this."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from annotate.files.documents import parse_document, read_document
from annotate.refusals import Refusal
from calibration.chat.addresses import AddressPolicy, parse_address
from calibration.chat.budget import Budget
from calibration.chat.client import Client
from calibration.chat.described import ApiDescription, DescribedChatbot
from calibration.chat.function import FunctionChatbot
from calibration.chat.protocol import Chatbot
from calibration.chat.providers import AnthropicChatbot, OpenAIChatbot

# A provider's usual variable is read only for that provider's own address.
_USUAL_KEYS = {"api.openai.com": "OPENAI_API_KEY", "api.anthropic.com": "ANTHROPIC_API_KEY"}
_NUMBER = re.compile(r"#\d+\Z")  # As in llama#2, it tells two models of one name apart, and is not sent.

Target = str | Mapping[str, Any] | Callable[..., object]


def connect(
    target: Target,
    model: str | None = None,
    *,
    key_variable: str = "CALIBRATER_BOT_KEY",
    budget: Budget | None = None,
    timeout: float = 60,
) -> Chatbot:
    """`target` is an OpenAI-style base URL, anthropic:URL, a description or its file, or a function or its name."""
    client = Client(AddressPolicy(operators_own=True), budget or Budget(), timeout)
    chatbot = _chatbot(target, model and _NUMBER.sub("", model), key_variable, client)
    chatbot.name = model or chatbot.name
    return chatbot


def _chatbot(target: Target, model: str | None, key_variable: str, client: Client) -> Chatbot:
    if callable(target):
        return FunctionChatbot(target, model, client.budget, client.timeout)
    if isinstance(target, Mapping):
        api = parse_document(json.dumps(dict(target)), ApiDescription, "The chatbot's description")
        return DescribedChatbot(api, model or "", os.environ, client)
    if not isinstance(target, str):
        raise Refusal(f"A {type(target).__name__} object is no chatbot. Give a function, a class or a description.")
    if target.startswith("python:"):
        return _function(target.removeprefix("python:"), model, client.budget, client.timeout)
    if "://" not in target:
        if not target.lower().endswith((".yaml", ".yml", ".json")):
            raise Refusal(
                f"{target!r} names no chatbot. Give a URL such as http://localhost:8080/v1, anthropic:URL, "
                "a .yaml file that describes its API, or python:module:function."
            )
        return DescribedChatbot(read_document(Path(target), ApiDescription), model or "", os.environ, client)
    address = target.removeprefix("anthropic:")
    url = parse_address(address)
    if not model:
        raise Refusal(f"The endpoint at {url.host} needs a model's name. Give the model too.")
    usual = _USUAL_KEYS.get(url.host, "") if url.scheme == "https" else ""
    key = (os.environ.get(key_variable) or os.environ.get(usual) or "").strip()
    is_anthropic = address != target or usual == "ANTHROPIC_API_KEY"
    return (AnthropicChatbot if is_anthropic else OpenAIChatbot)(address, model, key, client)


def _function(name: str, model: str | None, budget: Budget, timeout: float) -> Chatbot:
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        function = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise Refusal(f"{name} cannot be loaded ({error}). Write it as python:module:function.") from error
    if not callable(function):
        raise Refusal(f"{name} is not a function. Write it as python:module:function.")
    return FunctionChatbot(function, model, budget, timeout)
