import hashlib
import json

from django.db import models
from django.dispatch import Signal
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.models import Job
from annotate.kit.database import Among
from annotate.transcripts.models import Transcript
from annotate.transcripts.resuming import with_parts

# Keys into `annotate` have related_name="+", so that no rater's template can reach a score through them.

# Sent with a `project`. Each answer gives people's names for versions, by criterion id, metric and fingerprint.
naming_versions = Signal()


class MetricVersion(models.Model):
    """A metric with one fingerprint. A threshold belongs to exactly one of these."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    fingerprint = models.CharField(max_length=200, blank=True)
    higher_is = models.CharField(max_length=6, blank=True, help_text="As its scorer says. The rubric overrides it.")
    trained_on = models.ManyToManyField(Transcript, related_name="+", help_text="These never certify it.")
    independent = models.BooleanField(default=False, help_text="Stated to be made with none of the ratings in view.")
    elsewhere = models.JSONField(default=dict, help_text="When it was tried in the project that exported its scores.")
    recipes = models.JSONField(default=dict, help_text="Those that gave it here, each with when it was chosen, or 0.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "scores_metricversion"
        constraints = [models.UniqueConstraint(fields=["project", "name", "fingerprint"], name="one_metric_version")]

    def __str__(self) -> str:
        return f"{self.name} ({self.fingerprint})" if self.fingerprint else self.name

    @property
    def has_values(self) -> bool:
        return self.scores.filter(current=True, value__isnull=False).exists()

    def trained_on_anywhere(self) -> models.QuerySet:
        """A model that was trained here may come back from CI under another name, but with the same fingerprint."""
        same = {"fingerprint": self.fingerprint} if self.fingerprint else {"pk": self.pk}
        versions = MetricVersion.objects.filter(project=self.project_id, **same)
        learned = MetricVersion.trained_on.through.objects.filter(metricversion__in=versions)
        return with_repeats(self.project_id, learned)


def scored_versions(project: Project) -> models.QuerySet[MetricVersion]:
    """Those that have a current score. Asked whether one exists, PostgreSQL would read them all."""
    from_here_on = StoredScore.objects.filter(metric__gte=models.OuterRef("pk"), current=True).order_by("metric")
    return MetricVersion.objects.filter(project=project, pk=models.Subquery(from_here_on.values("metric")[:1]))


def with_repeats(project_id: int, learned: models.QuerySet) -> models.QuerySet[Transcript]:
    """Takes rows of a `trained_on`. What a model learned from a scenario, it knows of every repeat, however late."""
    if not (known := dict(learned.values_list("transcript", "transcript__scenario"))):
        return Transcript.objects.none()
    return with_parts(project_id, Transcript.objects.filter(Among("pk", known)), set(known.values()) - {""})


class StoredScore(models.Model):
    """Rows are only ever added: a new score takes `current` over from the row before it."""

    # Unchecked for speed, as a rating's are: a version goes only with its project, and after the transcripts.
    metric = models.ForeignKey(MetricVersion, models.CASCADE, related_name="scores", db_constraint=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, blank=True, help_text="Its id in the rubric. Empty: every criterion.")
    turn = models.PositiveIntegerField(help_text="0: the whole conversation.")
    value = models.FloatField(null=True, help_text="Null: could not be scored.")
    reason = models.TextField(blank=True)
    current = models.BooleanField(default=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "scores_storedscore"
        constraints = [
            models.UniqueConstraint(
                fields=["metric", "transcript", "criterion", "turn"],
                condition=models.Q(current=True),
                name="one_current_score",
            )
        ]
        indexes = [models.Index(fields=["metric"], condition=models.Q(current=True, value=None), name="unscored")]

    def __str__(self) -> str:
        return f"score {self.pk}"


class Endpoint(models.Model):
    """A chatbot, a judge or a player of users, which an admin has let the project call."""

    class Kind(models.TextChoices):
        OPENAI = "openai", "OpenAI-style"
        ANTHROPIC = "anthropic", "Anthropic"
        DESCRIBED = "described", "Another JSON API"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.OPENAI)
    address = models.CharField(max_length=2000)
    model = models.CharField(max_length=200, blank=True)
    description = models.TextField(blank=True, help_text="For another API: its headers, body and reply, as YAML.")
    encrypted_key = models.TextField(blank=True)
    concurrency = models.PositiveSmallIntegerField(default=4)
    timeout = models.PositiveSmallIntegerField(default=60)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "scores_endpoint"
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_endpoint_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def destination(self) -> list[str]:
        """All that decides where a key goes. A description could put it where the reply echoes it."""
        return [self.kind, self.address, self.description]

    @property
    def place(self) -> str:
        """Stands for the destination, which may hold a secret, wherever that is only compared."""
        return hashlib.sha256(json.dumps(self.destination).encode()).hexdigest()[:16]

    @property
    def model_name(self) -> str:
        return self.model or self.name

    @property
    def shown_address(self) -> str:
        return self.address.partition("?")[0]


class Judge(models.Model):
    """A model that has judged at one place. It outlasts its endpoint, as its scores do."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    model = models.CharField(max_length=200)
    place = models.CharField(max_length=16)
    number = models.PositiveIntegerField(help_text="Among the judges of that name. One that has moved keeps it.")

    class Meta:
        db_table = "scores_judge"
        constraints = [models.UniqueConstraint(fields=["project", "model", "place"], name="one_judge_a_place")]

    def __str__(self) -> str:
        """Its name in fingerprints."""
        return self.model if self.number == 1 else f"{self.model}#{self.number}"


class JobShare(models.Model):
    """A piece of a job that any worker may take. It is free again as soon as its holder's attempt has ended."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    items = models.JSONField(help_text="Primary keys.")
    size = models.PositiveIntegerField()
    holder = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    attempt = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0)
    tally = models.JSONField(null=True, help_text="Counts for the job's summary. Null until the share is finished.")

    class Meta:
        db_table = "scores_share"

    def __str__(self) -> str:
        return f"share {self.pk}"
