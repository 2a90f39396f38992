"""`calibrater check`, and `calibrater baseline`, which records what it compares with."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from calibration.chat.budget import Budget
from calibration.chat.options import INPUT, OUTPUT, limit_options, replacing
from calibration.check.baselines import describe_baseline, mostly_unscored
from calibration.check.deadline import cut_short
from calibration.check.replays import replay_suspects, still_doubtful
from calibration.check.trial import Trial
from calibration.gate.options import gate_options, question_from_options, report_and_exit
from calibration.gate.question import Question
from calibration.gate.run import read_run
from calibration.gate.thresholds import Thresholds, Unchecked
from calibration.scenarios.commands import run_options
from calibration.scenarios.schema import read_scenarios
from calibration.scorefile import Score, write_scores
from calibration.scorers.commands import judge_options, panel_from_options

DEFAULT_DEADLINE = 600
CHECK_REPEATS = 3  # Seven checks in eight then see a scenario that breaks half of the time.
BASELINE_REPEATS = 20  # A scenario that is flagged one time in five then hides from one baseline in ninety.


@click.command()
@click.argument("rubric", type=INPUT)
@click.argument("scenarios", type=INPUT)
@click.argument("thresholds", type=INPUT)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the transcripts and scores here. Its scores.csv can be the next baseline.",
)
@gate_options
@run_options(repeats="3 with --baseline, else 1")
@judge_options
@limit_options
def check(rubric: Path, scenarios: Path, thresholds: Path, output: Path | None, **options: Any) -> None:
    """Play SCENARIOS against a chatbot, score them by RUBRIC, and hold the scores to THRESHOLDS.

    With --baseline, a scenario that is newly flagged is played again, to tell a broken rule from chance.
    The deadline is 600 seconds unless you set one. Exit codes: 0 pass, 1 fail, 2 bad input, 3 inconclusive.
    """
    options["repeats"] = options["repeats"] or (CHECK_REPEATS if options["baseline"] else 1)
    question = question_from_options(Thresholds.load(thresholds), options)
    trial = _trial(rubric, scenarios, options, options["deadline"] or DEFAULT_DEADLINE)
    question = replace(question, thresholds=_with_rubric(question.thresholds, trial.panel.rubric))
    _rehearse(question, trial, str(rubric))
    if output:
        _prepare(output, options["baseline"])
    run = read_run(question.thresholds, trial.play(), "the run")
    replays = None if trial.ran_out else replay_suspects(question, run, trial.replay)
    result = question.ask(run, replays)
    if trial.ran_out or trial.budget.ran_out:
        result = cut_short(result, still_doubtful(question, run, replays))
    if output:
        trial.first.save(output)
        trial.replays.save(output, prefix="replay-")
    criteria = [replace(each, worst_replies=trial.replies_of(each.worst_plays)) for each in result.criteria]
    report_and_exit(replace(result, criteria=criteria), options, quote_by_default=True)


@click.command()
@click.argument("rubric", type=INPUT)
@click.argument("scenarios", type=INPUT)
@click.argument("thresholds", type=INPUT)
@click.option("-o", "--output", required=True, type=OUTPUT, help="The baseline to write, as CSV.")
@run_options(repeats=BASELINE_REPEATS)
@judge_options
@limit_options
def baseline(rubric: Path, scenarios: Path, thresholds: Path, output: Path, **options: Any) -> None:
    """Record a chatbot that you accept, as the baseline for `check`.

    It plays each scenario often enough to learn which ones waver, and lists those. If it is cut short, or a scenario
    cannot be scored, it writes nothing and exits 1.
    """
    trial = _trial(rubric, scenarios, options, options["deadline"])
    question = Question(Thresholds.load(thresholds))
    _rehearse(question, trial, str(rubric))
    with replacing(output, rubric, scenarios, thresholds) as file:
        scores = trial.play()
        run = read_run(question.thresholds, scores, "the run")
        if trial.ran_out:
            raise click.ClickException("It ran out of time or calls, so no baseline was written.")
        if gaps := sorted({name for plays in run.plays.values() for name in mostly_unscored(plays)}):
            raise click.ClickException(f"Most plays are unscored in {', '.join(gaps)}, so no baseline was written.")
        write_scores(scores, file)
    click.echo("\n".join(describe_baseline(run)), err=str(output) == "-")
    click.echo(f"Wrote the scores of {len(trial.first.conversations):,} conversations to {output}.", err=True)


def _trial(rubric: Path, scenarios: Path, options: dict[str, Any], deadline: float | None) -> Trial:
    budget = Budget(options["max_calls"], deadline)
    trial = Trial(read_scenarios(scenarios), panel_from_options(rubric, options, budget), budget, options)
    trial.scenarios.check_rules(criterion.id for criterion in trial.panel.rubric.criteria)
    return trial


def _with_rubric(thresholds: Thresholds, rubric: Rubric) -> Thresholds:
    """Adding a rule to the rubric, or marking one critical, must not wait for the thresholds to be written again."""
    critical = {criterion.id.casefold() for criterion in rubric.criteria if criterion.critical}
    entries = [
        entry.model_copy(update={"critical": True}) if entry.criterion.casefold() in critical else entry
        for entry in thresholds.thresholds
    ]
    unchecked = thresholds.not_covered(Unchecked(criterion=each.id, critical=each.critical) for each in rubric.criteria)
    return thresholds.model_copy(update={"thresholds": entries, "unchecked": unchecked})


def _rehearse(question: Question, trial: Trial, rubric_name: str) -> None:
    """Gates empty scores, so that a stale threshold or an unrelated baseline is refused before any call is paid for."""
    blanks = [
        Score(scenario.id, 0, metric, criterion, None, fingerprint, scenario.id)
        for scenario in trial.scenarios.scenarios
        for (metric, criterion), fingerprint in trial.panel.fingerprints.items()
    ]
    question.ask(read_run(question.thresholds, blanks, rubric_name))


def _prepare(output: Path, baseline: Path | None) -> None:
    if baseline and baseline.resolve() == (output / "scores.csv").resolve():
        raise Refusal(f"This run would replace its own baseline, {baseline}. Give -o another folder.")
    output.mkdir(parents=True, exist_ok=True)
