import json
from pathlib import Path

import click

from annotate.accounts.access import project_named
from calibration.reports import tasks
from calibration.reports.access import require_release, require_report
from calibration.reports.actions.releases import note_export
from calibration.reports.freshness import served, staleness
from calibration.reports.models import Report
from calibration.reports.standing import as_it_stands, for_export, released_file
from calibration.reports.threshold_files import FORMATS
from calibration.reports.thresholds import Export, export_of
from calibration.reports.wording.numbers import listed
from calibration.reports.wording.terminal import as_text

NUMBER = click.IntRange(min=1)


@click.command()
@click.argument("project")
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@click.option("--replay", type=NUMBER, metavar="N", help="Make no new report. Compute report N again, and check it.")
def calibrate(project: str, as_json: bool, replay: int | None) -> None:
    """Report how far PROJECT's raters agree, and fit each metric's threshold to their verdicts."""
    found = project_named(project)
    report = require_report(found, replay or tasks.calibrate.run(found, None).outcome["report"])
    if replay:
        click.echo(tasks.replay.run(found, None, report=replay).outcome["summary"], err=True)
    click.echo(json.dumps(served(report), indent=2) if as_json else as_text(as_it_stands(report)))


@click.command()
@click.argument("project")
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
@click.option("--allow-provisional", is_flag=True, help="Include thresholds that are not certified yet.")
@click.option("--format", "kind", type=click.Choice(list(FORMATS)), help="Default: by the file's name, else JSON.")
@click.option("--released", is_flag=True, help="Write the release in force, and not the latest report's thresholds.")
@click.option("--release", type=NUMBER, metavar="N", help="Write release N.")
def thresholds(
    project: str, output: Path, allow_provisional: bool, kind: str | None, released: bool, release: int | None
) -> None:
    """Write each criterion's best threshold from the latest report, for `calibrater gate`."""
    found = project_named(project)
    source = require_release(found, release) if released or release else require_report(found)
    export = _from_report(source, allow_provisional) if isinstance(source, Report) else released_file(source)
    for warning in export.warnings:
        _warn(warning)
    suffix = output.suffix.lower().removeprefix(".").replace("yml", "yaml")
    with click.open_file(output, "wb") as file:
        file.write(FORMATS.get(kind or suffix, FORMATS["json"]).render(export.thresholds).encode())
    note_export(found, None, source)


def _from_report(report: Report, allow_provisional: bool) -> Export:
    if changes := staleness(report):
        _warn(f"{report} is out of date: {listed(changes)} since. Run: calibrater calibrate {report.project.slug}")
    return export_of(for_export(report), allow_provisional)


def _warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)
