"""Transcripts, ratings, verdicts and scores as rows, a page at a time."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from itertools import chain, repeat, zip_longest
from typing import NamedTuple

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from pydantic_core import to_json

from annotate.accounts.models import Project
from annotate.kit.batches import batches
from annotate.kit.database import Among, snapshot
from annotate.kit.paging import pages
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Item, Overlap, Place, Rating
from annotate.ratings.starts import Starts
from annotate.rubrics.versions import require_rubric
from calibration import scorefile
from calibration.reports.history import History, first_in_view
from calibration.reports.models import Exposure
from calibration.reports.sealing import left_out_of_exports
from calibration.runs.verdicts import RatersVerdicts
from calibration.scorefile import Score
from calibration.scorers.protocol import may_never_fail
from calibration.scores.models import MetricVersion
from calibration.scores.versions import VersionOrder
from calibration.transfer.exports.pseudonyms import Pseudonyms
from calibration.transfer.imports.banded import AuditDetails, banded_parts
from calibration.transfer.imports.provenance import Provenance, Tries, checksum
from calibration.transfer.imports.rating_table import DETAILS, IN_VIEW, PROVENANCE, RETIRED

MESSAGE_COLUMNS = ["conversation_id", "turn", "role", "content", "name", "tool_calls", "thinking", "metadata", "time"]
_ANSWER_COLUMNS = ["conversation_id", "turn", "rater", "criterion", "value", "note"]
RATING_COLUMNS = [*_ANSWER_COLUMNS, *DETAILS, "rubric_version", "created", IN_VIEW, PROVENANCE]
HISTORY_COLUMNS = [*RATING_COLUMNS, "revision"]
VERDICT_COLUMNS = ["conversation_id", "turn", "criterion", "verdict", "ratings", "violating", "decided_by"]
SCORE_COLUMNS = [*scorefile.COLUMNS, PROVENANCE]

IDS_A_CELL = 100
_PAGE = 200
_PLACES = 50 * IDS_A_CELL
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,8})\.\d{0,3}[1-9]", re.ASCII)
_YES_OR_NO = {True: "yes", False: "no"}
_VERDICTS = {True: "violation", False: "clean", None: "undecided"}


def json_lines(project: Project) -> Iterator[bytes]:
    """The stored JSON is passed on as it is, never parsed."""
    for page in _pages(project):
        yield b"".join(
            b'{"id":%b,"messages":%b,"metadata":%b,"time":%b}\n'
            % (to_json(key), messages.encode(), metadata.encode(), to_json(time))
            for key, messages, metadata, time in page
        )


def message_rows(project: Project) -> Iterator[list[object]]:
    for page in _pages(project):
        for key, messages, metadata, time in page:
            for turn, message in enumerate(json.loads(messages), 1):
                shared = metadata if turn == 1 and metadata != "{}" else None
                began = time.isoformat() if turn == 1 else None
                yield [key, turn, *map(message.get, MESSAGE_COLUMNS[2:-2]), shared, began]


def _pages(project: Project) -> Iterator[list[tuple]]:
    return pages(project.transcripts.all(), "key", "text__messages", Cast("metadata", TextField()), "time", size=_PAGE)


def rating_rows(project: Project, *, history: bool, pseudonyms: bool) -> Iterator[list[object]]:
    """In the order given, so that on import the same rating stands. A share sealed by hand is left out."""
    ratings = Rating.objects.filter(project=project)
    # What is rated from now on would name raters and versions that the lists below lack.
    ratings = ratings.filter(pk__lte=ratings.order_by("-pk").values_list("pk", flat=True).first() or 0)
    hide = Pseudonyms(project) if pseudonyms else None
    raters = {pk: hide.of(name) if hide else name for pk, name in project.raters.values_list("pk", "name")}
    free_text, population_name = (hide.in_text, cache(hide.in_population)) if hide else (str, str)
    criteria = dict(project.criterion_versions.values_list("pk", "key"))
    versions = dict(project.rubric_versions.values_list("pk", "number"))
    latest, origins = require_rubric(project), _Origins(project, population_name)
    in_force = {*latest.criterion_ids.values(), *latest.text_ids.values()}
    # With no scores nobody has read a miss, and the importing project may still seal these.
    exposed = (
        MetricVersion.objects.filter(project=project).exists()
        or Exposure.objects.filter(transcript__project=project).exists()
    )
    standing = ratings.filter(current=True, criterion__in=in_force).exclude(transcript__in=left_out_of_exports(project))
    cells = chain(_of_the_ratings(project, standing.count(), population_name), repeat(None))
    fields = "transcript", "transcript__key", "turn", "rater", "criterion", "rubric_version", "created", "current"
    for page in pages(ratings, *fields, "value", "note", "kind", "quote", "filled", size=1000):
        origins.turn_to(pks := {row[0] for row in page})
        sealed = set(left_out_of_exports(project).filter(Among("pk", pks)).values_list("pk", flat=True))
        in_view = {pk: at.isoformat() for pk, at in first_in_view(project, pks).items()} if exposed else {}
        for transcript, key, turn, rater, criterion, version, created, current, value, note, *as_stored in page:
            revision = RETIRED if criterion not in in_force else "current" if current else "revised"
            if transcript in sealed or not (history or revision == "current"):
                continue
            said = _typed(value), note and free_text(note), *as_stored
            answer = key, turn or None, raters[rater], criteria[criterion], *said
            origin = origins.of(transcript, criteria[criterion])
            seen = in_view.get(transcript), next(cells) if revision == "current" else None
            stored = versions[version], _to_the_second(created)
            yield [*answer, *origin, *stored, *seen, *[revision] * history]


@lru_cache(maxsize=64)  # A save or an import gives many ratings the same time.
def _to_the_second(time: datetime) -> str:
    return time.isoformat(timespec="seconds")


@lru_cache(maxsize=1024)
def _typed(answer: str) -> object:
    if not _PLAIN_NUMBER.fullmatch(answer):
        return answer
    return float(answer) if "." in answer else int(answer)


def verdict_rows(project: Project) -> Iterator[list[object]]:
    """A row for each rated turn, and one for each whole conversation."""
    verdicts = RatersVerdicts(project, left_out_of_exports)
    for page in pages(project.transcripts.all(), "id", "key", "assistant_turns", size=_PAGE):
        for key, turn, criterion, (violation, *basis) in verdicts.on(page):
            yield [key, turn or None, criterion, _VERDICTS[violation], *basis]


def score_rows(project: Project) -> Iterator[list[object]]:
    """A metric's current version comes last, so that an import finds the same one current."""
    versions = list(MetricVersion.objects.filter(project=project).order_by("pk"))
    history, oldest = History(project), {each.name: each for each in reversed(versions)}
    fields = "transcript__key", "turn", "criterion", "value", "reason", "transcript__scenario"
    metadata = [f"transcript__metadata__{name}" for name in ("repeat", "never_fail", "rules")]
    for metric in sorted(versions, key=VersionOrder(project).rank):
        cells = chain(_of_a_version(metric, history, oldest[metric.name] is metric), repeat(None))
        for page in pages(metric.scores.filter(current=True), *fields, *metadata, size=2000):
            for key, turn, criterion, value, reason, scenario, given, never_fail, rules in page:
                play = given if type(given) is int and 0 <= given < 2**31 else None
                details = metric.fingerprint, scenario, play, reason
                strict = never_fail is True and may_never_fail({"never_fail": never_fail, "rules": rules}, criterion)
                score = Score(key, turn, metric.name, criterion, value, *details, never_fail=strict)
                yield [*scorefile.score_row(score), next(cells)]


