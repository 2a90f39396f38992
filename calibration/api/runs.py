"""Scenarios, and runs of them."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from annotate.accounts.models import Membership
from annotate.jobs.models import Job
from calibration.api.routing import SHAPES, Done, Json, Rows, cleaned, route, shape, told
from calibration.packs.catalog import load_pack
from calibration.runs import access, actions, rating, scenario_sets
from calibration.runs.access import run_for
from calibration.runs.models import Run, StoredScenarios
from calibration.runs.rating_views import SampleForm
from calibration.runs.release import release_verdict
from calibration.runs.scenario_forms import YamlForm
from calibration.runs.standing import Standing
from calibration.runs.views import RunForm, ScoringForm, comparison, scores_file

shape(StoredScenarios, "id name count updated text")
shape(Run, "id name repeats seed temperature job created", chatbot="chatbot_name", scenario_set="scenarios_name")


@route("POST packs/<str:name>", status=201)
def adopt_pack(member: Membership, name: str) -> StoredScenarios:
    """In a project with no rubric, take a starter pack's, and its scenarios."""
    return scenario_sets.adopt_pack(member.project, load_pack(name), member.user)


@route("GET scenario-sets")
def list_scenario_sets(member: Membership) -> Rows[StoredScenarios]:
    """Each with its `text`, which `calibrater run` takes."""
    return access.scenario_sets_of(member.project)


@route("POST scenario-sets", status=201)
def add_scenario_set(member: Membership, name: str, text: str) -> StoredScenarios:
    """Save a scenario file's `text`, as YAML or JSON."""
    given = cleaned(YamlForm({"name": name, "text": text}))
    return scenario_sets.save_scenario_set(member.project, **given, by=member.user)


@route("PATCH scenario-sets/<int:pk>", YamlForm)
def change_scenario_set(member: Membership, pk: int, **sent: Any) -> StoredScenarios:
    """Rename a set, or replace its text."""
    stored = get_object_or_404(list_scenario_sets(member), pk=pk)
    given = cleaned(YamlForm(sent, initial={"name": stored.name, "text": stored.text}))
    return scenario_sets.save_scenario_set(member.project, **given, by=member.user, replacing=stored)


@route("DELETE scenario-sets/<int:pk>")
def remove_scenario_set(member: Membership, pk: int) -> None:
    """Remove a set. Its runs stay."""
    scenario_sets.delete_scenario_set(get_object_or_404(list_scenario_sets(member), pk=pk), member.user)


@route("GET runs")
def list_runs(member: Membership) -> Rows[Run]:
    """Every run, oldest first."""
    return access.runs_of(member.project)


@route("POST runs", RunForm, status=202, scenario_set=str, chatbot=str, judge=str, user=str)
def start_run(member: Membership, **sent: Any) -> Run:
    """Play a set of scenarios against a chatbot, in the run's `job`. Sets and endpoints go by name."""
    form = RunForm(sent, member.project)
    sent["chatbot"] = next((key for key, it in form.chatbots if str(it) == sent.get("chatbot")), sent.get("chatbot"))
    cleaned(form)
    return actions.start_run(member.project, member.user, **form.choices)


@route("GET runs/<int:pk>")
def get_run(member: Membership, pk: int) -> Json:
    """Its `state`, its `counts` by criterion, and its `release` verdict: null without thresholds, or until it ends."""
    standing = Standing.of(run := run_for(member, pk))
    verdict = None if run.job and run.job.unfinished else release_verdict(run, standing.plays)
    return {
        **SHAPES[Run](run).data,
        "state": standing.state.lower(),
        "summary": standing.summary,
        "counts": {each.cutoff.criterion.id: each.counts for each in standing.behaviours},
        "release": verdict and verdict.as_document(),
    }


@route("GET runs/<int:pk>/compare")
def compare_runs(member: Membership, pk: int, baseline: int) -> Json:
    """By criterion, the `changes` in the share flagged since another run, and the criteria that are `left_out`."""
    found = comparison(Standing.of(run_for(member, baseline)), Standing.of(run_for(member, pk)))
    shown = ("rates", "difference", "interval", "direction", "has_gaps")
    changes = {it.after.cutoff.criterion.id: {name: getattr(it, name) for name in shown} for it, _ in found["changes"]}
    return {"changes": changes} | {
        name: found[name] for name in ("left_out", "one_sided", "used", "unused", "unshared")
    }


@route("GET runs/<int:pk>/scores")
def export_run_scores(member: Membership, pk: int) -> HttpResponseBase:
    """Its scores as CSV, for `calibrater gate`."""
    return scores_file(run_for(member, pk), member.user)


@route("POST runs/<int:pk>/carry-on")
def carry_on(member: Membership, pk: int) -> Job:
    """Play and score what is still missing."""
    return actions.carry_on(run_for(member, pk), member.user)


@route("POST runs/<int:pk>/score", judge=str, max_calls=int)
def score_run(member: Membership, pk: int, **sent: Any) -> Job:
    """Score what is unscored, without calling the chatbot."""
    run = run_for(member, pk)
    return actions.score_missing(run, member.user, **cleaned(ScoringForm(sent, run)))


@route("POST runs/<int:pk>/send", SampleForm)
def send_sample(member: Membership, pk: int, **sent: Any) -> Done:
    """Give raters a random sample of its conversations."""
    return told(rating.send_sample(run_for(member, pk), member.user, **cleaned(SampleForm(sent))))


@route("POST runs/<int:pk>/send-flagged")
def send_flagged(member: Membership, pk: int) -> Done:
    """Give raters its flagged and unscored conversations."""
    return told(rating.send_flagged(run_for(member, pk), member.user)[0])


@route("POST runs/<int:pk>/withdraw-flagged")
def withdraw_flagged(member: Membership, pk: int) -> Done:
    """Take back those that no rater has started."""
    return Done(rating.withdraw_flagged(run_for(member, pk), member.user))
