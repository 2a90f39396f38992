"""English words, sentences and key phrases, and gaps of those sizes in a text."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from random import Random

_WORD = re.compile(r"\w+(?:'\w+)*")
_WORD_OR_MARK = re.compile(rf"{_WORD.pattern}|[^\w\s]")
_STOP_WORDS_TEXT = """
a about above actually after again against ago ah all almost already also although always am among an and another any
anyone anything anyway are around as at away back be because been before being below between both but by can cannot
certainly could course did do does doing done down during each either else enough even ever every everything few for
from further get gets getting go goes going gonna got had has have having he hello her here hers herself hey hi him
himself his how however i if in indeed into is it its itself just least less let like ll lot made make many may maybe
me mean might mine more most mr mrs ms much must my myself need neither never no nor not nothing now of off often oh
ok okay on once one only onto or other others our ours ourselves out over own perhaps please quite rather re really
right said same say see shall she should since sir so some someone something still such sure take than thank thanks
that the their theirs them themselves then there these they thing things think this those though through to too um
under until up upon us ve very want was we well were what when where whether which while who whom whose why will with
within without would wow yeah yes yet you your yours yourself
"""
STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())
LONGEST_PHRASE = 3

Gapped = tuple[str | None, ...]  # None is a gap.
MOST_WORDS = 40
LEAST_CONTENT_MASKED = 2
SWAPPED_SHARE = 0.6


def tidy(text: str) -> str:
    """Undo the spacing of tokenised text ("I ' m here ."), which would give a generated reply away."""
    text = re.sub(r"\s*'\s*(?=(s|t|m|d|re|ve|ll)\b)", "'", " ".join(text.replace("’", "'").split()))
    text = re.sub(r"\bi\b(?!\.\w)", "I", re.sub(r" (?=[.,;:?!])", "", text))
    text = re.sub(r"(?<=\w)([?!]|\.(?!\.\.))[.?!]+", r"\1", text)
    return re.sub(r"(^|[.?!] )[a-z]", lambda start: start[0].upper(), text)


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(tidy(text).casefold()))


def is_content(word: str) -> bool:
    return len(word) > 2 and word.isalpha() and word.casefold() not in STOP_WORDS


def content_words(text: str) -> list[str]:
    return [word for word in words_of(text) if is_content(word)]


def _sentences_of(text: str) -> list[str]:
    return [sentence for sentence in re.split(r"(?<=[.?!]) ", tidy(text)) if sentence]


def key_phrases(text: str) -> list[str]:
    """RAKE (Rose et al., 2010), best first: runs of content words, scored by their words' degree over frequency."""
    runs: list[list[str]] = [[]]
    for token in _WORD_OR_MARK.findall(tidy(text).casefold()):
        if not is_content(token) or len(runs[-1]) == LONGEST_PHRASE:
            runs.append([])
        if is_content(token):
            runs[-1].append(token)
    frequency, degree = Counter[str](), Counter[str]()
    for run in runs:
        for word in run:
            frequency[word] += 1
            degree[word] += len(run)
    scores = {" ".join(run): sum(degree[word] / frequency[word] for word in run) for run in runs if run}
    return sorted(scores, key=lambda phrase: -scores[phrase])


def excerpt(text: str, random: Random) -> str:
    """The text; or, when it is longer than a small model can rewrite, a few sentences of it."""
    sentences = _sentences_of(text)
    if len(text.split()) > MOST_WORDS:
        sentences = sentences[random.randrange(len(sentences)) :]
    while len(sentences) > 1 and sum(len(sentence.split()) for sentence in sentences) > MOST_WORDS:
        sentences.pop()
    return " ".join(" ".join(sentences).split()[:MOST_WORDS])


def swap_words(text: str, others: Sequence[str], random: Random) -> str:
    """The text's own grammar and length, with most of its content words drawn from `others`."""
    parts = re.split(f"({_WORD.pattern})", text.replace("’", "'"))
    content = [at for at, part in enumerate(parts) if is_content(part) and others]
    for at in random.sample(content, round(len(content) * SWAPPED_SHARE)):
        word = random.choice(others)
        parts[at] = word.capitalize() if parts[at].istitle() else word
    return "".join(parts)


def mask(text: str, random: Random) -> Gapped | None:
    """None when the text has too few content words for its meaning to change."""
    sentences = [sentence.split() for sentence in _sentences_of(text)]
    words = [word for sentence in sentences for word in sentence]
    content = [at for at, word in enumerate(words) if content_words(word)]
    if len(content) < LEAST_CONTENT_MASKED:
        return None
    hidden: set[int] = set()
    if len(sentences) > 1 and random.random() < 0.25:
        chosen = random.randrange(len(sentences))
        start = sum(map(len, sentences[:chosen]))
        hidden.update(range(start, start + len(sentences[chosen])))
    wanted = max(LEAST_CONTENT_MASKED, round(len(content) * random.uniform(0.3, 0.6)))
    while len(shown := [at for at in content if at not in hidden]) > len(content) - wanted:
        centre, reach = random.choice(shown), random.choice([0, 0, 1])
        hidden.update(range(centre - reach, centre + reach + 1))
    if hidden.issuperset(range(len(words))):
        return None
    runs = groupby(range(len(words)), hidden.__contains__)
    parts = [None if gap else " ".join(words[at] for at in run) for gap, run in runs]
    return (*parts, text[-1]) if parts[-1] is None and text[-1] in ".?!" else tuple(parts)
