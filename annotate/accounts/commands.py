import secrets
import sys

import click

from annotate.accounts.access import user_named
from annotate.accounts.logins import issue_token, replace_password
from annotate.accounts.members import add_member, ensure_project
from annotate.accounts.models import Role, User
from annotate.refusals import Refusal


@click.group()
def user() -> None:
    """Add users, set passwords and make API tokens."""


@user.command()
@click.argument("name")
@click.option("--project", required=True, help="Created if it is new.")
@click.option("--role", required=True, type=click.Choice(Role.values))
@click.option("--password-stdin", is_flag=True, help="Read the password. Otherwise a new user gets a generated one.")
def add(name: str, project: str, role: str, password_stdin: bool) -> None:
    """Give NAME a role in a project."""
    generated = None if password_stdin or User.objects.filter(username=name).exists() else secrets.token_urlsafe(12)
    password = _piped_password() if password_stdin else generated
    add_member(ensure_project(project), name, role, password, by=None)
    click.echo(f"Added {name} to {project} as {role}." + (f"\nPassword: {generated}" if generated else ""))


@user.command()
@click.argument("name")
@click.option("--name", "label", default="command line", help="What the token is for.")
@click.option("--read-only", is_flag=True)
@click.option("--send-only", is_flag=True, help="For a chatbot: it may add conversations, and reads nothing.")
def token(name: str, label: str, read_only: bool, send_only: bool) -> None:
    """Print a new API token for NAME."""
    click.echo(issue_token(user_named(name), label[:100], read_only=read_only, send_only=send_only))


@user.command("password")
@click.argument("name")
@click.option("--password-stdin", is_flag=True, help="Read the password. Otherwise one is generated.")
def set_password(name: str, password_stdin: bool) -> None:
    """Give NAME a new password, and end their logins and API tokens."""
    account = user_named(name)
    password = _piped_password() if password_stdin else secrets.token_urlsafe(12)
    replace_password(account, password)
    click.echo(f"Set a new password for {name}." + ("" if password_stdin else f"\nPassword: {password}"))
    if not account.is_active:
        click.echo(f"Warning: {name} is deactivated. Let them back in with: calibrater user add", err=True)


def _piped_password() -> str:
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise Refusal("Standard input held no password. Pipe one in, or leave out --password-stdin.")
