"""The two studies that a plan's hours can buy, and the statement that each is likely to allow. It loads scipy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from django.db.models import Sum

from annotate.kit.words import at_least, at_most, counted, listed, percent, setting
from annotate.refusals import Refusal
from annotate.rubrics.schema import CalibrationSettings
from calibration.plans.models import Plan
from calibration.plans.stages import USUAL_CONVERSATIONS, Timetable
from calibration.reports.drawing import band_sizes
from calibration.reports.wording.numbers import amount
from calibration.stats import budget
from calibration.stats.budget import Band, Forecast
from calibration.stats.planning import certifying
from calibration.stats.threshold import Promise

_KINDS = {"reading": "a first look", "full": "a full sheet", "quick": "“nothing wrong”"}


class Choice(NamedTuple):
    aim: Plan.Aim
    statement: str  # Empty: the hours buy none.
    forecast: Forecast
    notes: list[str]
    is_enough: bool = False


def bands_for(timetable: Timetable, sizes: Sequence[int]) -> list[Band]:
    return budget.expected_bands(sum(sizes), timetable.plan.rate / 100, list(sizes))


class Proposal:
    def __init__(self, timetable: Timetable) -> None:
        self.timetable, self.plan, self.pace = timetable, timetable.plan, timetable.pace
        self.rate = self.plan.rate / 100
        self.settings = timetable.rubric.calibration if timetable.rubric else CalibrationSettings()
        self.conversations = timetable.queue.transcripts or USUAL_CONVERSATIONS

    @cached_property
    def choices(self) -> list[Choice]:
        """The better one first: a certificate if the hours reach it, since that gives the rate too."""
        rate, certificate = self._for_the_rate(), self._for_a_certificate()
        is_better = certificate.is_enough or (certificate.statement and not rate.statement)
        return [certificate, rate] if is_better else [rate, certificate]

    @property
    def assumptions(self) -> Iterator[str]:
        def times(names: list[str]) -> str:
            return listed(f"{round(getattr(self.pace, name), 2):g} for {_KINDS[name]}" for name in names)

        if measured := [name for name in _KINDS if name in self.timetable.measured]:
            yield f"Minutes measured in this project: {times(measured)}."
        if assumed := [name for name in _KINDS if name not in measured]:
            yield f"Minutes assumed, until your raters have been timed: {times(assumed)}."
        if not self.timetable.queue.transcripts:
            yield f"There are no conversations yet, so it assumes {self.conversations:,}."
        alarms = "" if self._bands else f" and flags {percent(budget.FALSE_ALARMS)} of clean conversations"
        yield f"Assumed: the judge catches {percent(budget.JUDGE_RECALL)} of violations{alarms}."
        if self._sizes:
            sizes, is_exact = self._sizes
            flags = "about " * (not is_exact) + counted(sizes[0], "conversation")
            yield f"Known: “{self.timetable.metric}” flags {flags}."
        yield "If your guess and these hold, four studies in five do as well as this. The report rests on neither."

    @cached_property
    def _bands(self) -> list[Band] | None:
        return bands_for(self.timetable, self._sizes[0]) if self._sizes else None

    @cached_property
    def _sizes(self) -> tuple[list[int], bool] | None:
        with suppress(Refusal):
            if self.timetable.rubric and (metric := self.timetable.metric):
                return band_sizes(self.plan.project, metric)
        return None

    def _minutes(self, aim: Plan.Aim) -> float:
        """A draw that is under way counts with what it has had."""
        draw = self.plan.draw
        if draw is None or bool(draw.bands) != (aim == Plan.Aim.RATE):
            return self.timetable.minutes_to_draw
        had = self.plan.project.assignments.filter(draw=draw).aggregate(seconds=Sum("seconds", default=0))
        return self.timetable.minutes_to_draw + had["seconds"] / 60

    def _for_the_rate(self) -> Choice:
        bands = self._bands or budget.expected_bands(self.conversations, self.rate)
        size = budget.size_by_score(self._minutes(Plan.Aim.RATE), self.pace, bands)
        found = budget.forecast_by_score(size, self.pace, bands, self.settings.confidence)
        quick = " A fine one takes one key, and a second rater’s agreement." * (self.pace.panel > 1)
        notes = [
            f"Raters get more of what the judge flags, and cannot tell which those are.{quick}",
            "You also learn how many of the judge’s flags are right. It gives the judge no certificate.",
        ]
        return Choice(Plan.Aim.RATE, _under(found), found, notes)

    def _for_a_certificate(self) -> Choice:
        affordable = int(self._minutes(Plan.Aim.CERTIFICATE) / self.pace.by_panel)
        available = self.conversations - sum(each.conversations for each in self.timetable.portions.values())
        found = budget.forecast_at_random(min(affordable, available), self.pace, self.rate, self.settings.confidence)
        target = setting(self.settings.recall)
        needs = certifying(found.conversations, self.rate, Promise(self.settings.recall, self.settings.confidence))
        notes = [f"Every rater reads a plain random sample. {_under(found)}".strip()]
        if needs.is_enough:
            notes.append("The raters must also agree, and the judge must miss few and not flag too much.")
            return Choice(
                Plan.Aim.CERTIFICATE, f"The judge catches at least {target} of violations.", found, notes, True
            )
        if needs.recall:
            notes.insert(0, "That is too little for a certificate, and holds only if the judge misses none.")
        if needs.conversations:
            hours = needs.conversations * self.pace.by_panel / 60
            lacking = f" You have only {self.conversations:,}." * (needs.conversations > self.conversations)
            notes.append(
                f"To say that it catches {target} takes {counted(needs.violations, 'violation')}: about "
                f"{needs.conversations:,} conversations, and {amount(hours)} hours.{lacking}"
            )
        if needs.rate:
            notes.append(f"These hours would do on a topic where {at_most(needs.rate)} of conversations fail.")
        statement = f"The judge catches at least {at_least(needs.recall)} of violations." if needs.recall else ""
        return Choice(Plan.Aim.CERTIFICATE, statement, found, notes)


def _under(found: Forecast) -> str:
    return (
        f"The violation rate is under {at_most(found.rate_bound)}." if found.rate_bound and found.rate_bound < 1 else ""
    )
