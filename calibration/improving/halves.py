"""The learning set in two: one half to make candidates from, and one to compare them on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from annotate.refusals import Refusal
from calibration.improving.examples import Example
from calibration.scorers.cache import digest

FEWEST_OF_EACH = 2  # In each half.
MOST_OF_EACH = 200  # In all. More would cost calls, and seldom change the choice.


class Halves(NamedTuple):
    study: list[Example]
    check: list[Example]

    @property
    def both(self) -> list[Example]:
        return self.study + self.check


def halves_of(examples: Sequence[Example]) -> Halves:
    """Whole clusters, dealt so that violations and like notes are shared evenly. Each is in a fixed random order."""
    taken, clusters = Counter[bool](), defaultdict(list)
    for example in sorted(examples, key=_lot):
        taken[example.violation] += 1
        if taken[example.violation] <= MOST_OF_EACH:
            clusters[example.cluster].append(example)
    halves, counts = Halves([], []), (Counter[bool](), Counter[bool]())
    dealt = sorted(clusters.values(), key=lambda cluster: (-len(cluster), [*cluster[0].notes]))
    violations = [each for cluster in dealt for each in cluster if each.violation]
    noted = {each.cluster for each in violations if each.notes}
    # Only the first half's notes reach the writer at first, so it gets them all if it has the room.
    if 2 * sum(each.cluster in noted for each in violations) > len(violations):
        noted = set()
    for cluster in sorted(dealt, key=lambda cluster: cluster[0].cluster not in noted):
        kind = any(each.violation for each in cluster)
        side = int(cluster[0].cluster not in noted and counts[1][kind] < counts[0][kind])
        halves[side].extend(cluster)
        counts[side].update(each.violation for each in cluster)
    if min(count[kind] for count in counts for kind in (True, False)) < FEWEST_OF_EACH:
        raise Refusal(
            f"There is too little to learn from: {taken[True]:,} with a violation and {taken[False]:,} without, among "
            f"the conversations set aside for learning. It takes {2 * FEWEST_OF_EACH} of each at the very least, "
            "from several scenarios, and 20 of each to be of much use. Have more rated."
        )
    return Halves(*(sorted(half, key=_lot) for half in halves))


def _lot(example: Example) -> str:
    return digest(example.conversation.id)
