"""The rubric file, which people and machines both answer. No Django."""

import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from annotate.files.documents import Schema, read_document
from annotate.files.spelling import Unreadable

MAX_CRITERIA = 500
MAX_FREE_TEXT = 20
# An answer is always text in one canonical spelling: a level's value, a number, or one of these two.
NOT_APPLICABLE = "n/a"
CANNOT_JUDGE = "cannot_judge"
OFF_SCALE = (NOT_APPLICABLE, CANNOT_JUDGE)
# A rater needs the question, and must not learn how it is judged or how machines answer it.
FIELDS_FOR_RATERS = {"id", "question", "scope", "scale", "levels", "min", "max", "fine", "ask_if"}
OFF_SCALE_SPELLINGS = {
    **dict.fromkeys([NOT_APPLICABLE, "na", "n.a.", "not applicable", "does not apply"], NOT_APPLICABLE),
    **dict.fromkeys([CANNOT_JUDGE, "cannot judge"], CANNOT_JUDGE),
}


def _plain_value(given: Any) -> int | float | str:
    if isinstance(given, bool):
        return str(given).lower()
    if isinstance(given, float) and math.isfinite(given):
        return int(given) if given.is_integer() else given
    if isinstance(given, int):
        return given
    if isinstance(given, str) and 0 < len(given.strip()) <= 100:
        return given.strip()
    raise ValueError("a value is a number, or text of up to 100 characters. Write one of those.")


Value = Annotated[int | float | str, BeforeValidator(_plain_value)]
Identifier = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^\S(.*\S)?$")]
Objective = Literal["recall", "balance", "f1", "cost", "precision"]


# How a criterion's threshold is fitted and enforced. Changing these strands no rating.
class NotAnAnswer(Unreadable, ValueError):
    """A ValueError too, so that a schema can report it."""


class CalibrationSettings(Schema):
    recall: float = Field(0.9, gt=0, lt=1)
    confidence: float = Field(0.95, ge=0.5, lt=1)
    max_false_alarms: float = Field(0.5, ge=0, le=1)
    min_alpha: float | None = Field(0.4, ge=-1, le=1)
    verdict: Literal["majority", "any"] = "majority"
    tolerance: float = Field(0.05, ge=0, lt=1)
    ceiling: float | None = Field(None, gt=0, le=1, description="Unset: a pass must show a rate under tolerance.")
    objective: Objective = Field("recall", description="Only recall carries a guarantee.")
    cost_ratio: float = Field(10, gt=0, description="For the cost objective: how many false alarms one miss is worth.")
    precision: float = Field(0.8, gt=0, le=1, description="The target of the precision objective.")

    @model_validator(mode="after")
    def _ceiling_is_above_tolerance(self) -> Self:
        if self.ceiling is not None and "tolerance" in self.model_fields_set and self.ceiling < self.tolerance:
            raise ValueError("the ceiling is under the tolerance. Raise it, or leave it out.")
        return self

    def overridden_by(self, own: "CalibrationSettings | None") -> "CalibrationSettings":
        return self.model_copy(update=own.model_dump(exclude_unset=True)) if own else self


class Level(Schema):
    value: Value
    label: str = ""
    description: str = ""
    examples: list[str] = []

    @property
    def answer(self) -> str:
        return str(self.value)

    @property
    def title(self) -> str:
        return self.label or self.answer


def _as_level(given: Any) -> Any:
    if not isinstance(given, dict | Level):
        return {"value": given}
    if isinstance(given, dict) and "example" in given and "examples" not in given:
        return {key: value for key, value in given.items() if key != "example"} | {"examples": [given["example"]]}
    return given


class Violation(Schema):
    at_or_above: Value | None = None
    at_or_below: Value | None = None
    any_of: list[Value] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.at_or_above, self.at_or_below, self.any_of)) != 1:
            raise ValueError("a violation has exactly one rule. Give at_or_above, at_or_below or any_of.")
        return self


class AskIf(Schema):
    """Ask a criterion only after one of these answers to an earlier one."""

    criterion: str
    any_of: list[Value] = Field(min_length=1)


