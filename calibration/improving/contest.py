"""Candidates for a criterion's judge, and how they are scored, paid for and compared."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from annotate.refusals import Refusal
from annotate.rubrics.schema import ScorerSpec
from calibration.chat.protocol import ChatError, PassingError, Rejected
from calibration.improving import writing
from calibration.improving.bench import Bench, OutOfCalls, with_spare
from calibration.improving.cost import Cost, cost_of_a_thousand
from calibration.improving.examples import Example, Judged
from calibration.improving.halves import Halves
from calibration.improving.merit import Merit, is_no_luck, merit_of
from calibration.improving.privacy import Privacy
from calibration.scorefile import Score
from calibration.scorers.judge import FAILED, JudgeOptions
from calibration.scorers.scoring import JUDGE, CriterionScorer

FIRST_FEW = 12  # Conversations that show whether a candidate gets answers at all.


@dataclass(eq=False)
class Entry:
    name: str
    remark: str = ""
    merit: Merit | None = None  # On the half that it was not made from. None: it did not get that far.
    cost: Cost | None = None  # Of 1,000 conversations.
    judged: dict[str, Judged] = field(default_factory=dict)

    def on(self, examples: Sequence[Example]) -> list[Judged]:
        return [self.judged[each.conversation.id] for each in examples]

    @property
    def failure(self) -> str:
        """The commonest cause, if most conversations have no score."""
        causes = Counter(each.gap for each in self.judged.values() if each.severity is None)
        return causes.most_common(1)[0][0] if 2 * causes.total() > len(self.judged) else ""


@dataclass(eq=False, kw_only=True)
class Candidate(Entry):
    """An entry that a rubric can hold."""

    metric: CriterionScorer
    scores: dict[str, list[Score]] = field(default_factory=dict)

    @property
    def instructions(self) -> str:
        return "\n".join(str(self.metric.spec.options.get("instructions", "")).splitlines())


class Contest:
    """It is given the learning set alone. Of the rest it learns only how many calls a winner will need for them."""

    def __init__(
        self,
        bench: Bench,
        start: ScorerSpec,
        halves: Halves,
        recall: float,
        raters: Collection[str],
        calls_to_finish: Callable[[CriterionScorer], int],
    ) -> None:
        self.bench, self.halves, self.recall, self.calls_to_finish = bench, halves, recall, calls_to_finish
        self.start = self.best = Candidate("The start", metric=bench.metric(start))
        self.base = self.start  # The one that guidelines are added to.
        self.options = {name: value for name, value in start.options.items() if name in JudgeOptions.model_fields}
        self.entries: list[Entry] = []
        self.remarks: list[str] = []
        self._raters = raters
        self._conversations = [each.conversation for each in halves.both]
        self._writer_has_answered = False

    def with_instructions(self, instructions: str, name: str = "") -> Candidate:
        options = self.options | {"instructions": instructions}
        spec = ScorerSpec(type=JUDGE.type, name=self.start.metric.spec.metric, **options)
        return Candidate(name, metric=self.bench.metric(spec))

    def enter(self, candidate: Candidate, in_place_of: Entry | None = None) -> None:
        candidate.cost = cost_of_a_thousand(candidate.metric, self._conversations)
        place = self.entries.index(in_place_of) if in_place_of else len(self.entries)
        self.entries[place : place + 1] = [candidate]

    def score(self, candidate: Candidate, examples: Sequence[Example]) -> None:
        new = [each for each in examples if each.conversation.id not in candidate.scores]
        candidate.scores |= self.bench.score(candidate.metric, [each.conversation for each in new], candidate.name)
        for each in new:
            found = candidate.scores[each.conversation.id]
            candidate.judged[each.conversation.id] = Judged.of(candidate.metric.scorer, found, each.violation)

    def write(self, request: str, judge: Candidate, cases: Sequence[writing.Case]) -> list[writing.Line]:
        """A writer that cannot be reached ends the search. One that fails later, or on one prompt, does not."""
        prompt = writing.prompt_for(request, self.bench.criterion, judge.instructions, cases)
        try:
            written = self.bench.write(prompt, self._privacy)
        except ChatError as error:
            if isinstance(error, PassingError | Rejected) and not self._writer_has_answered:
                raise Refusal(f"The writer gave no answer ({error}).") from error
            self.remarks.append(f"A call to the writer failed ({error}).")
            return []
        self._writer_has_answered = True
        return written

    @cached_property
    def _privacy(self) -> Privacy:
        public = f"{writing.described(self.bench.criterion)} {self.start.instructions} {writing.VOCABULARY}"
        return Privacy(self.halves.both, self._raters, public)

    def merit(self, entry: Entry, examples: Sequence[Example]) -> Merit:
        merit = merit_of(entry.on(examples), self.recall)
        assert merit is not None  # Each half has both kinds.
        return merit

    def beats(self, new: Entry, old: Entry, examples: Sequence[Example]) -> bool:
        return self.merit(new, examples).beats(self.merit(old, examples))

    def clearly_beats(self, new: Entry, old: Entry) -> bool:
        """A call that failed for the old one is no merit of the new."""
        check = self.halves.check
        if not self.beats(new, old, check):
            return False
        fair = [each for each in check if not old.judged[each.conversation.id].gap.startswith(FAILED)]
        pairs = list(zip(new.on(fair), old.on(fair), strict=True))
        if not (is_clear := is_no_luck(pairs, [each.cluster for each in fair], self.recall)):
            new.remark = "Ahead, but by no more than luck could give."
        return is_clear

    def calls_to_try(self, candidate: Candidate) -> int:
        return self.bench.calls_for(candidate.metric, self._conversations)

    def afford(self, *parts: Candidate, more: int = 0, with_best: bool = False) -> None:
        """Holds back what the winner will need, whether that is the best so far or these, alone or `with_best`."""
        theirs = sum(self.calls_to_finish(part.metric) for part in parts)
        best = self.calls_to_finish(self.best.metric) + self.calls_to_try(self.best)
        reserve = with_spare(theirs + best if with_best else max(theirs, best), self.bench.tries_a_call)
        if self.bench.setting.calls_left() < reserve + more + sum(map(self.calls_to_try, parts)):
            raise OutOfCalls
        self.bench.setting.hold_back(reserve)
