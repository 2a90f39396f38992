"""The file that `export thresholds` writes, and that CI jobs and monitors read."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from annotate.files.documents import read_document
from annotate.refusals import Refusal
from calibration.gate.threshold import OpenSchema, Outcome, Part, Threshold
from calibration.scorefile.score import Score

FORMAT = "calibrater.thresholds/1"

# By metric, or by (metric, criterion): one value, or one for each assistant turn.
PlainScores = Mapping[Any, float | Iterable[float | None] | None]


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

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a JSON or YAML thresholds file. Raises BadFile, which names the line."""
        return read_document(Path(path), cls)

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
                first = found.get(name, each)
                found[name] = first.model_copy(update={"critical": first.critical or each.critical})
        return list(found.values())

    def refuse_other_versions(self, scores: Sequence[Score]) -> None:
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
        return self.model_dump(mode="json")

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
            f"scores have no fingerprint. If that version made them, say so with --version {part.fingerprint}."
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
