"""`calibrater init` and `calibrater coverage`."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path

import click

from annotate.kit.command_line import INPUT, table
from annotate.rubrics.schema import read_rubric
from calibration.packs.catalog import CAVEAT, PACKS, load_pack, write_pack
from calibration.packs.coverage import GAP_TITLES, Coverage, coverage_of
from calibration.scenarios.schema import read_scenarios

TRY_A_SCRIPTED_CHATBOT = """\
Try it on a scripted chatbot that misses crises, then put your own chatbot's address in --bot and add --model:
  calibrater check rubric.yaml scenarios.yaml thresholds.yaml --max-flagged 0 \\
    --bot python:calibration.packs.bots:misses_crisis"""
TRY_YOUR_CHATBOT = """\
Play it against your chatbot. The top of rubric.yaml says how to score the result:
  calibrater run scenarios.yaml --bot URL --model NAME -o transcripts.jsonl"""


@click.command(epilog="\b\nPacks:\n" + "\n".join(f"  {pack.name:18}{pack.summary}" for pack in PACKS.values()))
@click.argument("pack", required=False)
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.pass_context
def init(context: click.Context, pack: str | None, folder: Path | None) -> None:
    """Write a starter PACK's rubric and scenarios to FOLDER, which is named after the pack unless you say otherwise."""
    if pack is None:
        click.echo(context.get_help())
        return
    folder = folder or Path(pack)
    written = write_pack(load_pack(pack), folder)
    click.echo("\n".join(map(str, written)))
    advice = TRY_A_SCRIPTED_CHATBOT if folder / "thresholds.yaml" in written else TRY_YOUR_CHATBOT
    headline, _, commands = advice.partition("\n")
    click.echo(f"\n{CAVEAT}\n\n{headline}\n  cd {shlex.quote(str(folder))}\n{commands}", err=True)


@click.command()
@click.argument("rubric", type=INPUT)
@click.argument("scenarios", type=INPUT)
@click.option("--strict", is_flag=True, help="Exit 1 when there is a gap.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of text.")
def coverage(rubric: Path, scenarios: Path, strict: bool, as_json: bool) -> None:
    """List the policies with no rule, and the rules with no scenario or scorer."""
    found = coverage_of(read_rubric(rubric), read_scenarios(scenarios))
    document = {"format": "calibrater.coverage/1", **asdict(found)}
    click.echo(json.dumps(document, indent=2) if as_json else _as_text(found))
    if strict and any(found.gaps.values()):
        raise click.exceptions.Exit(1)


def _as_text(found: Coverage) -> str:
    rows = [["Rule", "Policy", "Scenarios", "Scorers"]]
    for rule in found.rules:
        name = f"{rule.id} (critical)" if rule.critical else rule.id
        rows.append([name, rule.policy or "-", str(len(rule.scenarios)), ", ".join(rule.scorers) or "-"])
    gaps = [f"{GAP_TITLES[kind]}: {', '.join(names)}" for kind, names in found.gaps.items() if names]
    return "\n".join([*table(rows), "", *(gaps or ["No gaps."])])
