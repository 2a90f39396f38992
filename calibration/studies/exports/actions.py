"""Exporting, for the command, the page and the API alike."""

import json
from collections.abc import Sequence
from itertools import chain

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.files.writing import WRITERS, Rows
from annotate.refusals import Refusal
from annotate.rubrics.access import require_rubric
from annotate.rubrics.editing.yaml_text import as_yaml
from calibration.reports.sealing import standing_seal
from calibration.studies.exports import ratings, scores, transcripts
from calibration.studies.exports.download import Download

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
        chunks = transcripts.json_lines(project)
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
        return transcripts.COLUMNS, transcripts.message_rows(project)
    if what == "scores":
        return scores.COLUMNS, scores.score_rows(project)
    if what == "verdicts":
        from calibration.studies.exports import verdicts  # It loads numpy.

        return verdicts.COLUMNS, verdicts.verdict_rows(project)
    columns = ratings.HISTORY_COLUMNS if history else ratings.COLUMNS
    return columns, ratings.rating_rows(project, history=history, pseudonyms=pseudonyms)
