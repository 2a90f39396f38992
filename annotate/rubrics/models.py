from functools import cached_property, lru_cache

from django.db import models
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.rubrics.schema import Rubric


class CriterionVersion(models.Model):
    """What ratings are pooled under. It lasts until the criterion's scale changes, or a lead asks to rate it again."""

    FREE_TEXT = 0  # The number under which a free-text question's answers are kept, in no rubric version's `criteria`.

    project = models.ForeignKey(Project, models.CASCADE, related_name="criterion_versions")
    key = models.CharField(max_length=100, help_text="The criterion's id in the rubric.")
    number = models.PositiveIntegerField()

    class Meta:
        db_table = "rubrics_criterionversion"
        constraints = [models.UniqueConstraint(fields=["project", "key", "number"], name="one_criterion_version")]

    def __str__(self) -> str:
        return f"{self.key} v{self.number}"


class RubricVersion(models.Model):
    """A published rubric. It never changes, but that a judge's example goes when its conversation is deleted."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rubric_versions")
    number = models.PositiveIntegerField()
    document = models.TextField(help_text="The rubric file, as JSON.")
    criteria = models.ManyToManyField(CriterionVersion, related_name="rubric_versions")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "rubrics_rubricversion"
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_rubric_version")]

    def __str__(self) -> str:
        return f"Rubric version {self.number}"

    @property
    def rubric(self) -> Rubric:
        return _parse(self.document)

    @cached_property
    def criterion_ids(self) -> dict[str, int]:
        """Each criterion's id in the rubric, with the primary key of its CriterionVersion."""
        return dict(self.criteria.values_list("key", "pk"))

    @cached_property
    def text_ids(self) -> dict[str, int]:
        """The same for its free-text questions."""
        keys = [each.id for each in self.rubric.free_text]
        pools = CriterionVersion.objects.filter(project=self.project_id, number=CriterionVersion.FREE_TEXT)
        return dict(pools.filter(key__in=keys).values_list("key", "pk"))


@lru_cache(maxsize=64)
def _parse(document: str) -> Rubric:
    return Rubric.model_validate_json(document)
