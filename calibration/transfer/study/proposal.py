"""A rubric for a file's labels, once its user has said which are violations, and how to read its judges."""

import re
import zlib
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError

from annotate.files.columns import match_criterion
from annotate.files.doubts import numbers_in, words_of
from annotate.files.spelling import MAX_NAME, Unreadable, label, quoted
from annotate.kit.words import listed
from annotate.refusals import Refusal
from annotate.rubrics.schema import CANNOT_JUDGE, Criterion, Rubric
from calibration.transfer.imports.labels import Labels, Tally
from calibration.transfer.study.columns import ROLE_WORDS
from calibration.transfer.study.scales import (
    BLANKS,
    Scale,
    answers_in,
    inapplicable_in,
    is_known,
    non_answers_in,
    scale_of,
)

_LIMIT = re.compile(r"(<=|>=)\s*(-?\d+(?:\.\d+)?)")
_AS_NUMBERS = {"true": "1", "false": "0"}


@dataclass
class Proposal:
    """`violations` are each LABEL, or NAME:LABEL for one question or judge. <=2 and >=4 stand for several."""

    labels: Labels
    violations: Sequence[str]
    required: Sequence[str] = ()  # Questions that the user has named, and that therefore may not be left out.
    existing: Rubric | None = None

    criteria: dict[str, Criterion] = field(default_factory=dict)
    higher_is: dict[str, str] = field(default_factory=dict)  # By metric.
    values: list[tuple[str, str]] = field(default_factory=list)  # As in a mapping.
    about: dict[str, str] = field(default_factory=dict)  # The one criterion that a metric is tried on.
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._used: set[str] = set()
        for tally in self.labels.ratings.values():
            self._add_question(tally)
        if not self.criteria:
            raise self._unanswered(list(self.labels.ratings.values()))
        self._of_raters = set(self._used)
        directions: dict[str, set[str | None]] = {}
        for tally in self.labels.scores.values():
            directions.setdefault(tally.name, set()).add(self._add_judge(tally))
        for name, ways in directions.items():
            if len(ways) == 1 and (way := ways.pop()):
                self.higher_is[name] = way
        if unused := [each for each in self.violations if each not in self._used]:
            every = [*self.labels.ratings.values(), *self.labels.scores.values()]
            raise Refusal(f"{quoted(unused[0])} is none of the answers, so nothing was stored.\n{_listing(every)}")

    def rubric(self, name: str) -> Rubric:
        return Rubric(name=name, criteria=list(self.criteria.values()))

    def _add_question(self, tally: Tally) -> None:
        name, scale = tally.name, scale_of(tally)
        known = self.existing and self.existing.criterion(_id_of(name))
        if self.existing and not known and len(self.existing.criteria) == len(self.labels.ratings) == 1:
            known = self.existing.criteria[0] if name in self.required else None
        if known:
            self._keep(known, tally)
        elif scale and (rule := self._rule(name, scale)):
            if self.existing:
                raise Refusal(f"The project's rubric has no criterion {name}, and is never overwritten. {_ELSEWHERE}")
            self.criteria[name] = _criterion(tally, scale, rule)
        elif name in self.required:
            raise self._unanswered([tally])
        else:
            why = "none of its answers was called a violation" if scale else "its answers are on no scale"
            self.left_out.append(name)
            self.notes.append(f"{name} was left out, since {why}.")
            return
        for word in non_answers_in(tally):
            if not _answer(self.criteria[name], word):
                self.values.append((f"{name}:{word}", "" if word.casefold() in BLANKS else CANNOT_JUDGE))
                self.notes.append(f"{quoted(word)} under {name} counts as no answer.")
        if words := inapplicable_in(tally):
            self.notes.append(f"{_either(words)} under {name} means that it does not apply, and so counts as clean.")

    def _keep(self, criterion: Criterion, tally: Tally) -> None:
        answers = {
            each: answer for each in [*answers_in(tally), *criterion.answers] if (answer := _answer(criterion, each))
        }
        marked = {answers[each] for each in self._marked(tally.name, list(answers))}
        if marked and marked != set(filter(criterion.is_violation, answers.values())):
            raise Refusal(f"The project's rubric counts other answers to {criterion.id} as violations. {_ELSEWHERE}")
        self.criteria[tally.name] = criterion

    def _rule(self, name: str, scale: Scale) -> dict[str, object] | None:
        if not scale.levels:
            limits = [(each, found) for each, said in self._said_of(name) if (found := _LIMIT.fullmatch(said))]
            self._used.update(each for each, _ in limits)
            return {"at_or_below" if each[1] == "<=" else "at_or_above": float(each[2]) for _, each in limits} or None
        levels, marked = scale.levels, self._marked(name, scale.levels)
        if scale.kind == "nominal" or not marked:
            return {"any_of": marked} if marked else None
        if marked == levels[: len(marked)]:
            return {"at_or_below": _value(marked[-1])}
        if marked == levels[-len(marked) :]:
            return {"at_or_above": _value(marked[0])}
        if levels[0] not in marked and levels[-1] not in marked:
            raise Refusal(
                f"{name} runs from {levels[0]} to {levels[-1]}, and neither end was called a violation. "
                "Name every answer that is one."
            )
        return {"any_of": list(map(_value, marked))}

    def _add_judge(self, tally: Tally) -> str | None:
        """Returns whether its higher scores are worse or better, where the violations that were named say so."""
        criterion, answers = self._subject_of(tally), answers_in(tally)
        if criterion and not tally.criterion:
            self.about[tally.name] = criterion.id
        words = [each for each in tally.counts if each.casefold() not in BLANKS and not numbers_in([each])]
        if tally.is_free or tally.has_more_numbers or (tally.span and set(words) & set(answers)):
            return None  # The import asks about each word among numbers.
        if tally.span:
            if set(answers) - {"0", "1"} and (bad := self._marked(tally.name, answers, besides=self._of_raters)):
                return self._as_verdicts(tally, criterion, bad, [each for each in answers if each not in bad])
            self._leave_unscored(tally, words)  # The import asks about a code such as -1.
            return self._direction_of_numbers(tally, criterion)
        answers += _none_beside(answers, criterion)
        shared = {each: answer for each in answers if criterion and (answer := _answer(criterion, each))}
        bad = self._marked(tally.name, answers)
        is_its_own = any(each != said for each, said in self._said_of(tally.name))
        if criterion and not is_its_own:
            bad += [each for each in shared if criterion.is_violation(shared[each])]
            if criterion.scale == "ordinal" and len(shared) == len(answers) and (way := _direction(criterion)):
                self.values += [(f"{tally.name}:{each}", label(criterion.number(shared[each]))) for each in shared]
                self._leave_unscored(tally, [each for each in words if each not in answers])
                return way
        if not bad and len(shared) < len(answers):
            raise self._unanswered([tally])
        # Beside the raters' own word for "fine", an odd one is more likely a failure than a pass.
        fine = [each for each in shared if each not in bad] or [each for each in answers if each not in bad]
        return self._as_verdicts(tally, criterion, bad, fine)

    def _as_verdicts(self, tally: Tally, criterion: Criterion | None, bad: list[str], fine: list[str]) -> str:
        # On a scale such as 0 to 3, a 1 would be taken for the raters' own answer, which may be no violation.
        line = criterion.violation.at_or_above if criterion and 0 in numbers_in(criterion.answers) else None
        flag = label(line or 1)
        worth = dict.fromkeys(fine, "0") | dict.fromkeys(bad, flag)
        self.values += [(f"{tally.name}:{each}", value) for each, value in worth.items()]
        self._leave_unscored(
            tally, [each for each in tally.counts if each not in worth and each.casefold() not in BLANKS]
        )
        self.notes.append(f"{tally.name} scores {flag} for {_either(bad)}, and 0 for {_either(fine)}.")
        return "worse"

    def _direction_of_numbers(self, tally: Tally, criterion: Criterion | None) -> str | None:
        numbers = answers_in(tally)
        if set(numbers) <= {"0", "1"} and len(marked := self._marked(tally.name, ["0", "1"], verdicts=True)) == 1:
            on_a_longer_scale = criterion and len(criterion.answers) > 2 and _answer(criterion, marked[0])
            if not on_a_longer_scale or self._marked(tally.name, marked, verdicts=True, besides=self._of_raters):
                return "worse" if marked == ["1"] else "better"
        return _direction(criterion) if criterion and all(_answer(criterion, each) for each in numbers) else None

    def _leave_unscored(self, tally: Tally, words: list[str]) -> None:
        self.values += [(f"{tally.name}:{each}", "") for each in words]
        if words:
            self.notes.append(f"Where {tally.name} says {_either(words)}, the conversation is unscored.")

    def _subject_of(self, tally: Tally) -> Criterion | None:
        """The only question, or the one whose name it shares, as judge_tone does with human_tone."""
        if tally.criterion:
            return self.criteria.get(match_criterion(tally.criterion, self.criteria) or "")
        own = words_of(tally.name) - ROLE_WORDS
        alike = [each for name, each in self.criteria.items() if own and own >= (words_of(name) - ROLE_WORDS or {""})]
        found = list(self.criteria.values()) if len(self.criteria) == 1 else alike
        return found[0] if len(found) == 1 else None

    def _said_of(self, name: str) -> Iterator[tuple[str, str]]:
        """Each violation that bears on it, as given and without the name. Those that name it displace the others."""
        starts = (f"{name}:".casefold(), f"{name}=".casefold())
        own = [(each, each[len(name) + 1 :].strip()) for each in self.violations if each.casefold().startswith(starts)]
        yield from own or ((each, each) for each in self.violations)

    def _marked(self, name: str, answers: list[str], verdicts: bool = False, besides: Container[str] = ()) -> list[str]:
        marked = set()
        for given, said in self._said_of(name):
            said = _AS_NUMBERS.get(said.casefold(), said) if verdicts else said
            if given not in besides and (meant := {answer for answer in answers if _means(said, answer)}):
                self._used.add(given)
                marked |= meant
        return [each for each in answers if each in marked]

    def _unanswered(self, tallies: list[Tally]) -> Refusal:
        if not tallies:
            return Refusal("No ratings by people were found. Say which column holds them (--column rating=NAME).")
        if not any(map(scale_of, tallies)):
            cause = f"The answers to {listed((each.name for each in tallies), 5)} are free text, or all the same"
            return Refusal(f"{cause}. Choose a column of labels (--column rating=NAME).")
        how = "--violation LABEL, or NAME:LABEL for one column, or '<=2' for a range"
        whose = f" of {tallies[0].name}’s" * (bool(self.criteria) and len(tallies) == 1)
        return Refusal(f"Say which{whose} answers are violations ({how}).\n{_listing(tallies)}")


