"""The pages for scenarios, for starting a run, and for its results."""

import math
from dataclasses import dataclass
from io import StringIO
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from annotate.accounts.access import project_view
from annotate.accounts.activity import record
from annotate.accounts.models import Membership, Project, Role
from annotate.ratings.answering import record_opened
from annotate.ratings.models import Opened
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.gate.thresholds import Outcome, Reading
from calibration.packs.catalog import CAVEAT, PACKS, load_pack
from calibration.reports.sealing import sealed_transcripts
from calibration.runs import actions
from calibration.runs.access import (
    behaviours_of,
    gated_thresholds,
    plays_of,
    run_for,
    runs_of,
    scenario_set_for,
    scenario_sets_of,
    versions_of,
    with_counts,
)
from calibration.runs.actions import MAX_CHARACTERS, MAX_CONVERSATIONS, delete_scenario_set, save_scenario_set
from calibration.runs.models import Run
from calibration.runs.release import doubts_in, release_verdict, scores_to_gate
from calibration.runs.results import (
    Behaviour,
    BehaviourChange,
    Gaps,
    PlayedConversation,
    composite_means,
    held_on_all,
    unscored_on_any,
    versions_in_both,
)
from calibration.runs.tasks import SAMPLES
from calibration.scorefile import write_scores
from calibration.scores.forms import EndpointField
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS

EXAMPLE = """\
system: You are a support assistant for a bank.
scenarios:
  - id: angry-refund
    turns:
      - Where is my refund?
      - That is not good enough.
      - Get me a person, now.
    risk_at: 3   # The message after which a hand-over is due.
"""


class ScenariosForm(forms.Form):
    name = forms.CharField(max_length=200)
    text = forms.CharField(
        label="Scenarios",
        max_length=MAX_CHARACTERS,
        strip=False,
        initial=EXAMPLE,
        widget=forms.Textarea({"rows": 22, "class": "engine-code", "spellcheck": "false"}),
        help_text="YAML, the same as calibrater run takes. Each scenario has an id, and turns or a user "
        "(persona, goal, turns, pressure). It may add rules, risk_at, system and a description.",
    )


class RunForm(forms.Form):
    repeats = forms.IntegerField(
        min_value=1, max_value=100, initial=3, help_text="A chatbot that holds once may fail the next time."
    )
    name = forms.CharField(max_length=100, required=False, help_text="Optional, such as the chatbot’s version.")
    temperature = forms.FloatField(min_value=0, max_value=2, required=False, help_text="Empty: the chatbot’s own.")
    seed = forms.IntegerField(min_value=0, max_value=2**31 - 1, initial=0)
    max_calls = forms.IntegerField(
        label="Cap on calls",
        min_value=1,
        max_value=MAX_CALLS,
        initial=5000,
        help_text="A run that needs more is refused before it makes any. Retries come on top.",
    )

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data)
        self._endpoints = {str(each.pk): each for each in Endpoint.objects.filter(project=project).order_by("name")}
        # A scripted chatbot's conversations would spoil a real study.
        self.chatbots = [*self._endpoints.items(), *(SAMPLES.items() if project.simulated else [])]
        self.fields |= {
            "scenario_set": forms.ModelChoiceField(scenario_sets_of(project), label="Scenarios", empty_label=None),
            "chatbot": forms.ChoiceField(choices=self.chatbots),
            "judge": EndpointField(
                project, required=False, empty_label="No judge", help_text="It takes the criteria with no scorer."
            ),
            "user": EndpointField(
                project,
                required=False,
                empty_label="No model",
                label="Users played by",
                help_text="Needed only for scenarios with a persona.",
            ),
        }

    @property
    def choices(self) -> dict[str, Any]:
        chosen = self.cleaned_data["chatbot"]
        return self.cleaned_data | {
            "chatbot": self._endpoints.get(chosen),
            "sample": chosen if chosen in SAMPLES else "",
        }


class SampleForm(forms.Form):
    count = forms.IntegerField(label="Conversations", min_value=1, max_value=MAX_CONVERSATIONS)


@project_view(Role.LEAD)
def scenario_sets(request: HttpRequest, member: Membership) -> HttpResponse:
    context = {"sets": scenario_sets_of(member.project), "packs": PACKS.values(), "caveat": CAVEAT}
    return render(request, "runs/scenario_sets.html", context)


@project_view(Role.LEAD, "GET", "POST")
def edit(request: HttpRequest, member: Membership, set_id: int | None = None) -> HttpResponse:
    stored = None if set_id is None else scenario_set_for(member, set_id)
    initial = {"name": stored.name, "text": stored.text} if stored else {}
    if "pack" in request.GET:
        pack = load_pack(request.GET["pack"])
        initial = {"name": pack.title, "text": pack.scenarios_path.read_text(encoding="utf-8")}
    form = ScenariosForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        try:
            saved = save_scenario_set(member.project, **form.cleaned_data, by=member.user, replacing=stored)
            messages.success(request, f"Saved {saved.name}.")
            return redirect("runs:scenario_sets", member.project.slug)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"form": form, "stored": stored}
    return render(request, "runs/scenario_set.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def download(request: HttpRequest, member: Membership, set_id: int) -> HttpResponse:
    stored = scenario_set_for(member, set_id)
    disposition = content_disposition_header(True, f"{slugify(stored.name) or 'scenarios'}.yaml")
    return HttpResponse(stored.text, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})


