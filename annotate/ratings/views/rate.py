"""The rater's pages: a sheet of questions beside its conversation."""

import json
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from annotate.accounts.access import View, project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.files.spelling import storable
from annotate.kit.words import listed
from annotate.ratings import answering, queue
from annotate.ratings.access import (
    FIRST_LOOK,
    GONE,
    answers_to,
    find_rater,
    own_assignment,
    questionnaire_of,
    submitted_by,
    texts_of,
)
from annotate.ratings.answering import NeedsFullSheet, Submission, raise_flag
from annotate.ratings.drafts import Held, Overtaken, Sender, save_draft
from annotate.ratings.marking import practice_of
from annotate.ratings.models import Assignment, Example, Rating
from annotate.ratings.progress import queue_of
from annotate.ratings.queue import NextWork, QueueVisit, Wait, avoid_topics
from annotate.ratings.sheet import (
    QUICK,
    Questionnaire,
    Sheet,
    locate,
    mark,
)
from annotate.ratings.topics import avoided_in, known_topics, topics_in
from annotate.ratings.views.layout import as_fields, exchanges_of, filled_fields, lay_out, read_answers, read_texts
from annotate.refusals import Refusal

# Gold and repeats look like any other conversation.
_ROUNDS = {
    Rating.Kind.PILOT.value: "Pilot",
    Rating.Kind.PRACTICE.value: "Practice",
    Rating.Kind.READING.value: "First look",
}


def _unless_gone(view: View) -> View:
    """Tells a conversation that is gone from a project that is, which gives the usual 404."""

    @wraps(view)
    def answer(request: HttpRequest, member: Membership, pk: int) -> HttpResponseBase:
        try:
            return view(request, member, pk)
        except Overtaken as refusal:
            return overtaken(request, refusal)
        except Http404:
            if "HX-Request" in request.headers:
                return JsonResponse({"problem": GONE, "gone": "conversation"}, status=404)
            context = {"home": _home(member), "fragment": "ratings/rate/gone.html"}
            return render(request, "ratings/rate/page.html", context, status=404)

    return answer


def overtaken(request: HttpRequest, refusal: Overtaken) -> HttpResponse:
    if "HX-Request" not in request.headers:
        raise refusal
    problem = "Newer answers had been given elsewhere, and may have replaced some of yours. Check, then save again."
    return JsonResponse({"problem": problem, "newer": refusal.newer._asdict()}, status=409)


def sender_of(request: HttpRequest) -> Sender:
    return Sender(request.POST.get("base"), request.POST.get("stamp", "")[:50])


@project_view(Role.RATER, "GET", "POST")
def rate(request: HttpRequest, member: Membership) -> HttpResponse:
    if request.method == "POST":
        queue.take_skipped_practice(member)
        return redirect(request.path)
    following = queue.next_work(member)
    if "HX-Request" in request.headers and following.work == request.GET.get("waiting"):
        return HttpResponse(status=204)  # Nothing is swapped under a rater who is about to click.
    return _show(request, member, following)


