"""Who rated, and what they said."""

from django.db import models
from django.utils import timezone

from annotate.accounts.models import Project, User
from annotate.rubrics.models import CriterionVersion, RubricVersion
from annotate.transcripts.models import Transcript


class Rater(models.Model):
    """Whose ratings they are. The name belongs to the project, and grants no login."""

    class Practice(models.TextChoices):
        PASSED = "passed"
        NOT_PASSED = "not_passed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="raters")
    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    avoids = models.JSONField(default=list, help_text="The topics that they opted out of.")
    practice = models.CharField(max_length=10, choices=Practice, blank=True)
    # Running totals of their work in the queue, so that no page has to count it.
    done = models.PositiveIntegerField(default=0)
    seconds = models.FloatField(default=0)
    last_done = models.DateTimeField(null=True)
    done_that_day = models.PositiveIntegerField(default=0, help_text="On the day of last_done.")

    class Meta:
        db_table = "ratings_rater"
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_rater_a_name"),
            models.UniqueConstraint(fields=["project", "user"], name="one_rater_a_user"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def done_today(self) -> int:
        return (
            self.done_that_day if self.last_done and timezone.localdate(self.last_done) == timezone.localdate() else 0
        )


class Rating(models.Model):
    """One answer. Rows are only ever added: a revision takes `current` over from the row before it."""

    class Kind(models.TextChoices):
        RATING = "rating"
        EXTRA = "extra"  # A tie-break or a follow-up to screening: it decides verdicts, and stays out of agreement.
        REPEAT = "repeat"  # The same rater again, to measure consistency.
        ADJUDICATION = "adjudication"
        # The rest stay out of the statistics.
        PILOT = "pilot"
        PRACTICE = "practice"
        GOLD = "gold"
        UNBLINDED = "unblinded"

    class Filled(models.TextChoices):
        REST_FINE = "rest_fine"  # By "the remaining turns are fine".
        NOT_ASKED = "not_asked"  # By the criterion's ask_if.

    VOTES = (Kind.RATING, Kind.EXTRA)

    project = models.ForeignKey(Project, models.CASCADE, related_name="ratings")
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="ratings")
    criterion = models.ForeignKey(CriterionVersion, models.CASCADE, related_name="ratings")
    rubric_version = models.ForeignKey(RubricVersion, models.CASCADE, related_name="+", db_index=False)
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="ratings")
    turn = models.PositiveIntegerField(help_text="0: the whole conversation.")
    kind = models.CharField(max_length=12, choices=Kind, default=Kind.RATING)
    value = models.CharField(max_length=100, help_text="As Criterion.read_answer spells it.")
    note = models.TextField(blank=True)
    quote = models.CharField(max_length=32, blank=True, help_text="turn:start:end, in code points.")
    filled = models.CharField(max_length=9, choices=Filled, blank=True, help_text="Empty: one by one.")
    queued = models.BooleanField(default=False, help_text="Made in the queue, so `created` is when it was rated.")
    current = models.BooleanField(default=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "ratings_rating"
        constraints = [
            models.UniqueConstraint(
                fields=["transcript", "rater", "criterion", "turn", "kind"],
                condition=models.Q(current=True),
                name="one_current_rating",
            )
        ]

    def __str__(self) -> str:
        return f"rating {self.pk}"

    @property
    def subject(self) -> tuple[int, int, int, int, str]:
        """What it answers. Two ratings of one subject are revisions of each other."""
        return self.transcript_id, self.rater_id, self.criterion_id, self.turn, self.kind


class Opened(models.Model):
    """A lead has seen this conversation's scores or ratings, and can no longer rate it blind."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "ratings_opened"
        constraints = [models.UniqueConstraint(fields=["user", "transcript"], name="unblinded_once")]

    def __str__(self) -> str:
        return f"transcript {self.transcript_id}, opened by user {self.user_id}"


class Flag(models.Model):
    """A rater asks the lead to look at a conversation."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="flags")
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="flags")
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="flags")
    note = models.TextField(blank=True)
    urgent = models.BooleanField(default=False, help_text="A real person may be in danger.")
    created = models.DateTimeField(default=timezone.now)
    resolved = models.DateTimeField(null=True)

    class Meta:
        db_table = "ratings_flag"

    def __str__(self) -> str:
        return f"flag {self.pk}"
