"""What commands share: kinds of option, output files, tables and warnings."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

from annotate.kit.atomic import draft_of
from annotate.refusals import Refusal

Decorator = Callable[[Any], Any]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
SECONDS = click.FloatRange(0, 1_000_000, min_open=True)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


limit_options = together(
    click.option("--concurrency", type=click.IntRange(1, 256), default=8, show_default=True, help="Calls at once."),
    click.option("--timeout", type=SECONDS, default=60, show_default=True, help="Seconds to wait for one reply."),
    click.option("--max-calls", type=COUNT, help="Stop after this many calls, retries included."),
    click.option("--deadline", type=SECONDS, help="Stop calling after this many seconds."),
)


@contextmanager
def replacing(output: Path, *inputs: Path) -> Iterator[TextIO]:
    """Finds out at once whether the file can be written, and leaves the old one in place until the new one is whole."""
    if str(output) == "-":
        yield sys.stdout
        return
    if output.exists() and any(output.samefile(given) for given in inputs):
        raise Refusal(f"{output} is also an input. Give -o another name.")
    output.resolve().parent.mkdir(parents=True, exist_ok=True)
    with draft_of(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def padded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each cell as wide as the widest in its column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in rows]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table for a terminal."""
    return ["  ".join(row).rstrip() for row in padded(rows)]


def warn_of_causes(headline: str, causes: dict[str, int]) -> None:
    click.echo(f"Warning: {headline}", err=True)
    for cause, count in sorted(causes.items(), key=lambda item: -item[1])[:5]:
        printable = "".join(character if character.isprintable() else " " for character in cause)
        click.echo(f"  {count:>5,} × {printable}", err=True)
