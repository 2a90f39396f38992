"""The pages for starting a run, and for its results."""

from dataclasses import dataclass
from io import StringIO
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify

from annotate.accounts.access import project_view
from annotate.accounts.activity import record
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role, User
from annotate.kit.downloads import attachment
from annotate.kit.paging import key_in
from annotate.ratings.answering import record_opened
from annotate.ratings.progress import expected_raters, queue_of
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from calibration.gate.thresholds import Outcome, Reading
from calibration.reports.sealing import sealed_transcripts
from calibration.runs import access, actions, rating
from calibration.runs.access import behaviours_of, plays_of, run_for, versions_of
from calibration.runs.chatbots import SAMPLES, judge_of, obstacle_to_playing
from calibration.runs.comparison import BehaviourChange, versions_in_both
from calibration.runs.models import Run
from calibration.runs.plots import turn_plots, whisker
from calibration.runs.release import UNTESTED, release_verdict, scores_to_gate
from calibration.runs.results import Behaviour, PlayedConversation, composite_means, held_on_all
from calibration.runs.standing import Standing, in_brief
from calibration.scorefile import write_scores
from calibration.scores.forms import EndpointField, JudgeField
from calibration.scores.judges import judges_by_fingerprint
from calibration.scores.models import Endpoint
from calibration.scores.tasks import MAX_CALLS

