"""The thresholds file as JSON or YAML, which the gate reads, or as CSV, for a spreadsheet."""

import io
import json
from collections.abc import Callable
from typing import NamedTuple

import yaml

from annotate.files.writing import write_csv
from calibration.gate import Threshold, Thresholds

FILE_COLUMNS = ["project", "release", "created", "rubric_version", "evidence_sha256"]


class Format(NamedTuple):
    media_type: str
    render: Callable[[Thresholds], str]


def as_json(thresholds: Thresholds) -> str:
    return json.dumps(thresholds.as_document(), indent=2, ensure_ascii=False) + "\n"


def as_yaml(thresholds: Thresholds) -> str:
    return yaml.safe_dump(thresholds.as_document(), sort_keys=False, allow_unicode=True)


def as_csv(thresholds: Thresholds) -> str:
    """A criterion that is not checked has a row too, with the status `unchecked` and no threshold."""
    document, columns, text = thresholds.as_document(), list(Threshold.model_fields), io.StringIO()
    entries = [entry | {"reasons": " ".join(entry["reasons"])} for entry in document["thresholds"]]
    entries += [entry | {"status": "unchecked", "reasons": entry["reason"]} for entry in document["unchecked"]]
    rows = [[*map(entry.get, columns), *map(document.get, FILE_COLUMNS)] for entry in entries]
    write_csv([columns + FILE_COLUMNS, *rows], text)
    return text.getvalue()


FORMATS = {
    "json": Format("application/json", as_json),
    "yaml": Format("application/yaml; charset=utf-8", as_yaml),
    "csv": Format("text/csv; charset=utf-8", as_csv),
}
