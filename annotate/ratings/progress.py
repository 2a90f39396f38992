"""What leads watch: how far the rating, each draw and each rater has come. None of it scans the project's ratings."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from operator import or_

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from annotate.accounts.models import Membership, Project, Role
from annotate.ratings.access import find_questionnaire
from annotate.ratings.models import Assignment, Draw, Example, Flag, Item, Overlap, Place, Queue, Rater, Rating
from annotate.ratings.outcomes import bands_in_words
from annotate.ratings.reach import ahead_of, draws_as_they_count, handed_out, reach_of, states_in, within_limit
from annotate.transcripts.models import Transcript

State = Assignment.State
RECENT = timedelta(days=7)


@dataclass(frozen=True)
class RatingProgress:
    """In conversations, but for `ratings_left`."""

    transcripts: int
    finished: int  # Imported ones too, and not the short ones.
    short: int
    started: int
    not_started: int  # Unrated ones that the draws have yet to reach.
    undrawn: int  # Unrated ones that they will not: in no draw, beyond its limit, or in a paused one.
    asked_again: int  # Finished ones that are out for one more rating, for a tie or on request.
    ratings_left: int  # An estimate, in times that one rater rates one conversation.

    @property
    def total(self) -> int:
        return self.finished + self.short + self.started + self.not_started


def progress_of(project: Project, *, endless: bool = True) -> RatingProgress:
    """Without `endless`, what only the endless draw of all transcripts would reach counts as undrawn."""
    queue = counted(queue_of(project))
    items = Item.objects.filter(project=project)
    waiting = items.filter(state=Item.State.OPEN).aggregate(count=Count("pk"), places=Sum("free", default=0))
    short = items.filter(state=Item.State.SHORT).count()
    unrated = _unrated(project, queue)
    ahead = _not_started(project, unrated, endless)
    questionnaire = find_questionnaire(project)
    raters = questionnaire.rubric.raters_per_item if questionnaire else 1
    each = raters if queue.overlap == Overlap.FULL else 1 + (raters - 1) * queue.overlap_percent / 100
    finished = max(0, queue.items - waiting["count"] - short)
    return RatingProgress(
        transcripts=queue.transcripts,
        finished=finished,
        short=short,
        started=waiting["count"],
        not_started=ahead,
        undrawn=unrated - ahead,
        asked_again=_asked_again(project),
        ratings_left=round(waiting["places"] + ahead * each),
    )


def queue_of(project: Project) -> Queue:
    """Its settings, which are the defaults until something has been stored."""
    return Queue.objects.filter(project=project).first() or Queue(project=project)


def counted(queue: Queue) -> Queue:
    """Brings its counts up to date, unsaved, by counting only the rows that are newer than they are."""
    added, queue.counted_to = _newer(Transcript.objects.filter(project_id=queue.pk), queue.counted_to)
    queue.transcripts += added
    added, queue.items_counted_to = _newer(Item.objects.filter(project_id=queue.pk), queue.items_counted_to)
    queue.items += added
    return queue


def _newer(rows: QuerySet, than: int) -> tuple[int, int]:
    found = rows.filter(pk__gt=than).aggregate(count=Count("pk"), last=Max("pk", default=than))
    return found["count"], found["last"]


def _unrated(project: Project, queue: Queue) -> int:
    set_aside = Example.objects.filter(project=project, transcript__item=None).count()
    return max(0, queue.transcripts - queue.items - set_aside)


def _not_started(project: Project, unrated: int, endless: bool) -> int:
    draws = handed_out(project)
    if not endless:
        draws = draws.exclude(size=None, limit=None)
    elif not any(draw.purpose == Draw.Purpose.STUDY for draw in draws):
        return _coming([*draws.filter(paused=False), Draw(project=project)], unrated)
    return _coming([draw for draw in draws if not draw.paused], unrated)


def _coming(draws: list[Draw], unrated: int) -> int:
    """A conversation counts once, however many of the draws will reach it."""
    going = [draw for draw in draws if draw.limit is None or draw.limit > draw.reached]
    if any(draw.size is None and draw.limit is None for draw in going):
        drawn_before = reduce(or_, (within_limit(draw) for draw in going if draw.size is not None), Q())
        return unrated - _unrated_survivors(going[0].project_id).exclude(drawn_before).count()
    return states_in(going)[None]


def _unrated_survivors(project_id: int) -> QuerySet[Transcript]:
    return Transcript.objects.filter(survivor__project=project_id, item=None, example=None)


def _asked_again(project: Project) -> int:
    on_offer = project.items.filter(free__gt=0, state=Item.State.FINISHED)
    held = project.assignments.filter(state=State.HELD, kind__in=Rating.VOTES).values("transcript")
    return on_offer.count() + Item.objects.filter(transcript__in=held, free=0, state=Item.State.FINISHED).count()


def expected_finish(project: Project, progress: RatingProgress) -> datetime | None:
    """At the rate of the latest work, a week old at most. None: nothing is left, or there is nothing to go on."""
    now = timezone.now()
    done = Assignment.objects.filter(project=project, state=State.DONE, kind=Rating.Kind.RATING)
    latest = done.order_by("-pk").values_list("ended", flat=True)[:500]
    times = [ended for ended in latest if ended and ended >= now - RECENT]
    if len(times) < 5 or not progress.ratings_left:
        return None
    # People do not rate round the clock, so a first day's work counts as a whole day's.
    days = max(1, (now - min(times)) / timedelta(days=1)) * progress.ratings_left / len(times)
    return now + timedelta(days=min(days, 36_500))


def open_flags(project: Project) -> QuerySet[Flag]:
    """Urgent ones first, then the oldest."""
    flags = Flag.objects.filter(project=project, resolved=None)
    return flags.select_related("transcript", "rater").order_by("-urgent", "pk")


@dataclass(frozen=True)
class DrawProgress:
    draw: Draw
    reached: int
    waiting: int
    left: int  # Unrated, and within its limit.
    spare: int  # Unrated, and beyond it.
    population: int

    @property
    def finished(self) -> int:
        return self.reached - self.waiting

    @property
    def goal(self) -> int:
        return self.reached + self.left

    @property
    def bands(self) -> str:
        return bands_in_words(self.draw)

    @property
    def can_grow(self) -> bool:
        has_more = self.spare or (self.draw.paused and self.left)
        return bool(has_more and not self.draw.bands and (not self.draw.planned or reach_of(self.draw).room))


def draws_of(project: Project, progress: RatingProgress) -> list[DrawProgress]:
    """The latest first, which is the order in which they are served."""
    unfinished = Item.objects.filter(project=project, state=Item.State.OPEN).values("transcript")
    places = Place.objects.filter(Q(number__isnull=False) | Q(band__isnull=False), transcript__in=unfinished)
    # What was drawn by score counts wherever it is rated.
    banded = Place.objects.filter(draw__project=project, band__isnull=False, transcript__item__isnull=False)
    rated = dict(banded.values_list("draw").annotate(Count("pk")))
    waiting = dict(places.values_list("draw").annotate(Count("pk")))
    unrated = progress.not_started + progress.undrawn
    return [
        DrawProgress(
            draw,
            rated.get(draw.pk, draw.reached),
            waiting.get(draw.pk, 0),
            *_left_and_spare(draw, unrated),
            sum(draw.bands) if draw.bands else draw.size or progress.transcripts,
        )
        for draw in sorted(draws_as_they_count(project), key=lambda each: (not each.imported, each.queued))[::-1]
        if draw.reached or not (draw.imported or draw.size == 0)
    ]


def _left_and_spare(draw: Draw, unrated: int) -> tuple[int, int]:
    if not draw.is_handed_out:
        return 0, 0
    left = _coming([draw], unrated)
    if draw.size is None:
        return left, unrated - _unrated_survivors(draw.project_id).count() - left
    return left, ahead_of(draw).filter(item=None).count() - left


@dataclass(frozen=True)
class RaterPace:
    rater: Rater
    gold_right: int
    gold_marked: int

    @property
    def seconds_each(self) -> float | None:
        return self.rater.seconds / self.rater.done if self.rater.done else None


def paces(project: Project) -> list[RaterPace]:
    return [RaterPace(gold.rater, gold.right, gold.marked) for gold in tallies(project, Example.Purpose.GOLD)]


@dataclass(frozen=True)
class ExampleResults:
    """One rater's work on the examples of one purpose."""

    rater: Rater
    conversations: int = 0
    right: int = 0
    marked: int = 0


