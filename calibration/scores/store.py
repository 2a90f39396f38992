"""Storing scores, and reading the current ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.db.models import QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript
from calibration.scorefile import Score
from calibration.scorers.scoring import CriterionScorer
from calibration.scores.models import MetricVersion, StoredScore

Subject = tuple[int, int, str, int]


@transaction.atomic
def store_scores(project: Project, scores: Sequence[Score], transcript_ids: Mapping[str, int]) -> int:
    """Appends scores in order, and returns how many said something new. Pass a few thousand at most.

    A failure never replaces a score.
    """
    # Two workers may hold the same scores, and only one may find them missing.
    lock_project(project.pk)
    named = {transcript_ids[score.conversation_id] for score in scores}
    present = set(Transcript.objects.filter(pk__in=named).values_list("pk", flat=True))
    scores = [score for score in scores if transcript_ids[score.conversation_id] in present]  # Not deleted meanwhile.
    metrics = {
        (name, fingerprint): MetricVersion.objects.get_or_create(project=project, name=name, fingerprint=fingerprint)[0]
        for name, fingerprint in dict.fromkeys((score.metric, score.fingerprint) for score in scores)
    }
    rows = [
        StoredScore(
            metric=metrics[score.metric, score.fingerprint],
            transcript_id=transcript_ids[score.conversation_id],
            criterion=score.criterion,
            turn=score.turn,
            value=score.value,
            reason=score.reason,
        )
        for score in scores
    ]
    standing = StoredScore.objects.filter(current=True, metric__in=metrics.values(), transcript__in=present)
    latest = {row.subject: row for row in standing}
    given = {row.subject: row for row in rows}
    whole = {key[:3] for key in latest} - {key[:3] for key, row in latest.items() if row.value is None}
    changed = {key: row for key, row in given.items() if _is_news(row, latest.get(key), key[:3] in whole)}
    replaced = [latest[key].pk for key in [*changed, *_gaps_filled(latest, given)] if key in latest]
    StoredScore.objects.filter(pk__in=replaced).update(current=False)
    # A statement of independence was about the scores that it came with.
    overwritten = {key[0] for key in changed if key in latest and latest[key].value is not None}
    MetricVersion.objects.filter(pk__in=overwritten, independent=True).update(independent=False)
    return len(StoredScore.objects.bulk_create(changed.values()))


def scores_by(project: Project, metric: CriterionScorer) -> QuerySet[StoredScore]:
    """The current ones of this very version."""
    version = {"metric__name": metric.spec.metric, "metric__fingerprint": metric.fingerprint}
    return StoredScore.objects.filter(current=True, metric__project=project, criterion=metric.criterion.id, **version)


def current_scores(transcripts: Sequence[int]) -> dict[int, list[Score]]:
    """Each transcript's scores, oldest first."""
    rows = StoredScore.objects.filter(transcript__in=transcripts, current=True).order_by("pk")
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


def _is_news(new: StoredScore, old: StoredScore | None, has_no_gap: bool) -> bool:
    if old is None:
        return new.value is not None or new.turn != WHOLE_CONVERSATION or not has_no_gap
    if new.value is None:
        return old.value is None and new.reason not in ("", old.reason)
    return new.value != old.value


def _gaps_filled(latest: Mapping[Subject, StoredScore], given: Mapping[Subject, StoredScore]) -> list[Subject]:
    """A conversation that was unscored as a whole, and now has scores turn by turn, is no longer unscored."""
    wholes = {(*subject[:3], WHOLE_CONVERSATION) for subject in given} - given.keys()
    return [subject for subject in wholes if subject in latest and latest[subject].value is None]
