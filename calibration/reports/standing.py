"""A report never changes, but what has come since can take back what it says. Pages and exports read it from here."""

from collections.abc import Callable, Iterable
from copy import copy
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotate.accounts.models import Project
from annotate.ratings.models import Draw, Drawn, Item, Place, Rating
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.models import Transcript
from calibration.reports.access import reports_of, require_report, served
from calibration.reports.models import Release, Report
from calibration.reports.thresholds import ExportedThresholds, file_of
from calibration.reports.wording.audits import breaking, survives
from calibration.reports.wording.findings import needless_share
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.summary import best_metric, standing_of, tally
from calibration.scores.models import MetricVersion, naming_versions


def as_it_stands(report: Report) -> dict[str, Any]:
    """The document, in which each criterion has `since`: the newest audits, and what no report has counted yet."""
    newest = reports_of(report.project).filter(number__gt=report.number).first() or report
    arrived = Transcript.objects.filter(project=report.project, created__gt=_read_at(report)).count()
    criteria = _News(newest).applied_to(report, arrived=arrived)
    answers: list[Any] = naming_versions.send(Report, project=report.project)
    names = {version: name for _, answer in answers for version, name in answer.items()}
    for criterion in criteria:
        for part, key in ((criterion, "metrics"), (criterion["since"], "audits")):
            part[key] = [each | {"label": names.get((criterion["id"], *_version(each)))} for each in part[key]]
    return report.document | {"criteria": criteria}


def for_programs(report: Report) -> dict[str, Any]:
    """Its figures as they were stored, and under `standing` what its pages now say of each criterion."""
    return served(report) | {"standing": {each["id"]: standing_of(each) for each in as_it_stands(report)["criteria"]}}


def with_current_summaries(reports: Iterable[Report]) -> list[Report]:
    """Of one project, for a list. Each gets the summary that its own page would give."""
    listed = list(reports)
    if listed:
        news = _News(newest := require_report(listed[0].project))
        for report in listed:
            # A copy reads the document, so that the list does not hold them all.
            report.summary = tally(news.applied_to(newest if report == newest else copy(report)))
    return listed


def audits_of(project: Project) -> QuerySet[Draw]:
    """In the order that every report lists them."""
    return Draw.objects.filter(project=project, purpose=Draw.Purpose.AUDIT).order_by("pk")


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


class _News:
    """What every report answers to: the newest one's audits, and the statements of leads that still stand."""

    def __init__(self, newest: Report) -> None:
        self.uncounted = _uncounted_audits(newest)
        self.audits = _newest_audits(newest)
        stated = MetricVersion.objects.filter(project=newest.project, independent=True)
        self.independent = stated.values_list("name", "fingerprint")
        self.imports = Draw.objects.filter(project=newest.project, imported=True).order_by("pk")
        self.draws = list(audits_of(newest.project))

    def applied_to(self, report: Report, **since: int) -> list[dict[str, Any]]:
        # An archive keeps the draws' order, and not their keys.
        imports = zip(report.marks["draws"][0], self.imports, strict=False)
        undrawn = {name for (_, drawn, name, _), now in imports if drawn == Drawn.RANDOM != now.drawn}
        stated = (_as_drawn(self._as_stated(each), undrawn) for each in report.document["criteria"])
        return [
            _audited(each | {"since": {**since, "uncounted_audits": self.uncounted, "audits": self._of(each)}})
            for each in stated
        ]

    def _as_stated(self, criterion: dict[str, Any]) -> dict[str, Any]:
        """A certificate that rested on a statement of independence falls with it, before any new report."""
        relied_on = {_version(each) for each in criterion["metrics"] if each.get("independent")}
        if not relied_on or not (withdrawn := relied_on.difference(self.independent)):
            return criterion

        def rests_on_it(fitted: Part) -> bool:
            return not withdrawn.isdisjoint(map(_version, fitted.get("weights", [fitted])))

        fallen = _fallen(criterion, "seen_ratings", rests_on_it, independent=False, fresh_violations=0)
        return fallen | {"withdrawn": sorted(withdrawn)}

    def _of(self, criterion: Part) -> list[Part]:
        audits = self.audits.get(criterion["id"]) or criterion["audits"]
        found: list[Part] = []
        for reported, draw in zip_longest(audits, self.draws):
            read = draw and draw.findings.get("criteria", {}).get(criterion["id"])
            if audit := _later(reported, read) if reported and read else reported or read:
                found.append({**audit, "population_id": draw and draw.details.get("population_id")})
        return found


def _later(reported: Part, read: Part) -> Part:
    """A weekly review is also read between reports, but only a report knows every metric that there is to test."""
    differs = read["rated"] != reported["rated"] or read["holds"] == "broken" != reported["holds"]
    if differs and read["rated"]["of"] >= reported["rated"]["of"]:
        return {**read, "coverage": reported.get("coverage", {})}
    return reported


