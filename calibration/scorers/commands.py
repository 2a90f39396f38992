"""`calibrater score`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from annotate.files.options import take_mapping, transcript_options
from annotate.kit.command_line import INPUT, OUTPUT, limit_options, replacing, together, warn_of_causes
from annotate.kit.progress import progress_bar
from annotate.refusals import BadFile
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import read_conversations
from calibration.chat.budget import Budget
from calibration.chat.connect import connect
from calibration.scorefile import Score, write_scores
from calibration.scorers.cache import FileCache
from calibration.scorers.live import JUDGE_KEY, load_scorers
from calibration.scorers.scoring import RubricScorer

judge_options = together(
    click.option(
        "--judge",
        metavar="URL",
        help="An OpenAI-style base, or anthropic:URL. It judges each criterion that lists no scorer, or names judge. "
        f"Its key is read from {JUDGE_KEY}.",
    ),
    click.option("--judge-model", metavar="NAME", help="The judge's model."),
    click.option("--cache", type=OUTPUT, help="The file that keeps results between runs."),
    click.option("--no-cache", is_flag=True, help="Score everything again, and keep nothing."),
)


@click.command()
@click.argument("rubric", type=INPUT)
@click.argument("transcripts", type=INPUT)
@click.option("-o", "--output", required=True, type=OUTPUT, help="The scores to write, as CSV.")
@transcript_options
@judge_options
@limit_options
def score(rubric: Path, transcripts: Path, output: Path, **options: Any) -> None:
    """Score transcripts with a rubric's scorers.

    What cannot be scored is written as an empty value, with its cause.
    """
    budget = Budget(options["max_calls"], options["deadline"])
    conversations = read_conversations(transcripts, take_mapping(options))
    if not conversations:
        raise BadFile.at(transcripts, None, "it holds no conversations", "Check that this is the right file.")
    scorers = scorers_from_options(rubric, options, budget)
    _refuse_misspelt_rules(scorers, conversations, transcripts)
    with replacing(output, rubric, transcripts) as file:
        write_scores(score_with_progress(scorers, conversations, options["concurrency"], budget), file)
    calls = f" ({budget.calls:,} calls to the judge)" if scorers.resources.judge else ""
    click.echo(f"Wrote the scores of {len(conversations):,} conversations to {output}{calls}.", err=True)


def scorers_from_options(rubric: Path, options: dict[str, Any], budget: Budget) -> RubricScorer:
    """Takes the values of `judge_options` and `limit_options`."""
    if options["judge_model"] and not options["judge"]:
        raise click.UsageError("--judge-model needs --judge, the address of its endpoint.")
    judge = None
    if target := options["judge"]:
        judge = connect(
            target, options["judge_model"], key_variable=JUDGE_KEY, budget=budget, timeout=options["timeout"]
        )
    # A function can be edited under the same name, so what it said before proves nothing.
    uncached = options["no_cache"] or callable(target) or str(target).startswith("python:")
    scorers = load_scorers(rubric, judge, None if uncached else FileCache(options["cache"]))
    if left_out := scorers.criteria_left_out:
        click.echo(f"Warning: nothing scores {', '.join(left_out)}. List scorers for them, or add --judge.", err=True)
    if judge and not scorers.judged:
        click.echo("Warning: the rubric gives the judge no criterion. List `judge` among one's scorers.", err=True)
    return scorers


def score_with_progress(
    scorers: RubricScorer, conversations: Sequence[Conversation], concurrency: int, budget: Budget
) -> Iterator[Score]:
    """Shows progress, and at the end warns of what is unscored."""
    causes: Counter[str] = Counter()
    affected = 0
    with progress_bar() as progress:
        for done, scores in enumerate(scorers.score_all(conversations, concurrency, budget.stop), 1):
            own = {score.reason for score in scores if score.value is None and score.criterion}
            causes.update(own)
            affected += bool(own)
            progress(done, len(conversations), "Scoring")
            yield from scores
    if affected:
        warn_of_causes(f"{affected:,} of {len(conversations):,} conversations are wholly or partly unscored.", causes)


def _refuse_misspelt_rules(scorers: RubricScorer, conversations: Sequence[Conversation], path: Path) -> None:
    """A rubric may hold only some of the rules that were played, so other unknown names are let through."""
    known = [criterion.id for criterion in scorers.rubric.criteria]
    unknown = {rule: each.scenario or each.id for each in conversations for rule in scorers.unknown_rules(each)}
    for rule, scenario in unknown.items():
        if close := get_close_matches(rule, known, n=1, cutoff=0.8):
            cause = f"the scenario {scenario!r} tests {rule!r}, which the rubric lacks"
            raise BadFile.at(path, None, cause, f"Did you mean {close[0]}? Correct it, and run it again.")
