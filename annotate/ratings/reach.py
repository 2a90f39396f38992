"""How far a random draw reaches. Its limit counts places in its order, and some of those are rated already."""

from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotate.accounts.models import Project
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw, Drawn, Item, Place
from annotate.transcripts.models import Transcript


def study_draws(project: Project) -> QuerySet[Draw]:
    """The queue's own random draws, one for each population. While there is none, all transcripts are waiting."""
    return project.draws.filter(drawn=Drawn.RANDOM, purpose=Draw.Purpose.STUDY, imported=False)


def study_draw(project: Project, population: str) -> Draw | None:
    """The one of all transcripts needs no declaring, and is unsaved until it has been used."""
    draws = study_draws(project)
    if (draw := draws.filter(population=population).first()) or population != ALL_TRANSCRIPTS:
        return draw
    return Draw(project=project, drawn=Drawn.RANDOM, limit=0 if draws.exists() else None)


def ahead_of(draw: Draw) -> QuerySet[Transcript]:
    """The rest of its order. It passes by those that were set aside before anyone rated them."""
    rest = Transcript.objects.filter(Q(example=None) | Q(item__isnull=False), project=draw.project_id)
    if draw.size is not None:
        return rest.filter(places__draw=draw, places__number=None).order_by("places__position")
    return rest.filter(~Exists(Place.objects.filter(draw=draw.pk or 0, transcript=OuterRef("pk")))).order_by("position")


def within_limit(draw: Draw) -> Q:
    """The transcripts that it has yet to reach, and will unless it is paused."""
    ahead = ahead_of(draw).values("pk")
    return Q(pk__in=ahead if draw.limit is None else ahead[: max(0, draw.limit - draw.reached)])


@dataclass(frozen=True)
class Reach:
    """A draw's sample, in conversations. What was imported as drawn at random from its population is part of it."""

    size: int  # Once the draw has come to its limit.
    waiting: int  # Those of them that raters have yet to finish,
    coming: int  # and those that no rater has been asked for yet.
    spare: int  # Unrated, and beyond its limit.
    planned: int | None

    @property
    def fixed(self) -> int | None:
        """A size that was fixed in advance binds until so many are rated."""
        return self.planned if self.size - self.waiting < (self.planned or 0) else None

    @property
    def room(self) -> int:
        """The most that can be added now."""
        return self.spare if self.fixed is None else min(self.spare, max(0, self.fixed - self.size))


def reach_of(draw: Draw) -> Reach:
    members = Q(pk__in=held_by(draw)) | (Q() if draw.paused else within_limit(draw))
    counts = Transcript.objects.filter(members, project=draw.project_id).aggregate(
        size=Count("pk"),
        waiting=Count("pk", filter=Q(item=None) | Q(item__state=Item.State.OPEN)),
        coming=Count("pk", filter=Q(item=None)),
    )
    spare = ahead_of(draw).filter(item=None).count() - counts["coming"]
    planned = _pooled(draw).exclude(planned=None).order_by("pk").values_list("planned", flat=True).last()
    return Reach(**counts, spare=spare, planned=planned)


def limit_for(draw: Draw, *, new: int | None = None, size: int | None = None) -> int:
    """The limit that gives raters `new` conversations, or its sample this `size`, whichever comes first.

    The order is cut by what is rated, and never by a verdict or a score, so the sample stays a random one.
    """
    held = set(held_by(draw))
    limit, unrated = draw.reached, 0
    for pk, item in ahead_of(draw).values_list("pk", "item").iterator():
        if unrated == new or (size is not None and len(held) >= size):
            break
        held.add(pk)
        limit, unrated = limit + 1, unrated + (item is None)
    return limit


def _pooled(draw: Draw) -> QuerySet[Draw]:
    if draw.purpose == Draw.Purpose.AUDIT:
        return Draw.objects.filter(pk=draw.pk)
    how = {"drawn": Drawn.RANDOM, "purpose": Draw.Purpose.STUDY, "population": draw.population}
    return Draw.objects.filter(project=draw.project_id, **how)


def held_by(draw: Draw) -> QuerySet:
    """The primary keys of the transcripts that its sample has so far."""
    places = Place.objects.filter(draw__in=_pooled(draw), number__isnull=False)
    return places.values_list("transcript", flat=True).distinct()
