"""The search index: filling it, and finding transcripts by it. `words.py` says what terms and needles are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import prod

from django.db import connection
from django.db.models import BooleanField, Exists, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, StrIndex
from django.db.models.lookups import GreaterThan
from pydantic_core import from_json

from annotate.accounts.models import Project, lock_project
from annotate.kit.batches import light_batches
from annotate.kit.database import Pacer, insert_rows
from annotate.kit.paging import older_than
from annotate.transcripts.models import Transcript, TranscriptWords
from annotate.transcripts.words import project_term, terms_of

SAMPLE = 100  # The newest transcripts, which show how common each term is.
COMMON = 0.04
NEWEST = 2500  # A common word fills a page from these.


def index_transcripts(rows: Iterable[tuple[int, str]]) -> None:
    """Takes each one's primary key and its `terms_in`. FTS5 is fastest as keys rise."""
    insert_rows(TranscriptWords, ["transcript_id", "words"], rows)


def terms_in(project: int, key: str, messages: str, metadata: str) -> str:
    """From a transcript's id, and its messages and metadata as JSON."""
    try:
        return terms_of(project, key, [each["content"] for each in from_json(messages)], from_json(metadata))
    except (ValueError, TypeError, LookupError, AttributeError):
        return terms_of(project, key, [messages], {})  # An edited archive can hold anything. It must stop no upgrade.


def partly_indexed() -> QuerySet[Project]:
    """Whatever is stored is indexed with it, and `index_the_rest` goes backwards. So the oldest transcript tells."""
    oldest = Transcript.objects.filter(project=OuterRef("pk")).order_by("pk").values("pk")[:1]
    projects = Project.objects.filter(draft=False).annotate(oldest=Subquery(oldest)).filter(oldest__isnull=False)
    return projects.exclude(Exists(TranscriptWords.objects.filter(pk=OuterRef("oldest"))))


def index_the_rest(project: Project) -> None:
    """For what came from an archive or an earlier release. If this is cut short, the next call goes on."""
    pacer, last, transcripts = Pacer(), None, Transcript.objects.filter(project=project)
    while pks := list(older_than(last, transcripts).values_list("pk", flat=True)[:500]):
        last = pks[-1]
        with pacer.transaction():
            lock_project(project.pk)
            missing = Transcript.objects.filter(pk__in=pks, words=None, text__isnull=False).order_by("pk")
            rows = missing.values_list("pk", "key", "text__messages", Cast("metadata", TextField())).iterator(50)
            for batch in light_batches(rows, len(pks), lambda row: len(row[2]), 8_000_000):
                index_transcripts([(pk, terms_in(project.pk, *row)) for pk, *row in batch])


def newest_holding(
    project: Project, transcripts: QuerySet[Transcript], needles: Sequence[str], after: int | None, count: int
) -> list[int]:
    """The keys of the newest `count` of these that are older than `after`, and hold every needle.

    The index lists all that have a term before it gives the newest. So it is asked only for the rarer terms, and the
    rest are checked in what it finds. Where all are common, the newest transcripts are tried first.
    """
    every = older_than(after, Transcript.objects.filter(project=project)).values_list("pk", flat=True)
    terms = {term for needle in needles for term in needle.split(" ")}
    shares = _shares(every[:SAMPLE], terms.union(needles))
    holding = _holding(transcripts, needles).values_list("pk", flat=True)
    found: list[int] = []
    if prod(shares[needle] for needle in needles) >= COMMON:
        after, before = next(iter(every[NEWEST - 1 : NEWEST]), 0), after
        found = list(older_than(before, holding).filter(pk__gte=after)[:count])
        if len(found) == count or not after:
            return found
    most = 3 * min(shares[term] for term in terms) + COMMON
    indexed = _indexed(project, sorted(term for term in terms if shares[term] <= most))
    return found + list(older_than(after, holding).filter(indexed)[: count - len(found)])


def _shares(pks: Iterable[int], needles: set[str]) -> dict[str, float]:
    sample, seen = list(pks), Counter[str]()
    for words in TranscriptWords.objects.filter(pk__in=sample).values_list("words", flat=True).iterator(25):
        seen.update(needle for needle in needles if f" {needle}" in words)
    return {needle: seen[needle] / max(1, len(sample)) for needle in needles}


def _holding(transcripts: QuerySet[Transcript], needles: Sequence[str]) -> QuerySet[Transcript]:
    """A subquery for each row, since PostgreSQL might make a join read every transcript's words."""
    held = (GreaterThan(StrIndex("words", Value(f" {needle}")), 0) for needle in needles)
    own = TranscriptWords.objects.filter(*held, pk=OuterRef("pk")).values("pk")
    return transcripts.alias(holder=Subquery(own)).filter(holder__isnull=False)


def _indexed(project: Project, terms: Sequence[str]) -> RawSQL:
    """Those with a term that starts with each of these. `migrations/_search_index.py` has the index's SQL."""
    scope = project_term(project.pk)
    if connection.vendor == "sqlite":
        among = "IN (SELECT rowid FROM transcripts_search(%s))"
        query = " ".join([f'"{scope}"', *(f'"{term}"*' for term in terms)])
    else:
        rows = "SELECT transcript_id FROM transcripts_transcriptwords WHERE transcripts_terms(words) @@ %s::tsquery"
        among = f"= ANY(ARRAY({rows}))"
        query = " & ".join([f"'{scope}'", *(f"'{term}':*" for term in terms)]) + " | '*'"
    return RawSQL(f"transcripts_transcript.id {among}", [query], BooleanField())
