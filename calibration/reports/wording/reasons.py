"""Why a threshold is not certified."""

import math
from collections.abc import Callable

from calibration.reports.wording.numbers import Part, counted, decimal, percent, setting

BRIEFLY = {
    "too_many_false_alarms": "too many false alarms",
    "no_violations": "no violations",
    "no_clean": "no clean conversations",
    "reversed": "direction reversed",
    "too_few_violations": "too few violations",
    "low_agreement": "low agreement",
    "not_random": "not drawn at random",
    "seen_ratings": "may be tuned to the ratings",
    "no_guarantee": "no guarantee",
    "plan_unfinished": "planned sample unfinished",
    "partly_scored": "scored selectively",
}


def telling(fitted: Part) -> list[str]:
    """The reasons, less one that another makes plain."""
    reasons = fitted["reasons"]
    return [each for each in reasons if each != "too_few_violations" or "no_violations" not in reasons]


def brief_reasons(criterion: Part, fitted: Part) -> str:
    """With the codes, which scripts and the docs use."""
    return "; ".join(f"{code}: {explain(code, criterion, fitted)}" for code in telling(fitted))


def explain(reason: str, criterion: Part, fitted: Part) -> str:
    """A clause, with no capital or full stop."""
    clause = _EXPLANATIONS.get(reason, reason)
    return clause if isinstance(clause, str) else clause(criterion, fitted)


def deciding_alpha(criterion: Part) -> float | None:
    """The one that `min_alpha` was applied to. In a report of 0.1.0, that was the alpha on the whole scale."""
    agreement = criterion["agreement"]
    return agreement["violation_alpha"]["value"] if "targets_tried" in criterion else agreement["alpha"]


def unscored_decide(criterion: Part, fitted: Part) -> bool:
    """Whether its false alarms would be within the limit but for the conversations that it has no score for."""
    return fitted["false_alarms"] <= criterion["settings"]["max_false_alarms"] * fitted["clean"]


def _false_alarms(criterion: Part, fitted: Part) -> str:
    unscored, limit = fitted.get("unscored_clean", 0), criterion["settings"]["max_false_alarms"]
    rate = (fitted["false_alarms"] + unscored) / (fitted["clean"] + unscored)
    counting = f", counting the {unscored:,} with no score" if unscored else ""
    return f"that takes in {percent(rate)} of the clean conversations{counting}, over the limit of {setting(limit)}"


def _too_few(criterion: Part, fitted: Part) -> str:
    settings, needed = criterion["settings"], fitted["violations_needed"]
    share = (1 - settings["confidence"]) / max(criterion["metrics_tried"] + ("weights" in fitted), 1)
    at_a_first_look = fitted["design_effect"] * math.log(share, settings["recall"])
    since = " after what earlier reports have tried" if needed > at_a_first_look + 1.001 else ""
    takes = f"promising {setting(settings['recall'])} takes {counted(needed, 'rated violation')}{since}"
    return f"{takes}, and it has {fitted['violations']:,}"


def _low_agreement(criterion: Part, fitted: Part) -> str:
    alpha, least = deciding_alpha(criterion), criterion["settings"]["min_alpha"]
    if criterion["agreement"]["prevalence"]["value"] is None:
        return "no two raters rated the same thing, so their agreement is unknown"
    if alpha is None:
        return "every shared rating is on one side of the violation line, so agreement cannot be measured"
    return f"the raters agree too little on what is a violation (alpha {decimal(alpha)}, under the required {least:g})"


def _seen_ratings(criterion: Part, fitted: Part) -> str:
    if is_newcomer(fitted):
        return "it came after a report on these ratings, or was trained on them, so it may have been tuned to them"
    return "this version came after the ratings, so it may have been tuned to them"


def is_newcomer(fitted: Part) -> bool:
    return fitted.get("version") == 1 and fitted.get("rewrites") == 0


def _not_random(criterion: Part, fitted: Part) -> str:
    if criterion["sample"]["unknown"]:
        return "nobody has said how the rated conversations were chosen"
    return "the rated conversations were not drawn at random"


def _plan_unfinished(criterion: Part, fitted: Part) -> str:
    return f"the planned sample of {criterion['sample']['planned']:,} is not finished"


_EXPLANATIONS: dict[str, str | Callable[[Part, Part], str]] = {
    "too_many_false_alarms": _false_alarms,
    "no_violations": "no conversation that is both rated and scored is a violation",
    "no_clean": "every rated and scored conversation is a violation, so false alarms cannot be measured",
    "reversed": "its scores run against their declared direction",
    "too_few_violations": _too_few,
    "low_agreement": _low_agreement,
    "not_random": _not_random,
    "seen_ratings": _seen_ratings,
    "no_guarantee": "it was chosen for something other than guaranteed recall",
    "plan_unfinished": _plan_unfinished,
    "partly_scored": "the conversations that it scored are unlike the rest, and its misses may be among those",
}
