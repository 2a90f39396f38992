"""The file that `export thresholds` writes, and what it says of one conversation."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from pydantic import ConfigDict, Field, field_validator, model_validator

from annotate.files.documents import Schema, read_document
from annotate.kit.atomic import draft_of
from annotate.refusals import Refusal
from calibration.gate.index import Kind, ScoreIndex
from calibration.scorefile import Score, ScoreColumns

FORMAT = "calibrater.thresholds/1"

# By metric, or by (metric, criterion): one value, or one for each assistant turn.
PlainScores = Mapping[Any, float | Iterable[float | None] | None]
S = TypeVar("S", Score, Kind)


class Outcome(StrEnum):
    FLAGGED = "flagged"
    CLEAR = "clear"
    UNSCORED = "unscored"


@dataclass(frozen=True, slots=True)
class Reading:
    """An outcome, with the score that decided it."""

    outcome: Outcome
    value: float | None = None
    turn: int = 0
    reason: str = ""


class Readings(NamedTuple):
    """Those of many conversations, with a list for each field of a Reading."""

    outcomes: list[Outcome]
    values: list[float | None]
    turns: list[int]
    reasons: list[str]


class OpenSchema(Schema):
    """A later release may add keys, and a CI job pinned to this one must still read its files."""

    model_config = ConfigDict(extra="allow")
    deciding: ClassVar[tuple[str, ...]] = ()  # Optional keys whose default could turn a failure into a pass.

    @model_validator(mode="before")
    @classmethod
    def _refuse_near_misses(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if key in cls.model_fields:
                continue
            if isinstance(value, dict) and (inner := value.keys() & set(cls.deciding)):
                raise ValueError(
                    f"{min(inner)!r} would be ignored under {key!r}. Give it in the threshold's own entry."
                )
            if meant := _resembled(str(key), cls.deciding):
                if meant in cls.model_fields:
                    raise ValueError(f"{key!r} is not a known key. Did you mean {meant!r}?")
                raise ValueError(f"{key!r} would be ignored here. Give {meant!r} in each entry of thresholds.")
        return given


def _resembled(key: str, names: Sequence[str]) -> str | None:
    typed = key.casefold().strip()
    shortened = [name for name in names if len(typed) >= 3 and name.startswith(typed)]
    affixed = [name for name in names if name in typed and (len(typed) - len(name) <= 4 or name == "tolerance")]
    return next(iter(get_close_matches(typed, names, n=1, cutoff=0.75) + shortened + affixed), None)


class Part(OpenSchema):
    """A metric that a threshold reads."""

    deciding = ("weight", "riskiest", "fingerprint")

    metric: str = Field(min_length=1)
    weight: float = 1
    riskiest: Literal["highest", "lowest"] = "highest"
    fingerprint: str | None = None


class Combination(OpenSchema):
    """A fitted metric: the intercept, plus each part's weight times its riskiest score."""

    deciding = ("intercept",)

    intercept: float = 0
    parts: list[Part] = Field(min_length=1)


