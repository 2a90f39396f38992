"""Counting what became of spans, so that none is lost without a word."""

import re
from collections import Counter
from datetime import timedelta

from django.db.models import F, Max, Sum
from django.utils import timezone

from annotate.accounts.models import Project
from calibration.intake.models import Tally

SPANS, STORED, RESUMED, EXPIRED = "spans", "stored", "resumed", "expired"
SHOWN_DAYS = 7
_QUOTE = re.compile(r"""(?<!\w)(["']).*\1(?!\w)""", re.DOTALL)


class Tallies:
    def __init__(self, project: Project) -> None:
        self.project, self._counts, self._traces = project, Counter[str](), dict[str, str]()

    def add(self, what: str, count: int = 1, trace: str = "") -> None:
        """What a message quotes is dropped, since a tally outlives the conversation."""
        what = _QUOTE.sub("…", what)[:400]
        self._counts[what] += count
        self._traces[what] = trace

    def save(self) -> None:
        for what, count in sorted((+self._counts).items()):
            which = {"project": self.project, "day": timezone.now().date(), "what": what}
            Tally.objects.bulk_create([Tally(**which)], ignore_conflicts=True)
            Tally.objects.filter(**which).update(count=F("count") + count, trace=self._traces[what])


def recent(project: Project) -> tuple[dict[str, int], list[dict]]:
    """The usual counts by name, and all else with the commonest first."""
    rows = Tally.objects.filter(project=project, day__gt=timezone.now().date() - timedelta(days=SHOWN_DAYS))
    sums = rows.values("what").annotate(total=Sum("count"), example=Max("trace")).order_by("-total")
    usual = dict.fromkeys([SPANS, STORED, RESUMED, EXPIRED], 0)
    usual |= {row["what"]: row["total"] for row in sums if row["what"] in usual}
    return usual, [dict(row) for row in sums if row["what"] not in usual]
