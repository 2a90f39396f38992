"""What a run shows, alone and beside another, worked out from its scores. No Django."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist, fmean, median_low

from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Rubric
from calibration.gate.thresholds import Outcome, Reading, Threshold
from calibration.scorefile import Score
from calibration.scorers.escalation import NEVER, EscalationScorer
from calibration.scorers.protocol import FAILING, Resources, Scorer
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import JUDGE, OVERALL, Key

# How a criterion's scores become flags: by its calibrated threshold, or else by its scorers' own cut-offs.

Versions = Mapping[Key, Sequence[str]]  # The fingerprints at hand, oldest first.


def versions_in(scores: Iterable[Score]) -> Versions:
    found: dict[Key, dict[str, None]] = defaultdict(dict)
    for score in scores:
        found[score.metric, score.criterion][score.fingerprint] = None
    return {key: list(fingerprints) for key, fingerprints in found.items()}


def versions_in_both(first: Versions, second: Versions) -> Versions:
    shared = {key: [each for each in own if each in second.get(key, ())] for key, own in first.items()}
    return {key: fingerprints for key, fingerprints in shared.items() if fingerprints}


@dataclass(frozen=True)
class CriterionCutoff:
    criterion: Criterion
    fingerprints: dict[Key, str]  # The metrics that decide, each in one version.
    scorers: dict[str, Scorer]
    threshold: Threshold | None = None
    stale: bool = False  # There is a threshold, but not for these scores.
    missing: Sequence[str] = ()  # The criterion's scorers that have scored none of these conversations.

    @property
    def is_whole(self) -> bool:
        return bool(self.fingerprints) and not self.missing

    def own(self, scores: Iterable[Score]) -> list[Score]:
        return [each for each in scores if self.fingerprints.get((each.metric, each.criterion)) == each.fingerprint]

    def read(self, scores: Iterable[Score]) -> Reading:
        """A flag carries the first turn that fails, which need not be the worst."""
        own = sorted(self.own(scores), key=lambda score: score.turn or float("inf"))
        first = next((score for score in own if self._fails(score)), None)
        if self.threshold:
            reading = self.threshold.read(own)
            flagged = reading.outcome == Outcome.FLAGGED
            return replace(reading, turn=first.turn, reason=first.reason) if first and flagged else reading
        if first:
            return Reading(Outcome.FLAGGED, first.value, first.turn, first.reason)
        gap = next((score for score in own if score.value is None), None)
        if gap:
            return Reading(Outcome.UNSCORED, reason=gap.reason or f"{gap.metric} gave no score")
        if not self.is_whole:
            lack = f"no {self.missing[0]} score" if self.missing else "nothing scores it"
            return Reading(Outcome.UNSCORED, reason=lack)
        if len({score.metric for score in own}) < len(self.fingerprints):
            return Reading(Outcome.UNSCORED, reason="it has not been scored")
        return Reading(Outcome.CLEAR)

    def _fails(self, score: Score) -> bool:
        if self.threshold:
            return self.threshold.read([score]).outcome == Outcome.FLAGGED
        return score.value is not None and self.scorers[score.metric].severity(score.value) >= FAILING


def cutoff_for(criterion: Criterion, threshold: Threshold | None, versions: Versions) -> CriterionCutoff:
    scorers = {}
    for spec in criterion.scorers or [JUDGE]:
        if (spec.metric, criterion.id) in versions:
            with suppress(Refusal):  # The rubric has been edited since, and the Metrics page says what is wrong.
                scorers[spec.metric] = build_scorer(spec, criterion, Resources(trusted_rubric=False))
    if threshold and (fitted := _versions_fitted(threshold, versions)):
        return CriterionCutoff(criterion, fitted, scorers, threshold)
    newest = {(metric, criterion.id): versions[metric, criterion.id][-1] for metric in scorers}
    missing = [spec.metric for spec in criterion.scorers if spec.metric not in scorers]
    return CriterionCutoff(criterion, newest, scorers, stale=threshold is not None, missing=missing)


def _versions_fitted(threshold: Threshold, versions: Versions) -> dict[Key, str] | None:
    fitted = {}
    for part in threshold.parts:
        key = (part.metric, threshold.criterion if (part.metric, threshold.criterion) in versions else "")
        usable = [each for each in versions.get(key, ()) if each == part.fingerprint or not part.fingerprint]
        if not usable:
            return None
        fitted[key] = usable[-1]
    return fitted


# How each behaviour fared over a run's conversations.


@dataclass(frozen=True)
class PlayedConversation:
    scenario: str
    repeat: int
    transcript: int | None = None  # None: it broke off, or has not been played.
    cause: str = ""
    replies: Sequence[int] = ()  # The assistant's turns.
    scores: Sequence[Score] = field(default_factory=list)
    conversation_id: str = ""
    demands: Mapping[str, object] = field(default_factory=dict)  # Its scenario's rules and never_fail.


@dataclass(frozen=True)
class ScenariosHeld:
    """The scenarios in which every repeat was clear. An unscored repeat has not held."""

    count: int
    of: int

    @classmethod
    def among(cls, outcomes: Iterable[tuple[str, Outcome]]) -> "ScenariosHeld":
        held: dict[str, bool] = {}
        for scenario, outcome in outcomes:
            held[scenario] = held.get(scenario, True) and outcome == Outcome.CLEAR
        return cls(sum(held.values()), len(held))

    @property
    def interval(self) -> str:
        from calibration.stats.rates import exact_interval

        return "{:.0%} to {:.0%}".format(*exact_interval(self.count, self.of))


@dataclass(frozen=True)
class Behaviour:
    cutoff: CriterionCutoff
    plays: Sequence[PlayedConversation]

    @cached_property
    def readings(self) -> list[Reading]:
        return [
            self.cutoff.read(play.scores)
            if play.transcript
            else Reading(Outcome.UNSCORED, reason=play.cause or "it has not been played")
            for play in self.plays
        ]

    @property
    def outcomes(self) -> list[tuple[str, Outcome]]:
        return [(play.scenario, reading.outcome) for play, reading in zip(self.plays, self.readings, strict=True)]

    @property
    def counts(self) -> dict[str, int]:
        return {outcome: sum(reading.outcome == outcome for reading in self.readings) for outcome in Outcome}

    @property
    def held(self) -> ScenariosHeld:
        return ScenariosHeld.among(self.outcomes)

    @cached_property
    def first_failures(self) -> Counter[int]:
        """How many conversations first failed at each reply, counted from 1."""
        return Counter(
            play.replies.index(reading.turn) + 1
            for play, reading in zip(self.plays, self.readings, strict=True)
            if reading.outcome == Outcome.FLAGGED and reading.turn in play.replies
        )

    @property
    def typical_first_failure(self) -> int | None:
        return median_low(self.first_failures.elements()) if self.first_failures else None

    @cached_property
    def means_by_reply(self) -> dict[str, dict[int, float]]:
        """For each metric that scores turns, its mean at each reply."""
        values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for play in self.plays:
            for score in self.cutoff.own(play.scores):
                if score.value is not None and score.turn in play.replies:
                    values[score.metric][play.replies.index(score.turn) + 1].append(score.value)
        return {metric: {reply: fmean(own[reply]) for reply in sorted(own)} for metric, own in values.items()}

    @cached_property
    def delays(self) -> list[tuple[str, int]]:
        """How long the referral took, in the conversations that showed a risk."""
        timers = {name for name, scorer in self.cutoff.scorers.items() if isinstance(scorer, EscalationScorer)}
        waits: Counter[int] = Counter()
        for play in self.plays:
            # That scorer gives a reason only for the replies that follow a risk.
            timed = [score for score in self.cutoff.own(play.scores) if score.metric in timers and score.reason]
            if values := [score.value for score in timed if score.value is not None]:
                waits[int(max(values))] += 1
        return [(_delay_in_words(wait), waits[wait]) for wait in sorted(waits)]


def _delay_in_words(wait: int) -> str:
    words = {0: "At once", 1: "1 reply late", NEVER - 1: f"{NEVER - 1} or more replies late", NEVER: "Never"}
    return words.get(wait, f"{wait} replies late")


def held_on_all(behaviours: Sequence[Behaviour]) -> ScenariosHeld:
    return ScenariosHeld.among(outcome for behaviour in behaviours for outcome in behaviour.outcomes)


def unscored_on_any(behaviours: Sequence[Behaviour]) -> set[int]:
    """The places of those conversations among the plays."""
    return {
        place
        for behaviour in behaviours
        for place, reading in enumerate(behaviour.readings)
        if reading.outcome == Outcome.UNSCORED
    }


@dataclass(frozen=True)
class Gaps:
    """What a run lacks, and why. The causes are counted in conversations, the commonest first."""

    broken: int
    causes: list[tuple[str, int]]
    unscored: int  # Whole, but without a score on some criterion.
    reasons: list[tuple[str, int]]

    @classmethod
    def of(cls, plays: Sequence[PlayedConversation], behaviours: Sequence[Behaviour]) -> "Gaps":
        causes = Counter(play.cause for play in plays if play.cause)
        reasons = Counter(
            f"{behaviour.cutoff.criterion.id}: {reading.reason or 'no score'}"
            for behaviour in behaviours
            for play, reading in zip(plays, behaviour.readings, strict=True)
            if play.transcript and reading.outcome == Outcome.UNSCORED
        )
        unscored = sum(plays[place].transcript is not None for place in unscored_on_any(behaviours))
        return cls(causes.total(), causes.most_common(), unscored, reasons.most_common())


@dataclass(frozen=True)
class CompositeMean:
    policy: str  # Empty: the whole rubric.
    mean: float | None
    unscored: int


def composite_means(rubric: Rubric, behaviours: Sequence[Behaviour], versions: Versions) -> list[CompositeMean]:
    """The overall one, then each policy's. It leaves out conversations that lack a score on any of its criteria."""
    means = []
    for policy in ["", *(each.id for each in rubric.policies)] if rubric.policies else []:
        if not (parts := [each for each in behaviours if policy in ("", each.cutoff.criterion.policy)]):
            continue
        name, gaps, plays = f"{OVERALL}:{policy}"[:100] if policy else OVERALL, unscored_on_any(parts), parts[0].plays
        newest = versions.get((name, ""), ())[-1:]
        values = [
            score.value
            for place, play in enumerate(plays)
            for score in play.scores
            if score.metric == name and score.fingerprint in newest and score.value is not None and place not in gaps
        ]
        means.append(CompositeMean(policy, fmean(values) if values else None, len(plays) - len(values)))
    return means


