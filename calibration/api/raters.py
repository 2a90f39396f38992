"""Looking after raters: the pilot, practice and gold, their flags, and what they dispute."""

from dataclasses import asdict
from typing import Any, Literal

from django.shortcuts import get_object_or_404
from rest_framework import serializers

from annotate.accounts.models import Membership
from annotate.ratings import adjudication, checks
from annotate.ratings.answering import record_opened, resolve_flag
from annotate.ratings.api import AnswerSerializer, answer_from
from annotate.ratings.draws import catch_up
from annotate.ratings.models import Example, Flag, Item, Rater
from annotate.ratings.progress import tallies
from annotate.ratings.splits import split_items
from annotate.ratings.views.checks import KEYED, PilotForm
from annotate.refusals import Conflict, Refusal
from calibration.api.routing import Done, Json, Rows, cleaned, conversations, route, shape

shape(Example, "id purpose in_use", conversation_id="transcript.key")
shape(Flag, "id note urgent created resolved", conversation_id="transcript.key", rater="rater.name")
shape(Item, "", conversation_id="transcript.key", severity=serializers.FloatField(source="split"))
shape(Rater, "id name practice admitted done")


class DecisionSerializer(serializers.Serializer):
    criterion = serializers.CharField()
    turn = serializers.IntegerField(allow_null=True, default=None, help_text="Null: the conversation.")
    value = serializers.CharField(help_text="`cannot_judge` takes a decision back.")
    note = serializers.CharField(allow_blank=True, default="")


@route("GET raters")
def list_raters(member: Membership) -> Rows[Rater]:
    """Everyone who has rated, here or in an import."""
    return member.project.raters.all()


@route("POST raters/<int:pk>/practice")
def decide_practice(member: Membership, pk: int, admit: bool) -> Rater:
    """Let a rater start whatever their practice gave, or have them take it again."""
    checks.decide_practice(member.project, member.user, get_object_or_404(member.project.raters, pk=pk), admit=admit)
    return member.project.raters.get(pk=pk)


@route("GET marks/<str:purpose>")
def get_marks(member: Membership, purpose: str) -> Json:
    """By rater: how many `conversations` of the pilot, practice or gold they had, and got `right` of those `marked`."""
    if purpose not in Example.Purpose.values:
        raise Refusal(f"Choose from {', '.join(Example.Purpose.values)}.")
    shown = ("conversations", "right", "marked")
    return {each.rater.name: {it: getattr(each, it) for it in shown} for each in tallies(member.project, purpose)}


@route("POST pilot", PilotForm)
def start_pilot(member: Membership, **sent: Any) -> Done:
    """Give every rater the same few conversations, and nothing else."""
    return Done(checks.start_pilot(member.project, member.user, **cleaned(PilotForm(sent))))


@route("DELETE pilot")
def end_pilot(member: Membership) -> None:
    """End the pilot."""
    if not checks.end_pilot(member.project, member.user):
        raise Conflict("No pilot is under way.")


@route("GET examples")
def list_examples(member: Membership) -> Rows[Example]:
    """The conversations set aside for practice and as gold."""
    return member.project.examples.filter(purpose__in=KEYED).select_related("transcript")


@route("POST examples")
def add_examples(member: Membership, ids: list[str], purpose: Literal["practice", "gold"]) -> Done:
    """Set conversations aside. Raters get each once it has its answers."""
    return Done(len(checks.set_aside(member.project, member.user, conversations(member, ids), purpose)))


@route("PUT examples/<int:pk>")
def answer_example(member: Membership, pk: int, answers: list[AnswerSerializer]) -> Done:
    """Give an example's right answers. In practice, raters read the notes."""
    example = get_object_or_404(list_examples(member), pk=pk)
    checks.refuse_sealed(example.transcript)
    key = [answer_from(each, lambda: example.transcript) for each in answers]
    return Done(checks.set_key(member.project, member.user, example, key) is not None)


@route("DELETE examples/<int:pk>")
def retire_example(member: Membership, pk: int) -> None:
    """No longer test raters with it."""
    if checks.retire_example(member.project, member.user, get_object_or_404(list_examples(member), pk=pk)) is None:
        raise Conflict("It had been removed already.")


@route("GET rater-flags")
def list_rater_flags(member: Membership) -> Rows[Flag]:
    """The conversations that raters have asked a lead to look at, oldest first."""
    return member.project.flags.select_related("transcript", "rater")


@route("POST rater-flags/<int:pk>/resolve")
def resolve_rater_flag(member: Membership, pk: int) -> Done:
    """Say that a flag has been dealt with."""
    return Done(resolve_flag(get_object_or_404(member.project.flags, pk=pk), member.user))


@route("GET disputes", reveals="ratings")
def list_disputes(member: Membership) -> Rows[Item]:
    """What waits to be adjudicated, less what is kept for certifying. You can then no longer rate it blind."""
    catch_up(member.project)
    return split_items(member.project).select_related("transcript")


@route("GET disputes/<path:key>")
def get_dispute(member: Membership, key: str) -> Json:
    """Its `cases`: the answers and reasons, with no name and no score. You can then no longer rate it blind."""
    cases = adjudication.open_cases(transcript := get_object_or_404(member.project.transcripts, key=key))
    record_opened(member.user, [transcript.pk] if cases else [], ratings_only=True)
    return {
        "cases": [
            {"criterion": it.split.criterion.id, "turn": it.split.turn or None, "value": it.answer or None}
            | {"note": it.note, "options": list(map(asdict, it.options)), "reasons": list(map(asdict, it.reasons))}
            for it in cases
        ]
    }


@route("POST disputes/<path:key>")
def adjudicate(member: Membership, key: str, decisions: list[DecisionSerializer]) -> Done:
    """Decide some of its cases."""
    transcript = get_object_or_404(member.project.transcripts, key=key)
    fields = {(it.split.criterion.id, it.split.turn): it.field for it in adjudication.open_cases(transcript)}
    sent: Any = decisions
    given = {fields.get((it["criterion"], it["turn"] or 0), ""): (it["value"], it["note"]) for it in sent}
    if "" in given or len(given) < len(decisions):
        raise Conflict("Nothing was saved. Decide only what the raters dispute, and each case once.")
    return Done(len(adjudication.adjudicate(member, transcript, given)))
