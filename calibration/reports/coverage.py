"""Which conversations a report's figures are about: how many were drawn from, when they arrived and were rated."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

import numpy as np
from django.db.models import Max, Min, Q
from scipy.special import bdtr

from annotate.accounts.models import ActivityEntry, Project
from annotate.kit.database import Epoch, stream
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Example, Place, Rating
from annotate.ratings.starts import Starts
from annotate.rubrics.models import RubricVersion
from annotate.transcripts.conversation import chatbot_in
from calibration.analysis.evidence import RatingKind
from calibration.reports.gathering import KINDS, Gathered, as_columns
from calibration.reports.models import ImportedCoverage
from calibration.reports.sealing import sealed_transcripts
from calibration.stats.arrays import Bools, Floats, Ints

BEYOND_CHANCE = 0.001
PAUSE = 60  # Seconds with no arrival, after which the next conversations are another batch.
_NOTHING_DRAWN = {"drawn_from": None, "earlier": 0, "later": 0, "rated_outside": 0}


def add_coverage(gathered: Gathered, findings: Mapping[str, Any]) -> None:
    """Gives each criterion and audit its `coverage`. It is not computed from the evidence, so a replay skips it."""
    evidence = gathered.evidence
    last = gathered.marks["transcripts"]["last"]
    arrivals = _Arrivals(gathered.rubric_version.project, gathered.pks.tolist(), last)
    none = np.zeros(len(gathered.pks), dtype=bool)
    audited = arrivals.widened(np.logical_or.reduce([none, *(each.drawn for each in evidence.audits)]))
    for criterion in findings["criteria"]:
        key, rate = criterion["id"], criterion["violation_rate"]
        rated = arrivals.rated(gathered.rubric_version.criterion_ids[key], pk__lte=gathered.marks["ratings"]["last"])
        draws = {draw.population: arrivals.widened(draw.drawn) for draw in evidence.sampling_for(key).draws}
        drawn = None if rate["upper_bound"] is None else draws.get(rate["population"])
        if drawn is not None and len(rated.first(drawn)):
            covered = _covered(arrivals, rated, key, rate["population"], drawn)
        else:
            drawn = rated.ever & ~audited
            covered = _NOTHING_DRAWN | {"arrived": _span(arrivals.at[drawn])}
        criterion["coverage"] = covered | rated.spans(drawn) | {"adjudicators": _adjudicators(gathered, key)}
        studied = rated.ever & ~audited
        criterion["coverage"] |= arrivals.described(studied if criterion.get("by_score") else drawn)
        if by_score := criterion["by_score"]:
            criterion["coverage"]["by_score"] = _by_score(arrivals, rated, by_score["draw"])
        for result, audit in zip(criterion["audits"], evidence.audits, strict=True):
            arrived = _span(arrivals.at[np.flatnonzero(audit.population)])
            result["coverage"] = {"arrived": arrived, **rated.spans(np.flatnonzero(audit.drawn))}


def _by_score(arrivals: "_Arrivals", rated: "_Rated", number: int) -> dict[str, Any]:
    project = arrivals.project
    draw = project.draws.filter(bands__isnull=False, purpose=Draw.Purpose.STUDY).order_by("pk")[number - 1]
    later = (arrivals.pks > draw.horizon) & ~np.isnan(arrivals.at)
    taken = rated.spans(arrivals.placed(draw, reached=False))
    return {"arrived": _span(arrivals.at[~later]), "held": int((~later).sum()), "later": int(later.sum()), **taken}


def draws_for_export(version: RubricVersion, starts: Starts) -> Iterator[dict[str, Any]]:
    """What each random draw covers, since its conversations will all arrive at once in another project."""
    project = version.project
    arrivals = _Arrivals(project)
    sealed = arrivals.mask(stream(sealed_transcripts(project).values_list("pk", flat=True)))

    @cache
    def draws(since: int) -> list[tuple[str, Bools, bool]]:
        pooled = defaultdict[str, Bools](lambda: arrivals.mask(()))
        for draw in starts.draws.values():
            if not draw.bands and draw.drawn == Drawn.RANDOM and draw.purpose != Draw.Purpose.AUDIT:
                pooled[draw.population] |= arrivals.mask(starts.drawn(draw, since))
        found = [(name, pooled[name], False) for name in sorted(pooled)]
        if (unknown := arrivals.mask(starts.unknown(since))).any():  # A lead may yet say that these were random.
            found.append((ALL_TRANSCRIPTS, pooled[ALL_TRANSCRIPTS] | unknown, True))
        return found

    for key, since in sorted(questionnaire_of(project).since.items()):
        rated = arrivals.rated(version.criterion_ids[key])
        for name, drawn, on_trust in draws(since):
            if len(rated.first(drawn)):
                counts = {"drawn": int((drawn & ~sealed).sum()), "held": len(arrivals.at)}
                covered = _covered(arrivals, rated, key, name, drawn, on_trust)
                yield {"criterion": key, "population": name} | counts | covered


@dataclass(frozen=True)
class _Rated:
    """When each conversation's first and last ratings were stored. NaN: never."""

    queued: Floats
    imported: Floats  # A file does not say when its ratings were made.

    @property
    def ever(self) -> Bools:
        return ~np.isnan(np.fmin(self.queued[:, 0], self.imported[:, 0]))

    def spans(self, conversations: Bools | Ints) -> dict[str, list[str] | None]:
        return {"rated": _span(self.queued[conversations]), "imported": _span(self.imported[conversations])}

    def first(self, conversations: Bools) -> Floats:
        times = np.fmin(self.queued[conversations, 0], self.imported[conversations, 0])
        return times[~np.isnan(times)]


