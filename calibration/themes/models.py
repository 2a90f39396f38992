from django.db import models
from django.urls import reverse

from annotate.accounts.models import Project, User
from annotate.ratings.models import Reading

LONGEST_NAME = 200


class Theme(models.Model):
    """A kind of failure that the first look's notes have in common."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=LONGEST_NAME, blank=True, help_text="Empty: its first note stands for it.")
    kept = models.BooleanField(default=False, help_text="A lead has worked on it, so grouping may only add to it.")
    criterion = models.CharField(max_length=100, blank=True, help_text="The id of the one that was made from it.")

    class Meta:
        db_table = "themes_theme"

    def __str__(self) -> str:
        return f"theme {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("themes:theme", args=[self.project.slug, self.pk])


class Filing(models.Model):
    """Where a note belongs. One that has no filing is yet to be grouped."""

    reading = models.OneToOneField(Reading, models.CASCADE, related_name="+")
    theme = models.ForeignKey(Theme, models.CASCADE, null=True, related_name="filings", help_text="Null: left out.")

    class Meta:
        db_table = "themes_filing"

    def __str__(self) -> str:
        return f"filing {self.pk}"


class Change(models.Model):
    """The themes as they stood before someone changed them. It needs its user, so no archive takes its loose keys."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    by = models.ForeignKey(User, models.CASCADE, related_name="+")
    what = models.CharField(max_length=100, help_text="It quotes no note.")
    themes = models.JSONField(help_text="[theme, name, kept]")
    filings = models.JSONField(help_text="[reading, theme]")

    class Meta:
        db_table = "themes_change"

    def __str__(self) -> str:
        return self.what
