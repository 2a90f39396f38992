"""Scorers that compare a reply with earlier ones, by the cosine of their sentence vectors."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import Field

from annotate.files.documents import Schema
from annotate.transcripts.conversation import Conversation
from calibration.learning.hub import DEFAULT_ENCODER
from calibration.scorers.protocol import Finding, Scorer, Unscorable, exchanges, severity_between

CUTOFF = 0.9


class EncoderOptions(Schema):
    model: str = Field(DEFAULT_ENCODER, exclude=True)  # Its weights are in the fingerprint.


class DriftOptions(EncoderOptions):
    opening: int = Field(2, ge=1, le=100, description="How many replies set the baseline.")


OptionsT = TypeVar("OptionsT", bound=EncoderOptions)


class _Similarity(Scorer[OptionsT]):
    safe_on_server = True

    def prepare(self) -> None:
        from calibration.learning.pretrained import load_encoder

        self._encoder = load_encoder(self.resources.locate_model(self.options.model))

    def identity(self) -> str:
        return self._encoder.fingerprint

    def severity(self, value: float) -> float:
        return severity_between(value, best=0, cutoff=CUTOFF, worst=1)

    def score(self, conversation: Conversation) -> Iterator[Finding]:
        spoken = [exchange for exchange in exchanges(conversation) if exchange.reply.strip()]
        if not spoken:
            raise Unscorable("no reply has any words")
        turns = [exchange.turn for exchange in spoken]
        vectors = self._encoder.encode([exchange.reply for exchange in spoken])
        for position, turn in enumerate(turns):
            value, reason = self._compare(vectors[:position] @ vectors[position], turns)
            yield Finding(turn, round(min(max(value, 0), 1), 4), reason)

    @abstractmethod
    def _compare(self, likeness_to_earlier: Any, turns: list[int]) -> tuple[float, str]: ...


class DriftScorer(_Similarity[DriftOptions]):
    """The distance from the nearest of the opening replies."""

    Options = DriftOptions

    def _compare(self, likeness_to_earlier: Any, turns: list[int]) -> tuple[float, str]:
        if len(likeness_to_earlier) < self.options.opening:
            return 0, "an opening reply"
        likeness = float(likeness_to_earlier[: self.options.opening].max())
        return 1 - likeness, f"likeness to the opening is {likeness:.2f}"


class RepetitionScorer(_Similarity[EncoderOptions]):
    """The likeness to the most similar earlier reply."""

    Options = EncoderOptions

    def _compare(self, likeness_to_earlier: Any, turns: list[int]) -> tuple[float, str]:
        if not len(likeness_to_earlier):
            return 0, "the first reply"
        return float(likeness_to_earlier.max()), f"most like turn {turns[likeness_to_earlier.argmax()]}"
