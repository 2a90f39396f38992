"""A mapping, as a command's options spell it. The API's parameters have the same names."""

from typing import Any, get_args

import click
from pydantic import ValidationError

from annotate.files.mapping import Counting, Mapping
from annotate.kit.command_line import together
from annotate.refusals import Refusal

FIELDS = {
    "column": "columns",
    "speaker": "speakers",
    "value": "values",
    **{name: name for name in ("criterion", "turns", "keep", "drop", "accept")},
}

transcript_options = together(
    click.option("--column", multiple=True, metavar="MEANING=NAME", help="Say which column, or path, is which."),
    click.option("--speaker", multiple=True, metavar="NAME=ROLE", help="As user, assistant, system, tool or ignore."),
    click.option("--keep", multiple=True, metavar="COLUMN=VALUE", help="Read only the rows that have this value."),
    click.option("--drop", multiple=True, metavar="COLUMN=VALUE", help="Leave out the rows that have this value."),
    click.option("--accept", multiple=True, metavar="KIND", help="Answer a question: this reading is right."),
)
mapping_options = together(
    transcript_options,
    click.option("--assistant", multiple=True, metavar="SPEAKER", help="Say which speaker is the chatbot."),
    click.option("--criterion", metavar="ID", help="What the answers are about, where the file does not say."),
    click.option("--turns", type=click.Choice(get_args(Counting)), help="What the file's turn numbers count."),
    click.option("--value", multiple=True, metavar="WORD=VALUE", help="What a word stands for. No VALUE: no answer."),
)


def take_mapping(given: dict[str, Any]) -> Mapping:
    """Takes those options out of `given`."""
    said = {field: value for option, field in FIELDS.items() if (value := given.pop(option, None))}
    said["speakers"] = [*((name, "assistant") for name in given.pop("assistant", ())), *said.get("speakers", ())]
    try:
        return Mapping(**said)
    except ValidationError as error:
        first = error.errors()[0]
        option = next(option for option, field in FIELDS.items() if field == first["loc"][0])
        raise Refusal(f"--{option}: {first['msg'].removeprefix('Value error, ')}.") from error