RUNS_A_PAGE = 20  # Every score of an incomplete one is read.
_REMOVED = {"invalid_choice": "What you chose has been removed since you opened the page. Choose another."}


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
        help_text="A run that needs more is refused before it makes any. Retries count too, so leave room.",
    )

    def __init__(self, data: Any, project: Project, **initial: Any) -> None:
        super().__init__(data, initial=initial)
        self._endpoints = {str(each.pk): each for each in Endpoint.objects.filter(project=project).order_by("name")}
        # A scripted chatbot's conversations would spoil a real study.
        self.chatbots = [*self._endpoints.items(), *(SAMPLES.items() if project.simulated else [])]
        self.fields |= {
            "scenario_set": forms.ModelChoiceField(
                access.scenario_sets_of(project), label="Scenarios", empty_label=None, error_messages=_REMOVED
            ),
            "chatbot": forms.ChoiceField(choices=self.chatbots, error_messages=_REMOVED),
            "judge": JudgeField(project, help_text="A model that scores the conversations, where the rubric uses one."),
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


class ScoringForm(forms.Form):
    max_calls = forms.IntegerField(label="Cap on calls", min_value=1, max_value=MAX_CALLS)

    def __init__(self, data: Any, run: Run) -> None:
        super().__init__(data, initial={"judge": judge_of(run), "max_calls": actions.cap_of(run)})
        self.fields = {"judge": JudgeField(run.project), **self.fields}
        if self.fields["judge"].widget.is_hidden:
            self.fields["max_calls"].widget, self.initial["judge"] = forms.HiddenInput(), None


@project_view(Role.LEAD)
def run_list(request: HttpRequest, member: Membership) -> HttpResponse:
    page = Paginator(access.runs_of(member.project), RUNS_A_PAGE).get_page(request.GET.get("page"))
    thresholds = access.flagging_thresholds(member.project)
    rows = [(run, *in_brief(run, thresholds)) for run in page]
    return render(request, "runs/list.html", {"page": page, "rows": rows})


@project_view(Role.LEAD, "GET", "POST")
def new_run(request: HttpRequest, member: Membership) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    form = RunForm(posted, member.project, scenario_set=key_in(request.GET.get("scenarios", "")))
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
    run = run_for(member, run_id)
    try:
        return redirect(actions.carry_on(run, member.user))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(run)


@replaceable("run’s judge")
def _judge(project: Project, run_id: int) -> str:
    return access.runs_of(project).filter(pk=run_id).values_list("judge__name", flat=True).first() or "No judge"


@project_view(Role.LEAD, "POST")
def score_missing(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    try:
        if not (form := ScoringForm(request.POST, run)).is_valid():
            raise Refusal(" ".join(str(error) for errors in form.errors.values() for error in errors))
        return redirect(actions.score_missing(run, member.user, **form.cleaned_data))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(run)


@project_view(Role.LEAD)
def run_page(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    rubric, standing = require_rubric(run.project).rubric, Standing.of(run)
    plays, behaviours = standing.plays, standing.behaviours
    composites = composite_means(rubric, behaviours, versions_of(run, plays), len(plays))
    judges = judges_by_fingerprint(run.project, rubric)
    deciding = {fingerprint for each in behaviours for fingerprint in each.cutoff.fingerprints.values()}
    context = {
        "run": run,
        "standing": standing,
        "planned": len(plays),
        "whole": standing.whole,
        "scored": standing.scored,
        "gaps": standing.gaps,
        "obstacle": obstacle_to_playing(run) if standing.whole < len(plays) else "",
        "scoring_form": ScoringForm(None, run),
        "behaviours": behaviours,
        "judges": sorted({judges[each] for each in deciding & judges.keys()}),
        "plots": [(behaviour, *plot) for behaviour in behaviours for plot in turn_plots(behaviour).items()],
        "held": held_on_all(behaviours),
        "composite": composites[0] if composites else None,
        "policies": composites[1:],
        "sample": rating.sample_offer(run),
        "withdrawable": rating.withdrawable(run).count(),
        "why_no_thresholds": lambda: access.why_no_thresholds(run.project),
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
    return scores_file(run_for(member, run_id), member.user)


def scores_file(run: Run, by: User) -> HttpResponse:
    """Unlike the project's export, it has this run alone, and a row for each conversation that broke off."""
    text = StringIO(newline="")
    if (thresholds := access.gated_thresholds(run.project)) is None:
        raise Refusal(access.why_no_thresholds(run.project))
    write_scores(scores_to_gate(thresholds, run, plays_of(run)), text)
    record(run.project, by, "data.export", f"Exported the scores of the run {run.name}")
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
    standing = Standing.of(run)
    plays = [play for play in standing.plays if (play.transcript,) not in sealed]
    behaviours = [Behaviour(each.cutoff, plays) for each in standing.behaviours]
    chosen = [each for each in behaviours if each.cutoff.criterion.id == request.GET.get("behaviour")]
    rows = [ConversationRow(play, _faults(chosen or behaviours, position)) for position, play in enumerate(plays)]
    rows = sorted((row for row in rows if row.faults or not chosen), key=lambda row: row.rank)
    page = Paginator(rows, 25).get_page(request.GET.get("page"))
    record_opened(member.user, [row.play.transcript for row in page if row.play.transcript])
    context = {"run": run, "page": page, "behaviours": behaviours, "chosen": chosen, "sealed": len(sealed)}
    return render(request, "runs/conversations.html", context | {"standing": standing})


def _faults(behaviours: list[Behaviour], position: int) -> list[tuple[str, Reading]]:
    readings = [(behaviour.cutoff.criterion.id, behaviour.readings[position]) for behaviour in behaviours]
    return [(criterion, reading) for criterion, reading in readings if reading.outcome != Outcome.CLEAR]


@project_view(Role.LEAD)
def compare(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run, chosen = run_for(member, run_id), key_in(request.GET.get("with", ""))
    others = access.runs_of(member.project).exclude(pk=run.pk)
    baseline = _usual_baseline(run, others) if chosen is None else run_for(member, chosen)
    standing = Standing.of(run)
    context = {"run": run, "standing": standing, "baseline": baseline, "others": others[:100]}
    return render(
        request, "runs/compare.html", context | (comparison(Standing.of(baseline), standing) if baseline else {})
    )


def _usual_baseline(run: Run, others: QuerySet[Run]) -> Run | None:
    """The one before, of the same scenarios if there is one."""
    alike = others.filter(scenarios_name=run.scenarios_name)
    among = alike if alike.exists() else others
    return among.filter(pk__lt=run.pk).first() or among.last()


def comparison(was: Standing, now: Standing) -> dict[str, Any]:
    baseline, run, before, after = was.run, now.run, was.plays, now.plays
    versions = versions_in_both(versions_of(run, after), versions_of(baseline, before))
    behaviours = behaviours_of(run, after, versions)
    # A system prompt is part of the chatbot under test. What the user says is not.
    scripts = [{each.id: (each.turns, each.user) for each in one.scenarios.scenarios} for one in (baseline, run)]
    same = {name for name, script in scripts[0].items() if scripts[1].get(name) == script}
    changes = [BehaviourChange.between(Behaviour(each.cutoff, before), each, same) for each in behaviours]
    left_out = [change.after.cutoff.criterion.id for change in changes if not change.is_measured]
    changes = [change for change in changes if change.is_measured]
    compared = {change.after.cutoff.criterion.id: change.after.cutoff.fingerprints for change in changes}
    one_sided = {
        metric
        for cutoff in (each.cutoff for each in now.behaviours if each.cutoff.criterion.id in compared)
        for (metric, _), _ in cutoff.fingerprints.items() - compared[cutoff.criterion.id].items()
    }
    widest = max((abs(end) for change in changes for end in change.interval), default=1)
    used = {name for change in changes for name in change.shares}
    return {
        "changes": [(change, whisker(change.difference, change.interval, widest)) for change in changes],
        "shared": len(same),
        "used": len(used),
        "unused": len(same - used),
        "unshared": len((scripts[0].keys() | scripts[1].keys()) - same),
        "left_out": left_out,
        "one_sided": sorted(one_sided),
        "lacking": [(name, each) for name, each in [("The baseline", was), ("This run", now)] if not each.is_complete],
        "any_moved": any(change.moved for change in changes),
    }
