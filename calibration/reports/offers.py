"""The thresholds that a report offers for release, and which of them stands unless an admin chooses another."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from annotate.kit.words import percent
from calibration.gate import Threshold
from calibration.reports.models import Release, Report
from calibration.reports.standing import as_it_stands, released_file
from calibration.reports.thresholds import COUNTS, threshold_of
from calibration.reports.wording.findings import metric_name, needless_share, reasons_of, violation_alpha
from calibration.reports.wording.numbers import Part, rule
from calibration.reports.wording.summary import AUDIT_BROKEN, COMBINED, best_metric

if TYPE_CHECKING:
    from calibration.analysis.evidence import Evidence

HAND_PICKED, KEEP = "hand-picked", "keep"
SAME_EVIDENCE = (*COUNTS, "population", "recall_target", "confidence")


@dataclass(frozen=True)
class ThresholdOption:
    label: str
    threshold: Threshold


@dataclass(frozen=True)
class InForce:
    threshold: Threshold
    is_fitted: bool  # By the report that it was released from.
    is_chosen: bool  # It is not simply that report's best metric.


@dataclass(frozen=True)
class Offer:
    """For one criterion. Options are named by their keys, and "" leaves the criterion out."""

    criterion: str
    options: dict[str, ThresholdOption]
    best: str
    in_force: InForce | None
    kept: str  # The option that flags just what the one in force does,
    obstacle: str  # or why there is none.

    def usual(self, allow_provisional: bool = False) -> str:
        """An admin's choice outlasts the report that it was made on, and no criterion drops out by itself."""
        if HAND_PICKED in self.options:
            return HAND_PICKED
        best = self.best if allow_provisional or self.is_certified(self.best) else ""
        if (held := self.in_force) is None or (best and not held.is_chosen):
            return best
        if not held.is_fitted:
            return self.kept
        same = (key for key, each in self.options.items() if _reads(each.threshold) == _reads(held.threshold))
        refitted = next(same, "")
        return self.kept if self.is_certified(self.kept) and not self.is_certified(refitted) else refitted or self.kept

    def is_certified(self, key: str) -> bool:
        return key in self.options and self.options[key].threshold.status == "certified"


def offers_of(report: Report, document: Part, release: Release | None, picked: Mapping[str, Part] = {}) -> list[Offer]:
    """One for each criterion of `document`, the report as it stands. `picked` is by criterion, from the explorer."""
    held = _in_force(release) if release else {}
    moved = tuple(
        held[each["id"]].threshold.model_dump_json()
        for each in document["criteria"]
        if each["id"] in held and not _key_of(each, held[each["id"]].threshold)
    )
    measured = _measured(report, report.evidence_sha256, moved) if moved else {}
    return [
        _offer(each, held.get(each["id"]), measured.get(each["id"]), picked.get(each["id"]))
        for each in document["criteria"]
    ]


def moved_by_hand(evidence: "Evidence", criterion: Part, metric: Part, threshold: float) -> Part:
    from calibration.analysis.alternatives import hand_picked  # It loads scipy.

    version = metric["metric"], metric["fingerprint"]
    return {**metric, **hand_picked(evidence, criterion["id"], *version, threshold, violation_alpha(criterion))}


def _offer(criterion: Part, held: InForce | None, measured: Part | None, picked: Part | None) -> Offer:
    """An unusable threshold is never offered."""
    fitted, best = _fitted(criterion), best_metric(criterion)
    kept = (_key_of(criterion, held.threshold) or KEEP) if held else ""
    if held and measured:
        fitted[KEEP] = _with_its_certificate(criterion, measured, held.threshold)
    if picked:
        fitted[HAND_PICKED] = picked
    options = {
        key: ThresholdOption(_label(criterion, each, key, key == kept), threshold_of(criterion, each))
        for key, each in fitted.items()
        if each["status"] != "unusable"
    }
    obstacle = ""
    if held and kept not in options:
        obstacle = reasons_of(criterion, fitted[kept]) if kept in fitted else "this report has no such scores"
    best_key = next((key for key in options if fitted[key] is best), "")
    return Offer(criterion["id"], options, best_key, held, "" if obstacle else kept, obstacle)


