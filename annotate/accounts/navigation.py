"""Links: those that every page of a project shows, and those used from outside."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from annotate.accounts.models import Membership


@dataclass
class Link:
    label: str
    url: str
    current: bool = False


@dataclass
class Section:
    """An entry of the sidebar."""

    label: str
    tabs: list[Link]

    @property
    def url(self) -> str:
        return self.tabs[0].url

    @property
    def current(self) -> bool:
        return any(tab.current for tab in self.tabs)


def navigation(request: HttpRequest) -> dict[str, Any]:
    member = getattr(request, "member", None)
    if member is None:
        return {}
    # Lazy, so that a fragment with no sidebar does not pay for one.
    sections = SimpleLazyObject(lambda: _sections(member, request.path))
    return {"member": member, "project": member.project, "sections": sections}


def _sections(member: Membership, path: str) -> list[Section]:
    slug = [member.project.slug]
    sections = [
        Section(
            entry, [Link(label, reverse(name, args=slug)) for label, name, role in tabs if member.is_at_least(role)]
        )
        for entry, tabs in settings.PROJECT_PAGES.items()
    ]
    if enclosing := [tab for section in sections for tab in section.tabs if path.startswith(tab.url)]:
        max(enclosing, key=lambda tab: len(tab.url)).current = True
    return [section for section in sections if section.tabs]


def address_of(request: HttpRequest, name: str, *arguments: str) -> str:
    """As it is reached from outside."""
    path = reverse(name, args=arguments)
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def is_local(address: str) -> bool:
    return urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
