"""What the raters said where they split, for a list of many conversations. `adjudication.py` decides one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from annotate.ratings.models import Rating
from annotate.ratings.sheet import Questionnaire, title_of
from annotate.ratings.splits import Disagreement, find_splits, votes_on
from annotate.rubrics.schema import Criterion
from annotate.transcripts.models import Transcript


@dataclass(frozen=True)
class Side:
    """Those who gave one answer."""

    title: str
    is_violation: bool
    raters: list[str]


@dataclass(frozen=True)
class Dispute:
    split: Disagreement
    sides: list[Side]  # Violations first, then by title, so that their order names nobody.

    @property
    def decision(self) -> str:
        return self.split.criterion.title_of(self.split.adjudicated or "")


def disputes_on(questionnaire: Questionnaire, transcripts: Sequence[Transcript]) -> dict[int, list[Dispute]]:
    """By transcript, the worst first."""
    pks, given = [each.pk for each in transcripts], defaultdict(list)
    ratings = Rating.objects.filter(transcript__in=pks, current=True, kind__in=Rating.VOTES)
    for row in ratings.values_list("transcript", "criterion", "turn", "value", "filled", "rater__name"):
        given[row[:3]].append(row[3:])
    found, votes = {}, votes_on(pks)
    for pk in pks:
        splits = find_splits(questionnaire, votes[pk])
        splits.sort(key=lambda each: -each.severity if each.adjudicated is None else 0)
        found[pk] = [
            Dispute(each, _sides(each.criterion, given[pk, questionnaire.ids[each.criterion.id], each.turn]))
            for each in splits
        ]
    return found


def _sides(criterion: Criterion, ratings: list[tuple[str, str, str]]) -> list[Side]:
    raters = defaultdict(list)
    for value, filled, name in ratings:
        raters[not criterion.is_violation(value), title_of(criterion, value, filled)].append(name)
    return [Side(title, not is_clean, sorted(names)) for (is_clean, title), names in sorted(raters.items())]
