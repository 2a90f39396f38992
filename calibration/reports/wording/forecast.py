"""What a study can show for the hours available, and what to change if that is too little."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from annotate.kit.words import at_least, at_most, counted, percent, setting
from calibration.reports.wording.numbers import amount
from calibration.stats.planning import GOOD_CHANCE, Forecast, RatingBudget, forecast


@dataclass(frozen=True)
class StudyGoals:
    budget: RatingBudget
    violation_rate: float
    recall: float
    confidence: float
    metrics: int

    def forecast(self) -> Forecast:
        return forecast(self.budget, self.violation_rate, self.recall, self.confidence, self.metrics)


class StudyChange(NamedTuple):
    title: str
    effect: str
    cost: str


class StudyForecast(NamedTuple):
    forecast: Forecast
    enough: bool
    headline: str
    can_show: list[str]
    changes: list[StudyChange]


def outlook(goals: StudyGoals, transcripts: int) -> StudyForecast:
    found = goals.forecast()
    enough, needed = found.chance_to_certify >= GOOD_CHANCE, found.conversations_needed
    runs_out, lacking = 0 < transcripts < found.conversations, (needed or 0) - transcripts
    if runs_out and needed and lacking <= 0:  # Hours are left over, so the figures are those of what there is to rate.
        readings = transcripts * goals.budget.raters_per_item
        budget = replace(goals.budget, rater_hours=readings * goals.budget.minutes_per_conversation / 60)
        found = replace(goals, budget=budget).forecast()
    headline = (
        f"These hours are {'enough' if enough else 'too few'} to certify {setting(goals.recall)} recall. That takes "
        f"{counted(found.violations_needed, 'violation')}, and {counted(found.conversations, 'random conversation')} "
        f"would hold about {amount(found.violations)}."
    )
    if runs_out and lacking > 0:
        headline += f" The project has only {counted(transcripts, 'transcript')}, so import at least {lacking:,} more."
    return StudyForecast(found, enough, headline, _can_show(goals, found), [] if enough else _changes(goals, found))


def chance(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _can_show(goals: StudyGoals, found: Forecast) -> list[str]:
    shown = []
    if found.rate_bound is not None:
        shown.append(f"That the violation rate is under about {at_most(found.rate_bound)}, if your guess is right.")
    if found.supported_recall:
        shown.append(f"That a threshold which misses none of them catches at least {at_least(found.supported_recall)}.")
    if goals.budget.raters_per_item > 1 and found.conversations:
        shown.append("How far the raters agree, and where the rubric is unclear.")
    return shown


def _changes(goals: StudyGoals, found: Forecast) -> list[StudyChange]:
    changes = []
    if found.rate_needed is not None:
        effect = f"These hours suffice where {at_most(found.rate_needed)} or more of the conversations are violations."
        cost = "Filter by topic, scenario or keyword, and never by the metric. The certificate covers only those."
        changes.append(StudyChange("Draw from a narrower population", effect, cost))
    if goals.budget.raters_per_item > 1:
        effect = (
            f"The same hours cover {counted(found.screened_conversations, 'conversation')}, and the chance of enough "
            f"violations is {chance(found.screened_chance_to_certify)}."
        )
        cost = "One rater reads first. The promise is then about the violations that this rater notices."
        changes.append(StudyChange("Screen", effect, cost))
    if goals.metrics > 1:
        effect = f"With one, {counted(replace(goals, metrics=1).forecast().violations_needed, 'violation')} suffice."
        changes.append(
            StudyChange("Try fewer metrics", effect, "Choose and tune the metric on other conversations first.")
        )
    if reachable := _reachable_recall(goals):
        effect = f"These hours have an 80% chance to certify a recall of {percent(reachable)}."
        changes.append(StudyChange("Promise less", effect, "More violations may get past the threshold."))
    if found.conversations_needed and found.hours_needed:
        effect = f"{counted(found.conversations_needed, 'conversation')} give an 80% chance of enough violations."
        changes.append(StudyChange("Find more hours", effect, f"{amount(found.hours_needed)} rater hours in all."))
    return changes


def _reachable_recall(goals: StudyGoals) -> float | None:
    lower = (step / 20 for step in range(19, 9, -1) if step / 20 < goals.recall)
    return next(
        (each for each in lower if replace(goals, recall=each).forecast().chance_to_certify >= GOOD_CHANCE), None
    )
