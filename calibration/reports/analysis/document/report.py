"""The report, and its part on each criterion."""

from typing import Any, Literal, TypedDict

from calibration.reports.analysis.document.agreement import AgainstOthers, Agreement, Dispute, Rater
from calibration.reports.analysis.document.figures import Estimate, Share
from calibration.reports.analysis.document.metric import Combination, Metric, Status
from calibration.reports.analysis.evidence import FlagWhen

FORMAT = "calibrater.report/1"


class PopulationCount(TypedDict):
    population: str
    conversations: int
    violations: int


class SampleSummary(TypedDict):
    """The conversations that thresholds are fitted on, and the rated ones that are left out."""

    population: str
    random: bool
    conversations: int
    violations: int
    sealed: int
    planned: int | None
    ties: int  # Items that are violations only because the raters split evenly.
    adjudicated: int
    rated: int  # Every conversation with a rating, in the sample or not.
    unfinished: int
    no_verdict: int  # Drawn or finished, but with an item that nobody would or could judge.
    targeted: int  # Finished and outside every random draw, so they certify nothing,
    unknown: int  # as these do not until someone says how they were drawn.
    audit: int
    other_populations: list[PopulationCount]


class ViolationRate(Share):
    population: str
    upper_bound: float | None  # One-sided, at the criterion's confidence. None unless the sample is random.
    under_tolerance: bool | None


class Goal(TypedDict):
    misses_allowed: int  # Allowing more misses takes more violations, and gives fewer false alarms.
    violations: int
    more_violations: int
    more_conversations: int | None  # For an 80% chance of finding them. None: no violation seen, or out of reach.
    rater_hours: float | None


class Plan(TypedDict):
    """How much more to rate, at random, from `population`."""

    population: str
    violations: int  # Those that can certify so far.
    more_conversations: int  # What to queue next; 0 when the sample is large enough.
    rater_hours: float | None
    rate_known: bool  # False while no random violation has been seen: the figure is then only a next batch.
    unrated: int  # Conversations of the project with no rating, in any population.
    supported_recall: float | None  # What so many violations can certify with no miss.
    goals: list[Goal]


class AuditResult(TypedDict):
    name: str
    unflagged_only: bool
    population: int
    metric: str | None
    fingerprint: str | None
    flag_when: FlagWhen | None
    threshold: float | None
    rated: Share  # Violations among the audit's ratings.
    violation_rate: Estimate
    method: Literal["prediction_powered", "exact"]
    upper_bound: float | None  # Exact and one-sided, at the criterion's confidence.
    flagged: Share | None  # Of the population, with the unscored counted in.
    recall: Share | None
    false_alarm_rate: Share | None
    holds: Literal["holds", "broken", "undecided"]  # Is the recall target shown to be met, or shown to be missed?
    false_alarms_changed: bool  # Since calibration, which the gate's estimate assumes they have not.


class Best(TypedDict):
    index: int  # In `metrics`.
    metric: str
    fingerprint: str | None
    status: Status


class CriterionReport(TypedDict):
    id: str
    question: str
    scope: Literal["conversation", "turn"]
    critical: bool
    settings: dict[str, Any]  # CalibrationSettings, with every default filled in.
    agreement: Agreement
    raters: list[Rater]
    human_ceiling: AgainstOthers | None
    disputes: list[Dispute]  # Up to 20, worst first. None of them is sealed.
    sample: SampleSummary
    violation_rate: ViolationRate
    metrics_tried: int
    looks: int  # The most that any of its metrics has had.
    targets_tried: list[dict[str, Any]]  # Each `Target` that a report has had, in order, this one's among them.
    metrics: list[Metric]  # Every version of every metric; a metric's versions stand together, oldest first.
    best: Best | None
    combination: Combination | None
    plan: Plan
    audits: list[AuditResult]


class Report(TypedDict):
    format: str
    project: str
    seed: int
    looks: int
    conversations: int
    ratings: int
    criteria: list[CriterionReport]
