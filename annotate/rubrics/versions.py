"""A project's rubric: publishing a version, and which ratings then count."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.models import CriterionVersion, RubricVersion
from annotate.rubrics.schema import Criterion, Rubric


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
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    previous = current_rubric(project)
    number = previous.number if previous else 0
    if after not in (None, number):
        raise RubricMovedOn(f"Someone has published version {number} of the rubric meanwhile. Look at that first.")
    if previous and _meaning(previous.rubric) == _meaning(rubric) and not rate_again:
        return previous
    consequences = consequences_of(rubric, project, previous)
    kept = {each.key: each.pool_after for each in consequences if each.key not in rate_again}
    version = RubricVersion.objects.create(
        project=project, number=number + 1, document=json.dumps(rubric.as_document())
    )
    version.criteria.set([kept.get(each.id) or _next_version(project, each.id) for each in rubric.criteria])
    details = _describe(consequences, rate_again) if previous else ""
    record(project, by, "rubric.publish", f"Published rubric version {version.number}{details}")
    return version


def _meaning(rubric: Rubric) -> object:
    # A criterion's own setting counts even when it equals the default, since it overrides the rubric's.
    return rubric.model_dump(), [rubric.settings_for(each).model_dump() for each in rubric.criteria]


def _next_version(project: Project, key: str) -> int:
    number = CriterionVersion.objects.filter(project=project, key=key).count() + 1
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
    pool_after: int | None  # The one that it goes on with. None: a new one.

    @property
    def is_restored(self) -> bool:
        return self.pool_after not in (None, self.pool_before)

    @property
    def is_edited(self) -> bool:
        return (self.before and self.before.model_dump()) != (self.after and self.after.model_dump())

    @property
    def has_ratings(self) -> bool:
        return CriterionVersion.objects.filter(pk=self.pool_before, ratings__isnull=False).exists()  # type: ignore[misc]

    @property
    def needs_decision(self) -> bool:
        return self.change == RubricChange.REWORDED and self.has_ratings


def consequences_of(rubric: Rubric, project: Project, previous: RubricVersion | None) -> list[Consequence]:
    changes = changes_between(previous.rubric if previous else None, rubric)
    pools = previous.criterion_ids if previous else {}
    kept = {key: pools[key] for key, change in changes.items() if change in (RubricChange.NONE, RubricChange.REWORDED)}
    fresh = {key for key, change in changes.items() if change in (RubricChange.ADDED, RubricChange.RESCALED)}
    going_on = kept | _restored(rubric, project, fresh)
    return [
        Consequence(
            key,
            change,
            previous.rubric.criterion(key) if previous and change != RubricChange.ADDED else None,
            None if change == RubricChange.REMOVED else rubric.criterion(key),
            pools.get(key),
            going_on.get(key),
        )
        for key, change in changes.items()
    ]


def _restored(rubric: Rubric, project: Project, keys: set[str]) -> dict[str, int]:
    """A criterion that is put back exactly as it was gets its ratings back, so that a slip costs nothing."""
    earlier = RubricVersion.objects.filter(project=project, criteria__key__in=keys).distinct().order_by("number")
    return {
        key: version.criterion_ids[key]
        for version in earlier
        for key, change in changes_between(version.rubric, rubric).items()
        if key in keys and change == RubricChange.NONE
    }


def _describe(consequences: list[Consequence], rate_again: Collection[str]) -> str:
    parts = [
        f"{each.key} {'to be rated again' if each.key in rate_again else each.change}"
        for each in consequences
        if each.change != RubricChange.NONE or each.key in rate_again
    ]
    return f": {', '.join(parts)}" if parts else ""
