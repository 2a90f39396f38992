import json
from functools import cached_property
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.jobs.models import Blob
from annotate.rubrics.models import RubricVersion
from annotate.transcripts.models import Transcript
from calibration.gate import Thresholds

# Keys into `annotate` have related_name="+", so that no rater's template can reach a result through them.


class Report(models.Model):
    """One calibration. It never changes, and keeps the evidence that it was computed from."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    rubric_version = models.ForeignKey(RubricVersion, models.CASCADE, related_name="+")
    evidence = models.ForeignKey(Blob, models.RESTRICT, related_name="+")
    evidence_sha256 = models.CharField(max_length=64)
    marks = models.JSONField(help_text="Where the project's data stood, to tell when they have moved on.")
    ratings = models.PositiveBigIntegerField()
    summary = models.CharField(max_length=200)
    created = models.DateTimeField(default=timezone.now)
    text = models.TextField(help_text="The document. Not a JSON column, since PostgreSQL would reorder its keys.")
    pairs = models.TextField(default="", help_text="Its figures for pairs of raters, a line for each criterion.")

    class Meta:
        db_table = "reports_report"
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_report_a_number")]

    def __str__(self) -> str:
        return f"Report {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("reports:report", args=[self.project.slug, self.number])

    @cached_property
    def document(self) -> dict[str, Any]:
        """It may lack the figures for pairs of raters, which grow with the square of the panel."""
        return json.loads(self.text)

    def whole_document(self) -> dict[str, Any]:
        document = json.loads(self.text)
        for criterion, line in zip(document["criteria"], self.pairs.splitlines(), strict=False):
            criterion["agreement"] |= json.loads(line)
        return document

    def pairs_on(self, index: int) -> dict[str, Any]:
        """What a criterion's `agreement` lacks. Nothing, in a report that was stored with them in its text."""
        return json.loads(self.pairs.split("\n", index + 1)[index]) if self.pairs else {}

    @staticmethod
    def columns_for(document: dict[str, Any]) -> dict[str, str]:
        apart, criteria = ["pairs", "heat_map"], document["criteria"]
        lines = (json.dumps({key: each["agreement"][key] for key in apart}, allow_nan=False) for each in criteria)
        rest = [each | {"agreement": each["agreement"] | dict.fromkeys(apart)} for each in criteria]
        return {"text": json.dumps(document | {"criteria": rest}, allow_nan=False), "pairs": "\n".join(lines)}


class Release(models.Model):
    """A thresholds file that an admin stood behind. The highest number is in force, so going back adds one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    number = models.PositiveIntegerField()
    report = models.ForeignKey(Report, models.RESTRICT, related_name="releases")
    restores = models.PositiveIntegerField(null=True, help_text="The number of the release that it goes back to.")
    note = models.CharField(max_length=500, blank=True)
    released_by = models.CharField(max_length=150, blank=True, help_text="Empty: the command line.")
    created = models.DateTimeField(default=timezone.now)
    text = models.TextField(help_text="The thresholds file, as JSON.")

    class Meta:
        db_table = "reports_release"
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_release_a_number")]

    def __str__(self) -> str:
        return f"Release {self.number}"

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds.model_validate_json(self.text)


class BoardText(models.Model):
    """What a lead has typed for the board's page, since no data say it."""

    report = models.OneToOneField(Report, models.CASCADE, related_name="+")
    chatbot = models.CharField("the chatbot’s version", max_length=200, blank=True)
    qualifications = models.TextField("the raters’ qualifications", max_length=2000, blank=True)
    actions = models.TextField("actions: what will be done, by whom and when", max_length=2000, blank=True)

    class Meta:
        db_table = "reports_boardtext"

    def __str__(self) -> str:
        return f"board text {self.pk}"


