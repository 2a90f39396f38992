"""Which conversations the thresholds rest on, how many of them are violations, and how many more to rate."""

import math

import numpy as np

from calibration.analysis.document import Goal, MetricReport, RatingPlan, SampleSummary, ViolationRate
from calibration.analysis.evidence import ALL_TRANSCRIPTS
from calibration.analysis.looks import Looks
from calibration.analysis.study import Study, clustered_share
from calibration.analysis.weighting import Weighted
from calibration.stats.arrays import Bools, Undefined
from calibration.stats.planning import conversations_to_find, plausible_rates
from calibration.stats.threshold import Promise

MISSES_TO_PLAN_FOR = (0, 1, 2, 5)
FIRST_BATCH = 100


def summarise_sample(study: Study) -> SampleSummary:
    sample, verdicts, rated = study.sample, study.verdicts, _rated(study)
    drawn, targeted = study.in_a_draw, study.mask(study.sampling.targeted)
    sampled_items = sample.members[verdicts.items.conversation]
    return {
        "population": sample.population,
        "random": sample.draw is not None,
        "conversations": int(sample.members.sum()),
        "violations": study.violations_in(sample.members),
        "sealed": int((sample.members & study.sealed).sum()),
        "planned": sample.draw.planned if sample.draw else None,
        "ties": int((verdicts.item_tied & sampled_items).sum()),
        "adjudicated": int((verdicts.item_adjudicated & sampled_items).sum()),
        "rated": int(rated.sum()),
        "unfinished": int((rated & ~verdicts.finished).sum()),
        "no_verdict": int(((rated | drawn) & verdicts.finished & ~verdicts.decided).sum()),
        "targeted": int((study.everything & ~drawn & targeted & ~study.banded).sum()),
        "by_score": int((study.everything & study.banded).sum()),
        "quick": int((drawn & verdicts.decided & study.unchecked).sum()),
        "unknown": int(study.of_unknown_origin.sum()),
        "audit": int((study.audited & verdicts.decided).sum()),
        "other_populations": [
            {
                "population": other.population,
                "conversations": int(other.members.sum()),
                "violations": study.violations_in(other.members),
            }
            for other in study.draws
            if other is not sample
        ],
        "screened": int(study.mask(study.sampling.out_of_agreement).sum()),
    }


def violation_rate(study: Study) -> ViolationRate:
    """From the random draw whenever there is one, even one with no violation: that is a finding too."""
    drawn = study.random_sample
    sample = drawn if drawn and drawn.members.any() else study.sample
    bound = Weighted.at_random(study, sample.members).rate_bound() if sample.draw else None
    return {
        **clustered_share(study.verdicts.violation[sample.members], study.clusters[sample.members]),
        "population": sample.population,
        "upper_bound": bound,
        "under_tolerance": None if bound is None else bound < study.settings.tolerance,
    }


def plan(looks: Looks, metrics: list[MetricReport], index: int | None) -> RatingPlan:
    """For one of the metrics: one that has seen the ratings has further to go.

    Scoring is cheaper than rating, so the plan takes it that every rated conversation gets a score.
    """
    study, metric = looks.study, None if index is None else metrics[index]
    drawn = study.random_sample
    members = drawn.members if drawn else study.mask(None)
    seen, of = study.violations_in(members), int(members.sum())
    have, shrink, unscored = seen, 1.0, study.mask(None)
    if index is not None and metric and study.sample.draw:
        have = metric["violations"] if metric["fresh_violations"] is None else metric["fresh_violations"]
        shrink, scoring = metric["design_effect"], looks.scorings[index]
        unscored = members & scoring.unseen & ~scoring.scored & (study.evidence.rules > 1)
    found = have + study.violations_in(unscored)
    # A report before the planned size spends nothing, so the next one is held to what this one is.
    later = looks.next_promise(index)
    now = later if index is None else looks.promise(index)
    later = now if study.sample.plan_unfinished or study.evidence.rules == 1 else later
    goals = [
        _goal(study, misses, _needed(now, later, misses, shrink, have), found, seen, of)
        for misses in MISSES_TO_PLAN_FOR
    ]
    supported = now if now.is_kept(have / shrink, 0) else looks.at_another_target()
    more = goals[0]["more_conversations"]
    if more is None:
        more = max(FIRST_BATCH, of)
    size = int(drawn.draw.drawn.sum()) if drawn and drawn.draw else 0
    if drawn and drawn.draw and drawn.draw.planned and drawn.plan_unfinished:
        more = drawn.draw.planned - size
    return {
        "population": drawn.population if drawn else ALL_TRANSCRIPTS,
        "violations": have,
        "more_conversations": more,
        "rater_hours": _hours(study, more),
        "rate_known": seen > 0,
        "unrated": int((~_rated(study)).sum()) + study.evidence.conversations.left_out,
        "drawn": size,
        "unscored": int(unscored.sum()),
        "unscored_violations": found - have,
        "undrawn": len(members) + study.evidence.conversations.left_out - size,
        "supported_recall": math.floor(supported.supported_recall(have / shrink) * 1e6) / 1e6 if have else None,
        "goals": goals,
    }


def _needed(now: Promise, later: Promise, misses: int, shrink: float, have: int) -> int:
    needed = now.violations_needed(misses, shrink)
    return needed if needed <= have else max(later.violations_needed(misses, shrink), have + 1)


def _goal(study: Study, misses: int, needed: int, have: int, seen: int, of: int) -> Goal:
    missing = max(needed - have, 0)
    try:
        more = conversations_to_find(missing, plausible_rates(seen, of)) if seen else None
    except Undefined:
        more = None
    return {
        "misses_allowed": misses,
        "violations": needed,
        "more_violations": missing,
        "more_conversations": more,
        "rater_hours": None if more is None else _hours(study, more),
    }


def _hours(study: Study, conversations: int) -> float | None:
    seconds = study.evidence.seconds_per_conversation
    return None if seconds is None else round(conversations * study.evidence.rubric.raters_per_item * seconds / 3600, 1)


def _rated(study: Study) -> Bools:
    return np.bincount(study.ratings.items.conversation, minlength=len(study.clusters)) > 0
