"""The lead's pages: the first look with its themes, and one theme. Readers use the rating page."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from annotate.accounts.access import View, project_view
from annotate.accounts.form_guard import replaceable
from annotate.accounts.models import Membership, Project, Role
from annotate.jobs.models import Job
from annotate.kit.forms import valid
from annotate.kit.paging import key_in
from annotate.kit.words import counted
from annotate.ratings.answering import record_opened
from annotate.ratings.draws import queue_chosen
from annotate.ratings.models import Reading
from annotate.ratings.readings import first_look_of, send_to_read, stop_reading, unread
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from calibration.scores.endpoints import pinned
from calibration.themes import sorting
from calibration.themes.criteria import make_criterion, proposal
from calibration.themes.curve import Curve
from calibration.themes.forms import CriterionForm, GroupingForm, SizeForm
from calibration.themes.models import Theme
from calibration.themes.sorting import Board
from calibration.themes.tasks import find_more, group_notes, start_first_look, start_search, usual_size

EXAMPLES_SHOWN = 3


def _door(*methods: str) -> Callable[[View], View]:
    """A refusal is shown on the theme's page while there is one, and otherwise on the first look's."""

    def decorate(view: View) -> View:
        @project_view(Role.LEAD, *methods)
        @wraps(view)
        def answer(request: HttpRequest, member: Membership, **route: int) -> HttpResponseBase:
            try:
                return view(request, member, **route)
            except Refusal as refusal:
                messages.error(request, str(refusal))
                return _back(member, route.get("pk") if request.method == "POST" else None)

        return answer

    return decorate


def _back(member: Membership, pk: int | None = None) -> HttpResponse:
    found = Theme.objects.filter(project=member.project, pk=pk).first() if pk else None
    return redirect(found) if found else redirect("themes:first_look", member.project.slug)


def _keys(request: HttpRequest, name: str) -> list[int]:
    return [key for text in request.POST.getlist(name) if (key := key_in(text))]


def record_shown(member: Membership, notes: Iterable[Reading]) -> None:
    """Having read another's verdict, a lead can no longer rate that conversation blind."""
    others = [each.transcript_id for each in notes if each.rater and each.rater.user_id != member.user.pk]
    record_opened(member.user, others, ratings_only=True)


def _last_done(project: Project, kind: str, **arguments: int) -> Job | None:
    own = {f"arguments__{name}": value for name, value in arguments.items()}
    return project.jobs.filter(kind=kind, state=Job.State.DONE, **own).order_by("pk").last()


@project_view(Role.LEAD)
def first_look(request: HttpRequest, member: Membership) -> HttpResponse:
    project, board = member.project, Board(member.project)
    theme_of = {note.pk: pile.theme.pk for pile in board.piles for note in pile.notes}
    sample = project.readings.filter(searched=False).exclude(ended=None).order_by("ended", "pk")
    rows = [(pile, pile.notes[:EXAMPLES_SHOWN]) for pile in board.piles]
    record_shown(member, [*(note for _, notes in rows for note in notes), *board.ungrouped, *board.left_out])
    change, grouped = sorting.last_change(project), _last_done(project, group_notes.name)
    context = {
        "look": first_look_of(project),
        "board": board,
        "rows": rows,
        "curve": Curve([theme_of.get(pk) for pk in sample.values_list("pk", flat=True)]),
        "has_unread": unread(project).exists(),
        "size_form": SizeForm(initial={"size": usual_size(project)}),
        "grouping_form": GroupingForm(None, project),
        "grouped": grouped and grouped.outcome.get("how"),
        "change": change,
    }
    return render(request, "themes/first_look.html", context)


@_door("POST")
def start(request: HttpRequest, member: Membership) -> HttpResponse:
    return redirect(start_first_look(member.project, member.user, valid(SizeForm(request.POST))["size"]))


@_door("POST")
def stop(request: HttpRequest, member: Membership) -> HttpResponse:
    dropped = stop_reading(member.project, member.user)
    messages.success(
        request, f"Took back {counted(dropped, 'unread conversation')}." if dropped else "None was waiting."
    )
    return _back(member)


