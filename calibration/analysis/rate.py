"""The violation rate of the population, from a draw by score or a plain random one, and what the flags are worth."""

from dataclasses import replace

from calibration.analysis.document import ByScore, QuickPass, Rate, figure, limits, undefined
from calibration.analysis.evidence import ALL_TRANSCRIPTS, ScoreDraw
from calibration.analysis.flagging import flags_of
from calibration.analysis.study import Study
from calibration.analysis.weighting import Weighted
from calibration.stats.rates import TAIL

BANDS = ("flagged", "unflagged", "unscored")


def leading_draw(study: Study) -> tuple[ScoreDraw, Weighted] | None:
    """The draw by score with the most verdicts, or the later one. Choosing by what they found would bias the rate."""
    draws = [(draw, Weighted.by_score(study, draw.bands, finite=True)) for draw in reversed(study.sampling.by_score)]
    if not (rated := [each for each in draws if len(each[1])]):
        return None
    draw, sample = max(rated, key=lambda each: len(each[1]))
    return draw, replace(sample, tries=len(rated))


def population_rate(study: Study) -> Rate | None:
    sample, population, drawn = None, ALL_TRANSCRIPTS, study.random_sample
    if drawn and drawn.draw:
        sample, population = Weighted.at_random(study, drawn.draw.drawn), drawn.population
    if (leading := leading_draw(study)) and (population != ALL_TRANSCRIPTS or len(leading[1]) >= len(sample or ())):
        sample, population = leading[1], ALL_TRANSCRIPTS
    if not sample:
        return None
    rate, low, high = sample.rate_within(TAIL)
    bound = figure(sample.rate_within((1 - study.settings.confidence) / sample.tries)[2])
    unchecked, checked, missed = sample.quick_pass
    quick: QuickPass = {
        "unchecked": int(unchecked.sum()),
        "violations": int(sample.violation[checked].sum()),
        "missed": int(missed.sum()),
    }
    return {
        "estimate": figure(rate),
        "interval": limits((low, high)),
        "upper_bound": bound,
        "under_tolerance": bound < study.settings.tolerance,
        "population": population,
        "conversations": int(sample.sizes.sum()) if sample.finite else None,
        "rated": len(sample),
        "violations": int(sample.violation.sum()),
        "by_score": sample.finite,
        "quick": quick if (unchecked | checked).any() else None,
    }


def by_score(study: Study) -> ByScore | None:
    if (leading := leading_draw(study)) is None:
        return None
    draw, sample = leading
    counts = zip(BANDS, sample.sizes, sample.by_band(), sample.by_band(sample.violation), strict=True)
    found: ByScore = {
        "draw": draw.number,
        "metric": None,
        "fingerprint": None,
        "flag_when": None,
        "threshold": None,
        "line": None,
        "bands": [
            {"name": name, "conversations": int(size), "rated": int(rated), "violations": int(violations)}
            for name, size, rated, violations in counts
            if size
        ],
        "precision": undefined("nothing_to_count"),
        "unflagged_rate": undefined("nothing_to_count"),
        "unflagged_bound": None,
        "shares": [],
    }
    if rule := draw.rules.get(study.criterion.id):
        flagged, scored = flags_of(study, rule)
        unflagged = sample.among(scored & ~flagged)
        found["metric"], found["fingerprint"] = rule.metric, rule.fingerprint or None
        found["flag_when"], found["threshold"], found["line"] = rule.flag_when, rule.threshold, rule.line
        found["precision"] = sample.among(flagged).rate()
        found["unflagged_rate"], found["unflagged_bound"] = unflagged.rate(), unflagged.rate_bound()
        found["shares"] = [figure(part.sizes.sum() / sample.sizes.sum()) for part in (sample.among(flagged), unflagged)]
    return found
