"""The database's rows as `Evidence`, streamed into arrays. They grow with the ratings, and not with production."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import Any

import numpy as np
from django.db.models import Case, Count, Exists, FloatField, Max, Min, OuterRef, Q, QuerySet, When
from django.db.models.functions import Cast

from annotate.accounts.models import Project
from annotate.kit.batches import batches
from annotate.kit.database import BATCH, Among, Epoch, plain_batches, snapshot, stream
from annotate.ratings.models import Draw, Item, Place, Rater, Rating
from annotate.ratings.quick_pass import timings_of
from annotate.ratings.sample import AuditStart, BandedStart, RatedSample, read_samples
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.schema import MetricDeclaration, Rubric
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.models import Transcript
from calibration.analysis.evidence import (
    Audit,
    Bands,
    Conversations,
    Evidence,
    FlagRule,
    Labels,
    RandomDraw,
    RatingKind,
    Ratings,
    Sampling,
    ScoreDraw,
    ScoredVersion,
    Scores,
)
from calibration.reports.access import fair_sample
from calibration.reports.history import History
from calibration.reports.models import SetAside
from calibration.reports.origins import without_scorers
from calibration.reports.sealing import like, sealed_transcripts
from calibration.scores.models import MetricVersion
from calibration.scores.versions import VersionOrder

KINDS: dict[str, int] = {
    Rating.Kind.RATING: RatingKind.RATING,
    Rating.Kind.EXTRA: RatingKind.EXTRA,
    Rating.Kind.REPEAT: RatingKind.REPEAT,
    Rating.Kind.ADJUDICATION: RatingKind.ADJUDICATION,
}
MOST_VALUES = 50  # A key with more is an id or a measurement, and no way to slice.
MOST_KEYS = 20
MOST_KEYS_WATCHED = 200
BOOKKEEPING = {"repeat", "seed", "risk_turn"}


@dataclass(frozen=True)
class Gathered:
    evidence: Evidence
    rubric_version: RubricVersion
    history: History
    pks: np.ndarray  # Of the evidence's conversations.

    @property
    def marks(self) -> dict[str, Any]:
        return self.history.marks


def gather(project: Project) -> Gathered:
    with snapshot():
        version, history = require_rubric(project), History(project)
        conversations, transcripts = _gather_conversations(project, _studied(project))
        conversations = replace(conversations, left_out=project.transcripts.count() - len(transcripts))
        raters, ratings = _gather_ratings(project, version, transcripts)
        versions = _versions_tried(project, history)
        evidence = Evidence(
            project=project.slug,
            # The analysis reads no scorer, and a judge's examples must not outlive their conversations in a report.
            rubric=_with_directions(without_scorers(version.rubric), versions),
            raters=raters,
            conversations=conversations,
            ratings=ratings,
            metrics=_scored_versions(project, versions, version.rubric, transcripts, history),
            looks=history.reports_on_new_ratings,
            earlier=history.earlier_looks,
            seconds_per_conversation=timings_of(project).full.seconds_each,
            **_gather_sampling(project, transcripts, history),
        )
    return Gathered(evidence, version, history, transcripts.keys)


def _studied(project: Project) -> QuerySet[Transcript]:
    """All that are rated or drawn, and their copies, parts and repeats, which go with them to a learning set.

    A sample of the rest shows what values a metric and the metadata take.
    """
    drawn = Q(number__isnull=False) | Q(band__isnull=False) | Q(draw__purpose=Draw.Purpose.AUDIT)
    unrated = ~Exists(Item.objects.filter(transcript=OuterRef("pk")))
    tables = (project.ratings, project.items, Place.objects.filter(drawn, draw__project=project))
    first, *rest = (rows.values_list("transcript", flat=True) for rows in tables)
    pks = new = set(first.union(*rest))
    while new:  # A copy may have repeats of its own.
        new = set(like(project, Transcript.objects.filter(Among("pk", new))).values_list("pk", flat=True)) - pks
        pks = pks | new
    return Transcript.objects.filter(Among("pk", pks.union(fair_sample(project.transcripts.filter(unrated)))))


def gather_among(
    project: Project, among: QuerySet[Transcript], metrics: Collection[str] | None = None
) -> tuple[Evidence, list[int]]:
    """Of some conversations, with their primary keys. It lacks the history, so nothing may be certified on it."""
    with snapshot():
        conversations, transcripts = _gather_conversations(project, among)
        version, only = require_rubric(project), Q(Among("transcript", transcripts.keys.tolist()))
        raters, ratings = _gather_ratings(project, version, transcripts, only)
        stored = sorted(MetricVersion.objects.filter(project=project), key=VersionOrder(project).rank)
        versions = [each for each in stored if metrics is None or each.name in metrics]
        aside = transcripts.mask(like(project, SetAside.objects.filter(project=project)).values_list("pk", flat=True))
        learned = dict.fromkeys(version.criterion_ids, aside)  # Without the history, any may have learned from any.
        evidence = Evidence(
            project=project.slug,
            rubric=_with_directions(version.rubric, versions),
            raters=raters,
            conversations=conversations,
            ratings=ratings,
            metrics=[
                ScoredVersion(
                    each.name, _scores(each, version.rubric, transcripts), each.fingerprint, rank, learned=learned
                )
                for rank, each in enumerate(versions)
            ],
            **_as_evidence(read_samples(project), transcripts, None),
        )
    return evidence, transcripts.keys.tolist()


def gather_extremes(
    project: Project, among: QuerySet[Transcript], wanted: Collection[tuple[str, str]]
) -> tuple[Evidence, list[int]]:
    """Only what decides a flag, in the order of `among`: the least and greatest scores of the `wanted` versions."""

    def extremes(version: MetricVersion) -> Iterator[tuple[int, int, str, float | None]]:
        figures = {"low": Min("value"), "high": Max("value"), "gaps": Count("pk") - Count("value")}
        for batch in batches(sorted(pks), BATCH):
            scores = version.scores.filter(Among("transcript", batch), current=True)
            for pk, criterion, low, high, gaps in scores.values_list("transcript", "criterion").annotate(**figures):
                for value in [None] if gaps else {low, high}:
                    yield pk, 0, criterion, value

    with snapshot():
        rubric, pks = require_rubric(project).rubric, list(stream(among.values_list("pk", flat=True)))
        transcripts = _Positions(pks)
        metrics = [
            ScoredVersion(each.name, _by_criterion(extremes(each), rubric, transcripts), each.fingerprint)
            for each in MetricVersion.objects.filter(project=project)
            if (each.name, each.fingerprint) in wanted
        ]
    nameless = Conversations([""] * len(transcripts), np.zeros(len(transcripts), np.int32))
    return Evidence(project.slug, rubric, [], nameless, {}, metrics=metrics), pks


def as_columns(rows: Iterable[tuple], **types: Any) -> np.ndarray:
    return np.fromiter(rows, np.dtype(list(types.items())))


class _Positions:
    """Turns primary keys into positions in a list."""

    def __init__(self, keys: Iterable[int]) -> None:
        self.keys = np.fromiter(keys, np.int64)
        self._order = np.argsort(self.keys).astype(np.int32)
        self._sorted = self.keys[self._order]

    def __len__(self) -> int:
        return len(self._order)

    def of(self, keys: np.ndarray) -> np.ndarray:
        return self._order[np.searchsorted(self._sorted, keys)]

    def mask(self, keys: Iterable[int]) -> np.ndarray:
        return np.isin(self.keys, np.fromiter(keys, np.int64))


class _Labeller:
    """Collects one text for each of the rows that have one."""

    def __init__(self) -> None:
        self.rows: defaultdict[str, list[int]] = defaultdict(list)

    def labels(self, order: np.ndarray) -> Labels:
        names, codes = sorted(self.rows), np.full(len(order), -1, np.int32)
        for code, name in enumerate(names):
            codes[self.rows[name]] = code
        return Labels(names, codes[order])


def _gather_conversations(project: Project, among: QuerySet[Transcript]) -> tuple[Conversations, _Positions]:
    """In the order of their ids, so that the order of importing changes no result."""
    found = among.values_list("pk", "key", "assistant_turns", "scenario", "continues", "metadata")
    keys, ids, turns, scenarios = [], [], [], _Labeller()
    resumed = set[str]()
    by_key: dict[str, _Labeller] = {}
    for row, (pk, key, assistant_turns, scenario, continues, metadata) in enumerate(stream(found)):
        keys.append(pk)
        ids.append(key)
        turns.append(len(assistant_turns))
        # The parts of a conversation are no more independent than a scenario's repeats.
        if scenario or continues:
            scenarios.rows[scenario or continues].append(row)
            resumed.add("" if scenario else continues)
        _note_metadata(by_key, metadata, row)
    for row in (row for row, key in enumerate(ids) if key in resumed):
        scenarios.rows[ids[row]].append(row)
    order = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int64)
    positions = _Positions(keys[row] for row in order)
    slicing = [key for key in sorted(by_key) if 1 < len(by_key[key].rows) <= MOST_VALUES][:MOST_KEYS]
    conversations = Conversations(
        ids=[ids[row] for row in order],
        assistant_turns=np.array(turns, np.int32)[order],
        scenario=scenarios.labels(order) if scenarios.rows else None,
        metadata={key: by_key[key].labels(order) for key in slicing},
        sealed=positions.mask(sealed_transcripts(project).filter(Among("pk", keys)).values_list("pk", flat=True)),
    )
    return conversations, positions


def _note_metadata(by_key: dict[str, _Labeller], metadata: dict[str, Any], row: int) -> None:
    for key, value in metadata.items():
        if key in BOOKKEEPING or not isinstance(value, str | int | float):
            continue
        if key not in by_key and len(by_key) < MOST_KEYS_WATCHED:
            by_key[key] = _Labeller()
        if key in by_key and len(by_key[key].rows) <= MOST_VALUES:
            by_key[key].rows[(str(value).lower() if isinstance(value, bool) else str(value))[:100]].append(row)


def _gather_ratings(
    project: Project, version: RubricVersion, transcripts: _Positions, *only: Q
) -> tuple[list[str], dict[str, Ratings]]:
    """The raters' names, and the ratings that count under this rubric."""
    people = sorted(Rater.objects.filter(project=project).values_list("name", "pk"))
    raters = _Positions(pk for _, pk in people)
    ratings = {
        each.id: _ratings_of(version.criterion_ids[each.id], transcripts, raters, *only)
        for each in version.rubric.criteria
    }
    return [name for name, _ in people], ratings


