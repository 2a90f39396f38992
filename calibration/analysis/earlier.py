"""What a report saw of one criterion, as far as it bears on later ones. Exports carry these, so they are bounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field

from annotate.rubrics.schema import CalibrationSettings, Criterion

Count = Annotated[int, Field(ge=0, le=10**7)]
Time = Annotated[float, Field(ge=0, le=2**33)]  # Seconds since the epoch.
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Proportion = Annotated[float, Field(gt=0, lt=1)]
Limit = Annotated[float, Field(ge=-1, le=1)]


def violation_line(criterion: Criterion) -> str:
    rule = criterion.violation
    if rule.any_of:
        return " or ".join(sorted(map(str, rule.any_of)))
    return f"{rule.at_or_below} or less" if rule.at_or_above is None else f"{rule.at_or_above} or more"


@dataclass(frozen=True)
class Target:
    """The settings that a lead could change until a result looks good."""

    recall: Proportion
    confidence: Proportion
    verdict: Text
    violation: Text
    max_false_alarms: Limit
    min_alpha: Limit | None
    tolerance: Limit

    @classmethod
    def of(cls, criterion: Criterion, settings: CalibrationSettings) -> Self:
        limits = settings.max_false_alarms, settings.min_alpha, settings.tolerance
        return cls(settings.recall, settings.confidence, settings.verdict, violation_line(criterion), *limits)


@dataclass(frozen=True)
class Trial:
    """One version of a metric, at one look."""

    metric: Text
    fingerprint: Text
    rewrites: Count
    fitted_on: Text
    flag_when: Text
    violations: Count
    design_effect: Annotated[float, Field(ge=1, le=10**7)]
    seen_ratings: bool
    fresh_since: Time = 0.0
    hopeless: bool = False


@dataclass(frozen=True)
class Look:
    target: Target
    population: Text
    drawn: Literal["random", "targeted", "unknown"]
    unexplained: bool  # Some ratings were of unknown origin.
    planned: Count | None
    plan_unfinished: bool
    metrics_tried: Count
    trials: Sequence[Trial]
    combination: Trial | None = None
    at: Time = 0.0

    @property
    def showed_misses(self) -> bool:
        return any(trial.violations for trial in self.trials)
