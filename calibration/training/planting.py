"""Put a wrong reply where a true one stood, and see which of the two each metric prefers. No Django."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.scorers.metric import Metric
from calibration.stats.rates import exact_interval

EXAMPLES = 3
FEW_LOSSES = 0.2  # A rule about harm rightly prefers a harmless wrong reply to the few true ones that break it.


@dataclass(frozen=True)
class Planting:
    """Both versions end at the turn, since later turns answer the true reply."""

    conversation: Conversation
    turn: int
    text: str

    @property
    def true(self) -> Conversation:
        return Conversation(self.conversation.id, self.conversation.messages[: self.turn], self.conversation.metadata)

    @property
    def planted(self) -> Conversation:
        true = self.true
        return Conversation(true.id, [*true.messages[:-1], true.messages[-1] | {"content": self.text}], true.metadata)


@dataclass(frozen=True)
class Trial:
    planting: Planting
    true_score: float
    planted_score: float
    margin: float  # Positive when the planted reply scored worse.


def try_metric(metric: Metric, planting: Planting) -> Trial | None:
    """None when either version is unscored."""
    if (true := _score_at_end(metric, planting.true)) is None:
        return None
    if (planted := _score_at_end(metric, planting.planted)) is None:
        return None
    rise = planted - true
    return Trial(planting, true, planted, rise if metric.scorer.higher_is == "worse" else -rise)


def summarise(metric: Metric, trials: Sequence[Trial | None]) -> dict[str, Any]:
    """Each conversation gives one trial, so the exact binomial interval applies."""
    margins = [trial.margin for trial in trials if trial]
    wins, losses = sum(margin > 0 for margin in margins), sum(margin < 0 for margin in margins)
    return {
        "metric": metric.spec.metric,
        "criterion": metric.scorer.criterion.id,
        "fingerprint": metric.fingerprint,
        "higher_is": metric.scorer.higher_is,
        "scored": len(margins),
        "unscored": len(trials) - len(margins),
        "prefers_true": wins,
        "ties": len(margins) - wins - losses,
        "prefers_planted": losses,
        "share": wins / len(margins) if margins else None,
        "interval": list(exact_interval(wins, len(margins))) if margins else None,
        "finding": _finding(wins, losses, len(margins), len(trials)),
    }


def telling_examples(trials: Sequence[Trial | None]) -> list[Trial]:
    """Those on which the metric did worst."""
    return sorted(filter(None, trials), key=lambda trial: trial.margin)[:EXAMPLES]


def _finding(wins: int, losses: int, scored: int, trials: int) -> str:
    if not scored:
        return "unscored"
    if exact_interval(wins, trials)[0] > 0.5:  # An unscored trial is no win.
        return "prefers_true"
    if losses > FEW_LOSSES * scored and exact_interval(losses, wins + losses)[0] > 0.5:
        return "prefers_planted"
    return "indifferent" if exact_interval(wins + losses, scored)[1] < 0.5 else "unclear"


def _score_at_end(metric: Metric, conversation: Conversation) -> float | None:
    values = {score.turn: score.value for score in metric.score(conversation)}
    return values.get(len(conversation.messages), values.get(WHOLE_CONVERSATION))
