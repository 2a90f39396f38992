"""How far a random draw reaches. Its limit counts places in its order, and some of those are rated already."""

import math
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from itertools import chain

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from annotate.accounts.models import Project
from annotate.kit.database import fetch
from annotate.ratings.models import ALL_TRANSCRIPTS, Band, Draw, Drawn, Example, Item, Place
from annotate.transcripts.models import Survivor, Transcript

STAGED = "staged"  # The purpose of a draw in which a population's places wait: see `populations.py`.


def handed_out(project: Project | int) -> QuerySet[Draw]:
    """The queue's own draws, at random or by score, in the order that raters get them."""
    own = Draw.objects.filter(Q(drawn=Drawn.RANDOM) | Q(bands__isnull=False), project=project, imported=False)
    return own.order_by("-queued", "-pk")


def places_that_count(project: Project) -> QuerySet[Place]:
    """A band leaves out what was set aside before anyone rated it. Narrow these to the project's draws."""
    set_aside = project.examples.filter(transcript__item=None).values("transcript")
    return Place.objects.exclude(band__isnull=False, transcript__in=set_aside)


def can_be_drawn(transcripts: QuerySet[Transcript]) -> QuerySet[Transcript]:
    """Those that are neither set aside nor survivors."""
    its = {"transcript": OuterRef("pk")}  # PostgreSQL would take outer joins to leave few, and read all to sort them.
    set_aside = Example.objects.filter(**its, transcript__item=None)
    return transcripts.filter(~Exists(Survivor.objects.filter(**its)), ~Exists(set_aside))


def is_automatic(project: Project) -> bool:
    """Until the study has a draw, all transcripts are waiting."""
    return not handed_out(project).filter(purpose=Draw.Purpose.STUDY).exists()


def study_draws(project: Project) -> QuerySet[Draw]:
    """The queue's own random draws, one for each population."""
    return project.draws.filter(drawn=Drawn.RANDOM, purpose=Draw.Purpose.STUDY, imported=False)


def carried_on_by(draw: Draw) -> list[int]:
    """The study's earlier draws by score that this one holds whole. To a lead, they are one draw with it."""
    if not draw.bands or draw.purpose != Draw.Purpose.STUDY or draw.imported:
        return []
    outside = Place.objects.filter(draw=OuterRef("pk")).exclude(transcript__in=draw.places.values("transcript"))
    earlier = handed_out(draw.project_id).filter(bands__isnull=False, purpose=draw.purpose, pk__lt=draw.pk)
    return list(earlier.filter(~Exists(outside)).values_list("pk", flat=True))


def following_scores(project: Project) -> set[int]:
    """The imported draws that hold far more of what was drawn by score, or of its flags, than a random one would."""
    taken = Place.objects.filter(draw__project=project, band__isnull=False).exclude(number=0)
    shared = Place.objects.filter(draw__imported=True, transcript__in=taken.values("transcript"))

    def follows(draw: Draw) -> bool:
        held = Q(transcript__in=draw.places.values("transcript"))
        latest = project.draws.filter(pk__in=taken.filter(held).values("draw")).latest("horizon")
        population = max(sum(latest.bands), project.transcripts.filter(pk__lte=latest.horizon).count())
        chance = min(1, draw.reached / population)
        earlier = taken.filter(draw__horizon__lte=latest.horizon).values("transcript").distinct()
        # A narrower population may well be richer in flags.
        parts = [earlier, earlier.filter(band=Band.FLAGGED)] if draw.population == ALL_TRANSCRIPTS else [earlier]
        counts = ((part.filter(held).count(), part.count() * chance) for part in parts)
        return any(count > usual + 3.5 * math.sqrt(usual * (1 - chance)) + 2 for count, usual in counts)

    doubtful = project.draws.filter(pk__in=shared.values("draw")).exclude(drawn=Drawn.TARGETED)
    return {draw.pk for draw in doubtful if follows(draw)}


def draws_as_they_count(project: Project) -> list[Draw]:
    """An import that follows the scores is targeted, whatever was said of it."""
    draws, targeted = list(project.draws.exclude(purpose=STAGED).order_by("pk")), following_scores(project)
    for draw in draws:
        draw.drawn = Drawn.TARGETED if draw.pk in targeted else draw.drawn
    return draws


def study_draw(project: Project, population: str) -> Draw | None:
    """The one of all transcripts needs no declaring, and is unsaved until it has been used."""
    if (draw := study_draws(project).filter(population=population).first()) or population != ALL_TRANSCRIPTS:
        return draw
    return Draw(project=project, drawn=Drawn.RANDOM, limit=None if is_automatic(project) else 0)


