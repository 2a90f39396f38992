"""`calibrater export`."""

import gzip
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from annotate.accounts.access import project_named
from annotate.kit.atomic import draft_of
from annotate.kit.command_line import OUTPUT, Decorator, together
from annotate.kit.downloads import Download
from annotate.kit.progress import progress_bar
from annotate.refusals import Refusal
from calibration.reports.commands import thresholds
from calibration.transfer.archive import export_archive
from calibration.transfer.exports.exporting import FORMATS, export_data

_SUFFIXES = {"ndjson": "jsonl", "yml": "yaml"}
_output = click.option("-o", "--output", type=OUTPUT, help="Unset: standard output.")


@click.group()
def export() -> None:
    """Export thresholds or a project's data."""


def _exports(what: str, help_text: str, *options: Decorator) -> None:
    """Adds `export WHAT`."""
    format_help = f"Unset: as the output's name ends, or else {FORMATS[what][0]}."

    @export.command(what, help=help_text)
    @click.argument("project")
    @_output
    @click.option("--format", type=click.Choice(FORMATS[what]), help=format_help)
    @together(*options)
    def command(project: str, output: Path | None, format: str | None, **choices: bool) -> None:
        suffix = output.name.lower().removesuffix(".gz").rpartition(".")[2] if output else ""
        by_name = _SUFFIXES.get(suffix, suffix)
        chosen = format or (by_name if by_name in FORMATS[what] else "")
        _deliver(export_data(project_named(project), what, None, chosen, **choices), output)


export.add_command(thresholds)
_exports("rubric", "Write the current rubric.")
_exports("transcripts", "Write every conversation. A table has one message a row.")
_exports(
    "ratings",
    "Write the ratings, with how their conversations were drawn.",
    click.option("--history", is_flag=True, help="Add revised answers, and answers to scales since replaced."),
    click.option("--pseudonyms", is_flag=True, help="Replace the raters' names, in notes too."),
)
_exports("verdicts", "Write the raters' verdict on each conversation and turn.")
_exports("scores", "Write every metric's scores.")


@export.command()
@click.argument("project")
@_output
def archive(project: str, output: Path | None) -> None:
    """Write the whole project as one ZIP file, with no logins or keys in it."""
    with progress_bar() as progress:
        download = export_archive(project_named(project), None, progress)
    _deliver(download, output)


def _deliver(download: Download, output: Path | None) -> None:
    for warning in download.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if output is not None and str(output) != "-":
        _save(download.for_person().chunks, output)
    elif sys.stdout.isatty() and download.filename.endswith((".xlsx", ".zip")):
        raise Refusal(f"This is not text for a terminal. Add -o {download.filename}")
    else:
        for chunk in download.chunks:
            click.echo(chunk, nl=False)


def _save(chunks: Iterable[bytes], output: Path) -> None:
    opened: Callable = gzip.open if output.suffix.lower() == ".gz" else open
    try:
        with draft_of(output) as draft, opened(draft, "wb") as file:
            file.writelines(chunks)
    except OSError as error:
        raise Refusal(f"{output} cannot be written ({error.strerror}). Check the folder and its disk.") from error
