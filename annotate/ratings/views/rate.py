"""The rater's pages: a sheet of questions beside its conversation."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.files.spelling import storable
from annotate.ratings import answering, queue
from annotate.ratings.access import answers_to, find_rater, own_assignment, questionnaire_of, submitted_by
from annotate.ratings.answering import Submission, raise_flag
from annotate.ratings.models import Assignment, Example, Rating
from annotate.ratings.progress import queue_of
from annotate.ratings.queue import NextWork, QueueVisit, avoid_topics
from annotate.ratings.sheet import (
    NOT_ASKED,
    REST_FINE,
    Answer,
    Questionnaire,
    Quote,
    Sheet,
    fine_answer,
    locate,
    mark,
    opening_answers,
)
from annotate.ratings.topics import known_topics, topics_in
from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, Level
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Message

# A form field is a letter, a criterion version and a turn: a12-4 is an answer, n12-4 its note, q12-4 its quote, t12-4
# that quote's text, and f12-4 says that "the remaining turns are fine" gave it. Naming the version keeps a draft from
# being read on a changed scale.
_FIELD = re.compile(r"[anqtf]([0-9]{1,18})-([0-9]{1,9})")
# Gold and repeats look like any other conversation.
_ROUNDS = {Rating.Kind.PILOT.value: "Pilot", Rating.Kind.PRACTICE.value: "Practice"}


@project_view(Role.RATER, "GET")
def rate(request: HttpRequest, member: Membership) -> HttpResponse:
    return _show(request, member, queue.next_work(member))


@project_view(Role.RATER, "GET", "POST")
def assignment(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if request.method == "POST":
        return _save(request, member, pk)
    if own_assignment(member, pk).state in (Assignment.State.SKIPPED, Assignment.State.OUTDATED):
        return redirect("ratings:rate", member.project.slug)
    return _show(request, member, answering.look_again(member, pk))


def _save(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if not (number := _number(request, "rubric")):
        own_assignment(member, pk)
        raise Refusal("These answers do not say which rubric they follow. Reload the page: they are kept.")
    answers = read_answers(request.POST, questionnaire_of(member.project, number))
    following = answering.submit_and_go_on(member, pk, Submission(answers, rubric_number=number))
    return _show(request, member, following, "Saved")


@project_view(Role.RATER, "POST")
def skip(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    answering.skip(member, pk)
    return _show(request, member, queue.next_work(member), "Skipped")


@project_view(Role.RATER, "POST")
def draft(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if answering.save_draft(member, pk, _filled_fields(request.POST)):
        return HttpResponse(status=204)
    own_assignment(member, pk)
    return HttpResponse("This conversation has been saved or skipped.", status=409, content_type="text/plain")


@project_view(Role.RATER, "POST")
def quote(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    messages = own_assignment(member, pk).transcript.messages
    found = locate(messages, _number(request, "turn"), request.POST.get("text", ""), _number(request, "occurrence"))
    return JsonResponse({"quote": str(found), "text": found.text(messages)})


@project_view(Role.RATER, "POST")
def flag(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    raise_flag(own_assignment(member, pk), request.POST.get("note", ""), urgent="urgent" in request.POST)
    return HttpResponse(status=204)


@project_view(Role.RATER)
def history(request: HttpRequest, member: Membership) -> HttpResponse:
    pages = Paginator(submitted_by(member).select_related("transcript"), 50)
    return render(request, "ratings/rate/history.html", {"page": pages.get_page(request.GET.get("page"))})


@project_view(Role.RATER)
def back(request: HttpRequest, member: Membership) -> HttpResponse:
    """To the conversation that they saved last, or before the one that they are revising."""
    earlier = submitted_by(member).exclude(kind=Rating.Kind.PRACTICE)
    if revising := earlier.filter(pk=_number(request, "from")).first():
        earlier = earlier.filter(ended__lt=revising.ended)
    if previous := earlier.first():
        return redirect("ratings:assignment", member.project.slug, previous.pk)
    return redirect("ratings:history", member.project.slug)


@project_view(Role.RATER, "GET", "POST")
def topics(request: HttpRequest, member: Membership) -> HttpResponse:
    rater = find_rater(member)
    avoided = rater.avoids if rater else []
    if request.method == "POST":
        kept = avoided if "add" in request.POST else []
        avoid_topics(member, [*kept, *storable(request.POST.getlist("avoid"))])
        messages.success(request, "Your choice of topics is saved.")
        return redirect("ratings:rate", member.project.slug)
    listed = sorted({*known_topics(queue_of(member.project)), *avoided})
    return render(request, "ratings/rate/topics.html", {"topics": listed, "avoided": avoided})


def _number(request: HttpRequest, name: str) -> int:
    given = (request.POST or request.GET).get(name, "")
    return int(given) if given.isascii() and given.isdigit() and len(given) < 18 else 0


def _show(request: HttpRequest, member: Membership, next_work: NextWork, said: str = "") -> HttpResponse:
    """As the whole page, or as the fragment that htmx swaps in."""
    work, visit = next_work
    home = reverse("ratings:rate", args=[member.project.slug])
    context: dict[str, Any] = {"home": home, "said": said, "visit": visit}
    if not isinstance(work, Assignment) or visit is None:
        fragment, context["wait"] = "ratings/rate/waiting.html", work
    elif work.kind == Rating.Kind.PRACTICE and work.is_submitted:
        fragment, context = "ratings/rate/feedback.html", context | _feedback(visit, work)
    else:
        fragment, context = "ratings/rate/sheet.html", context | _sheet(visit, work, home)
    if "HX-Request" in request.headers:
        return render(request, fragment, context)
    return render(request, "ratings/rate/page.html", context | {"fragment": fragment})


def _sheet(visit: QueueVisit, assignment: Assignment, home: str) -> dict[str, Any]:
    transcript, revising = assignment.transcript, assignment.is_submitted
    sheet = Sheet(visit.questionnaire, transcript.as_conversation(), assignment.asks_after)
    earlier = answers_to(assignment, visit.questionnaire) if revising else []
    return lay_out(sheet) | {
        "address": f"{home}{assignment.pk}/",
        "draft": json.dumps(as_fields(earlier, sheet)) if revising else assignment.draft,
        "revising": revising and assignment.pk,
        "today": str(visit.rater.done_today),
        "cap": visit.queue.daily_cap,
        "round": _ROUNDS.get(assignment.kind),
        "new_questions": bool(assignment.asks_after),
        "topics": topics_in(visit.queue, transcript),
        "metadata": [(key, _text(value)) for key, value in visit.queue.shown_of(transcript.metadata).items()],
    }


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
            for messages, reply in _exchanges(assignment.transcript.messages)
        ],
        "whole": [each for each in marks if not each.turn],
        "per_turn": any(each.turn for each in marks),
    }


# A sheet of questions, laid out beside its conversation. What only the rubric decides is rendered once and kept.


def lay_out(sheet: Sheet) -> dict[str, Any]:
    questionnaire, criteria = sheet.questionnaire, sheet.criteria
    per_turn = tuple(each.id for each in criteria if each.scope == "turn")
    whole = tuple(each.id for each in criteria if each.scope == "conversation")
    return {
        "exchanges": [
            (messages, reply and _questions(questionnaire, per_turn, reply))
            for messages, reply in _exchanges(sheet.conversation.messages)
        ],
        "per_turn": bool(per_turn),
        "whole": _questions(questionnaire, whole, WHOLE_CONVERSATION),
        "rest_fine": any(map(fine_answer, criteria)),
        "reference": _reference(questionnaire),
        "guide": _guide(questionnaire),
        "rubric_number": str(questionnaire.number),
    }


def _exchanges(messages: Sequence[Message]) -> Iterator[tuple[list[tuple[str, Message]], int | None]]:
    """Each reply with what led up to it, and that reply's turn. Messages after the last reply come with None."""
    gathered = []
    for turn, message in enumerate(messages, 1):
        gathered.append((str(turn), message))
        if message["role"] == "assistant":
            yield gathered, turn
            gathered = []
    if gathered:
        yield gathered, None


