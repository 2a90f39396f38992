"""What a verdict does not cover, and what may have slipped past the person who set the gate up."""

from collections.abc import Iterator, Sequence

from calibration.gate.comparison import Comparison
from calibration.gate.run import Run
from calibration.gate.threshold import Threshold

NAMED = 5


def of(entries: Sequence[Threshold], run: Run) -> Iterator[str]:
    if names := [entry.criterion for entry in entries if entry.status != "certified"]:
        yield f"Not certified, so they may miss more violations than intended: {', '.join(names)}."
    if mixed := [criterion for (criterion, _), now in run.versions.items() if len(now) > 1]:
        yield f"The scores mix versions of a metric, for {', '.join(dict.fromkeys(mixed))}. Score them all with one."


def of_pairing(comparisons: Sequence[Comparison]) -> Iterator[str]:
    keys = {each.key(play) for each in comparisons for play in each.unpaired}
    flagged = {each.key(play) for each in comparisons for play in each.unpaired if not play.is_clear}
    names = [f"{key} (flagged)" for key in sorted(flagged)] + sorted(keys - flagged)
    if names:
        named = ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
        yield f"Left out of the comparison, having no score in the baseline: {named}. Refresh the baseline."
