"""Starting an audit: its thresholds are fixed now, before anyone has rated for it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from uuid import uuid4

from django.db import transaction
from django.db.models import Q

from annotate.accounts.models import Project, User
from annotate.ratings.draws import Population, members_of, queue_audit
from annotate.ratings.items import lock
from annotate.ratings.models import Draw, Place
from annotate.ratings.outcomes import Queued
from annotate.ratings.reach import reach_of
from annotate.refusals import Conflict, Refusal
from calibration.gate import Outcome, Threshold
from calibration.reports.access import current_release, require_report
from calibration.reports.standing import as_it_stands, audits_of, released_file
from calibration.reports.thresholds import export_of
from calibration.reports.wording.summary import AUDIT_BROKEN
from calibration.scorefile import Score
from calibration.scores.models import StoredScore


@transaction.atomic
def start_audit(
    project: Project,
    by: User | None,
    name: str,
    size: int,
    key: str = "",
    value: str = "",
    unflagged_only: bool = False,
) -> Queued:
    """Of the conversations with that value of a metadata key, or with no key, of all that there are now."""
    metadata = {key: [value.casefold()]} if key else {}
    population = {"population_id": json.dumps(metadata) if key else uuid4().hex, "metadata": metadata}
    members = set(members_of(project, Population(name, metadata)))
    return _queue(project, by, name, size, members, population | {"unflagged_only": unflagged_only})


@transaction.atomic
def audit_again(project: Project, by: User | None, number: int, size: int) -> Queued:
    """Of the same population as that audit, counting from 1, so that it can answer what that one found."""
    draws = list(audits_of(project))
    if not 1 <= number <= len(draws):
        raise Refusal(f"There is no audit {number}.")
    earlier = draws[number - 1]
    population_id = earlier.details.setdefault("population_id", uuid4().hex)  # 0.1.0 recorded none.
    earlier.save(update_fields=["details"])
    name, metadata = f"{earlier.population[:180]} (audit {len(draws) + 1})", earlier.details.get("metadata", {})
    members = (
        members_of(project, Population(name, metadata))
        if metadata
        else earlier.places.values_list("transcript", flat=True)
    )
    details = {"population_id": population_id, "metadata": metadata, "unflagged_only": False}
    return _queue(project, by, name, size, set(members), details)


def _queue(project: Project, by: User | None, name: str, size: int, members: set[int], details: dict) -> Queued:
    thresholds = _to_audit(project)
    if details["unflagged_only"]:
        members = members.intersection(_cleared(project, thresholds))
    if not members:
        raise Refusal("No conversation matches. Check the metadata key and value, and that they have been scored.")
    rules = {
        each.criterion: {"metric": each.metric, "fingerprint": each.fingerprint or ""}
        | {"flag_when": each.flag_when, "threshold": each.threshold}
        for each in thresholds
        if not each.combination
    }
    lock(project)  # So that of two leads who start the same audit, the second sees the first's.
    same = [each for each in audits_of(project) if each.details.get("population_id") == details["population_id"]]
    alike = [*same, *audits_of(project).filter(population=name)]
    if waiting := next((each for each in alike if each.details.get("rules") == rules and _is_under_way(each)), None):
        raise Conflict(f"The audit “{waiting.population}” is still being rated. Let it finish first.")
    # Thresholds that have changed since an audit of this population may be tuned to what it rated.
    earlier = [each for each in same if each.details.get("rules") != rules]
    seen = Place.objects.filter(draw__in=earlier, number__isnull=False)
    if not (fresh := members.difference(seen.values_list("transcript", flat=True))):
        raise Refusal("Earlier audits drew all of these, and the thresholds have changed since. Import more of them.")
    return queue_audit(project, by, name, fresh, size, details | {"rules": rules})


def _is_under_way(audit: Draw) -> bool:
    return not (audit.paused or audit.imported) and reach_of(audit).waiting > 0


def _to_audit(project: Project) -> list[Threshold]:
    """The release in force. The latest report's best stands in where there is none, or an audit has broken it."""

    def latest() -> list[Threshold]:
        return export_of(as_it_stands(require_report(project)), allow_provisional=True).thresholds.thresholds

    if (release := current_release(project)) is None:
        return latest()
    released, successors = released_file(release).thresholds.thresholds, {}
    with suppress(Refusal):  # The latest report has no threshold.
        successors = {each.criterion: each for each in latest()}
    return [successors.get(each.criterion, each) if AUDIT_BROKEN in each.reasons else each for each in released]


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
