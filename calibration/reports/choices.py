"""The thresholds that a report offers for each criterion, and how a set of them differs from another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from calibration.gate import Threshold, Unchecked
from calibration.reports.thresholds import AUDIT_BROKEN, threshold_of
from calibration.reports.wording.findings import broken_audits, metric_name, needless_share
from calibration.reports.wording.numbers import Part, at_least, cut, exact, percent, rule, setting

HAND_PICKED = "hand-picked"


@dataclass(frozen=True)
class Option:
    key: str
    label: str
    threshold: Threshold


@dataclass(frozen=True)
class Difference:
    criterion: str
    kind: str  # added, removed or changed
    details: list[str]


def options_for(criterion: Part, hand_picked: Part | None = None) -> list[Option]:
    """An unusable threshold is never offered."""
    fitted = {str(index): metric for index, metric in enumerate(criterion["metrics"])}
    fitted |= {"combination": criterion["combination"], HAND_PICKED: hand_picked}
    return [
        Option(key, _label(criterion, each, key == HAND_PICKED), threshold_of(criterion, each))
        for key, each in fitted.items()
        if each and each["status"] != "unusable"
    ]


def usual_choice(criterion: Part) -> str:
    best = criterion["best"]
    return str(best["index"]) if best and best["status"] == "certified" and not broken_audits(criterion) else ""


def differences(before: Sequence[Threshold], after: Sequence[Threshold]) -> list[Difference]:
    old, new = ({each.criterion: _facts(each) for each in side} for side in (before, after))
    found = []
    for criterion in new | old:
        if criterion not in old:
            found.append(Difference(criterion, "added", [", ".join(list(new[criterion].values())[:3])]))
        elif criterion not in new:
            found.append(Difference(criterion, "removed", ["The gate no longer checks it"]))
        elif details := list(_changed(old[criterion], new[criterion])):
            found.append(Difference(criterion, "changed", details))
    return found


def unchecked_differences(before: Sequence[Unchecked], after: Sequence[Unchecked]) -> list[Difference]:
    """What `differences` cannot see: a criterion with no threshold that no longer stops every gate from passing."""
    critical = {each.criterion for each in after if each.critical}
    lifted = [each.criterion for each in before if each.critical and each.criterion not in critical]
    return [Difference(criterion, "changed", ["No longer critical and unchecked"]) for criterion in lifted]


def _label(criterion: Part, fitted: Part, by_hand: bool) -> str:
    alarms = percent(needless_share(fitted))
    status = "hand-picked, no guarantee" if by_hand else fitted["status"]
    if AUDIT_BROKEN in threshold_of(criterion, fitted).reasons:
        status = "broken by an audit"
    return f"{metric_name(criterion, fitted)} at {rule(fitted)}: {status}, {alarms} false alarms"


def _facts(threshold: Threshold) -> dict[str, str]:
    combination = threshold.combination
    return {
        "Metric": threshold.metric,
        "Threshold": cut(threshold.threshold, threshold.flag_when),
        "Status": threshold.status,
        "Version": threshold.fingerprint or "none",
        "Weights": ", ".join(f"{each.metric} {exact(each.weight)}" for each in combination.parts)
        if combination
        else "none",
        "Recall bound": "none" if threshold.recall_bound is None else at_least(threshold.recall_bound),
        "Caught": f"{threshold.caught:,} of {threshold.violations:,}",
        "False alarms": f"{threshold.false_alarms:,} of {threshold.clean:,}",
        "Tolerance": setting(threshold.tolerance),
        "Ceiling": setting(threshold.ceiling) if threshold.ceiling else "none",
        "Critical": "yes" if threshold.critical else "no",
        "Population": threshold.population,
    }


def _changed(old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    return (f"{name}: from {old[name]} to {value}" for name, value in new.items() if value != old[name])
