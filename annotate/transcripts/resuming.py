"""A transcript never changes, so a conversation that has gone on is stored again, whole, as ID~2, ID~3 and so on."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

from django.db.models import Q, QuerySet

from annotate.accounts.models import Project
from annotate.kit.database import Among
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.models import Transcript


def parts_of(project: Project, ids: Collection[str]) -> QuerySet[Transcript]:
    """All that is stored of these conversations, earliest first."""
    first = Transcript.objects.filter(project=project, key__in=ids)
    later = Transcript.objects.filter(project=project, continues__gt="", continues__in=ids)
    return Transcript.objects.filter(Q(pk__in=first.values("pk")) | Q(pk__in=later.values("pk"))).order_by("pk")


def with_parts(project_id: int, transcripts: QuerySet[Transcript], scenarios: Collection[str]) -> QuerySet[Transcript]:
    """These, the other parts of their conversations, which share their words, and every play of these scenarios.

    They are read first: with no statistics yet, PostgreSQL would run each subquery again for each row.
    """
    firsts = {continues or key for key, continues in transcripts.values_list("key", "continues")}
    parts = Q(Among("key", firsts)) | Q(Among("continues", firsts), continues__gt="")
    return Transcript.objects.filter(parts | Q(Among("scenario", scenarios), scenario__gt=""), project=project_id)


def as_part(whole: Conversation, key: str) -> Conversation:
    return replace(whole, id=key, metadata=whole.metadata | {"continues": whole.id})


def free_key(project: Project, first: str) -> str:
    """The next part's id. A user's own conversation may have taken one."""
    keys = (f"{first}~{number}" for number in count(max(2, parts_of(project, [first]).count() + 1)))
    return next(key for key in keys if not project.transcripts.filter(key=key).exists())


def parts_and_next(project: Project, first: str) -> tuple[list[tuple[str, str, int]], str]:
    """Each part's id, hash and length, and the id that is free for another."""
    return list(parts_of(project, [first]).values_list("key", "sha256", "length")), free_key(project, first)


def with_later_parts(project: Project, pks: Sequence[int]) -> list[int]:
    """Those repeat what an earlier part said. They come first, so that a deletion which is cut short leaves none."""
    found = set(pks)
    for pk, key, first in project.transcripts.filter(pk__in=pks).values_list("pk", "key", "continues"):
        found.update(parts_of(project, [first or key]).filter(pk__gt=pk).values_list("pk", flat=True))
    return [*found.difference(pks), *pks]
