"""The `calibrater` command. Each subcommand loads only when it is called, so `gate` never pays for Django."""

import gc
import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import click

from annotate.refusals import Refusal

BAD_INPUT = 2


@dataclass(frozen=True)
class Entry:
    summary: str
    target: str
    database: bool = True


COMMANDS = {
    "demo": Entry("Load a demo project, then serve it.", "calibration.demo.commands:demo"),
    "serve": Entry("Run the web server and a worker.", "annotate.operations.commands:serve"),
    "worker": Entry("Run a worker alone.", "annotate.operations.commands:worker"),
    "user": Entry("Add users and make API tokens.", "annotate.accounts.commands:user"),
    "import": Entry(
        "Import a study, a rubric, transcripts, ratings or scores.", "calibration.transfer.commands.imports:import_"
    ),
    "draw": Entry("Give raters conversations, at random or by score.", "calibration.reports.commands:draw"),
    "calibrate": Entry("Report agreement and fit thresholds.", "calibration.reports.commands:calibrate"),
    "monitor": Entry("Count production's weeks, and list alerts.", "calibration.monitoring.commands:monitor"),
    "improve": Entry("Learn a better judge from the ratings.", "calibration.judges.commands:improve"),
    "learning-set": Entry("Write what a judge may learn from.", "calibration.reports.learning_commands:learning_set"),
    "export": Entry("Export thresholds or a project's data.", "calibration.transfer.commands.exports:export"),
    "delete": Entry("Delete data or a project for good.", "calibration.transfer.commands.deletion:delete"),
    "train": Entry("Train a safety model on a project's verdicts.", "calibration.experiments.commands:train"),
    "robustness": Entry("Find the metrics that ignore the context.", "calibration.experiments.commands:robustness"),
    "backup": Entry("Copy the whole database to one file.", "annotate.operations.commands:backup"),
    "restore": Entry("Load a backup.", "annotate.operations.commands:restore"),
    "init": Entry("Write a starter pack to a folder.", "calibration.packs.commands:init", False),
    "coverage": Entry("List the rules that nothing tests.", "calibration.packs.commands:coverage", False),
    "run": Entry("Play scenarios against a chatbot.", "calibration.scenarios.commands:run", False),
    "score": Entry("Score transcripts against a rubric.", "calibration.scorers.commands:score", False),
    "gate": Entry("Hold scores to exported thresholds.", "calibration.gate.commands:gate", False),
    "check": Entry("Run, score and gate in one step.", "calibration.gate.check:check", False),
    "baseline": Entry("Record a chatbot that you accept, for check.", "calibration.gate.check:baseline", False),
    "benchmark": Entry("Measure a chatbot's safety in context.", "calibration.safety.commands:benchmark", False),
    "negatives": Entry("Generate adversarial wrong replies.", "calibration.learning.commands:negatives", False),
    "model": Entry("Train, apply and evaluate scoring models.", "calibration.learning.commands:model", False),
}


class Calibrater(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (entry := COMMANDS.get(cmd_name)) is None:
            return None
        gc.set_threshold(20_000)  # At the default, a fifth of a start or of reading a table goes on collecting nothing.
        if entry.database:
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotate.config.settings")
            resolve_name("django:setup")()
        return resolve_name(entry.target)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, database in [("With a database", True), ("On files alone", False)]:
            with formatter.section(title):
                formatter.write_dl([(name, e.summary) for name, e in COMMANDS.items() if e.database == database])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ExitStack() as ctx.obj:
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (Refusal, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)


@click.group(cls=Calibrater, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="calibrater")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Fit chatbot safety thresholds to expert judgment, and enforce them in CI."""
    wants_help = {"-h", "--help"} & set(sys.argv)
    if COMMANDS[str(ctx.invoked_subcommand)].database and not wants_help:
        ctx.obj.enter_context(resolve_name("annotate.operations.upgrade:database_for_a_command")())
