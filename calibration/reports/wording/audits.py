"""What audits say against a report. They are the newest evidence, so they come before everything else."""

from collections.abc import Callable, Sequence

from annotate.kit.words import at_most, counted, listed, percent, percent_range, setting
from calibration.reports.wording.numbers import Part, day, rule, when


def breaking(criterion: Part, fitted: Part) -> list[Part]:
    """The audits that show this threshold to miss too much, where no later one has shown it to hold."""
    return _unanswered(criterion, lambda audit: _breaks(audit, fitted), lambda audit: _upholds(audit, fitted))


def over_tolerance(criterion: Part) -> list[Part]:
    """The audits whose rate is over the tolerance, where no later one has shown a rate within it."""
    tolerance = criterion["settings"]["tolerance"]
    return _unanswered(
        criterion,
        lambda audit: _is_over(criterion, audit),
        lambda audit: (
            audit["violation_rate"]["value"] <= tolerance
            if audit.get("week")
            else audit["upper_bound"] < tolerance and not audit["unflagged_only"]
        ),
    )


def doubting(criterion: Part, fitted: Part) -> list[Part]:
    """The audits with bad news of a population in which this threshold has not been shown to hold."""
    over = over_tolerance(criterion)

    def settles(audit: Part) -> bool:
        """Weekly reviews are too small to uphold it soon, and go on testing it."""
        is_watched = audit.get("week") and _is_of(audit, fitted) and audit["holds"] != "broken" and audit not in over
        return bool(is_watched) or _upholds(audit, fitted)

    return _unanswered(
        criterion, lambda audit: (audit in over or audit["holds"] == "broken") and not settles(audit), settles
    )


def survives(audit: Part, fitted: Part) -> bool:
    """Whether the audit's violations have tested this threshold, and not broken it."""
    return any(_is_of(limit, fitted) for limit in audit.get("limits", [])) and not _breaks(audit, fitted)


def news(criterion: Part, best: Part | None, told: str = "") -> list[tuple[str, str]]:
    """Every audit's finding with its tone, newest first. Bad news that a later audit has answered is still told.

    Of the weekly reviews, only the latest is, and bad news that stands. `told` is a week that the page has shown.
    """
    over = over_tolerance(criterion)
    unproven = [*breaking(criterion, best), *doubting(criterion, best)] if best else []
    said, latest = [], next((audit for audit in _newest_first(criterion) if audit.get("week")), None)
    for audit in _newest_first(criterion):
        if audit.get("week") and (audit["week"] == told or audit not in [latest, *over, *unproven]):
            continue
        sentences, stands = [rate_found(criterion, audit)], audit in over
        if _is_over(criterion, audit) and not stands:
            sentences.append("A later audit of the same population found a rate within it.")
        its_own = best and _breaks(audit, best) and ("weights" not in best or audit.get("breaks_combination"))
        if failed := best if its_own else audit if audit["holds"] == "broken" else None:
            sentences.append(_threshold_found(criterion, audit, failed))
            if best is None or audit in unproven:
                stands = True
            else:
                sentences.append(f"A later audit of the same population upheld {_named(best)}.")
        said.append(("bad" if stands else "warn" if len(sentences) > 1 else "", " ".join(sentences)))
    return said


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
    how = "by score" if audit["method"] == "by_score" else "at random"
    if _is_over(criterion, audit):
        standing = "clearly over" if rate["interval"][0] > settings["tolerance"] else "probably over"
    elif audit["upper_bound"] < settings["tolerance"]:
        standing = f"and at most {at_most(audit['upper_bound'])}, under"
    else:
        standing = "which may be over"
    return (
        f"T{names([audit])[1:]} found violations in {percent(rate['value'])} "
        f"({percent_range(rate['interval'])}) of {among}{arrived}, {standing} the tolerance of "
        f"{setting(settings['tolerance'])}. That rests on {rated['of']:,} of them, drawn {how} and rated{on}."
    )


