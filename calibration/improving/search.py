"""The search for a better judge. Candidates are made from one half of the learning set, and compared on the other.

It decides by nothing but the answers and the calls left, so run again it asks the same, and finds that in the cache.
"""

from annotate.refusals import Refusal
from calibration.improving.bench import OutOfCalls, with_spare
from calibration.improving.contest import FIRST_FEW, Contest
from calibration.improving.guidelines import LAST_ROUNDS, PROMPTS_A_ROUND, ROUNDS, UNSEEN, Guidelines
from calibration.improving.local import OwnModels, try_local_models
from calibration.improving.odds import try_token_odds
from calibration.improving.questions import QUESTIONS, try_questions


def calls_needed(contest: Contest) -> tuple[int, int]:
    """For the start and one round of guidelines, and for all that might be tried. Both let the winner finish."""
    start, new = contest.start, contest.with_instructions(UNSEEN)
    trying, finishing = contest.calls_to_try(new), contest.calls_to_finish(new.metric)
    least = contest.calls_to_try(start) + 1 + trying + max(finishing, contest.calls_to_finish(start.metric))
    most = least + trying + (ROUNDS + LAST_ROUNDS) * (trying + PROMPTS_A_ROUND) + QUESTIONS * (trying + finishing)
    return with_spare(least) + with_spare(1), with_spare(most)


def search(contest: Contest, own: OwnModels | None = None) -> None:
    """Leaves the winner in `contest.best`."""
    _try_start(contest)
    try:
        try_token_odds(contest)
        guidelines = Guidelines(contest)
        guidelines.compete()
        rival = contest.best
        guidelines.complete()
        if _has_false_alarms(contest):
            try_questions(contest, rival)
    except OutOfCalls:
        contest.remarks.append("The search ended early, to stay within the cap on calls.")
    contest.bench.setting.hold_back(0)
    if _has_false_alarms(contest):
        try_local_models(contest, own or {})


def _try_start(contest: Contest) -> None:
    contest.enter(start := contest.start)
    for examples in (contest.halves.both[:FIRST_FEW], contest.halves.both):
        contest.score(start, examples)
        if start.failure:
            raise Refusal(f"Most of the first {len(examples):,} conversations got no score ({start.failure}).")
    start.merit = contest.merit(start, contest.halves.check)


def _has_false_alarms(contest: Contest) -> bool:
    return contest.merit(contest.best, contest.halves.check).false_alarms > 0
