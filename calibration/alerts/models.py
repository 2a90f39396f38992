import secrets
from datetime import timedelta
from functools import partial

from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.ratings.models import Flag

# From a week's Monday, for how long it is news. Raters may be weeks behind with a review.
NEWS, NEWS_OF_A_REVIEW = timedelta(weeks=3), timedelta(weeks=8)


class Alert(models.Model):
    """It holds no text from a conversation, so it may leave the server."""

    class Kind(models.TextChoices):
        RISE = "rise", "More conversations are being flagged"
        SILENT = "silent", "The metric has fallen silent"
        UNSCORED = "unscored", "Conversations are not being scored"
        OVER_TOLERANCE = "over_tolerance", "The violation rate is over the tolerance"
        THRESHOLD_BROKEN = "threshold_broken", "The threshold no longer holds"
        CRITICAL = "critical", "Conversations were flagged on a critical criterion"
        URGENT_FLAG = "urgent_flag", "A rater has raised an urgent flag"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind)
    criterion = models.CharField(max_length=100, blank=True, help_text="Its id in the rubric.")
    week = models.DateField(help_text="Its Monday.")
    flag = models.ForeignKey(Flag, models.CASCADE, null=True, related_name="+")
    hits = models.PositiveIntegerField(default=0, help_text="That week's, up to this alert.")
    detail = models.CharField(max_length=300, blank=True)
    created = models.DateTimeField(default=timezone.now)
    lapsed = models.BooleanField(default=False, help_text="What it told of no longer holds.")
    acknowledged = models.DateTimeField(null=True)
    acknowledged_by = models.CharField(max_length=150, blank=True)

    class Meta:
        db_table = "alerts_alert"

    def __str__(self) -> str:
        if self.kind == self.Kind.SILENT and not self.criterion:
            return "Conversations have stopped coming"
        return self.get_kind_display() + (f" ({self.criterion})" if self.criterion else "")

    @property
    def path(self) -> str:
        if self.kind == self.Kind.URGENT_FLAG:
            return reverse("ratings:flags", args=[self.project.slug])
        return f"{reverse('alerts:list', args=[self.project.slug])}#alert-{self.pk}"

    @property
    def is_old(self) -> bool:
        """Its week was history when it was raised, as when old logs are imported."""
        is_of_review = self.kind in (self.Kind.OVER_TOLERANCE, self.Kind.THRESHOLD_BROKEN)
        return self.created.date() >= self.week + (NEWS_OF_A_REVIEW if is_of_review else NEWS)


class Destination(models.Model):
    """An e-mail address or a webhook."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=320, help_text="The e-mail address, or the end of the webhook's host.")
    server = models.CharField(max_length=300, help_text="This server's address as it was added, for links.")
    encrypted_webhook = models.TextField(blank=True, help_text="Its address and its secret. Empty: e-mail.")

    class Meta:
        db_table = "alerts_destination"

    def __str__(self) -> str:
        return f"the webhook at {self.name}" if self.encrypted_webhook else self.name


class Delivery(models.Model):
    """One alert on its way to one destination."""

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries")
    destination = models.ForeignKey(Destination, models.CASCADE, related_name="deliveries")
    key = models.CharField(max_length=32, default=partial(secrets.token_hex, 16), help_text="The same at every try.")
    tries = models.PositiveSmallIntegerField(default=0)
    due = models.DateTimeField(null=True, default=timezone.now, db_index=True, help_text="Null: sent, or given up.")
    sent = models.DateTimeField(null=True)
    failure = models.CharField(max_length=300, blank=True)

    class Meta:
        db_table = "alerts_delivery"

    def __str__(self) -> str:
        return f"delivery {self.pk}"
