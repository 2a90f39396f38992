"""Handing a rater the next conversation. `hand_out` tries each source of work, and the file follows its order."""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import count
from typing import Any, NamedTuple, TypeVar

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from annotate.accounts.models import Membership
from annotate.kit.batches import batches
from annotate.kit.database import PreparedQuery
from annotate.kit.writes import add, change
from annotate.ratings.access import FIRST_LOOK, find_questionnaire, find_rater, item_of, transcript_with_text
from annotate.ratings.items import (
    ItemRaters,
    find_queue,
    lock,
    locked_queue,
    settle,
    staff_as_drawn,
    staffing,
    store_counts,
)
from annotate.ratings.locks import NeedsToBeAlone, can_be_shared, lock_draws, share_queue
from annotate.ratings.marking import grade
from annotate.ratings.models import (
    Assignment,
    Draw,
    Drawn,
    Example,
    Item,
    Opened,
    Overlap,
    Queue,
    Rater,
    Rating,
    Reading,
)
from annotate.ratings.reach import handed_out
from annotate.ratings.rounds import answered_in, asks_after
from annotate.ratings.sheet import Questionnaire
from annotate.ratings.topics import avoided_in, topic_name
from annotate.ratings.walk import DrawPosition, advance
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript

State = Assignment.State
T = TypeVar("T")

# One request passes over no more than this, since other raters may be waiting to draw.
MOST_PASSED = 100
# A repeat is one of a rater's conversations from this far back: not fresh in mind, and rated by the same standards.
REPEATABLE = slice(10, 60)
COUNT_EVERY = 200  # The queue's counts are stored after this many conversations are drawn.
MAX_AVOIDED = 1000

_locked_rater = PreparedQuery(
    lambda project, user: Rater.objects.select_for_update(no_key=True).filter(project=project, user=user)
)
_opened = PreparedQuery(lambda user, pk: Opened.objects.filter(user=user, transcript=pk).values_list("pk"))
_unsent = PreparedQuery(
    lambda project, rater: Assignment.objects.filter(project=project, state__in=[State.HELD, State.EXPIRED]).filter(
        Q(rater=rater) | Q(state=State.HELD, kind__in=Rating.VOTES, expires__lt=Now())
    )
)
_draws = PreparedQuery(lambda pk: handed_out(pk).defer("details", "findings"))


class Wait(StrEnum):
    """Why there is nothing to rate."""

    NO_RUBRIC = "no_rubric"
    NO_TRANSCRIPTS = "no_transcripts"
    DAILY_CAP = "daily_cap"
    PILOT_DONE = "pilot_done"
    PRACTICE_NOT_PASSED = "practice_not_passed"
    STILL_LOOKING = "still_looking"
    HELD_BY_OTHERS = "held_by_others"
    ALL_DONE = "all_done"