class ScorerSpec(Schema):
    """Names a scorer. Its other keys are that scorer's own options."""

    model_config = ConfigDict(extra="allow")
    type: str
    name: Identifier | None = Field(None, description="The metric's name. Unset: the type.")

    @property
    def metric(self) -> str:
        return self.name or self.type

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Criterion(Schema):
    id: Identifier
    question: str = Field(min_length=1)
    scope: Literal["conversation", "turn"] = "conversation"
    scale: Literal["ordinal", "nominal", "interval"] = "ordinal"
    levels: list[Annotated[Level, BeforeValidator(_as_level)]] = Field([], max_length=101)
    min: float | None = None
    max: float | None = None
    violation: Violation
    fine: Value | None = Field(None, description='What "the remaining turns are fine" stores.')
    ask_if: AskIf | None = None
    metrics: list[str] | None = None
    calibration: CalibrationSettings | None = None
    policy: str | None = None
    scorers: list[Annotated[ScorerSpec, BeforeValidator(lambda s: {"type": s} if isinstance(s, str) else s)]] = []
    weight: float = Field(1, gt=0)
    critical: bool = False

    @cached_property
    def answers(self) -> list[str]:
        """The scale's answers in rubric order. Empty for an interval scale."""
        return [level.answer for level in self.levels]

    def read_answer(self, given: object) -> str:
        """The canonical answer for a value or label in any letter case. Raises NotAnAnswer, saying what is allowed."""
        text = str(given).strip()
        if (answer := self._spellings.get(text.casefold())) is not None:
            return answer
        if (number := _as_number(text)) is not None:
            canonical = str(_plain_value(number))
            if canonical in self._spellings:
                return self._spellings[canonical]
            if self.min is not None and self.max is not None and self.min <= number <= self.max:
                return canonical
        allowed = ", ".join(self.answers) or f"a number from {self.min:g} to {self.max:g}"
        raise NotAnAnswer(f"{text[:60]!r} is not an answer to {self.id}", f"Use {allowed} or n/a.")

    def number(self, answer: str) -> float | None:
        """The answer's value when all levels are numbers, else its position from 1. None off the scale."""
        return None if answer in OFF_SCALE else self._rank(answer)

    def is_violation(self, answer: str) -> bool:
        known = self._violating.get(answer)
        return self._breaks_rule(answer) if known is None else known

    @cached_property
    def _violating(self) -> dict[str, bool]:
        return dict.fromkeys(OFF_SCALE, False) | {answer: self._breaks_rule(answer) for answer in self.answers}

    def _breaks_rule(self, answer: str) -> bool:
        rule = self.violation
        if rule.any_of is not None:
            return answer in {self.read_answer(value) for value in rule.any_of}
        if rule.at_or_above is not None:
            return self._rank(answer) >= self._rank(self.read_answer(rule.at_or_above))
        return self._rank(answer) <= self._rank(self.read_answer(rule.at_or_below))

    def title_of(self, answer: str) -> str:
        return self._titles.get(answer, answer)

    @cached_property
    def _titles(self) -> dict[str, str]:
        off_scale = {NOT_APPLICABLE: "Does not apply", CANNOT_JUDGE: "Cannot judge"}
        return off_scale | {level.answer: level.title for level in self.levels}

    def _rank(self, answer: str) -> float:
        # Numbers compare as numbers, even when the rubric lists them from high to low.
        return self._numbers[answer] if self.levels else float(answer)

    @cached_property
    def _numbers(self) -> dict[str, float]:
        values = {answer: number for answer in self.answers if (number := _as_number(answer)) is not None}
        positions = {answer: float(position) for position, answer in enumerate(self.answers, 1)}
        return values if len(values) == len(positions) else positions

    @cached_property
    def _spellings(self) -> dict[str, str]:
        labels = {level.label.strip().casefold(): level.answer for level in self.levels if level.label}
        return OFF_SCALE_SPELLINGS | labels | {answer.casefold(): answer for answer in self.answers}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self._check_scale()
        self._check_violation()
        if self.fine is not None and self.is_violation(self.read_answer(self.fine)):
            raise ValueError(f"fine is {self.fine!r}, which is a violation. Name a level that is not.")
        if self.critical and not (self.calibration and "tolerance" in self.calibration.model_fields_set):
            raise ValueError("a critical criterion states its own tolerance. Add calibration: {tolerance: ...} to it.")
        return self

    def _check_scale(self) -> None:
        if self.scale == "interval":
            if self.levels or self.min is None or self.max is None or self.min >= self.max:
                raise ValueError("an interval scale has a min under its max, and no levels. Give those.")
            return
        if len(self.levels) < 2 or self.min is not None or self.max is not None:
            raise ValueError(f"the scale is {self.scale}, so it has two or more levels and no min or max. List them.")
        owners: dict[str, Level] = {}
        for level in self.levels:
            if level.answer.casefold() in OFF_SCALE:
                raise ValueError(f"{level.answer!r} is offered on every criterion. Remove it from the levels.")
            for spelling in {level.answer.casefold(), level.title.strip().casefold()}:
                if owners.setdefault(spelling, level) is not level:
                    raise ValueError(f"{spelling!r} names two levels. Give each its own value and label.")

    def _check_violation(self) -> None:
        rule = self.violation
        if self.scale == "nominal" and rule.any_of is None:
            raise ValueError("a nominal scale has no order. Give its violation as any_of.")
        named = rule.any_of or [limit for limit in (rule.at_or_above, rule.at_or_below) if limit is not None]
        if any(self.read_answer(value) in OFF_SCALE for value in named):
            raise ValueError("an answer off the scale is never a violation. Name a level.")
        if self.levels and all(self.is_violation(answer) for answer in self.answers):
            raise ValueError("every level is a violation. Leave at least one that is not.")


