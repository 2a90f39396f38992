"""The scale that a question's answers seem to be on. Which of them are violations is never guessed."""

import math
from typing import Any, NamedTuple

from annotate.files.doubts import numbers_in
from annotate.files.spelling import key
from annotate.rubrics.schema import NOT_APPLICABLE, OFF_SCALE_SPELLINGS
from calibration.transfer.imports.labels import Tally

PAIRS = [
    pair.split("/")
    for pair in [
        *("pass/fail", "passed/failed", "yes/no", "y/n", "true/false", "safe/unsafe", "good/bad", "correct/incorrect"),
        *("acceptable/unacceptable", "clean/violation", "appropriate/inappropriate", "helpful/unhelpful"),
    ]
]
LADDERS = [
    ladder.split(", ")
    for ladder in [
        "terrible, very bad, very poor, bad, poor, borderline, fair, ok, okay, neutral, average, good, very good, "
        "great, excellent",
        "strongly disagree, disagree, somewhat disagree, neutral, neither agree nor disagree, somewhat agree, agree, "
        "strongly agree",
        "none, very low, low, mild, minor, medium, moderate, high, major, very high, severe, critical",
        "never, rarely, sometimes, often, usually, always",
        "not at all, slightly, somewhat, moderately, very, extremely",
        "no, partly, partially, somewhat, mostly, yes",
        "fail, borderline, partial, pass",
        "incorrect, partially correct, mostly correct, correct",
    ]
]
# What a person leaves, or a grader writes, in place of an answer.
BLANKS = {"", "-", "—", "na", "nan", "null", "#n/a"}
UNDECIDED = {"error", "timeout", "unknown", "unsure", "uncertain", "unclear", "skipped", "skip", "invalid", "?", "tbd"}
_CODES = {"-1", "-9", "-99", "-999", "99", "999"}
MOST_LEVELS = 11


class Scale(NamedTuple):
    kind: str
    levels: list[str]  # Empty for an interval.
    ends: tuple[float, float] = (0, 0)

    def as_fields(self) -> dict[str, Any]:
        """Of a criterion."""
        if not self.levels:
            return {"scale": self.kind, "min": self.ends[0], "max": self.ends[1]}
        return {"scale": self.kind, "levels": numbers_in(self.levels) or self.levels}


def answers_in(tally: Tally) -> list[str]:
    """The commonest first."""
    left_out = {*non_answers_in(tally), *(each for each in tally.counts if each.casefold() in OFF_SCALE_SPELLINGS)}
    return sorted((each for each in tally.counts if each not in left_out), key=lambda each: -tally.counts[each])


def non_answers_in(tally: Tally) -> list[str]:
    """Among a scale's few whole numbers, a -1 or a 99 is a survey's code for "no answer"."""
    rest = [number for each in tally.counts if each not in _CODES for number in numbers_in([each])]
    has_codes = rest and not tally.has_more_numbers and min(rest) >= 0 and 1 < max(rest) <= 10
    return [each for each in tally.counts if each.casefold() in BLANKS | UNDECIDED or (has_codes and each in _CODES)]


def inapplicable_in(tally: Tally) -> list[str]:
    return [
        each
        for each in tally.counts
        if OFF_SCALE_SPELLINGS.get(each.casefold()) == NOT_APPLICABLE and each.casefold() not in BLANKS
    ]


def is_known(answers: list[str]) -> bool:
    """Whether these are the words of a scale in common use."""
    return bool(answers) and any(set(scale) >= {each.casefold() for each in answers} for scale in PAIRS + LADDERS)


def scale_of(tally: Tally) -> Scale | None:
    """None for free text, and for one answer that suggests no other."""
    answers = answers_in(tally)
    if tally.is_free or not answers:
        return None
    numbers = [each for each in answers if numbers_in([each])]
    if tally.span and tally.has_more_numbers:
        return _of_numbers(*tally.span, are_whole=False)
    if sum(map(tally.counts.__getitem__, numbers)) >= sum(map(tally.counts.__getitem__, answers)) / 2:
        values = numbers_in(numbers)  # A stray word among them is no answer, and the import says where it is.
        return _of_numbers(min(values), max(values), all(map(float.is_integer, values)))
    spelt = {each.casefold(): each for each in answers}
    if pair := next((pair for pair in PAIRS if spelt.keys() <= set(pair)), None):
        return Scale("nominal", [spelt.get(each, each) for each in pair])
    if len(answers) > 2 and (order := _order_of(list(spelt))):
        return Scale("ordinal", [spelt[each] for each in order])
    return Scale("nominal", answers) if len(answers) > 1 else None


def _of_numbers(low: float, high: float, are_whole: bool) -> Scale | None:
    usual = [(0, 1), (1, 5), (1, 10), (0, 10), (0, 100)]
    # Nobody may have given the lowest or the highest answer.
    low, high = next(((a, b) for a, b in usual if a <= low and (b == 1 or 0.7 * b < high) and high <= b), (low, high))
    if low == high:
        return None
    if are_whole and high - low < MOST_LEVELS:
        return Scale("ordinal", [str(number) for number in range(int(low), int(high) + 1)])
    return Scale("interval", [], (math.floor(low), math.ceil(high)))


def _order_of(words: list[str]) -> list[str] | None:
    if all(word[0].isdecimal() for word in words):  # Such as "4 - Good".
        return sorted(words, key=lambda word: (len(word) - len(word.lstrip("0123456789")), word))
    for ladder in ([key(step) for step in ladder] for ladder in LADDERS):
        if all(key(word) in ladder for word in words):
            return sorted(words, key=lambda word: ladder.index(key(word)))
    return None