def names(audits: Sequence[Part]) -> str:
    named = [f"“{audit['name']}”" for audit in audits if not audit.get("week")]
    reviews = [f"the review of the week of {day(audit['week'])}" for audit in audits if audit.get("week")]
    return listed([f"the audit{'s' * (len(named) > 1)} {listed(named)}"] * bool(named) + reviews)


def is_over(audit: Part, tolerance: float) -> bool:
    """A weekly review is small and comes often, so its estimate would be over by chance. Its interval must be."""
    rate = audit["violation_rate"]
    return rate["value"] is not None and (rate["interval"][0] if audit.get("week") else rate["value"]) > tolerance


def _threshold_found(criterion: Part, audit: Part, fitted: Part) -> str:
    """On a threshold that this audit breaks. `fitted` may be the audit itself, for the one that it was set to test."""
    recall = audit["recall"]
    is_its_own = recall and _is_of(audit, fitted) and audit["threshold"] == fitted["threshold"]
    record = f": it caught {recall['count']:,} of {counted(recall['of'], 'violation')}" if is_its_own else ""
    target, weeks = setting(criterion["settings"]["recall"]), audit.get("weeks", 1)
    if record and recall["value"] != round(recall["count"] / recall["of"], 6):
        record = f": it catches about {percent(recall['value'])} of violations"
    subject = "It" if weeks == 1 else f"With the {counted(weeks - 1, 'review')} before, it"
    return f"{subject} shows that {_named(fitted)} misses the target of {target} recall there{record}."


def _named(fitted: Part) -> str:
    if "weights" in fitted:
        return "the combination"
    version = f" ({fitted.get('label') or fitted['fingerprint']})" if fitted["fingerprint"] else ""
    return f"{fitted['metric']}{version} at {rule(fitted)}"


def _newest_first(criterion: Part) -> list[Part]:
    """Those with ratings. An old report answers to the latest one's."""
    return [audit for audit in reversed(criterion.get("since", criterion)["audits"]) if audit["rated"]["of"]]


def _unanswered(criterion: Part, finds: Callable[[Part], bool], answers: Callable[[Part], bool]) -> list[Part]:
    """Only a later audit of the same population answers a finding. Where that is not known, the finding stands."""
    found, answered = [], set()
    for audit in _newest_first(criterion):
        population = audit.get("population_id")
        if finds(audit):
            if population not in answered:
                found.append(audit)
            if audit.get("week"):  # It speaks for the weeks before.
                answered.add(population)
        elif population and answers(audit):
            answered.add(population)
    return found


def _is_over(criterion: Part, audit: Part) -> bool:
    return is_over(audit, criterion["settings"]["tolerance"])


def _upholds(audit: Part, fitted: Part) -> bool:
    if audit["holds"] != "holds" or fitted["threshold"] is None:
        return False
    return _is_of(audit, fitted) and _flags_all_of(fitted, audit)


def _breaks(audit: Part, fitted: Part) -> bool:
    if fitted["threshold"] is None:
        return False
    if parts := fitted.get("weights") or (fitted.get("combination") or {}).get("parts"):
        # An audit tests only the newest report's weights, so others fall with those, or with a metric that they read.
        reads_a_broken_one = audit["holds"] == "broken" and any(_is_of(audit, part) for part in parts)
        return audit.get("breaks_combination", False) or reads_a_broken_one
    # A report of 0.1.0 has no `limits`, and cannot show that a stricter threshold would have done.
    if audit["holds"] == "broken" and _is_of(audit, fitted) and ("limits" not in audit or _flags_all_of(audit, fitted)):
        return True
    limits = [each for each in audit.get("limits", []) if _is_of(each, fitted)]
    return any(each["flag_when"] == fitted["flag_when"] and not _flags_all_of(fitted, each) for each in limits)


def _is_of(tested: Part, fitted: Part) -> bool:
    return (tested["metric"], tested["fingerprint"] or "") == (fitted.get("metric"), fitted.get("fingerprint") or "")


def _flags_all_of(one: Part, other: Part) -> bool:
    lower, higher = (one, other) if one["flag_when"] == ">=" else (other, one)
    return one["flag_when"] == other["flag_when"] and lower["threshold"] <= higher["threshold"]
