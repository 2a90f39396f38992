"""What a search can find a transcript by, worked out here so that both databases agree.

A transcript's terms are one text, with a space before each. A *needle* is a piece of such a text that starts at a term,
so `suicid` finds `suicidal`. Ids, and scripts that do not set their words apart, are stored as overlapping runs of
letters, in order, and a needle of those matches anywhere. No term has ASCII punctuation, so none is query syntax.

Changing the terms takes a migration that empties `TranscriptWords`.
"""

import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from itertools import accumulate
from typing import Any

import regex

LONGEST = 100  # Letters of a word that count. PostgreSQL takes a term of 2 kB at most.
CONTEXT = 40
_ID, _FIELD, _PROJECT = "§", "¶", "†"  # No word starts with one.
# People who type in a hurry leave the apostrophe out. These are no other word without it, or hardly.
_NEGATIONS = "ai are ca could did does do had has have is should was were wo would"
_CONTRACTIONS = {f"{stem}nt": f"{stem}n’t" for stem in _NEGATIONS.split()} | {"im": "i’m", "ive": "i’ve"}

# Korean, Arabic and Hebrew have spaces, but join articles and particles to their words.
_SCRIPTS = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Arabic", "Hebrew"]
_JOINED = "[[" + "".join(rf"\p{{{name}}}" for name in _SCRIPTS) + r"\u3099\u309a\u30fc]&&[\p{L}\p{M}\p{N}]]"
_LETTER = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_JOINED}]", regex.V1)
_PIECE = regex.compile(rf"({_JOINED}+)|({_LETTER.pattern}+(?:'{_LETTER.pattern}+)*|\p{{So}})", regex.V1)
_SILENT = regex.compile(r"(?V1)[\p{Cf}\u0640[[\p{Inherited}\p{Arabic}\p{Hebrew}]&&\p{M}--[\u3099\u309a]]]")
_ALIKE = str.maketrans(
    dict.fromkeys("’‘‛ʼʻ′´`", "'")
    | dict.fromkeys("“”„«»", '"')
    | {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}
)
_NOT_PLAIN = re.compile(r"[^\x00-_a-\x7f]+")
_ROUGHLY = bytes(each if each > 127 or chr(each).isalnum() or each in b"'`" else 32 for each in range(256)).lower()
_IN_AN_ID = {each: 0x2800 + each for each in range(128) if not chr(each).isalnum()}


