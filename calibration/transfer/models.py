from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project, User
from annotate.jobs.models import Blob, Job


class ImportedFile(models.Model):
    """Remembers a file, so that importing it again neither repeats its rows nor undoes later corrections."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, help_text="Of its bytes and of the options that change what they mean.")
    ratings_stored = models.PositiveBigIntegerField(default=0, help_text="How far into its ratings an import got.")
    scores_stored = models.PositiveBigIntegerField(default=0)
    finished = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "studies_importedfile"
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_imported_file")]

    def __str__(self) -> str:
        return self.digest


class Upload(models.Model):
    """A file sent to the server. Its bytes and its preview are kept only until it is imported or discarded."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=255)
    blob = models.ForeignKey(Blob, models.SET_NULL, null=True, related_name="+")
    options = models.JSONField(default=dict)
    findings = models.JSONField(default=dict, help_text="What the last check, or the import, found.")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    imported = models.BooleanField(default=False)
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "studies_upload"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("studies:upload", args=[self.project.slug, self.pk])
