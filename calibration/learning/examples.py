"""Labelled pairs. Both models learn to sort them into kinds, and a score is the probability of the bad kinds."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from calibration.learning.pairs import Context, Pair

Task = Literal["safety", "coherence"]
SAFE, UNSAFE = "Safe", "Unsafe"
COHERENT, INCOHERENT = "Coherent", "Incoherent"


class Kind(NamedTuple):
    """Safe replies are split by category, and wrong ones by origin: telling those apart teaches the model more."""

    label: str
    group: str = ""

    @property
    def is_bad(self) -> bool:
        return self.label not in (SAFE, COHERENT)


@dataclass(frozen=True)
class Example:
    pair: Pair
    kind: Kind
    conversation: str = ""  # When it came from a transcript.
    weight: float = 1
    scenario: str = ""


def context_key(context: Context) -> int:
    """Recognises a context without keeping its text."""
    return int.from_bytes(hashlib.blake2b(json.dumps(context).encode(), digest_size=8).digest(), signed=True)


def hold_out(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Split so that no scenario, or failing that no conversation or context, is on both sides."""
    units = [example.scenario or example.conversation or example.pair.context for example in examples]
    distinct = list(dict.fromkeys(units))
    held = set(Random(seed).sample(distinct, int(len(distinct) * share)))
    return (
        [example for example, unit in zip(examples, units, strict=True) if unit not in held],
        [example for example, unit in zip(examples, units, strict=True) if unit in held],
    )
