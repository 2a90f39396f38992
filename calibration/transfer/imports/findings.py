"""What a user may say about a file, and what checking and importing it found."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, StringConstraints, model_validator

from annotate.files.documents import Schema
from annotate.files.mapping import Mapping
from annotate.kit.words import counted, listed
from annotate.refusals import BadFile, Problem, Question
from annotate.transcripts.conversation import mask_text
from calibration.transfer.imports.labels import Labels

Kind = Literal["transcripts", "ratings", "scores"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^[^\x00]*$")]
ProblemT = TypeVar("ProblemT", bound=Problem)

KEPT_PROBLEMS = 100
EXAMPLES = 3
SHOWN_CHARACTERS, SHOWN_ITEMS = 10_000, 100
WITHOUT_TEXT = ("name", "format", "transcripts", "ratings", "scores", "problem_count", "spoilt", "seen_before")


class ImportOptions(Schema):
    """The command, the upload page and the API take the same."""

    kind: Kind = "transcripts"
    rater: Name = ""
    metric: Name = ""
    version: Name = ""
    drawn: Literal["random", "targeted", "unknown"] = "unknown"
    mapping: Mapping = Mapping()
    encoding: Name = ""
    sheet: Name = ""
    mask: bool = False
    independent: bool = False
    for_current_rubric: bool = False
    in_order: bool = False
    skip_invalid: bool = False
    only_conversations: bool = False  # Its sender may add no ratings or scores.
    afresh: bool = False  # Known to be no retry, so it replaces what stands even if it was imported before.
    violations: tuple[str, ...] = ()  # These two are a study's. See study/proposal.py.
    about: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _gather_the_mapping(cls, given: Any) -> Any:
        """`columns` and `assistants` may stand beside the mapping, as in uploads that 0.1.0 stored."""
        if not isinstance(given, dict) or given.keys().isdisjoint(("columns", "assistants")):
            return given
        given = dict(given)
        speakers = [(name, "assistant") for name in given.pop("assistants", ())]
        beside = Mapping.model_validate({"columns": given.pop("columns", ()), "speakers": speakers})
        return given | {"mapping": Mapping.model_validate(given.get("mapping", {})).updated(beside)}

    def digest(self, file_sha256: str) -> str:
        """Equal for two imports that mean the same rows."""
        meaning: list[Any] = [file_sha256, self.rater, self.metric, self.version, self.sheet]
        meaning.append(sorted(self.mapping.columns))
        meaning += self.mapping.model_dump(exclude={"columns", "speakers", "accept"}, exclude_defaults=True).items()
        return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()


class Count(BaseModel):
    found: int = 0
    new: int = 0  # For ratings and scores, known only once they are stored.


class FileColumn(BaseModel):
    """A column of the file itself, or a path into one."""

    name: str
    caption: str = ""  # A survey's question.
    meaning: str = ""  # What it was taken for.
    cells: list[str] = []


class ImportFindings(BaseModel):
    name: str
    format: str = ""
    transcripts: Count = Count()
    ratings: Count = Count()
    scores: Count = Count()
    problems: list[Problem] = []
    problem_count: int = 0
    spoilt: Counter[str] = Counter()  # Transcripts that have a problem, and the ratings and scores that go with them.
    unreadable: bool = False  # Reading had to stop, so skipping rows cannot help.
    questions: list[Question] = []  # Those that were answered with "this is right" too.
    notes: list[str] = []
    seen_before: bool = False
    retired: int = 0  # Ratings that repeat an answer to a question which has been replaced since.
    table: list[FileColumn] = []  # Only for a preview.
    labels: Labels = Labels()  # Only for a study.
    meanings: dict[str, str] = {}
    speakers: dict[str, str | None] = {}
    examples: dict[str, list[dict[str, Any]]] = {}  # The first few of each kind, for the preview.

    @property
    def counts(self) -> dict[str, Count]:
        every = {"transcript": self.transcripts, "rating": self.ratings, "score": self.scores}
        return {noun: count for noun, count in every.items() if count.found}

    def open_questions(self, options: ImportOptions) -> list[Question]:
        return [question for question in self.questions if question.kind not in options.mapping.accept]

    def passes(self, options: ImportOptions) -> bool:
        """Skipping never answers a question."""
        return not (
            self.unreadable or self.open_questions(options) or (self.problem_count and not options.skip_invalid)
        )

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
        self.problems, self.questions = list(map(_shortened, self.problems)), list(map(_shortened, self.questions))

    def to_keep(self, masked: bool) -> dict[str, Any]:
        """Once the file is imported. Problems quote rows that masking never reached."""
        hide = mask_text if masked else str
        problems = [Problem(each.file, each.line, hide(each.cause), hide(each.remedy)) for each in self.problems]
        kept = self.model_copy(update={"problems": problems, "notes": list(map(hide, self.notes))})
        return kept.model_dump(include={*WITHOUT_TEXT, "problems", "notes"})

    def summary(self, stored: bool = True) -> str:
        parts = [_with_new(noun, count, stored) for noun, count in self.counts.items()]
        return f"{self.name}: {', '.join(parts + self.skipped) or 'nothing to import'}"

    @property
    def skipped(self) -> list[str]:
        said = []
        if whole := self.spoilt["transcripts"]:
            answers = {"rating": self.spoilt["ratings"], "score": self.spoilt["scores"]}
            theirs = listed(counted(count, noun) for noun, count in answers.items() if count)
            said.append(f"{counted(whole, 'invalid conversation')} skipped{theirs and f' with {theirs}'}")
        if others := self.problem_count - whole:
            said.append(f"{counted(others, 'invalid record')} skipped")
        return said


def refusal_for(found: Iterable[ImportFindings], options: ImportOptions) -> BadFile | None:
    """Why these files cannot be imported so. Questions come first: a wrong reading is often the cause of the rest."""
    if not (stopped := [each for each in found if not each.passes(options)]):
        return None
    asked = [question for each in stopped for question in each.open_questions(options)]
    bad = [each for each in stopped if each.unreadable or not options.skip_invalid]
    problems = [problem for each in bad for problem in each.problems]
    return BadFile([*asked, *problems], len(asked) + sum(each.problem_count for each in bad))


def _shortened(problem: ProblemT) -> ProblemT:
    return replace(problem, cause=_cut(problem.cause), remedy=_cut(problem.remedy))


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