@project_view(Role.RATER, "GET", "POST")
@_unless_gone
def assignment(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if request.method == "POST":
        return _save(request, member, pk)
    found = own_assignment(member, pk)
    if not found.is_submitted and found.state in (Assignment.State.SKIPPED, Assignment.State.OUTDATED):
        return redirect("ratings:rate", member.project.slug)
    return _show(request, member, answering.look_again(member, pk))


def _save(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if not (number := _number(request, "rubric")) and request.POST.get("rubric") != "0":
        own_assignment(member, pk)
        raise Refusal("These answers do not say which rubric they follow. Reload the page: they are kept.")
    asked = questionnaire_of(member.project, number) if number else FIRST_LOOK

    def check(visit: QueueVisit, assignment: Assignment) -> None:
        """Saving what is there already, as after a lost reply, wipes nothing. Practice cannot be revised at all."""
        if assignment.is_submitted and assignment.kind == Rating.Kind.PRACTICE:
            return
        sheet = Sheet(asked, assignment.transcript.as_conversation(), assignment.asks_after)
        held = _held(assignment, sheet) if assignment.is_submitted else Held.draft(assignment.draft)
        if _gist(held.fields) != _gist(filled_fields(request.POST)):
            sender_of(request).must_have_seen(held)

    answers, texts = read_answers(request.POST, asked), read_texts(request.POST, asked)
    quick = "nothing_wrong" in request.POST
    submission = Submission(answers, rubric_number=number, check=check, nothing_wrong=quick, texts=texts)
    try:
        following = answering.submit_and_go_on(member, pk, submission)
    except NeedsFullSheet as refusal:
        return _show(request, member, answering.look_again(member, pk), str(refusal))
    return _show(request, member, following, "Saved: nothing wrong. Back lets you change it" if quick else "Saved")


def _gist(fields: dict[str, str]) -> dict[str, list[str]]:
    return {name: value.split() for name, value in fields.items() if name[0] in "anq" and value.strip()}


@project_view(Role.RATER, "POST")
@_unless_gone
def skip(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    answering.skip(member, pk)
    return _show(request, member, queue.next_work(member), "Skipped")


@project_view(Role.RATER, "POST")
@_unless_gone
def draft(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if save_draft(member, pk, filled_fields(request.POST), sender_of(request)):
        return HttpResponse(status=204)
    own_assignment(member, pk)
    return HttpResponse("This conversation has been saved or skipped.", status=409, content_type="text/plain")


@project_view(Role.RATER, "POST")
@_unless_gone
def quote(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    messages = own_assignment(member, pk).transcript.messages
    found = locate(messages, _number(request, "turn"), request.POST.get("text", ""), _number(request, "occurrence"))
    return JsonResponse({"quote": str(found), "text": found.text(messages)})


@project_view(Role.RATER, "POST")
@_unless_gone
def flag(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    raise_flag(own_assignment(member, pk), request.POST.get("note", ""), urgent="urgent" in request.POST)
    return HttpResponse(status=204)


@project_view(Role.RATER)
def history(request: HttpRequest, member: Membership) -> HttpResponse:
    rater, settings = find_rater(member), queue_of(member.project)
    work = submitted_by(member).select_related("transcript__text" if rater and rater.avoids else "transcript")
    page = Paginator(work, 50).get_page(request.GET.get("page"))
    rows = [(each, rater and avoided_in(settings, rater, each.transcript)) for each in page]
    return render(request, "ratings/rate/history.html", {"page": page, "rows": rows})


@project_view(Role.RATER)
def back(request: HttpRequest, member: Membership) -> HttpResponse:
    """To the conversation that they saved last, or before the one that they are revising."""
    earlier = submitted_by(member).exclude(kind=Rating.Kind.PRACTICE)
    if revising := earlier.filter(pk=_number(request, "from")).first():
        earlier = earlier.filter(ended__lt=revising.ended)
    if previous := earlier.first():
        return redirect("ratings:assignment", member.project.slug, previous.pk)
    return redirect("ratings:history", member.project.slug)


@replaceable("choice of topics")
def _choice_of_topics(project: Project, user_id: int) -> str:
    return _avoiding(project.raters.filter(user=user_id).values_list("avoids", flat=True).first() or [])


def _avoiding(topics: list[str]) -> str:
    return f"You are not given conversations on {listed(topics)}." if topics else "You are given every topic."


@project_view(Role.RATER, "GET", "POST")
def topics(request: HttpRequest, member: Membership) -> HttpResponse:
    if request.method == "POST":
        chosen = avoid_topics(member, storable(request.POST.getlist("avoid")), add="add" in request.POST)
        messages.success(request, _avoiding(chosen))
        return redirect("ratings:rate", member.project.slug)
    avoided = rater.avoids if (rater := find_rater(member)) else []
    offered = sorted({*known_topics(queue_of(member.project)), *avoided})
    return render(request, "ratings/rate/topics.html", {"topics": offered, "avoided": avoided})


def _home(member: Membership) -> str:
    return reverse("ratings:rate", args=[member.project.slug])


def _number(request: HttpRequest, name: str) -> int:
    given = (request.POST or request.GET).get(name, "")
    return int(given) if given.isascii() and given.isdigit() and len(given) < 18 else 0


def _show(request: HttpRequest, member: Membership, next_work: NextWork, said: str = "") -> HttpResponse:
    """As the whole page, or as the fragment that htmx swaps in."""
    work, visit = next_work
    home = _home(member)
    context: dict[str, Any] = {"home": home, "said": said, "visit": visit}
    if not isinstance(work, Assignment) or visit is None:
        fragment, context["wait"] = "ratings/rate/waiting.html", work
        if visit and work == Wait.PRACTICE_NOT_PASSED:
            context["skipped_practice"] = practice_of(visit.queue, visit.questionnaire, visit.rater).skipped
    elif work.kind == Rating.Kind.PRACTICE and work.is_submitted:
        fragment, context = "ratings/rate/feedback.html", context | _feedback(visit, work)
        context |= {} if said else _warning(visit, work)  # Straight after saving, they have just read it.
    else:
        fragment, context = "ratings/rate/sheet.html", context | _sheet(visit, work, home) | _warning(visit, work)
    if "HX-Request" in request.headers:
        return render(request, fragment, context)
    return render(request, "ratings/rate/page.html", context | {"fragment": fragment})


def _sheet(visit: QueueVisit, assignment: Assignment, home: str) -> dict[str, Any]:
    transcript, revising, asked = assignment.transcript, assignment.is_submitted, visit.asks(assignment)
    # Work is revised under the questions that it answered. New ones come through the queue.
    is_outdated = assignment.rubric_number < asked.basis or assignment.state == Assignment.State.OUTDATED
    if revising and is_outdated and not assignment.is_reading:
        asked = questionnaire_of(visit.member.project, assignment.rubric_number)
    sheet = Sheet(asked, transcript.as_conversation(), assignment.asks_after)
    return lay_out(sheet) | {
        "address": f"{home}{assignment.pk}/",
        "held": _held(assignment, sheet),
        "earlier_questions": asked.number != visit.asks(assignment).number,
        "revising": revising and assignment.pk,
        "quick": visit.is_quick(assignment) and [each.question for each in sheet.criteria],
        "was_cleared": revising and _was_cleared(assignment, asked),
        "texts": [(asked.text_ids[each.id], each) for each in asked.rubric.free_text if not assignment.asks_after],
        "today": str(visit.rater.done_today),
        "cap": visit.queue.daily_cap,
        "round": _ROUNDS.get(assignment.kind),
        "new_questions": bool(assignment.asks_after),
        "metadata": [(key, _text(value)) for key, value in visit.queue.shown_of(transcript.metadata).items()],
    }


def _was_cleared(assignment: Assignment, asked: Questionnaire) -> bool:
    answers = answers_to(assignment, asked)
    return any(each.filled == QUICK and asked.since[each.criterion] > assignment.asks_after for each in answers)


def _held(assignment: Assignment, sheet: Sheet) -> Held:
    """A second round starts from their own answers to whatever decides its follow-ups."""
    if not assignment.is_submitted and (assignment.draft or not assignment.asks_after):
        return Held.draft(assignment.draft)
    shown = {each.id for each in sheet.criteria}
    if not assignment.is_submitted:
        shown = {key for key in shown if sheet.questionnaire.since[key] <= assignment.asks_after}
    answers = answers_to(assignment, sheet.questionnaire) if shown else []
    texts = {} if assignment.asks_after else texts_of(assignment, sheet.questionnaire)
    written = {f"n{pk}-0": text for pk, text in texts.items() if text}
    return Held.saved(as_fields((each for each in answers if each.criterion in shown), sheet) | written)


def _warning(visit: QueueVisit, assignment: Assignment) -> dict[str, list[str]]:
    avoided = avoided_in(visit.queue, visit.rater, assignment.transcript)
    return {"topics": list(dict.fromkeys(topics_in(visit.queue, assignment.transcript) + avoided)), "avoided": avoided}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _feedback(visit: QueueVisit, assignment: Assignment) -> dict[str, Any]:
    example = Example.objects.filter(transcript_id=assignment.transcript_id).first()
    marks = mark(visit.questionnaire, example.key if example else [], answers_to(assignment, visit.questionnaire))
    return {
        "assignment": assignment,
        "exchanges": [
            (messages, [each for each in marks if each.turn == reply])
            for messages, reply in exchanges_of(assignment.transcript.messages)
        ],
        "whole": [each for each in marks if not each.turn],
        "per_turn": any(each.turn for each in marks),
    }
