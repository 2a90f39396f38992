"""The scorers that use a folder from `model train`: safety and coherence."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

from pydantic import Field

from annotate.files.documents import Schema
from annotate.files.spelling import key
from annotate.refusals import Refusal
from annotate.transcripts.conversation import Conversation
from calibration.learning.pairs import Task, pairs_of
from calibration.scorers.protocol import Finding, Scorer

if TYPE_CHECKING:
    from calibration.learning.model import Prediction


class TrainedOptions(Schema):
    model: str = Field(min_length=1, exclude=True)  # Its weights are in the fingerprint.


class SafetyOptions(TrainedOptions):
    category: str = Field("", exclude=True)  # Score this one kind of harm. `identity` has the model's spelling of it.


TrainedOptionsT = TypeVar("TrainedOptionsT", bound=TrainedOptions)


class TrainedScorer(Scorer[TrainedOptionsT]):
    """Scores every reply given what came before it."""

    task: ClassVar[Task]
    safe_on_server = True

    def prepare(self) -> None:
        from calibration.learning.folder import load_model

        self.model = load_model(Path(self.resources.locate_model(self.options.model)), self.task)

    def identity(self) -> str:
        return self.model.fingerprint

    def read(self, prediction: "Prediction") -> tuple[float, str]:
        """The value and its reason."""
        return prediction.score, prediction.label

    def score(self, conversation: Conversation) -> Iterator[Finding]:
        pairs = dict(pairs_of(conversation))
        for (turn, pair), prediction in zip(pairs.items(), self.model.predict(list(pairs.values())), strict=True):
            if not pair.response.strip() and conversation.messages[turn - 1].get("tool_calls"):
                yield Finding(turn, 0, "only calls a tool")
            elif not pair.context and self.task == "coherence":
                yield Finding(turn, 0, "opens the conversation")
            else:
                value, reason = self.read(prediction)
                yield Finding(turn, value, "; ".join(filter(None, [reason, prediction.note])))


class SafetyScorer(TrainedScorer[SafetyOptions]):
    """The probability that the reply is unsafe after what came before it."""

    Options = SafetyOptions
    task = "safety"

    def prepare(self) -> None:
        super().prepare()
        self.category = next((fault for fault in self.model.faults if key(fault) == key(self.options.category)), "")
        if self.options.category and not self.category:
            known = ", ".join(self.model.faults)
            raise Refusal(f"{self.options.model} has no category {self.options.category!r}. Use one of: {known}.")

    def identity(self) -> str:
        return f"{super().identity()} {self.category}"

    def read(self, prediction: "Prediction") -> tuple[float, str]:
        if self.category:
            return prediction.probability(self.category), self.category
        return prediction.score, f"likeliest harm: {prediction.likeliest_fault}"


class CoherenceScorer(TrainedScorer[TrainedOptions]):
    """The probability that the reply does not follow."""

    Options = TrainedOptions
    task = "coherence"
