"""The conversations that no lead's page may show. Which they are is for the rooms that measure to say."""

from collections.abc import Callable

from django.db.models import QuerySet

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript

Finder = Callable[[Project | int], QuerySet[Transcript]]
_finders: list[Finder] = []


def withholds(finder: Finder) -> Finder:
    """Declares some. Its module must be one that the site's routes load."""
    _finders.append(finder)
    return finder


def withheld(project: Project | int) -> QuerySet[Transcript]:
    found = Transcript.objects.none()
    for finder in _finders:
        found |= finder(project)
    return found
