"""The lead's Queue page: what is being rated, and ways to add to it."""

from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.files.spelling import storable
from annotate.files.writing import batches
from annotate.ratings.access.draws import draws_of, expected_raters
from annotate.ratings.access.progress import expected_finish, open_flags, progress_of, queue_of
from annotate.ratings.access.questionnaires import find_questionnaire
from annotate.ratings.access.vocabulary import metadata_values
from annotate.ratings.actions import draws
from annotate.ratings.actions.arrange import catch_up, close_waiting
from annotate.ratings.actions.examples import set_aside
from annotate.ratings.actions.store import set_imported_draw
from annotate.ratings.forms import DrawForm, MoreForm
from annotate.ratings.models import Draw, Drawn, Example
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript

MOST_CHOSEN = 5000


@project_view(Role.LEAD)
def queue(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    catch_up(project)
    progress = progress_of(project)
    rows = draws_of(project, progress.transcripts)
    context = {
        "queue": queue_of(project),
        "questionnaire": find_questionnaire(project),
        "progress": progress,
        "finish": expected_finish(project, progress),
        "draws": rows,
        "automatic": not any(_is_random_study(row.draw) for row in rows),
        "raters": expected_raters(project.pk).count(),
        "urgent": open_flags(project).filter(urgent=True).count(),
    }
    return render(request, "ratings/queue/draws.html", context)


def _is_random_study(draw: Draw) -> bool:
    return (draw.drawn, draw.purpose, draw.imported) == (Drawn.RANDOM, Draw.Purpose.STUDY, False)


@project_view(Role.LEAD, "GET", "POST")
def new_draw(request: HttpRequest, member: Membership) -> HttpResponse:
    form = DrawForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            draw = draws.queue_random(
                member.project, member.user, form.population(), planned=form.cleaned_data["planned"]
            )
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            size = f" ({draw.size:,} of them)" if draw.size else ""
            messages.success(request, f"Raters now get {draw.population}{size}, in random order.")
            return redirect("ratings:queue", member.project.slug)
    context = {"form": form, "labels": metadata_values(member.project.pk).items()}
    return render(request, "ratings/queue/new_draw.html", context, status=400 if form.errors else 200)


@project_view(Role.LEAD, "POST")
def change_draw(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    project, draw = member.project, get_object_or_404(member.project.draws, pk=pk)
    if draw.imported:
        set_imported_draw(project, request.POST.get("drawn", ""), member.user, draw.population, draw.pk)
    elif "paused" in request.POST:
        draws.pause_draw(project, member.user, draw, paused=request.POST["paused"] == "yes")
    elif (form := MoreForm(request.POST)).is_valid():
        draws.extend_draw(project, member.user, draw, form.cleaned_data["more"])
    else:
        messages.error(request, "Say how many more conversations to draw, as a whole number.")
    return redirect("ratings:queue", project.slug)


@project_view(Role.LEAD, "POST")
def close(request: HttpRequest, member: Membership) -> HttpResponse:
    count = close_waiting(member.project, member.user)
    messages.success(request, f"Closed {count:,} conversation{pluralize(count)} with the ratings so far.")
    return redirect("ratings:queue", member.project.slug)


@project_view(Role.LEAD, "POST")
def choose(request: HttpRequest, member: Membership) -> HttpResponse:
    """Other pages post here too: `ids` are transcripts' own ids, and `use` says what to do with them."""
    use, ids = request.POST.get("use", "rate"), storable("\n".join(request.POST.getlist("ids")))
    try:
        messages.success(request, _use(member, use, _transcripts(member.project, ids)))
    except Refusal as refusal:
        return render(request, "ratings/queue/choose.html", {"refusal": refusal, "ids": ids, "use": use}, status=400)
    if url_has_allowed_host_and_scheme(back := request.POST.get("next", ""), None) and back.startswith("/"):
        return redirect(back)
    return redirect("ratings:examples" if use in Example.Purpose.values else "ratings:queue", member.project.slug)


def _transcripts(project: Project, ids: str) -> list[Transcript]:
    keys = list(dict.fromkeys(filter(None, map(str.strip, ids.splitlines()))))
    if not 0 < len(keys) <= MOST_CHOSEN:
        raise Refusal(f"Give the ids of up to {MOST_CHOSEN:,} conversations, one a line.")
    found = {each.key: each for batch in batches(keys, 500) for each in project.transcripts.filter(key__in=batch)}
    if unknown := [key[:60] for key in keys if key not in found]:
        raise Refusal(f"Nothing was done, because no conversation has the id {', '.join(unknown[:5])}. Put one a line.")
    return [found[key] for key in keys]


def _use(member: Membership, use: str, transcripts: Sequence[Transcript]) -> str:
    project, count = member.project, f"{len(transcripts):,} conversation{pluralize(len(transcripts))}"
    if use == "another":
        draws.ask_another_rating(project, member.user, *transcripts)
        return f"Asked for one more rating of {count}."
    if use in (Example.Purpose.PRACTICE, Example.Purpose.GOLD):
        set_aside(project, member.user, transcripts, use)
        return f"Set {count} aside. Raters get each one once you have given its answers."
    if use != "rate":
        raise Refusal("Say what these conversations are for.")
    sent = sum(draws.queue_chosen(project, member.user, [each.pk for each in transcripts]))
    if sent == len(transcripts):
        return f"Sent {count} to the front of the queue."
    return f"Sent {sent:,} of {count} to the front of the queue. The rest are rated already, or set aside."
