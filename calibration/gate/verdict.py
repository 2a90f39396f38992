"""A run's scores read against the thresholds, and the form of what the gate decides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from annotate.files.spelling import key
from annotate.refusals import BadFile, Refusal
from calibration.gate.index import Kind, ScoreIndex
from calibration.gate.plays import Plays, ScoredConversation
from calibration.gate.thresholds import Outcome, Threshold, Thresholds, Unchecked
from calibration.scorefile import Score, ScoreColumns


@dataclass(frozen=True)
class ScoredRun:
    plays: dict[str, Plays]  # By criterion.
    criteria: list[Unchecked]  # All that its scores name, as they would stand with no threshold.
    versions: dict[tuple[str, str], set[str]]  # The fingerprints that were read, by criterion and metric.


def read_run(thresholds: Thresholds, scores: ScoreColumns | list[Score], name: str, version: str = "") -> ScoredRun:
    """`version` is the fingerprint of the scores that carry none."""
    run = ScoreIndex(scores if isinstance(scores, ScoreColumns) else ScoreColumns.of(scores))
    if not run.ids:
        raise BadFile.at(name, None, "it holds no scores", "Check the step that wrote it.")
    kinds = [kind._replace(fingerprint=kind.fingerprint or version) for kind in run.kinds()]
    try:
        thresholds.refuse_other_versions(kinds)
    except Refusal as stale:
        raise Refusal(f"{name}: {stale}") from stale
    for entry in thresholds.thresholds:
        _require_metrics(entry, kinds, name)
    _refuse_near_misses(thresholds, kinds, name)
    scenarios = run.scenarios()
    plays = {
        entry.criterion: Plays(run.ids, scenarios, run.never_fail(entry.criterion), *entry.read_all(run))
        for entry in thresholds.thresholds
    }
    versions = {
        (entry.criterion, part.metric): {score.fingerprint for score in entry.scores_of(part.metric, kinds)} - {""}
        for entry in thresholds.thresholds
        for part in entry.parts
    }
    criteria = [as_unchecked(score.criterion, score.never_fail) for score in kinds if score.criterion]
    return ScoredRun(plays, criteria, versions)


def as_unchecked(criterion: str, never_fail: bool) -> Unchecked:
    return Unchecked(criterion=criterion, critical=never_fail, reason="a scenario may never fail on it" * never_fail)


def _require_metrics(threshold: Threshold, kinds: list[Kind], name: str) -> None:
    for part in threshold.parts:
        if not threshold.scores_of(part.metric, kinds):
            held = ", ".join(sorted({score.metric for score in kinds})[:10])
            cause = f"it has no {part.metric} score for {threshold.criterion} (its metrics: {held})"
            raise BadFile.at(name, None, cause, "Score with the rubric and metrics that were calibrated.")


def _refuse_near_misses(thresholds: Thresholds, kinds: list[Kind], name: str) -> None:
    """Rows under another spelling would be passed over, and the worst score might be among them."""
    wanted = {(part.metric, entry.criterion) for entry in thresholds.thresholds for part in entry.parts}
    metrics = {metric for metric, _ in wanted}
    criteria = {"", *(each.casefold() for _, each in wanted), *(e.criterion.casefold() for e in thresholds.unchecked)}
    for metric, criterion in sorted(wanted):
        for kind in kinds:
            if key(kind.metric) != key(metric) or (kind.criterion and key(kind.criterion) != key(criterion)):
                continue
            if kind.metric not in metrics:
                cause = f"it has scores of both {metric} and {kind.metric}, which may be one metric"
            elif kind.criterion.casefold() not in criteria:
                cause = f"it has scores for {kind.criterion}, which may be the criterion {criterion}"
            else:
                continue
            raise BadFile.at(name, None, cause, "Spell it as the thresholds do, or give it a name of its own.")


class Verdict(StrEnum):
    """From best to worst."""

    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}[self]


@dataclass(frozen=True)
class CriterionVerdict:
    """A verdict on one criterion, the sentences that explain it, and the figures behind them."""

    verdict: Verdict
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def joined(rulings: Sequence[CriterionVerdict]) -> CriterionVerdict:
    """The worst verdict, with the worst news first."""
    ordered = sorted(rulings, key=lambda ruling: -list(Verdict).index(ruling.verdict))
    figures = {name: figure for ruling in ordered for name, figure in ruling.figures.items()}
    return CriterionVerdict(ordered[0].verdict, " ".join(ruling.reason for ruling in ordered if ruling.reason), figures)


@dataclass(frozen=True)
class FlaggedReply:
    """What the chatbot said at the turn that decided a flag."""

    scenario: str
    conversation_id: str
    turn: int
    text: str


@dataclass(frozen=True)
class CriterionResult:
    threshold: Threshold
    plays: Plays
    ruling: CriterionVerdict
    new: frozenset[str] = frozenset()  # The flagged conversations that were clear in the baseline.
    replays: Plays = field(default_factory=Plays)
    verdicts: Mapping[str, bool] = field(default_factory=dict)
    worst_replies: Sequence[FlaggedReply] = ()  # Known only to `check`, which has the transcripts.
    # For each scenario in doubt that the baseline has a score for. None where nothing was compared.
    worse: Mapping[str, bool] | None = None

    def riskiest_first(self, plays: Iterable[ScoredConversation]) -> list[ScoredConversation]:
        """The unscored come last."""
        sign = -1 if self.threshold.flag_when == ">=" else 1
        return sorted(plays, key=lambda play: (not play.is_scored, sign * (play.reading.value or 0)))

    @property
    def worst_plays(self) -> list[ScoredConversation]:
        """The riskiest flagged play of each scenario that the ruling blames."""
        blamed = [name for kind in ("never_fail", "broken", "unsettled") for name in self.ruling.figures.get(kind, ())]
        flagged = self.riskiest_first(play for play in (self.plays + self.replays).doubtful if play.is_flagged)
        riskiest = {play.name: play for play in reversed(flagged)}
        return [riskiest[name] for name in dict.fromkeys(blamed) if name in riskiest]

    @cached_property
    def flagged(self) -> Plays:
        """Unscored ones included. New ones come first, then those with a score."""
        plays = self.plays.doubtful
        scored = plays.are_not(Outcome.UNSCORED)
        ranks = [2 * (key not in self.new) - is_scored for key, is_scored in zip(plays.ids, scored, strict=True)]
        return plays.at(sorted(range(len(plays)), key=ranks.__getitem__))

    @property
    def unscored(self) -> int:
        return self.plays.doubtful.count(Outcome.UNSCORED)

    def as_document(self) -> dict[str, Any]:
        flagged = self.flagged
        return {
            "id": self.threshold.criterion,
            "verdict": self.ruling.verdict.value,
            "conversations": len(self.plays),
            "flagged": len(flagged),
            "unscored": self.unscored,
            "reason": self.ruling.reason,
            "metric": self.threshold.metric,
            "status": self.threshold.status,
            "critical": self.threshold.critical,
            **self.ruling.figures,
            **({"worst_replies": list(map(asdict, self.worst_replies))} if self.worst_replies else {}),
            "flagged_ids": list(flagged.ids),
        }


@dataclass(frozen=True)
class GateResult:
    thresholds: Thresholds
    mode: str
    criteria: list[CriterionResult]
    unchecked: list[Unchecked]
    warnings: list[str]

    @property
    def verdict(self) -> Verdict:
        unknown = [Verdict.INCONCLUSIVE for each in self.unchecked if each.critical]
        return max([*(result.ruling.verdict for result in self.criteria), *unknown], key=list(Verdict).index)

    def as_document(self) -> dict[str, Any]:
        return {
            "format": "calibrater.gate/1",
            "verdict": self.verdict.value,
            "mode": self.mode,
            "project": self.thresholds.project,
            "release": self.thresholds.release,
            "criteria": [result.as_document() for result in self.criteria],
            "covers": {"criteria": len(self.criteria), "of": len(self.criteria) + len(self.unchecked)},
            "unchecked": [each.model_dump(include={"criterion", "critical", "reason"}) for each in self.unchecked],
            "warnings": self.warnings,
        }


def outage(plays: Plays, where: str = "") -> CriterionVerdict | None:
    """When most scores are missing, the flags say more about the scorer than about the chatbot."""
    unscored = plays.doubtful.count(Outcome.UNSCORED)
    if 2 * unscored <= len(plays):
        return None
    return CriterionVerdict(
        Verdict.INCONCLUSIVE,
        f"Over half of the conversations{where} are unscored: {unscored:,} of {len(plays):,}. "
        "Check the chatbot and the scorer, then run again.",
    )
