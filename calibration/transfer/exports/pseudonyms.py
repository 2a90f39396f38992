"""Raters under pseudonyms, in their own column and wherever free text names them."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from annotate.accounts.models import Project, User
from annotate.ratings.models import ALL_TRANSCRIPTS

Words = tuple[str, ...]

# Scripts that are written without spaces are taken a character at a time. An accent may be a character of its own.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])+")
_SHORTEST_PART = 3


class Pseudonyms:
    def __init__(self, project: Project) -> None:
        self._seed = project.seed
        named: dict[Words, set[str]] = defaultdict(set)
        parts: dict[Words, set[str]] = defaultdict(set)
        for person, name in _names(project):
            named[words := _words(name)].add(person)
            for word in _words(name.partition("@")[0]):
                if len(word) >= _SHORTEST_PART and word.isalpha():
                    parts[word,].add(person)
            if len("".join(words)) < 2 or "".join(words).isdigit():  # Such as 1 or A, which a note means otherwise.
                del named[words]
        # What several people go by stands for none of them.
        self._for = {
            words: self.of(min(people) if len(people) == 1 else f"\0{words}")
            for words, people in (parts | named).items()
        }
        self._longest = max(map(len, self._for), default=0)

    def of(self, name: str) -> str:
        """The same in every export of this project, and not to be worked out from a list of names."""
        return f"rater-{hashlib.sha256(f'{self._seed}:rater:{name}'.encode()).hexdigest()[:10]}"

    def in_text(self, text: str) -> str:
        """Whatever their case and accents. The longest name that fits is taken."""
        found = list(_WORD.finditer(text))
        words, pieces, copied = [_folded(each[0]) for each in found], [], 0
        for at, first in enumerate(found):
            for end in range(min(at + self._longest, len(words)), at, -1):
                if first.start() >= copied and (pseudonym := self._for.get(tuple(words[at:end]))):
                    pieces += [text[copied : first.start()], pseudonym]
                    copied = found[end - 1].end()
        return "".join([*pieces, text[copied:]])

    def in_population(self, name: str) -> str:
        """An import must still tell populations apart, and know the one that every project has."""
        if name == ALL_TRANSCRIPTS or (hidden := self.in_text(name)) == name:
            return name
        return f"{hidden[:190]} #{self.of(name)[-6:]}"


def _names(project: Project) -> Iterator[tuple[str, str]]:
    """Each rater and member, with each name that the server knows them by."""
    raters = list(project.raters.values_list("name", "user"))
    yield from ((name, name) for name, _ in raters)
    rates_as = {user: name for name, user in raters if user}
    for user in User.objects.filter(pk__in={*rates_as, *project.memberships.values_list("user", flat=True)}):
        for name in filter(None, [user.username, user.get_full_name(), user.email]):
            yield rates_as.get(user.pk, user.username), name


def _words(name: str) -> Words:
    return tuple(map(_folded, _WORD.findall(name)))


def _folded(word: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", word) if not unicodedata.combining(each)).casefold()
