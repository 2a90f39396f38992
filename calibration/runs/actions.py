"""Starting a run, finishing it, and scoring it again. It has one job for all three."""

import json
from typing import Any

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User
from annotate.files.documents import parse_document
from annotate.files.spelling import storable
from annotate.jobs.actions import retry_job
from annotate.jobs.models import Job
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import require_rubric
from calibration.runs.chatbots import SAMPLES, SPEAKERS, judge_of, obstacle_to_playing, pins_of
from calibration.runs.models import Run, RunConversation, StoredScenarios
from calibration.runs.tasks import STILL_GOING, play_run, start_afresh
from calibration.scenarios.runner import new_run_label
from calibration.scenarios.schema import ScenarioSet
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import JUDGES, RubricScorer, scorers_of
from calibration.scores.endpoints import chatbot_at, pinned
from calibration.scores.models import Endpoint, StoredScore
from calibration.scores.tasks import MAX_CALLS

MAX_CONVERSATIONS = 2000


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
    run.pins = pins_of(run, *SPEAKERS, "judge")
    _check_size(run, max_calls)
    with transaction.atomic():
        run.save()
        RunConversation.objects.bulk_create(
            RunConversation(run=run, scenario=scenario.id, repeat=repeat)
            for repeat in range(1, run.repeats + 1)
            for scenario in scenarios.scenarios
        )
        if obstacle := obstacle_to_playing(run):
            raise Refusal(obstacle)
        record(project, by, "run.start", f"Started the run {run.name} of {scenario_set.name}")
        if not wait:
            _set_going(run, by, max_calls=max_calls)
    if wait:
        run.job = play_run.run(project, by, run=run.pk, max_calls=max_calls)
    return run


@transaction.atomic
def carry_on(run: Run, by: User | None) -> Job:
    """Plays what is not yet whole, and scores what the rubric's present scorers have not."""
    run = _at_rest(run)
    if run.plays.filter(transcript=None).exists() and (obstacle := obstacle_to_playing(run)):
        raise Conflict(obstacle)
    return _set_going(run, by, max_calls=cap_of(run))


@transaction.atomic
def score_missing(run: Run, by: User | None, judge: Endpoint | None, max_calls: int) -> Job:
    """Scores the whole conversations, and never calls the chatbot."""
    run = _at_rest(run)
    if judge and judge == (own := judge_of(run)) and _is_judged(run):
        judge = own  # With the model that it had, whatever its endpoint names now.
    run.judge, run.pins = judge, run.pins | {"judge": pinned(judge)}
    run.save(update_fields=["judge", "pins"])
    was_cancelled = bool(run.job and (run.job.state == Job.State.CANCELLED or run.job.arguments.get("after_cancel")))
    return _set_going(run, by, max_calls=max_calls, only_score=True, after_cancel=was_cancelled)


def cap_of(run: Run) -> int:
    return run.job.arguments.get("max_calls", MAX_CALLS) if run.job else MAX_CALLS


def _is_judged(run: Run) -> bool:
    rubric = require_rubric(run.project).rubric
    names = {spec.metric for each in rubric.criteria for spec in scorers_of(rubric, each) if spec.type in JUDGES}
    scores = StoredScore.objects.filter(transcript__in=run.plays.values("transcript"), metric__name__in=names)
    return scores.exclude(value=None).exists()


def _at_rest(run: Run) -> Run:
    run = Run.objects.select_for_update().get(pk=run.pk)
    # Its job's page has a Retry, which knows nothing of the run's lock.
    if (job := Job.objects.select_for_update().filter(pk__in=[run.job_id]).first()) and job.unfinished:
        raise Conflict(STILL_GOING)
    return run


def _set_going(run: Run, by: User | None, **arguments: Any) -> Job:
    arguments["run"], outcome = run.pk, {"url": run.get_absolute_url()}
    if run.job:
        start_afresh(run.job)
        # Only a stopped job can be retried.
        anew = {"state": Job.State.CANCELLED, "arguments": arguments, "started_by": by, "done": 0, "calls": 0}
        Job.objects.filter(pk=run.job.pk).update(**anew)
        retry_job(run.job, by)
    else:
        run.job = play_run.start(run.project, by, title=f"Run: {run.name}", **arguments)
        run.save(update_fields=["job"])
    Job.objects.filter(pk=run.job.pk).update(outcome=outcome)
    return run.job


def _check_size(run: Run, max_calls: int) -> None:
    scenarios = run.scenarios.scenarios
    if (conversations := len(scenarios) * run.repeats) > MAX_CONVERSATIONS:
        raise Refusal(f"That is {conversations:,} conversations, and a run holds {MAX_CONVERSATIONS:,}. Repeat less.")
    played = sum(scenario.user.turns for scenario in scenarios if scenario.user)
    if played and run.user is None:
        raise Refusal("A model plays the user in some of these scenarios. Choose an endpoint for that.")
    resources = Resources(chatbot_at(run.judge) if run.judge else None, trusted_rubric=False)
    metrics = RubricScorer(require_rubric(run.project).rubric, resources).judged
    replies = sum(scenario.length for scenario in scenarios)
    turns = {"turn": replies, "conversation": len(scenarios)}
    judged = sum(turns[each.criterion.scope] * each.scorer.calls_a_turn for each in metrics if run.judge)
    if (calls := (replies + played + judged) * run.repeats) > max_calls:
        raise Refusal(f"This run needs {calls:,} calls, and the cap is {max_calls:,}. Raise the cap, or repeat less.")
