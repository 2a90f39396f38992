"""What must be printed with any certificate: what it takes on trust, and what was tried before it."""

from collections.abc import Callable
from typing import Any

from calibration.reports.wording.numbers import Part, listed, setting

# Recall is always named. Each of these is named when it is among what changed.
_SETTINGS: dict[str, Callable[[Any], str]] = {
    "confidence": lambda share: f"{setting(share)} confidence",
    "verdict": lambda rule: "one rater making a violation" if rule == "any" else "the majority making a violation",
    "violation": lambda line: f"“{line}” as a violation",
    "max_false_alarms": lambda share: f"up to {setting(share)} false alarms",
    "min_alpha": lambda alpha: "no least alpha" if alpha is None else f"an alpha of at least {alpha:g}",
    "tolerance": lambda share: f"a tolerance of {setting(share)}",
}


def disclosures(criterion: Part, fitted: Part) -> list[str]:
    """Sentences about one of the criterion's metrics, or its combination. A report of 0.1.0 recorded none of this."""
    said = [_independent(fitted), _targets(criterion), _looks(fitted)]
    return [sentence for sentence in said if sentence]


def _independent(fitted: Part) -> str:
    declared = [part["metric"] for part in fitted.get("weights", [fitted]) if part.get("independent")]
    if not declared:
        return ""
    return (
        f"A lead stated that {listed(declared, len(declared))} {'was' if len(declared) == 1 else 'were'} made with "
        "none of these ratings in view. calibrater cannot check that."
    )


def _targets(criterion: Part) -> str:
    tried = criterion.get("targets_tried", [])
    if len(tried) < 2:
        return ""
    changed = [key for key in _SETTINGS if len({target[key] for target in tried}) > 1]
    names = [
        " with ".join(
            filter(
                None, [f"{setting(target['recall'])} recall", listed([_SETTINGS[key](target[key]) for key in changed])]
            )
        )
        for target in tried
    ]
    return f"Targets tried, in order: {'; '.join(names)}. The promise allows for each that could have been certified."


def _looks(fitted: Part) -> str:
    if (looks := fitted.get("looks", 1)) < 2:
        return ""
    return f"This is look {looks:,} at a growing sample, and the promise allows for the earlier ones."