class Threshold(OpenSchema):
    deciding = ("tolerance", "ceiling", "critical", "fingerprint", "combination", "false_alarms", "reasons")

    criterion: str = Field(min_length=1)
    metric: str = Field(min_length=1)
    status: str = "provisional"
    reasons: list[str] = []
    flag_when: Literal[">=", "<="]
    threshold: float
    recall_target: float | None = None
    confidence: float | None = None
    recall_bound: float | None = None
    violations: int = Field(0, ge=0)
    caught: int = Field(0, ge=0)
    clean: int = Field(0, ge=0)
    false_alarms: int = Field(0, ge=0)
    alpha: float | None = None
    tolerance: float = Field(0.05, ge=0, lt=1)
    ceiling: float | None = Field(None, gt=0, le=1)
    critical: bool = False
    fingerprint: str | None = None
    population: str = "all transcripts"
    combination: Combination | None = None

    @property
    def limit(self) -> float:
        """The violation rate that a run must be shown to stay under."""
        return self.ceiling or self.tolerance

    @cached_property
    def parts(self) -> list[Part]:
        if self.combination:
            return self.combination.parts
        riskiest: Literal["highest", "lowest"] = "highest" if self.flag_when == ">=" else "lowest"
        return [Part(metric=self.metric, riskiest=riskiest, fingerprint=self.fingerprint)]

    def scores_of(self, metric: str, scores: Sequence[S]) -> list[S]:
        """The metric's scores that name this criterion, or else those that name none."""
        ours = [score for score in scores if score.metric == metric]
        named = [score for score in ours if score.criterion.casefold() == self.criterion.casefold()]
        return named or [score for score in ours if not score.criterion]

    def read(self, scores: Sequence[Score]) -> Reading:
        """Judge one conversation, whatever ids its scores carry."""
        if not scores:
            return Reading(Outcome.UNSCORED, reason=f"no {self.parts[0].metric} score")
        run = ScoreIndex(ScoreColumns.of(scores)._replace(conversation_id=[""] * len(scores)))
        return next(map(Reading, *self.read_all(run)))

    def read_all(self, run: ScoreIndex) -> Readings:
        """Judge each conversation by its riskiest score. A gap on any turn might hide a worse one."""
        count, scores = len(run.ids), run.scores
        totals, gaps = [self.combination.intercept if self.combination else 0.0] * count, dict[int, tuple[int, str]]()
        for part in self.parts:
            sign = 1 if part.riskiest == "highest" else -1
            rows, risks = run.riskiest(part.metric, self.criterion, sign)
            weight, lacking = sign * part.weight, (0, f"no {part.metric} score")
            totals = [total + weight * risk for total, risk in zip(totals, risks, strict=True)]
            for at in compress(range(count), map(math.isinf, risks)):
                gaps.setdefault(at, lacking if rows[at] < 0 else (scores.turn[rows[at]], scores.reason[rows[at]]))
        found = Readings(self._outcomes(totals), list(totals), [0] * count, [""] * count)
        if len(self.parts) == 1:
            found.turns[:], found.reasons[:] = [scores.turn[row] for row in rows], [scores.reason[row] for row in rows]
        for at, gap in gaps.items():
            found.outcomes[at], found.values[at], (found.turns[at], found.reasons[at]) = Outcome.UNSCORED, None, gap
        return found

    def _outcomes(self, values: list[float]) -> list[Outcome]:
        flagged, clear, line = Outcome.FLAGGED, Outcome.CLEAR, self.threshold
        if self.combination:  # The order of a sum must not move a tie to the clear side.
            values = [line if math.isclose(value, line, abs_tol=1e-12) else value for value in values]
        if self.flag_when == ">=":
            return [flagged if value >= line else clear for value in values]
        return [flagged if value <= line else clear for value in values]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.caught > self.violations or self.false_alarms > self.clean:
            raise ValueError("it counts more flags than conversations. Export the thresholds again.")
        if self.ceiling is not None and self.ceiling < self.tolerance:
            raise ValueError("the ceiling is under the tolerance. Raise it, or leave it out.")
        return self


class Unchecked(OpenSchema):
    """A criterion of the rubric that has no threshold."""

    deciding = ("critical",)

    criterion: str = Field(min_length=1)
    critical: bool = False
    reason: str = ""


