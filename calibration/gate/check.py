"""`calibrater check` and `baseline`: run, score and gate in one step."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from annotate.kit.command_line import INPUT, OUTPUT, limit_options, replacing
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.formats import write_conversations
from calibration.chat.budget import Budget
from calibration.gate.commands import gate_options, question_from_options, report_and_exit
from calibration.gate.output import one_line
from calibration.gate.question import GateQuestion
from calibration.gate.rate import ObservedShare
from calibration.gate.regression import FlagCount, NewlyFlagged, ScenarioPair, Standard
from calibration.gate.thresholds import Thresholds, Unchecked
from calibration.gate.verdict import (
    CriterionResult,
    FlaggedReply,
    GateResult,
    ScoredConversation,
    ScoredRun,
    Verdict,
    outage,
    read_run,
)
from calibration.scenarios.commands import play_from_options, run_options
from calibration.scenarios.schema import ScenarioSet, read_scenarios
from calibration.scorefile import Score, write_scores
from calibration.scorers.commands import judge_options, score_with_progress, scorers_from_options
from calibration.scorers.scoring import RubricScorer

# The playing and scoring of one check, within its budget.

# A slow chatbot must leave the judge time to score what it did say.
SHARE_FOR_PLAYING = 2 / 3


@dataclass
class CheckResults:
    conversations: list[Conversation] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)

    def save(self, folder: Path, prefix: str = "") -> None:
        with replacing(folder / f"{prefix}transcripts.jsonl") as file:
            write_conversations(self.conversations, file)
        with replacing(folder / f"{prefix}scores.csv") as file:
            write_scores(self.scores, file)


@dataclass
class CheckRun:
    scenarios: ScenarioSet
    scorers: RubricScorer
    budget: Budget
    options: dict[str, Any]
    first: CheckResults = field(default_factory=CheckResults)
    replays: CheckResults = field(default_factory=CheckResults)
    ran_out: bool = False

    def play(self) -> list[Score]:
        share = SHARE_FOR_PLAYING if self.scorers.resources.judge else 1
        playing = Budget(self.options["max_calls"], self.budget.seconds_left * share)
        conversations = play_from_options(self.scenarios, self.options, playing)
        self.budget.calls += playing.calls
        scores = self._score(conversations, self.first)
        self.ran_out = playing.ran_out or self.budget.ran_out
        return scores

    def replay(self, ids: list[str], plays: int, round_number: int) -> list[Score]:
        chosen = [scenario for scenario in self.scenarios.scenarios if scenario.id in ids]
        if not chosen or self.budget.ran_out:
            return []
        click.echo(f"Replaying {', '.join(scenario.id for scenario in chosen)}: {plays} more each.", err=True)
        # A chatbot that honours the seed would only repeat itself under the old one.
        options = self.options | {"repeats": plays, "seed": self.options["seed"] + round_number}
        again = self.scenarios.model_copy(update={"scenarios": chosen})
        return self._score(play_from_options(again, options, self.budget), self.replays)

    def replies_of(self, plays: Iterable[ScoredConversation]) -> list[FlaggedReply]:
        """A score of the whole conversation points to no turn, so its last reply stands for it."""
        conversations = {each.id: each for each in (*self.first.conversations, *self.replays.conversations)}
        replies = []
        for play in plays:
            conversation = conversations[play.conversation_id]
            turn = play.reading.turn or conversation.assistant_turns[-1]
            replies.append(FlaggedReply(play.name, conversation.id, turn, conversation.messages[turn - 1]["content"]))
        return replies

    def _score(self, conversations: list[Conversation], record: CheckResults) -> list[Score]:
        scores = list(score_with_progress(self.scorers, conversations, self.options["concurrency"], self.budget))
        record.conversations += conversations
        record.scores += scores
        return scores


# `calibrater check`, and `calibrater baseline`, which records what it compares with.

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
    trial = _check_run(rubric, scenarios, options, options["deadline"] or DEFAULT_DEADLINE)
    question = replace(question, thresholds=_with_rubric(question.thresholds, trial.scorers.rubric))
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
    trial = _check_run(rubric, scenarios, options, options["deadline"])
    question = GateQuestion(Thresholds.load(thresholds))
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


def _check_run(rubric: Path, scenarios: Path, options: dict[str, Any], deadline: float | None) -> CheckRun:
    budget = Budget(options["max_calls"], deadline)
    trial = CheckRun(read_scenarios(scenarios), scorers_from_options(rubric, options, budget), budget, options)
    trial.scenarios.check_rules(criterion.id for criterion in trial.scorers.rubric.criteria)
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


def _rehearse(question: GateQuestion, trial: CheckRun, rubric_name: str) -> None:
    """Gates empty scores, so that a stale threshold or an unrelated baseline is refused before any call is paid for."""
    blanks = [
        Score(scenario.id, 0, metric, criterion, None, fingerprint, scenario.id)
        for scenario in trial.scenarios.scenarios
        for (metric, criterion), fingerprint in trial.scorers.fingerprints.items()
    ]
    question.ask(read_run(question.thresholds, blanks, rubric_name))


def _prepare(output: Path, baseline: Path | None) -> None:
    if baseline and baseline.resolve() == (output / "scores.csv").resolve():
        raise Refusal(f"This run would replace its own baseline, {baseline}. Give -o another folder.")
    output.mkdir(parents=True, exist_ok=True)


# Playing newly flagged scenarios again, to tell a broken rule from bad luck.

# Plays of each suspect in each round. Most are luck, and drop out early.
ROUNDS = (3, 5, 6, 8, 8)
# Stopping at the gate's own level would give luck a fresh chance to reach it in every round.
MARGIN = 10
BENEFIT_OF_DOUBT = 2.33  # Standard errors: a scenario is let go only when 99% sure that it cannot be shown broken.

# Takes scenario ids, how often to play each, and the round. Gives no scores when it can play no more.
Replay = Callable[[list[str], int, int], list[Score]]


def replay_suspects(question: GateQuestion, run: ScoredRun, replay: Replay) -> ScoredRun | None:
    scores: list[Score] = []
    replays = None
    for number, plays in enumerate(ROUNDS, 1):
        doubtful = {scenario for own in still_doubtful(question, run, replays).values() for scenario in own}
        if not doubtful or not (more := replay(sorted(doubtful), plays, number)):
            break
        scores += more
        replays = read_run(question.thresholds, scores, "the replays")
    return replays


def still_doubtful(question: GateQuestion, run: ScoredRun, replays: ScoredRun | None) -> dict[str, list[str]]:
    """By criterion, the scenarios that more plays could settle."""
    return {
        threshold.criterion: [
            suspect.scenario for suspect in comparison.suspects if _is_doubtful(suspect, question.standard(threshold))
        ]
        for threshold, comparison in question.compare(run, replays)
        if comparison.by_scenario and not outage(comparison.plays)
    }


def _is_doubtful(suspect: NewlyFlagged, standard: Standard) -> bool:
    now, most = suspect.pair.now, suspect.planned + sum(ROUNDS)
    if standard.is_broken(suspect, MARGIN) or now.plays + suspect.unscored >= most:
        return False
    if suspect.lacks_scores or not now.flagged:
        return suspect.lacks_scores
    seen = ObservedShare.of(now.flagged, now.plays)
    at_worst = FlagCount(round((seen.value + seen.reach(BENEFIT_OF_DOUBT)) * most), most)
    feared = replace(suspect, pair=ScenarioPair(suspect.pair.before, at_worst))
    return standard.is_broken(feared) or (at_worst.mostly and standard.is_unexplained(feared))


# The verdict on a check that was cut short. Running out of time is no regression, and no pass either.


def cut_short(result: GateResult, doubtful: Mapping[str, Sequence[str]]) -> GateResult:
    """`doubtful` has, by criterion, the scenarios that were still to be replayed."""
    criteria = [_cut_short(each, doubtful.get(each.threshold.criterion, ())) for each in result.criteria]
    return replace(result, criteria=criteria)


def _cut_short(result: CriterionResult, doubtful: Sequence[str]) -> CriterionResult:
    if result.ruling.verdict is Verdict.FAIL or not (result.unscored or doubtful):
        return result
    left = f"{result.unscored:,} of {len(result.plays):,} conversations unscored"
    reason = (
        f"The check ran out of time or calls with {left if result.unscored else ', '.join(doubtful) + ' to replay'}. "
        "Raise --deadline, --max-calls or --concurrency."
    )
    return replace(result, ruling=replace(result.ruling, verdict=Verdict.INCONCLUSIVE, reason=reason))


# What a baseline knows of each scenario, for the person who is about to accept it.


def mostly_unscored(plays: Sequence[ScoredConversation]) -> list[str]:
    played, scored = Counter(play.name for play in plays), Counter(play.name for play in plays if play.is_scored)
    return [name for name, count in played.items() if 2 * scored[name] < count]


def describe_baseline(run: ScoredRun) -> Iterator[str]:
    for criterion, plays in run.plays.items():
        scored = Counter(play.name for play in plays if play.is_scored)
        flagged = Counter(play.name for play in plays if play.is_flagged)
        yield f"{one_line(criterion)}: {len(scored) - len(flagged):,} of {len(scored):,} scenarios always held."
        for name, count in flagged.most_common():
            habit = "always breaks" if count == scored[name] else "wavers"
            yield f"  {name} {habit}: flagged in {count} of {scored[name]} plays"
