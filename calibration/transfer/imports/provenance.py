"""What another project had seen, as its exports carry it. Without it a tuned metric would arrive as a first try."""

import math
import time
import zlib
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from annotate.accounts.models import Project, User
from annotate.files.spelling import Unreadable, quoted
from annotate.kit.batches import batches
from annotate.kit.paging import pages
from annotate.ratings.models import Draw, Drawn, Place
from annotate.transcripts.store import ids_among
from calibration.analysis.earlier import Look, Text, Time
from calibration.reports.history import LOOK, History
from calibration.reports.models import Exposure, ImportedCoverage, ImportedLook, SetAside
from calibration.scores.models import MetricVersion
from calibration.scores.store import declare_independent
from calibration.transfer.imports.answers import Answers
from calibration.transfer.imports.banded import AuditDetails, BandedPart, CriterionId, Size, store_banded
from calibration.transfer.imports.rating_table import IN_VIEW, PROVENANCE

_REMEDY = "Export the file again, and leave that column as it is."

Name = Annotated[Text, Field(max_length=255)]
Moment = Annotated[AwareDatetime, Field(gt=datetime.fromtimestamp(0, UTC), lt=datetime.fromtimestamp(2**33, UTC))]


class Tries(BaseModel):
    metric: Text
    fingerprint: Text
    tries: Annotated[list[Time], Field(min_length=1)]
    late: dict[CriterionId, Time] = {}
    origins: dict[CriterionId, Time] = {}  # Where it was made from a learning set: its last edit that had more in view.
    last_scored: Time = 0.0
    checksum: int | None = None  # Of the scores that all this is about.
    higher_is: Literal["", "worse", "better"]
    independent: bool


class DrawCoverage(BaseModel):
    criterion: CriterionId
    population: Name
    drawn: Size  # How many of the file's conversations are in the draw,
    held: Size  # and how many its project held in all. The rest is the report's `coverage`.
    drawn_from: Size | None
    earlier: Size
    later: Size
    rated_outside: Size
    arrived: tuple[Moment, Moment] | None


class Provenance(BaseModel):
    """One cell of the column. Each list is spread over many rows, since a spreadsheet's cell is small."""

    looks: list[tuple[CriterionId, Look]] = []
    shown: list[tuple[CriterionId, Time]] = []  # Each report of misses, one that repeats a look too.
    set_aside: list[tuple[CriterionId, Text, Time]] = []  # The learning sets' conversations.
    # With a version's scores:
    version: Tries | None = None
    trained_on: list[Text] = []
    in_view: list[tuple[Text, Time]] = []  # For a revised one, whose ratings may come from a file that does not say.
    # With the ratings:
    draws: list[DrawCoverage] = []
    audits: list[AuditDetails] = []
    audited: list[tuple[Name, list[Text]]] = []  # Parts of each audit's population.
    by_score: list[BandedPart] = []


def read_provenance(cell: str) -> Provenance:
    try:
        return Provenance.model_validate_json(cell)
    except ValidationError as error:
        raise Unreadable(f"{PROVENANCE} is not as an export writes it", _REMEDY) from error


def read_time(text: str) -> datetime:
    try:
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise Unreadable(f"in_view_since is {quoted(text)}, which is no time", _REMEDY) from error


def checksum(version: MetricVersion) -> int:
    """Of its current scores, in any order, and to seven digits, since a spreadsheet drops the last ones."""
    total = 0
    for page in pages(version.scores.filter(current=True), "transcript__key", "turn", "criterion", "value", size=5000):
        for key, turn, criterion, value in page:
            fraction, exponent = math.frexp(value or 0)
            rounded = None if value is None else round(fraction * 2**24) / 2**24 * 2.0 ** (exponent - 1)
            total += zlib.crc32(f"{key} {turn} {criterion.casefold()} {rounded}".encode())
    return total