class _Arrivals:
    """The evidence's conversations, then the rest up to the `last`. One that was deleted meanwhile arrived at NaN."""

    def __init__(self, project: Project, first: Sequence[int] = (), last: int | None = None) -> None:
        self.project, stored = project, project.transcripts.filter(Q() if last is None else Q(pk__lte=last))
        found = as_columns(
            stream(stored.values_list("pk", "position", Epoch("created"))),
            pk=np.int64,
            position=np.int64,
            at=np.float64,
        )
        self.pks = np.append(np.array(first, np.int64), np.setdiff1d(found["pk"], first))
        self._order = np.argsort(self.pks)
        self.at, self.position = np.full(len(self.pks), np.nan), np.zeros(len(self.pks), np.int64)
        rows = self._rows(found["pk"])
        self.at[rows], self.position[rows] = found["at"], found["position"]
        self._placed: dict[tuple[int, bool], Bools] = {}

    def widened(self, of_evidence: Bools) -> Bools:
        return np.pad(of_evidence, (0, len(self.pks) - len(of_evidence)))

    def _rows(self, pks: Ints) -> Ints:
        return self._order[np.searchsorted(self.pks, pks, sorter=self._order)]

    @cached_property
    def examples(self) -> Bools:
        return self.mask(Example.objects.filter(project=self.project).values_list("transcript", flat=True))

    @cached_property
    def batch_ends(self) -> Floats:
        imports = ActivityEntry.objects.filter(project=self.project, action="data.import")
        times = np.unique(self.at[~np.isnan(self.at)])
        return np.append(list(imports.values_list(Epoch("at"), flat=True)), times[:-1][np.diff(times) > PAUSE])

    @cached_property
    def _rated_ones(self) -> dict[int, tuple[float, str]]:
        rated = self.project.transcripts.filter(pk__in=Rating.objects.filter(project=self.project).values("transcript"))
        rows = stream(rated.values_list("pk", Epoch("time"), "metadata"))
        return {pk: (time, chatbot_in(metadata)) for pk, time, metadata in rows}

    def described(self, among: Bools) -> dict[str, Any]:
        """When the rated ones took place, and what their metadata call the chatbot. "": some do not say."""
        found = [self._rated_ones[pk] for pk in self.pks[among].tolist() if pk in self._rated_ones]
        return {"period": _span(np.array([time for time, _ in found])), "chatbots": sorted({name for _, name in found})}

    def placed(self, draw: Draw, *, reached: bool) -> Bools:
        if (draw.pk, reached) not in self._placed:
            places = Place.objects.filter(draw=draw, **({"number__isnull": False} if reached else {}))
            self._placed[draw.pk, reached] = self.mask(places.values_list("transcript", flat=True))
        return self._placed[draw.pk, reached]

    def rated(self, criterion: int, **among: int) -> _Rated:
        ratings = Rating.objects.filter(criterion=criterion, kind__in=KINDS, **among)
        found = ratings.values_list("transcript", "queued").annotate(
            first=Epoch(Min("created")), last=Epoch(Max("created"))
        )
        rows = as_columns(stream(found), pk=np.int64, queued=np.int8, first=np.float64, last=np.float64)
        rows = rows[np.isin(rows["pk"], self.pks)]
        times = np.full((2, len(self.at), 2), np.nan)
        times[rows["queued"], self._rows(rows["pk"])] = np.column_stack([rows["first"], rows["last"]])
        return _Rated(queued=times[1], imported=times[0])

    def mask(self, pks: Iterable[int]) -> Bools:
        return np.isin(self.pks, np.fromiter(pks, np.int64))


