"""A run's scores by conversation and by kind, so that a threshold looks at none but its own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count
from math import inf, isfinite
from typing import NamedTuple

from calibration.scorefile import ScoreColumns


class Kind(NamedTuple):
    """What many scores have in common."""

    metric: str
    criterion: str
    fingerprint: str
    never_fail: bool


class ScoreIndex:
    """Conversations are numbered in the order first met. A score's row is its place in the columns."""

    def __init__(self, scores: ScoreColumns) -> None:
        self.scores, numbers = scores, defaultdict[str, int](count().__next__)
        self._owners = list(map(numbers.__getitem__, scores.conversation_id))
        self.ids = list(numbers)
        self._rows: dict[tuple[str, str, str, bool], list[int]] = defaultdict(list)
        for row, kind in enumerate(
            zip(scores.metric, scores.criterion, scores.fingerprint, scores.never_fail, strict=True)
        ):
            self._rows[kind].append(row)

    def kinds(self) -> list[Kind]:
        """In the order first met, conversation by conversation."""
        firsts = {kind: min(rows, key=self._owners.__getitem__) for kind, rows in self._rows.items()}
        return [Kind(*kind) for kind in sorted(firsts, key=lambda kind: (self._owners[firsts[kind]], firsts[kind]))]

    def scenarios(self) -> list[str]:
        """For each conversation, the first that its scores name."""
        names, found = self.scores.scenario[::-1], [""] * len(self.ids)
        for owner, name in compress(zip(reversed(self._owners), names, strict=True), names) if any(names) else ():
            found[owner] = name
        return found

    def never_fail(self, criterion: str) -> list[bool]:
        """For each conversation, whether any of its scores says that it may never fail on this."""
        found, meant = [False] * len(self.ids), ("", criterion.casefold())
        for (_, about, _, never_fail), rows in self._rows.items():
            for row in rows if never_fail and about.casefold() in meant else ():
                found[self._owners[row]] = True
        return found

    def riskiest(self, metric: str, criterion: str, sign: int) -> tuple[list[int], list[float]]:
        """For each conversation, its deciding score's row and risk, which is its value times `sign`.

        That is among the metric's scores that name the criterion, or else those that name none. A gap is infinitely
        risky. With no score at all, the row is -1 and the risk minus infinity.
        """
        ours = [(kind[1].casefold(), rows) for kind, rows in self._rows.items() if kind[0] == metric]
        named = self._highest((rows for about, rows in ours if about == criterion.casefold()), sign)
        if -1 in named[0] and (general := [rows for about, rows in ours if not about]):
            for owner, (row, risk) in enumerate(zip(*self._highest(general, sign), strict=True)):
                if named[0][owner] < 0:
                    named[0][owner], named[1][owner] = row, risk
        return named

    def _highest(self, groups: Iterable[Sequence[int]], sign: int) -> tuple[list[int], list[float]]:
        rows, risks = [-1] * len(self.ids), [-inf] * len(self.ids)
        values, owners = self.scores.value, self._owners
        for row in sorted(chain.from_iterable(groups)):  # Of equals, the first decides.
            risk = inf if (value := values[row]) is None or not isfinite(value) else sign * value
            if risk > risks[owner := owners[row]]:
                rows[owner], risks[owner] = row, risk
        return rows, risks
