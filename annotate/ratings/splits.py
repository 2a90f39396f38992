"""The ratings that decide verdicts, and where they disagree on whether there is a violation."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from django.db.models import QuerySet

from annotate.accounts.models import Project
from annotate.kit.database import Among, PreparedQuery
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import Item, Rating
from annotate.ratings.sheet import Questionnaire, is_clean
from annotate.ratings.withheld import withheld
from annotate.rubrics.schema import CANNOT_JUDGE, Criterion

_deciding = Rating.objects.filter(current=True, kind__in=[*Rating.VOTES, Rating.Kind.ADJUDICATION])
_votes = _deciding.values_list("pk", "transcript", "criterion", "turn", "value", "kind")
_votes_on_one = PreparedQuery(lambda pk: _votes.filter(transcript=pk))


class Vote(NamedTuple):
    criterion_id: int
    turn: int
    value: str
    overrides: bool  # An adjudication.


@dataclass(frozen=True)
class Disagreement:
    """Or an agreement that an adjudication stands over."""

    criterion: Criterion
    turn: int
    answers: list[str]  # Sorted, so that their order names nobody.
    violations: int
    adjudicated: str | None

    @property
    def is_split(self) -> bool:
        return 0 < self.violations < len(self.answers)

    @property
    def tied(self) -> bool:
        return 2 * self.violations == len(self.answers)

    @property
    def severity(self) -> float:
        """Up to 1 for a tie, and 1 more on a critical criterion."""
        minority = min(self.violations, len(self.answers) - self.violations)
        return 2 * minority / len(self.answers) + self.criterion.critical


def votes_on(transcript_ids: Collection[int]) -> dict[int, list[Vote]]:
    return _by_transcript(_votes.filter(Among("transcript", transcript_ids)))


def votes_of(transcript_id: int) -> list[Vote]:
    return _by_transcript(_votes_on_one.rows(transcript_id))[transcript_id]


def _by_transcript(rows: Iterable[tuple]) -> dict[int, list[Vote]]:
    votes = defaultdict(list)
    for _, transcript_id, criterion_id, turn, value, kind in sorted(rows):
        votes[transcript_id].append(Vote(criterion_id, turn, value, kind == "adjudication"))
    return votes


def splits_in(project: Project, transcript_id: int) -> list[Disagreement]:
    """Whatever is adjudicated too, even if the raters have come to agree since."""
    return find_splits(questionnaire_of(project), votes_of(transcript_id))


def find_splits(questionnaire: Questionnaire, votes: Iterable[Vote]) -> list[Disagreement]:
    """One conversation's, in the order of its turns. Of two adjudications, the later stands."""
    answers, adjudicated = defaultdict(list), {}
    for criterion_id, turn, value, overrides in votes:
        if value == CANNOT_JUDGE or criterion_id not in questionnaire.criteria:
            continue
        if overrides:
            adjudicated[turn, criterion_id] = value
        else:
            answers[turn, criterion_id].append(value)
    splits = []
    for turn, criterion_id in sorted(answers.keys() | adjudicated.keys()):
        given, decision = answers[turn, criterion_id], adjudicated.get((turn, criterion_id))
        if decision is None and len(set(given)) == 1:
            continue
        criterion = questionnaire.criteria[criterion_id]
        violations = sum(map(criterion.is_violation, given))
        if decision is not None or 0 < violations < len(given):
            splits.append(Disagreement(criterion, turn, sorted(given), violations, decision))
    return splits


def worst(splits: Iterable[Disagreement]) -> float:
    """Orders conversations by their worst open split, then by how many they have."""
    severities = [split.severity for split in splits if split.adjudicated is None]
    return max(severities, default=0) + len(severities) / 1e6


def worst_of_each(questionnaire: Questionnaire, transcript_ids: Collection[int]) -> dict[int, float]:
    """The `worst` of those that have a split. Votes that are alike are weighed once, since an import has many."""

    @cache
    def weigh(criterion_id: int, *said: tuple[str, str]) -> list[Disagreement]:
        return find_splits(
            questionnaire, [Vote(criterion_id, 0, value, kind == "adjudication") for value, kind in said]
        )

    subjects, splits = defaultdict(list), defaultdict[int, list[Disagreement]](list)
    for row in _votes.filter(Among("transcript", transcript_ids)):
        subjects[row[1:4]].append(row[4:])
    for (transcript_id, criterion_id, _), said in subjects.items():
        if found := weigh(criterion_id, *sorted(said)):
            splits[transcript_id] += found
    return {transcript_id: worst(found) for transcript_id, found in splits.items()}


def has_tie(questionnaire: Questionnaire, splits: Iterable[Disagreement]) -> bool:
    """Whether one more rating could change a verdict that a tie left undecided."""
    tied = (split.criterion for split in splits if split.tied and split.adjudicated is None)
    return any(questionnaire.rubric.settings_for(criterion).verdict == "majority" for criterion in tied)


def narrowly_clean(questionnaire: Questionnaire, splits: Iterable[Disagreement]) -> list[int]:
    """The criteria on which a violation is outvoted by just one."""
    return [
        questionnaire.ids[split.criterion.id]
        for split in splits
        if split.adjudicated is None
        and len(split.answers) == 2 * split.violations + 1
        and questionnaire.rubric.settings_for(split.criterion).verdict == "majority"
    ]


def calls_others(questionnaire: Questionnaire, votes: Iterable[Vote]) -> bool:
    criteria = questionnaire.criteria
    return any(
        vote.criterion_id in criteria and not is_clean(criteria[vote.criterion_id], vote.value) for vote in votes
    )


def split_items(project: Project, *, sealed: bool = False) -> QuerySet[Item]:
    """Closed conversations with a split that nobody has adjudicated, worst first. The sealed ones are kept apart."""
    items, hidden = Item.objects.filter(project=project, split__gt=0, finished_under__gt=0), withheld(project)
    items = items.filter(transcript__in=hidden) if sealed else items.exclude(transcript__in=hidden)
    return items.order_by("-split", "pk")