def _covered(
    arrivals: _Arrivals, rated: _Rated, criterion: str, name: str, drawn: Bools, on_trust: bool = False
) -> dict[str, Any]:
    """`drawn_from` is None where the population's size is not known."""
    here, size = _by_arrival(arrivals, rated.first(drawn), name, drawn, on_trust), int(drawn.sum())
    scopes = ImportedCoverage.objects.filter(project=arrivals.project, criterion=criterion, population=name)
    exported = sorted(scopes.order_by("-pk").values_list("details", flat=True), key=lambda scope: scope["drawn"])

    def as_exported(scope: Mapping[str, Any], outside: int = 0) -> dict[str, Any]:
        later = max(len(arrivals.at) - scope["held"] + scope["later"], here["later"])
        return {key: scope[key] for key in here} | {"later": later, "rated_outside": scope["rated_outside"] + outside}

    if whole := [scope for scope in exported if scope["drawn"] >= size]:
        return as_exported(whole[0])
    # The draw has gone on here, where nothing tells the conversations that it had covered from the rest.
    for scope in reversed(exported):
        left_out, added = scope["earlier"] + scope["later"], size - scope["drawn"]
        if left_out and scope["drawn_from"] is not None:
            everyone = scope["drawn_from"] + left_out
            outside = min(math.ceil(added * left_out / max(everyone - scope["drawn"], 1)), added)
            if bdtr(min(scope["rated_outside"] + outside, size), size, left_out / everyone) < BEYOND_CHANCE:
                return as_exported(scope, outside)
    return here


def _by_arrival(arrivals: _Arrivals, moments: Floats, name: str, drawn: Bools, on_trust: bool) -> dict[str, Any]:
    """From when the conversations came to this project, and the `moments` at which the drawn ones were first rated."""
    at = arrivals.at
    draws = Draw.objects.filter(
        project=arrivals.project, drawn=Drawn.RANDOM, purpose=Draw.Purpose.STUDY, population=name
    )
    queue = next((draw for draw in draws if not draw.imported), None)
    imported = on_trust or any(draw.imported for draw in draws)
    is_declared = name != ALL_TRANSCRIPTS
    pool = ~np.isnan(at) & ~arrivals.examples
    if is_declared:
        pool &= arrivals.placed(queue, reached=False) if queue else drawn
    pool |= drawn & ~np.isnan(at)
    breaks = np.unique(np.append(moments, arrivals.batch_ends))
    # The queue's order takes in whatever has arrived each time that it moves on. A file was drawn before its import.
    walked = drawn & arrivals.placed(queue, reached=True) if queue else np.zeros_like(drawn)
    newest = np.nanmax(at[drawn])
    start, end = (
        -np.inf,
        max(moments.max(), newest) if walked.any() else min(moments[moments >= newest], default=newest),
    )
    if walked.any():
        passed_over = pool & ~drawn & (arrivals.position < arrivals.position[walked].max())
        end = min(end, _before(breaks[breaks >= at[pool].min()], at[passed_over]))
    if imported:
        start, end = _evenly_drawn(at, pool & (at <= end), drawn, breaks, end)
    covered = pool & (at > start) & (at <= end)
    if is_declared and queue:  # It holds what matched when it was declared, and nothing that came afterwards.
        end = min(end, max(queue.created.timestamp(), at[covered].max(initial=-np.inf)))
    return {
        "drawn_from": None if is_declared and imported else int(covered.sum()),
        "earlier": int((pool & (at <= start)).sum()),
        "later": int((at > end).sum()),
        "rated_outside": int((drawn & pool & ~covered).sum()),
        "arrived": _span(at[covered]),
    }


def _before(breaks: Floats, passed_over: Floats) -> float:
    """The end of the last batch that the order has caught up with."""
    waiting = passed_over[passed_over > breaks.min(initial=np.inf)]
    return float(breaks[breaks < waiting.min()].max()) if len(waiting) else np.inf


def _evenly_drawn(at: Floats, pool: Bools, drawn: Bools, breaks: Floats, end: float) -> tuple[float, float]:
    """A file can only claim to be random. Batches that it holds far too few of were not drawn from."""
    start = -np.inf
    while True:
        within = pool & (at > start) & (at <= end)
        everyone, chosen = np.sort(at[within]), np.sort(at[within & drawn])
        before, first = np.unique(np.searchsorted(everyone, breaks, "right"), return_index=True)
        splits = (before > 0) & (before < len(everyone))
        cuts, share = breaks[first[splits]], before[splits] / max(len(everyone), 1)
        if not len(cuts):
            return start, end
        n, early = len(chosen), np.searchsorted(chosen, cuts, "right")
        chances = np.stack([bdtr(early, n, share), bdtr(n - early, n, 1 - share)])
        if chances.min() * chances.size >= BEYOND_CHANCE:
            return start, end
        # Chances this small underflow, so the cut is where the shortfall is largest.
        cut = np.argmax(np.where(chances.min(axis=0) * chances.size < BEYOND_CHANCE, abs(early - n * share), -1))
        start, end = (cuts[cut], end) if early[cut] < n * share[cut] else (start, cuts[cut])


def _adjudicators(gathered: Gathered, criterion: str) -> list[str]:
    ratings = gathered.evidence.ratings[criterion]
    return [
        gathered.evidence.raters[each] for each in np.unique(ratings.rater[ratings.kind == RatingKind.ADJUDICATION])
    ]


def _span(times: Floats) -> list[str] | None:
    if not len(known := times[~np.isnan(times)]):
        return None
    return [f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}" for time in (known.min(), known.max())]
