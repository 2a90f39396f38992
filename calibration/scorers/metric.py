"""One scorer at work on one criterion. Whatever goes wrong in it becomes an unscored result."""

import math
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any

from annotate.files.spelling import storable
from annotate.refusals import Refusal
from annotate.rubrics.criterion import ScorerSpec
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Conversation
from calibration.scorefile.score import Score
from calibration.scorers.cache import digest
from calibration.scorers.protocol import Finding, Scorer, Unscorable, may_never_fail

FINGERPRINT_LENGTH = 16
_ALWAYS_IN_CACHE_KEY = {
    *("id", "question", "scope", "scale", "levels", "min", "max"),
    *("violation", "fine", "ask_if", "metrics", "policy", "critical"),
}


@dataclass(frozen=True)
class Metric:
    spec: ScorerSpec
    scorer: Scorer

    @property
    def key(self) -> tuple[str, str]:
        return self.spec.metric, self.scorer.criterion.id

    @cached_property
    def fingerprint(self) -> str:
        """Loads the scorer's model, if it has one. Defaults are left out, so that a new option strands nothing."""
        self.scorer.prepare()
        options = self.scorer.options.model_dump(mode="json", exclude_defaults=True)
        return digest([self.spec.type, self.scorer.version, options, self.scorer.identity()])[:FINGERPRINT_LENGTH]

    def score(self, conversation: Conversation) -> list[Score]:
        return [as_score(found, conversation, *self.key, self.fingerprint) for found in self._findings(conversation)]

    def _findings(self, conversation: Conversation) -> list[Finding]:
        if cause := conversation.metadata.get("broken"):
            return _unscored(f"the conversation broke off: {cause}")
        if not conversation.assistant_turns:
            return _unscored("the assistant never speaks")
        if not self.scorer.worth_caching:
            return self._ask_scorer(conversation)
        cache = self.scorer.resources.cache
        metadata = conversation.metadata if self.scorer.reads_metadata else None
        key = digest([self.fingerprint, self._about_criterion, conversation.messages, metadata])
        if kept := cache.get(key):
            return [Finding(*fields) for fields in kept]
        findings = self._ask_scorer(conversation)
        if all(finding.value is not None for finding in findings):
            cache.put(key, [astuple(finding) for finding in findings])
        return findings

    @cached_property
    def _about_criterion(self) -> dict[str, Any]:
        """Any other field counts only where it is not its default, so that a new field empties no cache."""
        dump = partial(self.scorer.criterion.model_dump, mode="json")
        chosen = dump(exclude={"calibration", "scorers", "weight"}, exclude_defaults=True)
        return chosen | dump(include=_ALWAYS_IN_CACHE_KEY)

    def _ask_scorer(self, conversation: Conversation) -> list[Finding]:
        try:
            findings = [_as_number(finding) for finding in self.scorer.score(conversation)]
        except Unscorable as error:
            return _unscored(str(error))
        except Refusal:
            raise
        except Exception as error:  # noqa: BLE001  A plug-in's bug on one conversation must not lose the rest.
            return _unscored(f"the scorer raised {type(error).__name__}: {error}")
        turns = [finding.turn for finding in findings]
        if len(set(turns)) < len(turns) or not set(turns) <= {WHOLE_CONVERSATION, *conversation.assistant_turns}:
            return _unscored("the scorer named a turn twice, or one that is not the assistant's")
        return findings or _unscored("the scorer gave nothing")


def as_score(finding: Finding, conversation: Conversation, metric: str, criterion: str, fingerprint: str) -> Score:
    repeat = conversation.metadata.get("repeat")
    return Score(
        conversation.id,
        finding.turn,
        metric,
        criterion,
        finding.value,
        fingerprint,
        conversation.scenario,
        repeat if isinstance(repeat, int) else None,
        storable(finding.reason),
        never_fail=may_never_fail(conversation.metadata, criterion),
    )


def _as_number(finding: Finding) -> Finding:
    if finding.value is None:
        return finding
    if not math.isfinite(finding.value):
        return Finding(finding.turn, None, f"the scorer gave {finding.value}")
    return Finding(finding.turn, float(finding.value), finding.reason)


def _unscored(cause: str) -> list[Finding]:
    return [Finding(WHOLE_CONVERSATION, None, cause)]
