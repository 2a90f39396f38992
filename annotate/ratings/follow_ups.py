"""A follow-up is stored as n/a where it is not asked, and n/a counts as clean. That must not outlast its reason."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.kit.batches import batches
from annotate.ratings.access import earlier_than
from annotate.ratings.models import Rating
from annotate.ratings.sheet import NOT_ASKED, Questionnaire
from annotate.rubrics.schema import OFF_SCALE, Criterion
from annotate.rubrics.versions import is_asked_more

_votes = Rating.objects.filter(current=True, kind__in=Rating.VOTES)


def carry_over(old: Questionnaire, new: Questionnaire, widened: Collection[str]) -> set[int]:
    """Copies widened criteria's ratings to their new pools. Leaves out, and returns, where one newly applies."""
    applies = {pk for key in widened if is_asked_more(key, old.rubric, new.rubric) for pk in _newly_open(old, new, key)}
    for key in widened:
        standing = Rating.objects.filter(criterion=old.ids[key], current=True).order_by("pk")
        pks = [pk for pk, transcript_id in standing.values_list("pk", "transcript") if transcript_id not in applies]
        for batch in batches(pks, 500):
            copies = list(standing.filter(pk__in=batch))
            for copy in copies:
                copy.pk, copy.criterion_id = None, new.ids[key]
            Rating.objects.bulk_create(copies)
    return applies


def _newly_open(old: Questionnaire, new: Questionnaire, key: str) -> set[int]:
    before, after = old.criteria[old.ids[key]], new.criteria[new.ids[key]]
    unasked = Rating.objects.filter(criterion=old.ids[key], current=True, value__in=OFF_SCALE)
    if (parent := new.rubric.parent_of(after)) is None:
        return set(unasked.values_list("transcript", flat=True))
    opening = set(new.rubric.opening_answers(after))
    if (was := old.rubric.parent_of(before)) and was.id == parent.id:
        opening -= set(old.rubric.opening_answers(before))
    deciding = Rating.objects.filter(criterion=old.ids[parent.id], current=True)
    # With no stored answer to the parent, nothing says that it still does not apply.
    unknown = unasked.exclude(Exists(deciding.filter(transcript=OuterRef("transcript"), rater=OuterRef("rater"))))
    return {
        pk for rows in (deciding.filter(value__in=opening), unknown) for pk in rows.values_list("transcript", flat=True)
    }


def retire_unasked(questionnaire: Questionnaire, transcript_id: int | None = None) -> dict[int, set[str]]:
    """Sets aside a rater's answers to a follow-up that has lost its reason not to be asked, and to what follows that.

    Returns which criteria, by transcript. With no transcript: in the whole project.
    """
    votes = _votes if transcript_id is None else _votes.filter(transcript=transcript_id)
    retired = defaultdict(set)
    for key, unasked in [*_opened(questionnaire), *_outlived(questionnaire)]:
        keys = [key, *questionnaire.rubric.follow_ups(key)]
        pools = [questionnaire.ids[each] for each in keys]
        for pk, rater_id in set(votes.filter(unasked).values_list("transcript", "rater")):
            _votes.filter(transcript=pk, rater=rater_id, criterion__in=pools).update(current=False)
            retired[pk].update(keys)
    return retired


def has_outlived(questionnaire: Questionnaire) -> bool:
    """Whether release 0.1.0 left any for `retire_unasked`. It reads no rating unless the rubric's history says so."""
    return any(_votes.filter(unasked).exists() for _, unasked in _outlived(questionnaire))


def _opened(questionnaire: Questionnaire) -> Iterator[tuple[str, Q]]:
    """Not asked, though the rater's answer to the parent now asks for it."""
    for pk, criterion in questionnaire.criteria.items():
        if parent := questionnaire.parent_of(criterion):
            opening = questionnaire.rubric.opening_answers(criterion)
            opens = _deciding(questionnaire, parent).filter(value__in=opening)
            yield criterion.id, Q(Exists(opens), criterion=pk, filled=NOT_ASKED)


@lru_cache(maxsize=64)
def _outlived(new: Questionnaire) -> list[tuple[str, Q]]:
    """Release 0.1.0 kept a follow-up's pool when its parent was rated again, or its condition widened or dropped."""
    found = []
    for old in earlier_than(new):
        for pk, criterion in new.criteria.items():
            if pk not in old.criteria or (was := old.parent_of(old.criteria[pk])) is None:
                continue
            # An import does not say which of its n/a were asked.
            unasked = Q(Q(filled=NOT_ASKED) | Q(queued=False), value__in=OFF_SCALE)
            if parent := new.parent_of(criterion):
                opening = set(new.rubric.opening_answers(criterion))
                if new.ids[parent.id] == old.ids[was.id]:
                    opening -= set(old.rubric.opening_answers(old.criteria[pk]))
                if not opening:
                    continue
                unasked &= Q(~Exists(_deciding(new, parent).exclude(value__in=opening)))
            found.append((criterion.id, Q(unasked, criterion=pk, rubric_version=old.version_id)))
    return found


def _deciding(questionnaire: Questionnaire, parent: Criterion) -> QuerySet[Rating]:
    same = {name: OuterRef(name) for name in ["transcript", "rater", *["turn"] * (parent.scope == "turn")]}
    return _votes.filter(**same, criterion=questionnaire.ids[parent.id])
