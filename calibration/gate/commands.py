"""`calibrater gate`, and the options that `check` shares with it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from annotate.kit.command_line import together
from annotate.kit.words import listed
from calibration.gate.output import as_junit, as_markdown, as_text, one_line
from calibration.gate.question import GateQuestion
from calibration.gate.rater_verdicts import read_verdicts
from calibration.gate.thresholds import Thresholds
from calibration.gate.verdict import GateResult, read_run
from calibration.scorefile import read_score_columns

FILE = click.Path(dir_okay=False, path_type=Path)


def _share(_context: click.Context, _parameter: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    try:
        share = float(f"{given[:-1]}e-2" if given.endswith("%") else given)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise click.BadParameter(f"{given!r} is not a share. Give one from 0 to 1, such as 0.05, or write 5%.")
    return share


gate_options = together(
    click.option("--baseline", metavar="SCORES", type=FILE, help="Fail when the chatbot is worse than in this run."),
    click.option("--max-flagged", metavar="SHARE", callback=_share, help="Fail when a larger share is flagged."),
    click.option("--strict", is_flag=True, help="Hold the violation rate to the tolerance, even if a ceiling is set."),
    click.option("--json", is_flag=True, help="Print JSON in place of text."),
    click.option("--junit", type=FILE, help="Also write JUnit XML, with a test for each criterion."),
    click.option("--markdown", type=FILE, help="Also write a summary for a pull request."),
    click.option(
        "--quote/--no-quote",
        default=None,
        help="Let those two files hold scorers' reasons, which may quote conversations. On for check, off for gate.",
    ),
)


def question_from_options(thresholds: Thresholds, options: dict[str, Any], version: str = "") -> GateQuestion:
    if unknown := {key for each in (thresholds, *thresholds.thresholds) for key in each.model_extra or {}}:
        click.echo(f"Warning: the gate does not read {one_line(listed(sorted(unknown)))} in the thresholds.", err=True)
    path, limit, strict = options["baseline"], options["max_flagged"], options["strict"]
    if (path is not None) + (limit is not None) + strict > 1:
        raise click.UsageError("Give only one of --baseline, --max-flagged and --strict.")
    baseline = read_run(thresholds, read_score_columns(path), str(path), version) if path else None
    return GateQuestion(thresholds, baseline, limit, strict)


def report_and_exit(result: GateResult, options: dict[str, Any], quote_by_default: bool) -> NoReturn:
    quote = quote_by_default if options["quote"] is None else options["quote"]
    for warning in result.warnings:
        click.echo(f"Warning: {one_line(warning)}", err=True)
    click.echo(json.dumps(result.as_document(), indent=2) if options["json"] else as_text(result))
    for path, render in ((options["junit"], as_junit), (options["markdown"], as_markdown)):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(result, quote), encoding="utf-8")
    raise click.exceptions.Exit(result.verdict.exit_code)


@click.command()
@click.argument("thresholds", type=FILE)
@click.argument("scores", type=FILE)
@click.option("--version", metavar="LABEL", default="", help="The fingerprint of scores that carry none.")
@click.option("--verdicts", type=FILE, help="Raters' verdicts on the flagged conversations, from export verdicts.")
@gate_options
def gate(thresholds: Path, scores: Path, version: str, verdicts: Path | None, **options: Any) -> None:
    """Hold SCORES to exported THRESHOLDS.

    By default it passes only a violation rate that is shown to be under the tolerance, allowing for each metric's
    misses and false alarms. Exit codes: 0 pass, 1 fail, 2 bad input, 3 inconclusive.
    """
    if verdicts and options["max_flagged"] is not None:
        raise click.UsageError("--max-flagged counts the metric's flags, which verdicts do not change. Give only one.")
    question = question_from_options(Thresholds.load(thresholds), options, version.strip())
    given = read_score_columns(scores)
    run = read_run(question.thresholds, given, str(scores), version.strip())
    if verdicts:
        criteria = [*run.plays, *(each.criterion for each in question.thresholds.not_covered(run.criteria))]
        question = replace(question, verdicts=read_verdicts(verdicts, given, criteria))
        if not question.verdicts:
            click.echo(f"Warning: {verdicts} has no verdict on this run's conversations and criteria.", err=True)
    report_and_exit(question.ask(run), options, quote_by_default=False)
