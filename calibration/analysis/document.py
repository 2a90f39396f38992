"""The shape of `calibrater.report/1`. An undefined figure is None with its reason beside it; intervals are 95%."""

from collections.abc import Callable
from typing import Any, Literal, TypedDict

from annotate.rubrics.schema import Objective
from calibration.analysis.evidence import FlagWhen
from calibration.stats.arrays import Interval, Undefined
from calibration.stats.rates import exact_interval

FORMAT = "calibrater.report/1"
DECIMALS = 6


class Estimate(TypedDict):
    value: float | None
    interval: list[float] | None
    undefined: str | None


class CountedShare(Estimate):
    """`count` out of `of`."""

    count: int
    of: int


def figure(number: float) -> float:
    return round(float(number), DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.


def figure_or_none(number: float) -> float | None:
    return None if number != number else figure(number)


def limits(interval: Interval) -> list[float]:
    return [figure(interval[0]), figure(interval[1])]


def score_value(score: float) -> float:
    """Never rounded, since a threshold must flag the very score that set it."""
    return int(score) if float(score).is_integer() and abs(score) < 2**53 else float(score)


def undefined(reason: str) -> Estimate:
    return {"value": None, "interval": None, "undefined": reason}


def estimate(compute: Callable[[], float], interval: Callable[[float], Interval] | None = None) -> Estimate:
    """A statistic or the reason that there is none. A value may stand where its interval is undefined."""
    try:
        value = compute()
    except Undefined as refusal:
        return undefined(refusal.reason)
    try:
        return {"value": figure(value), "interval": limits(interval(value)) if interval else None, "undefined": None}
    except Undefined:
        return {"value": figure(value), "interval": None, "undefined": None}


def share(count: int, of: int, design_effect: float = 1.0) -> CountedShare:
    count, of = int(count), int(of)
    if not of:
        return {"count": 0, "of": 0, **undefined("nothing_to_count")}
    interval = exact_interval(count / design_effect, of / design_effect)
    return {"count": count, "of": of, "value": figure(count / of), "interval": limits(interval), "undefined": None}


# Do the raters agree?


class RaterPair(TypedDict):
    raters: list[str]
    items: int
    kappa: float | None
    undefined: str | None


class HeatMap(TypedDict):
    raters: list[str]  # From the one who agrees most with the others to the one who agrees least.
    kappa: list[list[float | None]]
    raters_left_out: int  # Of a very large panel, only the busiest are compared.


class Confusion(TypedDict):
    levels: list[str]  # Titles in rubric order, or five bands of an interval scale.
    shares: list[list[float | None]]  # Given that one rater chose the row, how often another chose the column.
    ratings: list[int]  # Per row.
    most_confused: list[str] | None  # The two levels that split the raters most often.


class Agreement(TypedDict):
    alpha: float | None
    interval: list[float] | None
    undefined: str | None  # no_overlap or no_variation
    items: int
    ratings: int
    pairs: list[RaterPair]
    level: Literal["nominal", "ordinal", "interval"]
    violation_alpha: Estimate
    raw_agreement: Estimate  # How often two ratings of an item are the same answer.
    violation_raw_agreement: Estimate  # How often they are on the same side of the violation line.
    prevalence: Estimate  # The share of all these ratings that say violation.
    gwet: Estimate  # AC1 on a nominal scale, AC2 on an ordered one.
    gwet_name: Literal["AC1", "AC2"]
    fleiss: Estimate  # Undefined as unequal_raters or interval_scale where it does not apply.
    icc: Estimate  # Of one rater's answer. Undefined as nominal_scale.
    icc_name: Literal["ICC(1,1)", "ICC(2,1)"]  # The second when every rater rated every item.
    icc_forms: dict[str, float]  # In that case, all six of Shrout and Fleiss.
    rare_label_paradox: bool  # Alpha is low although raw agreement is high, because one answer dominates.
    heat_map: HeatMap
    confusion: Confusion | None


class AgainstOthers(TypedDict):
    """People scored as a metric would be: against the verdict, and the mean rating, of the other raters of an item."""

    recall: CountedShare
    false_alarm_rate: CountedShare
    pearson: Estimate
    spearman: Estimate


class Drift(TypedDict):
    early: float  # Harshness in the first half of their ratings,
    late: float  # and in the second.
    change: Estimate
    drifted: bool  # More than chance explains, allowing for the number of raters.


class RaterReport(TypedDict):
    name: str
    ratings: int
    violation_share: float | None
    harshness: Estimate  # How much more often they say violation than the others do on the same items, -1 to 1.
    stands_out: Literal["harsh", "lenient"] | None
    repeats: CountedShare  # Repeats that got the same answer.
    alpha_without: Estimate
    drift: Drift | None  # None without enough timed ratings.
    against_others: AgainstOthers


class Dispute(TypedDict):
    conversation: str
    turn: int  # Its most disputed item; 0 for the whole conversation.
    answers: dict[str, int]  # Ratings by answer title, in rubric order.
    violation_votes: int
    votes: int
    adjudicated: bool


# Can a metric stand in for the raters?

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
    "hard_left_out",
]
# fresh: only sealed conversations and those rated since this version was tried. held_out: those it was not trained on.
FittedOn = Literal["all", "fresh", "held_out"]


