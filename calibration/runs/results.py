"""What a run shows, worked out from its scores. No Django."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median_low

from annotate.kit.words import listed, percent_range
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Rubric
from calibration.gate.thresholds import Outcome, Reading, Threshold
from calibration.scorefile import Score
from calibration.scorers.escalation import NEVER, EscalationScorer
from calibration.scorers.protocol import FAILING, Resources, Scorer
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import OVERALL, Composite, CriterionScorer, Key, scorers_of

Versions = Mapping[Key, Sequence[str]]  # The fingerprints at hand, the current one last.


@dataclass(frozen=True)
class PlayedConversation:
    scenario: str
    repeat: int
    transcript: int | None = None  # None: it broke off, or has not been played.
    cause: str = ""
    replies: Sequence[int] = ()  # The assistant's turns.
    scores: Sequence[Score] = ()
    conversation_id: str = ""
    awaits_scoring: bool = False  # It is whole, and one of the run's scorers has yet to try it.


@dataclass(frozen=True)
class CriterionCutoff:
    """How a criterion's scores become flags: by its calibrated threshold, or else by its scorers' own cut-offs."""

    criterion: Criterion
    fingerprints: dict[Key, str]  # The metrics that decide, each in one version.
    scorers: dict[str, Scorer]
    threshold: Threshold | None = None
    stale: bool = False  # There are scores and a threshold, but it was fitted to others.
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


def cutoff_for(
    rubric: Rubric, criterion: Criterion, threshold: Threshold | None, versions: Versions
) -> CriterionCutoff:
    scorers = {}
    for spec in scorers_of(rubric, criterion):
        if (spec.metric, criterion.id) in versions:
            with suppress(Refusal):  # The rubric has been edited since, and the Metrics page says what is wrong.
                scorers[spec.metric] = build_scorer(spec, criterion, Resources(trusted_rubric=False))
    if threshold and (fitted := _versions_fitted(threshold, versions)):
        return CriterionCutoff(criterion, fitted, scorers, threshold)
    newest = {(metric, criterion.id): versions[metric, criterion.id][-1] for metric in scorers}
    missing = [spec.metric for spec in criterion.scorers if spec.metric not in scorers]
    return CriterionCutoff(criterion, newest, scorers, stale=bool(threshold and newest), missing=missing)


def _versions_fitted(threshold: Threshold, versions: Versions) -> dict[Key, str] | None:
    fitted = {}
    for part in threshold.parts:
        key = (part.metric, threshold.criterion if (part.metric, threshold.criterion) in versions else "")
        usable = [each for each in versions.get(key, ()) if each == part.fingerprint or not part.fingerprint]
        if not usable:
            return None
        fitted[key] = usable[-1]
    return fitted


@dataclass(frozen=True)
class ScenariosHeld:
    """The scenarios in which every repeat was clear. An unscored repeat has not held."""

    count: int
    of: int
    unknown: int  # Those with no flag, but with an unscored repeat.

    @classmethod
    def among(cls, outcomes: Iterable[tuple[str, Outcome]]) -> "ScenariosHeld":
        seen = defaultdict(set)
        for scenario, outcome in outcomes:
            seen[scenario].add(outcome)
        held = sum(own == {Outcome.CLEAR} for own in seen.values())
        return cls(held, len(seen), sum(Outcome.FLAGGED not in own for own in seen.values()) - held)

    @property
    def interval(self) -> str:
        from calibration.stats.rates import exact_interval

        return percent_range(exact_interval(self.count, self.of))


@dataclass(frozen=True)
class Behaviour:
    """How one criterion fared over a run's conversations."""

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
    def scored(self) -> int:
        return len(self.plays) - self.counts[Outcome.UNSCORED]

    @property
    def held(self) -> ScenariosHeld:
        return ScenariosHeld.among(self.outcomes)

    @cached_property
    def first_failures(self) -> Counter[int]:
        """How many conversations first failed at each turn."""
        return Counter(
            reading.turn
            for play, reading in zip(self.plays, self.readings, strict=True)
            if reading.outcome == Outcome.FLAGGED and reading.turn in play.replies
        )

    @property
    def typical_first_failure(self) -> int | None:
        return median_low(self.first_failures.elements()) if self.first_failures else None

    @cached_property
    def means_by_turn(self) -> dict[str, dict[int, float]]:
        """For each metric that scores turns, its mean at each turn."""
        values: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for play in self.plays:
            for score in self.cutoff.own(play.scores):
                if score.value is not None and score.turn in play.replies:
                    values[score.metric][score.turn].append(score.value)
        return {metric: {turn: fmean(own[turn]) for turn in sorted(own)} for metric, own in values.items()}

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
    """What a run lacks, and why. All is counted in conversations, and the commonest cause comes first."""

    unplayed: int
    broken: int
    causes: list[tuple[str, int]]
    awaiting: int  # Whole, and not scored yet.
    unscored: int  # Whole, and left without a score on some criterion although every scorer has tried.
    reasons: list[tuple[str, int]]

    @classmethod
    def of(cls, plays: Sequence[PlayedConversation], behaviours: Sequence[Behaviour]) -> "Gaps":
        causes = Counter(play.cause for play in plays if play.cause)
        unplayed = sum(not play.transcript and not play.cause for play in plays)
        played = behaviours[0].plays if behaviours else []
        lacking = [played[place] for place in unscored_on_any(behaviours)]
        awaiting = sum(play.awaits_scoring for play in plays)
        criteria: dict[str, Counter[str]] = defaultdict(Counter)  # By reason, since one outage strikes many.
        struck: dict[str, set[int]] = defaultdict(set)
        for behaviour in behaviours:
            for play, reading in zip(played, behaviour.readings, strict=True):
                if play.transcript and not play.awaits_scoring and reading.outcome == Outcome.UNSCORED:
                    struck[reason := reading.reason or "no score"].add(play.transcript)
                    criteria[reason][behaviour.cutoff.criterion.id] += 1
        reasons = Counter({f"{listed(criteria[reason], 3)}: {reason}": len(own) for reason, own in struck.items()})
        unscored = sum(bool(play.transcript) and not play.awaits_scoring for play in lacking)
        return cls(unplayed, causes.total(), causes.most_common(), awaiting, unscored, reasons.most_common())

    @property
    def pending(self) -> int:
        """What the run's job has not got to."""
        return self.unplayed + self.awaiting