def _label(criterion: Part, fitted: Part, key: str, is_in_force: bool) -> str:
    threshold = threshold_of(criterion, fitted)
    status = threshold.status
    if AUDIT_BROKEN in threshold.reasons:
        status = "broken by an audit"
    elif key in (HAND_PICKED, KEEP) and status != "certified":
        status = f"{'hand-picked, ' * (key == HAND_PICKED)}no guarantee"
    alarms = percent(needless_share(fitted))
    return f"{'Keep ' * is_in_force}{metric_name(criterion, fitted)} at {rule(fitted)}: {status}, {alarms} false alarms"


def _fitted(criterion: Part) -> dict[str, Part]:
    named = {str(index): metric for index, metric in enumerate(criterion["metrics"])}
    named[COMBINED] = criterion["combination"]
    return {key: each for key, each in named.items() if each and each["threshold"] is not None}


def _key_of(criterion: Part, threshold: Threshold) -> str:
    """Of the report's own threshold that flags just what this one does."""
    fitted = _fitted(criterion).items()
    return next((key for key, each in fitted if _flags(threshold_of(criterion, each)) == _flags(threshold)), "")


def _reads(threshold: Threshold) -> set[tuple[str, str]]:
    return {(part.metric, part.fingerprint or "") for part in threshold.parts}


def _flags(threshold: Threshold) -> tuple[Any, ...]:
    return _reads(threshold), threshold.combination, threshold.flag_when, threshold.threshold


def _in_force(release: Release) -> dict[str, InForce]:
    criteria, found = {each["id"]: each for each in as_it_stands(release.report)["criteria"]}, {}
    stored = {each["id"]: each["best"] for each in release.report.document["criteria"]}
    for each in released_file(release).thresholds.thresholds:
        key = _key_of(criteria[each.criterion], each)
        # Audits may have put another metric in the best one's place, before the release or since.
        bests = [str(best["index"]) for best in (stored[each.criterion], criteria[each.criterion]["best"]) if best]
        found[each.criterion] = InForce(each, is_fitted=bool(key), is_chosen=key not in bests)
    return found


@lru_cache(maxsize=8)
def _measured(report: Report, sha256: str, thresholds: tuple[str, ...]) -> dict[str, Part | None]:
    """What each does to this report's ratings, so that a file holds no figure from other evidence than it names."""
    from calibration.reports.calibrating import evidence_of  # It loads scipy.

    evidence, criteria = evidence_of(report), {each["id"]: each for each in report.document["criteria"]}
    entries = map(Threshold.model_validate_json, thresholds)
    return {each.criterion: _measure(evidence, criteria[each.criterion], each) for each in entries}


def _measure(evidence: "Evidence", criterion: Part, threshold: Threshold) -> Part | None:
    from calibration.analysis.combination import with_fixed_weights

    metrics = {(each["metric"], each["fingerprint"] or ""): each for each in criterion["metrics"]}
    if not _reads(threshold) <= metrics.keys():
        return None
    if combination := threshold.combination:
        weights = [part.model_dump() for part in combination.parts]
        rule = weights, combination.intercept, threshold.threshold
        found = with_fixed_weights(evidence, criterion["id"], *rule, violation_alpha(criterion))
        return {**found, "weights": weights, "intercept": combination.intercept}
    metric = metrics[_reads(threshold).pop()]
    moved = moved_by_hand(evidence, criterion, metric, threshold.threshold)
    if metric["flag_when"] != threshold.flag_when:
        return {**moved, "status": "unusable", "reasons": ["reversed"]}
    return moved


def _with_its_certificate(criterion: Part, measured: Part, held: Threshold) -> Part:
    """A certificate carries over only to the very evidence that earned it, and while nothing speaks against it."""
    if held.status != "certified" or measured["reasons"] != ["no_guarantee"]:
        return measured
    now = threshold_of(criterion, measured)
    if any(getattr(now, name) != getattr(held, name) for name in SAME_EVIDENCE):
        return measured
    return {**measured, "status": "certified", "reasons": [], "recall_bound": held.recall_bound}
