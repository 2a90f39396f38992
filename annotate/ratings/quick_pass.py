"""What the quick pass has cleared, and how long it takes. `QueueVisit.is_quick` says who gets it."""

from typing import NamedTuple

from django.db.models import Sum

from annotate.accounts.models import Project
from annotate.kit.database import stream
from annotate.ratings.access import questionnaire_of
from annotate.ratings.models import Rating
from annotate.ratings.sheet import is_clean

FULL_MINUTES, QUICK_MINUTES = 3, 1  # Until a project has timed its own.


def cleared_in(project: Project) -> set[int]:
    """The checked transcripts whose first rater saw no violation and had no doubt. A violation there is a miss."""
    criteria = questionnaire_of(project).criteria
    kinds = [*Rating.VOTES, Rating.Kind.CONTESTED]
    votes = Rating.objects.filter(transcript__item__checked=True, criterion__in=criteria, kind__in=kinds)
    rows = votes.order_by("pk").values_list("transcript", "criterion", "value", "current", "rater", "kind")
    first, cleared = dict[tuple[int, int], list](), dict[int, bool]()
    for pk, criterion, value, current, *whose in stream(rows):
        if first.setdefault((pk, criterion), whose) == whose and current:
            cleared[pk] = cleared.get(pk, True) and is_clean(criteria[criterion], value)
    return {pk for pk, is_cleared in cleared.items() if is_cleared}


class Timing(NamedTuple):
    conversations: int
    seconds: float

    @property
    def seconds_each(self) -> float | None:
        """One rater's mean for one conversation."""
        return self.seconds / self.conversations if self.conversations else None

    @property
    def minutes(self) -> float | None:
        return self.seconds_each and self.seconds_each / 60


class Timings(NamedTuple):
    quick: Timing
    full: Timing


def timings_of(project: Project) -> Timings:
    names = ["quick_done", "quick_seconds", "done", "seconds"]
    quick, quick_seconds, done, seconds = project.raters.aggregate(*(Sum(name) for name in names)).values()
    if not done:
        return Timings(Timing(0, 0), Timing(0, 0))
    return Timings(Timing(quick, quick_seconds), Timing(done - quick, seconds - quick_seconds))
