from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.ratings.models import Opened
from annotate.refusals import Refusal
from calibration.runs.access import run_for, runs_of, scenario_sets_of, with_counts
from calibration.runs.actions import runs as actions
from calibration.runs.forms import RunForm, SampleForm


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
