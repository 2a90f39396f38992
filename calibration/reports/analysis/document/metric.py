"""Can a metric stand in for the raters?"""

from typing import Literal, TypedDict

from annotate.rubrics.settings import Objective
from calibration.reports.analysis.document.figures import Estimate, Share
from calibration.reports.analysis.evidence import FlagWhen

Status = Literal["certified", "provisional", "unusable"]
Reason = Literal[
    "too_many_false_alarms",
    "no_violations",
    "no_clean",
    "reversed",
    "too_few_violations",
    "low_agreement",
    "not_random",
    "seen_ratings",
    "no_guarantee",
    "plan_unfinished",
    "partly_scored",
]
# fresh: only sealed conversations and those rated since this version was tried. held_out: those it was not trained on.
FittedOn = Literal["all", "fresh", "held_out"]


class Outcome(TypedDict):
    """What a threshold does to rated conversations. Without violations there is none, and three of these are None."""

    threshold: float | None
    violations: int
    caught: int | None
    clean: int
    false_alarms: int | None


class Certificate(Outcome):
    status: Status
    reasons: list[Reason]
    flag_when: FlagWhen
    recall_bound: float | None  # None with no_violations or no_guarantee.
    violations_needed: int
    design_effect: float  # Over 1 when scenarios repeat; the bound is then approximate.
    looks: int  # This one, and the earlier ones at this target that had enough violations to certify.


class PerThousand(TypedDict):
    violation_rate: float
    caught: Estimate
    missed: Estimate
    false_alarms: Estimate
    wrong_flags: Estimate  # The share of flags that are false alarms.


class Bin(TypedDict):
    """Scores from `low` to `high`. A score on an edge is in the riskier bin, and no bin straddles the threshold."""

    low: float
    high: float
    violations: int
    clean: int
    flagged: bool


class CurvePoint(TypedDict):
    """A point of both the ROC and the precision-recall curve. The riskiest threshold comes first."""

    threshold: float
    recall: float
    false_alarm_rate: float
    precision: float


class ReliabilityPoint(TypedDict):
    score: float  # The mean of a band of scores.
    violation_rate: Share


class ObjectiveResult(Outcome):
    objective: Objective
    undefined: str | None  # precision_out_of_reach, when no threshold meets the target.
    recall: Share  # These three are cross-validated.
    false_alarm_rate: Share
    precision: Share


class Variation(Outcome):
    """The threshold refitted with one thing changed: the verdict rule, a rater left out, or all ratings let in."""

    change: Literal["verdict", "without_rater", "all_ratings"]
    name: str


class Slice(TypedDict):
    key: str
    value: str
    recall: Share
    false_alarm_rate: Share
    worse: list[Literal["recall", "false_alarms"]]  # Than the rest, by more than chance over this many slices.


class Flip(TypedDict):
    conversation: str
    violation: bool
    now_flagged: bool
    before: float
    after: float


class Flips(TypedDict):
    """Against the version before, each at its own threshold."""

    previous: str  # Its fingerprint.
    fixed: int
    broken: int
    sealed: int  # How many of those are sealed, and so never listed.
    conversations: list[Flip]  # Up to 50, the broken first.


class Association(TypedDict):
    auc: float | None
    average_precision: float | None
    pearson: float | None
    spearman: float | None
    kendall: float | None
    kappa: float | None  # For a judge that answers on the rubric's own scale.
    intervals: dict[str, list[float]]  # By the name of the figure.
    undefined: dict[str, str]


class Metric(Certificate, Association):
    metric: str
    fingerprint: str | None
    version: int  # From 1, in the order tried.
    latest: bool
    rewrites: int  # How often its scores were overwritten after a report had shown them.
    independent: bool  # A lead has stated that it was made with none of the ratings in view.
    direction: Literal["declared", "inferred"]
    fitted_on: FittedOn
    fresh_violations: int | None  # With seen_ratings: the violations that this version could certify on so far.
    unscored: int  # Rated, and left out for want of a score. The gate flags such conversations,
    unscored_clean: int  # so these count in `false_alarm_rate`, though not in `false_alarms` or `clean`.
    recall: Share
    false_alarm_rate: Share
    turn_recall: Share | None  # For per-turn scores on a per-turn criterion.
    unflagged_rate: Share  # Violations among the unflagged,
    unflagged_bound: float | None  # and the most that it could be. Approximate; an audit gives an exact one.
    per_thousand: PerThousand | None
    histogram: list[Bin]
    curve: list[CurvePoint]
    reliability: list[ReliabilityPoint]
    objectives: list[ObjectiveResult]
    sensitivity: list[Variation]
    slices: list[Slice]
    flips: Flips | None


class Weight(TypedDict):
    metric: str
    fingerprint: str | None
    riskiest: Literal["highest", "lowest"]  # Which of a conversation's scores is multiplied.
    weight: float
    importance: float  # The weight per standard deviation of risk.
    independent: bool


class Combination(Certificate):
    """`intercept + sum(weight * score)`, fitted on one half of the conversations and certified on the other."""

    weights: list[Weight]
    intercept: float
    fitted_conversations: int
    auc: Estimate
    unscored_clean: int
    false_alarm_rate: Share
    best_alone: Outcome  # The best single metric, on the same half and the same terms.
    helps: bool  # Fewer false alarms than that, by more than chance.
