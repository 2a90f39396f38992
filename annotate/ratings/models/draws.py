"""Why each conversation came to be rated."""

from django.db import models
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript

ALL_TRANSCRIPTS = "all transcripts"


class Drawn(models.TextChoices):
    RANDOM = "random"
    TARGETED = "targeted"
    UNKNOWN = "unknown"


class Draw(models.Model):
    """A set of conversations that were chosen in one way, for one purpose. Only a random one can certify."""

    class Purpose(models.TextChoices):
        STUDY = "study"
        AUDIT = "audit"

    project = models.ForeignKey(Project, models.CASCADE, related_name="draws")
    drawn = models.CharField(max_length=8, choices=Drawn)
    purpose = models.CharField(max_length=8, choices=Purpose, default=Purpose.STUDY)
    population = models.CharField(max_length=200, default=ALL_TRANSCRIPTS)
    details = models.JSONField(default=dict, help_text="A population's filter, or what an audit checks.")
    imported = models.BooleanField(default=False, help_text="It was rated elsewhere, and counts as finished.")
    size = models.PositiveIntegerField(null=True, help_text="Its population. Null: every transcript, later ones too.")
    planned = models.PositiveIntegerField(null=True, help_text="A sample size that was fixed in advance.")
    limit = models.PositiveIntegerField(null=True, help_text="It stops once it has reached this many.")
    paused = models.BooleanField(default=False)
    reached = models.PositiveIntegerField(default=0, help_text="How many conversations it has drawn.")
    cursor = models.BigIntegerField(default=-1, help_text="The position up to which its order has been used.")
    horizon = models.BigIntegerField(default=0, help_text="The newest transcript when the cursor last started out.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "ratings_draw"

    def __str__(self) -> str:
        return f"{self.purpose}: {self.drawn}, {self.population}"


class Place(models.Model):
    """A conversation's place in a draw. A declared population has them all from the start."""

    draw = models.ForeignKey(Draw, models.CASCADE, related_name="places", db_index=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="places")
    position = models.BigIntegerField(default=0, help_text="In the draw's random order.")
    number = models.PositiveIntegerField(null=True, help_text="It was the nth to be drawn. Null: not reached yet.")

    class Meta:
        db_table = "ratings_place"
        constraints = [models.UniqueConstraint(fields=["draw", "transcript"], name="drawn_once")]
        indexes = [models.Index(fields=["draw", "position"], condition=models.Q(number=None), name="places_ahead")]

    def __str__(self) -> str:
        return f"place {self.pk}"


class Example(models.Model):
    """A conversation that is set aside for every rater to try. No draw reaches it, so it certifies nothing."""

    class Purpose(models.TextChoices):
        PILOT = "pilot"
        PRACTICE = "practice"
        GOLD = "gold"

    project = models.ForeignKey(Project, models.CASCADE, related_name="examples")
    transcript = models.OneToOneField(Transcript, models.CASCADE, related_name="example")
    purpose = models.CharField(max_length=8, choices=Purpose)
    key = models.JSONField(default=list, help_text="The right answers: [criterion version, turn, value, note].")
    in_use = models.BooleanField(default=False, help_text="Practice and gold are not, until they have a key.")

    class Meta:
        db_table = "ratings_example"

    def __str__(self) -> str:
        return f"{self.purpose} example {self.pk}"
