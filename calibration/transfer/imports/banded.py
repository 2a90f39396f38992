"""Draws by score, as a ratings export carries them. Its rows only say "targeted", which is safe without this."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from typing import Annotated, Any, Literal

from django.db.models import Max
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from annotate.accounts.models import Project
from annotate.kit.batches import batches
from annotate.ratings.models import Band, Draw, Drawn, Place
from calibration.analysis.earlier import Text

CriterionId = Annotated[Text, Field(min_length=1, max_length=100)]
Size = Annotated[int, Field(ge=0, lt=2**31)]


class AuditedPart(BaseModel):
    metric: Text
    weight: FiniteFloat
    riskiest: Literal["highest", "lowest"]
    fingerprint: Text | None


class AuditedRule(BaseModel):
    metric: Text
    fingerprint: Text
    flag_when: Literal[">=", "<="]
    threshold: FiniteFloat
    line: Literal["threshold", "verdict", "rank"] = "threshold"
    parts: list[AuditedPart] = []
    intercept: FiniteFloat = 0.0


class AuditDetails(BaseModel):
    name: Annotated[Text, Field(max_length=255)]
    unflagged_only: bool = False
    rules: dict[CriterionId, AuditedRule] = {}
    population_id: Text | None = None
    metadata: dict[Text, list[Text]] = {}
    week: date | None = None

    @property
    def stored(self) -> dict[str, Any]:
        rules = {key: rule.model_dump(exclude_defaults=True) for key, rule in self.rules.items()}
        return self.model_dump(mode="json", exclude={"name"}, exclude_none=True) | {"rules": rules}


class BandedPart(BaseModel):
    """A stretch of one draw's places. The first says what draw it is."""

    queued: AwareDatetime  # It tells draws apart.
    number: Size
    of: Size
    places: list[tuple[Text, Band, Size | None]]
    sizes: tuple[Size, Size, Size]
    purpose: Draw.Purpose
    details: AuditDetails | None = None


def banded_parts(project: Project, size: int, most: int, name: Callable[[str], str]) -> Iterator[BandedPart]:
    """Of `size` places each. A draw that would take them beyond the `most` is left out."""
    for draw in project.draws.filter(bands__isnull=False).order_by("pk"):
        parts = list(batches(draw.places.order_by("pk").values_list("transcript__key", "band", "number"), size))
        if len(parts) <= most:
            most -= len(parts)
            for number, places in enumerate(parts):
                details = None if number else AuditDetails(name=name(draw.population), **draw.details)
                whole = {"queued": draw.queued, "of": len(parts), "sizes": draw.bands, "purpose": draw.purpose}
                yield BandedPart(number=number, places=places, details=details, **whole)


def store_banded(project: Project, given: Iterable[BandedPart], ids: Callable[[list[str]], Mapping[str, int]]) -> None:
    """Those that are whole, and not here already."""
    draws = defaultdict[Any, dict[int, BandedPart]](dict)
    for part in given:
        draws[part.queued][part.number] = part
    for queued, parts in sorted(draws.items()):
        first = parts[min(parts)]
        is_known = project.draws.filter(bands__isnull=False, queued=queued).exclude(places=None).exists()
        if is_known or first.details is None or len(parts) != first.of:
            continue
        places = {key: place for _, part in sorted(parts.items()) for key, *place in part.places}
        pks = ids(list(places))
        draw = project.draws.create(
            drawn=Drawn.TARGETED,
            purpose=first.purpose,
            population=first.details.name[:200],
            details=first.details.stored,
            imported=True,
            bands=first.sizes,
            queued=queued,
            size=len(pks),
            reached=sum(places[key][1] is not None for key in pks),
            horizon=project.transcripts.aggregate(last=Max("pk", default=0))["last"],
        )
        kept = ((pks[key], *place) for key, place in places.items() if key in pks)
        rows = (Place(draw=draw, transcript_id=pk, band=band, number=number) for pk, band, number in kept)
        Place.objects.bulk_create(rows, batch_size=2000)
