"""Scoring by token probabilities, which costs no more calls and allows a finer threshold, where a server gives them."""

from annotate.rubrics.schema import ScorerSpec
from calibration.improving.bench import OutOfCalls
from calibration.improving.contest import Candidate, Contest
from calibration.improving.guidelines import UNSEEN


def try_token_odds(contest: Contest) -> None:
    """If they help, every later candidate has them too. A rubric that says either way is taken at its word."""
    start, (study, check) = contest.start, contest.halves
    if contest.options.get("token_odds") is not None or not contest.bench.criterion.levels:
        return
    spec = ScorerSpec(**start.metric.spec.model_dump(exclude_unset=True) | {"token_odds": True})
    new = Candidate("With token probabilities", metric=contest.bench.metric(spec))
    try:
        contest.afford(new, more=1 + contest.calls_to_try(contest.with_instructions(UNSEEN)))
    except OutOfCalls:
        return  # Guidelines come first.
    contest.enter(new)
    contest.score(new, [min(study + check, key=lambda each: bool(start.judged[each.conversation.id].gap))])
    if new.failure:
        new.remark, new.cost = "Not tried: the server gave none.", None
        return
    contest.score(new, study + check)
    new.merit = contest.merit(new, check)
    if contest.beats(new, start, study + check):  # It was made from neither half.
        contest.base, contest.options["token_odds"] = new, True
        if contest.clearly_beats(new, start):
            contest.best = new