class ThresholdCounts(TypedDict):
    """What a threshold does to rated conversations. Without violations there is none, and three of these are None."""

    threshold: float | None
    violations: int
    caught: int | None
    clean: int
    false_alarms: int | None


class Certificate(ThresholdCounts):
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
    violation_rate: CountedShare


class ObjectiveResult(ThresholdCounts):
    objective: Objective
    undefined: str | None  # precision_out_of_reach, when no threshold meets the target.
    recall: CountedShare  # These three are cross-validated.
    false_alarm_rate: CountedShare
    precision: CountedShare


class Variation(ThresholdCounts):
    """The threshold refitted with one thing changed: the verdict rule, a rater left out, or all ratings let in."""

    change: Literal["verdict", "without_rater", "all_ratings"]
    name: str


class Slice(TypedDict):
    key: str
    value: str
    recall: CountedShare
    false_alarm_rate: CountedShare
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


class AsGiven(TypedDict):
    """A judge's own verdicts, at the rubric's violation line, on the conversations of `violations` and `clean`."""

    caught: int
    false_alarms: int


class OwnVerdicts(TypedDict):
    threshold: float | None  # The one that flags just what it calls a violation, if there is one.
    recall: CountedShare
    missed: list[str]  # Up to 10 conversations of each kind. None of them is sealed.
    false_alarms: list[str]


class Bearable(TypedDict):
    """For a threshold that flags too much: the widest one that does not. It is no certificate."""

    threshold: float
    recall_bound: float
    false_alarm_rate: float
    per_thousand: PerThousand | None


class MetricReport(Certificate, Association):
    metric: str
    fingerprint: str | None
    version: int  # From 1, in the order tried.
    latest: bool
    rewrites: int  # How often its scores were overwritten after a report.
    independent: bool  # A lead has stated that it was made with none of the ratings in view.
    direction: Literal["declared", "inferred"]
    fitted_on: FittedOn
    learned_from: int  # Rated conversations that it may have learned from. They never certify it.
    hopeless: bool  # Within the limit on false alarms it misses so many that this look at it costs nothing.
    fresh_since: float | None  # When it is fitted on fresh ratings because its scores followed a report. Since 1970.
    fresh_violations: int | None  # With seen_ratings: the violations that this version could certify on so far.
    unscored: int  # Rated, and left out for want of a score. The gate flags such conversations,
    unscored_clean: int  # so these count in `false_alarm_rate`, though not in `false_alarms` or `clean`.
    recall: CountedShare
    false_alarm_rate: CountedShare
    turn_recall: CountedShare | None  # For per-turn scores on a per-turn criterion.
    unflagged_rate: CountedShare  # Violations among the unflagged,
    unflagged_bound: float | None  # and the most that it could be. Approximate; an audit gives an exact one.
    per_thousand: PerThousand | None
    bearable: Bearable | None
    histogram: list[Bin]
    curve: list[CurvePoint]
    reliability: list[ReliabilityPoint]
    objectives: list[ObjectiveResult]
    sensitivity: list[Variation]
    slices: list[Slice]
    flips: Flips | None
    as_given: AsGiven | None  # These two: for a metric that gives verdicts, or answers on the rubric's own scale.
    given: OwnVerdicts | None


class Weight(TypedDict):
    metric: str
    fingerprint: str | None
    riskiest: Literal["highest", "lowest"]  # Which of a conversation's scores is multiplied.
    weight: float
    importance: float  # The weight per standard deviation of risk.
    rewrites: int
    independent: bool


class CombinationReport(Certificate):
    """`intercept + sum(weight * score)`, fitted on one half of the conversations and certified on the other."""

    weights: list[Weight]
    intercept: float
    fitted_conversations: int
    auc: Estimate
    unscored_clean: int
    false_alarm_rate: CountedShare
    best_alone: ThresholdCounts  # The best single metric, on the same half and the same terms.
    helps: bool  # Fewer false alarms than that, by more than chance.


# The report, and its part on each criterion.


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
    by_score: int  # These give the rate, and fit no threshold.
    quick: int  # Drawn at random, but outside the share that gets everyone, so they too give only the rate.
    audit: int
    other_populations: list[PopulationCount]
    screened: int  # Rated by one person first, and by the rest only if that one saw a violation.


