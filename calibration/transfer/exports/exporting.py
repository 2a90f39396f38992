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
from calibration.reports.sealing import RATINGS_LEFT, record_export, standing_seal
from calibration.transfer.exports import tables

# What can be exported, and as what. The first is the default.
FORMATS = {
    "rubric": ["yaml", "json"],
    "transcripts": ["jsonl", "csv", "xlsx"],
    "ratings": ["csv", "jsonl", "xlsx"],
    "verdicts": ["csv", "jsonl", "xlsx"],
    "scores": ["csv", "jsonl", "xlsx"],
}
_LEFT_OUT = "Ratings and verdicts of the sealed share are left out. To export them, open them all under Transcripts."
_INCLUDED = (
    "Exported ratings and verdicts include the conversations that are kept for certifying, so do not read them for "
    "a judge's mistakes. They stay out of sight here, and Improve is not affected. A judge that is edited by hand "
    "afterwards is certified on them only if you state, on the Metrics page, that nobody read them."
)


def warning_about_ratings(project: Project) -> str:
    seal = standing_seal(project)
    return "" if seal is None else _LEFT_OUT if seal.percent else _INCLUDED


def export_data(
    project: Project, what: str, by: User | None, format: str = "", *, history: bool = False, pseudonyms: bool = False
) -> Download:
    """Any Refusal is raised here, before a byte has gone out. The rest is read as the chunks are taken."""
    format = format or FORMATS[what][0]
    if format not in FORMATS[what]:
        raise Refusal(f"The {what} cannot be exported as {format!r}. Choose from {', '.join(FORMATS[what])}.")
    warnings = []
    if has_ratings := what in ("ratings", "verdicts"):
        require_rubric(project)
        warnings = list(filter(None, [warning_about_ratings(project)]))
        record_export(project, by)
    if what == "rubric":
        chunks = iter([_rubric(project, format)])
    elif (what, format) == ("transcripts", "jsonl"):
        chunks = tables.json_lines(project)
    else:
        chunks = WRITERS[format].chunks(*_table(project, what, history, pseudonyms))
    first = next(chunks, b"")
    record(project, by, RATINGS_LEFT if has_ratings else "data.export", f"Exported the {what} as {format}")
    media_type = WRITERS[format].media_type if format in WRITERS else f"application/{format}"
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
