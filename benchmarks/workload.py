"""The conversations that every speed benchmark uses: ten messages, 2.5 kB, and the same for the same number.

Words are drawn by Zipf's law from 20,000, as in real text, since a search index's cost follows the distinct words.
"""

import json
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, islice, product
from random import Random
from typing import Any

TOPICS = ["billing", "delivery", "returns", "sleep", "stress", "other"]
_SYLLABLES = [consonant + vowel for consonant in "tnsrldmkbf" for vowel in "aeiou"]
WORDS = ["".join(parts) for parts in islice((p for n in (1, 2, 3) for p in product(_SYLLABLES, repeat=n)), 20_000)]


@cache
def _sentences() -> list[str]:
    dice, weights = Random(1), list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
    drawn = (dice.choices(WORDS, cum_weights=weights, k=dice.randint(10, 20)) for _ in range(20_000))
    return [" ".join(words).capitalize() + "." for words in drawn]


def conversations(count: int, start: int = 0) -> Iterator[dict[str, Any]]:
    for number in range(start, start + count):
        said, messages = iter(Random(number).choices(_sentences(), k=30)), []
        for _ in range(5):
            messages.append({"role": "user", "content": next(said)})
            messages.append({"role": "assistant", "content": " ".join(islice(said, 5))})
        yield {"id": f"c{number:07}", "messages": messages, "metadata": {"topic": TOPICS[number % len(TOPICS)]}}


def lines(count: int, start: int = 0) -> list[bytes]:
    return [json.dumps(each).encode() + b"\n" for each in conversations(count, start)]