@_door("POST")
def group(request: HttpRequest, member: Membership) -> HttpResponse:
    endpoint = valid(GroupingForm(request.POST, member.project))["endpoint"]
    return redirect(group_notes.start_once(member.project, member.user, endpoint=pinned(endpoint)))


@_door("POST")
def undo(request: HttpRequest, member: Membership) -> HttpResponse:
    what = sorting.undo(member.project, member.user, key_in(request.POST.get("change", "")))
    messages.success(request, f"Undid {what}.")
    return _back(member)


@_door("POST")
def move(request: HttpRequest, member: Membership, pk: int | None = None) -> HttpResponse:
    to, name = request.POST.get("to", ""), request.POST.get("new", "")
    place = key_in(to) if to else name
    moved = sorting.move(member.project, member.user, _keys(request, "note"), place)
    messages.success(request, f"{'Made the theme, with' if not to else 'Moved'} {counted(moved, 'note')}.")
    emptied = all(each.theme.pk != pk for each in Board(member.project).piles)
    return _back(member, None if emptied else pk)


@replaceable("theme's name")
def _name_of_theme(project: Project, pk: int) -> str:
    name = Theme.objects.filter(project=project, pk=pk).values_list("name", flat=True).first()
    if name is None:
        return "The theme has been merged into another, or regrouped."
    return f"It is called “{name}”." if name else "It has no name."


@_door("POST")
def rename(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    sorting.rename(member.project, member.user, pk, request.POST.get("title", ""))
    messages.success(request, "Renamed the theme.")
    return _back(member, pk)


@_door("POST")
def merge(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    sorting.merge(member.project, member.user, pk, into := key_in(request.POST.get("into", "")) or 0)
    messages.success(request, "Merged the two themes.")
    return _back(member, into)


@_door("POST")
def search(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    return redirect(start_search(member.project, member.user, pk))


@_door("POST")
def send(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if not (pks := _keys(request, "find")):
        raise Refusal("Tick the conversations that you want to send.")
    messages.success(request, send_finds(member, pks, to_rate="rate" in request.POST)[1])
    return _back(member, pk)


def send_finds(member: Membership, pks: list[int], to_rate: bool) -> tuple[int, str]:
    if to_rate:
        free = unread(member.project).filter(pk__in=pks).values_list("pk", flat=True)
        queued = queue_chosen(member.project, member.user, list(free), "like a theme of the first look")
        return queued.new, str(queued)
    sent = send_to_read(member.project, member.user, pks, searched=True)
    return sent, f"Sent {counted(sent, 'conversation')} to be read." if sent else "Those had been sent already."


@_door("GET", "POST")
def theme(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    project, board = member.project, Board(member.project)
    pile = board.pile(pk)
    form = CriterionForm(request.POST, pile) if request.method == "POST" else CriterionForm(None, pile, proposal(pile))
    if form.is_valid():
        try:
            made = make_criterion(project, member.user, pk, **form.cleaned_data)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, f"The rubric now has the question {made.id}, with a judge.")
            return _back(member)
    record_shown(member, pile.notes)
    searched, finds = finds_for(project, pk)
    context = {
        "pile": pile,
        "others": [each for each in board.piles if each is not pile],
        "form": form,
        "criterion": pile.criterion,
        "searched": searched,
        "finds": finds,
        "has_rubric": current_rubric(project) is not None,
        "change": sorting.last_change(project),
    }
    return render(request, "themes/theme.html", context, status=400 if form.errors else 200)


def finds_for(project: Project, theme: int) -> tuple[Job | None, list[tuple[Any, int, list[Any]]]]:
    """Its last search, and the finds that are still unread, each with the turn most alike and its last two messages."""
    found = searched.outcome["finds"] if (searched := _last_done(project, find_more.name, theme=theme)) else []
    free = unread(project).select_related("text").in_bulk([pk for pk, _ in found])
    return searched, [(free[pk], n, free[pk].messages[max(0, n - 2) : n]) for pk, n in found if pk in free]