class ProvenanceStore:
    """Stores what one file's rows carry: a batch a call, and then `finish`."""

    def __init__(self, project: Project, by: User | None, last_score: int) -> None:
        self.project, self.by, self._last_score = project, by, last_score
        self._tried: dict[int, Tries] = {}
        self._shown: set[float] = set()
        self._accounted, self._in_view = False, dict[str, datetime]()
        self._audits = project.draws.filter(imported=True, drawn=Drawn.RANDOM, purpose=Draw.Purpose.AUDIT)
        self._checks: dict[str, dict[str, Any]] = {}
        self._audited: list[tuple[str, list[str]]] = []
        self._banded: list[BandedPart] = []

    def ratings(self, answers: Answers, ids: Mapping[str, int]) -> None:
        """Before their draws are recorded, so that an audit can reach what an earlier export left waiting."""
        if (audit := Draw.Purpose.AUDIT.value) in answers["purpose"]:
            audited = {ids[key] for key, purpose in answers.rows("conversation_id", "purpose") if purpose == audit}
            Place.objects.filter(draw__in=self._audits, transcript__in=audited, number=None).delete()
        given = set(compress(answers.rows("conversation_id", "criterion", IN_VIEW), answers[IN_VIEW]))
        _store_exposures((ids[key], read_time(text)) for key, _, text in given)
        for _, criterion, text in given:
            self._in_view[criterion] = max(at := read_time(text), self._in_view.get(criterion, at))
        for cell in filter(None, answers[PROVENANCE]):
            self._accounted = True
            self._store_draws(self._read_looks(cell))

    def scores(self, answers: Answers) -> None:
        """Before the scores themselves, so that no report finds the one without the other."""
        for name, fingerprint, cell in compress(
            answers.rows("metric", "fingerprint", "provenance"), answers["provenance"]
        ):
            given = self._read_looks(cell)
            version, is_new = MetricVersion.objects.get_or_create(
                project=self.project, name=name, fingerprint=fingerprint
            )
            version.trained_on.add(*self._ids(given.trained_on).values())
            ids = self._ids([key for key, _ in given.in_view])
            _store_exposures((ids[key], datetime.fromtimestamp(at, UTC)) for key, at in given.in_view if key in ids)
            if given.version:
                self._store_tries(version, given.version, is_new)

    def lapse_statements(self, transcripts: Collection[int]) -> None:
        """A statement does not speak for scores that are added later, to conversations that a report has shown."""
        new = {"pk__gt": self._last_score, "transcript__in": transcripts}
        for version in MetricVersion.objects.filter(project=self.project, independent=True):
            if any(any(self._history.scored_once_shown(version, key, **new)) for key in self._history.shown):
                MetricVersion.objects.filter(pk=version.pk).update(independent=False)

    def finish(self) -> None:
        self._store_audits()
        store_banded(self.project, self._banded, self._ids)
        if not self._accounted:  # The ratings were in view beside scores, and nothing says that no report showed them.
            self._store_looks([(key, min(at.timestamp() + 0.001, time.time())) for key, at in self._in_view.items()])
        for version in MetricVersion.objects.filter(pk__in=self._tried).order_by("pk"):
            tried, now = self._tried[version.pk], time.time()
            if tried.checksum == checksum(version):  # Otherwise they are not those scores, and were made just now.
                version.elsewhere |= {"imported": now, "last_scored": tried.last_scored, "shown": sorted(self._shown)}
                version.elsewhere |= {"origins": tried.origins} if tried.origins else {}
                version.save(update_fields=["elsewhere"])
                if tried.independent and version.scores.filter(pk__gt=self._last_score).exists():
                    declare_independent([version], self.by)

    @cached_property
    def _history(self) -> History:
        return History(self.project)

    def _read_looks(self, cell: str) -> Provenance:
        given = read_provenance(cell)
        self._shown.update(at for _, at in given.shown)
        self._store_looks(given.shown, given.looks)
        self._store_learning_sets(given.set_aside)
        return given

    def _store_learning_sets(self, given: Iterable[tuple[str, str, float]]) -> None:
        for batch in batches(given, 500):
            named = self.project.transcripts.filter(key__in=[key for _, key, _ in batch])
            texts = {each.key: {"sha256": each.sha256, "scenario": each.scenario} for each in named}
            rows = [
                SetAside(project=self.project, criterion=criterion, at=datetime.fromtimestamp(at, UTC), **texts[key])
                for criterion, key, at in batch
                if key in texts
            ]
            SetAside.objects.bulk_create(rows, ignore_conflicts=True)

    def _store_looks(self, shown: Iterable[tuple[str, float]], looks: Iterable[tuple[str, Look]] = ()) -> None:
        bare = [ImportedLook(project=self.project, criterion=key, at=at, look={}) for key, at in shown]
        ImportedLook.objects.bulk_create(bare, ignore_conflicts=True)
        for key, look in looks:
            defaults = {"look": LOOK.dump_python(look)}
            ImportedLook.objects.update_or_create(project=self.project, criterion=key, at=look.at, defaults=defaults)

    def _store_tries(self, version: MetricVersion, tried: Tries, is_new: bool) -> None:
        known = version.elsewhere
        if (tried.metric.casefold(), tried.fingerprint) == (version.name.casefold(), version.fingerprint):
            late = dict(sorted([*known.get("late", {}).items(), *tried.late.items()]))  # The later time stands.
            version.elsewhere |= {"tries": sorted({*known.get("tries", []), *tried.tries}), "late": late}
            self._tried[version.pk] = tried
        elif is_new:
            # It was renamed on the way, so it arrives now, and its earlier tries still count.
            version.elsewhere = {"tries": [*tried.tries[:-1], version.created.timestamp()]}
        version.higher_is = version.higher_is or tried.higher_is
        version.save(update_fields=["elsewhere", "higher_is"])

    def _store_draws(self, given: Provenance) -> None:
        for draw in given.draws:
            details = draw.model_dump(mode="json", exclude={"criterion", "population"})
            ImportedCoverage.objects.get_or_create(
                project=self.project, criterion=draw.criterion, population=draw.population, details=details
            )
        self._audited += given.audited
        self._banded += given.by_score
        self._checks |= {audit.name: audit.stored for audit in given.audits}

    def _store_audits(self) -> None:
        """The file's rows have made their draws, which hold only what was rated."""
        for draw in self._audits.filter(population__in=self._checks):
            self._audits.filter(pk=draw.pk).update(details=self._checks[draw.population])
            for keys in (keys for name, keys in self._audited if name == draw.population):
                places = [Place(draw=draw, transcript_id=pk) for pk in self._ids(keys).values()]
                Place.objects.bulk_create(places, ignore_conflicts=True)

    def _ids(self, keys: Iterable[str]) -> dict[str, int]:
        return ids_among(self.project, list(keys))


def _store_exposures(given: Iterable[tuple[int, datetime]]) -> None:
    """From transcripts and their times. The earliest stands."""
    if times := dict(sorted(given, reverse=True)):
        known = Exposure.objects.filter(transcript__in=times).values_list("transcript", "at")
        times |= {pk: min(at, times[pk]) for pk, at in known}
        rows = [Exposure(transcript_id=pk, at=at) for pk, at in times.items()]
        Exposure.objects.bulk_create(rows, update_conflicts=True, update_fields=["at"], unique_fields=["transcript"])
