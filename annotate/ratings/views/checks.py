"""The lead's pages for the pilot, practice and gold."""

import json

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.ratings import checks
from annotate.ratings.access import find_questionnaire, questionnaire_of
from annotate.ratings.models import Example
from annotate.ratings.progress import queue_of, tallies
from annotate.ratings.sheet import Sheet, key_answers
from annotate.ratings.views.rate import as_fields, lay_out, read_answers
from annotate.refusals import Refusal

KEYED = [Example.Purpose.PRACTICE, Example.Purpose.GOLD]  # The lead gives their right answers.


class PilotForm(forms.Form):
    size = forms.IntegerField(label="How many conversations", min_value=1, max_value=checks.MAX_PILOT, initial=10)


@project_view(Role.LEAD, "GET", "POST")
def pilot(request: HttpRequest, member: Membership) -> HttpResponse:
    project, form = member.project, PilotForm(request.POST if request.method == "POST" else None)
    if "end" in request.POST:
        checks.end_pilot(project, member.user)
        return redirect(request.path)
    if form.is_valid():
        try:
            checks.start_pilot(project, member.user, form.cleaned_data["size"])
            return redirect(request.path)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    questionnaire = find_questionnaire(project)
    context = {
        "form": form,
        "queue": queue_of(project),
        "size": project.examples.filter(purpose=Example.Purpose.PILOT, in_use=True).count(),
        "tallies": tallies(project, Example.Purpose.PILOT),
        "results": checks.pilot_results(project, questionnaire) if questionnaire else [],
    }
    return render(request, "ratings/queue/pilot.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD)
def examples(request: HttpRequest, member: Membership) -> HttpResponse:
    project, questionnaire = member.project, find_questionnaire(member.project)
    asked = set(questionnaire.criteria) if questionnaire else set()
    rows = [
        (example, asked <= {pk for pk, *_ in example.key})
        for example in project.examples.filter(purpose__in=KEYED).select_related("transcript").order_by("pk")
    ]
    context = {purpose.value: [row for row in rows if row[0].purpose == purpose] for purpose in KEYED}
    marks = list(zip(*(tallies(project, purpose) for purpose in KEYED), strict=False))
    return render(request, "ratings/queue/examples.html", {**context, "marks": marks, "queue": queue_of(project)})


@project_view(Role.LEAD, "GET", "POST")
def key(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    project = member.project
    example = get_object_or_404(project.examples, pk=pk, purpose__in=KEYED)
    questionnaire, home = questionnaire_of(project), reverse("ratings:examples", args=[project.slug])
    if request.method == "POST":
        checks.set_key(project, member.user, example, read_answers(request.POST, questionnaire))
        messages.success(request, f"Saved the right answers for {example.transcript.key}.")
        return HttpResponseClientRedirect(home) if "HX-Request" in request.headers else redirect(home)
    sheet = Sheet(questionnaire, example.transcript.as_conversation())
    is_practice = example.purpose == Example.Purpose.PRACTICE
    context = lay_out(sheet) | {
        "fragment": "ratings/rate/sheet.html",
        "home": home,
        "address": request.path,
        "draft": json.dumps(as_fields(key_answers(questionnaire, example.key), sheet)),
        "keying": "Add notes: raters read them as feedback." if is_practice else "Raters never see these.",
    }
    return render(request, "ratings/rate/page.html", context)


@project_view(Role.LEAD, "POST")
def retire(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    example = get_object_or_404(member.project.examples, pk=pk, purpose__in=KEYED)
    checks.retire_example(member.project, member.user, example)
    return redirect("ratings:examples", member.project.slug)


@project_view(Role.LEAD, "POST")
def decide(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    rater = get_object_or_404(member.project.raters, pk=pk)
    checks.decide_practice(member.project, member.user, rater, admit="admit" in request.POST)
    return redirect("ratings:examples", member.project.slug)