def keyed_levels(criterion: Criterion) -> list[tuple[str, Level]]:
    """A level that is a digit is answered by that digit. Other scales count from 1."""
    if all(level.answer.isascii() and level.answer.isdigit() and int(level.answer) <= 10 for level in criterion.levels):
        return [(level.answer if len(level.answer) == 1 else "", level) for level in criterion.levels]
    return [(str(number % 10) if number <= 10 else "", level) for number, level in enumerate(criterion.levels, 1)]


@lru_cache(maxsize=2048)
def _questions(questionnaire: Questionnaire, keys: tuple[str, ...], turn: int) -> SafeString:
    criteria = (each for each in questionnaire.rubric.criteria if each.id in keys)
    return mark_safe("".join(_question(questionnaire, criterion, turn) for criterion in criteria))


def _question(questionnaire: Questionnaire, criterion: Criterion, turn: int) -> str:
    parent = questionnaire.parent_of(criterion)
    context = {
        "criterion": criterion,
        "pk": questionnaire.ids[criterion.id],
        "turn": turn,
        "levels": keyed_levels(criterion),
        "fine": fine_answer(criterion),
        "parent": parent and f"{questionnaire.ids[parent.id]}-{turn if parent.scope == 'turn' else 0}",
        "opening": json.dumps(opening_answers(questionnaire, criterion)),
    }
    return render_to_string("ratings/rate/question.html", context)


