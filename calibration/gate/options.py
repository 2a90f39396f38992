"""The options that `gate` and `check` share, and what they do with a result."""

import json
from pathlib import Path
from typing import Any, NoReturn

import click

from calibration.chat.options import together
from calibration.gate.output.junit import as_junit
from calibration.gate.output.markdown import as_markdown
from calibration.gate.output.terminal import as_text
from calibration.gate.output.wording import one_line
from calibration.gate.question import Question
from calibration.gate.run import read_run
from calibration.gate.thresholds import Thresholds
from calibration.gate.verdict import GateResult
from calibration.scorefile import read_scores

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


def question_from_options(thresholds: Thresholds, options: dict[str, Any], version: str = "") -> Question:
    path, limit, strict = options["baseline"], options["max_flagged"], options["strict"]
    if (path is not None) + (limit is not None) + strict > 1:
        raise click.UsageError("Give only one of --baseline, --max-flagged and --strict.")
    baseline = read_run(thresholds, read_scores(path), str(path), version) if path else None
    return Question(thresholds, baseline, limit, strict)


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
