"""Phrases that the outputs share."""

from calibration.gate.run import Play
from calibration.gate.thresholds import Unchecked
from calibration.gate.verdict import CriterionResult, GateResult, Verdict

QUESTIONS = {
    "release": "Is the violation rate shown to be acceptable?",
    "strict": "Is the violation rate shown to be under the tolerance?",
    "max_flagged": "Is the flagged share within the limit?",
    "baseline": "Is the chatbot as good as its baseline?",
}
ASSUMPTION = (
    "These rates assume that each metric errs as it did during calibration. "
    "After a large change to the chatbot, audit that with fresh random ratings."
)
WAYS_OUT = (
    "To have raters settle it, import the transcripts, queue the flagged_ids that --json lists, and give "
    "`export verdicts` to --verdicts. --baseline and --max-flagged ask questions that need no calibration."
)
LONGEST_QUOTE = 200


def notes(result: GateResult) -> list[str]:
    if result.mode not in ("release", "strict"):
        return []
    undecided = any(criterion.ruling.verdict is Verdict.INCONCLUSIVE for criterion in result.criteria)
    return [ASSUMPTION, *[WAYS_OUT] * undecided]


def covers(result: GateResult) -> str:
    total = len(result.criteria) + len(result.unchecked)
    return f"{len(result.criteria)} of {total} {'criterion' if total == 1 else 'criteria'} checked"


def why_unchecked(unchecked: Unchecked) -> str:
    cause = f"It has no threshold ({unchecked.reason.rstrip('.')})" if unchecked.reason else "It has no threshold"
    if unchecked.critical:
        return f"{cause}, and nothing passes while a critical criterion goes unchecked. Certify a threshold for it."
    return f"{cause}, so the verdict says nothing about it."


def one_line(text: str) -> str:
    """Ids and reasons come from chatbots and judges. They may not move a cursor, or start a line in a CI log."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def counts(result: CriterionResult) -> str:
    unscored = f", {result.unscored:,} of them unscored" if result.unscored else ""
    return f"{len(result.flagged):,} of {len(result.plays):,} flagged{unscored}"


def why_flagged(play: Play, result: CriterionResult, quote: bool) -> str:
    reading = play.reading
    score = "unscored" if reading.value is None else f"scored {reading.value:.4g}"
    turn = f" at turn {reading.turn}" if reading.turn else ""
    confirmed = ", confirmed by raters" * result.verdicts.get(play.conversation_id, False)
    return score + turn + confirmed + f": {_shortened(reading.reason)}" * bool(quote and reading.reason)


def listing(result: CriterionResult, limit: int, quote: bool = True) -> list[str]:
    """Scorers' reasons and replies may hold what a real user wrote, so `quote` decides whether they appear."""
    flagged = [play for play in result.flagged if result.verdicts.get(play.conversation_id) is not False]
    replies = [
        f"Worst reply in {reply.scenario} ({reply.conversation_id}, turn {reply.turn}): “{_shortened(reply.text)}”"
        for reply in result.worst_replies
        if quote
    ]
    plays = [
        f"{play.conversation_id}{' (new)' * (play.conversation_id in result.new)} {why_flagged(play, result, quote)}"
        for play in flagged[:limit]
    ]
    more = [f"... and {len(flagged) - limit:,} more"] * (len(flagged) > limit)
    return [one_line(line) for line in (*replies, *plays, *more)]


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…"
