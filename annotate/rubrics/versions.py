"""A project's rubric: publishing a version, and which ratings then count."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from django.db import transaction
from django.dispatch import Signal

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.kit.words import counted
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.models import CriterionVersion, RubricVersion
from annotate.rubrics.schema import Criterion, Rubric

# Sent inside the transaction, with the `project` and the ids of the `widened` criteria.
published = Signal()


class RubricMovedOn(Conflict):
    """Someone published while the caller was editing."""


def current_rubric(project: Project) -> RubricVersion | None:
    return RubricVersion.objects.filter(project=project).order_by("-number").first()


def require_rubric(project: Project) -> RubricVersion:
    if (version := current_rubric(project)) is None:
        raise Refusal(f"The project {project.slug} has no rubric yet. Import or write one first.")
    return version


@transaction.atomic
def publish_rubric(
    project: Project, rubric: Rubric, by: User | None, rate_again: Collection[str] = (), *, after: int | None = None
) -> RubricVersion:
    """Makes a new version, unless nothing changed. Reworded criteria keep their ratings, but for `rate_again`.

    `after` is the number of the version that the caller takes to be current, or 0 for none.
    """
    lock_project(project.pk)
    previous = current_rubric(project)
    number = previous.number if previous else 0
    if after not in (None, number):
        raise RubricMovedOn(f"Someone has published version {number} of the rubric meanwhile. Look at that first.")
    if previous and _meaning(previous.rubric) == _meaning(rubric) and not rate_again:
        return previous
    consequences = consequences_of(rubric, project, previous, rate_again)
    kept = {each.key: each.pool_after for each in consequences}
    version = RubricVersion.objects.create(
        project=project, number=number + 1, document=json.dumps(rubric.as_document())
    )
    version.criteria.set([kept.get(each.id) or _next_version(project, each.id) for each in rubric.criteria])
    for each in rubric.free_text:
        CriterionVersion.objects.get_or_create(project=project, key=each.id, number=CriterionVersion.FREE_TEXT)
    published.send(RubricVersion, project=project, widened=[each.key for each in consequences if each.is_widened])
    details = _describe(consequences) if previous else ""
    record(project, by, "rubric.publish", f"Published rubric version {version.number}{details}")
    return version


def _meaning(rubric: Rubric) -> object:
    # A criterion's own setting counts even when it equals the default, since it overrides the rubric's.
    return rubric.model_dump(), [rubric.settings_for(each).model_dump() for each in rubric.criteria]


def _next_version(project: Project, key: str) -> int:
    number = (
        CriterionVersion.objects.filter(project=project, key=key).exclude(number=CriterionVersion.FREE_TEXT).count() + 1
    )
    return CriterionVersion.objects.create(project=project, key=key, number=number).pk


# What an edit to a rubric means for the ratings already made.


class RubricChange(StrEnum):
    NONE = "none"
    ADDED = "added"
    REMOVED = "removed"
    REWORDED = "reworded"  # The lead chooses whether its ratings still count.
    RESCALED = "rescaled"  # Its ratings never do.


def changes_between(old: Rubric | None, new: Rubric) -> dict[str, RubricChange]:
    before = {criterion.id: criterion for criterion in old.criteria} if old else {}
    changes = {criterion.id: _change(before.get(criterion.id), criterion) for criterion in new.criteria}
    return changes | {key: RubricChange.REMOVED for key in before if key not in changes}


def _change(old: Criterion | None, new: Criterion) -> RubricChange:
    if old is None:
        return RubricChange.ADDED
    if _scale(old) != _scale(new):
        return RubricChange.RESCALED
    return RubricChange.NONE if _wording(old) == _wording(new) else RubricChange.REWORDED


def _scale(criterion: Criterion) -> tuple[object, ...]:
    return criterion.scope, criterion.scale, criterion.answers, criterion.min, criterion.max


def _wording(criterion: Criterion) -> tuple[object, ...]:
    return criterion.question, criterion.levels, criterion.ask_if


@dataclass(frozen=True)
class Consequence:
    """What publishing would mean for one criterion's ratings."""

    key: str
    change: RubricChange
    before: Criterion | None
    after: Criterion | None
    pool_before: int | None  # The CriterionVersion that its ratings are under now.
    pool_after: int | None = None  # The one that it goes on with. None: a new one.
    is_rated_again: bool = False  # At the lead's word.
    follows: str = ""  # Its parent, if that one's answers are replaced. They decided where this one was asked.
    is_widened: bool = False  # Its new pool takes over the ratings, but for conversations where it newly applies.

    @property
    def is_restored(self) -> bool:
        return self.pool_after not in (None, self.pool_before)

    @property
    def keeps_ratings(self) -> bool:
        return self.is_widened or (self.pool_after is not None and not self.is_restored)

    @property
    def is_edited(self) -> bool:
        return (self.before and self.before.model_dump()) != (self.after and self.after.model_dump())

    @property
    def is_affected(self) -> bool:
        return self.is_edited or self.pool_after != self.pool_before

    @property
    def has_ratings(self) -> bool:
        return _has_ratings(self.pool_before)

    @cached_property
    def ratings_before(self) -> int:
        return _count_votes(self.pool_before)

    @cached_property
    def ratings_after(self) -> int:
        return _count_votes(self.pool_after)

    @property
    def needs_decision(self) -> bool:
        return self.change == RubricChange.REWORDED and self.keeps_ratings and self.has_ratings


