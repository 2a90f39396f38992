"""A rubric while it is being edited in the form, and what is wrong with it. No Django."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, Json, ValidationError
from pydantic_core import ErrorDetails

from annotate.refusals import Refusal
from annotate.rubrics.schema import MAX_CRITERIA, MAX_FREE_TEXT, AskIf, Criterion, Rubric

Document = dict[str, Any]
Text = Annotated[str, AfterValidator(lambda typed: typed.replace("\r\n", "\n").replace("\0", "").strip())]

NO_MINIMUM = "none"
MOST_UNFOLDED = 8  # Each criterion has some forty fields. In a longer rubric they are drawn when it is opened.
_DEEPEST = 6
_FILLER = {"a", "an", "the", "is", "are", "was", "does", "did", "do", "how", "of", "to", "this", "assistant", "reply"}


class UnreadableForm(Refusal):
    def __init__(self) -> None:
        super().__init__("The form arrived damaged. Go back to the rubric and open the editor again.")


@dataclass(frozen=True)
class Setting:
    """A calibration setting as the form shows it: in percent, and empty where it is left to the default."""

    key: str
    label: str
    help: str
    allowed: str
    in_percent: bool = True

    def shown(self, value: float | None) -> str:
        if value is None:
            return NO_MINIMUM
        return _as_text(round(value * 100, 10) if self.in_percent else value)

    def read(self, typed: str) -> object:
        if typed.casefold() == NO_MINIMUM:
            return None
        try:
            number = float(typed.rstrip("% ").replace(",", "."))
        except ValueError:
            return typed
        return _as_value(_as_text(round(number / 100, 12) if self.in_percent else number))


NUMBERS = [
    Setting("recall", "Violations to catch (%)", "A higher share needs more ratings.", "above 0 and under 100"),
    Setting("confidence", "Confidence (%)", "How sure that promise must be.", "at least 50 and under 100"),
    Setting("max_false_alarms", "Most false alarms (%)", "Of the conversations that are fine.", "from 0 to 100"),
    Setting("tolerance", "Tolerance (%)", "The violations that a release may have.", "at least 0 and under 100"),
    Setting("min_alpha", "Least agreement", "As alpha. Write “none” to need none.", "from -1 to 1, or “none”", False),
]


class SettingsDraft(BaseModel):
    recall: Text = ""
    confidence: Text = ""
    max_false_alarms: Text = ""
    tolerance: Text = ""
    min_alpha: Text = ""
    verdict: Text = ""

    @classmethod
    def of(cls, settings: Document) -> "SettingsDraft":
        numbers = {each.key: each.shown(settings[each.key]) for each in NUMBERS if each.key in settings}
        return cls(**numbers, verdict=settings.get("verdict", ""))

    @property
    def numbers(self) -> list[tuple[Setting, str]]:
        return [(each, getattr(self, each.key)) for each in NUMBERS]

    def values(self) -> Document:
        return {each.key: each.read(typed) for each, typed in self.numbers if typed} | _filled(verdict=self.verdict)


class LevelDraft(BaseModel):
    value: Text = ""
    label: Text = ""
    description: Text = ""
    examples: list[Text] = []
    means: str = Field("", description='"violation", "fine" or neither.')

    @property
    def answer(self) -> int | float | str:
        return _as_value(self.value or self.label)

    def values(self) -> Document:
        label = self.label if self.value else ""
        examples = [example for example in self.examples if example]
        return {"value": self.answer} | _filled(label=label, description=self.description, examples=examples)


class QuestionDraft(BaseModel):
    id: Text = ""
    question: Text = ""

    @property
    def key(self) -> str:
        """The id, or else one made of the question's first words."""
        words = [word for word in re.findall(r"\w+", self.question.casefold()) if word not in _FILLER]
        return self.id or "_".join(words[:3])[:40] or "question"


