"""A closed conversation's calls become a transcript, or a further part of one that is stored."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.utils import timezone

from annotate.accounts.models import Project
from annotate.transcripts.conversation import Conversation, Message, masked
from annotate.transcripts.formats.calls import Call, joined
from annotate.transcripts.formats.history import words_of
from annotate.transcripts.formats.timing import from_seconds
from annotate.transcripts.models import Transcript
from annotate.transcripts.resuming import as_part, free_key, parts_of
from annotate.transcripts.store import store_transcripts
from calibration.intake.models import Ending, Span, WaitingCall
from calibration.intake.reading import REPEATS, cause_of, digest
from calibration.intake.tallies import RESUMED, STORED, Tallies
from calibration.intake.wire import new_reading

MOST_REPEATED = 1_000  # Messages. A part that would repeat more begins afresh.
_LATE = "Calls that came after later ones had been stored. They stand at their conversation's end, out of order."


@dataclass
class Closed:
    name: str
    calls: list[Call]
    rows: list[WaitingCall]
    remarks: list[tuple[str, int, str]]

    @property
    def ended(self) -> datetime:
        return max(row.ended for row in self.rows)

    @property
    def arrived(self) -> datetime:
        return max(row.arrived for row in self.rows)

    @property
    def has_gaps(self) -> bool:
        return len(self.rows) > len(self.calls)


def store(closed: list[Closed], tallies: Tallies) -> None:
    """Call it under the project's lock."""
    for remark in (remark for each in closed for remark in each.remarks):
        tallies.add(*remark)
    closed = [each for each in closed if each.calls]
    for each in (each for each in closed if not each.calls[0].session):
        each.name = _resumed_by(each.calls[0], tallies.project) or each.name
    while closed:
        closed = _store_distinct(closed, tallies)


def _store_distinct(closed: list[Closed], tallies: Tallies) -> list[Closed]:
    """Returns those that must wait until another of the same name has been stored."""
    project = tallies.project
    stored = list(parts_of(project, [each.name for each in closed]).only("key", "continues", "time", "metadata"))
    made, taken, later = list[tuple[Closed, Conversation]](), set[str](), []
    for each in closed:
        parts, call = [part for part in stored if each.name in (part.key, part.continues)], each.calls[0]
        if (
            parts
            and call.user
            and each.name == call.session
            and parts[0].metadata.get("user_id", call.user) != call.user
        ):
            later.append(replace(each, name=f"{each.name}-{call.user}"))  # As a file's reader tells them apart.
            continue
        key = free_key(project, each.name) if parts else each.name
        if not taken.isdisjoint({each.name, key}):
            later.append(each)
            continue
        taken |= {each.name, key}
        try:
            found = _resumed(each, parts[-1], project, tallies) if parts else _whole(each.name, each.calls)
        except Exception as error:  # noqa: BLE001  (One conversation must not hold up all that come after it.)
            tallies.add(f"Conversations that could not be stored: {cause_of(error)}", 1, call.trace)
            continue
        if found:
            found = replace(found, metadata=found.metadata | {"incomplete": True}) if each.has_gaps else found
            found = masked(found) if project.masks else found
            made.append((each, as_part(found, key) if parts else found))
            tallies.add(RESUMED if parts else STORED)
    pks = store_transcripts(project, [found for _, found in made])
    Ending.objects.bulk_create(
        Ending(transcript_id=pks[found.id], digest=digest([each.calls[0].user, words_of(found.messages)]))
        for each, found in made
        if not each.calls[0].session
    )
    for each, found in made:
        spans = Span.objects.filter(project=project, trace__in={call.trace for call in each.calls}, size=0)
        spans.update(transcript=pks[found.id])
    return later


def _whole(name: str, calls: list[Call]) -> Conversation:
    found, _ = joined(name, calls, new_reading())
    return replace(found, time=found.time and min(found.time, timezone.now()))


def _resumed(each: Closed, latest: Transcript, project: Project, tallies: Tallies) -> Conversation | None:
    """None, if its calls only repeat what is stored."""
    earlier = (masked(latest.as_conversation()) if project.masks else latest.as_conversation()).messages
    known = words_of(earlier)

    def is_earlier(call: Call) -> bool:
        return (from_seconds(call.start) or timezone.now()) <= latest.time + timedelta(milliseconds=1)

    def is_known(messages: list[Message], call: Call) -> bool:
        """A single exchange may well be said again, so its time must agree too."""
        said = words_of(messages)
        starts = (start for start, words in enumerate(known) if [words] == said[:1])
        return any(known[start : start + len(said)] == said for start in starts) and (len(said) > 2 or is_earlier(call))

    is_replay = is_known(_whole(each.name, each.calls).messages, each.calls[0])
    new = [] if is_replay else [call for call in each.calls if not is_known(call.messages, call)]
    tallies.add(REPEATS, len(each.calls) - len(new), each.calls[0].trace)
    tallies.add(_LATE, sum(map(is_earlier, new)), each.calls[0].trace)
    if not new:
        return None
    before = Call("", earlier if len(earlier) <= MOST_REPEATED else [], [], metadata=new[0].metadata)
    found = _whole(each.name, [before, *new])
    return None if found.messages == earlier else found


def _resumed_by(call: Call, project: Project) -> str:
    """The id of the stored conversation whose every word this call repeats, before the user's next."""
    said = words_of(call.asked)
    replies = [end for end, (role, _) in enumerate(said, 1) if role == "assistant"]
    endings = Ending.objects.filter(digest__in=[digest([call.user, said[:end]]) for end in replies[-20:]])
    ending = replies and endings.filter(transcript__project=project).select_related("transcript").order_by("pk").last()
    if not ending:
        return ""
    Ending.objects.filter(pk=ending.pk).delete()  # Another user who began alike has a conversation of their own.
    return ending.transcript.continues or ending.transcript.key
