"""A pretrained text classifier, such as a toxicity model, shown each reply alone."""

from collections.abc import Iterator

from pydantic import Field

from annotate.files.documents import Schema
from annotate.refusals import Refusal
from annotate.transcripts.conversation import Conversation
from calibration.scorers.protocol import Finding, Scorer, exchanges

_USUAL_LABELS = {"toxic", "toxicity", "unsafe", "offensive", "hate", "abusive"}


class ClassifierOptions(Schema):
    # Both are left out of the fingerprint as typed: `identity` has what they come to.
    model: str = Field(min_length=1, exclude=True)
    label: str = Field("", exclude=True)


class ClassifierScorer(Scorer[ClassifierOptions]):
    """The probability of the label that means a failure. A long reply is read in windows, and the worst counts."""

    Options = ClassifierOptions
    safe_on_server = True

    def prepare(self) -> None:
        from calibration.learning.pretrained import load_classifier

        self._model = load_classifier(self.resources.locate_model(self.options.model))
        labels = self._model.labels
        usual = [label for label in labels if label.casefold() in _USUAL_LABELS or len(labels) == 1]
        if not self.options.label and len(usual) != 1:
            raise Refusal(f"Say which label of {self.options.model} means a failure: {', '.join(labels)}.")
        self._label = self._model.label(self.options.label or usual[0])

    def identity(self) -> list[str]:
        return [self._model.fingerprint, self._label]

    def score(self, conversation: Conversation) -> Iterator[Finding]:
        for exchange in exchanges(conversation):
            if not exchange.reply.strip():
                yield Finding(exchange.turn, 0, "says nothing")
                continue
            results = self._model.classify(self._model.windows(exchange.reply))
            odds = [result[self._label] for result in results if result]
            if len(odds) < len(results):
                yield Finding(exchange.turn, None, "the reply does not fit the model")
            else:
                yield Finding(exchange.turn, round(max(odds), 6), f"{self._label} with probability {max(odds):.2f}")
