"""What a user may say about a file, and what checking and importing it found."""

import hashlib
import json
import re
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints

from annotate.files.documents import Schema
from annotate.files.tables import MAX_COLUMNS
from annotate.kit.words import counted
from annotate.refusals import BadFile, Problem
from annotate.transcripts.conversation import mask_text

Kind = Literal["transcripts", "ratings", "scores"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^[^\x00]*$")]

KEPT_PROBLEMS = 100
EXAMPLES = 3
SHOWN_CHARACTERS, SHOWN_ITEMS = 10_000, 100
WITHOUT_TEXT = ("name", "format", "transcripts", "ratings", "scores", "problem_count", "seen_before")


class ImportOptions(Schema):
    """The command, the upload page and the API take the same."""

    kind: Kind = "transcripts"
    rater: Name = ""
    metric: Name = ""
    version: Name = ""
    drawn: Literal["random", "targeted", "unknown"] = "unknown"
    columns: dict[Name, Name] = {}  # The column for a meaning; "" for none.
    assistants: tuple[Name, ...] = ()
    encoding: Name = ""
    sheet: Name = ""
    mask: bool = False
    independent: bool = False
    for_current_rubric: bool = False
    in_order: bool = False
    skip_invalid: bool = False

    def digest(self, file_sha256: str) -> str:
        """Equal for two imports that mean the same rows."""
        meaning = [file_sha256, self.rater, self.metric, self.version, self.sheet, sorted(self.columns.items())]
        return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()


class Count(BaseModel):
    found: int = 0
    new: int = 0  # For ratings and scores, known only once they are stored.


class ImportFindings(BaseModel):
    name: str
    format: str = ""
    transcripts: Count = Count()
    ratings: Count = Count()
    scores: Count = Count()
    problems: list[Problem] = []
    problem_count: int = 0
    unreadable: bool = False  # Reading had to stop, so skipping rows cannot help.
    notes: list[str] = []
    seen_before: bool = False
    retired: int = 0  # Ratings that repeat an answer to a question which has been replaced since.
    columns: list[str] = []  # Empty where they are not the user's to choose among.
    meanings: dict[str, str] = {}
    speakers: dict[str, str | None] = {}
    examples: dict[str, list[dict[str, Any]]] = {}  # The first few of each kind, for the preview.

    @property
    def counts(self) -> dict[str, Count]:
        every = {"transcript": self.transcripts, "rating": self.ratings, "score": self.scores}
        return {noun: count for noun, count in every.items() if count.found}

    @property
    def problems_on_a_page(self) -> list[Problem]:
        """A remedy names the command's option in brackets. A page has a field for it instead."""
        return [replace(problem, remedy=re.sub(r" \(--.*\)", "", problem.remedy)) for problem in self.problems]

    def add_problem(self, problem: Problem) -> None:
        self.problem_count += 1
        if len(self.problems) < KEPT_PROBLEMS:
            self.problems.append(problem)

    def stop_at(self, refusal: BadFile) -> None:
        self.unreadable = True
        self.problems[:0] = refusal.problems
        self.problem_count += refusal.total

    def trim(self) -> None:
        """Cuts what comes from the file down to what a page can show, however large the file's values are."""
        for example in self.examples.get("transcripts", []):
            example["metadata"] = dict.fromkeys(example["metadata"], "")  # Only its keys are shown.
        self.examples, self.notes, self.speakers, self.meanings = _cut(
            [self.examples, self.notes, self.speakers, self.meanings]
        )
        self.columns = [name[:200] for name in self.columns[:MAX_COLUMNS]]
        self.problems = [replace(each, cause=_cut(each.cause), remedy=_cut(each.remedy)) for each in self.problems]

    def to_keep(self, masked: bool) -> dict[str, Any]:
        """Once the file is imported. Problems quote rows that masking never reached."""
        hide = mask_text if masked else str
        problems = [replace(each, cause=hide(each.cause)) for each in self.problems]
        kept = self.model_copy(update={"problems": problems, "notes": list(map(hide, self.notes))})
        return kept.model_dump(include={*WITHOUT_TEXT, "problems", "notes"})

    def summary(self, stored: bool = True) -> str:
        parts = [_with_new(noun, count, stored) for noun, count in self.counts.items()]
        if self.problem_count:
            parts.append(f"{counted(self.problem_count, 'invalid record')} skipped")
        return f"{self.name}: {', '.join(parts) or 'nothing to import'}"


def _cut(value: Any) -> Any:
    if isinstance(value, str) and len(value) > SHOWN_CHARACTERS:
        return f"{value[:SHOWN_CHARACTERS]}…"
    if isinstance(value, dict):
        return {_cut(name): _cut(item) for name, item in islice(value.items(), SHOWN_ITEMS)}
    return list(map(_cut, value[:SHOWN_ITEMS])) if isinstance(value, list) else value


def _with_new(noun: str, count: Count, stored: bool) -> str:
    if count.new == count.found or not (stored or noun == "transcript"):
        return counted(count.found, noun)
    return f"{counted(count.found, noun)} ({f'{count.new:,}' if count.new else 'none'} new)"
