"""A report never changes, but what has come since can take back what it says. Pages and exports read it from here."""

from datetime import UTC, datetime
from typing import Any

from django.db.models import Count, Exists, OuterRef

from annotate.ratings.models import Draw, Item, Place, Rating
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.models import Transcript
from calibration.reports.access import reports_of
from calibration.reports.models import Release, Report
from calibration.reports.thresholds import ExportedThresholds, file_of
from calibration.reports.wording.audits import breaking


def as_it_stands(report: Report) -> dict[str, Any]:
    """The document, in which each criterion has `since`: the newest audits, and what no report has counted yet."""
    newest = reports_of(report.project).filter(number__gt=report.number).first() or report
    audits = {criterion["id"]: criterion["audits"] for criterion in newest.document["criteria"]}
    since = {
        "arrived": Transcript.objects.filter(project=report.project, created__gt=_read_at(report)).count(),
        "uncounted_audits": _uncounted_audits(newest),
    }
    criteria = [
        _with_fits_as_they_stand(each | {"since": since | {"audits": audits.get(each["id"], each["audits"])}})
        for each in report.document["criteria"]
    ]
    return report.document | {"criteria": criteria}


def for_export(report: Report) -> dict[str, Any]:
    """With what the rubric asks today, since a criterion that is newer than the report goes unchecked too."""
    version = current_rubric(report.project)
    asked = {each.id: each.critical for each in version.rubric.criteria} if version else {}
    return as_it_stands(report) | {"asked_now": asked}


def released_file(release: Release) -> ExportedThresholds:
    """Its thresholds as they were released, with what they do not check and what audits have shown since."""
    stored = release.thresholds
    now = file_of(for_export(release.report), stored.thresholds)
    return ExportedThresholds(
        now.thresholds.model_copy(update={"release": stored.release, "created": stored.created}), now.warnings
    )


def _with_fits_as_they_stand(criterion: dict[str, Any]) -> dict[str, Any]:
    def audited(fitted: dict[str, Any]) -> dict[str, Any]:
        is_broken = fitted["status"] != "unusable" and breaking(criterion, fitted)
        return fitted | {"status": "broken", "recall_bound": None} if is_broken else fitted

    return criterion | {
        "metrics": [audited(_at_the_gates_cost(metric)) for metric in criterion["metrics"]],
        "combination": criterion["combination"] and audited(criterion["combination"]),
    }


def _at_the_gates_cost(metric: dict[str, Any]) -> dict[str, Any]:
    """A report of 0.1.0 left unscored conversations out of its false alarms, although the gate flags them."""
    unscored, stored = metric["unscored_clean"], metric["false_alarm_rate"]
    if not unscored or not metric["per_thousand"] or stored["of"] != metric["clean"]:
        return metric
    from calibration.analysis.alternatives import per_thousand
    from calibration.analysis.document import share  # These load scipy.

    rate = share(stored["count"] + unscored, stored["of"] + unscored, metric["design_effect"])
    figures = per_thousand(metric["recall"], rate, metric["per_thousand"]["violation_rate"])
    return metric | {"false_alarm_rate": rate, "per_thousand": figures}


def _uncounted_audits(report: Report) -> dict[str, int]:
    """By name, how many of each audit's finished conversations have ratings that are newer than the report."""
    newer = Rating.objects.filter(transcript=OuterRef("transcript"), created__gt=_read_at(report))
    audited = Place.objects.filter(draw__project=report.project, draw__purpose=Draw.Purpose.AUDIT, number__isnull=False)
    finished = audited.filter(Exists(newer), transcript__item__state__in=[Item.State.FINISHED, Item.State.SHORT])
    return dict(finished.values_list("draw__population").annotate(Count("pk")).order_by("draw__population"))


def _read_at(report: Report) -> datetime:
    return datetime.fromtimestamp(report.marks["at"], UTC)
