"""`calibrater delete`."""

from pathlib import Path

import click

from annotate.accounts.access import project_named
from annotate.accounts.models import Project
from annotate.kit.progress import progress_bar
from annotate.kit.words import counted, listed
from annotate.refusals import Refusal
from calibration.transfer import undo
from calibration.transfer.deletion import delete_project, delete_transcripts
from calibration.transfer.imports.record import imports_of

_confirmed = click.confirmation_option(prompt="This cannot be undone. Go on?", help="Do not ask first.")

_sure = click.option("--yes", is_flag=True, help="Do not ask first.")


@click.group()
def delete() -> None:
    """Delete transcripts, a metric, an import or a project for good. The activity log records it."""


@delete.command()
@click.argument("project")
@click.argument("ids", nargs=-1, required=True)
@_confirmed
def transcripts(project: str, ids: tuple[str, ...]) -> None:
    """Delete conversations by their ids, with their ratings and scores."""
    found = dict((target := project_named(project)).transcripts.filter(key__in=ids).values_list("key", "pk"))
    if missing := set(ids) - found.keys():
        raise Refusal(f"The project has no transcript {min(missing)!r}, so nothing was deleted. Check the id.")
    deleted = delete_transcripts(target, list(found.values()), None)
    click.echo(f"Deleted {counted(deleted.transcripts, 'transcript')}. {deleted.effects()}".strip())


@delete.command()
@click.argument("project")
@click.argument("name")
@_sure
def metric(project: str, name: str, yes: bool) -> None:
    """Remove a metric's scores. One that a report has shown still counts as tried."""
    _ask(undo.MetricRemoval(target := project_named(project), name), yes)
    click.echo(undo.remove_metric.run(target, None, name=name).outcome["summary"])


@delete.command("import")
@click.argument("project")
@click.argument("file", required=False)
@_sure
def one_import(project: str, file: str | None, yes: bool) -> None:
    """Undo the last import, or the last of FILE, if nobody has built on it."""
    standing = imports_of(target := project_named(project)).filter(undone="")
    if (found := next((each for each in standing if file in (None, each.name, Path(each.name).name)), None)) is None:
        known = listed(standing.values_list("name", flat=True), 10) or "none"
        raise Refusal(f"The project has no such import to undo. It has: {known}.")
    _ask(undo.Undoing(found), yes)
    click.echo(undo.undo_import.run(target, None, record=found.pk).outcome["summary"])


def _ask(removal: undo.MetricRemoval | undo.Undoing, yes: bool) -> None:
    if obstacle := removal.obstacle():
        raise Refusal(obstacle)
    click.echo("\n".join([removal.question, *removal.effects()]), err=True)
    if not yes:
        click.confirm("Go on?", abort=True, err=True)


@delete.command("project")
@click.argument("project")
@_confirmed
def whole_project(project: str) -> None:
    """Delete a project and all that it holds."""
    begun = Project.objects.filter(slug=project, deleted__isnull=False).first()
    with progress_bar() as progress:
        delete_project(begun or project_named(project), None, progress)
    click.echo(f"Deleted the project {project}.")
