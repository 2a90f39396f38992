"""Searching the transcripts, a page at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, FloatField, OuterRef, Q, QuerySet, Subquery

from annotate.accounts.models import Project
from annotate.kit.paging import KeyPage, older_than
from annotate.ratings.models import Flag, Item, Rating
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.index import newest_holding
from annotate.transcripts.models import Transcript
from annotate.transcripts.words import excerpt, field_needle, id_needle, word_needles
from calibration.reports.sealing import sealed_transcripts
from calibration.scores.models import MetricVersion, StoredScore
from calibration.scores.versions import VersionOrder

Filters = Mapping[str, Any]

PAGE_SIZE = 50
_STATES = {"open": ("Being rated", "info"), "finished": ("Rated", "good"), "short": ("Short of raters", "warn")}


@dataclass(frozen=True)
class TranscriptRow:
    transcript: Transcript
    is_sealed: bool
    match: list[tuple[str, bool]]  # The words that were searched for, which are True, among what surrounds them.

    @property
    def state(self) -> tuple[str, str] | None:
        return state_of(self.transcript)

    @property
    def score(self) -> float | None:
        return getattr(self.transcript, "score", None)


def page_of(project: Project, filters: Filters, after: int | None) -> KeyPage:
    found, typed = _candidates(project, filters), filters["q"]
    if typed or filters["field"]:
        found = found.filter(pk__in=_searched(project, found, filters, after))
    found = found.select_related("item", "example", *["text"] * bool(typed))
    shown = list(older_than(after, found)[: PAGE_SIZE + 1])
    sealed = set(sealed_transcripts(project).filter(pk__in=[each.pk for each in shown]).values_list("pk", flat=True))
    rows = [
        TranscriptRow(each, each.pk in sealed, _match(each, typed) if typed and each.pk not in sealed else [])
        for each in shown[:PAGE_SIZE]
    ]
    return KeyPage(rows, after, shown[PAGE_SIZE - 1].pk if len(shown) > PAGE_SIZE else None)


def _searched(project: Project, found: QuerySet[Transcript], filters: Filters, after: int | None) -> list[int]:
    """Enough keys for a page. What is typed may be part of an id, or words. A sealed one is not found by its words."""
    field = [field_needle(filters["field"], filters["value"])] if filters["field"] else []
    searches = [] if filters["q"] else [(found, field)]
    if part := id_needle(filters["q"]):
        searches.append((found, [part, *field]))
    if words := word_needles(filters["q"]):
        searches.append((_unsealed(project, found), words + field))
    return [pk for among, needles in searches for pk in newest_holding(project, among, needles, after, PAGE_SIZE + 1)]


def _match(transcript: Transcript, typed: str) -> list[tuple[str, bool]]:
    return excerpt((message["content"] for message in transcript.messages), typed)


def _unsealed(project: Project, found: QuerySet[Transcript]) -> QuerySet[Transcript]:
    return found.exclude(Exists(sealed_transcripts(project).filter(pk=OuterRef("pk"))))


def reveals_judgments(filters: Filters) -> bool:
    """Whether being in the results says something of a conversation's ratings or scores."""
    return bool(filters["violation"] or filters["metric"] or filters["state"] == "split")


def state_of(transcript: Transcript) -> tuple[str, str] | None:
    """A label and its tone."""
    if example := getattr(transcript, "example", None):
        return example.get_purpose_display(), ""
    item: Item | None = getattr(transcript, "item", None)
    return _STATES[item.state] if item else None


def _candidates(project: Project, filters: Filters) -> QuerySet[Transcript]:
    found = project.transcripts.filter(_in_state(project, filters["state"]))
    if filters["violation"]:
        found = found.filter(Exists(_violations(project, filters["violation"])))
    if filters["metric"]:
        scores = _scores(project, filters)
        found = found.filter(Exists(scores)).annotate(score=Subquery(scores.values("value")[:1], FloatField()))
    return _unsealed(project, found) if reveals_judgments(filters) else found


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
