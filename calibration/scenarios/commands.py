"""`calibrater run`."""

import json
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from annotate.kit import command_line
from annotate.kit.progress import progress_bar
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import read_conversations, write_conversations
from calibration.chat.budget import Budget
from calibration.chat.connect import connect
from calibration.scenarios.runner import Runner, RunSettings
from calibration.scenarios.schema import ScenarioSet, read_scenarios

FORMAT = "calibrater.journal/1"


class Journal:
    """A run's progress on disk, so that an interrupted run goes on without paying twice.

    It has one line for each state of each conversation. The last line about a conversation stands.
    """

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.name}.partial")
        self._lock = threading.Lock()

    def read(self) -> list[Conversation]:
        if not self.path.exists():
            return []
        latest = {}
        with self.path.open("rb") as lines:
            for line in lines:
                try:
                    entry = json.loads(line)
                except ValueError:
                    continue  # Cut short by a kill.
                if isinstance(entry, dict) and entry.pop("format", None) == FORMAT:
                    latest[entry["metadata"]["setup"]] = Conversation(**entry)
        return list(latest.values())

    def record(self, conversation: Conversation) -> None:
        line = json.dumps({"format": FORMAT, **asdict(conversation)})
        with self._lock, self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")  # The break comes first, to end a line that was cut short.

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def run_options(repeats: int | str = 1) -> command_line.Decorator:
    """`repeats` is the default, or says in words how the command will choose one."""
    default = repeats if isinstance(repeats, int) else None
    return command_line.together(
        click.option(
            "--bot",
            required=True,
            metavar="URL",
            help="An OpenAI-style base such as .../v1, anthropic:URL, a .yaml description, or python:module:function. "
            "Its key is read from CALIBRATER_BOT_KEY.",
        ),
        click.option("--model", metavar="NAME", help="The chatbot's model."),
        click.option(
            "--repeats",
            type=click.IntRange(1, 1000),
            default=default,
            show_default=True if default else str(repeats),
            help="Plays of each.",
        ),
        click.option("--user", metavar="URL", help="The endpoint that plays users. Its key: CALIBRATER_USER_KEY."),
        click.option("--user-model", metavar="NAME", help="The model that plays users."),
        click.option(
            "--seed", type=int, default=0, show_default=True, help="Each conversation's seed comes from this."
        ),
        click.option("--temperature", type=click.FloatRange(0, 10), help="Unset: the chatbot's own."),
        click.option("--max-tokens", type=command_line.COUNT, help="The longest reply. Unset: the chatbot's own."),
    )


@click.command()
@click.argument("scenarios", type=command_line.INPUT)
@click.option(
    "-o", "--output", required=True, type=command_line.OUTPUT, help="The transcripts to write, as JSON Lines."
)
@run_options()
@command_line.limit_options
@click.option("--resume", is_flag=True, help="Keep what the output already holds, and finish what broke off.")
@click.option("--fresh", is_flag=True, help="Drop an interrupted run's progress.")
def run(scenarios: Path, output: Path, resume: bool, fresh: bool, **options: Any) -> None:
    """Play scenarios against a chatbot.

    A run that was interrupted goes on from where it stopped when you give the same command again. It exits 1 if
    no conversation is whole.
    """
    if resume and fresh:
        raise click.UsageError("Give --resume or --fresh, not both.")
    budget = Budget(options["max_calls"], options["deadline"])
    is_file = str(output) != "-" and (output.is_file() or not output.exists())
    journal = Journal(output) if is_file else None
    if journal and fresh:
        journal.discard()
    earlier = read_conversations(output) if resume and output.is_file() else []
    with command_line.replacing(output, scenarios) as file:
        conversations = play_from_options(read_scenarios(scenarios), options, budget, journal, earlier)
        write_conversations(conversations, file)
    whole = sum("broken" not in conversation.metadata for conversation in conversations)
    click.echo(f"Wrote {len(conversations):,} conversations to {output} ({budget.calls:,} calls).", err=True)
    if journal and budget.ran_out:
        click.echo("Give the same command again to go on from here.", err=True)
    elif journal:
        journal.discard()
        if whole < len(conversations):
            click.echo("Add --resume to finish only those that broke off.", err=True)
    if not whole:
        [(cause, _)] = Counter(conversation.metadata["broken"] for conversation in conversations).most_common(1)
        raise click.ClickException(f"The run failed, since every conversation broke off: {cause!r}")


def play_from_options(
    scenarios: ScenarioSet,
    options: dict[str, Any],
    budget: Budget,
    journal: Journal | None = None,
    earlier: Iterable[Conversation] = (),
) -> list[Conversation]:
    """Takes the values of `run_options` and `limit_options`. Shows progress, and warns of what broke off."""
    limits: dict[str, Any] = {"budget": budget, "timeout": options["timeout"]}
    user = None
    if options["user"]:
        user = connect(options["user"], options["user_model"], key_variable="CALIBRATER_USER_KEY", **limits)
    chosen = {name: options[name] for name in ("repeats", "seed", "concurrency", "temperature", "max_tokens")}
    chatbot = connect(options["bot"], options["model"], **limits)
    runner = Runner(scenarios, chatbot, RunSettings(**chosen), user, budget, journal.record if journal else None)
    planned = runner.plan([*earlier, *(journal.read() if journal else [])])
    if begun := sum(bool(conversation.assistant_turns) for conversation in planned):
        click.echo(f"Going on with {begun:,} conversations of an earlier run. --fresh starts again.", err=True)
    with progress_bar() as progress:
        conversations = runner.play_all(planned, progress)
    if causes := Counter(each.metadata["broken"] for each in conversations if "broken" in each.metadata):
        headline = f"{causes.total():,} of {len(conversations):,} conversations are broken, and count as unscored."
        command_line.warn_of_causes(headline, causes)
    return conversations
