"""Starting an audit: its thresholds are fixed now, before anyone has rated for it."""

import json
from contextlib import suppress
from uuid import uuid4

from django.db import transaction

from annotate.accounts.models import Project, User
from annotate.ratings.draws import check_sizes, population_name
from annotate.ratings.items import lock
from annotate.ratings.models import Band, Draw, Drawn, Place
from annotate.ratings.outcomes import Queued
from annotate.ratings.populations import Population, members_of
from annotate.ratings.reach import reach_of
from annotate.refusals import Conflict, Refusal
from calibration.gate import Threshold
from calibration.reports.access import current_release, require_report
from calibration.reports.drawing import bands_under, drawable, queue_bands, rules_of, stored_rules
from calibration.reports.standing import as_it_stands, audits_of, released_file
from calibration.reports.thresholds import export_of
from calibration.reports.wording.summary import AUDIT_BROKEN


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


def audit_again(project: Project, by: User | None, number: int, size: int) -> Queued:
    """Of the same population as that audit, counting from 1, so that it can answer what that one found."""
    draws = list(audits_of(project))
    if not 1 <= number <= len(draws):
        raise Refusal(f"There is no audit {number}.")
    earlier = draws[number - 1]
    population_id = earlier.details.setdefault("population_id", uuid4().hex)  # 0.1.0 recorded none.
    earlier.save(update_fields=["details"])
    name, metadata = f"{earlier.population[:180]} (audit {len(draws) + 1})", earlier.details.get("metadata", {})
    if metadata:
        members = set(members_of(project, Population(name, metadata)))
    elif week := earlier.details.get("week"):
        members = set(drawable(project.transcripts.filter(time__date__gte=week, scenario="")))
    elif earlier.bands:
        members = set(drawable(project.transcripts.filter(pk__lte=earlier.horizon)))
    else:
        members = set(earlier.places.values_list("transcript", flat=True))
    details = {"population_id": population_id, "metadata": metadata, "unflagged_only": False}
    return _queue(project, by, name, size, members, details)


def _queue(project: Project, by: User | None, name: str, size: int, members: set[int], details: dict) -> Queued:
    check_sizes(size)
    rules, name = rules_of(_to_audit(project)), population_name(name)
    bands = bands_under(project, rules, project.transcripts.all(), members)
    if not (members := {pk for pk, band in bands.items() if band == Band.UNFLAGGED or not details["unflagged_only"]}):
        raise Refusal("No conversation matches. Check the metadata key and value, and that they have been scored.")
    with transaction.atomic():
        lock(project)  # So that of two leads who start the same audit, the second sees the first's.
        fresh = _fresh(project, members, name, details["population_id"], stored_rules(rules))
        audit = Draw(project=project, purpose=Draw.Purpose.AUDIT, population=name, details=details)
        return queue_bands(project, by, {pk: band for pk, band in bands.items() if pk in fresh}, rules, size, audit)


def _fresh(project: Project, members: set[int], name: str, population_id: str, rules: dict) -> set[int]:
    """Less those that a threshold was fitted on, or may have been tuned to since an earlier audit."""
    same = [each for each in audits_of(project) if each.details.get("population_id") == population_id]
    alike = [each for each in [*same, *audits_of(project).filter(population=name)] if "week" not in each.details]
    if waiting := next((each for each in alike if each.details.get("rules") == rules and _is_under_way(each)), None):
        raise Conflict(f"The audit “{waiting.population}” is still being rated. Let it finish first.")
    reached = Place.objects.filter(draw__project=project, number__isnull=False).values_list("transcript", flat=True)
    earlier = [each for each in same if each.details.get("rules") != rules]
    if not (fresh := members.difference(reached.filter(draw__in=earlier))):
        raise Refusal("Earlier audits drew all of these, and the thresholds have changed since. Import more of them.")
    if not (fresh := fresh.difference(reached.filter(draw__drawn=Drawn.RANDOM, draw__purpose=Draw.Purpose.STUDY))):
        raise Refusal("An audit needs fresh conversations, and the study has drawn all of these. Import more.")
    return fresh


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
