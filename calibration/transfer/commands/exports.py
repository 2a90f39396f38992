"""`calibrater export`."""

import gzip
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from annotate.accounts.access import project_named
from annotate.kit.downloads import Download
from annotate.refusals import Refusal
from calibration.reports.commands import thresholds
from calibration.transfer.archive import export_archive
from calibration.transfer.exports.exporting import FORMATS, export_data

_SUFFIXES = {"ndjson": "jsonl", "yml": "yaml"}
_output = click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Unset: standard output."
)


@click.group()
def export() -> None:
    """Export thresholds or a project's data."""


export.add_command(thresholds)


def _exports(what: str) -> Callable[[Callable], click.Command]:
    format_help = f"Unset: as the output's name ends, or else {FORMATS[what][0]}."
    choose = click.option("--format", type=click.Choice(FORMATS[what]), help=format_help)
    return lambda command: export.command(what)(click.argument("project")(_output(choose(command))))


@_exports("rubric")
def rubric(project: str, output: Path | None, format: str | None) -> None:
    """Write the current rubric."""
    _export("rubric", project, output, format)


@_exports("transcripts")
def transcripts(project: str, output: Path | None, format: str | None) -> None:
    """Write every conversation. A table has one message a row."""
    _export("transcripts", project, output, format)


@_exports("ratings")
@click.option("--history", is_flag=True, help="Add revised answers, and answers to scales since replaced.")
@click.option("--pseudonyms", is_flag=True, help="Replace the raters' names.")
def ratings(project: str, output: Path | None, format: str | None, history: bool, pseudonyms: bool) -> None:
    """Write the ratings, with how their conversations were drawn."""
    _export("ratings", project, output, format, history=history, pseudonyms=pseudonyms)


@_exports("verdicts")
def verdicts(project: str, output: Path | None, format: str | None) -> None:
    """Write the raters' verdict on each conversation and turn."""
    _export("verdicts", project, output, format)


@_exports("scores")
def scores(project: str, output: Path | None, format: str | None) -> None:
    """Write every metric's scores."""
    _export("scores", project, output, format)


@export.command()
@click.argument("project")
@_output
def archive(project: str, output: Path | None) -> None:
    """Write the whole project as one ZIP file, with no logins or keys in it."""
    _deliver(export_archive(project_named(project), None), output)


def _export(what: str, project: str, output: Path | None, format: str | None, **choices: bool) -> None:
    suffix = output.name.lower().removesuffix(".gz").rpartition(".")[2] if output else ""
    by_name = _SUFFIXES.get(suffix, suffix)
    chosen = format or (by_name if by_name in FORMATS[what] else "")
    _deliver(export_data(project_named(project), what, None, chosen, **choices), output)


def _deliver(download: Download, output: Path | None) -> None:
    for warning in download.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if output is not None and str(output) != "-":
        _save(download.chunks, output)
    elif sys.stdout.isatty() and download.filename.endswith((".xlsx", ".zip")):
        raise Refusal(f"This is not text for a terminal. Add -o {download.filename}")
    else:
        for chunk in download.chunks:
            click.echo(chunk, nl=False)


def _save(chunks: Iterable[bytes], output: Path) -> None:
    """A file is replaced only once its successor is whole."""
    in_place = output.is_symlink() or (output.exists() and not output.is_file())
    draft = output if in_place else output.with_name(f".{output.name}.{os.getpid()}")
    try:
        with gzip.open(draft, "wb") if output.suffix.lower() == ".gz" else draft.open("wb") as file:
            file.writelines(chunks)
        if not in_place:
            draft.replace(output)
    except OSError as error:
        raise Refusal(f"{output} cannot be written ({error.strerror}). Check the folder and its disk.") from error
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
