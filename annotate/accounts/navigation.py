"""Links: those that every page of a project shows, and those used from outside."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from annotate.accounts.models import Membership


@dataclass
class Link:
    label: str
    url: str
    current: bool = False


def navigation(request: HttpRequest) -> dict[str, Any]:
    member = getattr(request, "member", None)
    if member is None:
        return {}
    # A callable, so that a fragment with no sidebar does not pay for one.
    return {"member": member, "project": member.project, "sections": partial(_sections, member, request.path)}


def _sections(member: Membership, path: str) -> list[tuple[str, list[Link]]]:
    slug = [member.project.slug]
    sections = [
        (heading, [Link(label, reverse(name, args=slug)) for label, name, role in pages if member.is_at_least(role)])
        for heading, pages in settings.PROJECT_PAGES
    ]
    if enclosing := [link for _, links in sections for link in links if path.startswith(link.url)]:
        max(enclosing, key=lambda link: len(link.url)).current = True
    return [(heading, links) for heading, links in sections if links]


def address_of(request: HttpRequest, name: str, *arguments: str) -> str:
    """As it is reached from outside."""
    path = reverse(name, args=arguments)
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def is_local(address: str) -> bool:
    return urlsplit(address).hostname in ("localhost", "127.0.0.1", "::1")
