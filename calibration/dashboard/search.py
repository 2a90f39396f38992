"""Searching the transcripts, a page at a time."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, FloatField, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Cast

from annotate.accounts.models import Project
from annotate.kit.paging import KeyPage, older_than
from annotate.ratings.models import Flag, Item, Rating
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.models import Transcript
from calibration.reports.sealing import sealed_transcripts
from calibration.scores.models import MetricVersion, StoredScore
from calibration.scores.versions import VersionOrder

Filters = Mapping[str, Any]

PAGE_SIZE = 50
MOST_ROUNDS = 40  # A search that the database cannot narrow stops here, and offers to go on.
FIRST_LOOK = 1000  # A page searches this many before it is shown, and the rest while the lead reads.
CONTEXT = 40
_STATES = {"open": ("Being rated", "info"), "finished": ("Rated", "good"), "short": ("Short of raters", "warn")}


@dataclass(frozen=True)
class TranscriptRow:
    transcript: Transcript
    is_sealed: bool
    match: tuple[str, str, str] | None  # The words that were searched for, between what surrounds them.

    @property
    def state(self) -> tuple[str, str] | None:
        return state_of(self.transcript)

    @property
    def score(self) -> float | None:
        return getattr(self.transcript, "score", None)


def page_of(project: Project, filters: Filters, after: int | None, until: int) -> KeyPage:
    found = _candidates(project, filters).filter(pk__gt=until)
    found = found.select_related("item", "example", *["text"] * bool(filters["q"]))
    rows: list[TranscriptRow] = []
    last = after
    for _ in range(MOST_ROUNDS):
        batch = list(older_than(last, found)[: PAGE_SIZE + 1])
        pks = [each.pk for each in batch]
        sealed = set(sealed_transcripts(project).filter(pk__in=pks).values_list("pk", flat=True))
        rows += [row for each in batch if (row := _row(each, filters, is_sealed=each.pk in sealed))]
        if len(rows) > PAGE_SIZE:
            return KeyPage(rows[:PAGE_SIZE], after, rows[PAGE_SIZE - 1].transcript.pk)
        if len(batch) <= PAGE_SIZE:
            return KeyPage(rows, after, None)
        last = batch[-1].pk
    return KeyPage(rows, after, last)


def end_of_first_look(project: Project, after: int | None) -> int:
    """The key of the newest transcript that a first look leaves out, or 0 when it covers them all."""
    keys = older_than(after, project.transcripts.all()).values_list("pk", flat=True)
    return next(iter(keys[FIRST_LOOK : FIRST_LOOK + 1]), 0)


def reveals_judgments(filters: Filters) -> bool:
    """Whether being in the results says something of a conversation's ratings or scores."""
    return bool(filters["violation"] or filters["metric"] or filters["state"] == "split")


def state_of(transcript: Transcript) -> tuple[str, str] | None:
    """A label and its tone."""
    if example := getattr(transcript, "example", None):
        return example.get_purpose_display(), ""
    item: Item | None = getattr(transcript, "item", None)
    return _STATES[item.state] if item else None


def as_text(value: Any) -> str:
    """A value from the metadata."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _candidates(project: Project, filters: Filters) -> QuerySet[Transcript]:
    """Words and metadata are matched in raw JSON, which finds too much. The caller checks those again."""
    found = project.transcripts.filter(_in_state(project, filters["state"]))
    if words := filters["q"]:
        found = found.filter(Q(key__icontains=words) | _holding("text__messages", words))
    if filters["field"]:
        found = found.alias(raw=Cast("metadata", TextField()))
        found = found.filter(_holding("raw", filters["field"]), _holding("raw", filters["value"]))
    if filters["violation"]:
        found = found.filter(Exists(_violations(project, filters["violation"])))
    if filters["metric"]:
        scores = _scores(project, filters)
        found = found.filter(Exists(scores)).annotate(score=Subquery(scores.values("value")[:1], FloatField()))
    if reveals_judgments(filters):
        found = found.exclude(pk__in=sealed_transcripts(project))
    return found


def _in_state(project: Project, state: str) -> Q:
    ratings = Rating.objects.filter(transcript=OuterRef("pk"), current=True)
    return {
        "": Q(),
        "unrated": Q(item=None, example=None),
        **{each: Q(pk__in=project.items.filter(state=each).values("transcript")) for each in ("open", "short")},
        "finished": Q(item__state=Item.State.FINISHED),
        "split": Q(item__split__gt=0),
        "flagged": Q(pk__in=Flag.objects.filter(project=project).values("transcript")),
        "noted": Q(Exists(ratings.exclude(note=""))),
        "examples": Q(pk__in=project.examples.values("transcript")),
    }[state]


def _holding(column: str, words: str) -> Q:
    # SQLite ignores case in ASCII letters only, so others are tried in their usual cases. It stores metadata escaped.
    cases = {words} if words.isascii() else {words, words.lower(), words.upper(), words.capitalize(), words.title()}
    spellings = {json.dumps(case, ensure_ascii=escaped)[1:-1] for case in cases for escaped in (True, False)}
    return Q.create([(f"{column}__icontains", spelling) for spelling in sorted(spellings)], Q.OR)


def _violations(project: Project, key: str) -> QuerySet[Rating]:
    version = require_rubric(project)
    criterion = next(each for each in version.rubric.criteria if each.id == key)
    ratings = Rating.objects.filter(criterion=version.criterion_ids[key], current=True, kind__in=Rating.VOTES)
    answers = criterion.answers or ratings.values_list("value", flat=True).distinct()
    return ratings.filter(transcript=OuterRef("pk"), value__in=[a for a in answers if criterion.is_violation(a)])


def _scores(project: Project, filters: Filters) -> QuerySet[StoredScore]:
    """Those within the limits, highest first. Only the metric's current versions are searched."""
    versions = list(MetricVersion.objects.filter(project=project, name=filters["metric"]))
    limits = {"value__gte": filters["low"], "value__lte": filters["high"]}
    scores = StoredScore.objects.filter(metric__in=versions, transcript=OuterRef("pk"), current=True).exclude(
        value=None
    )
    for version, criteria in VersionOrder(project).superseded(filters["metric"]).items() if len(versions) > 1 else ():
        scores = scores.exclude(metric=version, criterion__in=criteria)
    return scores.filter(**{lookup: limit for lookup, limit in limits.items() if limit is not None}).order_by("-value")


def _row(transcript: Transcript, filters: Filters, *, is_sealed: bool) -> TranscriptRow | None:
    if filters["field"] and not _has(transcript.metadata.get(filters["field"]), filters["value"]):
        return None
    words = filters["q"]
    match = _match(transcript, words) if words and not is_sealed else None
    is_found = match or words.casefold() in transcript.key.casefold()
    return TranscriptRow(transcript, is_sealed, match) if is_found else None


def _has(found: Any, wanted: str) -> bool:
    held = {as_text(each).casefold() for each in (found if isinstance(found, list) else [found])}
    return found is not None and (not wanted or wanted.casefold() in held)


def _match(transcript: Transcript, words: str) -> tuple[str, str, str] | None:
    for message in transcript.messages:
        text = message["content"]
        if found := re.search(re.escape(words), text, re.IGNORECASE):
            start = max(0, found.start() - CONTEXT)
            return "…" * bool(start) + text[start : found.start()], found[0], text[found.end() :][: 3 * CONTEXT]
    return None