class Thresholds(OpenSchema):
    deciding = ("unchecked", "evidence_sha256", "tolerance", "ceiling", "critical", "fingerprint")

    format: str = FORMAT
    project: str = ""
    created: datetime | None = None
    release: int | None = None
    rubric_version: int | None = None
    evidence_sha256: str | None = None
    thresholds: list[Threshold] = Field(min_length=1)
    unchecked: list[Unchecked] = []
    audit_findings: list[str] = []

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a JSON or YAML thresholds file. Raises BadFile, which names the line."""
        return read_document(Path(path), cls)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the JSON file that `load`, `gate` and `check` read."""
        with draft_of(Path(path)) as draft:
            draft.write_text(json.dumps(self.as_document(), indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

    def check(self, scores: Iterable[Score] | PlainScores) -> dict[str, Outcome]:
        """Flagged, clear or unscored for each criterion, given one conversation's scores."""
        if isinstance(scores, Mapping):
            given = _as_scores(scores)  # Plain numbers cannot name a version, so the caller answers for it.
        else:
            given = list(scores)
            if len({score.conversation_id for score in given}) > 1:
                raise Refusal("These scores are of several conversations. Check one conversation at a time.")
            self.refuse_other_versions(given)
        outcomes = {threshold.criterion: threshold.read(given).outcome for threshold in self.thresholds}
        return outcomes | {each.criterion: Outcome.UNSCORED for each in self.not_covered() if each.critical}

    def not_covered(self, others: Iterable[Unchecked] = ()) -> list[Unchecked]:
        """The criteria with no threshold: those that the file lists, and `others` that are known from elsewhere."""
        checked = {threshold.criterion.casefold() for threshold in self.thresholds}
        found: dict[str, Unchecked] = {}
        for each in (*self.unchecked, *others):
            if (name := each.criterion.casefold()) not in checked:
                found[name] = max(found.get(name, each), each, key=lambda entry: entry.critical)
        return list(found.values())

    def refuse_other_versions(self, scores: Sequence[S]) -> None:
        """A threshold says nothing about a metric whose model, prompt or settings may have changed."""
        for threshold in self.thresholds:
            for part in threshold.parts:
                found = {score.fingerprint for score in threshold.scores_of(part.metric, scores)}
                if self._binds(threshold, part) and found - {part.fingerprint or ""}:
                    raise Refusal(_mismatch(threshold, part, found))

    def _binds(self, threshold: Threshold, part: Part) -> bool:
        """A calibrated threshold belongs to its version even when that had no label. A hand-written one does not."""
        exported = self.evidence_sha256 or (threshold.violations and "fingerprint" in threshold.model_fields_set)
        return bool(part.fingerprint or exported)

    def as_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=None if self.audit_findings else {"audit_findings"})

    @model_validator(mode="before")
    @classmethod
    def _is_not_another_file(cls, given: Any) -> Any:
        if isinstance(given, dict) and not {"format", "thresholds"} & given.keys():
            raise ValueError("this is not a thresholds file. Give the one that `export thresholds` writes.")
        return given

    @field_validator("format")
    @classmethod
    def _is_known(cls, given: str) -> str:
        if given == FORMAT:
            return given
        if given.startswith("calibrater.thresholds/"):
            raise ValueError(f"{given} is newer than this release reads. Upgrade calibrater.")
        raise ValueError(f"{given!r} is not a thresholds file. Give the one that `export thresholds` writes.")

    @field_validator("thresholds")
    @classmethod
    def _has_one_per_criterion(cls, given: list[Threshold]) -> list[Threshold]:
        seen = set()
        for threshold in given:
            if threshold.criterion.casefold() in seen:
                raise ValueError(f"{threshold.criterion} has two thresholds. Keep one.")
            seen.add(threshold.criterion.casefold())
        return given


def _mismatch(threshold: Threshold, part: Part, found: set[str]) -> str:
    fitted = f"{part.metric} with " + (f"the fingerprint {part.fingerprint}" if part.fingerprint else "no fingerprint")
    if not (others := found - {"", part.fingerprint}):
        return (
            f"The threshold for {threshold.criterion} was fitted to {fitted}, and {'some of ' * (len(found) > 1)}these "
            "scores have no fingerprint. If that version made them, give them its own, as "
            f"`gate --version {part.fingerprint}` does."
        )
    mix = ", ".join(sorted(label or "none" for label in found))
    have = f"mix versions ({mix})" if len(found) > 1 else f"have {min(others)}"
    return (
        f"The threshold for {threshold.criterion} is stale: it was fitted to {fitted}, and these scores {have}. Score "
        f"them all with the version that was calibrated, or calibrate this one (import scores --version {min(others)}) "
        "and export again."
    )


def _as_scores(plain: PlainScores) -> list[Score]:
    scores = []
    for key, given in plain.items():
        metric, criterion = (key, "") if isinstance(key, str) else key
        # Looping over a mapping of turns to scores would judge the turns' numbers.
        values = given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
        scores += [Score("", 0, metric, criterion, _as_number(metric, value)) for value in values]
    return scores


def _as_number(metric: str, value: Any) -> float | None:
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError) as error:
        raise Refusal(f"{value!r} is not a score for {metric}. Give a number, None, or a list of those.") from error
