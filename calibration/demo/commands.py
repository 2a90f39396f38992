"""`calibrater demo`."""

import os
import sys
from typing import NoReturn

import click
from django.conf import settings

from annotate.accounts.members import holds_real_work
from annotate.operations.server import run_server
from calibration.demo.project import ensure_demo, issue_logins

PURPOSES = {
    "demo-rater": "rates conversations",
    "demo-lead": "also reads the report and compares runs",
    "demo-admin": "also releases and exports thresholds",
}


@click.command()
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0: any free one.")
def demo(port: int) -> None:
    """Load a demo project, then serve it to this machine alone.

    Running it again keeps what you did in the project, and prints new passwords. If the database holds anything
    else, the demo gets one of its own.
    """
    if holds_real_work():
        _start_again_apart(port)
    project = ensure_demo(lambda stage: click.echo(stage, err=True))

    # Only once the port is ours: a second demo that cannot start must not lock anyone out of the first.
    def announce(address: str) -> None:
        logins = [f"  {name:12}{password}  {PURPOSES[name]}" for name, password in issue_logins(project).items()]
        closing = "Its chatbots are scripted and its ratings simulated. Ctrl-C stops it."
        click.echo("\n".join([f"The demo is at {address}", "", f"  {'User':12}Password", *logins, "", closing]))

    run_server("127.0.0.1", port, announce)


def _start_again_apart(port: int) -> NoReturn:
    folder = settings.HOME / "demo"
    click.echo(f"This database holds real work, so the demo runs apart, with CALIBRATER_HOME={folder}", err=True)
    ours = ("CALIBRATER_", "CELERY_", "DATABASE_URL")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = [sys.executable, "-P", "-m", "annotate", "demo", "--port", str(port)]
    os.execve(sys.executable, command, environment | {"CALIBRATER_HOME": str(folder)})
