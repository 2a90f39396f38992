from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript


class Watch(models.Model):
    """A project's settings for watching production. Weeks are counted without one, but nothing is scored or drawn."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    review_hours = models.FloatField(default=0, validators=[MinValueValidator(0), MaxValueValidator(1000)])
    scoring = models.BooleanField(default=False, help_text="Conversations are scored as they come.")
    daily_cap = models.PositiveIntegerField(default=1000, help_text="On calls to judges.")
    counted = models.JSONField(default=dict, help_text="How far the weeks have been counted, and by what.")
    arrived = models.JSONField(default=list, help_text="The latest days on which conversations came, as ordinals.")

    class Meta:
        db_table = "monitoring_watch"

    def __str__(self) -> str:
        return f"the watch of project {self.project_id}"

    @property
    def criteria(self) -> list[str]:
        """Those that had a threshold at the last count."""
        return self.counted.get("criteria", [])


class Week(models.Model):
    """One criterion's week."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, help_text="Its id in the rubric.")
    start = models.DateField(help_text="Its Monday.")
    conversations = models.PositiveIntegerField(default=0)
    flagged = models.PositiveIntegerField(default=0)
    unscored = models.PositiveIntegerField(default=0)
    hits = models.PositiveIntegerField(default=0, help_text="The flagged, less a study's.")
    left_out = models.PositiveIntegerField(default=0, help_text="Those of the unscored that the daily cap left out.")
    missing = models.PositiveIntegerField(default=0, help_text="The other unscored, less a study's.")
    compared = models.FloatField(default=0, help_text="The scored, less a study's. Under a cap, their effective count.")
    compared_flagged = models.FloatField(default=0)
    studied = models.PositiveIntegerField(default=0, help_text="Those that came with a study.")
    resumed = models.PositiveIntegerField(default=0, help_text="Those that go on from an earlier one.")
    values = models.PositiveIntegerField(default=0, help_text="How many different scores the compared have.")
    threshold = models.JSONField(null=True, help_text="The one that reads it: all that decides a flag.")
    chatbot = models.CharField(max_length=100, blank=True, help_text="The commonest version in its metadata.")
    kept = models.JSONField(default=dict, help_text="The counts of conversations that were deleted for their age.")
    changes = models.PositiveIntegerField(default=0, help_text="To its conversations, since it was added up.")
    accepted = models.BooleanField(default=False, help_text="A lead has said that comparisons start again here.")
    usual = models.FloatField(null=True, help_text="The flagged share that it was compared with.")
    findings = models.JSONField(default=dict, help_text="For each kind of alert that holds now, a sentence.")
    review = models.JSONField(null=True)

    class Meta:
        db_table = "monitoring_week"
        constraints = [models.UniqueConstraint(fields=["project", "criterion", "start"], name="one_week_a_criterion")]

    def __str__(self) -> str:
        return f"{self.criterion}, week of {self.start}"

    @property
    def share(self) -> float | None:
        return self.compared_flagged / self.compared if self.compared else None

    @property
    def checked(self) -> int:
        return self.conversations - self.studied - self.missing - self.left_out

    @property
    def remarks(self) -> list[str]:
        """What its counts hold besides new conversations that were meant to be scored."""
        said = {
            "came with a study, and are not compared": self.studied,
            "resume earlier ones": self.resumed,
            "left out by the daily cap": self.left_out,
        }
        return [f"{count:,} {words}" for words, count in said.items() if count]


class Watched(models.Model):
    """What a threshold made of one conversation. Weeks are sums of these, so only what has changed is read again."""

    week = models.ForeignKey(Week, models.CASCADE, related_name="watched", db_index=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    flagged = models.BooleanField(null=True, help_text="Null: unscored.")
    severity = models.FloatField(null=True, help_text="How far its score is beyond the threshold.")
    turn = models.PositiveIntegerField(default=0)
    chatbot = models.CharField(max_length=100, blank=True)
    studied = models.BooleanField(default=False, help_text="It came with a study, so it may be untypical.")
    resumed = models.BooleanField(default=False)
    done = models.BooleanField(default=False, help_text="A lead has taken it out of the inbox.")

    class Meta:
        db_table = "monitoring_watched"
        constraints = [models.UniqueConstraint(fields=["week", "transcript"], name="watched_once")]
        indexes = [models.Index(fields=["week", "-severity"], condition=models.Q(flagged=True), name="worst_first")]

    def __str__(self) -> str:
        return f"transcript {self.transcript_id} in week {self.week_id}"


class Scoring(models.Model):
    """Where a project's scoring as they come stands."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    horizon = models.BigIntegerField(default=0, help_text="The last transcript that was taken in.")
    looked = models.DateTimeField(null=True, help_text="Its last round. Null: one is wanted now.")
    versions = models.JSONField(default=list, help_text="The fingerprints that it could run then.")
    judged = models.JSONField(default=list, help_text="Every fingerprint that it has needed a judge for.")
    problems = models.JSONField(default=dict, help_text="For each criterion that it could not score, why.")
    day = models.DateField(null=True)
    calls = models.PositiveIntegerField(default=0, help_text="On that day.")

    class Meta:
        db_table = "monitoring_scoring"

    def __str__(self) -> str:
        return f"the scoring of project {self.project_id}"


class Arrival(models.Model):
    """A conversation that was taken in to be scored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    transcript = models.OneToOneField(Transcript, models.CASCADE, related_name="+")
    due = models.DateTimeField(null=True, help_text="It waits to be scored, from then. Null: no longer.")
    tries = models.PositiveSmallIntegerField(default=0)
    calls = models.PositiveIntegerField(default=0, help_text="What judging it takes.")
    day = models.DateField(null=True, help_text="The day whose cap it came under. Null: it needed no judge.")
    chance = models.FloatField(default=1, help_text="That the cap would let a judge score it.")
    left_out = models.BooleanField(default=False, help_text="By the cap. Scorers that call no judge still score it.")

    class Meta:
        db_table = "monitoring_arrival"
        indexes = [
            models.Index(fields=["project", "due"], condition=models.Q(due__isnull=False), name="waiting_arrivals"),
            models.Index(fields=["project", "day"], name="arrivals_by_day"),
        ]

    def __str__(self) -> str:
        return f"the arrival of transcript {self.transcript_id}"
