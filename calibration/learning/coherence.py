"""Dialogues and their wrong replies, as the labelled pairs that a coherence model learns from."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from calibration.learning.negatives.corpus import Corpus
from calibration.learning.negatives.generate import Negative
from calibration.learning.negatives.words import content_words
from calibration.learning.pairs import (
    COHERENT,
    INCOHERENT,
    Context,
    Dialogue,
    LabelledPair,
    Pair,
    PairKind,
)

TRUE, RANDOM, ADVERSARIAL = PairKind(COHERENT), PairKind(INCOHERENT, "random"), PairKind(INCOHERENT, "adversarial")
BORROWED = 5  # Random replies drawn for a context that comes with none.
HARD_WEIGHT = 4  # Of a context's other wrong replies together, beside its random ones.
MOST_BOOST, RARE_SHARE = 8, 0.003  # So that a few replies of a rare length do not decide the model.


def training_examples(
    dialogues: Sequence[Dialogue], negatives: Sequence[Negative], human: bool, seed: int
) -> list[LabelledPair]:
    """In each dialogue the true replies weigh as much as the wrong, until lengths are matched."""
    corpus, random, generated = Corpus(dialogues), Random(seed), _by_context(negatives)
    examples: list[LabelledPair] = []
    for dialogue in dialogues:
        easy = [(RANDOM, reply) for reply in dialogue.random or _borrowed(corpus, dialogue, random)]
        hard = generated[dialogue.context] + [(ADVERSARIAL, reply) for reply in dialogue.adversarial if human]
        true = corpus.true_replies(dialogue)
        easy, hard = ([each for each in group if each[1] not in true] for group in (easy, hard))
        examples += _examples(dialogue, [(TRUE, reply) for reply in dialogue.replies], 1)
        total = bool(easy) + HARD_WEIGHT * bool(hard) or 1
        examples += [*_examples(dialogue, easy, 1 / total), *_examples(dialogue, hard, HARD_WEIGHT / total)]
    return _matched_in_length(examples)


def _matched_in_length(examples: list[LabelledPair]) -> list[LabelledPair]:
    """Reweighs each kind of wrong reply to the true ones' lengths, which would otherwise give a generator away."""
    bands = [round(2 * math.log2(1 + len(content_words(example.pair.response)))) for example in examples]
    weights: dict[PairKind, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for example, band in zip(examples, bands, strict=True):
        weights[example.kind][band] += example.weight

    def share(kind: PairKind, band: int) -> float:
        return weights[kind][band] / sum(weights[kind].values()) + RARE_SHARE

    return [
        replace(example, weight=example.weight * min(share(TRUE, band) / share(example.kind, band), MOST_BOOST))
        for example, band in zip(examples, bands, strict=True)
    ]


def evaluation_examples(dialogues: Sequence[Dialogue], negatives: Sequence[Negative] = ()) -> list[LabelledPair]:
    """Random replies are the file's own when it has them, so that figures can be compared with published ones."""
    corpus = None if any(dialogue.random for dialogue in dialogues) else Corpus(dialogues)
    random, generated = Random(0), _by_context(negatives)
    examples: list[LabelledPair] = []
    for dialogue in dialogues:
        replies = [(TRUE, reply) for reply in dialogue.replies]
        replies += [(RANDOM, reply) for reply in (_borrowed(corpus, dialogue, random) if corpus else dialogue.random)]
        replies += [(ADVERSARIAL, reply) for reply in dialogue.adversarial]
        examples += _examples(dialogue, replies + generated.pop(dialogue.context, []), len(replies))
    return examples


def _by_context(negatives: Sequence[Negative]) -> dict[Context, list[tuple[PairKind, str]]]:
    found = defaultdict(list)
    for negative in negatives:
        found[negative.context].append((PairKind(INCOHERENT, negative.method), negative.response))
    return found


def _borrowed(corpus: Corpus, dialogue: Dialogue, random: Random) -> list[str]:
    drawn = [random.choice(corpus.other(dialogue, random).replies) for _ in range(BORROWED)]
    return [reply for reply in drawn if reply not in corpus.true_replies(dialogue)]


def _examples(dialogue: Dialogue, replies: Sequence[tuple[PairKind, str]], weight: float) -> Iterator[LabelledPair]:
    conversation = dialogue.id if dialogue.turn else ""
    for kind, reply in replies:
        pair = Pair(context=dialogue.context, response=reply)
        yield LabelledPair(pair, kind, conversation, weight / len(replies), dialogue.scenario)