def _of_a_version(version: MetricVersion, history: History, is_first: bool) -> Iterator[str]:
    tries = Tries(
        metric=version.name,
        fingerprint=version.fingerprint,
        tries=history.tries(version),
        late=history.late(version),
        origins={
            key: each.last_edited if history.seen_by(each) - history.learned(version, key) else 0
            for key, each in history.origins(version).items()
        },
        last_scored=history.last_scored(version),
        checksum=checksum(version),
        higher_is=version.higher_is,
        independent=version.independent,
    )
    trained_on = sorted(set(version.trained_on_anywhere().values_list("key", flat=True)))
    in_view = []
    if tries.late or len(tries.tries) > 1 or not is_first:
        scored = version.scores.filter(current=True).values_list("transcript", "transcript__key").distinct()
        in_view = sorted((key, history.in_view[pk]) for pk, key in scored.iterator() if pk in history.in_view)
    whole = Provenance(version=tries, trained_on=trained_on, in_view=in_view)
    return _cells(whole, history, version.scores.filter(current=True).count())


def _of_the_ratings(project: Project, rows: int, population_name: Callable[[str], str]) -> Iterator[str]:
    from calibration.reports.coverage import draws_for_export  # It loads numpy.

    with snapshot():
        starts, history = Starts(project), History(project)
        whole = Provenance.model_validate({"draws": list(draws_for_export(require_rubric(project), starts))})
        whole.by_score = list(banded_parts(project, IDS_A_CELL, rows, population_name))
    for covered in whole.draws:
        covered.population = population_name(covered.population)
    at_random = (draw for draw in starts.draws.values() if draw.drawn == Drawn.RANDOM and not draw.bands)
    audits = [draw for draw in at_random if draw.purpose == Draw.Purpose.AUDIT]
    whole.audits = [AuditDetails(name=population_name(audit.population), **audit.details) for audit in audits]
    return _cells(whole, history, rows, population_name, _audited(audits, rows, population_name))