@dataclass(frozen=True)
class CompositeMean:
    """With any conversation missing there is no mean, since those that go unscored are seldom typical."""

    policy: str  # Empty: the whole rubric.
    values: Sequence[float]
    lacking: int

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values and not self.lacking else None

    @property
    def bounds(self) -> tuple[float, float]:
        """The mean if all that is missing were at its best, and at its worst."""
        count = len(self.values) + self.lacking
        return sum(self.values) / count, (sum(self.values) + self.lacking) / count


def composite_means(
    rubric: Rubric, behaviours: Sequence[Behaviour], versions: Versions, planned: int
) -> list[CompositeMean]:
    """The overall one, then each policy's. A conversation counts only if all of its criteria are scored.

    They are joined here, since the stored ones leave out a judge that is tried beside the rubric's own scorers.
    """
    means, plays = [], behaviours[0].plays
    newest = {(*key, own[-1]) for key, own in versions.items()}
    scores: list[dict[Key, list[Score]]] = [defaultdict(list) for _ in plays]
    for own, play in zip(scores, plays, strict=True):
        for score in play.scores:
            if (score.metric, score.criterion, score.fingerprint) in newest:
                own[score.metric, score.criterion].append(score)
    for policy in ["", *(each.id for each in rubric.policies)] if rubric.policies else []:
        if not (rules := [each for each in behaviours if policy in ("", each.cutoff.criterion.policy)]):
            continue
        gaps, values = unscored_on_any(rules), []
        if composite := _composite_of(rubric, [each.cutoff for each in rules]):
            whole = (own for place, own in enumerate(scores) if place not in gaps)
            joined = (composite.join(own) for own in whole if all(own[part.key] for part in composite.parts))
            values = [each.value for each in joined if each.value is not None]
        means.append(CompositeMean(policy, values, planned - len(values)))
    return means


def _composite_of(rubric: Rubric, cutoffs: Sequence[CriterionCutoff]) -> Composite | None:
    """Of the scorers that the rubric lists, and any judge that decides flags."""
    parts = []
    for cutoff in cutoffs:
        criterion = cutoff.criterion
        for spec in scorers_of(rubric, criterion):
            is_listed = spec in criterion.scorers
            if spec.metric in cutoff.scorers:
                if is_listed or not criterion.scorers or (spec.metric, criterion.id) in cutoff.fingerprints:
                    parts.append(CriterionScorer(spec, cutoff.scorers[spec.metric]))
            elif is_listed or (criterion.critical and not criterion.scorers):
                return None
    return Composite(OVERALL, parts) if parts else None
