from django.db import models
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.ratings.models import Draw


class Plan(models.Model):
    """What the lead has to spend, and on what. Sizes are not stored: each stage is sized when it starts."""

    class Aim(models.TextChoices):
        RATE = "rate", "Show how often the chatbot fails"
        CERTIFICATE = "certificate", "Certify the judge"

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    aim = models.CharField(max_length=11, choices=Aim)
    raters = models.PositiveIntegerField()
    hours = models.FloatField(help_text="From each, since `created`.")
    rate = models.FloatField(help_text="The percentage of violations that the lead expects.")
    minutes = models.FloatField(help_text="For a full sheet, until that is measured.")
    quick_minutes = models.FloatField(help_text="For “nothing wrong”, until that is measured.")
    metric = models.CharField(max_length=100, blank=True, help_text="To draw by. Empty: the one with most scores.")
    skipped = models.JSONField(default=list, help_text="Names of stages.")
    draw = models.ForeignKey(Draw, models.SET_NULL, null=True, related_name="+")
    holds_all = models.BooleanField(default=False, help_text="It paused the draw from all transcripts.")
    queue_before = models.JSONField(null=True, help_text="The settings that its draw replaced, until they are back.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "plans_plan"

    def __str__(self) -> str:
        return f"{self.get_aim_display()}, with {self.raters:,} × {self.hours:g} hours and a guess of {self.rate:g}%"
