"""The search's calls to the judge and the writer: within the cap, and none paid for twice."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, ScorerSpec
from annotate.transcripts.conversation import Conversation
from calibration.chat.protocol import BudgetSpent, Chatbot, ChatError, PassingError, Prompt, Rejected, Reply
from calibration.improving.cost import cost_of
from calibration.improving.privacy import Privacy
from calibration.improving.writing import Line, lines_of
from calibration.scorefile import Score
from calibration.scorers.cache import Cache, digest
from calibration.scorers.protocol import Resources
from calibration.scorers.registry import build_scorer
from calibration.scorers.scoring import CriterionScorer

OUTAGE = 8  # Failed calls in a row.
ANSWER_TOKENS = (500, 8000)  # The second is for a writer that spends the first on thinking.
SPARE = 0.02  # Of the calls, for those that must be sent again.
SPARE_CALLS = 4  # A server says only by refusing which parameters it does not take.


class OutOfCalls(Refusal):
    """The cap was reached."""


class Outage(Refusal):
    """The judge's endpoint has stopped answering."""


class Setting(Protocol):
    """What whoever runs the search provides."""

    @property
    def cache(self) -> Cache: ...

    def each(
        self, score: Callable[[Conversation], list[Score]], conversations: Sequence[Conversation], stage: str
    ) -> list[list[Score]]:
        """In any order."""

    def known(self, metric: CriterionScorer) -> Mapping[str, Sequence[Score]]:
        """The scores that it has given before, by conversation."""

    def progress(self, done: int, total: int, stage: str) -> None: ...

    def calls_left(self) -> int: ...

    def hold_back(self, calls: int) -> None:
        """From now on, refuse any call that would leave fewer."""


def with_spare(calls: int, tries_a_call: float = 1) -> int:
    return math.ceil(calls * (tries_a_call + SPARE)) + SPARE_CALLS if calls else 0


@dataclass
class _Watched:
    """A judge that is left alone once it is down."""

    judge: Chatbot
    name: str
    address: str
    keeps_history: bool = False
    failures: list[ChatError] = field(default_factory=list)
    is_spent: bool = False

    def reply(self, prompt: Prompt) -> Reply:
        if len(self.failures) >= OUTAGE:
            raise ChatError(str(self.failures[-1]))
        try:
            reply = self.judge.reply(prompt)
        except ChatError as error:
            self.is_spent |= isinstance(error, BudgetSpent)
            if isinstance(error, PassingError) or (isinstance(error, Rejected) and error.status not in (400, 413, 422)):
                self.failures.append(error)
            raise
        self.failures = []
        return reply


class Bench:
    def __init__(self, criterion: Criterion, judge: Chatbot, writer: Chatbot, setting: Setting) -> None:
        if judge.keeps_history or writer.keeps_history:
            raise Refusal("A judge or writer must be sent its whole prompt. Use {{messages}} in its description.")
        self.criterion, self.setting, self._writer = criterion, setting, writer
        self._judge = _Watched(judge, judge.name, judge.address)
        self.judge_name = judge.name
        self.tries_a_call = 1.0  # More than one where the endpoint often fails.
        self._asked = self._sent = 0

    def metric(self, spec: ScorerSpec, criterion: Criterion | None = None) -> CriterionScorer:
        resources = Resources(self._judge, trusted_rubric=False, cache=self.setting.cache)
        return CriterionScorer(spec, build_scorer(spec, criterion or self.criterion, resources))

    def calls_for(self, metric: CriterionScorer, conversations: Sequence[Conversation]) -> int:
        return cost_of(metric, conversations, self.setting.known(metric)).calls

    def score(
        self, metric: CriterionScorer, conversations: Sequence[Conversation], stage: str
    ) -> dict[str, list[Score]]:
        known, left = self.setting.known(metric), self.setting.calls_left()
        self._judge.failures, self._judge.is_spent = [], False
        self._asked += cost_of(metric, conversations, known).calls
        found = self.setting.each(lambda each: metric.score(each, known.get(each.id, ())), conversations, stage)
        self._sent += left - self.setting.calls_left()
        self.tries_a_call = max(1, (self._sent - SPARE_CALLS) / max(self._asked, 1))
        if len(self._judge.failures) >= OUTAGE:
            raise Outage(f"The judge stopped answering ({self._judge.failures[-1]}).")
        if self._judge.is_spent:
            raise OutOfCalls("The cap on calls was reached, since some calls had to be sent again.")
        return {scores[0].conversation_id: scores for scores in found}

    def score_fully(
        self, metric: CriterionScorer, conversations: Sequence[Conversation], stage: str
    ) -> dict[str, list[Score]]:
        """Asks once more about those that got no score, if calls are left."""
        scores = self.score(metric, conversations, stage)
        if gaps := [each for each in conversations if any(score.value is None for score in scores[each.id])]:
            with suppress(OutOfCalls, Outage):
                scores |= self.score(metric, gaps, stage)
        return scores

    def write(self, prompt: Prompt, privacy: Privacy) -> list[Line]:
        """Only what has been scrubbed is kept. Raises ChatError."""
        self.setting.progress(0, 1, "Asking the writer")
        key = digest([self._writer.name, self._writer.address, prompt.messages])
        if (kept := self.setting.cache.get(key)) is None:
            kept = [[scrubbed := privacy.scrubbed(line), scrubbed == line] for line in lines_of(self._ask(prompt))]
            self.setting.cache.put(key, kept)
        return [Line(*line) for line in kept]

    def _ask(self, prompt: Prompt) -> Reply:
        for tokens in ANSWER_TOKENS:
            try:
                return self._writer.reply(replace(prompt, max_tokens=tokens))
            except BudgetSpent as error:
                raise OutOfCalls("The cap on calls was reached.") from error
            except ChatError as error:
                if "reply is empty" in str(error):  # It has nothing to add.
                    break
                if "token limit" not in str(error) or tokens == ANSWER_TOKENS[-1]:
                    raise
        return Reply("")
