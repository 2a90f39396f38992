"""Fills the columns that release 0.1.0 lacked, for its databases and its archives alike.

A migration passes its own models, so these may use no later column.
"""

from django.db.models import F, QuerySet, Sum


def fill_admitted(raters: QuerySet) -> None:
    """Only a lead could have passed someone who is under the mark."""
    for rater in raters.filter(practice="passed").annotate(needed=F("project__queue__pass_percent")):
        done = rater.assignments.filter(kind="practice", state="done")
        sums = done.aggregate(correct=Sum("right", default=0), of=Sum("marked", default=0))
        if 100 * sums["correct"] < (rater.needed or 0) * max(sums["of"], 1):
            raters.filter(pk=rater.pk).update(admitted=True)


def fill_breaking_tie(items: QuerySet) -> None:
    """A lead's request for another rating moves its item to the front, so the other spare places are for ties."""
    waiting = items.filter(state="finished", free__gt=0, rank__gte=0, may_break_tie=False, needed__gt=0)
    waiting.filter(split=0).update(wanted=F("wanted") - 1, free=F("free") - 1, may_break_tie=True)
    waiting.update(breaking_tie=True)