def _ratings_of(criterion: int, transcripts: _Positions, raters: _Positions, *only: Q) -> Ratings:
    counting = Rating.objects.filter(*only, criterion=criterion, current=True, kind__in=KINDS)
    in_order = When(kind=Rating.Kind.ADJUDICATION, then=Cast("pk", FloatField()))  # One file's share a time.
    rated_at = Case(in_order, When(queued=True, then=Epoch("created")))
    found = counting.values_list("transcript", "turn", "rater", "value", "kind", rated_at)
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    rows = as_columns(
        (
            (transcript, turn, rater, codes[value], KINDS[kind], time or np.nan)
            for transcript, turn, rater, value, kind, time in chain.from_iterable(plain_batches(found))
        ),
        transcript=np.int64,
        turn=np.int32,
        rater=np.int64,
        answer=np.int32,
        kind=np.int8,
        time=np.float64,
    )
    conversation, rater = transcripts.of(rows["transcript"]), raters.of(rows["rater"])
    # Sorted, so that equal data give equal evidence in whatever order the database returns them.
    order = np.lexsort((rows["kind"], rater, rows["turn"], conversation))
    answers = sorted(codes)
    recoded = np.argsort([codes[answer] for answer in answers]).astype(np.int32)
    return Ratings(
        answers=answers,
        conversation=conversation[order],
        turn=rows["turn"][order],
        rater=rater[order],
        answer=recoded[rows["answer"][order]],
        kind=rows["kind"][order],
        time=rows["time"][order],
    )


