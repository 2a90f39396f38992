"""Evidence as one file, so that a report can be replayed: a zip of a JSON manifest and plain arrays. No pickle."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from calibration.analysis import earlier, evidence
from calibration.analysis.evidence import Evidence

FORMAT = "calibrater.evidence/1"
MANIFEST = "manifest.json"
# The names are in stored files, so they stay as they are when a class is renamed. So do the names of the fields.
PARTS: dict[str, type] = {
    "Evidence": evidence.Evidence,
    "Conversations": evidence.Conversations,
    "Labels": evidence.Labels,
    "Ratings": evidence.Ratings,
    "Sampling": evidence.Sampling,
    "RandomDraw": evidence.RandomDraw,
    "MetricVersion": evidence.ScoredVersion,
    "Scores": evidence.Scores,
    "Audit": evidence.Audit,
    "FlagRule": evidence.FlagRule,
    "Bands": evidence.Bands,
    "ScoreDraw": evidence.ScoreDraw,
    "Look": earlier.Look,
    "Target": earlier.Target,
    "Trial": earlier.Trial,
}
_STORED_AS = {part: name for name, part in PARTS.items()}


def write_evidence(evidence: Evidence, file: IO[bytes]) -> str:
    """Returns the SHA-256 of the contents, which does not depend on how they were compressed."""
    arrays: list[np.ndarray] = []
    manifest = json.dumps({"format": FORMAT, "evidence": _encode(evidence, arrays)}).encode()
    digest = hashlib.sha256(manifest)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, manifest)
        for number, array in enumerate(arrays):
            content = array.tobytes()
            archive.writestr(str(number), content)
            digest.update(content)
    return digest.hexdigest()


def read_evidence(file: IO[bytes]) -> Evidence:
    with zipfile.ZipFile(file) as archive:
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] != FORMAT:
            raise Refusal(f"This report's evidence is stored as {manifest['format']}. Upgrade calibrater to read it.")
        manifest["evidence"]["fields"].setdefault("rules", 1)
        return _decode(manifest["evidence"], archive)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1, "type": value.dtype.str, "length": len(value)}
    if isinstance(value, Rubric):
        return {"rubric": value.as_document()}
    if dataclasses.is_dataclass(value):
        fields = {field.name: _encode(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"part": _STORED_AS[type(value)], "fields": fields}
    if isinstance(value, Mapping):
        return {"mapping": {key: _encode(inner, arrays) for key, inner in value.items()}}
    if isinstance(value, list | tuple):
        return [inner if isinstance(inner, str) else _encode(inner, arrays) for inner in value]
    return value


def _decode(stored: Any, archive: zipfile.ZipFile) -> Any:
    match stored:
        case list():
            return [inner if isinstance(inner, str) else _decode(inner, archive) for inner in stored]
        case {"array": number, "type": dtype}:
            return np.frombuffer(archive.read(str(number)), dtype).copy()
        case {"rubric": document}:
            return Rubric.model_validate(document)
        case {"part": name, "fields": fields}:
            return PARTS[name](**{key: _decode(inner, archive) for key, inner in fields.items()})
        case {"mapping": mapping}:
            return {key: _decode(inner, archive) for key, inner in mapping.items()}
    return stored