def _audited(audits: list[Draw], most: int, name: Callable[[str], str]) -> Iterator[tuple[str, list[str]]]:
    """Their populations, in at `most` so many parts. Without its own, an audit speaks only for what it rated."""
    named = Counter(audit.population for audit in audits)
    for audit in audits:
        if named[audit.population] > 1 or (parts := math.ceil(audit.places.count() / IDS_A_CELL)) > most:
            continue
        places, last, most = audit.places.order_by("transcript_id"), 0, most - parts
        while page := list(places.filter(transcript__gt=last).values_list("transcript", "transcript__key")[:_PLACES]):
            last = page[-1][0]
            yield from ((name(audit.population), [key for _, key in part]) for part in batches(page, IDS_A_CELL))


def _cells(
    whole: Provenance,
    history: History,
    rows: int,
    population_name: Callable[[str], str] = str,
    audited: Iterable[tuple[str, list[str]]] = (),
) -> Iterator[str]:
    """For the first of so many rows. The ratings and every version have the looks, so that any one file tells them."""
    whole.looks = [
        (criterion, replace(look, population=population_name(look.population)))
        for criterion, own in history.looks.items()
        for look in own
    ]
    whole.shown = [(criterion, at) for criterion, times in history.shown.items() for at in times]
    whole.set_aside = history.aside
    lists = {name: items for name, items in whole if isinstance(items, list)}
    small = {"shown", "set_aside", "trained_on", "in_view"}
    wanted = max(math.ceil(len(items) / (IDS_A_CELL if name in small else 1)) for name, items in lists.items())
    cells = max(min(wanted, rows), 1)
    for cell, members in zip_longest(range(cells), audited):
        part = {} if cell is None else {name: items[cell::cells] for name, items in lists.items()}
        part["audited"] = [members] if members else []
        yield Provenance(version=whole.version if cell == 0 else None, **part).model_dump_json(exclude_defaults=True)


class _Origin(NamedTuple):
    drawn: str = Drawn.UNKNOWN.value
    population: str = ALL_TRANSCRIPTS
    purpose: str = Draw.Purpose.STUDY.value
    planned: int | None = None
    finished: bool = True


class _Origins:
    """How conversations came to be rated, as `read_samples` tells a report, but a page at a time."""

    def __init__(self, project: Project, population_name: Callable[[str], str]) -> None:
        # A criterion that was added in mid-study is finished only where the conversation has been rated since.
        self._since = questionnaire_of(project).since
        self._starts, self._population_name = Starts(project), population_name
        self._unplaced = self._cells(_Origin())
        self._page: dict[tuple[int, int], list[object]] = {}

    def turn_to(self, transcripts: Collection[int]) -> None:
        places, draws = defaultdict(list), self._starts.draws
        # A draw by score answers for what it took, wherever that was rated, and not for what was rated before it.
        taken = Q(band=None, number__isnull=False) | (Q(band__isnull=False) & ~Q(number=0))
        reached = Place.objects.filter(taken, Among("transcript", transcripts))
        for transcript, draw, number in reached.values_list("transcript", "draw", "number"):
            if draw in draws:
                places[transcript].append((draws[draw], number or 0))
        items = Item.objects.filter(Among("transcript", transcripts))
        self._page, sinces = {}, set(self._since.values())
        for pk, under, overlap, checked in items.values_list("transcript", "finished_under", "overlap", "checked"):
            for since in sinces:
                origin = self._origin(places[pk], under >= since, since)
                self._page[pk, since] = self._cells(origin, overlap == Overlap.SCREENING, checked)

    def of(self, transcript: int, criterion: str) -> list[object]:
        return self._page.get((transcript, self._since.get(criterion, 0)), self._unplaced)

    def _cells(self, origin: _Origin, screened: bool = False, checked: bool = False) -> list[object]:
        marks = map(_YES_OR_NO.get, [origin.finished, screened, checked])
        return [origin.drawn, self._population_name(origin.population), origin.purpose, origin.planned, *marks]

    def _origin(self, places: list[tuple[Draw, int]], finished: bool, since: int) -> _Origin:
        random = [(draw, number) for draw, number in places if draw.drawn == Drawn.RANDOM]
        counted = [
            draw for draw, number in random if finished and (draw.imported or number < self._starts.end(draw, since))
        ]
        if candidates := counted or [draw for draw, _ in random if draw.imported or draw.purpose == Draw.Purpose.AUDIT]:
            draw = max(candidates, key=lambda draw: (draw.purpose == Draw.Purpose.STUDY, draw.reached))
            return _Origin(draw.drawn, draw.population, draw.purpose, draw.planned, finished=bool(counted))
        # One that still waits in a random order cannot claim it: wherever it is imported, that order is gone.
        if random or any(draw.drawn == Drawn.TARGETED for draw, _ in places):
            return _Origin(Drawn.TARGETED.value, finished=finished and not random)
        return _Origin(finished=finished)
