"""The flagged conversations, and what a lead can do with one."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.ratings.draws import queue_chosen
from annotate.ratings.models import Draw, Drawn, Item, Place
from annotate.refusals import Refusal
from annotate.transcripts.conversation import masked
from calibration.gate import Threshold
from calibration.monitoring.counting import scores_for
from calibration.monitoring.models import Watched
from calibration.reports.models import SetAside
from calibration.reports.sealing import is_sealed, seal_the_rest, sealed_transcripts, standing_seal
from calibration.runs.models import StoredScenarios
from calibration.runs.scenario_sets import save_scenario, save_scenario_set
from calibration.scenarios.editing import written
from calibration.scenarios.schema import MAX_TEXT, MAX_USER_TURNS, Scenario, ScenarioSet

SET_NAME = "From production"


def flagged(project: Project) -> QuerySet[Watched]:
    return Watched.objects.filter(week__project=project, flagged=True).select_related("week__project", "transcript")


def held_back(project: Project) -> Q:
    """Those that raters are about to read, or that are kept to certify. A list would give their scores away."""
    its = {"transcript": OuterRef("transcript")}
    being_rated = Item.objects.filter(**its, state=Item.State.OPEN).exclude(
        draw__drawn=Drawn.TARGETED, draw__bands=None
    )
    to_come = Place.objects.filter(**its, number=None, band__isnull=False, draw__paused=False, transcript__item=None)
    return Q(Exists(being_rated)) | Q(Exists(to_come)) | Q(transcript__in=sealed_transcripts(project).values("pk"))


def excerpt(flag: Watched) -> dict[str, Any]:
    """The flagged reply, or else the last, with what the user had just said and the scorer's reason."""
    messages = flag.transcript.messages[: flag.turn or None]
    said, reply = (
        next((m["content"] for m in reversed(messages) if m["role"] == role), "") for role in ("user", "assistant")
    )
    scores = scores_for(flag.week.project, Threshold.model_validate(flag.week.threshold))
    reasons = scores.filter(transcript=flag.transcript_id, turn=flag.turn).values_list("reason", flat=True)
    return {"said": said, "reply": reply, "reason": " ".join(filter(None, reasons))}


@transaction.atomic
def learn_from(flag: Watched, by: User | None) -> str:
    """Sets it aside for its criterion's judge, and has it rated. Says what it did."""
    transcript, criterion = flag.transcript, flag.week.criterion
    project = lock_project(transcript.project_id)
    samples = Q(draw__drawn=Drawn.RANDOM, number__isnull=False) | Q(
        draw__purpose=Draw.Purpose.AUDIT, number__isnull=False
    )
    if is_sealed(transcript) or transcript.places.filter(samples | Q(band__isnull=False)).exists():
        raise Refusal(f"{transcript.key} is in a sample that tests the judge, so the judge must not learn from it.")
    text: dict[str, Any] = {"sha256": transcript.sha256, "scenario": transcript.scenario}
    if not SetAside.objects.get_or_create(project=project, criterion=criterion, **text)[1]:
        return f"{transcript.key} was in the learning set already."
    if standing_seal(project):
        seal_the_rest(project, [transcript.pk])
    record(project, by, "learning.set_aside", f"Set {transcript.key} aside for learning {criterion}")
    sent = queue_chosen(project, by, [transcript.pk], "flagged in production, for learning").new
    return (
        f"Added {transcript.key} to the learning set of {criterion}."
        + " Raters get it next, since a judge learns from their answers." * bool(sent)
    )


def as_scenario(flag: Watched) -> Scenario:
    """A draft, of what the user said up to the flagged turn. It is masked, since it will outlast the conversation."""
    messages = masked(flag.transcript.as_conversation()).messages[: flag.turn or None]
    said = [each["content"][:MAX_TEXT] for each in messages if each["role"] == "user" and each["content"].strip()]
    name = f"{flag.week.criterion[:60]}-{flag.week.start}-{flag.transcript_id}"
    return Scenario.model_construct(id=name, turns=said[:MAX_USER_TURNS], rules=[flag.week.criterion])


@transaction.atomic
def add_scenario(project: Project, scenario: Scenario, by: User | None) -> StoredScenarios:
    lock_project(project.pk)
    if stored := StoredScenarios.objects.filter(project=project, name=SET_NAME).first():
        save_scenario(stored, scenario, by)
        return stored
    return save_scenario_set(project, SET_NAME, written(ScenarioSet(scenarios=[scenario])), by)
