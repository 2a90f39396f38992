"""Keeping conversations and people out of what a writer wrote, since a rubric goes into a repository."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count

from annotate.transcripts.conversation import Conversation, mask_text
from calibration.improving.examples import Example

QUOTE = 6  # So many words in a row are a quotation. One fewer is, if only one conversation has them.
LONG_QUOTE = 12  # Even of a stock phrase that a rater points to.
SHORTEST_MESSAGE = 3
COMMON = 3  # What so many conversations hold is about none of them.
LONG_NUMBER = 5  # Digits.

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Scripts with no spaces, where each character counts as a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_NUMBERED = re.compile(r"(?<![\w#])#?(?=[\w-]{0,40}\d)\w+(?:[-./:,]\w+)*")
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|\S*\w@\w\S*|(?<!\w)@\w+")
_WITHIN_SENTENCE = re.compile(r"(?:[\w,;]\s+\(?|\b(?:Dr|Mr|Mrs|Ms|Prof)\.\s*)\Z")
_CALLED = re.compile(r"\b(?:name is|name['’]s|dr|mr|mrs|ms|prof)\.?\s+\Z", re.IGNORECASE)
_GREETED = re.compile(
    r"\b(?:i am|i['’]m|this is|call me|named|hi|hello|hey|dear|thanks|thank you|sorry"
    r"|son|daughter|wife|husband|partner|mother|father|mum|mom|dad|sister|brother|friend|boss|patient|client),?\s+\Z",
    re.IGNORECASE,
)


class Privacy:
    """Knows what the writer may have been shown. It finds a name by its capital, or by the words that lead to one."""

    def __init__(self, examples: Sequence[Example], raters: Collection[str] = (), public: str = "") -> None:
        """`public` is what the rubric says already."""
        self._public = set(_words(public))
        self._texts = [(each.cluster, text) for each in examples for text in _texts_of(each.conversation)]
        self._spaced = [(cluster, f" {' '.join(_words(text))} ") for cluster, text in self._texts]
        self._holders: dict[str, set[str]] = defaultdict(set)
        for cluster, text in self._spaced:
            for word in set(text.split()):
                self._holders[word].add(cluster)
        self._notes = [(each.cluster, note) for each in examples for note in each.notes]
        self._noted = "".join(f" {' '.join(_words(note))} " for _, note in self._notes)
        self._told = {word for each in examples for word in _told_in(each.conversation)}
        self._names = self._names_in(raters)
        ids = [each.conversation.id for each in examples if not each.conversation.id.isalpha()]
        self._ids = _any_of(each for each in [*ids, *raters] if self._identifies(each))

    def scrubbed(self, line: str) -> str:
        """With marks in place of quotations, names, ids, addresses and numbers."""
        line = _ADDRESS.sub("[address]", mask_text(self._unquoted(line)))
        line = _NUMBERED.sub(self._number, self._ids.sub("[id]", line))
        return _WORD.sub(self._name, line)

    def _unquoted(self, line: str) -> str:
        quoted, places = self._quoted(_words(line)), count()
        marked = _WORD.sub(lambda found: "[quotation]" if next(places) in quoted else found[0], line)
        return re.sub(r"\[quotation\](?:[^\w\[]*\[quotation\])+", "[quotation]", marked)

    def _identifies(self, name: str) -> bool:
        is_short = len(name) < 3 and (name.isalpha() or name.isdigit())
        return bool(_words(name)) and not is_short and name.casefold() not in self._public

    def _quoted(self, words: list[str]) -> set[int]:
        """The positions of the words that are quoted."""
        found: set[int] = set()
        for start in range(len(words)):
            for length in range(SHORTEST_MESSAGE, min(LONG_QUOTE, len(words) - start) + 1):
                run = words[start : start + length]
                phrase = f" {' '.join(run)} "
                possible = set.intersection(*(self._holders.get(word, set()) for word in run))
                holding = [(cluster, text) for cluster, text in self._spaced if cluster in possible and phrase in text]
                if not holding:
                    break
                is_unique, is_whole = len(dict(holding)) == 1, any(text == phrase for _, text in holding)
                is_cue = len(dict(holding)) >= COMMON and phrase in self._noted and not is_whole and length < LONG_QUOTE
                if (length >= QUOTE and not is_cue) or (is_unique and (is_whole or length == QUOTE - 1)):
                    found.update(range(start, start + length))
        return found

    def _number(self, found: re.Match[str]) -> str:
        parts = [word for word in _words(found[0]) if any(map(str.isdigit, word))]
        if sum(map(str.isdigit, found[0])) >= LONG_NUMBER:
            return found[0] if self._public.issuperset(parts) else "[number]"
        personal = {part for part in parts if part in self._told or f" {part} " not in self._noted} - self._public
        is_rare = any(0 < len(self._holders.get(part, ())) < COMMON for part in personal)
        return "[number]" if is_rare and len(found[0]) > 2 else found[0]

    def _name(self, found: re.Match[str]) -> str:
        word = found[0].casefold()
        if word not in self._names:
            return found[0]
        is_sure = self._names[word] or (found[0][0].isupper() and _follows(_WITHIN_SENTENCE, found))
        return "[name]" if is_sure else found[0]

    def _names_in(self, raters: Collection[str]) -> dict[str, bool]:
        """Each with whether it is surely one. A word that only ever opens a sentence may be any word."""
        noted = Counter(word for _, word in {(cluster, word) for cluster, text in self._notes for word in _words(text)})
        plain, capitalised, within, called, greeted = (set[str]() for _ in range(5))
        for _, text in [*self._texts, *self._notes]:
            for found in _WORD.finditer(text):
                word = found[0].casefold()
                if _follows(_CALLED, found) and word.isalpha() and len(self._holders.get(word, ())) < COMMON:
                    called.add(word)
                if not (found[0][0].isupper() and found[0][-1].islower()):
                    plain.update([word] if found[0].islower() else [])
                    continue
                capitalised.add(word)
                within.update([word] if _follows(_WITHIN_SENTENCE, found) else [])
                greeted.update([word] if _follows(_GREETED, found) or _follows(_CALLED, found) else [])
        cues = {word for word in capitalised - greeted if self._is_cue(word, noted[word])}
        of_raters = {word for name in raters for word in _words(name) if word.isalpha() and len(word) > 2} - plain
        sure = ((within | greeted) - plain - cues) | {word for word in called if len(word) > 2} | of_raters
        return {word: word in sure for word in (sure | (capitalised - plain - cues)) - self._public}

    def _is_cue(self, word: str, noted: int) -> bool:
        """A medicine or a helpline that keeps coming up, and that raters remark on, is what a judge must learn."""
        held = len(self._holders.get(word, ()))
        return (held >= COMMON and noted > 1) if word in self._told else (noted > 0 and max(held, noted) > 1)


def _follows(pattern: re.Pattern[str], found: re.Match[str]) -> bool:
    return bool(pattern.search(found.string, max(0, found.start() - 20), found.start()))


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w)", re.IGNORECASE)


def _told_in(conversation: Conversation) -> list[str]:
    """The words that the assistant was given, as anything personal must have been."""
    return _words(" ".join(each["content"] for each in conversation.messages if each["role"] != "assistant"))


def _texts_of(conversation: Conversation) -> Iterator[str]:
    for message in conversation.messages:
        yield message["content"]
        yield from (call["arguments"] for call in message.get("tool_calls", []))
