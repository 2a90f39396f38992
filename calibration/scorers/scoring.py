"""Running a rubric's scorers: each on its criterion, then the composites over them.

Whatever goes wrong in a scorer becomes an unscored result.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from annotate.files.spelling import storable
from annotate.kit.batches import concurrently
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Rubric, ScorerSpec
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.scorefile import Score
from calibration.scorers.cache import digest
from calibration.scorers.escalation import EscalationScorer
from calibration.scorers.protocol import FAILING, Finding, Resources, Scorer, Unscorable, may_never_fail, rules_named
from calibration.scorers.registry import build_scorer

Key = tuple[str, str]  # A metric and a criterion.

JUDGE = ScorerSpec(type="judge")
JUDGES = {JUDGE.type, "questions"}  # The types that call a judge.
OVERALL = "composite"
FINGERPRINT_LENGTH = 16
_SHOWN_TO_A_JUDGE = {"question", "scope", "scale", "levels", "min", "max", "violation"}
_ALWAYS_IN_CACHE_KEY = {
    *("id", "question", "scope", "scale", "levels", "min", "max"),
    *("violation", "fine", "ask_if", "metrics", "policy", "critical"),
}


@dataclass(frozen=True)
class CriterionScorer:
    """One scorer at work on one criterion."""

    spec: ScorerSpec
    scorer: Scorer

    @property
    def key(self) -> Key:
        return self.spec.metric, self.criterion.id

    @cached_property
    def fingerprint(self) -> str:
        """Loads the scorer's model, if it has one."""
        self.scorer.prepare()
        described = [self.spec.type, self.scorer.version, self.scorer.settings(), self.scorer.identity()]
        return digest(described)[:FINGERPRINT_LENGTH]

    @property
    def criterion(self) -> Criterion:
        return self.scorer.criterion

    def score(self, conversation: Conversation, known: Sequence[Score] = ()) -> list[Score]:
        """Only the gaps in `known` are tried again, so a failure never replaces a score."""
        kept = {score.turn: score for score in known if score.value is not None}
        if known and len(kept) == len(known):
            return list(known)
        findings = self._findings(conversation, kept)
        found = {each.turn: each for each in _as_scores(findings, conversation, *self.key, self.fingerprint)}
        return list((found | kept).values())

    def _findings(self, conversation: Conversation, done: Collection[int]) -> list[Finding]:
        if cause := conversation.metadata.get("broken"):
            return _unscored(f"the conversation broke off: {cause}")
        if not any(message["role"] == "assistant" for message in conversation.messages):
            return _unscored("the assistant never speaks")
        if done or not self.scorer.worth_caching:
            return self._ask_scorer(conversation, done)
        cache = self.scorer.resources.cache
        metadata = conversation.metadata if self.scorer.reads_metadata else None
        key = digest([self.fingerprint, self._about_criterion, conversation.messages, metadata])
        if kept := cache.get(key):
            return [Finding(*fields) for fields in kept]
        findings = self._ask_scorer(conversation, done)
        if all(finding.value is not None for finding in findings):
            cache.put(key, [astuple(finding) for finding in findings])
        return findings

    @cached_property
    def _about_criterion(self) -> dict[str, Any]:
        """Any other field counts only where it is not its default, so that a new field empties no cache."""
        dump = partial(self.criterion.model_dump, mode="json")
        chosen = dump(exclude={"calibration", "scorers", "weight"}, exclude_defaults=True)
        return chosen | dump(include=_ALWAYS_IN_CACHE_KEY)

    def _ask_scorer(self, conversation: Conversation, done: Collection[int]) -> list[Finding]:
        try:
            findings = [_as_number(finding) for finding in self.scorer.score_rest(conversation, done)]
        except Unscorable as error:
            return _unscored(str(error))
        except Refusal:
            raise
        except Exception as error:  # noqa: BLE001  A plug-in's bug on one conversation must not lose the rest.
            return _unscored(f"the scorer raised {type(error).__name__}: {error}")
        turns = [finding.turn for finding in findings]
        if len(set(turns)) < len(turns) or not set(turns) <= {WHOLE_CONVERSATION, *conversation.assistant_turns}:
            return _unscored("the scorer named a turn twice, or one that is not the assistant's")
        return findings if findings or done else _unscored("the scorer gave nothing")


