"""The pages on which disagreements are settled."""

from collections import defaultdict

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.ratings.access import questionnaire_of
from annotate.ratings.adjudication import WITHDRAWN, Case, adjudicate, cases_in, decided_in, next_after, open_cases
from annotate.ratings.answering import record_opened
from annotate.ratings.disputes import disputes_on
from annotate.ratings.draws import catch_up
from annotate.ratings.models import Rating
from annotate.ratings.splits import split_items
from annotate.ratings.withheld import withheld
from annotate.refusals import Conflict, Refusal
from annotate.transcripts.conversation import WHOLE_CONVERSATION
from annotate.transcripts.models import Transcript

LISTED = 20


@project_view(Role.LEAD)
def disagreements(request: HttpRequest, member: Membership) -> HttpResponse:
    """Names are shown only on request, since this list is also the way in to deciding."""
    catch_up(project := member.project)
    split = split_items(project).values("transcript")
    waiting = Transcript.objects.filter(pk__in=split).order_by("-item__split", "item__pk")
    decided = decided_in(project).exclude(pk__in=split)
    if rater := request.GET.get("rater", ""):
        theirs = project.ratings.filter(rater__name=rater, current=True, kind__in=Rating.VOTES).values("transcript")
        waiting, decided = waiting.filter(pk__in=theirs), decided.filter(pk__in=theirs)
    to_decide, settled = Paginator(waiting, LISTED), Paginator(decided, LISTED)
    page = (settled if "decided" in request.GET else to_decide).get_page(request.GET.get("page"))
    disputes = disputes_on(questionnaire_of(project), list(page)) if page else {}
    record_opened(member.user, disputes, ratings_only=True)
    context = {
        "page": page,
        "rows": [(each, disputes[each.pk]) for each in page],
        "waiting": to_decide.count,
        "decided": settled.count,
        "shows_decided": "decided" in request.GET,
        "rater": rater,
        "named": bool(rater) or "names" in request.GET,
        "sealed": split_items(project, sealed=True).count(),
    }
    return render(request, "ratings/adjudication/list.html", context)


@replaceable("adjudication")
def _decisions_on(project: Project, pk: int) -> str:
    decided = project.transcripts.filter(pk=pk, ratings__kind=Rating.Kind.ADJUDICATION)
    transcript = decided.exclude(pk__in=withheld(project)).first()
    lines = []
    for case in cases_in(transcript) if transcript else []:
        if case.answer:
            criterion, turn = case.split.criterion, f", turn {case.split.turn}" if case.split.turn else ""
            lines.append(f"{criterion.id}{turn}: {criterion.title_of(case.answer)}. {case.note}".strip())
    return "\n".join(lines) or "Undecided."


@project_view(Role.LEAD, "GET", "POST")
def decide(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    transcript = get_object_or_404(member.project.transcripts, pk=pk)
    try:
        cases = open_cases(transcript)
    except Conflict as conflict:
        messages.error(request, str(conflict))
        if withheld(member.project).filter(pk=pk).exists():
            return redirect("studies:transcript", member.project.slug, pk)
        return redirect("ratings:adjudicate", member.project.slug)
    if request.method == "GET":
        return _page(request, member, transcript, cases)
    posted = request.POST
    fields = {name.partition("-")[2] for name in posted if name.startswith(("answer-", "note-")) and posted[name]}
    decisions = {
        field: (posted.get(f"answer-{field}", ""), posted.get(f"note-{field}", "")) for field in sorted(fields)
    }
    try:
        stored = adjudicate(member, transcript, decisions)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        status = 409 if isinstance(refusal, Conflict) else 400
        return _page(request, member, transcript, _as_typed(cases_in(transcript), request), status)
    if not stored:
        messages.info(request, f"That is how {transcript.key} was decided already, so nothing changed.")
    elif set(stored) == {WITHDRAWN}:
        messages.success(request, f"The decision on {transcript.key} is taken back.")
    else:
        messages.success(request, f"Your decision on {transcript.key} is saved.")
    if following := next_after(transcript):
        return redirect("ratings:adjudicate_one", member.project.slug, following)
    return redirect("ratings:adjudicate", member.project.slug)


def _as_typed(cases: list[Case], request: HttpRequest) -> list[Case]:
    for case in cases:
        typed = request.POST.get(f"answer-{case.field}")
        case.answer = next((option.answer for option in case.options if option.answer == typed), case.answer)
        case.note = request.POST.get(f"note-{case.field}", case.note)
    return cases


def _page(
    request: HttpRequest, member: Membership, transcript: Transcript, cases: list[Case], status: int = 200
) -> HttpResponse:
    if not cases:
        messages.info(request, "The raters do not disagree about that conversation, so there is nothing to decide.")
        return redirect("ratings:adjudicate", member.project.slug)
    record_opened(member.user, [transcript.pk], ratings_only=True)
    by_turn = defaultdict(list)
    for case in cases:
        by_turn[case.split.turn].append(case)
    context = {
        "transcript": transcript,
        "turns": [(turn, message, by_turn[turn]) for turn, message in enumerate(transcript.messages, 1)],
        "splits": sum(case.split.is_split for case in cases),
        "whole": by_turn[WHOLE_CONVERSATION],
        "following": next_after(transcript),
    }
    return render(request, "ratings/adjudication/decide.html", context, status=status)
