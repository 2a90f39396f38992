import json

from django.db import models
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.transcripts.conversation import Conversation, Message


class Transcript(models.Model):
    """One conversation. It never changes once stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="transcripts")
    key = models.CharField(max_length=255, help_text="Its id in the user's files.")
    sha256 = models.CharField(max_length=64, help_text="Of its messages.")
    position = models.BigIntegerField(help_text="Its place in the project's one fixed random order.")
    length = models.PositiveIntegerField(help_text="How many messages it has.")
    assistant_turns = models.JSONField()
    opening = models.CharField(max_length=160, help_text="Its first words, for lists.")
    scenario = models.CharField(max_length=255, blank=True)
    metadata = models.JSONField(default=dict)
    time = models.DateTimeField(default=timezone.now, help_text="When it took place, or else when it was stored.")
    continues = models.CharField(max_length=255, blank=True, help_text="The id of the conversation that it resumes.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "transcripts_transcript"
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_transcript_an_id")]
        indexes = [
            models.Index(fields=["project", "position"]),
            models.Index(fields=["project", "time"], name="transcripts_by_time"),
            models.Index(fields=["project", "created"], name="transcripts_by_arrival"),
            models.Index(fields=["project", "sha256"], name="transcripts_by_text"),
            models.Index(
                fields=["project", "scenario"], condition=models.Q(scenario__gt=""), name="transcripts_played"
            ),
            models.Index(fields=["project", "id"], name="transcripts_in_order"),
            models.Index(
                fields=["project", "continues"], condition=models.Q(continues__gt=""), name="transcripts_resumed"
            ),
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def messages(self) -> list[Message]:
        return json.loads(self.text.messages)

    def as_conversation(self) -> Conversation:
        return Conversation(self.key, self.messages, self.metadata, self.time)


class TranscriptText(models.Model):
    """A table of its own, so that queue and count queries never read past the messages."""

    transcript = models.OneToOneField(Transcript, models.CASCADE, primary_key=True, related_name="text")
    messages = models.TextField(help_text="One JSON array, which an export can pass on without parsing it.")

    class Meta:
        db_table = "transcripts_transcripttext"

    def __str__(self) -> str:
        return f"the text of transcript {self.pk}"


class TranscriptWords(models.Model):
    """What a search finds it by. It is made from the transcript, so it stays out of archives."""

    transcript = models.OneToOneField(Transcript, models.CASCADE, primary_key=True, related_name="words")
    words = models.TextField(help_text="Its terms, as words.py makes them.")

    class Meta:
        db_table = "transcripts_transcriptwords"

    def __str__(self) -> str:
        return f"the words of transcript {self.pk}"


class Expired(models.Model):
    """A transcript that was deleted for its age. Its week still counts it, so it must not come in again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    position = models.BigIntegerField(help_text="It stands for the conversation's id, which is not kept.")
    sha256 = models.CharField(max_length=64)

    class Meta:
        db_table = "transcripts_expired"
        indexes = [models.Index(fields=["project", "position"], name="expired_by_position")]

    def __str__(self) -> str:
        return f"the transcript that was at {self.position}"


class Survivor(models.Model):
    """It stayed when those of its age were deleted. Its score had a part in that, so draws pass it by."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    transcript = models.OneToOneField(Transcript, models.CASCADE, related_name="survivor")

    class Meta:
        db_table = "transcripts_survivor"

    def __str__(self) -> str:
        return f"the survivor {self.transcript_id}"
