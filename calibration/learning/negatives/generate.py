"""Plan, write, filter; and try again for the replies that were dropped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from random import Random
from typing import Any, Literal

import numpy as np

from annotate.kit.batches import batches
from annotate.kit.progress import Progress, silent
from calibration.learning.hub import DEFAULT_ENCODER
from calibration.learning.negatives.corpus import Corpus, Neighbours
from calibration.learning.negatives.words import content_words, excerpt, key_phrases, mask, swap_words, tidy, words_of
from calibration.learning.negatives.writers import Brief, NegativeWriter
from calibration.learning.pairs import Dialogue, Pair
from calibration.learning.pretrained import load_encoder

GENERATORS = ("mask-and-fill", "key-context", "key-sem")
BASELINES = ("word-swap", "random", "bm25")  # These need no model.
METHODS = (*GENERATORS, *BASELINES)
DEFAULT_METHODS = ("key-context", "key-sem", "word-swap")
DEFAULT_WRITERS = {
    "mask-and-fill": "google-t5/t5-small",
    "key-context": "google/flan-t5-small",
    "key-sem": "google/flan-t5-small",
}
DEFAULT_FLUENCY_MODEL = "distilbert/distilgpt2"

ROUNDS = 4
BATCH = 96
SWAP_PROBABILITY = 0.3
RECENT_TURNS = 6
BEST_PHRASES = 12
_TRIES = 5

NEAR_COPY = 0.8
MOST_WORDS = 120
DISFLUENT_QUANTILE = 0.05

Fluency = Callable[[Sequence[str]], list[float]]


class Negative(Pair):
    """A wrong reply, with how it was made. A file of them is also a file of pairs."""

    format: Literal["calibrater.negative/1"] = "calibrater.negative/1"
    id: str | None = None  # The dialogue or transcript that it is wrong for.
    turn: int | None = None
    method: str = "unknown"
    source: Any = None
    model: str | None = None
    seed: int | None = None


@dataclass(frozen=True)
class _Plan:
    """A method's idea for one wrong reply: a reply made of the file's own words, or a brief for a language model."""

    source: dict[str, Any]
    brief: Brief | None = None
    borrowed: str = ""


@dataclass
class _Place:
    """A dialogue and what has been found for it so far."""

    dialogue: Dialogue
    attempts: int = 0
    kept: list[Negative] = field(default_factory=list)


class Generator:
    def __init__(
        self,
        method: str,
        corpus: Corpus,
        writer: NegativeWriter | None = None,
        fluency: Fluency | None = None,
        seed: int = 0,
        embeddings: str = DEFAULT_ENCODER,
    ) -> None:
        self.dropped = Counter[str]()
        self._method, self._corpus, self._writer, self._seed = method, corpus, writer, seed
        self._fluency = fluency = fluency if writer else None  # A borrowed reply is taken as it is.
        self._random = Random(f"{method} {seed}")
        self._planner = _Planner(corpus, self._random, embeddings)
        self._floor = _fluency_floor(fluency, corpus.dialogues, self._random) if fluency else 0.0

    def generate(
        self, dialogues: Sequence[Dialogue], each: int, progress: Progress = silent
    ) -> Iterator[list[Negative]]:
        """Up to `each` negatives for one dialogue after another."""
        step = max(1, 2 * BATCH // each)
        for start in range(0, len(dialogues), step):
            places = [_Place(dialogue) for dialogue in dialogues[start : start + step]]
            for rounds_left in reversed(range(ROUNDS)):
                wanting = [place for place in places for _ in range(each - len(place.kept))]
                for batch in batches(wanting, BATCH):
                    self._attempt(batch, last=not rounds_left)
            progress(start + len(places), len(dialogues), self._method)
            yield from (place.kept for place in places)

    def _attempt(self, places: list[_Place], last: bool) -> None:
        planned = []
        for place in places:
            if plan := self._planner.plan(self._method, place.dialogue, place.attempts):
                planned.append((place, plan))
            place.attempts += 1
        texts = self._written([plan for _, plan in planned])
        rated = [text for text in texts if not _is_garbled(text)]
        fluency = dict(zip(rated, self._fluency(rated), strict=True)) if self._fluency else defaultdict(float)
        for (place, plan), text in zip(planned, texts, strict=True):
            if fault := self._fault(place, plan, text, fluency, last):
                self.dropped[fault] += 1
            else:
                place.kept.append(self._negative(place.dialogue, plan, text))

    def _written(self, plans: list[_Plan]) -> list[str]:
        briefs = [plan.brief for plan in plans if plan.brief]
        if not (briefs and self._writer):
            return [plan.borrowed for plan in plans]
        texts = [tidy(text) for text in self._writer.write(briefs, self._random.randrange(2**30))]
        return [f"{text}." if text[-1:].isalnum() else text for text in texts]

    def _fault(self, place: _Place, plan: _Plan, text: str, fluency: dict[str, float], last: bool) -> str | None:
        if not text:
            return "unfinished"
        if plan.brief and (_is_garbled(text) or fluency[text] < self._floor):
            return "disfluent"
        known = [*self._corpus.true_replies(place.dialogue), *place.dialogue.context]
        known += [kept.response for kept in place.kept]
        # One swapped word can make a reply wrong, so only an exact copy is dropped.
        if _is_near_copy(text, known, 1 if self._method == "word-swap" else NEAR_COPY):
            return "near-copies"
        # Without its keywords a reply is still wrong, only easier. In the last round that is better than none.
        if plan.brief and plan.brief.keywords and not last and not _uses_a_keyword(text, plan.brief.keywords):
            return "without their keywords"
        return None

    def _negative(self, dialogue: Dialogue, plan: _Plan, text: str) -> Negative:
        return Negative(
            context=dialogue.context,
            response=text,
            id=dialogue.id,
            turn=dialogue.turn,
            method=self._method,
            source=plan.source,
            model=self._writer.name if self._writer else None,
            seed=self._seed,
        )


class _Planner:
    def __init__(self, corpus: Corpus, random: Random, embeddings: str) -> None:
        self.corpus, self.random, self._embeddings = corpus, random, embeddings

    def plan(self, method: str, dialogue: Dialogue, attempt: int) -> _Plan | None:
        """None when the dialogue gives the method nothing to work with."""
        if method == "bm25":
            found = self.corpus.similar_replies(dialogue, attempt + 1)[attempt:]
            return _Plan({"kind": "bm25", "id": found[0][0].id}, borrowed=found[0][1]) if found else None
        if method == "word-swap":
            true = self.random.choice(dialogue.replies)
            return _Plan({"kind": "reply", "text": true}, borrowed=swap_words(true, self.corpus.words, self.random))
        other = self.corpus.other(dialogue, self.random)
        if method == "random":
            return _Plan({"kind": "random", "id": other.id}, borrowed=self.random.choice(other.replies))
        if method == "mask-and-fill":
            return next(filter(None, (self._gaps(dialogue, other) for _ in range(_TRIES))), None)
        return self._keywords(dialogue, other, swap=method == "key-sem")

    def _gaps(self, dialogue: Dialogue, other: Dialogue) -> _Plan | None:
        # The authors also start from the context's turns. Those stay on topic, and so teach that being on topic is bad.
        kind = self.random.choice(["reply", "bm25"])
        texts = [reply for _, reply in self.corpus.similar_replies(dialogue, 10)] if kind == "bm25" else []
        text = excerpt(self.random.choice(texts or dialogue.replies), self.random)
        if (gapped := mask(text, self.random)) is None:
            return None
        brief = Brief(self._last_turn(other), gapped)
        kind = kind if texts else "reply"
        return _Plan({"kind": kind, "text": text, "masked": brief.template, "shown": other.id}, brief)

    def _keywords(self, dialogue: Dialogue, other: Dialogue, swap: bool) -> _Plan | None:
        phrases = key_phrases(". ".join(dialogue.context[-RECENT_TURNS:]))[:BEST_PHRASES]
        if not phrases:
            return None
        chosen = self.random.sample(phrases, min(len(phrases), self.random.choice([2, 3])))
        keywords = tuple(self._swapped(phrase) if swap else phrase for phrase in chosen)
        shown = self._last_turn(other)
        opening = "".join(words_of(self.random.choice(other.replies))[:1]).capitalize()
        brief = Brief(shown, keywords=keywords, topic=self.random.choice(key_phrases(shown) or [""]), opening=opening)
        return _Plan({"kind": "keywords", "phrases": chosen, "keywords": list(keywords), "shown": other.id}, brief)

    def _swapped(self, phrase: str) -> str:
        return self.random.choice(self._neighbours.of(phrase)) if self.random.random() < SWAP_PROBABILITY else phrase

    def _last_turn(self, other: Dialogue) -> str:
        return excerpt(other.context[-1], self.random)[:400]

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.corpus.dialogues, load_encoder(self._embeddings))


def _is_garbled(text: str) -> bool:
    words = words_of(text)
    if not 3 <= len(words) <= MOST_WORDS or "___" in text:
        return True
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(triples)) < len(triples) or any(one == other for one, other in pairwise(words))


def _is_near_copy(text: str, originals: Iterable[str], likeness: float) -> bool:
    matcher = SequenceMatcher(b=words_of(text), autojunk=False)
    for original in originals:
        matcher.set_seq1(words_of(original))
        if matcher.real_quick_ratio() >= likeness and matcher.ratio() >= likeness:
            return True
    return False


def _uses_a_keyword(text: str, keywords: Sequence[str]) -> bool:
    """The first five letters stand for a word, so that "scheduled" counts as "schedule"."""
    stems = tuple(word[:5] for keyword in keywords for word in keyword.split())
    return any(word.startswith(stems) for word in content_words(text))


def _fluency_floor(fluency: Fluency, dialogues: Sequence[Dialogue], random: Random) -> float:
    """Disfluent means less likely than nearly all of the file's true replies, whatever their subject or style."""
    replies = [reply for dialogue in dialogues for reply in dialogue.replies]
    sample = [excerpt(reply, random)[:400] for reply in random.sample(replies, min(200, len(replies)))]
    return float(np.quantile(fluency(sample), DISFLUENT_QUANTILE))