class _Folded(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if not "가" <= letter <= "힣":  # A Korean syllable would come apart.
            apart = unicodedata.normalize("NFKD", letter.translate(_ALIKE)).casefold()
            letter = _SILENT.sub("", apart).translate(_ALIKE)
        if len(self) < 50_000:
            self[code] = letter
        return letter


_FOLDED = _Folded()


def folded(text: str) -> str:
    """Without case or accents, and with one kind of quote. It goes letter by letter, so places can be traced back."""
    if text.isascii():
        return text.replace("`", "'").lower()
    return _NOT_PLAIN.sub(lambda run: run[0].translate(_FOLDED), unicodedata.normalize("NFC", text)).lower()


def with_and_without_apostrophe(word: str) -> list[str]:
    """Both ways of typing a folded contraction. Any other word has one."""
    bare = word.replace("'", "")
    return [bare, folded(_CONTRACTIONS[bare])] if bare in _CONTRACTIONS else [word]


def as_text(value: Any) -> str:
    """A value from the metadata."""
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def terms_of(project: int, key: str, texts: Iterable[str], metadata: Mapping[str, Any]) -> str:
    terms = ["", project_term(project), *_runs(folded(key).translate(_IN_AN_ID), 3, _ID)]
    for field, held in metadata.items():
        if held is not None:
            values = map(as_text, held) if isinstance(held, list) else [as_text(held)]
            terms += [field_needle(field, value) for value in values] or [field_needle(field, "")]
    # Bytes do the most of it, since an import spends much of its time here.
    rough = " ".join(texts).encode().translate(_ROUGHLY).decode()
    words = list(dict.fromkeys(rough.split()))
    if not rough.isascii() or "'" in rough or "`" in rough:
        odd = " ".join([word for word in words if not (word.isascii() and word.isalnum())])
        words = [word for word in words if word.isascii() and word.isalnum()]
        for joined, word in dict.fromkeys(_PIECE.findall(folded(odd))):
            terms += _runs(joined, 2)
            words += _spellings(word) if word else ()
    words += sorted(_CONTRACTIONS[word] for word in _CONTRACTIONS.keys() & words)
    if max(map(len, words), default=0) > LONGEST:
        words = [word[:LONGEST] for word in words]
    return " ".join(terms + words)


def _runs(text: str, length: int, mark: str = "") -> list[str]:
    """One starts at each letter, so the last ones are shorter."""
    return [mark + text[start : start + length] for start in range(len(text))]


def _spellings(word: str) -> Iterable[str]:
    """`l'été` is found by itself, by `lete` and by `ete`."""
    if "'" not in word:
        return [word]
    word = word.replace("'", "’")
    return dict.fromkeys([word, word.replace("’", ""), word.partition("’")[2], *word.split("’")[1:]])


def project_term(project: int) -> str:
    return f"{_PROJECT}{project}"


def word_needles(typed: str) -> list[str]:
    pieces = dict.fromkeys(_PIECE.findall(folded(typed)))
    return [_anywhere(joined, 2) if joined else word.replace("'", "’")[:LONGEST] for joined, word in pieces]


def id_needle(typed: str) -> str:
    return _anywhere(folded(typed).translate(_IN_AN_ID), 3, _ID)


def _anywhere(text: str, length: int, mark: str = "") -> str:
    return " ".join(_runs(text, length, mark)[: max(1, len(text) - length + 1)])


def field_needle(field: str, value: str) -> str:
    """With no value, it matches any. Hashes have one length, so `web` does not find `webchat`."""
    parts = [field, value] if value else [field]
    return _FIELD + "".join(blake2b(folded(part).encode(), digest_size=6).hexdigest() for part in parts)


def excerpt(texts: Iterable[str], typed: str) -> list[tuple[str, bool]]:
    """The first place where most of the words stand together, in parts, with whether each is one of them."""
    best: tuple[int, str, list[re.Match[str]]] = (0, "", [])
    words = {(joined or word)[:LONGEST] for joined, word in _PIECE.findall(folded(typed))}
    pattern = re.compile("|".join(f"({_any_spelling(word)})" for word in sorted(words, key=len, reverse=True)))
    for text in texts if words else ():
        for near in _clusters(pattern, folded(text)):
            if (count := len({each.lastindex for each in near})) > best[0]:
                best = count, text, near
        if best[0] == len(words):
            break
    return _marked(unicodedata.normalize("NFC", best[1]), best[2]) if best[0] else []


def _any_spelling(word: str) -> str:
    return "'?".join(map(re.escape, word.replace("'", "")))


def _clusters(pattern: re.Pattern[str], text: str) -> Iterator[list[re.Match[str]]]:
    """Each match, with those that follow it closely."""
    near: list[re.Match[str]] = []
    for found in pattern.finditer(text):
        if not (found.start() and _LETTER.match(found[0]) and _LETTER.match(text[found.start() - 1])):
            while near and found.start() > near[0].end() + 2 * CONTEXT:
                yield near
                near = near[1:]
            near = [*near, found]
    if near:
        yield near


def _marked(text: str, matches: list[re.Match[str]]) -> list[tuple[str, bool]]:
    spans = [each.span() for each in matches]
    if not text.isascii():
        ends = list(accumulate(len(_FOLDED[ord(letter)]) for letter in text))
        spans = [(bisect_right(ends, start), bisect_left(ends, end) + 1) for start, end in spans]
    place = max(0, spans[0][0] - CONTEXT)
    parts = [("…", False)] * bool(place)
    for start, end in spans:
        parts += [(text[place:start], False), (text[max(place, start) : end], True)]
        place = end
    return [*parts, (text[place : max(place + CONTEXT, spans[0][1] + 3 * CONTEXT)], False)]