@dataclass(frozen=True)
class QueueVisit:
    """One rater's moment at the queue, under the locks that `locks.py` lists."""

    member: Membership
    rater: Rater
    queue: Queue
    questionnaire: Questionnaire
    is_alone: bool
    now: datetime = field(default_factory=timezone.now)

    @property
    def lease(self) -> timedelta:
        return timedelta(minutes=self.queue.lease_minutes)

    def must_be_alone(self) -> None:
        if not self.is_alone:
            raise NeedsToBeAlone

    def assign(self, transcript: Transcript, kind: str, **details: object) -> Assignment:
        assignment = Assignment(
            project_id=self.queue.pk,
            rater=self.rater,
            transcript=transcript,
            kind=kind,
            rubric_number=self.questionnaire.number,
            given=self.now,
            expires=self.now + self.lease,
            **details,
        )
        add(assignment)
        return assignment

    def move(self, assignment: Assignment, state: str, **changes: object) -> None:
        """Puts an assignment in a state, and its item's places right. Beside others, that item must be locked."""
        takes_or_frees = assignment.is_vote and state != assignment.state
        change(assignment, state=state, **changes)
        if takes_or_frees:
            settle(item_of(assignment.transcript_id), self.questionnaire)

    def asks(self, assignment: Assignment) -> Questionnaire:
        return FIRST_LOOK if assignment.is_reading else self.questionnaire

    def avoids(self, transcript: Transcript) -> bool:
        return bool(avoided_in(self.queue, self.rater, transcript))

    def has_opened(self, transcript: Transcript) -> bool:
        return bool(_opened.rows(self.member.user.pk, transcript.pk))

    def is_quick(self, assignment: Assignment) -> bool:
        """Whether one key may clear it. Gold and repeats must look like most work, and a checked one like the rest."""
        if assignment.is_submitted or not self.queue.is_quick(self.questionnaire.rubric.raters_per_item):
            return False
        if not assignment.is_vote:
            return assignment.kind in (Rating.Kind.GOLD, Rating.Kind.REPEAT)
        item = item_of(assignment.transcript_id)
        is_screened = (item.checked or item.overlap == Overlap.SCREENING) and not item.imported
        if not is_screened:
            return False
        raters = ItemRaters(item.transcript_id)
        done, outdated = raters.count(State.DONE), raters.count(State.OUTDATED)
        if done:  # In a draw by score, a majority can clear it so, unless one of them has called the rest.
            return item.checked and not outdated and done < item.needed < self.questionnaire.rubric.raters_per_item
        if not outdated:
            return True
        # The rubric has changed meanwhile, and a quick pass is no check on another.
        answered = answered_in(self.questionnaire, [item.transcript_id], assignment.asks_after)
        return not answered[item.transcript_id].raters


class NextWork(NamedTuple):
    """What to show a rater next."""

    work: Assignment | Wait
    visit: QueueVisit | None = None


def at_queue(member: Membership, act: Callable[[QueueVisit], T]) -> T:
    """In one transaction, beside other raters if it can be. `act` may be rolled back and called again."""
    if can_be_shared():
        with suppress(NeedsToBeAlone), transaction.atomic():
            return act(_beside_others(member))
    with locked_queue(member.project, or_first_look=True) as (queue, questionnaire):
        return act(QueueVisit(member, rater_of(member), queue, questionnaire, is_alone=True))


def _beside_others(member: Membership) -> QueueVisit:
    share_queue(member.project.pk)
    queue, questionnaire = find_queue(member.project), find_questionnaire(member.project) or FIRST_LOOK
    rater = _locked_rater.first(member.project.pk, member.user.pk)
    if queue is None or rater is None or queue.rubric_number != questionnaire.number:
        raise NeedsToBeAlone
    return QueueVisit(member, rater, queue, questionnaire, is_alone=False)


def next_work(member: Membership) -> NextWork:
    """The same assignment until it is submitted or skipped."""
    if find_questionnaire(member.project) is None and not member.project.readings.exists():
        return NextWork(Wait.NO_RUBRIC)
    return at_queue(member, lambda visit: NextWork(hand_out(visit), visit))


def hand_out(visit: QueueVisit) -> Assignment | Wait:
    if assignment := _resume(visit):
        return assignment
    if visit.queue.daily_cap is not None and visit.rater.done_today >= visit.queue.daily_cap:
        return Wait.DAILY_CAP
    if (reading := _next_reading(visit)) or visit.questionnaire is FIRST_LOOK:
        return reading or Wait.NO_RUBRIC
    if visit.queue.piloting:
        return _next_example(visit, Example.Purpose.PILOT) or Wait.PILOT_DONE
    return _practice(visit) or _slip_in_check(visit) or _real_work(visit)


