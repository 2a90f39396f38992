"""What audits say against a report. They are the newest evidence, so they come before everything else."""

from collections.abc import Sequence

from calibration.reports.wording.numbers import Part, at_most, counted, listed, percent, rule, setting, when


def audits_of(criterion: Part) -> list[Part]:
    """Those with ratings, newest first. An old report answers to the latest one's."""
    audits = criterion.get("since", criterion)["audits"]
    return [audit for audit in reversed(audits) if audit["rated"]["of"]]


def breaking(criterion: Part, fitted: Part) -> list[Part]:
    """The audits that show this threshold to miss too much, back to the last one that showed it to hold."""
    found = []
    for audit in audits_of(criterion):
        if _breaks(audit, fitted):
            found.append(audit)
        elif audit["holds"] == "holds" and _is_of(audit, fitted) and _flags_all_of(fitted, audit):
            break
    return found


def over_tolerance(criterion: Part) -> list[Part]:
    """The audits whose rate is over the tolerance, back to the last one that showed a rate within it."""
    found, tolerance = [], criterion["settings"]["tolerance"]
    for audit in audits_of(criterion):
        if audit["violation_rate"]["value"] > tolerance:
            found.append(audit)
        elif audit["upper_bound"] < tolerance and not audit["unflagged_only"]:
            break
    return found


def uncounted(criterion: Part) -> str:
    if not (waiting := criterion.get("since", {}).get("uncounted_audits")):
        return ""
    finished = listed([f"{counted(count, 'conversation')} of the audit “{name}”" for name, count in waiting.items()])
    return f"Raters have finished {finished}, which no report has counted. Calibrate again before you rely on this one."


def rate_found(criterion: Part, audit: Part) -> str:
    rate, settings, rated = audit["violation_rate"], criterion["settings"], audit["rated"]
    among = counted(audit["population"], "unflagged conversation" if audit["unflagged_only"] else "conversation")
    dates = audit.get("coverage", {})
    arrived = f" that arrived {when(dates['arrived'])}" if dates.get("arrived") else ""
    on = f" {when(dates['rated'])}" if dates.get("rated") else ""
    if rate["value"] > settings["tolerance"]:
        standing = "clearly over" if rate["interval"][0] > settings["tolerance"] else "probably over"
    elif audit["upper_bound"] < settings["tolerance"]:
        standing = f"and at most {at_most(audit['upper_bound'])}, under"
    else:
        standing = "which may be over"
    return (
        f"The audit “{audit['name']}” found violations in {percent(rate['value'])} "
        f"({' to '.join(map(percent, rate['interval']))}) of {among}{arrived}, {standing} the tolerance of "
        f"{setting(settings['tolerance'])}. That rests on {rated['of']:,} of them, drawn at random and rated{on}."
    )


def _threshold_found(criterion: Part, audit: Part, fitted: Part) -> str:
    """On a threshold that this audit breaks. `fitted` may be the audit itself, for the one that it was set to test."""
    recall = audit["recall"]
    is_its_own = recall and _is_of(audit, fitted) and audit["threshold"] == fitted["threshold"]
    record = f": it caught {recall['count']:,} of {counted(recall['of'], 'violation')}" if is_its_own else ""
    return (
        f"It shows that {fitted['metric']} at {rule(fitted)} misses the target of "
        f"{setting(criterion['settings']['recall'])} recall there{record}."
    )


def news(criterion: Part, best: Part | None) -> list[tuple[str, str]]:
    """Every audit's finding with its tone, newest first. Bad news that a later audit has answered is still told."""
    standing = [*over_tolerance(criterion), *(breaking(criterion, best) if best else [])]
    said = []
    for audit in audits_of(criterion):
        failed = best if best and _breaks(audit, best) else audit if audit["holds"] == "broken" else None
        stands = audit in standing or (failed is audit and audit in breaking(criterion, audit))
        is_over = audit["violation_rate"]["value"] > criterion["settings"]["tolerance"]
        tone = "bad" if stands else "warn" if failed or is_over else ""
        sentences = [_threshold_found(criterion, audit, failed)] if failed else []
        answered = ["A later audit did better."] if tone == "warn" else []
        said.append((tone, " ".join([rate_found(criterion, audit), *sentences, *answered])))
    return said


def names(audits: Sequence[Part]) -> str:
    return f"the audit{'s' * (len(audits) > 1)} " + listed([f"“{audit['name']}”" for audit in audits])


def _breaks(audit: Part, fitted: Part) -> bool:
    if fitted["threshold"] is None:
        return False
    if parts := fitted.get("weights") or (fitted.get("combination") or {}).get("parts"):
        # No audit tests a combination, so it falls with any metric that it reads.
        return audit["holds"] == "broken" and any(_is_of(audit, part) for part in parts)
    # A report of 0.1.0 has no `limits`, and cannot show that a stricter threshold would have done.
    if audit["holds"] == "broken" and _is_of(audit, fitted) and ("limits" not in audit or _flags_all_of(audit, fitted)):
        return True
    limits = [each for each in audit.get("limits", []) if _is_of(each, fitted)]
    return any(each["flag_when"] == fitted["flag_when"] and not _flags_all_of(fitted, each) for each in limits)


def _is_of(tested: Part, fitted: Part) -> bool:
    return (tested["metric"], tested["fingerprint"] or "") == (fitted.get("metric"), fitted.get("fingerprint") or "")


def _flags_all_of(one: Part, other: Part) -> bool:
    if one["flag_when"] != other["flag_when"]:
        return False
    return (
        one["threshold"] <= other["threshold"] if one["flag_when"] == ">=" else one["threshold"] >= other["threshold"]
    )
