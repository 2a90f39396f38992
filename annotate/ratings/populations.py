"""Finding a population's members, and storing their places where nothing counts them until they are all there."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast
from django.utils import timezone

from annotate.accounts.models import Project, lock_project
from annotate.kit.batches import batches
from annotate.kit.database import Among, Pacer, PreparedQuery, insert_rows
from annotate.kit.erasing import delete_rows, erase
from annotate.kit.progress import Progress, silent
from annotate.ratings.items import lock
from annotate.ratings.models import Draw, Drawn, Place
from annotate.ratings.reach import STAGED, can_be_drawn
from annotate.ratings.topics import fixed_parts, mentions
from annotate.refusals import Conflict
from annotate.transcripts.models import Transcript, TranscriptText
from annotate.transcripts.words import folded

ABANDONED_AFTER = timedelta(hours=1)
_READ_AT_ONCE, _STORED_AT_ONCE = 250, 4000


@dataclass(frozen=True)
class Population:
    """A filter that is fixed beforehand, and cannot use a metric. A member meets every part, each by any one value."""

    name: str
    metadata: Mapping[str, Sequence[str]] = field(default_factory=dict)
    scenarios: Sequence[str] = ()
    keywords: Sequence[str] = ()
    transcript_ids: Sequence[int] | None = None

    @property
    def filter(self) -> dict[str, Any]:
        parts = {
            "metadata": {key: list(values) for key, values in self.metadata.items()},
            "scenarios": list(self.scenarios),
            "keywords": list(self.keywords),
            "given": self.transcript_ids is not None,
        }
        return {name: part for name, part in parts.items() if part}


def members_of(project: Project, population: Population) -> Iterator[int]:
    """Their primary keys. It reads the whole project."""
    for batch in batches(_matching(project, population, silent), _STORED_AT_ONCE):
        yield from can_be_drawn(_those(batch)).values_list("pk", flat=True)


def _those(pks: Collection[int]) -> QuerySet[Transcript]:
    return Transcript.objects.filter(Among("pk", pks))


def _matching(project: Project, population: Population, progress: Progress) -> Iterator[int]:
    transcripts = Transcript.objects.all() if population.transcript_ids is None else _those(population.transcript_ids)
    transcripts = transcripts.filter(project=project).order_by("pk")
    if population.scenarios:
        transcripts = transcripts.filter(scenario__in=population.scenarios)
    metadata = Cast("metadata", TextField()) if population.metadata else Value("{}")
    # With a join, PostgreSQL may read the texts from the start for each batch.
    text = Subquery(TranscriptText.objects.filter(pk=OuterRef("pk")).values("messages"))
    rows = transcripts.values_list("pk", metadata, text if population.keywords else Value(""))
    after = PreparedQuery(lambda pk: rows.filter(pk__gt=pk)[:_READ_AT_ONCE])
    has_labels, has_words = _test_of_labels(population.metadata), _test_of_words(population.keywords)
    done, last, total = 0, 0, transcripts.count()
    while batch := after.rows(last):
        done, last = done + len(batch), batch[-1][0]
        progress(done, max(done, total), "Finding its conversations")
        yield from [pk for pk, labels, messages in batch if has_labels(labels) and has_words(messages)]


def _test_of_labels(wanted: Mapping[str, Sequence[str]]) -> Callable[[str], bool]:
    """Fields and values match in any case or accent, as in a search."""
    parts = [(folded(key), {folded(str(value)) for value in values}) for key, values in wanted.items()]

    @lru_cache(maxsize=256)
    def test(stored: str) -> bool:
        fields = [(folded(key), held) for key, held in json.loads(stored).items() if held is not None]
        return all(
            any(not values.isdisjoint(_labels(held)) for name, held in fields if name == key) for key, values in parts
        )

    return test


def _labels(held: Any) -> list[str]:
    return [folded(str(each)) for each in (held if isinstance(held, list) else [held])]


def _test_of_words(keywords: Sequence[str]) -> Callable[[str], bool]:
    """Most conversations lack a keyword's letters even in their JSON, and so need no parsing."""
    pieces = [max(re.split(r'[\s"\\/\x00-\x1f]', " ".join(fixed_parts(each))), key=len) for each in keywords]

    def test(stored: str) -> bool:
        may_have = any(map(folded(stored).__contains__, pieces)) or ("\\" in stored and "\\u" in stored)
        return may_have and mentions(json.loads(stored), keywords)

    return test if keywords else lambda stored: True


# New members wait in a draw of their own, the stage, which is neither a study nor an audit and reaches nothing.


def staged_draws() -> QuerySet[Draw]:
    return Draw.objects.filter(purpose=STAGED)


def abandoned_stages() -> QuerySet[Draw]:
    """Those whose process was killed."""
    return staged_draws().filter(queued__lt=timezone.now() - ABANDONED_AFTER)


@contextmanager
def staged(
    project: Project, population: Population | None, draw: Draw | None, progress: Progress
) -> Iterator[Draw | None]:
    """The stage with the members that `draw` lacks, if there are any. What is still staged afterwards is removed."""
    stage, pacer = None, Pacer()
    placed = Exists(Place.objects.filter(draw=draw and draw.pk, transcript=OuterRef("pk")))
    try:
        for batch in batches(_matching(project, population, progress) if population else [], _STORED_AT_ONCE):
            with pacer.transaction():
                lock_project(project.pk)  # None is deleted meanwhile.
                new = can_be_drawn(_those(batch).exclude(placed) if draw else _those(batch))
                if places := list(new.order_by("pk").values_list("pk", "position")):
                    stage = stage or project.draws.create(purpose=STAGED, drawn=Drawn.TARGETED, size=0, limit=0)
                    _require(_row(stage).update(queued=timezone.now()))
                    insert_rows(Place, ["transcript_id", "position"], places, draw_id=stage.pk)
        yield stage
    finally:
        if stage:
            remove_stages(project, staged_draws().filter(pk=stage.pk))


def join(stage: Draw, draw: Draw | None) -> int:
    """Gives an earlier draw the new places, and returns the population's size. The caller holds `lock_project`."""
    _require(_row(stage).exists())
    if draw:
        placed = Exists(Place.objects.filter(draw=draw, transcript=OuterRef("transcript")))
        stage.places.exclude(placed).update(draw=draw)
        if connection.vendor == "postgresql":  # Or it checks their keys as it commits, while raters wait.
            connection.check_constraints()
    return (draw or stage).places.count()


def remove_stages(project: Project, stages: QuerySet[Draw]) -> None:
    if not stages.exists():
        return
    with transaction.atomic():
        lock_project(project.pk)
        pks = list(stages.filter(project=project).values_list("pk", flat=True))
        Draw.objects.filter(pk__in=pks).update(paused=True)
    erase(Place.objects.filter(draw__in=pks))
    with transaction.atomic():
        lock(project)
        delete_rows(Draw, pks)


def _row(stage: Draw) -> QuerySet[Draw]:
    """Unless it is being removed, which pauses it first."""
    return staged_draws().filter(pk=stage.pk, paused=False)


def _require(is_whole: int) -> None:
    if not is_whole:
        raise Conflict("This stood still for so long that it was given up. Nothing was changed, so try again.")
