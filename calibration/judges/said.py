"""What a judge and the raters said of one conversation, side by side."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from annotate.ratings.models import Rating
from annotate.ratings.sheet import Quote
from annotate.rubrics.schema import Criterion
from annotate.transcripts.models import Transcript
from calibration.improving.examples import Found
from calibration.scorers.protocol import FAILING, Scorer


@dataclass(frozen=True)
class Answer:
    rating: Rating
    title: str
    is_violation: bool
    quote: str


@dataclass(frozen=True)
class Said:
    turn: int
    judge: Found | None
    flags: bool | None  # By the rubric's own line, where the scorer is known.
    answers: list[Answer]


def said_of(
    transcript: Transcript,
    criterion: Criterion,
    pool: int,
    findings: Iterable[Found],
    turn: int,
    scorer: Scorer | None = None,
) -> list[Said]:
    """About that turn, and any other that is unscored, or where a rater found fault or left a note."""
    kinds = [*Rating.VOTES, Rating.Kind.ADJUDICATION]
    answers = defaultdict(list)
    # The criterion is left to Python: asked about it, SQLite goes through all its ratings.
    ratings = transcript.ratings.filter(current=True, kind__in=kinds).select_related("rater")
    for rating in (each for each in ratings if each.criterion_id == pool):
        quote = Quote.read(rating.quote).text(transcript.messages) if rating.quote else ""
        answers[rating.turn].append(
            Answer(rating, rating.title_in(criterion), criterion.is_violation(rating.value), quote)
        )
    judged = {each.turn: each for each in findings}
    flags = {at: scorer.severity(it.value) >= FAILING for at, it in judged.items() if scorer and it.value is not None}
    notable = {at for at, given in answers.items() if any(each.is_violation or each.rating.note for each in given)}
    return [
        Said(at, judged.get(at), flags.get(at), sorted(answers[at], key=lambda each: each.rating.pk))
        for at in sorted(notable | {turn} | {at for at, it in judged.items() if it.value is None})
        if at in judged or answers[at]
    ]
