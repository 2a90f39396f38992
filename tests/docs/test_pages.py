"""The manual's links lead somewhere, and its command reference is today's."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from scripts import command_reference

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them."""
    parsed, seen = tokens(page), Counter()
    for opening, heading in pairwise(parsed):
        if opening.type == "heading_open":
            name = re.sub(r"[^\w -]", "", "".join(part.content for part in heading.children).lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def relative_links(page):
    """Each link's or picture's file, and its anchor."""
    for part in (part for token in tokens(page) for part in token.children or []):
        address = part.attrGet("href") or part.attrGet("src")
        if address and not (link := urlsplit(address)).scheme:
            yield (page.parent / unquote(link.path)).resolve() if link.path else page, unquote(link.fragment)


def broken_links(page):
    return [
        (target.name, anchor)
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *DOCS], ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_picture_or_anchor_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# 1. A `code` title\n\n[a](#1-a-code-title) [b](page.md#gone) ![c](c.png)\n\n|x|\n|-|\n|[d](d.md)|\n"
    )
    assert broken_links(page) == [("page.md", "gone"), ("c.png", ""), ("d.md", "")]


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in DOCS} <= {target for target, _ in relative_links(README)}


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text(encoding="utf-8") == command_reference.page(), "Run make docs."