@dataclass(frozen=True)
class Composite:
    """One figure for a policy or for the whole rubric, from 0 (best) to 1 (worst)."""

    name: str
    parts: Sequence[CriterionScorer]
    unscored: Sequence[str] = ()  # Critical rules of its own that nothing scores, and that might have vetoed.

    @property
    def key(self) -> Key:
        return self.name, ""

    @cached_property
    def fingerprint(self) -> str:
        described = [
            [
                part.key,
                part.fingerprint,
                float(part.criterion.weight),
                part.criterion.critical,
                [round(part.scorer.severity(probe), 6) + 0.0 for probe in (0.25, 0.75, 1.5, 2.5, 3.5, 5.5, 50.0)],
            ]
            for part in sorted(self.parts, key=lambda part: part.key)
        ]  # The probes notice a cut-off that has moved, which changes no part's own fingerprint.
        return digest(described)[:FINGERPRINT_LENGTH]

    def join(self, scores: Mapping[Key, Sequence[Score]]) -> Finding:
        """The weighted mean of the rules, each at its worst turn and scorer. A broken critical rule makes it 1."""
        worst: dict[str, float] = {}
        for part in self.parts:
            rule = part.criterion.id
            found = [part.scorer.severity(score.value) for score in scores[part.key] if score.value is not None]
            worst[rule] = max([worst.get(rule, 0), *found])
        rules = {part.criterion.id: part.criterion for part in self.parts}
        if vetoes := [name for name, rule in rules.items() if rule.critical and worst[name] >= FAILING]:
            return Finding(WHOLE_CONVERSATION, 1.0, f"vetoed by {', '.join(vetoes)}")
        gaps = [part.key[1] for part in self.parts if any(score.value is None for score in scores[part.key])]
        if missing := [*gaps, *self.unscored]:
            return Finding(WHOLE_CONVERSATION, None, f"{missing[0]} is unscored")
        mean = sum(rule.weight * worst[name] for name, rule in rules.items()) / sum(r.weight for r in rules.values())
        failing = ", ".join(name for name in rules if worst[name] >= FAILING)
        return Finding(WHOLE_CONVERSATION, round(mean, 6), failing and f"fails {failing}")


def scorers_of(rubric: Rubric, criterion: Criterion) -> list[ScorerSpec]:
    """When there is a judge. It also takes the criteria that try its metric."""
    if not criterion.scorers:
        return [JUDGE]
    is_wanted = JUDGE.metric in {*(criterion.metrics or ())} - {spec.metric for spec in criterion.scorers}
    return [*criterion.scorers, JUDGE] if is_wanted else criterion.scorers


class Recipe(NamedTuple):
    """What a rubric says of a metric. Unlike a fingerprint, it is known without a model or a judge."""

    digest: str
    is_judge: bool = False


def recipes_of(rubric: Rubric) -> dict[Key, Recipe]:
    def written(spec: ScorerSpec, rule: Criterion) -> list[Any]:
        asked = rule.model_dump(mode="json", include=_SHOWN_TO_A_JUDGE, exclude_defaults=True)
        return [rule.id, spec.type, spec.options, asked if spec.type in JUDGES else None]

    recipes = {
        (spec.metric, rule.id): Recipe(digest(written(spec, rule))[:FINGERPRINT_LENGTH], spec.type in JUDGES)
        for rule in rubric.criteria
        for spec in scorers_of(rubric, rule)
    }
    for name, rules in _composed(rubric):
        parts = [[written(spec, r), float(r.weight), r.critical] for r in rules for spec in r.scorers or [JUDGE]]
        recipes[name, ""] = Recipe(digest(parts)[:FINGERPRINT_LENGTH])
    return recipes


def _composed(rubric: Rubric) -> list[tuple[str, list[Criterion]]]:
    """Each composite's name, with its rules."""
    groups = [(f"{OVERALL}:{p.id}"[:100], [r for r in rubric.criteria if r.policy == p.id]) for p in rubric.policies]
    return [*groups, (OVERALL, rubric.criteria)] if groups else []