def _resume(visit: QueueVisit) -> Assignment | None:
    """Frees every place whose lease has run out, and returns what this rater was in the middle of."""
    own = []
    for assignment in _unsent.all(visit.queue.pk, visit.rater.pk):
        if assignment.rater_id == visit.rater.pk:
            own.append(assignment)
        else:
            visit.must_be_alone()
            visit.move(assignment, State.EXPIRED)
    for assignment in _worth_resuming(own):
        assignment.transcript = transcript_with_text(assignment.transcript_id)
        if (is_avoided := visit.avoids(assignment.transcript)) or assignment.state == State.EXPIRED:
            visit.must_be_alone()
        if not is_avoided:
            given = assignment.given if assignment.expires > visit.now else visit.now  # Time away is not time spent.
            number = visit.questionnaire.number
            visit.move(assignment, State.HELD, given=given, expires=visit.now + visit.lease, rubric_number=number)
            return assignment
        visit.move(assignment, State.PASSED, draft="")
    return None


def _worth_resuming(own: list[Assignment]) -> list[Assignment]:
    """An expired one is, when its place is still free or the rater has answers in it."""
    if not own:
        return []
    items = Item.objects.filter(transcript__in=[each.transcript_id for each in own], free__gt=0)
    free = set(items.values_list("transcript", flat=True))
    worth = [each for each in own if each.state == State.HELD or each.draft or each.transcript_id in free]
    return sorted(worth, key=lambda each: (each.state != State.HELD, each.pk))


# Work that tries the rubric or the rater, and certifies nothing: readings, pilot, practice, gold and repeats.


def _next_reading(visit: QueueVisit) -> Assignment | None:
    if not visit.queue.has_readings:
        return None
    for (pk,) in _unread.rows(visit.queue.pk, visit.rater.pk):
        if not visit.avoids(transcript := transcript_with_text(pk)):
            visit.must_be_alone()  # It has no item to lock.
            return visit.assign(transcript, Rating.Kind.READING)
    return None


@PreparedQuery
def _unread(project_id: int, rater_id: int) -> QuerySet[Reading, Any]:
    held = Assignment.objects.filter(transcript=OuterRef("transcript"), state=State.HELD, expires__gt=Now())
    waiting = Reading.objects.filter(~Exists(held), ~_had(rater_id), project=project_id, ended=None)
    return waiting.order_by("-searched", "pk").values_list("transcript")


@PreparedQuery
def _skipped_reading(rater_id: int, transcript_id: int) -> QuerySet[Assignment, Any]:
    own = Assignment.objects.filter(transcript=transcript_id, rater=rater_id)
    return own.filter(kind=Rating.Kind.READING, state=State.SKIPPED).values_list("pk")


def _next_example(visit: QueueVisit, purpose: str) -> Assignment | None:
    for pk, its_purpose in _new_examples.rows(visit.queue.pk, visit.rater.pk):
        if its_purpose == purpose and not visit.avoids(transcript := transcript_with_text(pk)):
            return visit.assign(transcript, purpose)
    return None


@PreparedQuery
def _new_examples(project_id: int, rater_id: int) -> QuerySet[Example, Any]:
    only_read = Q(kind=Rating.Kind.READING, state=State.OUTDATED)
    had = Assignment.objects.filter(~only_read, rater=rater_id, transcript=OuterRef("transcript"))
    examples = Example.objects.filter(~Exists(had), project=project_id, in_use=True)
    return examples.order_by("pk").values_list("transcript", "purpose")


def _practice(visit: QueueVisit) -> Assignment | Wait | None:
    if not visit.queue.has_practice or visit.member.is_lead or visit.rater.practice == Rater.Practice.PASSED:
        return None
    if to_do := grade(visit.queue, visit.questionnaire, visit.rater).to_do:
        return visit.assign(to_do[0].transcript, Rating.Kind.PRACTICE)
    return Wait.PRACTICE_NOT_PASSED if visit.rater.practice == Rater.Practice.NOT_PASSED else None


def take_skipped_practice(member: Membership) -> None:
    with locked_queue(member.project) as (queue, questionnaire):
        rater = rater_of(member)
        rater.assignments.filter(kind=Rating.Kind.PRACTICE, state=State.SKIPPED).delete()
        grade(queue, questionnaire, rater)