def tallies(project: Project, purpose: str) -> list[ExampleResults]:
    """Of everyone who has opened the rating page, by name."""
    done = project.assignments.filter(state=State.DONE, kind=purpose)
    if purpose == Example.Purpose.PILOT:
        done = done.filter(transcript__example__in_use=True)
    sums = done.values_list("rater").annotate(Count("pk"), Sum("right", default=0), Sum("marked", default=0))
    found = {rater: figures for rater, *figures in sums}
    raters = project.raters.filter(user__isnull=False).order_by("name")
    return [ExampleResults(rater, *found.get(rater.pk, [])) for rater in raters]


def expected_raters(project_id: int) -> QuerySet[Membership]:
    """A lead is only counted on once they have taken part, and a rater unless they did not pass the practice."""
    raters = Rater.objects.filter(project_id=project_id, user__isnull=False)
    members = Membership.objects.filter(project_id=project_id, active=True, user__is_active=True)
    taking_part = members.filter(Q(role=Role.RATER) | Q(user__in=raters.filter(done__gt=0).values("user")))
    return taking_part.exclude(user__in=raters.filter(practice=Rater.Practice.NOT_PASSED).values("user"))


def abandoned_items(project: Project) -> list[Item]:
    """Open ones that somebody declined, and that everyone who is still expected has had."""
    theirs = Assignment.objects.filter(transcript=OuterRef("transcript"))
    declined = Exists(theirs.filter(state__in=[State.SKIPPED, State.PASSED]))
    waiting = project.items.filter(declined, state=Item.State.OPEN, free__gt=0)
    if not waiting.exists():
        return []
    users = list(expected_raters(project.pk).values_list("user", flat=True))
    had = Q(
        transcript__assignments__rater__user__in=users,
        transcript__assignments__state__in=[State.DONE, State.SKIPPED, State.PASSED],
    )
    raters = Count("transcript__assignments__rater", filter=had, distinct=True)
    return list(waiting.annotate(raters=raters).filter(raters=len(users)))
