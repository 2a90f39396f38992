"""The pages for scenarios, for starting a run, and for its results."""

from dataclasses import dataclass
from io import StringIO
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from annotate.accounts.access import project_view
from annotate.accounts.activity import record
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.downloads import attachment
from annotate.kit.paging import key_in
from annotate.kit.words import counted
from annotate.ratings.answering import record_opened
from annotate.ratings.models import Opened
from annotate.ratings.progress import expected_raters, queue_of
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.gate.thresholds import Outcome, Reading
from calibration.packs.catalog import CAVEAT, PACKS, load_pack
from calibration.reports.sealing import sealed_transcripts
from calibration.runs import access, actions, rating
from calibration.runs.access import behaviours_of, plays_of, run_for
from calibration.runs.comparison import BehaviourChange, versions_in_both
from calibration.runs.models import Run
from calibration.runs.plots import turn_plots, whisker
from calibration.runs.release import UNTESTED, release_verdict, scores_to_gate
from calibration.runs.results import (
    Behaviour,
    Gaps,
    PlayedConversation,
    composite_means,
    held_on_all,
    unscored_on_any,
    versions_of,
)
from calibration.runs.tasks import SAMPLES
from calibration.scorefile import write_scores
from calibration.scores.forms import EndpointField
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS

USUAL_SAMPLE = 50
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
        max_length=actions.MAX_CHARACTERS,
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
            "scenario_set": forms.ModelChoiceField(
                access.scenario_sets_of(project), label="Scenarios", empty_label=None
            ),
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
    count = forms.IntegerField(label="Conversations", min_value=1, max_value=actions.MAX_CONVERSATIONS)


@project_view(Role.LEAD)
def scenario_sets(request: HttpRequest, member: Membership) -> HttpResponse:
    context = {"sets": access.scenario_sets_of(member.project), "packs": PACKS.values(), "caveat": CAVEAT}
    return render(request, "runs/scenario_sets.html", context)


