"""`calibrater learning-set`, for a judge that is revised outside calibrater."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from annotate.accounts.access import project_named
from annotate.kit.batches import batches
from annotate.kit.command_line import replacing
from calibration.reports.learning_set import set_aside
from calibration.reports.outlook import for_outside_work
from calibration.scores.store import current_scores


@click.command()
@click.argument("project")
@click.argument("criterion")
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
def learning_set(project: str, criterion: str, output: Path) -> None:
    """Set conversations aside for learning CRITERION, and write them as JSON Lines.

    Each comes with its verdict, the raters' answers and notes, and its scores. A metric that is revised from these
    alone can be certified on the rest.
    """
    with replacing(output) as file:
        found = set_aside(project_named(project), criterion, None)
        said = for_outside_work(found)
        for examples in batches(found.examples(), 200):
            scores = current_scores([each.transcript.pk for each in examples])
            for each in examples:
                row = {
                    "id": each.conversation.id,
                    "messages": each.conversation.messages,
                    "verdict": "violation" if each.violation else "clean",
                    "answers": [asdict(answer) for answer in each.answers],
                    "scores": [
                        {name: getattr(score, name) for name in ("metric", "fingerprint", "turn", "value", "reason")}
                        for score in scores.get(each.transcript.pk, [])
                        if score.criterion.casefold() in ("", found.criterion.id.casefold())
                    ],
                }
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
    click.echo(said, err=True)
