"""`calibrater gate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from calibration.gate.options import FILE, gate_options, question_from_options, report_and_exit
from calibration.gate.rater_verdicts import read_verdicts
from calibration.gate.run import read_run
from calibration.gate.thresholds import Thresholds
from calibration.scorefile import read_scores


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
    given = read_scores(scores)
    run = read_run(question.thresholds, given, str(scores), version.strip())
    if verdicts:
        question = replace(question, verdicts=read_verdicts(verdicts, given))
        if not question.verdicts.keys() & {criterion.casefold() for criterion in run.plays}:
            click.echo(f"Warning: {verdicts} has no verdict on this run's conversations and criteria.", err=True)
    report_and_exit(question.ask(run), options, quote_by_default=False)
