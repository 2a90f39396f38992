"""`calibrater import`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
from django.db import transaction

from annotate.accounts.access import project_named
from annotate.accounts.members import ensure_project
from annotate.accounts.models import Project
from annotate.files.options import mapping_options
from annotate.files.spelling import storable
from annotate.kit.command_line import together
from annotate.kit.progress import progress_bar
from annotate.kit.words import counted, listed
from annotate.refusals import Refusal
from annotate.rubrics.schema import read_rubric
from annotate.rubrics.versions import consequences_of, current_rubric, effects_of, publish_rubric, require_rubric
from calibration.analysis.earlier import violation_line
from calibration.transfer.archive import import_archive
from calibration.transfer.deletion import erase_project
from calibration.transfer.drafts import drafting, finish_draft
from calibration.transfer.imports.findings import ImportFindings, Kind
from calibration.transfer.imports.importing import File, import_files
from calibration.transfer.imports.mappings import options_for
from calibration.transfer.study.importing import import_study

_FILE = click.Path(path_type=Path, dir_okay=False)
_dry_run = click.option("--dry-run", is_flag=True, help="Check and report, but store nothing.")
_rater = click.option("--rater", metavar="NAME", help="Whose ratings they are, where the file does not say.")
_drawn = click.option(
    "--drawn",
    type=click.Choice(["random", "targeted"]),
    help="How the rated conversations were chosen. Only random ones can certify a threshold.",
)
_for_current_rubric = click.option(
    "--for-current-rubric",
    is_flag=True,
    help="State that ratings which repeat retired answers do answer the present questions. Logged.",
)
_metric = click.option("--metric", metavar="NAME", help="Whose scores they are, where the file does not say.")
_version = click.option("--version", metavar="LABEL", help="The metric's version, kept as its fingerprint.")
_in_order = click.option("--in-order", is_flag=True, help="The rows have no ids: one for each transcript, as imported.")
_how_to_read = together(
    mapping_options,
    click.option("--encoding", help="Such as cp1251. Unset: found from the content."),
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read."),
    click.option("--mask", is_flag=True, help="Hide e-mail addresses, phone numbers and card numbers."),
    click.option("--skip-invalid", is_flag=True, help="Store the rest, and list what is skipped."),
)
_reads_files = together(
    click.argument("project"),
    click.argument("files", nargs=-1, required=True, type=_FILE),
    click.option("--mapping", metavar="NAME", help="Read them by a mapping that was saved from a preview."),
    _how_to_read,
    _dry_run,
)


@click.group("import")
def import_() -> None:
    """Import a study, a rubric, transcripts, ratings or scores. A file's format is found from its content."""


@import_.command()
@click.argument("project")
@click.argument("file", type=_FILE)
@click.option("--rate-again", multiple=True, metavar="CRITERION", help="Set aside a reworded criterion's ratings.")
@_dry_run
def rubric(project: str, file: Path, rate_again: tuple[str, ...], dry_run: bool) -> None:
    """Publish a rubric. Creates the project if it is new."""
    given = read_rubric(file)
    if unknown := set(rate_again) - {criterion.id for criterion in given.criteria}:
        raise Refusal(f"The rubric has no criterion {min(unknown)!r}. Correct --rate-again.")
    with transaction.atomic():
        found = ensure_project(project, given.name)
        before = current_rubric(found)
        effects = effects_of(consequences_of(given, found, before, rate_again))
        version = publish_rubric(found, given, None, rate_again)
        transaction.set_rollback(dry_run)
    for effect in effects:
        click.echo(f"Note: {effect}", err=True)
    state = "unchanged" if version == before else "not stored (dry run)" if dry_run else "published"
    criteria = counted(len(given.criteria), "criterion", "criteria")
    click.echo(f"{project}: rubric version {version.number} {state}, {criteria}")


