from dataclasses import dataclass
from io import StringIO
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from annotate.accounts.access import project_view
from annotate.accounts.actions.audit import record
from annotate.accounts.models import Membership, Role
from annotate.ratings.actions.blinding import record_opened
from annotate.refusals import Refusal
from annotate.rubrics.access import require_rubric
from calibration.gate.threshold import Outcome, Reading
from calibration.reports.sealing import sealed_transcripts
from calibration.runs.access import behaviours_of, gated_thresholds, plays_of, run_for, runs_of, versions_of
from calibration.runs.forms import SampleForm
from calibration.runs.models import Run
from calibration.runs.release import doubts_in, release_verdict
from calibration.runs.results.behaviours import Behaviour, Gaps, Played, composite_means, held_on_all, unscored_on_any
from calibration.runs.results.comparison import Change
from calibration.runs.results.plots import Whisker, turn_plots
from calibration.runs.results.release import scores_to_gate
from calibration.runs.results.yardsticks import versions_in_both
from calibration.scorefile import write_scores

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
class Row:
    play: Played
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
    chosen = [each for each in behaviours if each.yardstick.criterion.id == request.GET.get("behaviour")]
    rows = [Row(play, _faults(chosen or behaviours, position)) for position, play in enumerate(plays)]
    rows = sorted((row for row in rows if row.faults or not chosen), key=lambda row: row.rank)
    page = Paginator(rows, 25).get_page(request.GET.get("page"))
    record_opened(member.user, [row.play.transcript for row in page if row.play.transcript])
    context = {"run": run, "page": page, "behaviours": behaviours, "chosen": chosen, "sealed": len(sealed)}
    return render(request, "runs/conversations.html", context)


def _faults(behaviours: list[Behaviour], position: int) -> list[tuple[str, Reading]]:
    readings = [(behaviour.yardstick.criterion.id, behaviour.readings[position]) for behaviour in behaviours]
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
    changes = [Change.between(Behaviour(each.yardstick, before), each, same) for each in behaviours]
    left_out = [change.after.yardstick.criterion.id for change in changes if not change.is_measured]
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