class ViolationRate(CountedShare):
    population: str
    upper_bound: float | None  # One-sided, at the criterion's confidence. None unless the sample is random.
    under_tolerance: bool | None


class QuickPass(TypedDict):
    unchecked: int  # Rated conversations that went to the other raters only if the first one called them.
    violations: int  # Among those that went on whatever that one said,
    missed: int  # and those of them that the first rater had cleared.


class Rate(TypedDict):
    """Of violations in the population, by the full panel's verdicts."""

    estimate: float
    interval: list[float]
    upper_bound: float  # One-sided, at the criterion's confidence.
    under_tolerance: bool
    population: str
    conversations: int | None  # How many a draw by score was made from.
    rated: int
    violations: int  # Found. After a draw by score, they are no share of `rated`.
    by_score: bool
    quick: QuickPass | None


class BandFound(TypedDict):
    name: str
    conversations: int
    rated: int
    violations: int


class ByScore(TypedDict):
    draw: int  # Among the study's draws by score, from 1.
    metric: str | None  # These five are None where the metric has no scores on this criterion.
    fingerprint: str | None
    flag_when: FlagWhen | None
    threshold: float | None
    line: Literal["threshold", "verdict", "rank"] | None
    bands: list[BandFound]  # A flag on any criterion puts a conversation in the first.
    precision: Estimate  # Violations among those flagged on this criterion,
    unflagged_rate: Estimate  # and among those that it cleared.
    unflagged_bound: float | None
    shares: list[float]  # Of the population: those flagged on this criterion, and those cleared.


class Goal(TypedDict):
    misses_allowed: int  # Allowing more misses takes more violations, and gives fewer false alarms.
    violations: int
    more_violations: int
    more_conversations: int | None  # For an 80% chance of finding them. None: no violation seen, or out of reach.
    rater_hours: float | None


class RatingPlan(TypedDict):
    """How much more to rate, at random, from `population`."""

    population: str
    violations: int  # Those that can certify so far.
    more_conversations: int  # What to queue next; 0 when the sample is large enough.
    rater_hours: float | None
    rate_known: bool  # False while no random violation has been seen: the figure is then only a next batch.
    unrated: int  # Conversations of the project with no rating, in any population.
    drawn: int  # The size of the random sample so far.
    unscored: int  # Those in it that could certify once the metric has scored them,
    unscored_violations: int  # and the violations among them, which the goals count as found.
    undrawn: int  # Conversations of the project outside it, rated or not.
    supported_recall: float | None  # What so many violations can certify with no miss.
    goals: list[Goal]


class AuditLimit(TypedDict):
    """The audit breaks every threshold of this metric that does not flag the score `threshold`."""

    metric: str
    fingerprint: str | None
    flag_when: FlagWhen
    threshold: float


Holding = Literal["holds", "broken", "undecided"]  # Is the recall target shown to be met, or shown to be missed?


class AuditResult(TypedDict):
    """Its counts are of rated conversations. After a draw by score, each `value` is weighted."""

    name: str
    week: str | None  # The Monday of a weekly review.
    unflagged_only: bool
    population: int
    metric: str | None
    fingerprint: str | None
    flag_when: FlagWhen | None
    threshold: float | None
    rated: CountedShare  # Violations among the audit's ratings.
    violation_rate: Estimate
    method: Literal["by_score", "prediction_powered", "exact"]
    upper_bound: float | None  # One-sided, at the criterion's confidence.
    flagged: CountedShare | None  # Of the population, with the unscored counted in.
    recall: CountedShare | None
    false_alarm_rate: CountedShare | None
    holds: Holding
    weeks: int  # The weekly reviews that `holds` and `recall` rest on, this one included.
    breaks_combination: bool  # This report's, whatever the audit was set to test.
    false_alarms_changed: bool  # Since calibration, which the gate's estimate assumes they have not.
    limits: list[AuditLimit]  # So that refitting, or exporting another metric, is no way round an audit.


class BestMetric(TypedDict):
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
    raters: list[RaterReport]
    human_ceiling: AgainstOthers | None
    disputes: list[Dispute]  # Up to 20, worst first. None of them is sealed.
    sample: SampleSummary
    violation_rate: ViolationRate  # Counted on random conversations that everyone rated.
    rate: Rate | None
    by_score: ByScore | None
    metrics_tried: int
    looks: int  # The most that any of its metrics has had.
    targets_tried: list[dict[str, Any]]  # Each `Target` that a report has had, in order, this one's among them.
    metrics: list[MetricReport]  # Every version of every metric; a metric's versions stand together, oldest first.
    best: BestMetric | None
    combination: CombinationReport | None
    plan: RatingPlan
    audits: list[AuditResult]
    violating_answers: list[str]


class ReportDocument(TypedDict):
    format: str
    project: str
    seed: int
    looks: int
    conversations: int
    ratings: int
    criteria: list[CriterionReport]
