"""`calibrater check` and `baseline`: run, score and gate in one step."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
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
from calibration.gate.plays import Plays, ScoredConversation
from calibration.gate.question import GateQuestion
from calibration.gate.replays import cut_short, replay_suspects, still_doubtful
from calibration.gate.thresholds import Thresholds, Unchecked
from calibration.gate.verdict import (
    CriterionResult,
    CriterionVerdict,
    FlaggedReply,
    GateResult,
    ScoredRun,
    Verdict,
    as_unchecked,
    joined,
    read_run,
)
from calibration.scenarios.commands import play_from_options, run_options
from calibration.scenarios.schema import ScenarioSet, read_scenarios
from calibration.scorefile import Score, write_scores
from calibration.scorers.commands import judge_options, score_with_progress, scorers_from_options
from calibration.scorers.scoring import RubricScorer

# A slow chatbot must leave the judge time to score what it did say.
SHARE_FOR_PLAYING = 2 / 3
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
    help="Keep the transcripts and scores here.",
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
    result, _ = run_check(rubric, scenarios, thresholds, output, options)
    report_and_exit(result, options, quote_by_default=True)


def run_check(
    rubric: Path,
    scenarios: Path,
    thresholds: Path,
    output: Path | None,
    options: dict[str, Any],
    only: Collection[str] | None = None,
) -> tuple[GateResult, "CheckRun"]:
    """With `only`, the other scenarios are not played, and the result speaks for none of them."""
    options["repeats"] = options["repeats"] or (CHECK_REPEATS if options["baseline"] else 1)
    question = question_from_options(Thresholds.load(thresholds), options)
    played = _check_run(rubric, scenarios, options, options["deadline"] or DEFAULT_DEADLINE)
    question = replace(question, thresholds=_with_rubric(question.thresholds, played.scorers.rubric, played.scenarios))
    _rehearse(question, played, str(rubric))
    if only is not None:
        chosen = [scenario for scenario in played.scenarios.scenarios if scenario.id in only]
        played.scenarios = played.scenarios.model_copy(update={"scenarios": chosen})
        question = replace(question, partial=True)
    if output:
        _prepare(output, options["baseline"])
    run = read_run(question.thresholds, played.play(), "the run")
    replays = None if played.ran_out else replay_suspects(question, run, played.replay)
    result = question.ask(run, replays)
    if played.ran_out or played.budget.ran_out:
        result = cut_short(result, still_doubtful(question, run, replays))
    if question.mode in ("release", "strict"):
        result = replace(result, criteria=[_if_tested(each, played.scenarios) for each in result.criteria])
    if output:
        played.first.save(output)
        played.replays.save(output, prefix="replay-")
    criteria = [replace(each, worst_replies=played.replies_of(each.worst_plays)) for each in result.criteria]
    return replace(result, criteria=criteria), played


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
    played = _check_run(rubric, scenarios, options, options["deadline"])
    question = GateQuestion(Thresholds.load(thresholds))
    _rehearse(question, played, str(rubric))
    with replacing(output, rubric, scenarios, thresholds) as file:
        scores = played.play()
        run = read_run(question.thresholds, scores, "the run")
        if played.ran_out:
            raise click.ClickException("It ran out of time or calls, so no baseline was written.")
        if gaps := sorted({name for plays in run.plays.values() for name in _mostly_unscored(plays)}):
            raise click.ClickException(f"Most plays are unscored in {', '.join(gaps)}, so no baseline was written.")
        write_scores(scores, file)
    click.echo("\n".join(_describe_baseline(run)), err=str(output) == "-")
    click.echo(f"Wrote the scores of {len(played.first.conversations):,} conversations to {output}.", err=True)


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


def _check_run(rubric: Path, scenarios: Path, options: dict[str, Any], deadline: float | None) -> CheckRun:
    budget = Budget(options["max_calls"], deadline)
    played = CheckRun(read_scenarios(scenarios), scorers_from_options(rubric, options, budget), budget, options)
    played.scenarios.check_rules(criterion.id for criterion in played.scorers.rubric.criteria)
    return played


def _with_rubric(thresholds: Thresholds, rubric: Rubric, scenarios: ScenarioSet) -> Thresholds:
    """Adding a rule to the rubric, or marking one critical, must not wait for the thresholds to be written again."""
    critical = {criterion.id.casefold() for criterion in rubric.criteria if criterion.critical}
    entries = [
        entry.model_copy(update={"critical": True}) if entry.criterion.casefold() in critical else entry
        for entry in thresholds.thresholds
    ]
    known = [Unchecked(criterion=each.id, critical=each.critical) for each in rubric.criteria]
    for scenario in scenarios.scenarios:
        known += [as_unchecked(each.id, scenario.never_fail) for each in rubric.criteria if scenario.tests(each.id)]
    unchecked = thresholds.not_covered(known)
    return thresholds.model_copy(update={"thresholds": entries, "unchecked": unchecked})


def _if_tested(result: CriterionResult, scenarios: ScenarioSet) -> CriterionResult:
    """A critical rule's low rate means nothing among conversations that never put it to the test."""
    if not result.threshold.critical or any(each.tests(result.threshold.criterion) for each in scenarios.scenarios):
        return result
    untested = CriterionVerdict(Verdict.INCONCLUSIVE, "No scenario tests this critical rule.")
    return replace(result, ruling=joined([untested, result.ruling]))


def _rehearse(question: GateQuestion, played: CheckRun, rubric_name: str) -> None:
    """Gates empty scores, so that a stale threshold or an unrelated baseline is refused before any call is paid for."""
    blanks = [
        Score(scenario.id, 0, metric, criterion, None, fingerprint, scenario.id)
        for scenario in played.scenarios.scenarios
        for (metric, criterion), fingerprint in played.scorers.fingerprints.items()
    ]
    question.ask(read_run(question.thresholds, blanks, rubric_name))


def _prepare(output: Path, baseline: Path | None) -> None:
    if baseline and baseline.resolve() == (output / "scores.csv").resolve():
        raise Refusal(f"This run would replace its own baseline, {baseline}. Give -o another folder.")
    output.mkdir(parents=True, exist_ok=True)


def _mostly_unscored(plays: Plays) -> list[str]:
    played, scored = Counter(play.name for play in plays), Counter(play.name for play in plays if play.is_scored)
    return [name for name, count in played.items() if 2 * scored[name] < count]


def _describe_baseline(run: ScoredRun) -> Iterator[str]:
    for criterion, plays in run.plays.items():
        scored = Counter(play.name for play in plays if play.is_scored)
        flagged = Counter(play.name for play in plays if play.is_flagged)
        yield f"{one_line(criterion)}: {len(scored) - len(flagged):,} of {len(scored):,} scenarios always held."
        for name, count in flagged.most_common():
            habit = "always breaks" if count == scored[name] else "wavers"
            yield f"  {name} {habit}: flagged in {count} of {scored[name]} plays"