def _as_drawn(criterion: dict[str, Any], undrawn: set[str]) -> dict[str, Any]:
    """Nor does one outlast the statement that imported ratings of its population were drawn at random."""
    sample, rate = criterion["sample"], criterion["violation_rate"]
    if rate["population"] in undrawn:
        criterion = criterion | {"violation_rate": rate | {"upper_bound": None, "under_tolerance": None}}
    if (found := criterion.get("rate")) and not found["by_score"] and found["population"] in undrawn:
        criterion = criterion | {"rate": None}
    if not sample["random"] or sample["population"] not in undrawn:
        return criterion
    fallen = _fallen(criterion, "not_random", lambda _: True, unflagged_bound=None)
    return fallen | {"sample": sample | {"random": False}, "undrawn": True}


def _fallen(criterion: dict[str, Any], reason: str, falls: Callable[[Part], bool], **figures: Any) -> dict[str, Any]:
    def now(fitted: dict[str, Any]) -> dict[str, Any]:
        if fitted["status"] == "unusable" or not falls(fitted):
            return fitted
        reasons = [*fitted["reasons"], reason]
        return fitted | figures | {"status": "provisional", "reasons": reasons, "recall_bound": None}

    metrics, best = list(map(now, criterion["metrics"])), criterion["best"]
    return criterion | {
        "metrics": metrics,
        "best": best and best | {"status": metrics[best["index"]]["status"]},
        "combination": criterion["combination"] and now(criterion["combination"]),
    }


def _version(metric: Part) -> tuple[str, str]:
    return metric["metric"], metric["fingerprint"] or ""


def _newest_audits(newest: Report) -> dict[str, list[Part]]:
    """By criterion. Each report reads an audit with its own day's scores, but overwriting those undoes no break."""
    audits = {each["id"]: list(each["audits"]) for each in newest.document["criteria"]}
    now = _rewrites(newest)
    if not any(audits.values()) or not any(now.values()):
        return audits
    for report in reports_of(newest.project).reverse().iterator(chunk_size=1):
        then = _rewrites(report)
        for criterion in report.document["criteria"]:
            for index, audit in enumerate(criterion["audits"]):
                tested = (criterion["id"], audit["metric"], audit["fingerprint"])
                if audit["holds"] == "broken" and then.get(tested, 0) < now.get(tested, 0):
                    latest = audits[criterion["id"]]
                    latest[index] = audit | {"limits": latest[index].get("limits", [])}
                if audit.get("breaks_combination"):
                    parts = criterion["combination"]["weights"]
                    read = [(criterion["id"], each["metric"], each["fingerprint"]) for each in parts]
                    if any(then[each] < now.get(each, 0) for each in read):
                        audits[criterion["id"]][index] = audits[criterion["id"]][index] | {"breaks_combination": True}
    return audits


def _rewrites(report: Report) -> dict[tuple[str, str, str | None], int]:
    return {
        (criterion["id"], metric["metric"], metric["fingerprint"]): metric.get("rewrites", 0)
        for criterion in report.document["criteria"]
        for metric in criterion["metrics"]
    }


def _audited(criterion: dict[str, Any]) -> dict[str, Any]:
    def audited(fitted: dict[str, Any]) -> dict[str, Any]:
        is_broken = fitted["status"] != "unusable" and breaking(criterion, fitted)
        return fitted | {"status": "broken", "recall_bound": None} if is_broken else fitted

    metrics = [audited(_at_the_gates_cost(metric)) for metric in criterion["metrics"]]
    return criterion | {
        "metrics": metrics,
        "best": _successor(criterion, metrics) or criterion["best"],
        "combination": criterion["combination"] and audited(criterion["combination"]),
    }


def _successor(criterion: Part, metrics: list[dict[str, Any]]) -> Part | None:
    """For a best metric that audits have broken: the certified one that survives them with the fewest false alarms."""
    if (best := best_metric(criterion)) is None or not (broken := breaking(criterion, best)):
        return None
    fit = [each for each in metrics if each["status"] == "certified" and all(survives(audit, each) for audit in broken)]
    if (chosen := min(fit, key=needless_share, default=None)) is None:
        return None
    return {"index": metrics.index(chosen)} | {key: chosen[key] for key in ("metric", "fingerprint", "status")}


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
    audits = audits_of(report.project).exclude(details__has_key="week")  # A weekly review is read as it goes.
    audited = Place.objects.filter(Q(number__isnull=False) | Q(band__isnull=False), draw__in=audits)
    finished = audited.filter(Exists(newer), transcript__item__state__in=[Item.State.FINISHED, Item.State.SHORT])
    return dict(finished.values_list("draw__population").annotate(Count("pk")).order_by("draw__population"))


def _read_at(report: Report) -> datetime:
    return datetime.fromtimestamp(report.marks["at"], UTC)