class CriterionDraft(QuestionDraft):
    """A criterion as the form shows it. Unlike a Criterion, it may be unfinished."""

    original: Json[Criterion] | None = Field(None, description="What it was, with all that the form does not show.")
    scope: str = "conversation"
    scale: str = "ordinal"
    levels: list[LevelDraft] = []
    min: Text = ""
    max: Text = ""
    rule: str = "at_or_above"
    limit: Text = ""
    fine: Text = ""
    after: Text = ""
    after_answers: list[Text] = []
    critical: bool = False
    calibration: SettingsDraft = SettingsDraft()
    folded: bool = Field(False, description="It is as it was, and the form holds only its original.")

    @classmethod
    def blank(cls) -> Self:
        return cls(levels=[LevelDraft(value=str(number)) for number in (1, 2, 3)])

    @classmethod
    def of(cls, criterion: Criterion, rubric: Rubric | None = None, *, folded: bool = False) -> Self:
        document = criterion.model_dump(mode="json", exclude_unset=True)
        rule, limit = next(iter(criterion.violation.model_dump(exclude_none=True).items()))
        fine = None if criterion.fine is None else criterion.read_answer(criterion.fine)
        levels = [
            LevelDraft(
                **level.model_dump() | {"value": level.answer},
                means="violation" if criterion.is_violation(level.answer) else "fine" if level.answer == fine else "",
            )
            for level in criterion.levels
        ]
        interval = {"rule": rule, "limit": _spaced(limit), "fine": fine} if criterion.scale == "interval" else {}
        shown = criterion.model_dump(include={"id", "question", "scope", "scale", "critical"}) | _filled(**interval)
        draft = cls(
            **shown,
            folded=folded,
            levels=levels,
            min=_as_text(criterion.min),
            max=_as_text(criterion.max),
            **_condition(criterion.ask_if, rubric) if criterion.ask_if else {},
            calibration=SettingsDraft.of(document.get("calibration") or {}),
        )
        draft.original = criterion
        return draft

    @property
    def carried(self) -> str:
        """For a hidden field."""
        return json.dumps(self._before())

    def document(self, rubric: Rubric | None) -> Document:
        before = self._before()
        shown = self if self.folded else self.of(self.original, rubric) if self.original else None
        values, values_shown = self._values(), shown._values() if shown else {}
        document = _overlay(before, values_shown, values)
        if any(values.get(key) != values_shown.get(key) for key in ("scale", "levels")):
            document |= self._meanings(document, values)
        settings_shown = shown.calibration.values() if shown else {}
        settings = _overlay(document.pop("calibration", None) or {}, settings_shown, self.calibration.values())
        return document | _filled(calibration=settings)

    def _meanings(self, document: Document, values: Document) -> Document:
        """After the levels change, a rule as it was written may no longer mean the levels that are marked."""
        marked: Document = {key: values[key] for key in ("violation", "fine") if key in values}
        try:
            kept = self.of(Criterion.model_validate(document))._values()
        except ValidationError:
            return marked
        return {key: value for key, value in marked.items() if kept.get(key) != value}

    def _before(self) -> Document:
        return self.original.model_dump(mode="json", exclude_unset=True) if self.original else {}

    def _values(self) -> Document:
        answers = [_as_value(answer) for answer in sorted(set(self.after_answers)) if answer]
        return {"id": self.key, "question": self.question, "scope": self.scope, "scale": self.scale} | _filled(
            **self._interval() if self.scale == "interval" else self._levels(),
            ask_if={"criterion": self.after, "any_of": answers} if self.after else None,
            critical=self.critical or None,
        )

    def _interval(self) -> Document:
        limit = [_as_value(part) for part in self.limit.split()] if self.rule == "any_of" else _as_value(self.limit)
        numbers = {key: _as_value(getattr(self, key)) for key in ("min", "max", "fine")}
        return numbers | {"violation": {self.rule: limit}}

    def _levels(self) -> Document:
        levels = [level for level in self.levels if level.answer != ""]
        violations = [level.answer for level in levels if level.means == "violation"]
        fine = next((level.answer for level in levels if level.means == "fine"), None)
        return {"levels": [level.values() for level in levels], "violation": {"any_of": violations}, "fine": fine}


def _spaced(limit: object) -> str:
    return " ".join(map(_as_text, limit)) if isinstance(limit, list) else _as_text(limit)


def _condition(ask_if: AskIf, rubric: Rubric | None) -> Document:
    """A file may name the earlier criterion and its answers in any spelling. The form knows only one."""
    parent = rubric.criterion(ask_if.criterion) if rubric else None
    spell = parent.read_answer if parent else _as_text
    return {"after": parent.id if parent else ask_if.criterion, "after_answers": [spell(a) for a in ask_if.any_of]}


