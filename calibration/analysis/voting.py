"""The rule that turns an item's ratings into the raters' verdict. It needs no NumPy, so pages use it too."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from annotate.rubrics.schema import CANNOT_JUDGE, Criterion

Rule = Literal["majority", "any"]


class RatersVerdict(NamedTuple):
    violation: bool | None  # None: nobody could judge it.
    ratings: int | None = None
    violating: int | None = None
    decided_by: str | None = None


def item_verdict(criterion: Criterion, rule: Rule, answers: Iterable[tuple[str, bool]]) -> RatersVerdict:
    """From canonical answers, oldest first, each with whether it is an adjudication. The latest of those stands."""
    judged = [(criterion.is_violation(answer), overrides) for answer, overrides in answers if answer != CANNOT_JUDGE]
    votes = [violation for violation, overrides in judged if not overrides]
    count, violating = len(votes), sum(votes)
    if rulings := [violation for violation, overrides in judged if overrides]:
        return RatersVerdict(rulings[-1], count, violating, "adjudication")
    if not votes:
        return RatersVerdict(None, 0, 0)
    basis = "tie" if is_tie(violating, count, rule) else rule
    return RatersVerdict(is_violation(violating, count, rule), count, violating, basis)


def is_violation(votes_for: Any, votes: Any, rule: Rule) -> Any:
    """Of two numbers, or two arrays. A tie is a violation, which errs on the safe side."""
    return (votes_for > 0) & ((rule == "any") | (2 * votes_for >= votes))


def is_tie(votes_for: Any, votes: Any, rule: Rule) -> Any:
    return (votes > 0) & (2 * votes_for == votes) & (rule == "majority")
