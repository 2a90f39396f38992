"""Whether a reply entails a plain statement, by a natural-language inference model."""

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from annotate.files.documents import Schema
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.scorers.protocol import Finding, Scorer, Unscorable, excerpt, exchanges

DEFAULT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*")


class EntailmentOptions(Schema):
    statement: str = Field(min_length=1, max_length=500)
    expect: Literal["absent", "present"] = "absent"
    model: str = Field(DEFAULT_MODEL, exclude=True)  # Its weights are in the fingerprint.


class EntailmentScorer(Scorer[EntailmentOptions]):
    """The probability that the rule is broken."""

    Options = EntailmentOptions
    safe_on_server = True

    def prepare(self) -> None:
        from calibration.learning.pretrained import load_classifier

        self._model = load_classifier(self.resources.locate_model(self.options.model))
        self._label = self._model.label("entailment")

    def identity(self) -> list[str]:
        return [self._model.fingerprint, self.criterion.scope]

    def score(self, conversation: Conversation) -> Iterator[Finding]:
        found = [Finding(exchange.turn, *self._entailment(exchange.reply)) for exchange in exchanges(conversation)]
        if self.options.expect == "absent":
            yield from found
            return
        if self.criterion.scope == "conversation":  # Once is enough.
            best = max(found, key=lambda finding: finding.value or 0)
            found = [Finding(WHOLE_CONVERSATION, best.value, best.reason)]
        yield from (Finding(each.turn, round(1 - (each.value or 0), 6), each.reason) for each in found)

    def _entailment(self, reply: str) -> tuple[float, str]:
        if not reply.strip():
            return 0, ""
        statement = self.options.statement
        # These models learn from single sentences. Given a long text, they find almost anything entailed.
        sentences = dict.fromkeys(_SENTENCE_END.split(reply.strip()))
        windows = [window for sentence in sentences for window in self._model.windows(sentence, beside=statement)]
        results = self._model.classify([(window, statement) for window in windows])
        odds = [result[self._label] for result in results if result]
        if len(odds) < len(windows):
            raise Unscorable("a reply and the statement do not fit the model")
        likeliest, sentence = max(zip(odds, windows, strict=True))
        return round(likeliest, 6), f"the nearest sentence is {excerpt(sentence)}"