class RubricDraft(BaseModel):
    """The whole form, and the buttons that reshape it."""

    original: Json[Rubric] | None = Field(None, description="What it was, with all that the form does not show.")
    name: Text = ""
    guidelines: Text = ""
    raters_per_item: Text = "3"
    calibration: SettingsDraft = SettingsDraft()
    criteria: list[CriterionDraft] = []
    free_text: list[QuestionDraft] = []

    @classmethod
    def blank(cls, name: str) -> Self:
        return cls(name=name, criteria=[CriterionDraft.blank()])

    @classmethod
    def of(cls, rubric: Rubric) -> Self:
        draft, is_long = cls._study_wide(rubric), len(rubric.criteria) > MOST_UNFOLDED
        draft.original = rubric
        draft.criteria = [CriterionDraft.of(criterion, rubric, folded=is_long) for criterion in rubric.criteria]
        return draft

    @classmethod
    def _study_wide(cls, rubric: Rubric) -> Self:
        return cls(
            name=rubric.name,
            guidelines=rubric.guidelines,
            raters_per_item=str(rubric.raters_per_item),
            calibration=SettingsDraft.of(rubric.calibration.model_dump(mode="json", exclude_unset=True)),
            free_text=[QuestionDraft(**each.model_dump()) for each in rubric.free_text],
        )

    @classmethod
    def posted(cls, fields: Iterable[tuple[str, str]]) -> Self:
        try:
            draft = cls.model_validate(_nest(fields))
            for at, each in enumerate(draft.criteria):
                if each.folded:
                    if each.original is None:
                        raise UnreadableForm
                    draft.criteria[at] = CriterionDraft.of(each.original, draft.original, folded=True)
        except ValueError as error:
            raise UnreadableForm from error
        return draft

    @property
    def carried(self) -> str:
        return json.dumps(self.original.as_document()) if self.original else ""

    def document(self) -> Document:
        before = self.original.as_document() if self.original else {}
        shown = self._study_wide(self.original) if self.original else RubricDraft(raters_per_item="")
        document = _overlay(before, shown._values(), self._values())
        settings = _overlay(document.pop("calibration", {}), shown.calibration.values(), self.calibration.values())
        criteria = [each.document(self.original) for each in self.criteria]
        return document | {"criteria": criteria} | _filled(calibration=settings)

    def reshape(self, button: str, at: int, level: int) -> int:
        """Does what a button asks of criterion `at`, and returns the position of the criterion to show next."""
        if button == "add_criterion":
            self.criteria.append(CriterionDraft.blank())
            return len(self.criteria) - 1
        if button == "add_text":
            self.free_text.append(QuestionDraft())
            return -1
        try:
            return self._reshape_criterion(button, at, level)
        except IndexError as error:
            raise UnreadableForm from error

    def _reshape_criterion(self, button: str, at: int, level: int) -> int:
        levels = self.criteria[at].levels
        match button:
            case "remove_criterion":
                del self.criteria[at]
                return -1
            case "move_up" | "move_down":
                to = max(at - 1, 0) if button == "move_up" else min(at + 1, len(self.criteria) - 1)
                self.criteria.insert(to, self.criteria.pop(at))
                return to
            case "add_level":
                numbers = [each.answer for each in levels if isinstance(each.answer, int)]
                is_numbered = len(numbers) == len(levels)
                levels.append(LevelDraft(value=str(max(numbers, default=0) + 1) if is_numbered else ""))
            case "remove_level":
                del levels[level]
            case "add_example":
                levels[level].examples.append("")
            case "choose_after":
                self.criteria[at].after_answers = []
        return at

    def _values(self) -> Document:
        texts = [{"id": each.key, "question": each.question} for each in self.free_text if each.question]
        raters = _as_value(self.raters_per_item)
        return _filled(name=self.name, guidelines=self.guidelines, raters_per_item=raters, free_text=texts)


# What is wrong with a draft, in the form's own words.

