"""A metric's threshold, and how far it may be trusted."""

from dataclasses import dataclass

from annotate.rubrics.settings import CalibrationSettings, Objective
from calibration.reports.analysis.document.figures import figure
from calibration.reports.analysis.document.metric import Certificate, Outcome, Reason, Status
from calibration.reports.analysis.table import ScoreTable
from calibration.stats import objectives
from calibration.stats.arrays import Undefined
from calibration.stats.threshold import Promise, certify

STATUSES: list[Status] = ["certified", "provisional", "unusable"]
_UNUSABLE = {"too_many_false_alarms", "no_violations", "no_clean", "reversed"}


@dataclass(frozen=True)
class Terms:
    """What a certificate depends on besides the scores and verdicts in front of it."""

    promise: Promise
    alpha: float | None  # On violation-or-not.
    declared_direction: bool = False
    seen_ratings: bool = False
    partly_scored: bool = False


@dataclass(frozen=True)
class Fitted:
    threshold: float | None
    recall_bound: float | None = None


def merits(settings: CalibrationSettings) -> dict[Objective, objectives.Merit]:
    return {
        "balance": objectives.balance,
        "f1": objectives.f1,
        "cost": objectives.cost(settings.cost_ratio),
        "precision": objectives.precision(settings.precision),
    }


def fit(table: ScoreTable, promise: Promise) -> Fitted:
    """By the criterion's own objective. One that no threshold meets gets the most precise threshold there is."""
    settings = table.study.settings
    if not table.violation.any():
        return Fitted(None)
    if settings.objective == "recall" or table.violation.all():
        cut = certify(table.risk[table.violation], promise, table.clusters[table.violation])
        return Fitted(table.sign * cut.threshold, cut.recall_bound)
    try:
        return Fitted(table.sign * objectives.best_threshold(table.curve, merits(settings)[settings.objective]))
    except Undefined:
        return Fitted(table.sign * objectives.best_threshold(table.curve, lambda curve: curve.precision))


def certificate(table: ScoreTable, terms: Terms, fitted: Fitted | None = None) -> Certificate:
    fitted = fitted or fit(table, terms.promise)
    outcome = table.outcome(fitted.threshold)
    shrink = table.design_effect
    needed = terms.promise.violations_needed(design_effect=shrink)
    reasons = _reasons(table, terms, fitted, outcome, needed)
    return {
        "status": "unusable" if _UNUSABLE.intersection(reasons) else "provisional" if reasons else "certified",
        "reasons": reasons,
        "flag_when": table.flag_when,
        **outcome,
        "recall_bound": fitted.recall_bound,
        "violations_needed": needed,
        "design_effect": figure(shrink),
        "looks": terms.promise.look,
    }


def _reasons(table: ScoreTable, terms: Terms, fitted: Fitted, outcome: Outcome, needed: int) -> list[Reason]:
    settings, sample = table.study.settings, table.study.sample
    violations, clean, false_alarms = outcome["violations"], outcome["clean"], outcome["false_alarms"]
    unscored = len(table.unscored_clean)
    flagged_clean = 0 if false_alarms is None else false_alarms + unscored
    applies: dict[Reason, bool] = {
        "too_many_false_alarms": bool(flagged_clean and flagged_clean / (clean + unscored) > settings.max_false_alarms),
        "no_violations": not violations,
        "no_clean": not clean,
        "reversed": bool(terms.declared_direction and violations and clean and table.curve.auc() < 0.5),
        "too_few_violations": violations < needed,
        "low_agreement": settings.min_alpha is not None and (terms.alpha is None or terms.alpha < settings.min_alpha),
        "not_random": sample.draw is None,
        "seen_ratings": terms.seen_ratings,
        "no_guarantee": fitted.threshold is not None and fitted.recall_bound is None,
        "plan_unfinished": sample.plan_unfinished,
        "partly_scored": terms.partly_scored,
    }
    return [reason for reason, does in applies.items() if does]
