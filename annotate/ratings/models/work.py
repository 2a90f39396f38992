"""Who is to rate what."""

from typing import Any

from django.db import models
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.ratings.models.draws import Draw
from annotate.ratings.models.ratings import Rater, Rating
from annotate.transcripts.models import Transcript


class Overlap(models.TextChoices):
    FULL = "full"  # raters_per_item on every conversation.
    SHARE = "share"  # That on a random share, and one rater on the rest.
    SCREENING = "screening"  # As SHARE, but the others follow when that one rater sees a violation.


class Queue(models.Model):
    """A project's settings for rating. Every change to its items and assignments locks this row first."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="queue")
    overlap = models.CharField(max_length=9, choices=Overlap, default=Overlap.FULL)
    overlap_percent = models.PositiveSmallIntegerField(default=20)
    lease_minutes = models.PositiveSmallIntegerField(default=30)
    daily_cap = models.PositiveIntegerField(null=True, blank=True)
    gold_percent = models.PositiveSmallIntegerField(default=10)
    repeat_percent = models.PositiveSmallIntegerField(default=0)
    pass_percent = models.PositiveSmallIntegerField(default=80)
    topic_field = models.CharField(max_length=100, blank=True, default="topics", help_text="A key of the metadata.")
    topic_rules = models.JSONField(default=dict, blank=True, help_text="Each topic, with its keywords.")
    shown_metadata = models.JSONField(default=list, blank=True, help_text="The keys that raters see.")
    piloting = models.BooleanField(default=False)
    has_practice = models.BooleanField(default=False)
    rubric_number = models.PositiveIntegerField(default=0, help_text="The version that its items are arranged for.")
    # Counts up to a transcript's primary key, so that a page only has to count what is newer.
    counted_to = models.BigIntegerField(default=0)
    transcripts = models.PositiveIntegerField(default=0)
    items = models.PositiveIntegerField(default=0)
    items_counted_to = models.BigIntegerField(default=0)

    class Meta:
        db_table = "ratings_queue"

    def __str__(self) -> str:
        return f"the queue of project {self.pk}"

    def shown_of(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """All of a transcript's metadata that a rater may see."""
        return {key: metadata[key] for key in self.shown_metadata if key in metadata}


class Item(models.Model):
    """The rating of one conversation, however many draws hold it."""

    class State(models.TextChoices):
        OPEN = "open"
        FINISHED = "finished"
        SHORT = "short"  # It lacks ratings, and nobody is left who would give them.

    SOONEST = -1

    project = models.ForeignKey(Project, models.CASCADE, related_name="items")
    transcript = models.OneToOneField(Transcript, models.CASCADE, related_name="item")
    draw = models.ForeignKey(Draw, models.SET_NULL, null=True, related_name="items", help_text="The first to hold it.")
    rank = models.BigIntegerField(default=0, help_text="Lower goes out first, then older.")
    overlap = models.CharField(max_length=9, choices=Overlap, default=Overlap.FULL)
    imported = models.BooleanField(default=False)
    planned = models.PositiveIntegerField(help_text="Ratings that count for agreement. Later ones are extra.")
    needed = models.PositiveIntegerField(help_text="Ratings that finish it: more than planned after screening.")
    wanted = models.PositiveIntegerField(help_text="Ratings to hand out: more than needed for a tie, or on request.")
    free = models.PositiveIntegerField(help_text="Those of `wanted` that are neither done nor held.")
    may_break_tie = models.BooleanField(default=True)
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    finished_under = models.PositiveIntegerField(default=0, help_text="The rubric version it last closed under.")
    split = models.FloatField(default=0, help_text="How badly raters disagree, less what is adjudicated. 0: not.")

    class Meta:
        db_table = "ratings_item"
        indexes = [
            models.Index(fields=["project", "rank", "id"], condition=models.Q(free__gt=0), name="items_on_offer"),
            models.Index(fields=["project", "-split", "id"], condition=models.Q(split__gt=0), name="items_split"),
            models.Index(fields=["project", "state"], name="items_by_state"),
        ]

    def __str__(self) -> str:
        return f"item {self.pk}"


class Assignment(models.Model):
    """One rater's turn at one conversation."""

    class State(models.TextChoices):
        HELD = "held"
        EXPIRED = "expired"  # Its place is free again, but its answers are still welcome.
        DONE = "done"
        SKIPPED = "skipped"
        PASSED = "passed"  # Never shown: its topic is one that the rater avoids, or they had seen its ratings.
        OUTDATED = "outdated"  # The rubric now asks other questions, so it may be handed to them again.

    project = models.ForeignKey(Project, models.CASCADE, related_name="assignments", db_index=False)
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="assignments", db_index=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="assignments", db_index=False)
    draw = models.ForeignKey(Draw, models.SET_NULL, null=True, related_name="+", db_index=False)
    kind = models.CharField(max_length=12, choices=Rating.Kind, default=Rating.Kind.RATING)
    state = models.CharField(max_length=8, choices=State, default=State.HELD)
    rubric_number = models.PositiveIntegerField()
    asks_after = models.PositiveIntegerField(default=0, help_text="It asks only criteria newer than this version.")
    given = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField()
    ended = models.DateTimeField(null=True)
    seconds = models.FloatField(null=True)
    draft = models.TextField(blank=True, help_text="The page's unsent fields, as JSON.")
    right = models.PositiveIntegerField(null=True, help_text="Practice and gold: criteria answered as the key does.")
    marked = models.PositiveIntegerField(null=True)

    class Meta:
        db_table = "ratings_assignment"
        constraints = [
            models.UniqueConstraint(fields=["rater"], condition=models.Q(state="held"), name="one_held_a_rater"),
        ]
        indexes = [
            models.Index(fields=["transcript", "rater"], name="assignments_of_transcript"),
            models.Index(fields=["rater", "state", "ended"], name="assignments_of_rater"),
            models.Index(fields=["project", "state", "kind"], name="assignments_by_state"),
        ]

    def __str__(self) -> str:
        return f"assignment {self.pk}"

    @property
    def is_vote(self) -> bool:
        """Whether it takes one of its item's places."""
        return self.kind in Rating.VOTES

    @property
    def is_submitted(self) -> bool:
        return self.ended is not None and self.state != self.State.SKIPPED
