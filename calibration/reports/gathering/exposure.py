"""From when a conversation's ratings could have shaped a metric."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Min

from annotate.accounts.models import Project
from annotate.ratings.models import Rating
from calibration.reports.models import Exposure, Seal
from calibration.reports.sealing import share_of


def first_in_view(project: Project, among: Collection[int] | None = None) -> dict[int, datetime]:
    """For each rated transcript: when it was first rated or, if it was sealed then, when the seal was broken.

    One that came in another project's export may have been in view there before.
    """
    only: dict[str, object] = {} if among is None else {"transcript__in": among}
    # With the project named too, SQLite goes through all of its ratings for every page of an export.
    ratings = Rating.objects.filter(**only or {"project": project})
    times = dict(ratings.values_list("transcript").annotate(Min("created")).iterator())
    for seal in Seal.objects.filter(project=project).order_by("pk"):
        share = share_of(seal) if among is None else share_of(seal).filter(pk__in=among)
        broken = dict.fromkeys(share.values_list("pk", flat=True) if seal.lifted else (), seal.lifted)
        broken |= dict(seal.openings.filter(**only).values_list("transcript", "at"))
        times |= {pk: max(times[pk], at) for pk, at in broken.items() if at and pk in times}
    elsewhere = Exposure.objects.filter(**only or {"transcript__project": project}).values_list("transcript", "at")
    return times | {pk: min(times[pk], at) for pk, at in elsewhere.iterator() if pk in times}