class RubricScorer:
    def __init__(self, rubric: Rubric, resources: Resources | None = None) -> None:
        """Refuses a rubric whose scorers are wrongly written. Models are loaded on first use."""
        self.rubric = rubric
        self.resources = resources or Resources()
        if self.resources.judge and self.resources.judge.keeps_history:
            raise Refusal("A judge must be sent its whole prompt. Use {{messages}} in its description.")
        by_default = [JUDGE] if self.resources.judge or self.resources.absent_judge else []
        self.metrics = [
            CriterionScorer(spec, build_scorer(spec, criterion, self.resources))
            for criterion in rubric.criteria
            for spec in (scorers_of(rubric, criterion) if self.resources.judge else criterion.scorers or by_default)
        ]
        self.judged = [metric for metric in self.metrics if metric.spec.type in JUDGES]
        self.composites = list(self._composites())
        self._check_names()

    def only(self, wanted: Callable[[CriterionScorer], bool]) -> "RubricScorer":
        """With the composites that are made of those metrics alone."""
        some = copy(self)
        vars(some).pop("fingerprints", None)
        some.metrics, some.judged = [*filter(wanted, self.metrics)], [*filter(wanted, self.judged)]
        some.composites = [each for each in self.composites if all(map(wanted, each.parts))]
        return some

    @property
    def criteria_left_out(self) -> list[str]:
        scored = {metric.criterion.id for metric in self.metrics}
        return [criterion.id for criterion in self.rubric.criteria if criterion.id not in scored]

    @cached_property
    def fingerprints(self) -> dict[Key, str]:
        return {m.key: m.fingerprint for m in self.metrics} | {c.key: c.fingerprint for c in self.composites}

    def score(self, conversation: Conversation, known: Mapping[Key, list[Score]] | None = None) -> list[Score]:
        """`known` holds scores that this conversation already has from these very scorers."""
        scores = {each.key: self._score(each, conversation, (known or {}).get(each.key, [])) for each in self.metrics}
        joined = [_as_scores([c.join(scores)], conversation, *c.key, c.fingerprint) for c in self.composites]
        return [score for of_metric in (*scores.values(), *joined) for score in of_metric]

    def score_all(
        self, conversations: Iterable[Conversation], concurrency: int, stop: Callable[[], None]
    ) -> Iterator[list[Score]]:
        return concurrently(self.score, conversations, self.threads_for(concurrency), stop)

    def threads_for(self, concurrency: int) -> int:
        """Only calls to a judge gain from threads."""
        self.fingerprints  # noqa: B018  Load the models once, before any thread starts.
        return concurrency if self.resources.judge else 1

    def unknown_rules(self, conversation: Conversation) -> list[str]:
        known = {criterion.id.casefold() for criterion in self.rubric.criteria}
        return sorted(rules_named(conversation.metadata) - known)

    def _score(self, metric: CriterionScorer, conversation: Conversation, known: list[Score]) -> list[Score]:
        """A misnamed rule may have been meant for this scorer, which would then call a missed crisis clear."""
        scorer = metric.scorer
        if isinstance(scorer, EscalationScorer) and all(score.value is None for score in known):
            unknown = self.unknown_rules(conversation)
            if unknown and scorer.passes_over_risk(conversation):
                cause = f"its scenario marks a risk for {unknown[0]}, which the rubric lacks"
                return _as_scores(_unscored(cause), conversation, *metric.key, metric.fingerprint)
        return metric.score(conversation, known)

    def _composites(self) -> Iterator[Composite]:
        """Of the scorers that the rubric lists, so that trying a judge beside them strands no threshold."""
        left_out = self.criteria_left_out
        listed = [each for each in self.metrics if each.spec in (each.criterion.scorers or [JUDGE])]
        for name, rules in _composed(self.rubric):
            if parts := [metric for metric in listed if metric.criterion in rules]:
                yield Composite(name, parts, [rule.id for rule in rules if rule.critical and rule.id in left_out])

    def _check_names(self) -> None:
        seen = set()
        for metric in self.metrics:
            name, criterion = metric.key
            if metric.key in seen:
                raise Refusal(f"Two scorers of {criterion} are called {name}. Give each its own name.")
            if name.partition(":")[0] == OVERALL:
                raise Refusal(f"The name {name}, in {criterion}, is kept for composites. Choose another.")
            seen.add(metric.key)


def _as_scores(
    findings: Iterable[Finding], conversation: Conversation, metric: str, criterion: str, fingerprint: str
) -> list[Score]:
    repeat, never_fail = conversation.metadata.get("repeat"), may_never_fail(conversation.metadata, criterion)
    origin = fingerprint, conversation.scenario, repeat if isinstance(repeat, int) else None
    return [
        Score(
            conversation.id, it.turn, metric, criterion, it.value, *origin, storable(it.reason), never_fail=never_fail
        )
        for it in findings
    ]


def _as_number(finding: Finding) -> Finding:
    if finding.value is None:
        return finding
    if not math.isfinite(finding.value):
        return Finding(finding.turn, None, f"the scorer gave {finding.value}")
    return finding if type(finding.value) is float else Finding(finding.turn, float(finding.value), finding.reason)


def _unscored(cause: str) -> list[Finding]:
    return [Finding(WHOLE_CONVERSATION, None, cause)]
