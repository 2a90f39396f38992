"""One chance of a false certificate, shared out among all the looks that a study takes at all of its metrics."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from calibration.stats.threshold import Promise
from calibration.stats.walk import Walk

LEAST_LEFT = 1e-13  # Rounding must not end a study.


class SeriesAtLook(NamedTuple):
    """What one series has at one look. A series is one metric, held to one target, on one growing sample."""

    recall: float
    violations: int
    design_effect: float = 1.0


class ErrorBudget:
    """A series' first look may spend its whole share. The later ones together spend at most half of what is left.

    A look spends only the chance that the misses which it allows add. One with too few violations spends nothing.
    """

    def __init__(self, confidence: float, shared_by: int = 1) -> None:
        self.confidence, self._left = confidence, (1 - confidence) / shared_by
        self._walks: dict[Hashable, Walk] = {}
        self._given: dict[tuple[Hashable, SeriesAtLook], Promise] = {}

    def look(
        self, found: Mapping[Hashable, SeriesAtLook], candidates: int, hopeless: Collection[Hashable] = ()
    ) -> dict[Hashable, Promise]:
        """Takes a look, and gives the promise that each series is held to at it.

        A series that proves hopeless spends nothing: one with a chance of a false certificate almost never does.
        """
        new = {
            series: each
            for series, each in found.items()
            if (series, each) not in self._given and self._plain(each, candidates).misses_allowed(*each[1:]) is not None
        }
        first = {series: each for series, each in new.items() if series not in self._walks}
        later = {series: each for series, each in new.items() if series in self._walks}
        for group in (first, later):
            for series, promise in self.offers(group, candidates).items():
                if series not in hopeless:
                    self._spend(series, group[series], promise)
        offers = self.offers(found, candidates)
        promises = {series: self._given.get((series, each), offers[series]) for series, each in found.items()}
        for series in promises.keys() - self._walks.keys():  # What it still needs depends on what is left now.
            promises[series] = min(promises[series], offers[series], key=lambda promise: promise.allowance)
        return {series: replace(promise, candidates=candidates) for series, promise in promises.items()}

    def offers(self, found: Mapping[Hashable, SeriesAtLook], candidates: int) -> dict[Hashable, Promise]:
        """What these series would be held to at the next look."""
        left, later = max(self._left, LEAST_LEFT), sum(series in self._walks for series in found)
        return {
            series: replace(self._plain(each, candidates), allowance=left / 2 / later, earlier=self._walks[series])
            if series in self._walks
            else replace(self._plain(each, candidates), allowance=left / (len(found) - later))
            for series, each in found.items()
        }

    def _plain(self, found: SeriesAtLook, candidates: int) -> Promise:
        return Promise(found.recall, self.confidence, candidates)

    def _spend(self, series: Hashable, found: SeriesAtLook, promise: Promise) -> None:
        self._given[series, found] = promise
        if (misses := promise.misses_allowed(found.violations, found.design_effect)) is None:
            return
        worth, allowed = found.violations / found.design_effect, misses / found.design_effect
        if promise.earlier:
            walk = promise.earlier.after(math.floor(worth), math.ceil(allowed))
            self._left -= walk.spent - promise.earlier.spent
        else:
            # Under a design effect the counts are fractions. All of their chance is paid, and the walk keeps a part.
            walk = Walk(found.recall).after(math.ceil(worth), math.floor(allowed))
            self._left -= promise.chance_alone(worth, allowed)
        self._walks[series] = walk
