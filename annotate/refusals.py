"""The errors that a person is meant to read. A command exits 2 on one, a page shows it, and the API answers 4xx."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

# An option's NAME=VALUE that a shell would split or expand.
_NEEDS_QUOTES = re.compile(r"""(?<=\()(--\w+) (?![^()]* --)(?=[^()]*=)([^"'()][^()]*[ "'?*#&;|<>$!`][^()]*)(?=\))""")


class Refusal(Exception):
    """The request was understood and turned down. The message says why, and what to do."""


class Conflict(Refusal):
    """The request was fine, but the stored state no longer allows it."""

    code = "conflict"  # What the API calls it.


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a file."""

    file: str
    line: int | None
    cause: str
    remedy: str
    conversation: str = field(default="", kw_only=True)  # The id of the one that it spoils, where that is known.

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        remedy = _NEEDS_QUOTES.sub(lambda option: f"{option[1]} {shlex.quote(option[2])}", self.remedy)
        return f"{place}: {self.cause.rstrip('.')}. {remedy}".rstrip()


@dataclass(frozen=True)
class Question(Problem):
    """A reading of a file that is possible but implausible. Its user corrects it, or says that it is right."""

    kind: str  # What the user accepts it by, such as "json-text".

    def __str__(self) -> str:
        return f"{super().__str__()} If this reading is right, say so (--accept {self.kind})."


class BadFile(Refusal):
    """A file that cannot be used as it is."""

    SHOWN = 20

    def __init__(self, problems: Iterable[Problem], total: int | None = None) -> None:
        self.problems = list(problems)
        self.total = len(self.problems) if total is None else total
        lines = [str(problem) for problem in self.problems[: self.SHOWN]]
        if self.total > len(lines):
            lines.append(f"... and {self.total - len(lines):,} more.")
        super().__init__("\n".join(lines))

    @classmethod
    def at(cls, file: object, line: int | None, cause: str, remedy: str) -> "BadFile":
        return cls([Problem(str(file), line, cause, remedy)])
