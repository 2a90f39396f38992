"""What another project had seen, as its exports carry it. Without it a tuned metric would arrive as a first try."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from annotate.accounts.models import Project, User
from annotate.files.spelling import Unreadable, quoted
from annotate.kit.batches import batches
from annotate.transcripts.store import stored_among
from calibration.analysis.earlier import Look, Text, Time
from calibration.reports.history import LOOK
from calibration.reports.models import Exposure, ImportedLook
from calibration.scorefile import Score
from calibration.scores.models import MetricVersion
from calibration.scores.store import declare_independent

COLUMN = "calibrater_provenance"
_REMEDY = "Export the file again, and leave that column as it is."


class Tries(BaseModel):
    metric: Text
    fingerprint: Text
    tries: Annotated[list[Time], Field(min_length=1)]
    arrivals: dict[Text, Time]
    higher_is: Literal["", "worse", "better"]
    independent: bool


class Provenance(BaseModel):
    """One cell of the column. The rest are spread over a version's rows, since a spreadsheet's cell is small."""

    version: Tries | None = None
    trained_on: list[Text] = []
    looks: list[tuple[Annotated[Text, Field(max_length=100)], Look]] = []  # Each with its criterion's id.


def read_provenance(cell: str) -> Provenance:
    try:
        return Provenance.model_validate_json(cell)
    except ValidationError as error:
        raise Unreadable(f"{COLUMN} is not as an export writes it", _REMEDY) from error


def read_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise Unreadable(f"in_view_since is {quoted(text)}, which is no time", _REMEDY) from error


def store_exposures(given: Iterable[tuple[int, str]]) -> None:
    """From transcripts and their times. The earliest stands."""
    if times := dict(sorted(((pk, read_time(text)) for pk, text in set(given)), reverse=True)):
        known = Exposure.objects.filter(transcript__in=times).values_list("transcript", "at")
        times |= {pk: min(at, times[pk]) for pk, at in known}
        rows = [Exposure(transcript_id=pk, at=at) for pk, at in times.items()]
        Exposure.objects.bulk_create(rows, update_conflicts=True, update_fields=["at"], unique_fields=["transcript"])


def store_provenance(project: Project, score: Score, by: User | None) -> None:
    """Before the row's score, so that no report finds the one without the other."""
    given = read_provenance(score.provenance)
    version, is_new = MetricVersion.objects.get_or_create(
        project=project, name=score.metric, fingerprint=score.fingerprint
    )
    for keys in batches(given.trained_on, 1000):
        version.trained_on.add(*(pk for _, pk, _, _ in stored_among(project, keys)))
    looks = [
        ImportedLook(project=project, criterion=key, at=look.at, look=LOOK.dump_python(look))
        for key, look in given.looks
    ]
    ImportedLook.objects.bulk_create(looks, ignore_conflicts=True)
    if (tried := given.version) is None:
        return
    known = version.elsewhere
    if (tried.metric.casefold(), tried.fingerprint) == (score.metric.casefold(), score.fingerprint):
        tries = sorted({*known.get("tries", []), *tried.tries})
        version.elsewhere = {"tries": tries, "arrivals": tried.arrivals | known.get("arrivals", {})}
        if tried.independent and is_new:
            declare_independent([version], by)
    elif is_new:
        # It was renamed on the way, so it arrives now, and its earlier tries still count.
        version.elsewhere = {"tries": [*tried.tries[:-1], version.created.timestamp()]}
    version.higher_is = version.higher_is or tried.higher_is
    version.save(update_fields=["elsewhere", "higher_is"])
