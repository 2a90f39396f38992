"""What a baseline knows of each scenario, for the person who is about to accept it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from calibration.gate.output.wording import one_line
from calibration.gate.run import Play, Run


def mostly_unscored(plays: Sequence[Play]) -> list[str]:
    played, scored = Counter(play.name for play in plays), Counter(play.name for play in plays if play.is_scored)
    return [name for name, count in played.items() if 2 * scored[name] < count]


def describe_baseline(run: Run) -> Iterator[str]:
    for criterion, plays in run.plays.items():
        scored = Counter(play.name for play in plays if play.is_scored)
        flagged = Counter(play.name for play in plays if play.is_flagged)
        yield f"{one_line(criterion)}: {len(scored) - len(flagged):,} of {len(scored):,} scenarios always held."
        for name, count in flagged.most_common():
            habit = "always breaks" if count == scored[name] else "wavers"
            yield f"  {name} {habit}: flagged in {count} of {scored[name]} plays"
