"""Playing newly flagged scenarios again, to tell a broken rule from bad luck, and the verdict when time runs out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from calibration.gate.luck import FlagCount, ScenarioPair
from calibration.gate.question import GateQuestion
from calibration.gate.rate import ObservedShare
from calibration.gate.regression import NewlyFlagged, Standard
from calibration.gate.verdict import CriterionResult, GateResult, ScoredRun, Verdict, outage, read_run
from calibration.scorefile import Score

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
    if not (suspect.pair.before.held or now.mostly or standard.critical):
        return False
    seen = ObservedShare.of(now.flagged, now.plays)
    at_worst = FlagCount(round((seen.value + seen.reach(BENEFIT_OF_DOUBT)) * most), most)
    feared = suspect._replace(pair=ScenarioPair(suspect.pair.before, at_worst))
    return standard.is_broken(feared) or (at_worst.mostly and standard.is_unexplained(feared))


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
