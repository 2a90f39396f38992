"""`calibrater monitor`."""

import json

import click
from django.conf import settings
from django.utils.module_loading import import_string

from annotate.accounts.access import project_named
from annotate.accounts.models import Project
from annotate.jobs.schedule import run_now
from annotate.kit.command_line import table
from annotate.kit.progress import progress_bar
from annotate.kit.words import counted, listed, percent, percent_range
from calibration.alerts.raising import open_alerts
from calibration.monitoring import scoring
from calibration.monitoring.access import unwatched
from calibration.monitoring.models import Week
from calibration.monitoring.summary import badges_of, document, weeks_by_criterion
from calibration.monitoring.weekly import bring_up_to_date

COLUMNS = ["week", "conversations", "flagged", "unscored", "share", "reviewed rate", ""]


@click.command()
@click.argument("project")
@click.option("--json", "as_json", is_flag=True, help="Print the weeks and alerts as JSON.")
def monitor(project: str, as_json: bool) -> None:
    """Bring PROJECT's weeks up to date, and print them and its open alerts.

    It uses the release in force or, with none, the latest report's certified thresholds and its draw by score's lines.
    """
    found = project_named(project)
    if waiting := import_string(settings.IDLE_CLOSER)(found):
        click.echo(f"Not counted yet: {counted(waiting, 'trace')} of conversations that may still go on.", err=True)
    scoring.catch_up(found)
    with progress_bar() as progress:
        bring_up_to_date(found, progress)
    run_now("alerts.send", found)
    run_now("intake.expire", found)
    if lacking := unwatched(found):
        click.echo(f"Warning: not watched, for want of a certified or released threshold: {listed(lacking)}.", err=True)
    for criterion, problem in scoring.problems(found).items():
        click.echo(f"Warning: {criterion}: {problem}", err=True)
    click.echo(json.dumps(document(found), indent=2) if as_json else _as_text(found))


def _as_text(project: Project) -> str:
    lines = []
    for criterion, weeks in weeks_by_criterion(project).items():
        lines += [criterion, *(f"  {line}" for line in table([COLUMNS, *map(_row, weeks)])), ""]
    lines = lines or ["Nothing is watched."]
    alerts = [f"  {alert.week}  {alert}. {alert.detail}" for alert in open_alerts(project)]
    return "\n".join([*lines, "Open alerts" if alerts else "No open alerts.", *alerts])


def _row(week: Week) -> list[str]:
    rate = (week.review or {}).get("rate")
    notes = [label for _, label in badges_of(week.findings)] + week.remarks
    return [
        str(week.start),
        *(f"{count:,}" for count in (week.conversations, week.flagged, week.unscored)),
        "" if week.share is None else percent(week.share),
        f"{percent(rate['estimate'])} ({percent_range(rate['interval'])})" if rate else "",
        ". ".join(notes),
    ]
