"""Storing scenarios, and starting and finishing runs of them."""

import json
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.documents import parse_document
from annotate.files.spelling import storable
from annotate.jobs.models import Job
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import current_rubric, require_rubric
from calibration.runs.models import Run, RunConversation, StoredScenarios
from calibration.runs.tasks import SAMPLES, play_run
from calibration.scenarios.runner import new_run_label
from calibration.scenarios.schema import ScenarioSet
from calibration.scorers.judge import JudgeScorer
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import RubricScorer
from calibration.scores.endpoints import chatbot_at
from calibration.scores.tasks import MAX_CALLS

MAX_CHARACTERS = 2_000_000
MAX_CONVERSATIONS = 2000


@transaction.atomic
def save_scenario_set(
    project: Project, name: str, text: str, by: User | None, replacing: StoredScenarios | None = None
) -> StoredScenarios:
    parsed = parse_document(text, ScenarioSet, "The scenarios")
    scenarios = parsed.scenarios
    # YAML's aliases let a short file stand for a huge one.
    texts = (each for scenario in scenarios for each in [*scenario.turns, scenario.system or "", scenario.description])
    played = (each for s in scenarios if s.user for each in [s.user.persona, s.user.goal, *s.user.pressure])
    if max(len(text), sum(map(len, texts)) + sum(map(len, played))) > MAX_CHARACTERS:
        raise Refusal(f"These scenarios hold over {MAX_CHARACTERS:,} characters. Split them into several sets.")
    if any(scenario.id != storable(scenario.id) for scenario in scenarios):
        raise Refusal("A scenario's id holds a character that cannot be stored. Retype it.")
    if version := current_rubric(project):
        parsed.check_rules(version.criterion_ids)
    stored = replacing or StoredScenarios(project=project)
    stored.name, stored.text, stored.count = name, text.replace("\r\n", "\n"), len(scenarios)
    stored.updated = timezone.now()
    try:
        stored.save()
    except IntegrityError as error:
        raise Conflict(f"Another set of scenarios is called {name}. Choose another name.") from error
    record(project, by, "scenarios.save", f"Saved the scenarios {name}")
    return stored


@transaction.atomic
def delete_scenario_set(stored: StoredScenarios, by: User | None) -> None:
    record(stored.project, by, "scenarios.remove", f"Removed the scenarios {stored.name}")
    stored.delete()


def start_run(
    project: Project,
    by: User | None,
    scenario_set: StoredScenarios,
    *,
    wait: bool = False,
    max_calls: int = MAX_CALLS,
    **choices: Any,
) -> Run:
    """`choices` are a Run's fields: a chatbot or a sample, repeats, and optionally the rest."""
    scenarios = parse_document(scenario_set.text, ScenarioSet, scenario_set.name)
    scenarios.check_rules(require_rubric(project).criterion_ids)
    document = json.dumps(storable(scenarios.model_dump(exclude_defaults=True)))
    run = Run(project=project, scenarios_name=scenario_set.name, scenarios_document=document, **choices)
    run.chatbot_name = run.chatbot.name if run.chatbot else SAMPLES[run.sample]
    run.name, run.label = run.name or run.chatbot_name, run.label or new_run_label()
    _check_size(run, max_calls)
    with transaction.atomic():
        run.save()
        RunConversation.objects.bulk_create(
            RunConversation(run=run, scenario=scenario.id, repeat=repeat)
            for repeat in range(1, run.repeats + 1)
            for scenario in scenarios.scenarios
        )
        record(project, by, "run.start", f"Started the run {run.name} of {scenario_set.name}")
        if not wait:
            carry_on(run, by)
    if wait:
        run.job = play_run.run(project, by, run=run.pk)
    return run


@transaction.atomic
def carry_on(run: Run, by: User | None) -> Job:
    """Plays what is not yet whole, and scores what the rubric's present scorers have not."""
    earlier = Run.objects.select_for_update().get(pk=run.pk).job
    if earlier and earlier.unfinished:
        raise Conflict("This run is still going. Wait for it, or cancel its job.")
    run.job = play_run.start(run.project, by, title=f"Run: {run.name}", run=run.pk)
    run.save(update_fields=["job"])
    return run.job


def _check_size(run: Run, max_calls: int) -> None:
    scenarios = run.scenarios.scenarios
    if (conversations := len(scenarios) * run.repeats) > MAX_CONVERSATIONS:
        raise Refusal(f"That is {conversations:,} conversations, and a run holds {MAX_CONVERSATIONS:,}. Repeat less.")
    played = sum(scenario.user.turns for scenario in scenarios if scenario.user)
    if played and run.user is None:
        raise Refusal("A model plays the user in some of these scenarios. Choose an endpoint for that.")
    resources = Resources(chatbot_at(run.judge) if run.judge else None, trusted_rubric=False)
    metrics = RubricScorer(require_rubric(run.project).rubric, resources).metrics
    replies = sum(scenario.length for scenario in scenarios)
    scopes = [each.scorer.criterion.scope for each in metrics if run.judge and isinstance(each.scorer, JudgeScorer)]
    judged = sum(replies if scope == "turn" else len(scenarios) for scope in scopes)
    if (calls := (replies + played + judged) * run.repeats) > max_calls:
        raise Refusal(f"This run needs {calls:,} calls, and the cap is {max_calls:,}. Raise the cap, or repeat less.")
