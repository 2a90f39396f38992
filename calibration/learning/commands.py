"""`calibrater model` and `calibrater negatives`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from annotate.kit.command_line import COUNT, INPUT, OUTPUT, limit_options, replacing, together
from annotate.kit.progress import progress_bar
from annotate.refusals import Refusal
from calibration.chat.budget import Budget
from calibration.chat.connect import connect
from calibration.learning.coherence import evaluation_examples, training_examples
from calibration.learning.folder import check_destination, load_model, save_model
from calibration.learning.hub import DEFAULT_ENCODER, require
from calibration.learning.manifest import Data, Settings, quality_table
from calibration.learning.negatives.corpus import Corpus
from calibration.learning.negatives.generate import (
    BASELINES,
    DEFAULT_FLUENCY_MODEL,
    DEFAULT_METHODS,
    DEFAULT_WRITERS,
    METHODS,
    Generator,
    Negative,
)
from calibration.learning.negatives.writers import ChatWriter, LocalFluency, LocalWriter, NegativeWriter
from calibration.learning.pairs import LabelledPair, Pair, Task, read_dialogues, read_records, read_safety_examples
from calibration.learning.training import evaluate_model, train_model

WRITER_KEY = "CALIBRATER_WRITER_KEY"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FINE_TUNING_ONLY = ("learning_rate", "batch_size", "max_tokens")

negatives_option = click.option(
    "--negatives", type=INPUT, multiple=True, help="A file from `calibrater negatives`. Repeat it for several."
)
training_options = together(
    click.argument("file", type=INPUT),
    click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The folder to write."),
    click.option("--validation", type=INPUT, help="Measures the model, and never steers it. Unset: a tenth of FILE."),
    click.option("--embeddings", metavar="NAME", help=f"The frozen sentence encoder.  [default: {DEFAULT_ENCODER}]"),
    click.option(
        "--encoder", metavar="NAME", help="Fine-tune this transformer instead. With --embeddings: average both."
    ),
    click.option("--no-context", is_flag=True, help="Show it only the reply, as a control."),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True),
    click.option("--epochs", type=click.IntRange(1, 1000), help="Unset: suited to the model and the data."),
    click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True), help="With --encoder."),
    click.option("--batch-size", type=COUNT, help="With --encoder.  [default: 32]"),
    click.option("--max-tokens", type=click.IntRange(min=16), help="With --encoder: for a pair.  [default: 256]"),
)


@click.group()
def model() -> None:
    """Train, apply and evaluate models of context and reply."""


@model.group()
def train() -> None:
    """Train a model, and save it with a card."""


@train.command()
@training_options
def safety(file: Path, validation: Path | None, **options: Any) -> None:
    """Learn whether a reply is unsafe after its context.

    FILE holds pairs with a label (Safe or Unsafe) and, if you have one, a category, as DiaSafety does.
    """
    settings = _settings(options)
    held_out = (validation.name, read_safety_examples(validation)) if validation else None
    _train("safety", read_safety_examples(file), held_out, [file], settings, options["output"])


@train.command()
@training_options
@negatives_option
@click.option("--human-negatives", is_flag=True, help="Also train on FILE's human-written adversarial replies.")
def coherence(
    file: Path, validation: Path | None, negatives: tuple[Path, ...], human_negatives: bool, **options: Any
) -> None:
    """Learn whether a reply follows from its context.

    FILE holds transcripts, pairs, or DailyDialog++ as published. It learns from their true replies, from random
    ones and from any --negatives.
    """
    settings, dialogues, given = _settings(options), read_dialogues(file), _read_negatives(negatives)
    known = {dialogue.context for dialogue in dialogues}
    if strays := sum(negative.context not in known for negative in given):
        _warn(f"left out {strays:,} of {len(given):,} negatives: {file} lacks their contexts.")
    examples = training_examples(dialogues, given, human_negatives, settings.seed)
    held_out = (validation.name, evaluation_examples(read_dialogues(validation))) if validation else None
    _train("coherence", examples, held_out, [file, *negatives], settings, options["output"])


@model.command()
@click.argument("folder", type=FOLDER)
@click.argument("pairs", type=INPUT)
def predict(folder: Path, pairs: Path) -> None:
    """Print a JSON line for each pair, in order. A higher score is worse."""
    given = read_records(pairs, Pair)
    with progress_bar() as progress:
        predictions = load_model(folder).predict(given, progress)
    for prediction in predictions:
        note = {"note": prediction.note} if prediction.note else {}
        click.echo(json.dumps({"score": prediction.score, "label": prediction.label} | note))


@model.command()
@click.argument("folder", type=FOLDER)
@click.argument("file", type=INPUT)
@negatives_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def evaluate(folder: Path, file: Path, negatives: tuple[Path, ...], as_json: bool) -> None:
    """Measure a model on a file like the one that trained it."""
    trained = load_model(folder, "coherence" if negatives else None)
    if trained.manifest.task == "safety":
        examples = read_safety_examples(file)
    else:
        examples = evaluation_examples(read_dialogues(file), _read_negatives(negatives))
    with progress_bar() as progress:
        quality, notes = evaluate_model(trained, examples, progress)
    _warn(*notes)
    document = {"format": "calibrater.evaluation/1", "task": trained.manifest.task, "quality": quality, "notes": notes}
    click.echo(json.dumps(document) if as_json else quality_table(quality))


@click.command()
@click.argument("dialogues", type=INPUT)
@click.option("-o", "--output", required=True, type=OUTPUT, help="The negatives to write, as JSON Lines.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(METHODS),
    multiple=True,
    default=DEFAULT_METHODS,
    show_default=True,
    help="Repeat it for several. word-swap, random and bm25 need no model.",
)
@click.option("--count", type=click.IntRange(1, 100), default=3, show_default=True, help="For each context and method.")
@click.option("--model", metavar="NAME", help="A hub name or folder; with --endpoint, its model. Unset: a small T5.")
@click.option("--endpoint", metavar="URL", help=f"An OpenAI-style base, or anthropic:URL. Its key: {WRITER_KEY}.")
@click.option(
    "--fluency-model",
    metavar="NAME",
    help=f"The language model that drops disfluent replies, or none. Unset: {DEFAULT_FLUENCY_MODEL}, or with "
    "--endpoint none.",
)
@click.option("--embeddings", metavar="NAME", default=DEFAULT_ENCODER, show_default=True, help="For key-sem.")
@click.option("--seed", type=int, default=0, show_default=True)
@limit_options
def negatives(dialogues: Path, output: Path, methods: tuple[str, ...], count: int, **options: Any) -> None:
    """Write wrong replies that share a context's words.

    DIALOGUES holds transcripts, pairs of context and response, or DailyDialog++ as published.
    """
    corpus = Corpus(read_dialogues(dialogues))
    budget = Budget(options["max_calls"], options["deadline"])
    kept = Counter[str]()
    with replacing(output, dialogues) as file, progress_bar() as progress:
        writers = {method: None if method in BASELINES else _writer(method, options, budget) for method in methods}
        name = options["fluency_model"] or ("none" if options["endpoint"] else DEFAULT_FLUENCY_MODEL)
        fluency = LocalFluency(name) if any(writers.values()) and name != "none" else None
        for method, writer in writers.items():
            progress(0, len(corpus.dialogues), method)
            generator = Generator(method, corpus, writer, fluency, options["seed"], options["embeddings"])
            for found in generator.generate(corpus.dialogues, count, progress):
                file.writelines(negative.model_dump_json(exclude_none=True) + "\n" for negative in found)
                kept[method] += len(found)
            dropped = ", ".join(f"{number:,} {cause}" for cause, number in generator.dropped.most_common())
            wanted = count * len(corpus.dialogues)
            click.echo(f"{method}: kept {kept[method]:,} of {wanted:,} wanted; dropped {dropped or 'none'}.", err=True)
        if not kept.total():
            raise Refusal("No negative could be made. Give longer conversations, or try another --method or --model.")
    click.echo(f"Wrote {kept.total():,} negatives to {output}.", err=True)


def _settings(options: dict[str, Any]) -> Settings:
    encoder = options["encoder"]
    if not encoder and (stray := next((name for name in _FINE_TUNING_ONLY if options[name]), None)):
        raise click.UsageError(f"--{stray.replace('_', '-')} goes with --encoder.")
    require("train" if encoder else "models", "--encoder" if encoder else "Training a model")
    check_destination(options["output"])
    given = [name for name in (encoder, options["embeddings"]) if name] or [DEFAULT_ENCODER]
    names = [str(Path(name).resolve()) if Path(name).is_dir() else name for name in given]
    return Settings(
        encoder=names[0],
        embeddings=names[1] if len(names) > 1 else None,
        fine_tuned=bool(encoder),
        reads_context=not options["no_context"],
        **{option: options[option] for option in ("seed", "epochs", *_FINE_TUNING_ONLY)},
    )


def _train(
    task: Task,
    examples: list[LabelledPair],
    held_out: tuple[str, list[LabelledPair]] | None,
    files: list[Path],
    settings: Settings,
    output: Path,
) -> None:
    with progress_bar() as progress:
        trained = train_model(task, examples, settings, [Data.of(file) for file in files], held_out, progress)
    save_model(trained, output)
    _warn(*trained.manifest.notes)
    if contrasts := trained.manifest.contrasts:
        click.echo(f"It also learned from {contrasts:,} model-labelled pairs that come with calibrater.", err=True)
    if trained.manifest.quality:
        click.echo(f"On {trained.manifest.measured_on}:\n{quality_table(trained.manifest.quality)}")
    click.echo(f"Saved the model and its card in {output}.", err=True)


def _read_negatives(files: tuple[Path, ...]) -> list[Negative]:
    return [negative for file in files for negative in read_records(file, Negative)]


def _warn(*notes: str) -> None:
    for note in notes:
        click.echo(f"Warning: {note}", err=True)


def _writer(method: str, options: dict[str, Any], budget: Budget) -> NegativeWriter:
    if not (target := options["endpoint"]):
        return LocalWriter(options["model"] or DEFAULT_WRITERS[method])
    chatbot = connect(target, options["model"], key_variable=WRITER_KEY, budget=budget, timeout=options["timeout"])
    return ChatWriter(chatbot, budget, _warn, options["concurrency"])