@import_.command()
@_reads_files
@_rater
@_drawn
@_for_current_rubric
@_metric
@_version
def transcripts(**given: Any) -> None:
    """Import conversations, with any ratings and scores that their file holds. Creates the project if it is new."""
    _import("transcripts", **given)


@import_.command()
@_reads_files
@_rater
@_drawn
@_for_current_rubric
def ratings(**given: Any) -> None:
    """Import people's ratings, long or wide."""
    _import("ratings", **given)


@import_.command()
@_reads_files
@_metric
@_version
@_in_order
@click.option(
    "--independent",
    is_flag=True,
    help="State that the metric was made with none of these ratings in view. Logged, and printed with its certificate.",
)
def scores(**given: Any) -> None:
    """Import metrics' scores, long or wide."""
    _import("scores", **given)


@import_.command()
@click.argument("project")
@click.argument("files", nargs=-1, required=True, type=_FILE)
@click.option(
    "--violation",
    "violations",
    multiple=True,
    metavar="LABEL",
    help="An answer that is a violation, from raters or a judge. NAME:LABEL is for one column, and <=2 for a range.",
)
@_drawn
@_rater
@_how_to_read
def study(project: str, files: tuple[Path, ...], **given: Any) -> None:
    """Make a project and its rubric from labelled conversations, with any judge's scores."""
    named = [File(path, storable(str(path))) for path in files]
    existing = Project.objects.filter(slug=project, draft=False).first()
    with nullcontext(existing) if existing else drafting(project, None) as target, progress_bar() as progress:
        options = options_for(target, **given)
        found = import_study(target, named, options, None, progress, required=options.mapping.names("rating"))
        if target.draft:
            finish_draft(target, None, f"Made the project from {listed((each.name for each in named), 5)}")
    for findings in found:
        _report(findings, dry_run=False)
    for criterion in require_rubric(target).rubric.criteria:
        click.echo(f"{criterion.id}: a violation is {violation_line(criterion)}.")
    if not given["drawn"]:
        click.echo("Note: Only a random sample can certify. If this is one, say so (--drawn random).", err=True)
    click.echo(f"Next: calibrater calibrate {project}", err=True)


@import_.command()
@click.argument("project")
@click.argument("file", type=_FILE)
def archive(project: str, file: Path) -> None:
    """Make a new project from the archive of another."""
    with progress_bar() as progress:
        found = import_archive(project, file, None, progress)
    click.echo(f"{project}: imported {found.name}, with {counted(found.transcripts.count(), 'transcript')}")


def _import(kind: Kind, project: str, files: tuple[Path, ...], dry_run: bool, **given: Any) -> None:
    named = [File(Path("/dev/stdin") if str(path) == "-" else path, storable(str(path))) for path in files]
    with _project_for(kind, project) as target, progress_bar() as progress:
        found = import_files(target, named, options_for(target, kind=kind, **given), None, progress, dry_run=dry_run)
    for findings in found:
        _report(findings, dry_run)
    if dry_run:
        click.echo("Dry run: nothing was stored.")


@contextmanager
def _project_for(kind: Kind, slug: str) -> Iterator[Project]:
    """Transcripts may start a project, which stays only if something was stored in it."""
    if kind != "transcripts" or Project.objects.filter(slug=slug, draft=False).exists():
        yield project_named(slug)
        return
    project = ensure_project(slug)
    try:
        yield project
    finally:
        if project.transcripts.exists() or current_rubric(project):
            click.echo(f"Note: The project {slug} is new.", err=True)
        else:
            erase_project(project)


def _report(findings: ImportFindings, dry_run: bool) -> None:
    for problem in findings.problems:
        click.echo(f"Skipped {problem}", err=True)
    for note in findings.notes:
        click.echo(f"Note: {findings.name}: {note}", err=True)
    again = " It was imported before." if findings.seen_before else ""
    click.echo(f"{findings.summary(stored=not dry_run)}. Read as: {findings.format or 'an empty table'}.{again}")
