"""The lead's pages for the pilot, practice and gold."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.kit.words import counted, listed
from annotate.ratings import checks
from annotate.ratings.access import find_questionnaire, questionnaire_of
from annotate.ratings.drafts import Held, Overtaken
from annotate.ratings.marking import practice_of, practices_of
from annotate.ratings.models import Example, Rater
from annotate.ratings.progress import queue_of, tallies
from annotate.ratings.sheet import Sheet, key_answers
from annotate.ratings.views.layout import as_fields, lay_out, read_answers
from annotate.ratings.views.rate import overtaken, sender_of
from annotate.ratings.withheld import withheld
from annotate.refusals import Refusal

KEYED = [Example.Purpose.PRACTICE, Example.Purpose.GOLD]  # The lead gives their right answers.


class PilotForm(forms.Form):
    size = forms.IntegerField(label="How many conversations", min_value=1, max_value=checks.MAX_PILOT, initial=10)


@project_view(Role.LEAD, "GET", "POST")
def pilot(request: HttpRequest, member: Membership) -> HttpResponse:
    project, form = member.project, PilotForm(request.POST if request.method == "POST" else None)
    if "end" in request.POST:
        ended = checks.end_pilot(project, member.user)
        messages.info(request, "The pilot is ended." if ended else "The pilot had been ended already.")
        return redirect(request.path)
    if form.is_valid():
        try:
            size = checks.start_pilot(project, member.user, form.cleaned_data["size"])
        except Refusal as refusal:
            messages.error(request, str(refusal))
        else:
            why = ", which is all that nobody has been asked to rate" if size < form.cleaned_data["size"] else ""
            messages.success(request, f"Started a pilot on {counted(size, 'conversation')}{why}.")
        return redirect(request.path)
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
    keyed = project.examples.filter(purpose__in=KEYED).select_related("transcript").order_by("pk")
    sealed = set(keyed.filter(transcript__in=withheld(project)).values_list("pk", flat=True))
    rows = [(example, asked <= {pk for pk, *_ in example.key}, example.pk in sealed) for example in keyed]
    context = {purpose.value: [row for row in rows if row[0].purpose == purpose] for purpose in KEYED}
    queue, marks = queue_of(project), []
    if questionnaire and rows:
        gold = tallies(project, Example.Purpose.GOLD)
        practice = practices_of(queue, questionnaire, [each.rater for each in gold])
        marks = [(tried, tried.outcome(queue.pass_percent), each) for tried, each in zip(practice, gold, strict=True)]
    unkeyed = any(not example.key for example, *_ in context["practice"])
    return render(
        request, "ratings/queue/examples.html", {**context, "marks": marks, "queue": queue, "unkeyed": unkeyed}
    )


@project_view(Role.LEAD, "GET", "POST")
def key(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    project, home = member.project, reverse("ratings:examples", args=[member.project.slug])
    leave = HttpResponseClientRedirect(home) if "HX-Request" in request.headers else redirect(home)
    if (example := project.examples.filter(pk=pk, purpose__in=KEYED).first()) is None:
        messages.error(request, checks.REMOVED)
        return leave
    checks.refuse_sealed(example.transcript)
    sheet = Sheet(questionnaire_of(project), example.transcript.as_conversation())

    def held(stored: Example) -> Held:
        return Held.saved(as_fields(key_answers(sheet.questionnaire, stored.key), sheet))

    if request.method == "POST":
        answers, sender = read_answers(request.POST, sheet.questionnaire), sender_of(request)
        try:
            done = checks.set_key(project, member.user, example, answers, lambda now: sender.must_have_seen(held(now)))
        except Overtaken as refusal:
            return overtaken(request, refusal)
        name = example.transcript.key
        _tell(request, done, f"Saved the right answers for {name}.", f"{name} had these answers already.")
        return leave
    is_practice = example.purpose == Example.Purpose.PRACTICE
    context = lay_out(sheet) | {
        "fragment": "ratings/rate/sheet.html",
        "home": home,
        "address": request.path,
        "held": held(example),
        "keying": "Add notes: raters read them as feedback." if is_practice else "Raters never see these.",
    }
    return render(request, "ratings/rate/page.html", context)


@project_view(Role.LEAD, "POST")
def retire(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    example = member.project.examples.filter(pk=pk, purpose__in=KEYED).first()
    done = checks.retire_example(member.project, member.user, example) if example else None
    _tell(request, done, "Raters are no longer given that conversation as a test.", "It had been removed already.")
    return redirect("ratings:examples", member.project.slug)


def _tell(request: HttpRequest, done: checks.MarkedAgain | None, changed: str, unchanged: str) -> None:
    if done is None:
        return messages.info(request, unchanged)
    effects = [
        done.marks and f"That changed {counted(done.marks, 'mark')}.",
        done.let_in and f"No longer held back by the practice: {listed(done.let_in)}.",
        done.held_back and f"Now under the pass mark, and waiting for you: {listed(done.held_back)}.",
    ]
    return messages.success(request, " ".join([changed, *(str(each) for each in effects if each)]))


@replaceable("practice result")
def _practice_result(project: Project, pk: int) -> str:
    rater = get_object_or_404(project.raters, pk=pk)
    if rater.admitted:
        return f"A lead has let {rater.name} start."
    outcome = practice_of(queue := queue_of(project), questionnaire_of(project), rater).outcome(queue.pass_percent)
    if not outcome:
        return f"{rater.name} is taking the practice."
    return f"{rater.name} has {'passed' if outcome == Rater.Practice.PASSED else 'not passed'}."


@project_view(Role.LEAD, "POST")
def decide(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    rater = get_object_or_404(member.project.raters, pk=pk)
    checks.decide_practice(member.project, member.user, rater, admit="admit" in request.POST)
    messages.success(request, f"{rater.name} {'may start rating' if rater.admitted else 'gets the practice again'}.")
    return redirect("ratings:examples", member.project.slug)
