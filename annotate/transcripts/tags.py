"""Markdown in a message or a rubric, for templates."""

from django import template
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

register = template.Library()

# With HTML off, tags in the text are shown as text. Images are off because loading one tells its host who is reading.
_renderer = MarkdownIt("js-default", {"html": False, "breaks": True}).disable(["image"])


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(_renderer.render(text))
