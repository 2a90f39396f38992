from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project, User
from annotate.rubrics.schema import ScorerSpec
from annotate.transcripts.models import Transcript


class JudgeVersion(models.Model):
    """One wording of a criterion's judge. Only the rubric says which is in use."""

    class Source(models.TextChoices):
        RUBRIC = "rubric", "From the rubric"
        HAND = "hand", "Written here"
        JOB = "job", "Written by Improve"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, help_text="Its id in the rubric.")
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=100, blank=True)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    source = models.CharField(max_length=6, choices=Source)
    entry = models.JSONField(help_text="Its entry under the criterion's scorers.")
    question = models.TextField(help_text="What the criterion asked then, in words.")
    recipe = models.CharField(max_length=16, help_text="As it was made. It stays when an example is deleted.")
    examples_lost = models.PositiveIntegerField(default=0, help_text="Those that went with their conversation.")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "judges_version"
        constraints = [
            models.UniqueConstraint(fields=["project", "criterion", "number"], name="one_judge_version"),
            models.UniqueConstraint(fields=["project", "criterion", "recipe"], name="one_judge_version_a_recipe"),
        ]

    def __str__(self) -> str:
        return f"version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("judges:judge", args=[self.project.slug, self.pk])

    @property
    def spec(self) -> ScorerSpec:
        return ScorerSpec.model_validate(self.entry)


class TriedScore(models.Model):
    """What a version said of a conversation set aside for learning. It is no stored score, so no report counts it."""

    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="tried")
    judge = models.CharField(max_length=220, blank=True, help_text="The model's name in fingerprints.")
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    turn = models.PositiveIntegerField(help_text="0: the whole conversation.")
    value = models.FloatField(null=True, help_text="Null: could not be scored.")
    reason = models.TextField(blank=True)

    class Meta:
        db_table = "judges_triedscore"
        constraints = [
            models.UniqueConstraint(fields=["version", "judge", "transcript", "turn"], name="one_tried_score")
        ]

    def __str__(self) -> str:
        return f"tried score {self.pk}"


class KeptAnswer(models.Model):
    """A call that Improve has paid for. The writer's has no transcript, and is kept only as it may enter a rubric."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    transcript = models.ForeignKey(Transcript, models.CASCADE, null=True, related_name="+")
    key = models.CharField(max_length=64)
    value = models.JSONField()

    class Meta:
        db_table = "judges_keptanswer"
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_kept_answer")]

    def __str__(self) -> str:
        return f"kept answer {self.pk}"
