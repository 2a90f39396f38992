"""Playing newly flagged scenarios again, to tell a broken rule from bad luck."""

from collections.abc import Callable
from dataclasses import replace

from calibration.gate.comparison import Suspect
from calibration.gate.pairs import Pair, Tally
from calibration.gate.question import Question
from calibration.gate.rate import Share
from calibration.gate.regression import Standard
from calibration.gate.run import Run, read_run
from calibration.gate.verdict import outage
from calibration.scorefile import Score

# Plays of each suspect in each round. Most are luck, and drop out early.
ROUNDS = (3, 5, 6, 8, 8)
# Stopping at the gate's own level would give luck a fresh chance to reach it in every round.
MARGIN = 10
BENEFIT_OF_DOUBT = 2.33  # Standard errors: a scenario is let go only when 99% sure that it cannot be shown broken.

# Takes scenario ids, how often to play each, and the round. Gives no scores when it can play no more.
Replay = Callable[[list[str], int, int], list[Score]]


def replay_suspects(question: Question, run: Run, replay: Replay) -> Run | None:
    scores: list[Score] = []
    replays = None
    for number, plays in enumerate(ROUNDS, 1):
        doubtful = {scenario for own in still_doubtful(question, run, replays).values() for scenario in own}
        if not doubtful or not (more := replay(sorted(doubtful), plays, number)):
            break
        scores += more
        replays = read_run(question.thresholds, scores, "the replays")
    return replays


def still_doubtful(question: Question, run: Run, replays: Run | None) -> dict[str, list[str]]:
    """By criterion, the scenarios that more plays could settle."""
    return {
        threshold.criterion: [
            suspect.scenario for suspect in comparison.suspects if _is_doubtful(suspect, question.standard(threshold))
        ]
        for threshold, comparison in question.compare(run, replays)
        if comparison.by_scenario and not outage(comparison.plays)
    }


def _is_doubtful(suspect: Suspect, standard: Standard) -> bool:
    now, most = suspect.pair.now, suspect.planned + sum(ROUNDS)
    if standard.is_broken(suspect, MARGIN) or now.plays + suspect.unscored >= most:
        return False
    if suspect.lacks_scores or not now.flagged:
        return suspect.lacks_scores
    seen = Share.of(now.flagged, now.plays)
    at_worst = Tally(round((seen.value + seen.reach(BENEFIT_OF_DOUBT)) * most), most)
    feared = replace(suspect, pair=Pair(suspect.pair.before, at_worst))
    return standard.is_broken(feared) or (at_worst.mostly and standard.is_unexplained(feared))
