"""Why a conversation is rated, who is to rate it, and what they said."""

from typing import Any

from django.db import models
from django.dispatch import Signal
from django.utils import timezone

from annotate.accounts.models import Project, User
from annotate.ratings.sheet import Quote, title_of
from annotate.rubrics.models import CriterionVersion, RubricVersion
from annotate.rubrics.schema import Criterion
from annotate.transcripts.models import Transcript

ALL_TRANSCRIPTS = "all transcripts"
was_read = Signal()  # Sent inside the transaction, with the `reading`, whenever one is saved or revised.


class Drawn(models.TextChoices):
    RANDOM = "random"
    TARGETED = "targeted"
    UNKNOWN = "unknown"


class Band(models.IntegerChoices):
    FLAGGED = 0
    UNFLAGGED = 1
    UNSCORED = 2


class Draw(models.Model):
    """A set of conversations that were chosen in one way, for one purpose. Only a random one can certify.

    One by score has `bands`, and is targeted to all that do not weigh them. Only what it took has a place.
    """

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
    bands = models.JSONField(null=True, help_text="The size of each `Band` when it was drawn by score.")
    findings = models.JSONField(default=dict, help_text="What a weekly review had shown when it was last read.")
    queued = models.DateTimeField(default=timezone.now, help_text="Raters get the latest first.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "ratings_draw"

    def __str__(self) -> str:
        return f"{self.purpose}: {self.drawn}, {self.population}"

    @property
    def is_handed_out(self) -> bool:
        """One conversation at a time, along a random order."""
        return not self.imported and (self.drawn == Drawn.RANDOM or self.bands is not None)


class Place(models.Model):
    """A conversation's place in a draw. A declared population has them all from the start."""

    draw = models.ForeignKey(Draw, models.CASCADE, related_name="places", db_index=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="places")
    position = models.BigIntegerField(default=0, help_text="In the draw's random order.")
    number = models.PositiveIntegerField(null=True, help_text="It was the nth to be drawn. Null: not reached yet.")
    band = models.PositiveSmallIntegerField(null=True, choices=Band, help_text="Number 0 in one: it was rated before.")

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


class Rater(models.Model):
    """Whose ratings they are. The name belongs to the project, and grants no login."""

    class Practice(models.TextChoices):
        PASSED = "passed"
        NOT_PASSED = "not_passed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="raters")
    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    avoids = models.JSONField(default=list, help_text="The topics that they opted out of.")
    avoided_words = models.JSONField(default=dict, help_text="For each avoided topic, the keywords it has lost since.")
    practice = models.CharField(max_length=10, choices=Practice, blank=True)
    admitted = models.BooleanField(default=False, help_text="A lead let them start, whatever their mark.")
    # Running totals of their work in the queue, so that no page has to count it.
    done = models.PositiveIntegerField(default=0)
    seconds = models.FloatField(default=0)
    quick_done = models.PositiveIntegerField(default=0, help_text="Those of `done` that took one key.")
    quick_seconds = models.FloatField(default=0)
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
    """One answer. No answer is overwritten: a revision takes `current` over from the row before it."""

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
        CONTESTED = "contested"  # A "nothing wrong" that would have outvoted a violation.
        TEXT = "text"  # The answer to a free-text question, which is its note. It has no value.
        READING = "reading"  # Only of assignments: a first look stores a Reading, and no rating.

    class Filled(models.TextChoices):
        REST_FINE = "rest_fine"  # By "the remaining turns are fine".
        NOT_ASKED = "not_asked"  # By the criterion's ask_if.
        QUICK = "quick"  # By "nothing wrong". The value is n/a: clean, and on no level.

    VOTES = (Kind.RATING, Kind.EXTRA)

    # PostgreSQL takes nearly as long to check one key as to store the row. Versions go only with their project, and
    # that cannot go before its transcripts and raters, so those two keys guard all five.
    project = models.ForeignKey(Project, models.CASCADE, related_name="ratings", db_constraint=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="ratings")
    criterion = models.ForeignKey(CriterionVersion, models.CASCADE, related_name="ratings", db_constraint=False)
    rubric_version = models.ForeignKey(
        RubricVersion, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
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
        indexes = [models.Index(fields=["project"], condition=models.Q(kind="adjudication"), name="adjudications")]

    def __str__(self) -> str:
        return f"rating {self.pk}"

    @property
    def subject(self) -> tuple[int, int, int, int, str]:
        """What it answers. Two ratings of one subject are revisions of each other."""
        return self.transcript_id, self.rater_id, self.criterion_id, self.turn, self.kind

    @property
    def said(self) -> tuple[str, str, str, bool]:
        """What a revision must change."""
        return self.value, self.note, self.quote, self.filled == self.Filled.QUICK

    def title_in(self, criterion: Criterion) -> str:
        return title_of(criterion, self.value, self.filled)


class Reading(models.Model):
    """A conversation of the first look, with what its reader said. It is for learning, and decides no verdict."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="readings")
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="readings")
    searched = models.BooleanField(default=False, help_text="A lead found it, so it is no part of the varied sample.")
    rater = models.ForeignKey(Rater, models.CASCADE, null=True, related_name="+")
    fine = models.BooleanField(null=True)
    note = models.TextField(blank=True)
    quote = models.CharField(max_length=32, blank=True, help_text="turn:start:end, in code points.")
    ended = models.DateTimeField(null=True, help_text="Null: it is waiting for a reader.")

    class Meta:
        db_table = "ratings_reading"

    def __str__(self) -> str:
        return f"reading {self.pk}"

    @property
    def quoted(self) -> str:
        return self.quote and Quote.read(self.quote).text(self.transcript.messages)


class Opened(models.Model):
    """A lead has seen this conversation's scores or ratings, and can no longer rate it blind."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    beside_scores = models.DateTimeField(null=True, help_text="The last time that scores may have been in view too.")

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


class Overlap(models.TextChoices):
    FULL = "full"  # raters_per_item on every conversation.
    SHARE = "share"  # That on a random share, and one rater on the rest.
    SCREENING = "screening"  # The quick pass. As SHARE, but the others follow a violation or a doubt.


class Ties(models.TextChoices):
    RATER = "rater"  # One more is asked.
    ADJUDICATION = "adjudication"


class Queue(models.Model):
    """A project's settings for rating. `locks.py` says who may change its items and assignments, and when."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="queue")
    overlap = models.CharField(max_length=9, choices=Overlap, default=Overlap.FULL)
    overlap_percent = models.PositiveSmallIntegerField(default=20)
    ties = models.CharField(max_length=12, choices=Ties, default=Ties.RATER)
    lease_minutes = models.PositiveSmallIntegerField(default=30)
    daily_cap = models.PositiveIntegerField(null=True, blank=True)
    gold_percent = models.PositiveSmallIntegerField(default=10)
    repeat_percent = models.PositiveSmallIntegerField(default=0)
    pass_percent = models.PositiveSmallIntegerField(default=80)
    topic_field = models.CharField(max_length=100, blank=True, default="topics", help_text="A key of the metadata.")
    former_topic_fields = models.JSONField(default=list, blank=True, help_text="Opt-outs still go by their labels.")
    topic_rules = models.JSONField(default=dict, blank=True, help_text="Each topic, with its keywords.")
    shown_metadata = models.JSONField(default=list, blank=True, help_text="The keys that raters see.")
    piloting = models.BooleanField(default=False)
    has_practice = models.BooleanField(default=False)
    has_readings = models.BooleanField(default=False)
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

    def is_quick(self, raters_per_item: int) -> bool:
        """One key clears a conversation only where other raters will check a share of what it clears."""
        return self.overlap == Overlap.SCREENING and self.overlap_percent > 0 and raters_per_item > 1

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
    checked = models.BooleanField(default=False, help_text="It starts with a quick pass, and gets everyone even so.")
    imported = models.BooleanField(default=False)
    planned = models.PositiveIntegerField(help_text="Ratings that count for agreement. Later ones are extra.")
    needed = models.PositiveIntegerField(help_text="Ratings that finish it: more than planned after screening.")
    wanted = models.PositiveIntegerField(help_text="Ratings to hand out: more than needed for a tie, or on request.")
    free = models.PositiveIntegerField(help_text="Those of `wanted` that are neither done nor held.")
    may_break_tie = models.BooleanField(default=True)
    breaking_tie = models.BooleanField(default=False, help_text="One of `wanted` is for a tie, and is not done yet.")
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
        OUTDATED = "outdated"  # It was only read, or the rubric now asks other questions: they may be handed it again.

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
    def is_reading(self) -> bool:
        return self.kind == Rating.Kind.READING

    @property
    def is_submitted(self) -> bool:
        return self.ended is not None and self.state != self.State.SKIPPED