@lru_cache(maxsize=64)
def _guide(questionnaire: Questionnaire) -> SafeString:
    if not any(level.description or level.examples for each in questionnaire.rubric.criteria for level in each.levels):
        return mark_safe("")
    criteria = [(pk, criterion, keyed_levels(criterion)) for pk, criterion in questionnaire.criteria.items()]
    return render_to_string("ratings/rate/guide.html", {"criteria": criteria})


@lru_cache(maxsize=64)
def _reference(questionnaire: Questionnaire) -> SafeString:
    criteria = [(criterion, keyed_levels(criterion)) for criterion in questionnaire.rubric.criteria]
    return render_to_string("ratings/rate/guidelines.html", {"rubric": questionnaire.rubric, "criteria": criteria})


# Answers as the page's form fields, and back.


def _filled_fields(posted: QueryDict) -> dict[str, str]:
    # A number's box shares its name with the off-scale buttons beside it.
    return {name: value for name, values in posted.lists() if _FIELD.fullmatch(name) for value in values if value}


def read_answers(posted: QueryDict, questionnaire: Questionnaire) -> list[Answer]:
    fields, answers = _filled_fields(posted), []
    for name, value in fields.items():
        if name.startswith("a"):
            pk, turn = map(int, name[1:].split("-"))
            if pk not in questionnaire.criteria:
                raise Refusal("The rubric has changed since this page was opened. Reload it: your answers are kept.")
            note, quote, fine = (fields.get(letter + name[1:], "") for letter in "nqf")
            answers.append(Answer(questionnaire.criteria[pk].id, turn, value, note, quote, fine and REST_FINE))
    return answers


def as_fields(answers: Iterable[Answer], sheet: Sheet) -> dict[str, str]:
    fields: dict[str, str] = {}
    for answer in answers:
        if answer.filled != NOT_ASKED:
            text = answer.quote and Quote.read(answer.quote).text(sheet.conversation.messages)
            parts = {"a": answer.value, "n": answer.note, "q": answer.quote, "t": text, "f": answer.filled}
            name = f"{sheet.questionnaire.ids[answer.criterion]}-{answer.turn}"
            fields |= {letter + name: value for letter, value in parts.items() if value}
    return fields
