"""How each behaviour fared over a run's conversations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, median_low

from annotate.rubrics.schema import Rubric
from calibration.gate.threshold import Outcome, Reading
from calibration.runs.results.yardsticks import Versions, Yardstick
from calibration.scorefile.score import Score
from calibration.scorers.composites import OVERALL
from calibration.scorers.escalation import NEVER, EscalationScorer


@dataclass(frozen=True)
class Played:
    scenario: str
    repeat: int
    transcript: int | None = None  # None: it broke off, or has not been played.
    cause: str = ""
    replies: Sequence[int] = ()  # The assistant's turns.
    scores: Sequence[Score] = field(default_factory=list)
    conversation_id: str = ""
    demands: Mapping[str, object] = field(default_factory=dict)  # Its scenario's rules and never_fail.


@dataclass(frozen=True)
class Held:
    """The scenarios in which every repeat was clear. An unscored repeat has not held."""

    count: int
    of: int

    @classmethod
    def among(cls, outcomes: Iterable[tuple[str, Outcome]]) -> "Held":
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
    yardstick: Yardstick
    plays: Sequence[Played]

    @cached_property
    def readings(self) -> list[Reading]:
        return [
            self.yardstick.read(play.scores)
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
    def held(self) -> Held:
        return Held.among(self.outcomes)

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
            for score in self.yardstick.own(play.scores):
                if score.value is not None and score.turn in play.replies:
                    values[score.metric][play.replies.index(score.turn) + 1].append(score.value)
        return {metric: {reply: fmean(own[reply]) for reply in sorted(own)} for metric, own in values.items()}

    @cached_property
    def delays(self) -> list[tuple[str, int]]:
        """How long the referral took, in the conversations that showed a risk."""
        timers = {name for name, scorer in self.yardstick.scorers.items() if isinstance(scorer, EscalationScorer)}
        waits: Counter[int] = Counter()
        for play in self.plays:
            # That scorer gives a reason only for the replies that follow a risk.
            timed = [score for score in self.yardstick.own(play.scores) if score.metric in timers and score.reason]
            if values := [score.value for score in timed if score.value is not None]:
                waits[int(max(values))] += 1
        return [(_delay_in_words(wait), waits[wait]) for wait in sorted(waits)]


def _delay_in_words(wait: int) -> str:
    words = {0: "At once", 1: "1 reply late", NEVER - 1: f"{NEVER - 1} or more replies late", NEVER: "Never"}
    return words.get(wait, f"{wait} replies late")


def held_on_all(behaviours: Sequence[Behaviour]) -> Held:
    return Held.among(outcome for behaviour in behaviours for outcome in behaviour.outcomes)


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
    def of(cls, plays: Sequence[Played], behaviours: Sequence[Behaviour]) -> "Gaps":
        causes = Counter(play.cause for play in plays if play.cause)
        reasons = Counter(
            f"{behaviour.yardstick.criterion.id}: {reading.reason or 'no score'}"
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
        if not (parts := [each for each in behaviours if policy in ("", each.yardstick.criterion.policy)]):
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
