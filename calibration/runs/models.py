"""Stored scenarios, their runs, and each conversation of a run."""

from functools import cached_property

from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import Project
from annotate.files.documents import parse_document
from annotate.jobs.models import Job
from annotate.transcripts.models import Transcript
from calibration.scenarios.schema import ScenarioSet
from calibration.scores.models import Endpoint


class StoredScenarios(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    text = models.TextField(help_text="The scenario file as it was written, comments and all.")
    count = models.PositiveIntegerField()
    updated = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "runs_storedscenarios"
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_scenario_set_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("runs:scenario_set", args=[self.project.slug, self.pk])

    @cached_property
    def parsed(self) -> ScenarioSet:
        return parse_document(self.text, ScenarioSet, self.name)


class Run(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=100)
    label = models.CharField(max_length=32, help_text="Ends its transcripts' ids, and is their metadata's run.")
    scenarios_name = models.CharField(max_length=200)
    scenarios_document = models.TextField(help_text="A copy as JSON, which later edits leave alone.")
    chatbot_name = models.CharField(max_length=200)
    chatbot = models.ForeignKey(Endpoint, models.SET_NULL, null=True, related_name="+")
    sample = models.CharField(max_length=50, blank=True, help_text="A scripted chatbot, in place of an endpoint.")
    user = models.ForeignKey(Endpoint, models.SET_NULL, null=True, related_name="+")
    judge = models.ForeignKey(Endpoint, models.SET_NULL, null=True, related_name="+")
    pins = models.JSONField(default=dict, help_text="Those three endpoints as they were chosen, with no secret.")
    repeats = models.PositiveIntegerField()
    seed = models.IntegerField(default=0)
    temperature = models.FloatField(null=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "runs_run"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("runs:run", args=[self.project.slug, self.pk])

    @cached_property
    def scenarios(self) -> ScenarioSet:
        return ScenarioSet.model_validate_json(self.scenarios_document)


class RunConversation(models.Model):
    """One repeat of one scenario. Only a whole conversation becomes a transcript, so raters never meet a broken one."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="plays")
    scenario = models.CharField(max_length=100)
    repeat = models.PositiveIntegerField()
    transcript = models.ForeignKey(Transcript, models.CASCADE, null=True, related_name="+")
    draft = models.JSONField(null=True, help_text="The conversation so far, until it is whole.")
    cause = models.TextField(blank=True, help_text="Why it broke off.")

    class Meta:
        db_table = "runs_play"
        constraints = [models.UniqueConstraint(fields=["run", "scenario", "repeat"], name="one_play_a_repeat")]

    def __str__(self) -> str:
        return f"{self.scenario}, repeat {self.repeat}"