_ADVICE = {
    "name": "Give the rubric a name of up to 200 characters.",
    "raters_per_item": "Write how many raters each conversation gets, from 1 to 1,000.",
    "criteria": f"A rubric has from 1 to {MAX_CRITERIA} questions.",
    "free_text": f"A rubric has up to {MAX_FREE_TEXT} free-text questions, each with a name of up to 100 characters.",
    "id": "Shorten the id to 100 characters.",
    "question": "Write the question.",
    "min": "Write the lowest answer as a number.",
    "max": "Write the highest answer as a number.",
    "violation": "Say which answers are a violation.",
    "ask_if": "Choose the answers after which it is asked.",
} | {each.key: f"“{each.label}” takes a number: {each.allowed}." for each in NUMBERS}
_REWORDED = {
    "a critical criterion states": "A critical question needs its own tolerance, under More options.",
    "an interval scale has": "Write a lowest answer, and a highest one above it.",
    "the scale is": "Give it at least two answers.",
}


@dataclass(frozen=True)
class DraftProblem:
    text: str
    position: int | None = None  # Of its criterion.


def problems_in(draft: RubricDraft) -> list[DraftProblem]:
    found = [DraftProblem(text, at) for at, each in enumerate(draft.criteria) for text in _level_problems(each)]
    try:
        Rubric.model_validate(draft.document())
    except ValidationError as error:
        found += [_problem(detail) for detail in error.errors()]
    return sorted(dict.fromkeys(found), key=lambda problem: -1 if problem.position is None else problem.position)


def _level_problems(criterion: CriterionDraft) -> list[str]:
    """What a document cannot hold, and so would drop without a word."""
    levels = [] if criterion.scale == "interval" else criterion.levels
    found = []
    if any(level.answer == "" and (level.description or any(level.examples) or level.means) for level in levels):
        found.append("Give each answer a label.")
    if sum(level.means == "fine" for level in levels) > 1:
        found.append("Only one answer can be the usual one.")
    return found


def _problem(detail: ErrorDetails) -> DraftProblem:
    steps = detail["loc"]
    position = int(steps[1]) if len(steps) > 1 and steps[0] == "criteria" else None
    steps = steps if position is None else steps[2:]
    message = detail["msg"].removeprefix("Value error, ")
    advice = [_ADVICE[step] for step in steps if isinstance(step, str) and step in _ADVICE]
    advice += [text for start, text in _REWORDED.items() if message.startswith(start)]
    return DraftProblem(advice[0] if advice else message[0].upper() + message[1:], position)


# Between a form's flat text fields and a document's nested values.


def _nest(fields: Iterable[tuple[str, str]]) -> Document:
    """Turns `criteria.0.id=tone` into {"criteria": [{"id": "tone"}]}."""
    tree: Document = {}
    for name, value in fields:
        *parents, last = name.split(".", _DEEPEST)
        branch = tree
        for step in parents:
            if not isinstance(branch := branch.setdefault(step, {}), dict):
                raise UnreadableForm
        branch[last] = value
    return {key: _with_lists(branch) for key, branch in tree.items()}


def _with_lists(branch: Any) -> Any:
    if not isinstance(branch, dict):
        return branch
    if all(key.isdecimal() for key in branch):
        return [_with_lists(branch[key]) for key in sorted(branch, key=lambda key: (len(key), key))]
    return {key: _with_lists(inner) for key, inner in branch.items()}


def _as_value(text: str) -> int | float | str:
    """A number where the text is exactly one, so that 007 and 1.50 stay as typed."""
    try:
        number = float(text)
    except ValueError:
        return text
    plain = int(number) if number.is_integer() else number
    return plain if math.isfinite(number) and str(plain) == text else text


def _as_text(value: object) -> str:
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _filled(**values: Any) -> Document:
    return {key: value for key, value in values.items() if value not in ("", None, [], {})}


def _overlay(original: Document, shown: Document, posted: Document) -> Document:
    """Changes in `original` only what the person changed in the form, so that nothing else is lost or respelt."""
    changed = {key for key in shown.keys() | posted.keys() if shown.get(key, ...) != posted.get(key, ...)}
    untouched = {key: value for key, value in original.items() if key in posted or key not in changed}
    return untouched | {key: value for key, value in posted.items() if key in changed}
