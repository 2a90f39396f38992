"""Starting an audit: its thresholds are fixed now, before anyone has rated for it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from django.db.models import Q

from annotate.accounts.models import Project, User
from annotate.ratings.draws import queue_audit
from annotate.ratings.models import Draw
from annotate.refusals import Refusal
from calibration.gate import Outcome, Threshold
from calibration.reports.access import current_release, require_report
from calibration.reports.thresholds import export_of
from calibration.scorefile import Score
from calibration.scores.models import StoredScore


def start_audit(
    project: Project, by: User | None, name: str, transcript_ids: Sequence[int], size: int, unflagged_only: bool = False
) -> Draw:
    thresholds = _to_audit(project)
    if unflagged_only:
        transcript_ids = sorted(set(transcript_ids).intersection(_cleared(project, thresholds)))
    if not transcript_ids:
        raise Refusal("No conversation matches. Check the metadata key and value, and that they have been scored.")
    rules = {
        each.criterion: {"metric": each.metric, "fingerprint": each.fingerprint or ""}
        | {"flag_when": each.flag_when, "threshold": each.threshold}
        for each in thresholds
        if not each.combination
    }
    return queue_audit(project, by, name, transcript_ids, size, {"rules": rules, "unflagged_only": unflagged_only})


def _to_audit(project: Project) -> list[Threshold]:
    if release := current_release(project):
        return release.thresholds.thresholds
    return export_of(require_report(project).document, allow_provisional=True).thresholds.thresholds


def _cleared(project: Project, thresholds: Sequence[Threshold]) -> Iterator[int]:
    """The transcripts that the gate would pass on every criterion."""
    read = Q()
    for part in (part for threshold in thresholds for part in threshold.parts):
        read |= Q(metric__name=part.metric, metric__fingerprint=part.fingerprint or "")
    stored = StoredScore.objects.filter(read, metric__project=project, current=True).order_by("transcript")
    rows = stored.values_list("transcript", "turn", "metric__name", "criterion", "value", "metric__fingerprint")
    for transcript, its_rows in groupby(rows.iterator(), key=lambda row: row[0]):
        scores = [Score("", *row[1:]) for row in its_rows]
        if all(each.read(_own_versions(each, scores)).outcome == Outcome.CLEAR for each in thresholds):
            yield transcript


def _own_versions(threshold: Threshold, scores: list[Score]) -> list[Score]:
    versions = {(part.metric, part.fingerprint or "") for part in threshold.parts}
    return [score for score in scores if (score.metric, score.fingerprint) in versions]
