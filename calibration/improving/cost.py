"""What scoring would cost, found by a dry run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from annotate.transcripts.conversation import Conversation
from calibration.chat.protocol import ChatError, Prompt, Reply
from calibration.scorefile import Score
from calibration.scorers.protocol import Resources
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import JUDGES, CriterionScorer

CHARACTERS_A_TOKEN = 4
TOKENS_AN_ANSWER = 40


@dataclass(frozen=True)
class Cost:
    calls: int = 0
    tokens: int = 0  # Roughly, sent and received. A model's thinking comes on top.


@dataclass
class Unanswering:
    """Stands in for a judge, and notes the size of each prompt."""

    name: str = ""
    address: str = ""
    keeps_history: bool = False
    sizes: list[int] = field(default_factory=list)

    def reply(self, prompt: Prompt) -> Reply:
        self.sizes.append(sum(len(message["content"]) for message in prompt.messages))
        raise ChatError("it was not called")


def cost_of(
    metric: CriterionScorer, conversations: Iterable[Conversation], known: Mapping[str, Sequence[Score]] | None = None
) -> Cost:
    """It needs no judge. What is in the scorer's cache, or `known` by conversation id, costs nothing."""
    resources = metric.scorer.resources
    judge = Unanswering(resources.judge.name, resources.judge.address) if resources.judge else Unanswering()
    dry = CriterionScorer(metric.spec, build_scorer(metric.spec, metric.criterion, replace(resources, judge=judge)))
    for conversation in conversations if metric.spec.type in JUDGES else ():
        dry.score(conversation, (known or {}).get(conversation.id, ()))
    return Cost(len(judge.sizes), sum(judge.sizes) // CHARACTERS_A_TOKEN + TOKENS_AN_ANSWER * len(judge.sizes))


def cost_of_a_thousand(metric: CriterionScorer, like: Sequence[Conversation]) -> Cost:
    uncached = CriterionScorer(metric.spec, build_scorer(metric.spec, metric.criterion, Resources()))
    cost, scale = cost_of(uncached, like), 1000 / max(len(like), 1)
    return Cost(round(cost.calls * scale), int(round(cost.tokens * scale, -3)))