def _gather_sampling(project: Project, transcripts: _Positions, history: History) -> dict[str, Any]:
    """The fields of `Evidence` that say so."""
    samples, in_view, times = read_samples(project), np.full(len(transcripts), np.nan), history.in_view
    in_view[transcripts.of(np.fromiter(times, np.int64))] = list(times.values())
    for sample in samples.values():  # A first look picks its conversations too, and a draw may reach them since.
        sample.targeted.update(*(history.read & start.drawn for start in sample.draws))
    return _as_evidence(samples, transcripts, in_view)


def _as_evidence(
    samples: Mapping[str, RatedSample], transcripts: _Positions, in_view: np.ndarray | None
) -> dict[str, Any]:
    # A criterion that was added in mid-study has fewer finished conversations than the rest.
    usual = max(samples.values(), key=lambda sample: len(sample.finished))
    return {
        "sampling": _sampling(usual, transcripts, in_view),
        "own_sampling": {
            key: _sampling(sample, transcripts, in_view)
            for key, sample in sorted(samples.items())
            if sample is not usual
        },
        "audits": [_audit(start, transcripts) for start in usual.audits],
    }


def _sampling(sample: RatedSample, transcripts: _Positions, in_view: np.ndarray | None) -> Sampling:
    starts = sorted(sample.draws, key=lambda start: start.population)
    return Sampling(
        draws=[RandomDraw(start.population, transcripts.mask(start.drawn), start.planned) for start in starts],
        targeted=transcripts.mask(sample.targeted),
        # Easy conversations get finished first, so one that is ahead of its order must wait for the rest.
        unfinished=transcripts.mask(sample.unfinished | sample.ahead),
        out_of_agreement=transcripts.mask(sample.out_of_agreement),
        first_rated=in_view,
        by_score=[
            ScoreDraw(number, _bands(start, transcripts), _rules(start.rules))
            for number, start in enumerate(sample.by_score, 1)
        ],
        banded=transcripts.mask(sample.banded),
        unchecked=transcripts.mask(sample.unchecked),
        checked=transcripts.mask(sample.checked),
        cleared=transcripts.mask(sample.cleared),
    )


