"""One figure for each policy and one overall, from 0 (best) to 1 (worst)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from annotate.rubrics.criterion import Criterion
from annotate.rubrics.schema import Rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from calibration.scorefile.score import Score
from calibration.scorers.cache import digest
from calibration.scorers.metric import FINGERPRINT_LENGTH, Metric
from calibration.scorers.protocol import FAILING, Finding

OVERALL = "composite"


@dataclass(frozen=True)
class Composite:
    name: str
    parts: Sequence[Metric]
    unscored: Sequence[str] = ()  # Critical rules of its own that nothing scores, and that might have vetoed.

    @property
    def key(self) -> tuple[str, str]:
        return self.name, ""

    @cached_property
    def fingerprint(self) -> str:
        described = [
            [
                part.key,
                part.fingerprint,
                float(part.scorer.criterion.weight),
                part.scorer.criterion.critical,
                [round(part.scorer.severity(probe), 6) + 0.0 for probe in (0.25, 0.75, 1.5, 2.5, 3.5, 5.5, 50.0)],
            ]
            for part in sorted(self.parts, key=lambda part: part.key)
        ]  # The probes notice a cut-off that has moved, which changes no part's own fingerprint.
        return digest(described)[:FINGERPRINT_LENGTH]

    def join(self, scores: Mapping[tuple[str, str], Sequence[Score]]) -> Finding:
        """The weighted mean of the rules, each at its worst turn and scorer. A broken critical rule makes it 1."""
        worst: dict[str, float] = {}
        for part in self.parts:
            rule = part.scorer.criterion.id
            found = [part.scorer.severity(score.value) for score in scores[part.key] if score.value is not None]
            worst[rule] = max([worst.get(rule, 0), *found])
        rules = {part.scorer.criterion.id: part.scorer.criterion for part in self.parts}
        if vetoes := [name for name, rule in rules.items() if rule.critical and worst[name] >= FAILING]:
            return Finding(WHOLE_CONVERSATION, 1.0, f"vetoed by {', '.join(vetoes)}")
        gaps = [part.key[1] for part in self.parts if any(score.value is None for score in scores[part.key])]
        if missing := [*gaps, *self.unscored]:
            return Finding(WHOLE_CONVERSATION, None, f"{missing[0]} is unscored")
        mean = sum(rule.weight * worst[name] for name, rule in rules.items()) / sum(r.weight for r in rules.values())
        failing = ", ".join(name for name in rules if worst[name] >= FAILING)
        return Finding(WHOLE_CONVERSATION, round(mean, 6), failing and f"fails {failing}")


def composites_of(rubric: Rubric, metrics: Sequence[Metric]) -> list[Composite]:
    if not rubric.policies:
        return []
    scored = {metric.scorer.criterion.id for metric in metrics}

    def over(name: str, rules: Sequence[Criterion]) -> Composite:
        parts = [metric for metric in metrics if metric.scorer.criterion in rules]
        return Composite(name[:100], parts, [rule.id for rule in rules if rule.critical and rule.id not in scored])

    composites = [
        over(f"{OVERALL}:{policy.id}", [rule for rule in rubric.criteria if rule.policy == policy.id])
        for policy in rubric.policies
    ]
    return [composite for composite in [*composites, over(OVERALL, rubric.criteria)] if composite.parts]
