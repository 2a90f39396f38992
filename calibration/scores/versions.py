"""Which version of a metric is current: the one that the rubric's scorer gives, or of a judge's the last one chosen.

A fingerprint can take a model to compute, so each version records the recipes that have led to it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.kit.words import listed
from annotate.rubrics.versions import current_rubric
from calibration.scorefile import Score
from calibration.scorers.scoring import Key, Recipe, RubricScorer, recipes_of
from calibration.scores.models import MetricVersion

ROWS_SAMPLED = 1000


@transaction.atomic
def record_version(project: Project, name: str, fingerprint: str, higher_is: str, recipe: Recipe) -> MetricVersion:
    """It does not take over from another version of its recipe until it is chosen."""
    versions = MetricVersion.objects.select_for_update(no_key=True)
    version, is_new = versions.get_or_create(project=project, name=name, fingerprint=fingerprint)
    came = 0 if is_new or version.recipes else version.created.timestamp()  # An imported one keeps its rank.
    version.recipes, version.higher_is = {recipe.digest: came} | version.recipes, higher_is
    version.save(update_fields=["recipes", "higher_is"])
    return version


@transaction.atomic
def choose_versions(project: Project, scorers: RubricScorer, by: User | None) -> None:
    """Makes these scorers' versions current. A judge that has never answered displaces no other."""
    stored = MetricVersion.objects.select_for_update(no_key=True).filter(project=project).order_by("pk")
    by_identity, recipes = {(each.name, each.fingerprint): each for each in stored}, recipes_of(scorers.rubric)
    by_name = {name: [each for each in stored if each.name == name] for name, _ in scorers.fingerprints}
    versions = {key: by_identity[key[0], fingerprint] for key, fingerprint in scorers.fingerprints.items()}
    silent = {metric.key for metric in scorers.judged if not versions[metric.key].has_values}
    silent |= {each.key for each in scorers.composites if any(part.key in silent for part in each.parts)}
    returning = set()
    for key in versions.keys() - silent:
        version, recipe = versions[key], recipes[key].digest
        last = max(
            each.recipes.get(recipe, 0) if each.recipes else each.created.timestamp() for each in by_name[key[0]]
        )
        if 0 < version.recipes[recipe] < last:
            returning.add(version.name)
        version.recipes[recipe] = time.time()
        version.save(update_fields=["recipes"])
    if returning:  # That adds no score, so nothing else would tell a report that it is out of date.
        record(project, by, "metric.choose", f"Went back to an earlier version of {listed(sorted(returning), 5)}")


class VersionOrder:
    """Puts a metric's versions in order, the current one last."""

    def __init__(self, project: Project) -> None:
        self._versions = MetricVersion.objects.filter(project=project)
        self._recipes = recipes_of(rubric.rubric) if (rubric := current_rubric(project)) else {}

    def rank(self, version: MetricVersion, criterion: str | None = None) -> tuple[bool, float, int]:
        """Whether the rubric's scorer gives it, and when it was chosen. With no criterion: on any of them."""
        due = [each for key, each in self._recipes.items() if key[0] == version.name and criterion in (None, key[1])]
        if not version.recipes:  # Imported. A rubric names no model for its judge, so any may be the one.
            return any(each.is_judge for each in due), version.created.timestamp(), version.pk
        chosen = [version.recipes[each.digest] for each in due if each.digest in version.recipes]
        return bool(chosen), max(chosen or version.recipes.values()), version.pk

    def among(self, scores: Iterable[Score]) -> dict[Key, list[str]]:
        """Their fingerprints. Where several judges have scored these conversations, the one with the most leads."""
        scored: dict[Key, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for score in scores:
            conversations = scored[score.metric, score.criterion][score.fingerprint]
            if score.value is not None:
                conversations.add(score.conversation_id)
        versions = {(each.name, each.fingerprint): each for each in self._versions}

        def in_order(name: str, criterion: str) -> list[str]:
            own = scored[name, criterion]
            ranks = {each: self.rank(versions[name, each], criterion) for each in own}
            return sorted(own, key=lambda each: (ranks[each][0], ranks[each][0] and len(own[each]), ranks[each]))

        return {key: in_order(*key) for key in scored}

    def superseded(self, name: str) -> dict[MetricVersion, set[str]]:
        """The criteria on which another version of this metric is current."""
        on: dict[str, list[MetricVersion]] = defaultdict(list)
        for version in self._versions.filter(name=name):
            for criterion in set(first_scores(version)):
                on[criterion].append(version)
        found = defaultdict(set)
        for criterion, versions in on.items():
            for version in sorted(versions, key=lambda each: self.rank(each, criterion))[:-1]:
                found[version].add(criterion)
        return found


def first_scores(version: MetricVersion) -> QuerySet:
    """The criterion of each, and of one more than ROWS_SAMPLED, so that it costs the same in a project of any size."""
    return version.scores.filter(current=True).values_list("criterion", flat=True)[: ROWS_SAMPLED + 1]
