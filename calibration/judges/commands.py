"""`calibrater improve`."""

import json
import os
from collections.abc import Iterator
from typing import Any

import click

from annotate.accounts.access import project_named
from annotate.jobs.work import JobOutcome
from annotate.kit.command_line import COUNT, SECONDS, table
from annotate.kit.progress import progress_bar
from annotate.kit.words import counted, percent
from calibration.chat.budget import Budget
from calibration.chat.connect import connect
from calibration.chat.protocol import Chatbot
from calibration.judges.improving import improve_here
from calibration.judges.kept import Callees
from calibration.scorers.live import JUDGE_KEY
from calibration.scores.judges import judge_named

WRITER_KEY = "CALIBRATER_WRITER_KEY"
COLUMNS = ["candidate", "version", "false alarms", "AUC", "calls", "tokens", ""]


@click.command()
@click.argument("project")
@click.argument("criterion")
@click.option(
    "--judge",
    metavar="URL",
    required=True,
    help=f"An OpenAI-style base, or anthropic:URL. Its key is read from {JUDGE_KEY}.",
)
@click.option("--judge-model", metavar="NAME", help="The judge's model.")
@click.option("--writer", metavar="URL", help=f"Default: the judge's. Its key is read from {WRITER_KEY}.")
@click.option("--writer-model", metavar="NAME", help="The model that writes guidelines. Default: the judge's.")
@click.option("--max-calls", type=COUNT, help="A cap on all calls, with the writer's, retries and the final scoring.")
@click.option("--concurrency", type=click.IntRange(1, 256), default=8, show_default=True, help="Calls at once.")
@click.option("--timeout", type=SECONDS, default=60, show_default=True, help="Seconds to wait for one reply.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def improve(project: str, criterion: str, judge: str, as_json: bool, **options: Any) -> None:
    """Learn a better judge for CRITERION from PROJECT's ratings and notes.

    It learns only from conversations set aside for that, so the rest can certify it. The best version goes into the
    rubric and scores every rated conversation, so `calibrate` can follow at once.
    """
    found, writer, model = project_named(project), options["writer"] or judge, options["judge_model"]
    writer_key = JUDGE_KEY if writer == judge and not os.environ.get(WRITER_KEY) else WRITER_KEY

    def both(budget: Budget) -> tuple[Chatbot, Chatbot]:
        limits = {"budget": budget, "timeout": options["timeout"]}
        judging = connect(judge, model, key_variable=JUDGE_KEY, **limits)
        judging.name = judge_named(found, judging.name, judge)
        return judging, connect(writer, options["writer_model"] or model, key_variable=writer_key, **limits)

    # A function can be edited under the same name, so what it said before proves nothing.
    lasting = not any(target.startswith("python:") for target in (judge, writer))
    callees = Callees(both, options["concurrency"], lasting)
    with progress_bar() as progress:
        outcome = improve_here(found, criterion, callees, options["max_calls"], progress)
    if outcome["unscored"]:
        click.echo(f"Warning: {counted(outcome['unscored'], 'conversation')} could not be scored in full.", err=True)
    click.echo(json.dumps(outcome, indent=2) if as_json else "\n".join(_lines(outcome, project)))


def _lines(outcome: JobOutcome, project: str) -> Iterator[str]:
    on = outcome["compared_on"]
    yield (
        f"Compared at {percent(outcome['recall'])} recall, on {counted(on['violations'], 'violation')} and "
        f"{counted(on['clean'], 'clean conversation')}. Calls and tokens are for 1,000 conversations."
    )
    yield ""
    yield from table([COLUMNS, *map(_row, outcome["candidates"])])
    yield ""
    yield from outcome["remarks"]
    yield outcome["summary"]
    tokens = f" and {counted(outcome['tokens'], 'token')}" if outcome["tokens"] else ""
    following = f" Next: calibrater calibrate {project}" if outcome["in_rubric"] else ""
    yield f"It took {counted(outcome['calls'], 'call')}{tokens}.{following}"


def _row(candidate: dict[str, Any]) -> list[str]:
    rate, auc, calls = candidate["false_alarm_rate"], candidate["auc"], candidate["calls"]
    return [
        candidate["name"],
        str(candidate["version"] or ""),
        *(["", ""] if rate is None else [percent(rate), f"{auc:.2f}"]),
        *(["", ""] if calls is None else [f"{calls:,}", f"{candidate['tokens']:,}"]),
        f"{'Best. ' * candidate['is_best']}{candidate['remark']}",
    ]
