"""Turning the quick pass on, what it has cleared, and how long it takes. `QueueVisit.is_quick` says who gets it."""

from typing import NamedTuple

from django.db.models import Sum

from annotate.accounts.models import Project, User
from annotate.kit.database import stream
from annotate.ratings.access import questionnaire_of
from annotate.ratings.draws import change_settings
from annotate.ratings.models import Overlap, Rating
from annotate.ratings.sheet import is_clean
from annotate.refusals import Refusal


def start_quick_pass(project: Project, by: User | None, checked_percent: int = 20) -> bool:
    """For what is drawn from now on. False: it was so already."""
    if not 1 <= checked_percent <= 100:
        raise Refusal("A quick pass needs a share that every rater checks. Give one from 1 to 100 percent.")
    return bool(change_settings(project, by, {"overlap": Overlap.SCREENING, "overlap_percent": checked_percent}))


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
    def minutes(self) -> float | None:
        """One rater's mean for one conversation."""
        return self.seconds / self.conversations / 60 if self.conversations else None


class Timings(NamedTuple):
    quick: Timing
    full: Timing


def timings_of(project: Project) -> Timings:
    names = ["quick_done", "quick_seconds", "done", "seconds"]
    quick, quick_seconds, done, seconds = project.raters.aggregate(*(Sum(name) for name in names)).values()
    if not done:
        return Timings(Timing(0, 0), Timing(0, 0))
    return Timings(Timing(quick, quick_seconds), Timing(done - quick, seconds - quick_seconds))
