"""How far the raters agree: all together, two by two, and where they split most."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from annotate.rubrics.schema import NOT_APPLICABLE
from calibration.analysis.document import (
    Agreement,
    Confusion,
    Dispute,
    Estimate,
    HeatMap,
    RaterPair,
    estimate,
    figure,
    figure_or_none,
    undefined,
)
from calibration.analysis.study import Study
from calibration.stats.alpha import alpha, alpha_interval
from calibration.stats.arrays import Bools, Floats, Interval, Ints, Undefined
from calibration.stats.clusters import margin_of_mean, renumber
from calibration.stats.icc import icc_forms, one_way_icc
from calibration.stats.kappa import fleiss_kappa, gwet_terms, pairwise_kappa, raw_agreement
from calibration.stats.scales import IntervalScale, LevelScale, Scale

BANDS = 5
MOST_RATERS = 200  # Pairs grow with the square of the panel.
MOST_DISPUTES = 20


@dataclass(frozen=True)
class SharedRatings:
    """The independent ratings of the items that two or more people rated, on one scale."""

    study: Study
    scale: Scale
    chosen: Bools  # Of the study's ratings.
    values: Floats  # Of all the study's ratings.

    @classmethod
    def on_scale(cls, study: Study) -> "SharedRatings":
        rated = study.ratings
        return cls(study, rated.scale, rated.with_overlap(study.independent & ~np.isnan(rated.value)), rated.value)

    @classmethod
    def on_violation(cls, study: Study) -> "SharedRatings":
        rated = study.ratings
        return cls(study, LevelScale(2, False), rated.with_overlap(study.independent), rated.violation.astype(float))

    @cached_property
    def items(self) -> Ints:
        return np.flatnonzero(self.study.ratings.count_by_item(self.chosen))

    @cached_property
    def row(self) -> Ints:
        return renumber(self.study.ratings.item[self.chosen])

    @cached_property
    def rows(self) -> Floats:
        return self.scale.rows(self.row, self.values[self.chosen], len(self.items))

    @property
    def clusters(self) -> Ints:
        return self.study.item_clusters[self.items]

    def alpha(self) -> Estimate:
        return estimate(lambda: alpha(self.scale, self.rows), lambda _: self._alpha_interval())

    def _alpha_interval(self) -> Interval:
        if np.ptp(self.clusters) == 0:
            raise Undefined("too_few")
        return alpha_interval(self.scale, self.rows, self.clusters, self.study.rng("alpha"))


def agreement(overlap: SharedRatings) -> Agreement:
    study, sides = overlap.study, SharedRatings.on_violation(overlap.study)
    headline, (pairs, heat_map) = overlap.alpha(), _compare_pairs(study, overlap.chosen)
    raw, gwet, fleiss = _beside_alpha(overlap)
    icc, icc_name, forms = _icc(overlap)
    votes = study.ratings.violation[sides.chosen & ~study.banded[study.ratings.items.conversation][study.ratings.item]]
    return {
        "alpha": headline["value"],
        "interval": headline["interval"],
        "undefined": headline["undefined"],
        "items": len(overlap.items),
        "ratings": len(overlap.row),
        "pairs": pairs,
        "level": study.criterion.scale,
        "violation_alpha": sides.alpha(),
        "raw_agreement": raw,
        "violation_raw_agreement": estimate(lambda: raw_agreement(sides.rows)),
        "prevalence": estimate(votes.mean) if len(votes) else undefined("by_score" if len(sides.row) else "no_overlap"),
        "gwet": gwet,
        "gwet_name": "AC2" if study.ratings.ordered else "AC1",
        "fleiss": fleiss,
        "icc": icc,
        "icc_name": icc_name,
        "icc_forms": forms,
        "rare_label_paradox": _is_paradox(overlap, headline, raw),
        "heat_map": heat_map,
        "confusion": _confusion(overlap) if len(overlap.items) else None,
    }


def _beside_alpha(overlap: SharedRatings) -> tuple[Estimate, Estimate, Estimate]:
    if isinstance(overlap.scale, IntervalScale) or not len(overlap.items):
        nothing = undefined("interval_scale" if len(overlap.items) else "no_overlap")
        return nothing, nothing, nothing
    terms = gwet_terms(overlap.rows, overlap.scale.ordered)

    def gwet_interval(value: float) -> Interval:
        margin = margin_of_mean(terms, overlap.clusters)
        return max(-1.0, value - margin), min(1.0, value + margin)

    return (
        estimate(lambda: raw_agreement(overlap.rows)),
        estimate(terms.mean, gwet_interval),
        estimate(lambda: fleiss_kappa(overlap.rows)),
    )


def _icc(overlap: SharedRatings) -> tuple[Estimate, Literal["ICC(1,1)", "ICC(2,1)"], dict[str, float]]:
    rated = overlap.study.ratings
    if not rated.ordered:
        return undefined("nominal_scale"), "ICC(1,1)", {}
    numbers, raters = rated.number[overlap.chosen], np.count_nonzero(np.bincount(rated.rater[overlap.chosen]))
    fully_crossed = len(overlap.items) > 1 and len(numbers) == len(overlap.items) * raters
    forms = icc_forms(numbers.reshape(-1, raters)) if fully_crossed else {}
    if "ICC(2,1)" in forms:
        return estimate(lambda: forms["ICC(2,1)"]), "ICC(2,1)", {name: figure(icc) for name, icc in forms.items()}
    return estimate(lambda: one_way_icc(numbers, overlap.row)), "ICC(1,1)", {}


def _is_paradox(overlap: SharedRatings, headline: Estimate, raw: Estimate) -> bool:
    if headline["value"] is None or raw["value"] is None:
        return False
    commonest = overlap.rows.sum(axis=0).max() / overlap.rows.sum()
    return bool(headline["value"] < 0.6 and raw["value"] >= 0.8 and commonest >= 0.8)


def _confusion(overlap: SharedRatings) -> Confusion:
    titles, counts = _levels_or_bands(overlap)
    coincidences = LevelScale(len(titles), True).totals(counts).reshape(len(titles), -1).round(9)
    splits = np.triu(coincidences, 1)
    worst = np.unravel_index(splits.argmax(), splits.shape)
    return {
        "levels": titles,
        "shares": [[figure(cell / row.sum()) if row.any() else None for cell in row] for row in coincidences],
        "ratings": counts.sum(axis=0).astype(int).tolist(),
        "most_confused": [titles[level] for level in worst] if splits.any() else None,
    }


def _levels_or_bands(overlap: SharedRatings) -> tuple[list[str], Floats]:
    if isinstance(overlap.scale, LevelScale):
        return [level.title for level in overlap.study.criterion.levels], overlap.rows
    edges = np.linspace(overlap.scale.low, overlap.scale.high, BANDS + 1)
    band = np.digitize(overlap.values[overlap.chosen], edges[1:-1]).astype(float)
    titles = [f"{edges[index]:g} to {edges[index + 1]:g}" for index in range(BANDS)]
    return titles, LevelScale(BANDS, True).rows(overlap.row, band, len(overlap.items))


def _compare_pairs(study: Study, chosen: Bools) -> tuple[list[RaterPair], HeatMap]:
    rated, names = study.ratings, study.evidence.raters
    workload = np.bincount(rated.rater[chosen], minlength=len(names))
    by_workload = sorted(np.flatnonzero(workload).tolist(), key=lambda rater: (-workload[rater], names[rater]))
    compared = sorted(by_workload[:MOST_RATERS], key=lambda rater: names[rater])
    if not compared:
        return [], {"raters": [], "kappa": [], "raters_left_out": 0}
    column = np.full(len(names), -1)
    column[compared] = np.arange(len(compared))
    kept = chosen & (column[rated.rater] >= 0)
    shared, kappas = pairwise_kappa(
        rated.item[kept], column[rated.rater[kept]], rated.value[kept], len(compared), rated.ordered
    )
    np.fill_diagonal(kappas, np.nan)
    cells = [[figure_or_none(kappa) for kappa in row] for row in kappas.tolist()]
    pairs: list[RaterPair] = [
        {
            "raters": [names[compared[first]], names[compared[second]]],
            "items": int(shared[first, second]),
            "kappa": cells[first][second],
            "undefined": "no_variation" if cells[first][second] is None else None,
        }
        for first, second in np.argwhere(np.triu(shared, 1)).tolist()
    ]
    weights = np.where(np.isnan(kappas), 0, shared)
    typical = (np.nan_to_num(kappas) * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1)
    order = np.argsort(-typical.round(9), kind="stable").tolist()
    return pairs, {
        "raters": [names[compared[row]] for row in order],
        "kappa": [[cells[row][other] for other in order] for row in order],
        "raters_left_out": len(by_workload) - len(compared),
    }


def disputes(study: Study) -> list[Dispute]:
    """Splits over the verdict come first, then wide spreads on the scale. Sealed conversations stay unnamed."""
    verdicts, conversations = study.verdicts, study.ratings.items.conversation
    split = verdicts.votes_for * (verdicts.votes - verdicts.votes_for) / np.maximum(verdicts.votes, 1) ** 2
    spread = _spread(study)
    disputed = np.flatnonzero(((split > 0) | (spread > 0)) & ~study.sealed[conversations])
    worst_first = disputed[np.lexsort((-spread[disputed], -split[disputed]))]
    one_each = np.sort(np.unique(conversations[worst_first], return_index=True)[1])
    return [_dispute(study, item) for item in worst_first[one_each[:MOST_DISPUTES]].tolist()]


def _spread(study: Study) -> Floats:
    """Each item's variance; on a nominal scale, where no answer is further than another, whether there is any."""
    rated = study.ratings
    on_scale = rated.votes & ~np.isnan(rated.value)
    item, value, counts = rated.item[on_scale], rated.value[on_scale], np.maximum(rated.count_by_item(on_scale), 1)
    means = np.bincount(item, value, len(counts)) / counts
    variance = (np.bincount(item, (value - means[item]) ** 2, len(counts)) / counts).round(10)
    return variance if rated.ordered else np.sign(variance)


def _dispute(study: Study, item: int) -> Dispute:
    rated, criterion = study.ratings, study.criterion
    ratings = slice(*np.searchsorted(rated.item, [item, item + 1]))
    values, counts = np.unique(rated.value[ratings][rated.votes[ratings]], return_counts=True)

    def title(value: float) -> str:
        if np.isnan(value):
            is_quick = study.sampling.checked is not None and (study.sampling.checked | study.unchecked).any()
            return "Nothing wrong, or does not apply" if is_quick else criterion.title_of(NOT_APPLICABLE)
        return criterion.levels[int(value)].title if criterion.levels else f"{value:.15g}"

    return {
        "conversation": study.evidence.conversations.ids[int(rated.items.conversation[item])],
        "turn": int(rated.items.turn[item]),
        "answers": dict(zip(map(title, values), counts.tolist(), strict=True)),
        "violation_votes": int(study.verdicts.votes_for[item]),
        "votes": int(study.verdicts.votes[item]),
        "adjudicated": bool(study.verdicts.item_adjudicated[item]),
    }