@project_view(Role.LEAD, "GET", "POST")
def edit(request: HttpRequest, member: Membership, set_id: int | None = None) -> HttpResponse:
    stored = None if set_id is None else access.scenario_set_for(member, set_id)
    initial = {"name": stored.name, "text": stored.text} if stored else {}
    if "pack" in request.GET:
        pack = load_pack(request.GET["pack"])
        initial = {"name": pack.title, "text": pack.scenarios_path.read_text(encoding="utf-8")}
    form = ScenariosForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        try:
            saved = actions.save_scenario_set(member.project, **form.cleaned_data, by=member.user, replacing=stored)
            messages.success(request, f"Saved {saved.name}.")
            return redirect("runs:scenario_sets", member.project.slug)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"form": form, "stored": stored}
    return render(request, "runs/scenario_set.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def download(request: HttpRequest, member: Membership, set_id: int) -> HttpResponse:
    stored = access.scenario_set_for(member, set_id)
    return attachment(stored.text, "application/yaml; charset=utf-8", f"{slugify(stored.name) or 'scenarios'}.yaml")


@project_view(Role.LEAD, "POST")
def remove(request: HttpRequest, member: Membership, set_id: int) -> HttpResponse:
    actions.delete_scenario_set(access.scenario_set_for(member, set_id), member.user)
    return redirect("runs:scenario_sets", member.project.slug)


@project_view(Role.LEAD)
def run_list(request: HttpRequest, member: Membership) -> HttpResponse:
    page = Paginator(access.with_counts(access.runs_of(member.project)), 50).get_page(request.GET.get("page"))
    rows = [(run, run.job.cause or run.job.outcome.get("summary", "") if run.job else "") for run in page]
    return render(request, "runs/list.html", {"page": page, "rows": rows})


@project_view(Role.LEAD, "GET", "POST")
def new_run(request: HttpRequest, member: Membership) -> HttpResponse:
    form = RunForm(request.POST if request.method == "POST" else None, member.project)
    if form.is_valid():
        try:
            run = actions.start_run(member.project, member.user, **form.choices)
            return redirect("jobs:job", member.project.slug, run.job_id)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"form": form, "has_scenarios": access.scenario_sets_of(member.project).exists()}
    return render(request, "runs/new.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "POST")
def carry_on(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    return redirect(actions.carry_on(run_for(member, run_id), member.user))


@project_view(Role.LEAD, "POST")
def send_to_raters(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run, form = run_for(member, run_id), SampleForm(request.POST)
    if not form.is_valid():
        raise Refusal(f"Say how many conversations to send, from 1 to {actions.MAX_CONVERSATIONS:,}.")
    size = rating.send_sample(run, member.user, form.cleaned_data["count"])
    held = f"This run’s sample now holds {counted(size, 'conversation')}."
    messages.success(request, f"{held} It is drawn at random, so it can certify.")
    return redirect(run)


@project_view(Role.LEAD, "POST")
def send_flagged(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    sent, to_rate = rating.send_flagged(run, member.user)
    said = [f"Queued {counted(sent.new, 'conversation')}." if sent.new else "Nothing new was queued."]
    if sent.waiting:
        said.append(f"{counted(sent.waiting, 'was', 'were')} in the queue already.")
    if opened := Opened.objects.filter(user=member.user, transcript__in=to_rate.sendable).count():
        said.append(f"You have seen the scores of {opened:,}, so others must rate {'it' if opened == 1 else 'them'}.")
    messages.add_message(request, messages.SUCCESS if sent.new else messages.INFO, " ".join(said))
    return redirect(run)


@project_view(Role.LEAD, "POST")
def withdraw_flagged(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    if count := rating.withdraw_flagged(run, member.user):
        messages.success(request, f"Withdrew {counted(count, 'conversation')} from the queue.")
    else:
        messages.info(request, "Nothing was withdrawn. What a rater has started, or a sample has drawn, stays.")
    return redirect(run)


@project_view(Role.LEAD)
def run_page(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    rubric, plays = require_rubric(run.project).rubric, plays_of(run)
    behaviours = behaviours_of(run.project, plays)
    composites = composite_means(rubric, behaviours)
    gaps, whole = Gaps.of(plays, behaviours), sum(play.transcript is not None for play in plays)
    context = {
        "run": run,
        "planned": len(plays),
        "whole": whole,
        "scored": whole - gaps.awaiting - gaps.unscored,
        "gaps": gaps,
        "behaviours": behaviours,
        "plots": [(behaviour, plot) for behaviour in behaviours for plot in turn_plots(behaviour)],
        "held": held_on_all(behaviours),
        "composite": composites[0] if composites else None,
        "policies": composites[1:],
        "sample_form": SampleForm(initial={"count": min(whole, USUAL_SAMPLE)}),
        "withdrawable": rating.withdrawable(run).count(),
    }
    if release := release_verdict(run, plays):
        context |= {
            "release": release,
            "untested": [each.criterion for each in release.unchecked if each.reason == UNTESTED],
            "to_rate": rating.conversations_to_rate(run.project, plays, release),
            "raters": expected_raters(run.project.pk).count(),
            "raters_wanted": rubric.raters_per_item,
            "piloting": queue_of(run.project).piloting,
        }
    return render(request, "runs/run.html", context)


@project_view(Role.LEAD, "GET")
def scores(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    """Unlike the project's export, it has this run alone, and a row for each conversation that broke off."""
    run, text = run_for(member, run_id), StringIO(newline="")
    if (thresholds := access.gated_thresholds(run.project)) is None:
        raise Refusal("No criterion has a certified or released threshold, so there is nothing to gate.")
    write_scores(scores_to_gate(thresholds, run, plays_of(run)), text)
    record(run.project, member.user, "data.export", f"Exported the scores of the run {run.name}")
    return attachment(text.getvalue(), "text/csv; charset=utf-8", f"{slugify(run.name) or 'run'}-scores.csv")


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
    run, chosen = run_for(member, run_id), key_in(request.GET.get("with", ""))
    others = access.runs_of(member.project).exclude(pk=run.pk)
    baseline = (others.filter(pk__lt=run.pk).first() or others.last()) if chosen is None else run_for(member, chosen)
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
        "changes": [(change, whisker(change.difference, change.interval, widest)) for change in changes],
        "shared": len(same),
        "unshared": len((scripts[0].keys() | scripts[1].keys()) - same),
        "left_out": left_out,
        "unscored": [len(unscored_on_any(side)) for side in ([c.before for c in changes], [c.after for c in changes])],
        "any_moved": any(change.moved for change in changes),
    }