def ahead_of(draw: Draw) -> QuerySet[Transcript]:
    """The rest of its order. It passes by those that were set aside before anyone rated them."""
    rest = Transcript.objects.filter(Q(example=None) | Q(item__isnull=False), project=draw.project_id)
    if draw.size is not None:
        return rest.filter(places__draw=draw, places__number=None).order_by("places__position")
    placed = Place.objects.filter(draw=draw.pk or 0, transcript=OuterRef("pk"))
    return rest.filter(~Exists(placed), survivor=None).order_by("position")


def yet_to_reach(draw: Draw) -> QuerySet[Transcript]:
    """The transcripts that it will reach, unless it is paused."""
    return ahead_of(draw).order_by() if draw.limit is None else ahead_of(draw)[: max(0, draw.limit - draw.reached)]


def within_limit(draw: Draw) -> Q:
    return Q(pk__in=yet_to_reach(draw).values("pk"))


def states_in(draws: Iterable[Draw], places: QuerySet[Place] | None = None) -> Counter[str | None]:
    """Of the transcripts that these draws will reach or these places hold, each once. None: it has no item.

    As subqueries of a filter, PostgreSQL would run them again for each transcript when it takes a table to be empty.
    """
    going = (draw for draw in draws if draw.limit is None or draw.limit > draw.reached)
    parts: list[QuerySet] = [yet_to_reach(draw).values(one=F("pk"), stage=F("item__state")) for draw in going]
    if places is not None:
        parts.append(places.values(one=F("transcript"), stage=F("transcript__item__state")).distinct())
    if not parts:
        return Counter()
    statements, parameters = zip(*(part.query.sql_with_params() for part in parts), strict=True)
    union = " UNION ".join(f"SELECT one, stage FROM ({each}) AS part" for each in statements)
    return Counter(dict(fetch(f"SELECT stage, count(*) FROM ({union}) AS every GROUP BY stage", *chain(*parameters))))


def promised_in(project: Project) -> set[int]:
    """The unrated transcripts that raters will get from a running draw of so many."""
    going = handed_out(project).filter(paused=False, limit__gt=F("reached"))
    # No subquery: with no statistics yet, PostgreSQL runs it again for each transcript.
    ahead = (yet_to_reach(draw).values_list("pk", "item") for draw in going)
    return {pk for rows in ahead for pk, item in rows if item is None}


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
    sample = sample_of(draw)
    if draw.limit is None and not draw.paused:
        return sample
    return replace(sample, spare=ahead_of(draw).filter(item=None).count() - sample.coming)


def fixed_size(draw: Draw) -> int | None:
    return planned_for(draw) and sample_of(draw).fixed


def planned_for(draw: Draw) -> int | None:
    return _pooled(draw).exclude(planned=None).order_by("pk").values_list("planned", flat=True).last()


def sample_of(draw: Draw) -> Reach:
    """Its reach with nothing counted as spare, since counting that reads the whole population."""
    states = states_in([] if draw.paused else [draw], _reached_places(draw))
    return Reach(states.total(), states[None] + states[Item.State.OPEN], states[None], 0, planned_for(draw))


def limit_for(draw: Draw, *, new: int | None = None, size: int | None = None, promised: Container[int] = ()) -> int:
    """The limit that gives raters `new` conversations, or its sample this `size`, whichever comes first.

    The order is cut by what is rated, and never by a verdict or a score, so the sample stays a random one.
    """
    held = set(held_by(draw))
    limit, unrated = draw.reached, 0
    for pk, item in ahead_of(draw).values_list("pk", "item").iterator():
        if unrated == new or (size is not None and len(held) >= size):
            break
        held.add(pk)
        limit, unrated = limit + 1, unrated + (item is None and pk not in promised)
    return limit


def _pooled(draw: Draw) -> QuerySet[Draw]:
    if draw.purpose == Draw.Purpose.AUDIT or draw.bands:
        return Draw.objects.filter(pk=draw.pk)
    how = {"drawn": Drawn.RANDOM, "purpose": Draw.Purpose.STUDY, "population": draw.population}
    return Draw.objects.filter(project=draw.project_id, **how)


def held_by(draw: Draw) -> QuerySet:
    """The primary keys of the transcripts that its sample has so far."""
    return _reached_places(draw).values_list("transcript", flat=True).distinct()


def _reached_places(draw: Draw) -> QuerySet[Place]:
    return Place.objects.filter(draw__in=_pooled(draw), number__isnull=False)