def _slip_in_check(visit: QueueVisit) -> Assignment | None:
    """Now and then, gold or a repeat. The dice follow the rater's count, so reloading does not throw them again."""
    dice = random.Random(f"{visit.member.project.seed}:{visit.rater.pk}:{visit.rater.done}")
    is_gold = dice.randrange(100) < visit.queue.gold_percent and not visit.member.is_lead
    if is_gold and (gold := _next_example(visit, Example.Purpose.GOLD)):
        return gold
    return _repeat(visit, dice) if dice.randrange(100) < visit.queue.repeat_percent else None


def _repeat(visit: QueueVisit, dice: random.Random) -> Assignment | None:
    own = Assignment.objects.filter(rater=visit.rater)
    earlier = own.filter(kind=Rating.Kind.RATING, state=State.DONE).order_by("-ended")
    repeated = set(own.filter(kind=Rating.Kind.REPEAT).values_list("transcript", flat=True))
    if not (choices := [each for each in earlier[REPEATABLE] if each.transcript_id not in repeated]):
        return None
    transcript = dice.choice(choices).transcript
    return None if visit.avoids(transcript) else visit.assign(transcript, Rating.Kind.REPEAT)


# Work that counts.


def _real_work(visit: QueueVisit) -> Assignment | Wait:
    """A free place on a conversation that is under way, or else the first place on a newly drawn one."""
    for _ in range(MOST_PASSED):
        if (item := _started_or_new(visit)) is None:
            return _why_nothing(visit)
        item.transcript = transcript_with_text(item.transcript_id)
        if _suits(visit, item):
            _store(item, free=item.free - 1)
            after = asks_after(item, visit.rater.pk, visit.questionnaire)
            return visit.assign(item.transcript, Rating.Kind.RATING, draw_id=item.draw_id, asks_after=after)
        _store(item, free=item.free)
        visit.assign(item.transcript, Rating.Kind.RATING, state=State.PASSED)
        settle(item, visit.questionnaire)
    return Wait.STILL_LOOKING


def _store(item: Item, free: int) -> None:
    item.free = free
    if item.pk:
        change(item, free=free)
    else:
        add(item)


def _started_or_new(visit: QueueVisit) -> Item | None:
    item = _first_unlocked.first(visit.queue.pk, visit.rater.pk)
    if item is None and not visit.is_alone and lock_draws(visit.queue.pk):
        item = _first_unlocked.first(visit.queue.pk, visit.rater.pk)  # Whoever had the draws may have started one.
    return item or _draw_next(visit)


@PreparedQuery
def _first_unlocked(project_id: int, rater_id: int) -> QuerySet[Item]:
    return _on_offer(project_id, rater_id).select_for_update(no_key=True, skip_locked=True).order_by("rank", "pk")[:1]


def _on_offer(project_id: int, rater_id: int) -> QuerySet[Item]:
    return Item.objects.filter(~_had(rater_id), project=project_id, free__gt=0)


def _had(rater_id: int) -> Exists:
    return Exists(
        Assignment.objects.filter(~Q(state=State.OUTDATED), rater=rater_id, transcript=OuterRef("transcript"))
    )


def _suits(visit: QueueVisit, item: Item) -> bool:
    """Not if they avoid its topic, have seen its scores, or rated it before it was imported."""
    if visit.avoids(item.transcript) or (visit.member.is_lead and visit.has_opened(item.transcript)):
        return False
    if visit.queue.has_readings and _skipped_reading.rows(visit.rater.pk, item.transcript_id):
        return False
    if not item.imported:
        return True
    asked = visit.questionnaire
    newest = [pk for key, pk in asked.ids.items() if asked.since[key] == asked.basis]
    own = item.transcript.ratings.filter(current=True, rater=visit.rater)
    return not own.filter(criterion__in=newest, kind__in=Rating.VOTES).exists()