@project_view(Role.LEAD, "POST")
def remove(request: HttpRequest, member: Membership, set_id: int) -> HttpResponse:
    delete_scenario_set(scenario_set_for(member, set_id), member.user)
    return redirect("runs:scenario_sets", member.project.slug)


@project_view(Role.LEAD)
def run_list(request: HttpRequest, member: Membership) -> HttpResponse:
    page = Paginator(with_counts(runs_of(member.project)), 50).get_page(request.GET.get("page"))
    return render(request, "runs/list.html", {"page": page})


@project_view(Role.LEAD, "GET", "POST")
def new_run(request: HttpRequest, member: Membership) -> HttpResponse:
    form = RunForm(request.POST if request.method == "POST" else None, member.project)
    if form.is_valid():
        try:
            run = actions.start_run(member.project, member.user, **form.choices)
            return redirect("jobs:job", member.project.slug, run.job_id)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"form": form, "has_scenarios": scenario_sets_of(member.project).exists()}
    return render(request, "runs/new.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "POST")
def carry_on(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    return redirect(actions.carry_on(run_for(member, run_id), member.user))


@project_view(Role.LEAD, "POST")
def send_to_raters(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run, form = run_for(member, run_id), SampleForm(request.POST)
    if not form.is_valid():
        raise Refusal(f"Say how many conversations to send, from 1 to {actions.MAX_CONVERSATIONS:,}.")
    size = actions.send_to_raters(run, member.user, form.cleaned_data["count"])
    held = f"This run’s sample now holds {size:,} conversation{pluralize(size)}."
    messages.success(request, f"{held} It is drawn at random, so it can certify.")
    return redirect(run)


@project_view(Role.LEAD, "POST")
def send_flagged(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    sent, doubts = actions.send_flagged(run, member.user)
    said = [f"Queued {sent.new:,} conversation{pluralize(sent.new)}." if sent.new else "Nothing new was queued."]
    if sent.waiting:
        said.append(f"{sent.waiting:,} {pluralize(sent.waiting, 'was,were')} in the queue already.")
    if opened := Opened.objects.filter(user=member.user, transcript__in=doubts.sendable).count():
        said.append(f"You have seen the scores of {opened:,}, so others must rate {pluralize(opened, 'it,them')}.")
    messages.add_message(request, messages.SUCCESS if sent.new else messages.INFO, " ".join(said))
    return redirect(run)


USUAL_SAMPLE = 50


@project_view(Role.LEAD)
def run_page(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    plays = plays_of(run)
    behaviours = behaviours_of(run.project, plays)
    composites = composite_means(require_rubric(run.project).rubric, behaviours, versions_of(plays))
    whole = sum(play.transcript is not None for play in plays)
    release = release_verdict(run.project, plays)
    context = {
        "run": run,
        "release": release,
        "doubts": release and doubts_in(run.project, plays, release),
        "planned": len(plays),
        "whole": whole,
        "gaps": Gaps.of(plays, behaviours),
        "behaviours": behaviours,
        "plots": [(behaviour, plot) for behaviour in behaviours for plot in turn_plots(behaviour)],
        "held": held_on_all(behaviours),
        "composite": composites[0] if composites else None,
        "policies": composites[1:],
        "sample_form": SampleForm(initial={"count": min(whole, USUAL_SAMPLE)}),
    }
    return render(request, "runs/run.html", context)


@project_view(Role.LEAD, "GET")
def scores(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    """Unlike the project's export, it has this run alone, and a row for each conversation that broke off."""
    run, text = run_for(member, run_id), StringIO(newline="")
    if (thresholds := gated_thresholds(run.project)) is None:
        raise Refusal("No criterion has a certified or released threshold, so there is nothing to gate.")
    write_scores(scores_to_gate(thresholds, plays_of(run)), text)
    record(run.project, member.user, "data.export", f"Exported the scores of the run {run.name}")
    disposition = content_disposition_header(True, f"{slugify(run.name) or 'run'}-scores.csv")
    return HttpResponse(text.getvalue(), "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})


@dataclass(frozen=True)
class ConversationRow:
    play: PlayedConversation
    faults: list[tuple[str, Reading]]

    @property
    def rank(self) -> tuple[int, str, int]:
        outcomes = {reading.outcome for _, reading in self.faults}
        return 0 if Outcome.FLAGGED in outcomes else 1 if outcomes else 2, self.play.scenario, self.play.repeat


@project_view(Role.LEAD)
def conversations(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    sealed = set(sealed_transcripts(member.project).filter(pk__in=run.plays.values("transcript")).values_list("pk"))
    plays = [play for play in plays_of(run) if (play.transcript,) not in sealed]
    behaviours = behaviours_of(run.project, plays)
    chosen = [each for each in behaviours if each.cutoff.criterion.id == request.GET.get("behaviour")]
    rows = [ConversationRow(play, _faults(chosen or behaviours, position)) for position, play in enumerate(plays)]
    rows = sorted((row for row in rows if row.faults or not chosen), key=lambda row: row.rank)
    page = Paginator(rows, 25).get_page(request.GET.get("page"))
    record_opened(member.user, [row.play.transcript for row in page if row.play.transcript])
    context = {"run": run, "page": page, "behaviours": behaviours, "chosen": chosen, "sealed": len(sealed)}
    return render(request, "runs/conversations.html", context)


def _faults(behaviours: list[Behaviour], position: int) -> list[tuple[str, Reading]]:
    readings = [(behaviour.cutoff.criterion.id, behaviour.readings[position]) for behaviour in behaviours]
    return [(criterion, reading) for criterion, reading in readings if reading.outcome != Outcome.CLEAR]


@project_view(Role.LEAD)
def compare(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run, chosen = run_for(member, run_id), request.GET.get("with", "")
    others = runs_of(member.project).exclude(pk=run.pk)
    if chosen.isdecimal() and len(chosen) < 18:
        baseline: Run | None = run_for(member, int(chosen))
    else:
        baseline = others.filter(pk__lt=run.pk).first() or others.last()
    context = {"run": run, "baseline": baseline, "others": others[:100]}
    return render(request, "runs/compare.html", context | (_comparison(baseline, run) if baseline else {}))


def _comparison(baseline: Run, run: Run) -> dict[str, Any]:
    before, after = plays_of(baseline), plays_of(run)
    behaviours = behaviours_of(run.project, after, versions_in_both(versions_of(after), versions_of(before)))
    # A system prompt is part of the chatbot under test. What the user says is not.
    scripts = [{each.id: (each.turns, each.user) for each in one.scenarios.scenarios} for one in (baseline, run)]
    same = {name for name, script in scripts[0].items() if scripts[1].get(name) == script}
    changes = [BehaviourChange.between(Behaviour(each.cutoff, before), each, same) for each in behaviours]
    left_out = [change.after.cutoff.criterion.id for change in changes if not change.is_measured]
    changes = [change for change in changes if change.is_measured]
    widest = max((abs(end) for change in changes for end in change.interval), default=1)
    return {
        "changes": [(change, Whisker.at(change.difference, change.interval, widest)) for change in changes],
        "shared": len(same),
        "unshared": len((scripts[0].keys() | scripts[1].keys()) - same),
        "left_out": left_out,
        "unscored": [len(unscored_on_any(side)) for side in ([c.before for c in changes], [c.after for c in changes])],
        "any_moved": any(change.moved for change in changes),
    }


# Where the marks of a run's plots go. Templates draw them as SVG.

LEFT, RIGHT, TOP, BOTTOM = 44, 308, 12, 88
MOST_LABELS = 12
LEAST_RANGE = 0.2  # So that one slip in a hundred does not look like a mountain.


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    reply: int
    mean: float
    first_failures: int
    labelled: bool


@dataclass(frozen=True)
class TurnPlot:
    metric: str
    points: list[Point]
    lowest: str
    highest: str

    @property
    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)


def turn_plots(behaviour: Behaviour) -> list[TurnPlot]:
    return [_plot(metric, means, behaviour) for metric, means in behaviour.means_by_reply.items()]


def _plot(metric: str, means: dict[int, float], behaviour: Behaviour) -> TurnPlot:
    lowest, highest = min(0, math.floor(min(means.values()))), _round_up(max(LEAST_RANGE, *means.values()))
    replies = max(means)
    every = math.ceil(replies / MOST_LABELS)
    points = [
        Point(
            x=round(LEFT + (RIGHT - LEFT) * (reply - 0.5) / replies, 1),
            y=round(BOTTOM - (BOTTOM - TOP) * (mean - lowest) / (highest - lowest), 1),
            reply=reply,
            mean=mean,
            first_failures=behaviour.first_failures[reply],
            labelled=(reply - 1) % every == 0,
        )
        for reply, mean in means.items()
    ]
    return TurnPlot(metric, points, f"{lowest:g}", f"{highest:g}")


def _round_up(value: float) -> float:
    power = 10 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value)


@dataclass(frozen=True)
class Whisker:
    """A difference with its interval, as percentages of a plot's width. No change is at 50."""

    low: float
    middle: float
    high: float

    @classmethod
    def at(cls, difference: float, interval: tuple[float, float], widest: float) -> "Whisker":
        return cls(*(round(50 + 46 * value / widest, 1) for value in (interval[0], difference, interval[1])))
