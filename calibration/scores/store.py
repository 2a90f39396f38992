"""Storing scores, and reading the current ones."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from operator import add, itemgetter

from django.db import transaction
from django.db.models import BigIntegerField, ExpressionWrapper, F, QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.database import Among, insert_rows
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript
from calibration.scorefile import Score
from calibration.scorers.scoring import CriterionScorer
from calibration.scores.models import MetricVersion, StoredScore

Subject = tuple[int, int, str, int]
# The metric's name and fingerprint, the transcript's primary key, the criterion, the turn, the value and the reason.
ScoreRow = tuple[str, str, int, str, int, float | None, str]
Said = tuple[float | None, str]

_SUBJECT = ("metric_id", "transcript_id", "criterion", "turn")


def store_scores(project: Project, scores: Iterable[Score], transcript_ids: Mapping[str, int]) -> int:
    """As `append_scores`, from what a scorer gives."""

    def row(score: Score) -> ScoreRow:
        value = None if score.value is None else float(score.value)  # It may be NumPy's.
        subject = transcript_ids[score.conversation_id], score.criterion, int(score.turn)
        return score.metric, score.fingerprint, *subject, value, score.reason

    return append_scores(project, list(map(row, scores)))


@transaction.atomic
def append_scores(project: Project, rows: Sequence[ScoreRow]) -> int:
    """Appends scores in order, and returns how many said something new. Pass a few thousand at most.

    A failure never replaces a score.
    """
    # Two workers may hold the same scores, and only one may find them missing.
    lock_project(project.pk)
    named = set(map(itemgetter(2), rows))
    present = set(Transcript.objects.filter(Among("pk", named)).values_list("pk", flat=True))
    if present != named:  # Deleted meanwhile.
        rows = [row for row in rows if row[2] in present]
    metrics = _versions(project, dict.fromkeys(map(itemgetter(0, 1), rows)))
    given = {
        (metrics[name, fingerprint], transcript, criterion, turn): (value, reason)
        for name, fingerprint, transcript, criterion, turn, value, reason in rows
    }
    # The sum hides the metric's index. PostgreSQL takes a new metric for a rare one, and would read all its scores.
    standing = StoredScore.objects.alias(version=ExpressionWrapper(F("metric") + 0, BigIntegerField())).filter(
        Among("transcript", present), current=True, version__in=metrics.values(), criterion__in={k[2] for k in given}
    )
    if found := list(standing.values_list(*_SUBJECT, "value", "reason", "pk")):
        given = _take_over(found, given)
    insert_rows(StoredScore, [*_SUBJECT, "value", "reason"], map(add, given, given.values()))
    return len(given)


def _versions(project: Project, wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], int]:
    """By name and fingerprint. Those that are new are made, in order."""
    versions = MetricVersion.objects.filter(project=project, name__in={name for name, _ in wanted})
    known = {(name, fingerprint): pk for name, fingerprint, pk in versions.values_list("name", "fingerprint", "pk")}
    return {
        key: known.get(key) or versions.get_or_create(project=project, name=key[0], fingerprint=key[1])[0].pk
        for key in wanted
    }


def _take_over(standing: Sequence[tuple], given: Mapping[Subject, Said]) -> dict[Subject, Said]:
    """Returns those that say something new. What they replace is no longer current."""
    latest, pks = {row[:4]: row[4:6] for row in standing}, {row[:4]: row[6] for row in standing}
    gaps = {key for key, (value, _) in latest.items() if value is None}
    whole = {key[:3] for key in latest} - {key[:3] for key in gaps}
    changed = {key: said for key, said in given.items() if _is_news(key, said, latest.get(key), whole)}
    # A conversation that was unscored as a whole, and now has scores turn by turn, is no longer unscored.
    filled = gaps and gaps & {(*key[:3], WHOLE_CONVERSATION) for key in given} - given.keys()
    if replaced := (changed.keys() & latest.keys()) | filled:
        StoredScore.objects.filter(Among("pk", [pks[key] for key in replaced])).update(current=False)
        # A statement of independence was about the scores that it came with.
        overwritten = {key[0] for key in replaced - gaps}
        MetricVersion.objects.filter(pk__in=overwritten, independent=True).update(independent=False)
    return changed


def _is_news(subject: Subject, new: Said, old: Said | None, without_gaps: Container[tuple]) -> bool:
    value, reason = new
    if old is None:
        return value is not None or subject[3] != WHOLE_CONVERSATION or subject[:3] not in without_gaps
    if value is None:
        return old[0] is None and reason not in ("", old[1])
    return value != old[0]


def scores_by(project: Project, metric: CriterionScorer) -> QuerySet[StoredScore]:
    """The current ones of this very version."""
    version = {"metric__name": metric.spec.metric, "metric__fingerprint": metric.fingerprint}
    return StoredScore.objects.filter(current=True, metric__project=project, criterion=metric.criterion.id, **version)


def current_scores(transcripts: Sequence[int]) -> dict[int, list[Score]]:
    """Each transcript's scores, oldest first."""
    rows = StoredScore.objects.filter(Among("transcript", transcripts), current=True).order_by("pk")
    fields = ["transcript__key", "turn", "metric__name", "criterion", "value", "metric__fingerprint"]
    scores = defaultdict(list)
    for pk, reason, *values in rows.values_list("transcript", "reason", *fields):
        scores[pk].append(Score(*values, reason=reason))  # type: ignore[misc]
    return dict(scores)


@transaction.atomic
def declare_independent(versions: Iterable[MetricVersion], by: User | None) -> int:
    """Takes a lead's word that these were made with none of the project's ratings in view. Counts new statements."""
    stated = 0
    for version in versions:
        if MetricVersion.objects.filter(pk=version.pk, independent=False).update(independent=True):
            record(version.project, by, "metric.independent", f"Stated that {version} was made with no rating in view")
            stated += 1
    return stated


@transaction.atomic
def withdraw_statement(version: MetricVersion, by: User | None) -> bool:
    if stood := MetricVersion.objects.filter(pk=version.pk, independent=True).update(independent=False):
        record(version.project, by, "metric.withdraw", f"Withdrew the statement that {version} is independent")
    return bool(stood)