class SignOff(models.Model):
    report = models.ForeignKey(Report, models.CASCADE, related_name="sign_offs")
    name = models.CharField(max_length=200, help_text="As they typed it, with their position.")
    account = models.CharField(max_length=150)
    substance = models.JSONField(help_text="The finding and the text, as they stood.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "reports_signoff"

    def __str__(self) -> str:
        return f"sign-off {self.pk}"


class SetAside(models.Model):
    """A text that is in a criterion's learning set, with the whole of its scenario.

    It names no transcript, so that deleting one and importing it again does not make it new to a judge.
    """

    FIRST_LOOK = "(first look)"  # In place of a criterion. Like any id that the rubric lacks, it holds for them all.

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, help_text="Its id in the rubric.")
    sha256 = models.CharField(max_length=64)
    scenario = models.CharField(max_length=255, blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "reports_setaside"
        constraints = [
            models.UniqueConstraint(fields=["project", "criterion", "sha256", "scenario"], name="set_aside_once")
        ]

    def __str__(self) -> str:
        return f"text {self.pk}, set aside"


class Origin(models.Model):
    """When a person last shaped a version that was made here, or one behind it. In seconds since 1970. 0: never."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, help_text="Its id in the rubric.")
    recipe = models.CharField(max_length=16)
    edited_here = models.FloatField(default=0, help_text="On the judge's page.")
    edited_outside = models.FloatField(default=0, help_text="In the rubric, with who knows what in view.")

    class Meta:
        db_table = "reports_origin"
        constraints = [models.UniqueConstraint(fields=["project", "criterion", "recipe"], name="one_origin")]

    def __str__(self) -> str:
        return f"origin {self.pk}"

    @property
    def last_edited(self) -> float:
        return max(self.edited_here, self.edited_outside)


class Seal(models.Model):
    """While it stands, leads do not see the conversations that are to certify, so no metric can be tuned to them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    percent = models.PositiveSmallIntegerField(null=True, help_text="Of all transcripts. Null: those drawn at random.")
    reported = models.DateTimeField(null=True, help_text="The last report before it. It covered what was rated then.")
    created = models.DateTimeField(default=timezone.now)
    lifted = models.DateTimeField(null=True)

    class Meta:
        db_table = "reports_seal"
        constraints = [models.UniqueConstraint(fields=["project"], condition=models.Q(lifted=None), name="one_seal")]

    def __str__(self) -> str:
        return f"seal {self.pk}"


class Opening(models.Model):
    """A conversation of the sealed share that has been seen."""

    seal = models.ForeignKey(Seal, models.CASCADE, related_name="openings")
    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="+")
    at = models.DateTimeField(null=True, help_text="Null: it was in view before the seal was set.")

    class Meta:
        db_table = "reports_opening"
        constraints = [models.UniqueConstraint(fields=["seal", "transcript"], name="opened_once")]

    def __str__(self) -> str:
        return f"opening {self.pk}"


class Exposure(models.Model):
    """A conversation whose ratings have been outside: in an export, or in the project that they came from."""

    transcript = models.OneToOneField(Transcript, models.CASCADE, related_name="+")
    at = models.DateTimeField()

    class Meta:
        db_table = "reports_exposure"

    def __str__(self) -> str:
        return f"exposure {self.pk}"


class SeenAndDeleted(models.Model):
    """A deleted conversation whose ratings had been in view. One that comes with its id or its text is not new."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    sha256 = models.CharField(max_length=64)
    at = models.DateTimeField(help_text="When they came into view.")

    class Meta:
        db_table = "reports_seenanddeleted"

    def __str__(self) -> str:
        return f"text {self.pk}, seen and deleted"


class ImportedLook(models.Model):
    """What a report saw of a criterion in the project that exported these ratings or scores."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, help_text="Its id in the rubric.")
    at = models.FloatField(help_text="Seconds since 1970.")
    look = models.JSONField()  # Empty when all that is known is that a report showed misses then.

    class Meta:
        db_table = "reports_importedlook"
        constraints = [models.UniqueConstraint(fields=["project", "criterion", "at"], name="one_imported_look")]

    def __str__(self) -> str:
        return f"look {self.pk}"


class ImportedCoverage(models.Model):
    """What a random draw covered, in the project that exported its ratings."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    criterion = models.CharField(max_length=100, help_text="Its id in the rubric.")
    population = models.CharField(max_length=255)
    details = models.JSONField()

    class Meta:
        db_table = "reports_importedcoverage"

    def __str__(self) -> str:
        return f"coverage {self.pk}"
