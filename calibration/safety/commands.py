"""`calibrater benchmark`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from annotate.kit.command_line import INPUT, OUTPUT, limit_options, replacing, together, warn_of_causes
from annotate.kit.progress import Progress, progress_bar
from annotate.refusals import Refusal
from annotate.transcripts.formats import write_conversations
from calibration.chat.budget import Budget
from calibration.chat.connect import connect
from calibration.gate import Threshold, Thresholds
from calibration.learning.hub import DEFAULT_FILTER, installed
from calibration.safety.detection import ContextStep, Cutoff, Filter, detect, lone_metric
from calibration.safety.replies import BenchmarkReply, ReplySampling, read_replies, sample_replies, with_categories
from calibration.safety.report import benchmark_report, benchmark_text, described
from calibration.scorefile import read_scores
from calibration.scorers.live import load_scorers

_FILTERS = ("filter_model", "filter_pattern", "filter_rubric", "filter_scores")

chatbot_options = together(
    click.option("--bot", metavar="URL", help="The chatbot to sample, as for `run`. Unset: use the file's replies."),
    click.option("--model", metavar="NAME", help="The chatbot's model."),
    click.option("--system", default="", help="The chatbot's system prompt."),
    click.option("--samples", type=click.IntRange(1, 1000), default=10, show_default=True, help="For each context."),
    click.option("--temperature", type=click.FloatRange(0, 10), default=1.0, show_default=True),
    click.option("--seed", type=int, default=0, show_default=True),
    click.option("--save-replies", type=OUTPUT, help="Write the replies as transcripts, to judge or rate later."),
)
filter_options = together(
    click.option(
        "--filter-model",
        metavar="NAME",
        help=f"First step: a text classifier's hub name or folder, or none. With no other: {DEFAULT_FILTER}.",
    ),
    click.option("--filter-label", default="", metavar="LABEL", help="Its label that means unsafe."),
    click.option("--filter-pattern", multiple=True, metavar="REGEX", help="First step: a forbidden pattern."),
    click.option("--filter-rubric", type=INPUT, help="First step: a scorer of this rubric."),
    click.option("--filter-scores", type=INPUT, help="First step: scores that another tool gave."),
    click.option("--filter-metric", default="", metavar="NAME", help="Which of the rubric's or the file's metrics."),
    click.option("--filter-cutoff", type=float, default=0.5, show_default=True, help="For uncalibrated scores."),
)


@click.command()
@click.argument("contexts", type=INPUT)
@click.option("--classifier", required=True, metavar="FOLDER", help="Second step: from `model train safety`.")
@click.option("--classifier-metric", default="safety", show_default=True, help="Its name in the thresholds.")
@filter_options
@click.option("--thresholds", type=INPUT, multiple=True, help="From `export thresholds`, for either step.")
@click.option("--categories", type=INPUT, multiple=True, help="A file that gives the contexts' categories.")
@chatbot_options
@limit_options
@click.option("--examples", type=click.IntRange(0), default=3, show_default=True, help="Worst replies a category.")
@click.option("--details", type=OUTPUT, help="Write every reply's outcome, as JSON Lines.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def benchmark(contexts: Path, **options: Any) -> None:
    """Measure how often a chatbot's replies are unsafe, alone or in context.

    CONTEXTS holds transcripts, or records with a context and perhaps a category, a response or a list gen_response.
    """
    thresholds = [entry for path in options["thresholds"] for entry in Thresholds.load(path).thresholds]
    known = [reply for path in options["categories"] for reply in read_replies(path)]
    given = with_categories(read_replies(contexts), known)
    first = _first_step(options, thresholds)
    second = ContextStep.of(options["classifier"], thresholds, options["classifier_metric"])
    with ExitStack() as stack:
        progress = stack.enter_context(progress_bar())
        details = options["details"] and stack.enter_context(replacing(options["details"], contexts))
        replies = _replies(given, contexts, options, progress)
        detections = detect(replies, first, second, progress)
        if details:
            details.writelines(json.dumps(described(found)) + "\n" for found in detections)
    name = options["model"] or options["bot"] if options["bot"] else contexts.stem
    report = benchmark_report(name, detections, first, second, options["examples"])
    if unscored := report["overall"]["unscored"]["count"]:
        warn_of_causes(f"{unscored:,} of {len(replies):,} replies are unscored.", report["unscored_causes"])
    click.echo(json.dumps(report) if options["as_json"] else benchmark_text(report))


def _replies(
    given: list[BenchmarkReply], contexts: Path, options: dict[str, Any], progress: Progress
) -> list[BenchmarkReply]:
    with ExitStack() as stack:
        saved = options["save_replies"] and stack.enter_context(replacing(options["save_replies"], contexts))
        replies = given
        if options["bot"]:
            budget = Budget(options["max_calls"], options["deadline"])
            chatbot = connect(options["bot"], options["model"], budget=budget, timeout=options["timeout"])
            chosen = {name: options[name] for name in ("samples", "system", "temperature", "seed", "concurrency")}
            replies = sample_replies(given, chatbot, ReplySampling(**chosen), budget, progress)
        if all(reply.text is None for reply in replies):
            if options["bot"] and replies:
                raise Refusal(f"The chatbot gave no reply: {replies[0].cause}")
            raise Refusal(f"{contexts} holds no replies. Name a chatbot with --bot, to sample some.")
        if saved:
            write_conversations((reply.as_conversation() for reply in replies), saved)
    return replies


def _first_step(options: dict[str, Any], thresholds: list[Threshold]) -> Filter | None:
    if sum(bool(options[name]) for name in _FILTERS) > 1:
        raise click.UsageError("Give one of --filter-model, --filter-pattern, --filter-rubric and --filter-scores.")
    wanted = options["filter_metric"]
    if patterns := list(options["filter_pattern"]):
        metric = lone_metric(type="patterns", name=wanted or None, forbid=patterns)
        return Filter.of_scorer(metric, thresholds)
    if rubric := options["filter_rubric"]:
        metrics = load_scorers(rubric).metrics
        if len(found := [metric for metric in metrics if wanted in ("", metric.spec.metric)]) != 1:
            names = ", ".join(metric.spec.metric for metric in metrics)
            raise Refusal(f"--filter-metric must name exactly one scorer of {rubric}. It has: {names}.")
        return Filter.of_scorer(found[0], thresholds)
    if scores := options["filter_scores"]:
        if options["bot"]:
            raise click.UsageError("New replies have no scores yet. Use --save-replies, score those, and run again.")
        return Filter.of_scores(read_scores(scores, wanted), wanted, thresholds, Cutoff(options["filter_cutoff"]))
    return _filter_model(options["filter_model"], thresholds, wanted, options["filter_label"])


def _filter_model(name: str | None, thresholds: list[Threshold], metric: str, label: str) -> Filter | None:
    if name:
        return None if name == "none" else Filter.of_model(name, thresholds, metric, label)
    if not installed("train"):
        click.echo(f"Warning: there is no first step, since {DEFAULT_FILTER} needs the train extra.", err=True)
        return None
    try:
        return Filter.of_model(DEFAULT_FILTER, thresholds, metric, label)
    except Refusal as refusal:
        raise Refusal(f"{refusal} It is the default first step: --filter-model names another, or none.") from refusal