def _audit(start: AuditStart, transcripts: _Positions) -> Audit:
    return Audit(
        name=start.name,
        population=transcripts.mask(start.population),
        drawn=transcripts.mask(start.drawn),
        rules=_rules(start.details.get("rules", {})),
        unflagged_only=bool(start.details.get("unflagged_only")),
        bands=_bands(start.bands, transcripts) if start.bands else None,
        week=start.details.get("week", ""),
    )


def _bands(start: BandedStart, transcripts: _Positions) -> Bands:
    rows = np.flatnonzero(transcripts.mask(start.drawn))
    band = np.array([start.drawn[pk] for pk in transcripts.keys[rows].tolist()], np.int64)
    return Bands(start.sizes, rows, band, start.early)


def _rules(stored: Mapping[str, Any]) -> dict[str, FlagRule]:
    return {criterion: FlagRule(**rule) for criterion, rule in sorted(stored.items())}


def _with_directions(rubric: Rubric, versions: list[MetricVersion]) -> Rubric:
    """The rubric, with the direction that each scorer gives where the rubric itself is silent."""
    said = {each.name: each.higher_is for each in versions if each.higher_is}
    added = [MetricDeclaration(name=name, higher_is=way) for name, way in said.items() if not rubric.higher_is(name)]
    return rubric.model_copy(update={"metrics": added + rubric.metrics}) if added else rubric


def _versions_tried(project: Project, history: History) -> list[MetricVersion]:
    """A judge that was absent or down gave no score, so beside a version that did, it was no try."""
    versions = sorted(MetricVersion.objects.filter(project=project), key=lambda each: (each.name, each.pk))
    tried = [each for each in versions if each.has_values or len(history.tries(each)) > 1]
    names = {each.name for each in tried}
    return [each for each in versions if each in tried or each.name not in names]


def _scored_versions(
    project: Project, versions: list[MetricVersion], rubric: Rubric, transcripts: _Positions, history: History
) -> list[ScoredVersion]:
    order, scored = VersionOrder(project), []
    for version in versions:
        siblings = [each for each in versions if each.name == version.name]
        found = _scored_version(version, rubric, transcripts, history)
        keys = found.scores if any(each.recipes for each in siblings) else []  # No scorer chooses among imports.
        rank = {key: sorted(siblings, key=partial(order.rank, criterion=key)).index(version) for key in keys}
        scored.append(replace(found, rank=rank))
    return scored


def _scored_version(version: MetricVersion, rubric: Rubric, transcripts: _Positions, history: History) -> ScoredVersion:
    anywhere = list(version.trained_on_anywhere().values_list("pk", flat=True))
    trained_on = transcripts.mask(anywhere)
    tries, scores = history.tries(version), _scores(version, rubric, transcripts, history.criteria_of(version))
    criteria = [each.id for each in rubric.criteria if {"", each.id} & scores.keys()]
    learned = {key: transcripts.mask(history.learned(version, key)) for key in criteria}
    origins = history.origins(version)
    return ScoredVersion(
        name=version.name,
        fingerprint=version.fingerprint,
        scores=scores,
        first_tried=tries[-1],
        rewrites=len(tries) - 1,
        # What a trained model has seen is on record, and is kept from its certificate.
        late={} if anywhere else history.late(version),
        independent=version.independent,
        trained_on=trained_on if anywhere else None,
        learned={key: mask for key, mask in learned.items() if mask.any()},
        seen={key: transcripts.mask(history.seen_by(origins[key])) for key in criteria if key in origins},
    )


def _scores(
    version: MetricVersion, rubric: Rubric, transcripts: _Positions, tried_on: Collection[str] = ()
) -> dict[str, Scores]:
    """The criteria that it was `tried_on` are there even if it scored none of these."""
    found = version.scores.filter(Among("transcript", transcripts.keys.tolist()), current=True)
    rows = chain.from_iterable(plain_batches(found.values_list("transcript", "turn", "criterion", "value")))
    return _by_criterion(rows, rubric, transcripts, tried_on)


def _by_criterion(
    found: Iterable[tuple], rubric: Rubric, transcripts: _Positions, tried_on: Collection[str] = ()
) -> dict[str, Scores]:
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    codes.update({key: codes[key] for key in map(str.casefold, tried_on)})
    rows = as_columns(
        (
            (transcript, turn, codes[criterion.casefold()], np.nan if value is None else value)
            for transcript, turn, criterion, value in found
        ),
        transcript=np.int64,
        turn=np.int32,
        criterion=np.int32,
        value=np.float64,
    )
    scores = {}
    for criterion in ["", *(each.id for each in rubric.criteria)]:
        if criterion.casefold() in codes:
            own = rows[rows["criterion"] == codes[criterion.casefold()]]
            conversation = transcripts.of(own["transcript"])
            order = np.lexsort((own["turn"], conversation))
            scores[criterion] = Scores(conversation[order], own["turn"][order], own["value"][order])
    return scores
