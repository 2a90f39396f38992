"""What each metric may promise now, after all that earlier reports on the criterion have tried."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from calibration.analysis.certificate import MetricScores
from calibration.analysis.document import figure
from calibration.analysis.earlier import Look, Target, Trial
from calibration.analysis.study import ScoreTable, Study
from calibration.stats.spending import ErrorBudget, SeriesAtLook
from calibration.stats.threshold import Promise


class Looks:
    """Every look is paid for again at today's confidence, so all certificates at that confidence hold together."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.scorings = [MetricScores(study, version) for version in study.versions]
        self._budget = self._after_earlier_looks()
        self._promises = self._budget.look(_found(self.now), study.promise.candidates, self._hopeless(self.now))

    @property
    def count(self) -> int:
        """The most that any metric has had, of those that could have certified it."""
        return max((promise.look for promise in self._promises.values()), default=1)

    @property
    def targets_tried(self) -> list[Target]:
        return list(dict.fromkeys(look.target for look in [*self.study.earlier, self.now]))

    def promise(self, index: int) -> Promise:
        """For one of `scorings`. One that has seen the ratings is held to what new ratings would be."""
        return self._promises[_series(self.now, self.now.trials[index])]

    def next_promise(self, index: int | None) -> Promise:
        """For the same metric with more violations, or for a first metric."""
        if index is None:
            return self.at_another_target()
        offers = self._budget.offers(_found(self.now), self.study.promise.candidates)
        return offers[_series(self.now, self.now.trials[index])]

    def at_another_target(self) -> Promise:
        untried: dict[Hashable, SeriesAtLook] = dict.fromkeys(
            range(len(self.scorings) or 1), SeriesAtLook(self.now.target.recall, 0)
        )
        return self._budget.offers(untried, self.study.promise.candidates)[0]

    def for_a_new_version(self) -> Promise:
        """If it came now, and the next report looked at it with the others."""
        found = _found(self.now) | {None: SeriesAtLook(self.now.target.recall, 0)}
        return self._after_earlier_looks().look(found, self.study.metrics_tried + 1, self._hopeless(self.now))[None]

    def combined(self, table: ScoreTable, seen_ratings: bool) -> Promise:
        """A combination has one more metric's share. It is fitted anew at each look, so each is its first."""
        candidates = self.study.promise.candidates + 1
        budget = ErrorBudget(self.study.settings.confidence, shared_by=candidates)
        now = replace(self.now, combination=_trial(table, "", "", 0, "held_out", seen_ratings))
        for look in [*self._earlier, now]:
            if trial := look.combination:
                series = (_series(look, trial), trial.violations, look.metrics_tried)
                promise = budget.look({series: _counted(look, trial)}, candidates)[series]
        return promise

    @cached_property
    def now(self) -> Look:
        study, sample = self.study, self.study.sample
        unexplained = bool(study.of_unknown_origin.any())
        return Look(
            target=Target.of(study.criterion, study.settings),
            population=sample.population,
            drawn="random" if sample.draw else "unknown" if unexplained else "targeted",
            unexplained=unexplained,
            planned=sample.draw.planned if sample.draw else None,
            plan_unfinished=sample.plan_unfinished,
            metrics_tried=study.metrics_tried,
            trials=[
                replace(
                    _trial(each.table, *each.version.identity, each.fitted_on, each.has_seen_ratings),
                    fresh_since=each.fresh_since,
                    hopeless=each.is_hopeless,
                )
                for each in self.scorings
            ],
        )

    def _after_earlier_looks(self) -> ErrorBudget:
        budget = ErrorBudget(self.study.settings.confidence)
        for look in self._earlier:
            budget.look(_found(look), max(look.metrics_tried, 1), self._hopeless(look))
        return budget

    def _hopeless(self, look: Look) -> set[Hashable]:
        """The series that had no chance at that look, under its limit on false alarms or under today's."""
        limit = max(look.target.max_false_alarms, self.now.target.max_false_alarms)
        known = {
            (_series(each, trial), trial.violations)
            for each in (look, self.now)
            for trial in each.trials
            if trial.hopeless and each.target.max_false_alarms >= limit
        }
        return {series for series, found in _found(look).items() if (series, found.violations) in known}

    @cached_property
    def _earlier(self) -> list[Look]:
        return list(_chances_to_stop(self.study.earlier, self.now))[::-1]


def _chances_to_stop(earlier: Sequence[Look], now: Look) -> Iterator[Look]:
    """The looks at which a lead could have stopped with a certificate, from the latest back.

    One before a planned size was no such chance, unless the plan was then changed. One at ratings of unknown origin
    was, if they were then declared random.
    """
    plan_kept, settled = now.planned, now
    for look in reversed(earlier):
        if look.drawn == "random":
            if not look.trials:
                continue
            if not look.plan_unfinished:
                plan_kept, settled = look.planned, look
                yield look
            elif look.planned != plan_kept:
                plan_kept = None
                yield look
        elif look.drawn == "unknown" and _takes_in(settled, look):
            yield replace(look, population=settled.population)


def _takes_in(later: Look, unknown: Look) -> bool:
    if later.drawn != "random":
        return later.drawn == "unknown"
    most, then = (max((trial.violations for trial in look.trials), default=0) for look in (later, unknown))
    return not later.unexplained and most >= then


def _trial(table: ScoreTable, metric: str, fingerprint: str, rewrites: int, fitted_on: str, seen: bool) -> Trial:
    counts = int(table.violation.sum()), figure(table.design_effect)
    return Trial(metric, fingerprint, rewrites, fitted_on, table.flag_when, *counts, seen)


def _found(look: Look) -> dict[Hashable, SeriesAtLook]:
    return {_series(look, trial): _counted(look, trial) for trial in look.trials}


def _counted(look: Look, trial: Trial) -> SeriesAtLook:
    return SeriesAtLook(look.target.recall, 0 if trial.seen_ratings else trial.violations, trial.design_effect)


def _series(look: Look, trial: Trial) -> Hashable:
    """All that must stay the same for the misses to be one walk."""
    scores = trial.metric, trial.fingerprint, trial.rewrites, trial.flag_when
    sample = look.population, trial.fitted_on, trial.fresh_since, trial.seen_ratings
    return *scores, *sample, look.target.recall, look.target.verdict, look.target.violation
