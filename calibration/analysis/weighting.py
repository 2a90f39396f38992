"""Rated conversations that each stand for their share of a band. A plain random draw has one band."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from calibration.analysis.document import CountedShare, Estimate, figure, limits, share, undefined
from calibration.analysis.evidence import Bands
from calibration.analysis.study import Study
from calibration.stats.arrays import Bools, Floats, Interval, Ints, Undefined
from calibration.stats.bands import BandCount, banded_rate, weighted_bound
from calibration.stats.clusters import design_effect
from calibration.stats.rates import TAIL


@dataclass(frozen=True)
class Weighted:
    """The masks that its methods take are over all the project's conversations."""

    study: Study
    conversation: Ints  # Each has a verdict.
    band: Ints
    sizes: Floats
    finite: bool = False  # It speaks of the very conversations that it was drawn from, and not of others like them.
    tries: int = 1  # A lead who draws again until the bound looks good has had so many chances.

    @classmethod
    def at_random(cls, study: Study, drawn: Bools) -> Self:
        rows = np.flatnonzero(drawn & study.verdicts.decided)
        return cls(study, rows, np.zeros(len(rows), int), np.array([len(rows)], float))

    @classmethod
    def by_score(cls, study: Study, bands: Bands, finite: bool) -> Self:
        """Empty until every band has enough to speak for it."""
        kept = study.verdicts.decided[bands.conversation] & (not bands.early)
        found = cls(study, bands.conversation[kept], bands.band[kept], np.array(bands.sizes, float), finite)
        if len(found) == sum(bands.sizes) and not finite:  # All were rated, and one band has exact limits.
            return replace(found, band=np.zeros(len(found), int), sizes=np.array([len(found)], float))
        return found if found.rate()["value"] is not None else found.thinned(study.mask(None))

    @classmethod
    def together(cls, samples: Sequence[Self]) -> Self:
        offsets = np.cumsum([0, *(len(each.sizes) for each in samples)])
        return replace(
            samples[0],
            conversation=np.concatenate([each.conversation for each in samples]),
            band=np.concatenate([each.band + offset for each, offset in zip(samples, offsets, strict=False)]),
            sizes=np.concatenate([each.sizes for each in samples]),
        )

    def __len__(self) -> int:
        return len(self.conversation)

    @cached_property
    def weights(self) -> Floats:
        return self.sizes[self.band] / self.by_band()[self.band]

    @cached_property
    def violation(self) -> Bools:
        return self.study.verdicts.violation[self.conversation]

    def by_band(self, values: Bools | Floats | None = None) -> Floats:
        return np.bincount(self.band, values, len(self.sizes)).astype(float)

    def thinned(self, kept: Bools) -> Self:
        """Those that were kept by lot, which then stand for the rest."""
        rows = kept[self.conversation]
        return replace(self, conversation=self.conversation[rows], band=self.band[rows])

    def among(self, part: Bools) -> Self:
        """For a part of the population."""
        return replace(self.thinned(part), sizes=self.by_band(self.weights * part[self.conversation]))

    def rate(self) -> Estimate:
        try:
            rate, low, high = self.rate_within(TAIL)
        except Undefined as refusal:
            return undefined(refusal.reason)
        return {"value": figure(rate), "interval": limits((low, high)), "undefined": None}

    def rate_bound(self) -> float | None:
        """One-sided, at the criterion's confidence."""
        risk = (1 - self.study.settings.confidence) / self.tries
        return figure(self.rate_within(risk)[2]) if len(self) and self.sizes.any() else None

    def share(self, chosen: Bools, among: Bools) -> CountedShare:
        inside = among[self.conversation]
        if not inside.any():
            return share(0, 0)
        ours, weights = chosen[self.conversation][inside], self.weights[inside]
        return {
            "count": int(ours.sum()),
            "of": len(ours),
            "value": figure(weights[ours].sum() / weights.sum()),
            "interval": limits(self.limits(chosen, among, TAIL)),
            "undefined": None,
        }

    def limits(self, chosen: Bools, among: Bools, risk: float) -> Interval:
        """On the share of `among` that is chosen. Each fails with chance `risk`."""
        inside, ours = among[self.conversation], chosen[self.conversation]
        shrink = self._design_effect(ours, inside)

        def at_least(side: Bools) -> float:
            others = self.weights if side.all() else self.weights[~side]
            return weighted_bound(self.weights[inside], side[inside], others.max(initial=1), risk, shrink)

        return at_least(ours), 1 - at_least(~ours)

    @cached_property
    def quick_pass(self) -> tuple[Bools, Bools, Bools]:
        """The unchecked, the checked, and the violations among those that it had cleared."""
        study, rows = self.study, self.conversation
        checked = study.mask(study.sampling.checked)[rows]
        return study.unchecked[rows], checked, checked & self.violation & study.mask(study.sampling.cleared)[rows]

    def rate_within(self, risk: float) -> tuple[float, float, float]:
        counts = np.array([self.by_band(each) for each in (None, self.violation, *self.quick_pass)])
        shrink = self._design_effect(self.violation, np.ones(len(self), bool))
        bands = [BandCount(size, *own) for size, own in zip(self.sizes, counts.T / shrink, strict=True)]
        return banded_rate(bands, risk, self.finite)

    def _design_effect(self, values: Bools, inside: Bools) -> float:
        clusters = np.unique(self.study.clusters[self.conversation[inside]], return_inverse=True)[1]
        return design_effect(values[inside].astype(float), clusters)
