"""`calibrater draw`, `calibrate` and `export thresholds`, and the report as text."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from annotate.accounts.access import project_named
from annotate.kit.command_line import COUNT, table
from annotate.kit.downloads import opening_mark
from annotate.kit.words import at_least, counted, listed
from annotate.refusals import Refusal
from calibration.reports import drawing, tasks
from calibration.reports.access import require_release, require_report, staleness, unmade_report
from calibration.reports.models import Report
from calibration.reports.releases import latest_file, note_export
from calibration.reports.standing import as_it_stands, for_programs, released_file
from calibration.reports.thresholds import FORMATS, ExportedThresholds
from calibration.reports.wording import scope
from calibration.reports.wording.findings import BRIEFLY, bound_stands, metric_name, telling
from calibration.reports.wording.given import OwnRecord
from calibration.reports.wording.numbers import Part, cut, decimal
from calibration.reports.wording.summary import in_brief, verdict_of

WIDTH = 100
COLUMNS = ["metric", "status", "flags", "caught", "false alarms", "recall bound", "AUC", ""]


@click.command()
@click.argument("project")
@click.option("--size", type=COUNT, required=True, metavar="N", help="How many conversations raters newly get.")
@click.option("--by-score", metavar="METRIC", help="Take more of what this metric flags. Default: at random.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the ids that the draw has waiting.")
def draw(project: str, size: int, by_score: str | None, as_json: bool) -> None:
    """Give PROJECT's raters more conversations, ahead of other draws.

    A draw by score finds more violations and gives their rate. Only a random one can certify a threshold.
    """
    queued = drawing.draw(project_named(project), None, size, by_score)
    click.echo(json.dumps(drawing.for_programs(queued), indent=2) if as_json else _printable(str(queued)))


@click.command()
@click.argument("project")
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@click.option("--replay", type=COUNT, metavar="N", help="Make no new report. Compute report N again, and check it.")
def calibrate(project: str, as_json: bool, replay: int | None) -> None:
    """Report how far PROJECT's raters agree, and fit each metric's threshold to their verdicts."""
    found = project_named(project)
    report = require_report(found, replay or tasks.calibrate.run(found, None).outcome["report"])
    if replay:
        click.echo(tasks.replay.run(found, None, report=replay).outcome["summary"], err=True)
    click.echo(json.dumps(for_programs(report), indent=2) if as_json else as_text(as_it_stands(report)))


@click.command()
@click.argument("project")
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
@click.option("--allow-provisional", is_flag=True, help="Include thresholds that are not certified yet.")
@click.option("--format", "kind", type=click.Choice(list(FORMATS)), help="Default: by the file's name, else JSON.")
@click.option("--released", is_flag=True, help="Write the release in force, and not the latest report's thresholds.")
@click.option("--release", type=COUNT, metavar="N", help="Write release N.")
@click.option("--report", type=COUNT, metavar="N", help="Write report N's, whatever has happened since.")
def thresholds(
    project: str,
    output: Path,
    allow_provisional: bool,
    kind: str | None,
    released: bool,
    release: int | None,
    report: int | None,
) -> None:
    """Write each criterion's best threshold from the latest report, for `calibrater gate`.

    Where an admin has released another threshold in its place, that one is kept. While the last calibration has
    failed, was cancelled or is still running, nothing is written.
    """
    found = project_named(project)
    if report and (released or release):
        raise click.UsageError("Ask for a report or for a release, and not for both.")
    source = require_release(found, release) if released or release else require_report(found, report)
    if isinstance(source, Report) and not report and (unmade := unmade_report(found)):
        raise Refusal(f"{unmade} For that report's thresholds all the same, give --report {source.number}.")
    export = _from_report(source, allow_provisional) if isinstance(source, Report) else released_file(source)
    for warning in export.warnings:
        _warn(warning)
    suffix = output.suffix.lower().removeprefix(".").replace("yml", "yaml")
    with click.open_file(output, "wb") as file:
        chosen = FORMATS.get(kind or suffix, FORMATS["json"])
        mark = "" if str(output) == "-" else opening_mark(chosen.media_type)
        file.write((mark + chosen.render(export.thresholds)).encode())
    note_export(found, None, source)


def _from_report(report: Report, allow_provisional: bool) -> ExportedThresholds:
    if changes := staleness(report):
        _warn(f"{report} is out of date: {listed(changes)} since. Run: calibrater calibrate {report.project.slug}")
    return latest_file(report, allow_provisional)


def _warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)


def as_text(document: Part) -> str:
    lines = [f"Report {document['number']} on {document['project']}", ""]
    if document["simulated"]:
        lines.append("These ratings are simulated. No person made them.")
    lines += [_wrapped(sentence, "") for _, sentence in in_brief(document["criteria"])]
    about = [*scope.by_criteria(document["criteria"], scope.drawn), scope.whose_ratings(document)]
    lines += ["", *(_wrapped(sentence, "") for sentence in about)]
    for criterion in document["criteria"]:
        lines += ["", *_criterion(criterion)]
    return _printable("\n".join(lines))


def _printable(text: str) -> str:
    """Names come from users' files, and must not be able to steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def _criterion(criterion: Part) -> Iterator[str]:
    verdict = verdict_of(criterion)
    yield f"{criterion['id']}: {verdict.label.lower()}{' (critical)' * criterion['critical']}"
    for own in verdict.own[:1]:
        yield from _own_verdicts(own)
    sentences = [
        *(own.sentence for own in verdict.own[1:]),
        *(sentence for tone, sentence in verdict.news if not tone),  # Bad news has come first.
        verdict.headline,
        verdict.reservation,
        verdict.effect,
        *verdict.warnings,
        *verdict.disclosures,
        verdict.agreement,
        verdict.violation_rate,
    ]
    yield from (_wrapped(sentence) for sentence in [*sentences, f"Next: {verdict.step}"] if sentence)
    fitted = [*criterion["metrics"], criterion["combination"]]
    if rows := [_row(criterion, each) for each in fitted if each and each["threshold"] is not None]:
        yield ""
        yield from (f"    {line}" for line in table([COLUMNS, *rows]))


