"""Exporting, for the command, the page and the API alike."""

import json
from collections.abc import Sequence
from itertools import chain

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.writing import WRITERS, Rows
from annotate.kit.downloads import Download
from annotate.refusals import Refusal
from annotate.rubrics.schema import as_yaml
from annotate.rubrics.versions import require_rubric
from calibration.reports.sealing import standing_seal
from calibration.transfer.exports import tables

# What can be exported, and as what. The first is the default.
FORMATS = {
    "rubric": ["yaml", "json"],
    "transcripts": ["jsonl", "csv", "xlsx"],
    "ratings": ["csv", "jsonl", "xlsx"],
    "verdicts": ["csv", "jsonl", "xlsx"],
    "scores": ["csv", "jsonl", "xlsx"],
}
SEALED_WARNING = "Ratings and verdicts of sealed conversations are left out. Lift the seal to export them."


def export_data(
    project: Project, what: str, by: User | None, format: str = "", *, history: bool = False, pseudonyms: bool = False
) -> Download:
    """Any Refusal is raised here, before a byte has gone out. The rest is read as the chunks are taken."""
    format = format or FORMATS[what][0]
    if format not in FORMATS[what]:
        raise Refusal(f"The {what} cannot be exported as {format!r}. Choose from {', '.join(FORMATS[what])}.")
    if what in ("ratings", "verdicts"):
        require_rubric(project)
    if what == "rubric":
        chunks = iter([_rubric(project, format)])
    elif (what, format) == ("transcripts", "jsonl"):
        chunks = tables.json_lines(project)
    else:
        chunks = WRITERS[format].chunks(*_table(project, what, history, pseudonyms))
    first = next(chunks, b"")
    record(project, by, "data.export", f"Exported the {what} as {format}")
    media_type = WRITERS[format].media_type if format in WRITERS else f"application/{format}"
    warnings = [SEALED_WARNING] if what in ("ratings", "verdicts") and standing_seal(project) else []
    return Download(f"{project.slug}-{what}.{format}", media_type, chain([first], chunks), warnings)


def _rubric(project: Project, format: str) -> bytes:
    document = require_rubric(project).rubric.as_document()
    if format == "json":
        return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode()
    return as_yaml(document).encode()


def _table(project: Project, what: str, history: bool, pseudonyms: bool) -> tuple[Sequence[str], Rows]:
    if what == "transcripts":
        return tables.MESSAGE_COLUMNS, tables.message_rows(project)
    if what == "scores":
        return tables.SCORE_COLUMNS, tables.score_rows(project)
    if what == "verdicts":
        return tables.VERDICT_COLUMNS, tables.verdict_rows(project)
    columns = tables.HISTORY_COLUMNS if history else tables.RATING_COLUMNS
    return columns, tables.rating_rows(project, history=history, pseudonyms=pseudonyms)
