from django.db import models

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript


class Intake(models.Model):
    """A project's settings."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    idle_seconds = models.PositiveIntegerField(default=1800, help_text="After so long, a conversation closes.")
    keep_days = models.PositiveIntegerField(null=True, help_text="Of unrated conversations. Null: for good.")

    class Meta:
        db_table = "intake_intake"

    def __str__(self) -> str:
        return f"the intake of project {self.project_id}"


class Span(models.Model):
    """Its row outlasts its text, so that a span which is sent again is known."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    trace = models.CharField(max_length=64)
    key = models.CharField(max_length=64)
    step = models.TextField(help_text="As JSON. Empty once its conversation has closed.")
    size = models.PositiveIntegerField()
    ended = models.DateTimeField()
    arrived = models.DateTimeField()
    read = models.BooleanField(default=False)
    transcript = models.ForeignKey(Transcript, models.SET_NULL, null=True, related_name="+")

    class Meta:
        db_table = "intake_span"
        constraints = [models.UniqueConstraint(fields=["project", "trace", "key"], name="one_span_an_id")]
        indexes = [
            models.Index(fields=["project", "arrived"], name="spans_by_arrival"),
            models.Index(fields=["project", "id"], condition=models.Q(read=False), name="spans_unread"),
        ]

    def __str__(self) -> str:
        return f"span {self.key}"


class WaitingCall(models.Model):
    """What a trace's spans say so far. Each new span of that trace has them read again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    trace = models.CharField(max_length=64)
    peers = models.CharField(max_length=64, help_text="The same for all calls that may share a conversation.")
    content = models.TextField(help_text="As JSON.")
    size = models.PositiveIntegerField()
    ended = models.DateTimeField(help_text="When its conversation was last known to be active.")
    arrived = models.DateTimeField()

    class Meta:
        db_table = "intake_waitingcall"
        indexes = [
            models.Index(fields=["project", column], name=f"calls_by_{column}")
            for column in ("trace", "peers", "ended")
        ]

    def __str__(self) -> str:
        return f"a call of trace {self.trace}"


class Ending(models.Model):
    """A conversation that came with no id is known by its words, which a call that resumes it will repeat."""

    transcript = models.OneToOneField(Transcript, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, db_index=True)

    class Meta:
        db_table = "intake_ending"

    def __str__(self) -> str:
        return f"the ending of transcript {self.transcript_id}"


class Tally(models.Model):
    """How often something happened on one day. It quotes nobody."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    what = models.CharField(max_length=400)
    count = models.PositiveBigIntegerField(default=0)
    trace = models.CharField(max_length=64, blank=True, help_text="The latest that it happened to.")

    class Meta:
        db_table = "intake_tally"
        constraints = [models.UniqueConstraint(fields=["project", "day", "what"], name="one_tally_a_day")]

    def __str__(self) -> str:
        return self.what
