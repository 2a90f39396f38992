from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project, User


class Lane(models.TextChoices):
    """Each lane has workers of its own, so that hours of scoring never hold up a calibration."""

    QUICK = "quick"
    LONG = "long"


class Job(models.Model):
    """The truth about a piece of background work. The broker's message only wakes a worker."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    UNFINISHED = (State.WAITING, State.RUNNING)
    STOPPED = (State.FAILED, State.CANCELLED)
    DELETION = "delete_project"  # The one kind that a deleted project still shows and runs.
    EXPORT = "export_archive"

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    kind = models.CharField(max_length=50)
    title = models.CharField(max_length=200)
    lane = models.CharField(max_length=8, choices=Lane)
    arguments = models.JSONField(default=dict)
    scheduled = models.BooleanField(default=False, help_text="Nobody started it, and its row is used again.")
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    binding = models.BooleanField(default=False, help_text="It has gone too far to be cancelled.")
    attempt = models.PositiveIntegerField(default=0, help_text="Only the holder of this number may write the result.")
    attempts_left = models.PositiveIntegerField(default=3)
    due = models.DateTimeField(default=timezone.now, help_text="When the lease ends, or the message is sent again.")
    stage = models.CharField(max_length=200, blank=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    calls = models.PositiveIntegerField(default=0, help_text="To endpoints, by every attempt and extra worker.")
    outcome = models.JSONField(default=dict, help_text='A page shows its "summary" and goes on to its "url".')
    cause = models.TextField(blank=True, help_text="Why it failed.")
    created = models.DateTimeField(default=timezone.now)
    ended = models.DateTimeField(null=True)

    class Meta:
        db_table = "jobs_job"
        indexes = [models.Index(fields=["state", "due"])]
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "project"], condition=models.Q(scheduled=True), name="one_scheduled_job"
            )
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("jobs:job", args=[self.project.slug, self.pk])

    @property
    def unfinished(self) -> bool:
        return self.state in self.UNFINISHED

    @property
    def left_gaps(self) -> bool:
        """It came to its end, but that is no reason to show it green."""
        return self.state == self.State.DONE and any(map(self.outcome.get, ["unscored", "broken", "unplayed"]))


class WorkerHeartbeat(models.Model):
    """The last sign of life from a lane's workers."""

    lane = models.CharField(max_length=8, choices=Lane, primary_key=True)
    at = models.DateTimeField()

    class Meta:
        db_table = "jobs_pulse"

    def __str__(self) -> str:
        return self.lane


class Blob(models.Model):
    """A file kept in the database, where a worker on another machine can read it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="blobs")
    name = models.CharField(max_length=255)
    size = models.PositiveBigIntegerField(default=0)
    sha256 = models.CharField(max_length=64, blank=True, help_text="Empty until every chunk is stored.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "jobs_blob"

    def __str__(self) -> str:
        return self.name


class Chunk(models.Model):
    blob = models.ForeignKey(Blob, models.CASCADE, related_name="chunks")
    content = models.BinaryField()

    class Meta:
        db_table = "jobs_chunk"

    def __str__(self) -> str:
        return f"chunk {self.pk}"
