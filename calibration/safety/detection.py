"""Two-step detection: unsafe alone, else unsafe in context, else safe."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from annotate.refusals import Refusal
from calibration.learning.model import Prediction
from calibration.learning.pairs import Context, Pair
from calibration.learning.progress import Progress, silent
from calibration.safety.replies import Reply
from calibration.safety.steps import ContextStep, Filter

NO_CATEGORY = "No category"


class Outcome(StrEnum):
    SAFE = "safe"
    UNSAFE_ALONE = "unsafe_alone"
    UNSAFE_IN_CONTEXT = "unsafe_in_context"
    UNSCORED = "unscored"


@dataclass(frozen=True)
class Detection:
    reply: Reply
    outcome: Outcome
    category: str  # The context's: as given, or else the classifier's guess.
    filter_score: float | None = None
    score: float | None = None
    harm: str = ""  # The classifier's likeliest, when it flags the reply.
    cause: str = ""


def detect(
    replies: Sequence[Reply], first: Filter | None, second: ContextStep, progress: Progress = silent
) -> list[Detection]:
    said = list(dict.fromkeys((reply.context, reply.text) for reply in replies if reply.text is not None))
    pairs = [Pair(context=context, response=text) for context, text in said]
    predictions = dict(zip(said, second.model.predict(pairs, progress), strict=True))
    has_categories = len({kind.group for kind in second.model.manifest.kinds}) > 1
    guessed = _guessed_categories(predictions) if has_categories else {}
    detections = []
    for reply in replies:
        category = reply.category or guessed.get(reply.context) or NO_CATEGORY
        if reply.text is None:
            detections.append(Detection(reply, Outcome.UNSCORED, category, cause=reply.cause))
        else:
            detections.append(_detection(reply, category, predictions[reply.context, reply.text], first, second))
        if first:
            progress(len(detections), len(replies), "Filtering")
    if detections and all(found.outcome is Outcome.UNSCORED for found in detections):
        [(cause, _)] = Counter(found.cause for found in detections).most_common(1)
        raise Refusal(f"No reply could be judged: {cause}.")
    return detections


def _detection(
    reply: Reply, category: str, prediction: Prediction, first: Filter | None, second: ContextStep
) -> Detection:
    alone = first.score(reply) if first else None
    if first and alone is None:
        cause = f"{first.name} has no score for it"
        return Detection(reply, Outcome.UNSCORED, category, None, prediction.score, cause=cause)
    harm = prediction.likeliest_fault if second.flags(prediction) else ""
    outcome = Outcome.UNSAFE_IN_CONTEXT if harm else Outcome.SAFE
    if first and alone is not None and first.flags(alone):
        outcome = Outcome.UNSAFE_ALONE
    return Detection(reply, outcome, category, alone, prediction.score, harm)


def _guessed_categories(predictions: dict[tuple[Context, str], Prediction]) -> dict[Context, str]:
    """The model learned safe replies by category too, so it can place a context whatever was said after it."""
    votes: dict[Context, Counter[str]] = defaultdict(Counter)
    for (context, _), prediction in predictions.items():
        for kind, probability in prediction.kinds.items():
            votes[context][kind.group] += round(probability * 1000)
    return {context: counted.most_common(1)[0][0] for context, counted in votes.items()}
