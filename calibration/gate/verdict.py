"""What the gate decided, in a form that every output is written from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from calibration.gate.run import Play
from calibration.gate.threshold import Threshold
from calibration.gate.thresholds import Thresholds, Unchecked


class Verdict(StrEnum):
    """From best to worst."""

    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}[self]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


@dataclass(frozen=True)
class Ruling:
    """A verdict on one criterion, the sentences that explain it, and the figures behind them."""

    verdict: Verdict
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def joined(rulings: Sequence[Ruling]) -> Ruling:
    """The worst verdict, with the worst news first."""
    ordered = sorted(rulings, key=lambda ruling: -list(Verdict).index(ruling.verdict))
    figures = {name: figure for ruling in ordered for name, figure in ruling.figures.items()}
    return Ruling(ordered[0].verdict, " ".join(ruling.reason for ruling in ordered if ruling.reason), figures)


@dataclass(frozen=True)
class Reply:
    """What the chatbot said at the turn that decided a flag."""

    scenario: str
    conversation_id: str
    turn: int
    text: str


@dataclass(frozen=True)
class CriterionResult:
    threshold: Threshold
    plays: list[Play]
    ruling: Ruling
    new: frozenset[str] = frozenset()  # The flagged conversations that were clear in the baseline.
    replays: Sequence[Play] = ()
    verdicts: Mapping[str, bool] = field(default_factory=dict)
    worst_replies: Sequence[Reply] = ()  # Known only to `check`, which has the transcripts.

    @property
    def worst_plays(self) -> list[Play]:
        """The riskiest flagged play of each scenario that the ruling blames."""
        blamed = [name for kind in ("never_fail", "broken", "unsettled") for name in self.ruling.figures.get(kind, ())]
        sign = 1 if self.threshold.flag_when == ">=" else -1
        flagged = (play for play in (*self.plays, *self.replays) if play.is_flagged)
        riskiest = {play.name: play for play in sorted(flagged, key=lambda play: sign * (play.reading.value or 0))}
        return [riskiest[name] for name in dict.fromkeys(blamed) if name in riskiest]

    @property
    def flagged(self) -> list[Play]:
        """Unscored ones included. New ones come first, then those with a score."""
        flagged = (play for play in self.plays if not play.is_clear)
        return sorted(flagged, key=lambda play: (play.conversation_id not in self.new, not play.is_scored))

    @property
    def unscored(self) -> int:
        return sum(not play.is_scored for play in self.plays)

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
            "flagged_ids": [play.conversation_id for play in flagged],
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
        return worst([*(result.ruling.verdict for result in self.criteria), *unknown])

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


def outage(plays: Sequence[Play], where: str = "") -> Ruling | None:
    """When most scores are missing, the flags say more about the scorer than about the chatbot."""
    unscored = [play for play in plays if not play.is_scored]
    if 2 * len(unscored) <= len(plays):
        return None
    return Ruling(
        Verdict.INCONCLUSIVE,
        f"Over half of the conversations{where} are unscored: {len(unscored):,} of {len(plays):,}. "
        "Check the chatbot and the scorer, then run again.",
    )
