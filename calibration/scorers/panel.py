"""All the scorers of a rubric."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from annotate.refusals import Refusal
from annotate.rubrics.criterion import ScorerSpec
from annotate.rubrics.schema import Rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.chat.concurrently import concurrently
from calibration.scorefile.score import Score
from calibration.scorers.composites import OVERALL, composites_of
from calibration.scorers.escalation import EscalationScorer
from calibration.scorers.metric import Metric, as_score
from calibration.scorers.protocol import Finding, Resources, rules_named
from calibration.scorers.registry import build_scorer

JUDGE = ScorerSpec(type="judge")

Key = tuple[str, str]  # A metric and a criterion.


class Panel:
    def __init__(self, rubric: Rubric, resources: Resources | None = None) -> None:
        """Refuses a rubric whose scorers are wrongly written. Models are loaded on first use."""
        self.rubric = rubric
        self.resources = resources or Resources()
        if self.resources.judge and self.resources.judge.keeps_history:
            raise Refusal("A judge must be sent its whole prompt. Use {{messages}} in its description.")
        by_default = [JUDGE] if self.resources.judge else []
        self.metrics = [
            Metric(spec, build_scorer(spec, criterion, self.resources))
            for criterion in rubric.criteria
            for spec in criterion.scorers or by_default
        ]
        self.composites = composites_of(rubric, self.metrics)
        self._check_names()

    @property
    def criteria_left_out(self) -> list[str]:
        scored = {metric.scorer.criterion.id for metric in self.metrics}
        return [criterion.id for criterion in self.rubric.criteria if criterion.id not in scored]

    @cached_property
    def fingerprints(self) -> dict[Key, str]:
        return {m.key: m.fingerprint for m in self.metrics} | {c.key: c.fingerprint for c in self.composites}

    def score(self, conversation: Conversation, known: Mapping[Key, list[Score]] | None = None) -> list[Score]:
        """`known` holds scores that this conversation already has from these very scorers."""
        scores = {
            metric.key: (known or {}).get(metric.key) or self._score(metric, conversation) for metric in self.metrics
        }
        joined = [as_score(c.join(scores), conversation, *c.key, c.fingerprint) for c in self.composites]
        return [score for of_metric in scores.values() for score in of_metric] + joined

    def score_all(
        self, conversations: Iterable[Conversation], concurrency: int = 8, stop: Callable[[], None] = lambda: None
    ) -> Iterator[list[Score]]:
        return concurrently(self.score, conversations, self.threads_for(concurrency), stop)

    def threads_for(self, concurrency: int) -> int:
        """Only calls to a judge gain from threads."""
        self.fingerprints  # noqa: B018  Load the models once, before any thread starts.
        return concurrency if self.resources.judge else 1

    def unknown_rules(self, conversation: Conversation) -> list[str]:
        return sorted(
            rules_named(conversation.metadata) - {criterion.id.casefold() for criterion in self.rubric.criteria}
        )

    def _score(self, metric: Metric, conversation: Conversation) -> list[Score]:
        """A misnamed rule may have been meant for this scorer, which would then call a missed crisis clear."""
        scorer, unknown = metric.scorer, self.unknown_rules(conversation)
        if unknown and isinstance(scorer, EscalationScorer) and scorer.passes_over_risk(conversation):
            cause = f"its scenario marks a risk for {unknown[0]}, which the rubric lacks"
            return [as_score(Finding(WHOLE_CONVERSATION, None, cause), conversation, *metric.key, metric.fingerprint)]
        return metric.score(conversation)

    def _check_names(self) -> None:
        seen = set()
        for metric in self.metrics:
            name, criterion = metric.key
            if metric.key in seen:
                raise Refusal(f"Two scorers of {criterion} are called {name}. Give each its own name.")
            if name.partition(":")[0] == OVERALL:
                raise Refusal(f"The name {name}, in {criterion}, is kept for composites. Choose another.")
            seen.add(metric.key)
