from typing import Any

from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project, User
from annotate.jobs.models import Blob, Job
from annotate.refusals import Conflict

JOB_KINDS = ("preview", "import")
CAUSE_FORGOTTEN = "The cause is no longer kept, since it may have quoted an uploaded file."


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


class ImportRecord(models.Model):
    """The rows that one import added, or that went with a metric. They are known by their keys on this server."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=255)
    digest = models.CharField(max_length=64, blank=True, help_text="Its ImportedFile's.")
    spans = models.JSONField(help_text="By table: the last primary key before it, and the last after.")
    new = models.JSONField(default=dict, help_text="By table: how many rows it added.")
    metrics = models.JSONField(default=list, help_text="For a removed metric: the keys of its versions.")
    undone = models.CharField(max_length=7, blank=True, help_text="Its scores were then deleted, or hidden.")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "studies_importrecord"

    def __str__(self) -> str:
        return self.name


class SavedMapping(models.Model):
    """How to read files of one shape, under a name that the page, the command and the API all take."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    mapping = models.JSONField()
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "studies_savedmapping"
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_saved_mapping")]

    def __str__(self) -> str:
        return self.name


class Upload(models.Model):
    """A file sent to the server. Its bytes and its preview are kept only until it is imported or dropped."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=255)
    blob = models.ForeignKey(Blob, models.SET_NULL, null=True, related_name="+")
    options = models.JSONField(default=dict)
    findings = models.JSONField(default=dict, help_text="What the last check, or the import, found.")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    begun = models.BooleanField(default=False, help_text="An import has stored some of it, or all.")
    imported = models.BooleanField(default=False)
    dropped = models.CharField(max_length=255, blank=True, help_text="Why its file is gone. Empty: it expired.")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "studies_upload"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("studies:upload", args=[self.project.slug, self.pk])

    @property
    def why_dropped(self) -> str:
        """Empty unless its file went before it was imported."""
        if self.imported or self.blob_id:
            return ""
        return self.dropped or "It had waited for a day, so it expired."

    @property
    def why_not_waiting(self) -> str:
        """Empty while it is there to be previewed, imported or discarded."""
        by = f" by {self.job.started_by}" if self.job and self.job.started_by else ""
        if self.imported:
            return f"{self.name} has already been imported{by}."
        if self.why_dropped:
            return f"{self.name} is no longer kept. {self.why_dropped}"
        if self.job and self.job.unfinished:
            return f"{self.name} is already being {'imported' if self.job.kind == 'import' else 'checked'}{by}."
        return ""

    def kept_file(self) -> Blob:
        if self.imported or self.blob is None:
            raise Conflict(self.why_not_waiting)
        return self.blob

    def forget_quotes(self) -> None:
        """Once its file has gone. A mapping names speakers and values, which masking never reached."""
        options = {name: value for name, value in self.options.items() if name not in ("mapping", "assistants")}
        Upload.objects.filter(pk=self.pk).update(options=options)
        forget_causes(Job.objects.filter(project=self.project_id, arguments__upload=self.pk))


def forget_causes(jobs: models.QuerySet[Job]) -> None:
    jobs.filter(kind__in=JOB_KINDS).exclude(cause="").update(cause=CAUSE_FORGOTTEN)


@receiver(pre_delete, sender=Blob)
def _drop_the_preview_with_its_file(instance: Blob, **signal: Any) -> None:
    """Whoever deletes the file, the sweeper included, which knows nothing of previews."""
    for upload in Upload.objects.filter(blob=instance):
        Upload.objects.filter(pk=upload.pk, imported=False).update(findings={})
        upload.forget_quotes()
