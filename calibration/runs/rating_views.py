"""A run's buttons that send its conversations to the raters, and take them back."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.kit.words import counted
from annotate.ratings.draws import MAX_SIZE
from annotate.ratings.models import Opened
from annotate.ratings.outcomes import Sent
from annotate.ratings.views.queue import say
from annotate.refusals import Refusal
from calibration.runs import rating
from calibration.runs.access import run_for


class SampleForm(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=MAX_SIZE)


@project_view(Role.LEAD, "POST")
def send_to_raters(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run, form = run_for(member, run_id), SampleForm(request.POST)
    try:
        if not form.is_valid():
            raise Refusal("Say how many conversations to send, as a whole number.")
        sent = rating.send_sample(run, member.user, form.cleaned_data["count"])
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(run)
    said = str(sent)
    if isinstance(sent, Sent):
        said += " The run has no other whole, unrated conversation." * (sent.new < form.cleaned_data["count"])
        said += " It stopped early, so these ratings certify nothing." * bool(sent.new)
    say(request, said, changed=sent.new)
    return redirect(run)


@project_view(Role.LEAD, "POST")
def send_flagged(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    try:
        sent, to_rate = rating.send_flagged(run, member.user)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(run)
    said = str(sent)
    if opened := Opened.objects.filter(user=member.user, transcript__in=to_rate.sendable).count():
        said += f" You have seen the scores of {opened:,}, so others must rate {'it' if opened == 1 else 'them'}."
    say(request, said, changed=sent.new)
    return redirect(run)


@project_view(Role.LEAD, "POST")
def withdraw_flagged(request: HttpRequest, member: Membership, run_id: int) -> HttpResponse:
    run = run_for(member, run_id)
    if count := rating.withdraw_flagged(run, member.user):
        messages.success(request, f"Withdrew {counted(count, 'conversation')} from the queue.")
    else:
        messages.info(request, "Nothing was withdrawn. What a rater has started, or a sample has drawn, stays.")
    return redirect(run)