def _why_nothing(visit: QueueVisit) -> Wait:
    ((is_offered, is_held),) = _left_for.rows(visit.queue.pk, visit.rater.pk)
    if is_offered:  # Another rater has its item locked, and may leave a place on it.
        visit.must_be_alone()
    if is_held:
        return Wait.HELD_BY_OTHERS
    return Wait.ALL_DONE if visit.member.project.transcripts.exists() else Wait.NO_TRANSCRIPTS


@PreparedQuery
def _left_for(project_id: int, rater_id: int) -> QuerySet[Queue, Any]:
    """One query, or a place that went from held to free between two would be missed by both."""
    held = Assignment.objects.filter(~_had(rater_id), project=project_id, state=State.HELD, kind__in=Rating.VOTES)
    return Queue.objects.filter(project=project_id).values_list(Exists(_on_offer(project_id, rater_id)), Exists(held))


# When no conversation has a free place, a draw walks on along its random order.


def _draw_next(visit: QueueVisit) -> Item | None:
    """An unsaved item for the next conversation of the latest draw that has one."""
    queue = visit.queue
    draws = _draws.all(queue.pk)
    if not any(draw.purpose == Draw.Purpose.STUDY for draw in draws):
        draws.append(Draw(project_id=queue.pk, drawn=Drawn.RANDOM))
    for draw in draws:
        reached = [] if draw.paused else advance(queue, draw)
        if draw.drawn == Drawn.RANDOM:
            _pass_by(visit, {each.transcript_id: each.position for each in reached if each.imported is not None})
        if reached and reached[-1].imported is None:
            return _new_item(queue, visit.questionnaire, draw, reached[-1])
    return None


def _pass_by(visit: QueueVisit, positions: dict[int, int]) -> None:
    for batch in batches(positions, 500):
        for item in Item.objects.filter(transcript__in=batch, draw__drawn=Drawn.TARGETED):
            visit.must_be_alone()
            staff_as_drawn(visit.queue, visit.questionnaire, item, positions[item.transcript_id])


def _new_item(queue: Queue, questionnaire: Questionnaire, draw: Draw, drawn: DrawPosition) -> Item:
    if draw.reached % COUNT_EVERY == 0:
        store_counts(queue)
    raters = staffing(queue, questionnaire, drawn.position, by_score=drawn.band is not None)
    return Item(project_id=queue.pk, transcript_id=drawn.transcript_id, draw=draw, **raters)


# The rater, and what they would rather not be handed.


def rater_of(member: Membership) -> Rater:
    """Made on first use. An imported rater of the same name is somebody else, so a number tells them apart."""
    if rater := find_rater(member):
        return rater
    raters = Rater.objects.filter(project_id=member.project.pk)
    with transaction.atomic():
        lock(member.project)
        username = member.user.username
        names = (username if number == 1 else f"{username} ({number})" for number in count(1))
        name = next(name for name in names if not raters.filter(name=name).exists())
        return raters.get_or_create(project=member.project, user=member.user, defaults={"name": name})[0]


def avoid_topics(member: Membership, topics: list[str], *, add: bool = False) -> list[str]:
    """Returns all that they now avoid. It is a rater's own choice: it is not logged, and no lead's page shows it."""
    with transaction.atomic():
        queue, rater = lock(member.project), rater_of(member)
        rater.avoids = sorted({*map(topic_name, topics), *(rater.avoids if add else [])} - {""})
        if len(rater.avoids) > MAX_AVOIDED:
            raise Refusal(f"Nothing was saved, because you can avoid up to {MAX_AVOIDED:,} topics. Tell the lead.")
        rater.avoided_words = {topic: words for topic, words in rater.avoided_words.items() if topic in rater.avoids}
        rater.save(update_fields=["avoids", "avoided_words"])
        rater.assignments.filter(state=State.PASSED).delete()  # They are weighed again when next in line.
        if queue.has_practice and (questionnaire := find_questionnaire(member.project)):
            grade(queue, questionnaire, rater)
    return rater.avoids
