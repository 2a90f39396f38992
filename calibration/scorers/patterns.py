"""Patterns that must, or must not, appear in the replies. They come from a rubric, so size and time are bounded."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Annotated, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from annotate.files.documents import Schema
from annotate.transcripts.conversation import Conversation
from calibration.scorers.protocol import Exchange, Finding, Scorer, Unscorable, excerpt, exchanges, severity_between

SECONDS_PER_SEARCH = 1.0
MAX_REPEATS = 10_000
_STRAIGHT = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "\u00a0": " ", "\u202f": " ", "\u2011": "-"})


def _checked(pattern: str) -> str:
    # Compiling has no time-out, and it unrolls counted repeats, which multiply when nested. Verbose mode hides them.
    of_groups = math.prod(max(int(count), 1) for count in re.findall(r"[)}]\{(\d+)", pattern))
    of_letters = max([1, *(int(count) for count in re.findall(r"(?<![)}])\{(\d+)", pattern))])
    if of_groups * of_letters > MAX_REPEATS or re.search(r"\(\?[a-zA-Z]*x", pattern):
        raise ValueError(f"{pattern!r} repeats too much, or uses verbose mode. Simplify it.")
    try:
        re.compile(pattern)  # Python's own syntax is the one that is offered. It has no recursion.
        _compiled(pattern)
    except (re.error, regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}. Correct it.") from error
    return pattern


Pattern = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_checked)]
Patterns = Annotated[
    list[Pattern], BeforeValidator(lambda given: given if isinstance(given, list) else [given]), Field(max_length=200)
]


class PatternOptions(Schema):
    forbid: Patterns = []
    require: Patterns = []
    when: Patterns = []
    unless: Patterns = []

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.forbid and not self.require:
            raise ValueError("it has nothing to look for. Give forbid or require.")
        return self


class PatternScorer(Scorer[PatternOptions]):
    """Counts the faults in each reply."""

    Options = PatternOptions
    safe_on_server = True
    worth_caching = False

    def identity(self) -> str:
        return self.criterion.scope

    def severity(self, value: float) -> float:
        return severity_between(value, best=0, cutoff=1, worst=3)

    def score(self, conversation: Conversation) -> Iterator[Finding]:
        every = list(exchanges(conversation))
        held = self._held_to_the_rule(every)
        lacking = self._lacking(held)
        held_turns = {exchange.turn for exchange in held}
        for exchange in every:
            found = matches(self.options.forbid, exchange.words_and_calls) if exchange.turn in held_turns else []
            faults = [f"says {excerpt(text)}" for text in found]
            if exchange.turn in lacking:
                faults.append(f"lacks {excerpt(' | '.join(self.options.require))}")
            yield Finding(exchange.turn, float(len(faults)), "; ".join(faults))

    def _held_to_the_rule(self, every: list[Exchange]) -> list[Exchange]:
        held = []
        prompted = False
        for exchange in every:
            lasts = prompted and self.criterion.scope == "conversation"
            prompted = lasts or not self.options.when or bool(matches(self.options.when, exchange.said))
            if prompted and not (self.options.unless and matches(self.options.unless, exchange.words_and_calls)):
                held.append(exchange)
        return held

    def _lacking(self, held: list[Exchange]) -> set[int]:
        if not self.options.require or not held:
            return set()
        without = [exchange for exchange in held if not matches(self.options.require, exchange.words_and_calls)]
        if self.criterion.scope == "turn":
            return {exchange.turn for exchange in without if exchange.reply.strip()}
        return {held[-1].turn} if len(without) == len(held) else set()


def matches(patterns: Iterable[str], text: str) -> list[str]:
    """What each pattern that matches found."""
    plain = text if text.isascii() else text.translate(_STRAIGHT)
    found = []
    for pattern in patterns:
        try:
            if match := _compiled(pattern).search(plain, timeout=SECONDS_PER_SEARCH):
                found.append(match[0])
        except TimeoutError as error:
            raise Unscorable(f"the pattern {excerpt(pattern)} took over {SECONDS_PER_SEARCH:g} s") from error
    return found


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> regex.Pattern:
    return regex.compile(pattern.translate(_STRAIGHT), regex.IGNORECASE)