def _own_verdicts(own: OwnRecord) -> Iterator[str]:
    rows = [
        [own.name, "says violation", "says clean"],
        ["raters say violation", f"{own.caught:,} caught", f"{own.missed:,} missed"],
        ["raters say clean", counted(own.false_alarms, "false alarm"), f"{own.passed:,} passed"],
    ]
    yield from ["", *(f"    {line}" for line in table(rows)), "", _wrapped(own.limits)]
    for title, key, count in [("Missed", "missed", own.missed), ("False alarms", "false_alarms", own.false_alarms)]:
        if ids := own.metric["given"][key]:
            more = [f"{count - len(ids):,} more"] if count > len(ids) else []
            yield _wrapped(f"{title}: {listed([*ids, *more])}.")


def _row(criterion: Part, metric: Part) -> list[str]:
    unscored = [f"{metric['unscored']:,} unscored, which the gate flags"] if metric.get("unscored") else []
    auc = metric["auc"]["value"] if "weights" in metric else metric["auc"]
    return [
        metric_name(criterion, metric),
        metric["status"],
        cut(metric["threshold"], metric["flag_when"]),
        f"{metric['caught']}/{metric['violations']}",
        f"{metric['false_alarms']}/{metric['clean']}",
        at_least(metric["recall_bound"]) if bound_stands(metric) else "-",
        "-" if auc is None else decimal(auc),
        ", ".join([*(BRIEFLY.get(reason, reason) for reason in telling(metric)), *unscored]),
    ]


def _wrapped(sentence: str, indent: str = "  ") -> str:
    return textwrap.fill(sentence, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