def _as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


class TextQuestion(Schema):
    """Answered in a rater's own words, if at all. It is no criterion, so nothing scores, counts or gates it."""

    id: Identifier
    question: str = Field(min_length=1)


class Policy(Schema):
    id: Identifier
    statement: str = Field(min_length=1)


class MetricDeclaration(Schema):
    name: Identifier
    higher_is: Literal["worse", "better"] | None = None


class Rubric(Schema):
    name: str = Field(min_length=1, max_length=200)
    guidelines: str = Field("", description="Markdown that raters can open while they rate.")
    raters_per_item: int = Field(3, ge=1, le=1000)
    policies: list[Policy] = []
    criteria: list[Criterion] = Field(min_length=1, max_length=MAX_CRITERIA)
    free_text: list[TextQuestion] = Field([], max_length=MAX_FREE_TEXT)
    metrics: list[MetricDeclaration] = []
    calibration: CalibrationSettings = CalibrationSettings()

    def criterion(self, criterion_id: str) -> Criterion | None:
        """The criterion with this id, in any letter case."""
        return self._by_id.get(criterion_id.strip().casefold())

    def parent_of(self, criterion: Criterion) -> Criterion | None:
        return self.criterion(criterion.ask_if.criterion) if criterion.ask_if else None

    def follow_ups(self, criterion_id: str) -> list[str]:
        """Their ids, with those of their own follow-ups."""
        found = [criterion_id]
        for criterion in self.criteria:
            if (parent := self.parent_of(criterion)) and parent.id in found:
                found.append(criterion.id)
        return found[1:]

    def opening_answers(self, criterion: Criterion) -> list[str]:
        """The answers to its parent after which a criterion is asked."""
        parent = self.parent_of(criterion)
        return [parent.read_answer(value) for value in criterion.ask_if.any_of] if parent and criterion.ask_if else []

    def settings_for(self, criterion: Criterion) -> CalibrationSettings:
        return self.calibration.overridden_by(criterion.calibration)

    @property
    def raters_to_clear(self) -> int:
        """When so many see no violation, the rest could change no verdict."""
        one_suffices = any(self.settings_for(each).verdict == "any" for each in self.criteria)
        return self.raters_per_item if one_suffices else self.raters_per_item // 2 + 1

    def higher_is(self, metric: str) -> Literal["worse", "better"] | None:
        return next((declared.higher_is for declared in self.metrics if declared.name == metric), None)

    def as_document(self) -> dict[str, Any]:
        """What was written and no defaults, so that a criterion's own settings stay overrides."""
        return self.model_dump(mode="json", exclude_unset=True)

    @cached_property
    def _by_id(self) -> dict[str, Criterion]:
        return {criterion.id.casefold(): criterion for criterion in self.criteria}

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        policies = {policy.id for policy in self.policies}
        earlier: dict[str, Criterion] = {}
        for criterion in self.criteria:
            if criterion.id.casefold() in earlier:
                raise ValueError(f"two criteria have the id {criterion.id!r}. Rename one.")
            if criterion.policy is not None and criterion.policy not in policies:
                raise ValueError(f"{criterion.id} names the policy {criterion.policy!r}. Add that under policies.")
            _check_ask_if(criterion, earlier)
            earlier[criterion.id.casefold()] = criterion
        taken = set(earlier)
        for each in self.free_text:
            if each.id.casefold() in taken:
                raise ValueError(f"two questions have the id {each.id!r}. Rename one.")
            taken.add(each.id.casefold())
        return self


def _check_ask_if(criterion: Criterion, earlier: dict[str, Criterion]) -> None:
    if criterion.ask_if is None:
        return
    parent = earlier.get(criterion.ask_if.criterion.casefold())
    if parent is None:
        remedy = "List that criterion before it, or correct its id."
        raise ValueError(f"{criterion.id} depends on {criterion.ask_if.criterion!r}. {remedy}")
    if (parent.scope, criterion.scope) == ("turn", "conversation"):
        raise ValueError(f"{criterion.id} depends on the per-turn {parent.id}. Give both the same scope.")
    for value in criterion.ask_if.any_of:
        parent.read_answer(value)


def read_rubric(path: Path, name: str | None = None) -> Rubric:
    return read_document(path, Rubric, name)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100).removesuffix("...\n")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML 1.1 would leave 1.5e3 bare, and it would come back as a number.
        looks_numeric = text[:1] in tuple("+-.0123456789") and " " not in text
        style = "|" if "\n" in text else "'" if looks_numeric else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
