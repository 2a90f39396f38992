"""Messages and Markdown, for templates. A page may hold thousands of messages, and a template is slow for each."""

import re
from collections.abc import Iterable
from html import escape

from django import template
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml

from annotate.transcripts.conversation import Message

register = template.Library()

# With HTML off, tags in the text are shown as text. Images are off because loading one tells its host who is reading.
_renderer = MarkdownIt("js-default", {"html": False, "breaks": True}).disable(["image"])
# Lines in which Markdown would find nothing: none starts a block, holds a mark, or has space at either end.
_LINE = r"""(?=[^\W\d]|["'(“‘¿¡])[^\\`*_\[<&~|\n\r\0]++(?<!\s)"""
_PLAIN = re.compile(rf"{_LINE}(?:\n\n?{_LINE})*")


@register.filter
def markdown(text: str) -> SafeString:
    if not _PLAIN.fullmatch(text):
        return mark_safe(_renderer.render(text))
    paragraphs = (each.replace("\n", "<br>\n") for each in escapeHtml(text).split("\n\n"))
    return mark_safe("".join(f"<p>{each}</p>\n" for each in paragraphs))


@register.filter
def as_message(message: Message, turn: int, anchor: int | None = None) -> SafeString:
    role, content, calls = message["role"], message["content"], message.get("tool_calls") or []
    place = f"{turn:d}-of-{anchor:d}" if anchor else f"{turn:d}"
    speaker = role.capitalize() + (f" ({name})" if (name := message.get("name")) else "")
    parts = [f'<p class="speaker">{escape(speaker)} <span>turn {turn:d}</span></p>']
    if thinking := message.get("thinking"):
        parts.append(_folded("Reasoning, hidden from the user", thinking))
    if role == "tool":
        parts.append(_folded("Tool result", content))
    elif content:
        parts.append(f'<div class="prose" dir="auto">{markdown(content)}</div>')
    elif not calls:
        parts.append('<p class="muted">(empty)</p>')
    parts += [_folded(f"Calls <code>{escape(str(call['name']))}</code>", call["arguments"]) for call in calls]
    return mark_safe(f'<div class="message {escape(role)}" id="turn-{place}">{" ".join(parts)}</div>\n')


register.simple_tag(as_message)  # With an `anchor`, for a page of several conversations.


@register.filter
def as_messages(numbered: Iterable[tuple[int, Message]]) -> SafeString:
    return mark_safe("".join(as_message(message, turn) for turn, message in numbered))


def _folded(summary_html: str, text: str) -> str:
    return f"<details><summary>{summary_html}</summary><pre>{escape(str(text))}</pre></details>"
