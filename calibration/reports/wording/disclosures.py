"""What must be printed with any certificate: what it takes on trust, and what was tried before it."""

from calibration.reports.wording.numbers import Part, listed, setting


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
    names = [f"{setting(each['recall'])} recall at {setting(each['confidence'])} confidence" for each in tried]
    return f"Targets tried, in order: {'; '.join(names)}."


def _looks(fitted: Part) -> str:
    if (looks := fitted.get("looks", 1)) < 2:
        return ""
    return f"This is look {looks:,} at a growing sample, and the promise allows for the earlier ones."