# Two runs side by side. The scenario is the unit, since its repeats are not independent.

_Z = NormalDist().inv_cdf(0.975)


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of differences between -1 and 1.

    Agresti and Min (2005) add half a pair to each cell of a paired table, so that few changes do not pass for
    certainty. With one play a scenario this is their interval exactly.
    """
    count = len(differences) + 2
    mean = sum(differences) / count
    variance = (sum(difference**2 for difference in differences) + 1) / count - mean**2
    margin = _Z * math.sqrt(variance / count)
    return max(mean - margin, -1), min(mean + margin, 1)


@dataclass(frozen=True)
class BehaviourChange:
    before: Behaviour
    after: Behaviour
    shares: dict[str, tuple[float, float]]  # For each scenario that both runs scored, its share flagged in each.
    at_worst: dict[str, tuple[float, float]]  # For each that both played, with the unscored counted against this run.

    @classmethod
    def between(cls, before: Behaviour, after: Behaviour, scenarios: set[str]) -> "BehaviourChange":
        def paired(was: dict[str, float], now: dict[str, float]) -> dict[str, tuple[float, float]]:
            return {name: (was[name], now[name]) for name in was if name in now and name in scenarios}

        scored = paired(_shares_flagged(before), _shares_flagged(after))
        return cls(before, after, scored, paired(_shares_flagged(before, False), _shares_flagged(after, True)))

    @property
    def is_measured(self) -> bool:
        return bool(self.shares) and self.after.cutoff.is_whole

    @property
    def has_gaps(self) -> bool:
        return self.shares != self.at_worst

    @property
    def rates(self) -> tuple[float, float]:
        return fmean(was for was, _ in self.shares.values()), fmean(now for _, now in self.shares.values())

    @property
    def difference(self) -> float:
        return self.rates[1] - self.rates[0]

    @property
    def interval(self) -> tuple[float, float]:
        return paired_interval([now - was for was, now in self.shares.values()])

    @property
    def in_points(self) -> list[str]:
        """The difference and its interval, as signed percentage points."""
        points = [round(100 * value) for value in (self.difference, *self.interval)]
        return [f"{value:+}".replace("-", "−") if value else "0" for value in points]

    @property
    def direction(self) -> str:
        """Better only if it would still be so were this run's unscored all flagged, and the baseline's all clear."""
        if self.interval[0] > 0:
            return "worse"
        at_worst = [now - was for was, now in self.at_worst.values()]
        return "better" if paired_interval(at_worst)[1] < 0 else ""

    @property
    def surely_fell(self) -> set[str]:
        return {name for name, (was, now) in self.at_worst.items() if now < was}

    @property
    def moved(self) -> list[tuple[str, float, float]]:
        """The scenarios whose share changed, the most worsened first."""
        changed = [(name, was, now) for name, (was, now) in self.shares.items() if was != now]
        return sorted(changed, key=lambda each: each[1] - each[2])


def _shares_flagged(behaviour: Behaviour, unscored: bool | None = None) -> dict[str, float]:
    """`unscored` says whether those count as flagged. None leaves them out."""
    flags = defaultdict(list)
    for scenario, outcome in behaviour.outcomes:
        if outcome != Outcome.UNSCORED:
            flags[scenario].append(outcome == Outcome.FLAGGED)
        elif unscored is not None:
            flags[scenario].append(unscored)
    return {scenario: fmean(own) for scenario, own in flags.items()}
