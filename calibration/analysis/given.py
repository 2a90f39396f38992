"""A judge at its own word: what it calls a violation, with no threshold fitted."""

import numpy as np

from annotate.rubrics.schema import Criterion
from calibration.analysis.certificate import MetricScores
from calibration.analysis.document import AsGiven, Association, OwnVerdicts, score_value
from calibration.analysis.study import sign_of
from calibration.stats.arrays import Bools, Floats

MOST_LISTED = 10


def as_given(scoring: MetricScores, association: Association) -> tuple[AsGiven | None, OwnVerdicts | None]:
    """Nothing, unless its scores are verdicts or the rubric's answers, and can be read in only one way."""
    scores, table = scoring.scores, scoring.table
    values = np.unique(scores.value[np.isfinite(scores.value)])
    if not len(table.conversation) or (calls := _violating(scoring, values, association)) is None:
        return None, None
    flagged = np.isin(table.conversation, scores.conversation[np.isin(scores.value, values[calls])])
    risks, ids = table.sign * values, scoring.study.evidence.conversations.ids
    is_a_cut = calls.any() and risks[calls].min() > risks[~calls].max(initial=-np.inf)

    def named(wrong: Bools) -> list[str]:
        rows = table.conversation[wrong]
        return [ids[row] for row in rows[~scoring.study.sealed[rows]][:MOST_LISTED].tolist()]

    counts: AsGiven = {
        "caught": int((flagged & table.violation).sum()),
        "false_alarms": int((flagged & ~table.violation).sum()),
    }
    return counts, {
        "threshold": score_value(table.sign * risks[calls].min()) if is_a_cut else None,
        "recall": table.share_among(flagged, table.violation),
        "missed": named(table.violation & ~flagged),
        "false_alarms": named(flagged & ~table.violation),
    }


def _violating(scoring: MetricScores, values: Floats, association: Association) -> Bools | None:
    """Which of its distinct values say "violation"."""
    criterion, sign = scoring.study.criterion, sign_of(scoring.flag_when)
    on_scale = as_answers(criterion, values)
    if on_scale is not None and worse_end(criterion) == -sign:
        if not scoring.declared:
            # Ratings that merely lean the other way show a poor judge. Beyond chance, they may show another scale.
            return None if association["intervals"].get("auc", [0])[0] > 0.5 else on_scale
        on_scale = None
    has_direction = scoring.declared or (association["auc"] or 0) > 0.5
    if not (has_direction and np.isin(values, (0, 1)).all()):
        return on_scale
    verdicts = values == (1 if sign > 0 else 0)
    return verdicts if on_scale is None or (on_scale == verdicts).all() else None


def as_answers(criterion: Criterion, values: Floats) -> Bools | None:
    """Levels in words count by their position, as a judge's scores do."""
    if criterion.min is not None and criterion.max is not None:
        # A probability lies within many a range, so the scores must also spread over it.
        fits = criterion.min <= values[0] <= values[-1] <= criterion.max
        fits = fits and np.ptp(values) > (criterion.max - criterion.min) / 2
        return np.array([criterion.is_violation(str(score_value(each))) for each in values]) if fits else None
    answers = {criterion.number(answer): answer for answer in criterion.answers}
    if criterion.scale == "nominal" and any(isinstance(level.value, str) for level in criterion.levels):
        return None
    if len(values) > len(answers) or not answers.keys() >= set(values.tolist()):
        return None
    return np.array([criterion.is_violation(answers[each]) for each in values.tolist()])


def worse_end(criterion: Criterion) -> int:
    """1 if the scale's highest answer is a violation and its lowest is not, -1 the other way round, and else 0."""
    ends = sorted(criterion.answers, key=lambda answer: criterion.number(answer) or 0)
    ends = ends or [str(score_value(end or 0)) for end in (criterion.min, criterion.max)]
    return criterion.is_violation(ends[-1]) - criterion.is_violation(ends[0])