def _has_ratings(pool: int | None) -> bool:
    return CriterionVersion.objects.filter(pk=pool, ratings__isnull=False).exists()  # type: ignore[misc]


def _count_votes(pool: int | None) -> int:
    votes = {"ratings__current": True, "ratings__kind__in": ["rating", "extra"]}
    return CriterionVersion.objects.filter(pk=pool, **votes).count()  # type: ignore[misc]


def consequences_of(
    rubric: Rubric, project: Project, previous: RubricVersion | None, rate_again: Collection[str] = ()
) -> list[Consequence]:
    history = list(RubricVersion.objects.filter(project=project).order_by("-number"))
    found: dict[str, Consequence] = {}
    for key, change in changes_between(previous.rubric if previous else None, rubric).items():
        before = previous.rubric.criterion(key) if previous and change != RubricChange.ADDED else None
        after = None if change == RubricChange.REMOVED else rubric.criterion(key)
        pool = previous.criterion_ids.get(key) if previous else None
        found[key] = Consequence(key, change, before, after, pool, is_rated_again=key in rate_again)
        if previous and after and key not in rate_again:
            parent = rubric.parent_of(after)
            found[key] = _with_pool(found[key], found[parent.id] if parent else None, previous.rubric, rubric, history)
    return list(found.values())


def _with_pool(
    each: Consequence, parent: Consequence | None, old: Rubric, new: Rubric, history: list[RubricVersion]
) -> Consequence:
    """A follow-up is stored as n/a where it was not asked, so its pool lasts no longer than the reasons for that."""
    conditional = parent if each.before and each.before.ask_if else None
    follows = conditional.key if conditional and not conditional.keeps_ratings else ""
    may_keep = each.change in (RubricChange.NONE, RubricChange.REWORDED) and not follows
    if each.change != RubricChange.NONE or follows:
        earlier = _earlier_pool(each.key, parent, new, history)
        if earlier not in (None, each.pool_before) and (not may_keep or _has_ratings(earlier)):
            return replace(each, pool_after=earlier)
    if not may_keep:
        return replace(each, follows=follows)
    if (conditional and conditional.is_widened) or is_asked_more(each.key, old, new):
        return replace(each, is_widened=True)
    return replace(each, pool_after=each.pool_before)


def _earlier_pool(key: str, parent: Consequence | None, new: Rubric, history: list[RubricVersion]) -> int | None:
    """A criterion that is put back exactly as it was gets its ratings back, so that a slip costs nothing."""
    last_used: dict[int, Rubric] = {}
    for version in history:
        if (then := version.rubric.criterion(key)) is None or then.id != key:
            continue
        last_used.setdefault(pool := version.criterion_ids[key], version.rubric)
        same_parent = parent is None or version.criterion_ids.get(parent.key, 0) == parent.pool_after
        if same_parent and _change(then, new.criterion(key) or then) == RubricChange.NONE:
            return None if is_asked_more(key, last_used[pool], new) else pool
    return None


def is_asked_more(key: str, old: Rubric, new: Rubric) -> bool:
    """Whether the new rubric asks a criterion after some answer after which the old one did not."""
    before, after = old.criterion(key), new.criterion(key)
    if before is None or after is None or (was := old.parent_of(before)) is None:
        return False
    if (parent := new.parent_of(after)) is None or parent.id != was.id:
        return True
    return not set(new.opening_answers(after)) <= set(old.opening_answers(before))


def effects_of(consequences: Iterable[Consequence]) -> list[str]:
    """A sentence for each thing that publishing does to ratings. Call it before publishing."""
    said = []
    for each in consequences:
        if each.is_restored:
            said.append(f"{each.key} is as it was before. Counting again: {counted(each.ratings_after, 'rating')}.")
        if not each.ratings_before:
            continue
        ratings = counted(each.ratings_before, "rating")
        if not each.keeps_ratings:
            said.append(f"{each.key} {_why_retired(each)}. No longer counting: {ratings}.")
        elif each.is_widened:
            said.append(f"{each.key} is asked again wherever it newly applies, and keeps its ratings elsewhere.")
        elif each.change == RubricChange.REWORDED:
            said.append(f"{each.key} is reworded and keeps its {ratings}.")
    return said


def _why_retired(each: Consequence) -> str:
    if each.is_rated_again:
        return "is to be rated again"
    if each.change == RubricChange.REMOVED:
        return "is removed"
    if each.change == RubricChange.RESCALED:
        return "has a new scale"
    return f"is to be rated again, since it follows {each.follows}" if each.follows else "leaves its present form"


def _describe(consequences: list[Consequence]) -> str:
    parts = []
    for each in consequences:
        if each.is_restored:
            parts.append(f"{each.key} restored")
        elif each.is_rated_again or each.follows:
            parts.append(f"{each.key} to be rated again")
        elif each.change != RubricChange.NONE:
            parts.append(f"{each.key} {each.change}")
    return f": {', '.join(parts)}" if parts else ""
