"""`calibrater train` and `calibrater robustness`: the pages' jobs, from a terminal."""

import json
from pathlib import Path

import click

from annotate.accounts.access import project_named
from annotate.accounts.models import Project
from annotate.refusals import Refusal
from calibration.experiments import tasks
from calibration.experiments.forms import TrainingForm, methods_that_run, usual_method
from calibration.experiments.store import checks_of, models_of, unpacked
from calibration.experiments.usable import FEWEST, MOST, Supply
from calibration.experiments.wording import METHODS, robustness_rows
from calibration.learning.folder import check_destination, load_model, save_model
from calibration.learning.manifest import markdown_table, quality_table
from calibration.scores.endpoints import Pin, pinned
from calibration.scores.models import Endpoint


@click.command()
@click.argument("project")
@click.argument("criterion")
@click.option("--name", help="The model's name in a rubric. Unset: safety-1, safety-2 and so on.")
@click.option("--percent", type=click.IntRange(10, 90), help="Enlarge the learning set to this share, for good.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Also write the model to this folder.")
def train(project: str, criterion: str, name: str | None, percent: int | None, output: Path | None) -> None:
    """Train a safety model on the raters' verdicts on one criterion.

    The conversations that it learns from never certify its threshold.
    """
    found = project_named(project)
    given = {"name": name or TrainingForm.next_name(found), "criterion": criterion, "percent": percent}
    if errors := TrainingForm(found, given).errors:
        raise Refusal(" ".join(str(error) for listed in errors.values() for error in listed))
    if output:
        check_destination(output)
    outcome = tasks.train.run(found, None, **given).outcome
    model = load_model(unpacked(models_of(found).get(pk=outcome["model"]).archive))
    if output:
        save_model(model, output)
    if model.manifest.quality:
        click.echo(f"On {model.manifest.measured_on}:\n{quality_table(model.manifest.quality)}")
    scorer = f"{{type: safety, name: {given['name']}, model: {given['name']}}}"
    click.echo(f"{outcome['summary']} To use it, add to the criterion's scorers: {scorer}", err=True)


@click.command()
@click.argument("project")
@click.option("--size", type=click.IntRange(FEWEST, MOST), default=100, show_default=True, help="Conversations.")
@click.option("--method", type=click.Choice(list(METHODS)), help="Unset: key-context, or without torch bm25.")
@click.option("--judge", metavar="NAME", help="The project's endpoint that judges.")
@click.option("--writer", metavar="NAME", help="The project's endpoint that writes. Unset: a small local model.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def robustness(
    project: str, size: int, method: str | None, judge: str | None, writer: str | None, as_json: bool
) -> None:
    """Plant wrong replies in copies of transcripts, and see how often each metric prefers the true one."""
    found = project_named(project)
    method = method or ("key-context" if writer else usual_method())
    if method not in (offered := methods_that_run(has_writer=bool(writer))):
        raise Refusal(f"{method} needs a model that is not installed. Use {' or '.join(offered)}, or see --writer.")
    if (supply := Supply.of(found)).count < size:
        click.echo(supply.reason, err=True)
    endpoints = {"judge": _endpoint(found, judge), "writer": _endpoint(found, writer)}
    outcome = tasks.robustness.run(found, None, size=size, method=method, **endpoints).outcome
    document = checks_of(found).get(pk=outcome["check"]).document
    rows = [["Metric", "Criterion", "Prefers the true reply", "95% interval", "Ties", "Unscored", "Finding"]]
    for row in robustness_rows(document):
        figures = (row[key] for key in ("metric", "criterion", "percent", "range", "tied", "unscored"))
        rows.append([*map(str, figures), row["finding"].label])
    click.echo(json.dumps(document) if as_json else markdown_table(rows))
    click.echo(f"{outcome['summary']} The examples are at {outcome['url']}", err=True)


def _endpoint(project: Project, name: str | None) -> Pin | None:
    if (endpoint := Endpoint.objects.filter(project=project, name=name).first()) is None and name:
        raise Refusal(f"The project has no endpoint named {name!r}. An admin can add it on the Metrics page.")
    return pinned(endpoint)
