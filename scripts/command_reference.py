"""Writes docs/reference/commands.md from the commands' own help. Run it with `make docs`."""

from collections.abc import Iterator
from pathlib import Path

import click

from annotate.config.cli import main

PAGE = Path(__file__).parents[1] / "docs/reference/commands.md"
WIDTH = 100
OPENING = """# Commands

`make docs` writes this page from the commands' own `--help`. To change it, change the help.
"""


def sections(command: click.Command, context: click.Context) -> Iterator[str]:
    depth = min(context.command_path.count(" "), 2) or 1
    yield f"#{'#' * depth} {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            child = command.get_command(context, name)
            if child is not None and not child.hidden:
                yield from sections(child, click.Context(child, parent=context, info_name=name))


def page() -> str:
    # With no help option, every section leaves out the line that would only repeat it.
    root = click.Context(main, info_name="calibrater", terminal_width=WIDTH, help_option_names=[])
    return "\n".join([OPENING, *sections(main, root)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
