"""`calibrater serve`, `worker`, `backup` and `restore`."""

import signal
import sys
import threading
from pathlib import Path

import click
from django.db import connections
from django.utils import timezone

from annotate.accounts.logins import first_admin_path
from annotate.accounts.members import holds_real_work, shut_demo_accounts
from annotate.accounts.models import Project, User
from annotate.files.capped import start_a_reader
from annotate.jobs.models import Lane
from annotate.kit.command_line import COUNT, INPUT, OUTPUT
from annotate.operations import backups, server
from annotate.refusals import Refusal


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--worker/--no-worker", "workers", default=True, help="Leave jobs to `calibrater worker` elsewhere.")
@click.option("--processes", default=1, type=COUNT, help="Web processes. Several need --no-worker.")
def serve(host: str, port: int, workers: bool, processes: int) -> None:
    """Run the web server and a worker."""
    _check(host)
    if holds_real_work():
        shut_demo_accounts()
    if processes == 1:
        server.run_server(host, port, _announce, workers=workers)
    elif workers:
        raise Refusal("Several web processes run no worker. Add --no-worker, and start `calibrater worker` too.")
    else:
        server.run_server_processes(host, port, _announce, processes)


@click.command()
@click.option("--lane", type=click.Choice(Lane.values), help="Take only these jobs. Unset: a process for each lane.")
@click.option("--concurrency", default=2, show_default=True, type=COUNT, help="Jobs at once, with --lane.")
@click.option("--stop-with-parent", "is_child", is_flag=True, hidden=True)
def worker(lane: str | None, concurrency: int, is_child: bool) -> None:
    """Run a worker alone."""
    if lane:
        connections.close_all()
        start_a_reader()
    if is_child:
        server.stop_with_parent()
    else:
        _check("localhost")
    if lane:
        server.run_worker(lane, concurrency)
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with server.worker_processes(Lane.values):
        threading.Event().wait()


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="Unset: named after the time.")
def backup(output: Path | None) -> None:
    """Copy the whole database to one file. People may go on rating meanwhile."""
    output = output or Path(f"calibrater-{timezone.now():%Y%m%d-%H%M%S}.sqlite3")
    if output.exists():
        raise Refusal(f"{output} already exists. Choose another name.")
    backups.back_up(output)
    click.echo(output)


@click.command()
@click.argument("file", type=INPUT)
@click.option("--replace", is_flag=True, help="Replace what the database holds now, after saving a copy of that.")
def restore(file: Path, replace: bool) -> None:
    """Load a backup, made on either kind of database, into this one."""
    if (in_use := Project.objects.exists() or User.objects.exists()) and not replace:
        raise Refusal("This database already holds projects or users. Add --replace to replace them.")

    def save_a_copy() -> None:
        if in_use:
            click.echo(f"What it holds now was saved as {backups.back_up_before('restore')}", err=True)

    backups.restore(file, save_a_copy)
    click.echo(f"Restored {file}. Projects: {Project.objects.count()}. Users: {User.objects.count()}.")


def _announce(address: str) -> None:
    click.echo(f"calibrater is at {address}")
    if path := first_admin_path():
        click.echo(f"It has no admin yet. To become the first, open {address}{path}")


def _check(host: str) -> None:
    server.refuse_unsound_settings()
    for warning in server.warnings(host):
        click.echo(f"Warning: {warning}", err=True)