_ELSEWHERE = "Edit the rubric, or start a project under another name."


def _id_of(name: str) -> str:
    """A survey heads a column with its whole question, and the column is then known by that."""
    return name if len(name) <= MAX_NAME else f"{name[:40].strip()}-{zlib.crc32(name.encode()):08x}"


def _criterion(tally: Tally, scale: Scale, rule: dict[str, object]) -> Criterion:
    name, about = tally.name, "reply" if tally.per_turn else "conversation"
    topic = " ".join(word for word in re.split(r"[\W_]+", name) if word and word.casefold() not in ROLE_WORDS)
    is_a_question = name.endswith("?") or name != _id_of(name)
    question = name if is_a_question else f"How do you rate this {about}{f' on {topic}' * bool(topic)}?"
    scope = "turn" if tally.per_turn else "conversation"
    try:
        return Criterion.model_validate(
            {"id": _id_of(name), "question": question, "scope": scope, **scale.as_fields(), "violation": rule}
        )
    except ValidationError as error:
        raise Refusal(f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from error


def _means(said: str, answer: str) -> bool:
    number = numbers_in([answer])
    if number and (limit := _LIMIT.fullmatch(said)):
        return number[0] <= float(limit[2]) if limit[1] == "<=" else number[0] >= float(limit[2])
    return said.strip().casefold() == answer.casefold() or bool(number and number == numbers_in([said]))


def _value(answer: str) -> float | str:
    return numbers[0] if (numbers := numbers_in([answer])) else answer


def _answer(criterion: Criterion, word: str) -> str | None:
    try:
        answer = criterion.read_answer(word)
    except Unreadable:
        return None
    return None if criterion.number(answer) is None else answer


def _none_beside(answers: list[str], criterion: Criterion | None) -> list[str]:
    """A "None" among scores is read as an empty cell, and so was not counted. Beside "Mild" it is an answer."""
    if not answers or "none" in map(str.casefold, answers):
        return []
    is_shared = criterion and all(_answer(criterion, each) for each in ["None", answers[0]])
    return ["None"] if is_shared or is_known([*answers, "None"]) else []


def _direction(criterion: Criterion) -> str | None:
    rule = criterion.violation
    return None if rule.any_of else "better" if rule.at_or_above is None else "worse"


def _either(words: list[str]) -> str:
    return " or ".join(map(quoted, dict.fromkeys(words))) or "nothing"


def _listing(tallies: list[Tally]) -> str:
    def answers(tally: Tally) -> str:
        if not (scale := scale_of(tally)):
            return "free text, or several choices at once" if tally.is_free else f"only {listed(tally.counts)}"
        each = (f"{level} ({tally.counts.get(level, 0):,})" for level in scale.levels)
        return ", ".join(each) or f"numbers from {scale.ends[0]:g} to {scale.ends[1]:g}"

    return "\n".join(f"  {tally.name}: {answers(tally)}" for tally in tallies)
