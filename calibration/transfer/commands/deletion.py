"""`calibrater delete`."""

import click

from annotate.accounts.access import project_named
from annotate.kit.words import counted
from annotate.refusals import Refusal
from calibration.transfer.deletion import delete_project, delete_transcripts

_confirmed = click.confirmation_option(prompt="This cannot be undone. Go on?", help="Do not ask first.")


@click.group()
def delete() -> None:
    """Delete transcripts or a project for good. The activity log records it."""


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
    click.echo(f"Deleted {counted(deleted.transcripts, 'transcript')}. {deleted.about_uploads()}".strip())


@delete.command("project")
@click.argument("project")
@_confirmed
def whole_project(project: str) -> None:
    """Delete a project and all that it holds."""
    delete_project(project_named(project), None)
    click.echo(f"Deleted the project {project}.")
