"""The first look and its themes."""

from dataclasses import asdict
from typing import Any, Literal

from rest_framework.exceptions import NotFound

from annotate.accounts.models import Membership
from annotate.jobs.models import Job
from annotate.ratings.models import Reading
from annotate.ratings.readings import first_look_of, notes_of, stop_reading
from annotate.refusals import Refusal
from calibration.api.routing import Done, Json, cleaned, conversations, route
from calibration.scores.endpoints import pinned
from calibration.themes import sorting, tasks
from calibration.themes.criteria import make_criterion
from calibration.themes.forms import CriterionForm, GroupingForm, SizeForm
from calibration.themes.views import finds_for, record_shown, send_finds


@route("GET first-look")
def get_first_look(member: Membership) -> Json:
    """Its `themes` with their notes, and the last `change`. You can then no longer rate those conversations blind."""

    def shown(notes: list[Reading]) -> list[Json]:
        record_shown(member, notes)
        return [{"id": it.pk, "conversation_id": it.transcript.key, "text": sorting.text_of(it)} for it in notes]

    board, change = sorting.Board(member.project), sorting.last_change(member.project)
    return asdict(first_look_of(member.project)) | {
        "themes": [{"id": it.theme.pk, "name": it.theme.name, "notes": shown(it.notes)} for it in board.piles],
        "ungrouped": shown(board.ungrouped),
        "left_out": shown(board.left_out),
        "change": change and change.pk,
    }


@route("POST first-look", SizeForm)
def start_first_look(member: Membership, **sent: Any) -> Job:
    """Choose so many conversations to be read."""
    return tasks.start_first_look(member.project, member.user, **cleaned(SizeForm(sent)))


@route("POST first-look/stop")
def stop_first_look(member: Membership) -> Done:
    """Take back the conversations that are unread."""
    return Done(stop_reading(member.project, member.user))


@route("POST first-look/group", endpoint=str)
def group_notes(member: Membership, **sent: Any) -> Job:
    """Group the notes into themes: here, or by an endpoint."""
    endpoint = cleaned(GroupingForm(sent, member.project))["endpoint"]
    return tasks.group_notes.start_once(member.project, member.user, endpoint=pinned(endpoint))


@route("POST first-look/move")
def move_notes(member: Membership, notes: list[int], theme: int | None = None, new: str | None = None) -> Done:
    """Move notes to a `theme`, or else to a `new` one of that name, or else out of all."""
    if unknown := set(notes) - set(notes_of(member.project).filter(fine=False).values_list("pk", flat=True)):
        raise Refusal(f"Nothing was done, because no note has the id {min(unknown)}.")
    return Done(sorting.move(member.project, member.user, notes, new if theme is None else theme))


@route("POST first-look/undo")
def undo_change(member: Membership, change: int) -> Done:
    """Undo that change, if it is still the last."""
    return Done(1, f"Undid {sorting.undo(member.project, member.user, change)}.")


@route("POST first-look/send")
def send_found(member: Membership, ids: list[str], to: Literal["read", "rate"]) -> Done:
    """Send conversations that a search has found."""
    return Done(*send_finds(member, [each.pk for each in conversations(member, ids)], to_rate=to == "rate"))


@route("PATCH themes/<int:pk>")
def rename_theme(member: Membership, pk: int, name: str) -> None:
    """Rename a theme."""
    sorting.rename(member.project, member.user, pk, name)


@route("POST themes/<int:pk>/merge")
def merge_theme(member: Membership, pk: int, into: int) -> None:
    """Merge it into another."""
    sorting.merge(member.project, member.user, pk, into)


@route("POST themes/<int:pk>/search")
def search_theme(member: Membership, pk: int) -> Job:
    """Look for unread conversations like it."""
    return tasks.start_search(member.project, member.user, pk)


@route("GET themes/<int:pk>/search")
def get_finds(member: Membership, pk: int) -> Json:
    """The `ids` of the unread conversations that its last search found."""
    searched, finds = finds_for(member.project, pk)
    if searched is None:
        raise NotFound("No search for that theme has ended. Start one with POST.")
    return {"ids": [transcript.key for transcript, *_ in finds]}


@route("POST themes/<int:pk>/criterion", CriterionForm, status=201)
def make_theme_a_criterion(member: Membership, pk: int, **sent: Any) -> Json:
    """Add it to the rubric, as a `criterion` with a judge. `shown` takes the ids of notes."""
    given = cleaned(CriterionForm(sent, sorting.Board(member.project).pile(pk)))
    return {"criterion": make_criterion(member.project, member.user, pk, **given).id}
