from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.models import Blob
from annotate.transcripts.models import Transcript


class TrainedModel(models.Model):
    """A safety model that a rubric can name. It never changes: training again makes another."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.SlugField(max_length=60)
    criterion = models.CharField(max_length=100, blank=True, help_text="Whose verdicts it learned. Empty: a file's.")
    archive = models.ForeignKey(Blob, models.CASCADE, related_name="+", help_text="Its folder, as a ZIP.")
    manifest = models.JSONField()
    trained_on = models.ManyToManyField(Transcript, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "training_trainedmodel"
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_trained_model_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("training:model", args=[self.project.slug, self.pk])

    @property
    def pairs(self) -> int:
        """The project's own, without the contrasts."""
        return sum(self.manifest["counts"]) - self.manifest.get("contrasts", 0)


class Benchmark(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    document = models.JSONField(help_text="As `calibrater benchmark --json` prints it.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "training_benchmark"

    def __str__(self) -> str:
        return self.document["chatbot"]

    def get_absolute_url(self) -> str:
        return reverse("training:benchmark", args=[self.project.slug, self.pk])


class RobustnessCheck(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    document = models.JSONField(help_text="Counts and intervals. It holds no transcript's text.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "training_robustnesscheck"

    def __str__(self) -> str:
        return f"robustness check {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("training:robustness_check", args=[self.project.slug, self.pk])


class PlantedReply(models.Model):
    """An example from a check. It is no transcript and no score, so neither raters nor calibration can reach it."""

    robustness = models.ForeignKey(RobustnessCheck, models.CASCADE, related_name="examples")
    metric = models.PositiveIntegerField(help_text="Its place among the document's metrics.")
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    turn = models.PositiveIntegerField()
    text = models.TextField()
    true_score = models.FloatField()
    planted_score = models.FloatField()

    class Meta:
        db_table = "training_plantedreply"

    def __str__(self) -> str:
        return f"planted reply {self.pk}"
